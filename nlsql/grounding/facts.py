"""All that an answer may rest on."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date

from nlsql.core.references import Results
from nlsql.core.schema import Schema
from nlsql.history import History


@dataclass(frozen=True)
class Facts:
    results: Results
    question: str
    today: date
    locale: str
    schemas: Sequence[Schema] = ()
    history: History = field(default_factory=History)
    knowledge: Sequence[str] = ()
    """The definitions and passages that the model was shown."""
