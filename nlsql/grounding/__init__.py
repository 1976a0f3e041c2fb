"""Holding an answer's wording to the data: citations are filled in, and the rest is checked."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from nlsql.core.results import Cell, Result
from nlsql.events import Answer, Citation, resting_on
from nlsql.grounding.claims import untrue
from nlsql.grounding.facts import Facts
from nlsql.grounding.follow_ups import needs_a_new_query
from nlsql.grounding.given import Given
from nlsql.grounding.placement import misplaced
from nlsql.grounding.quantities import Quantity
from nlsql.grounding.reading import Reading
from nlsql.grounding.sentences import Mention
from nlsql.grounding.support import find_support

_MAX_ANSWER_CHARACTERS = 20_000
_MAX_PROBLEMS = 8


_ONLY_CODE_SAYS = re.compile(
    r"(?:Using|SQL follows) the (?:trusted query|metric|rule|definition) “"
)


@dataclass(frozen=True)
class Grounded:
    text: str
    cells: tuple[Cell, ...] = ()
    """The cells that the text cites or repeats."""
    problems: tuple[str, ...] = ()
    unfilled: str | None = None
    """The draft, if the text has a hidden cell in it."""
    computed: Sequence[Result] = ()
    """The results of its expressions, which the run does not have yet."""
    mentions: Sequence[Mention] = ()
    masked: str = ""
    """The text with a marker for each hidden value."""
    citations: tuple[Citation, ...] = ()

    @property
    def answer(self) -> Answer:
        answer = resting_on(self.cells, self.text)
        return replace(answer, unfilled=self.unfilled, citations=self.citations)


def ground(draft: str, facts: Facts, *, is_question: bool = False) -> Grounded:
    """Fill in a draft's citations, and list what the rows do not bear out."""
    if len(draft := draft.strip()) > _MAX_ANSWER_CHARACTERS:
        return Grounded("", (), (f"It is longer than {_MAX_ANSWER_CHARACTERS:,} characters.",))
    reading = Reading(draft, facts)
    filled, problems = reading.filled, list[str]()
    # A question may propose figures ("the last 30 days, or 90?"), but not report them.
    sentences = [own for own in reading.sentences if not (is_question and own.of("query"))]
    for sentence in sentences:
        find_support(sentence, reading)
    given = Given(reading)
    for sentence in sentences:
        problems += [
            *given.unsupported(sentence),
            *misplaced(sentence, facts),
            *untrue(sentence, reading),
        ]
    cells = [cell for cell in filled.cells.values() if cell.is_evidence]
    if not is_question and needs_a_new_query(cells, facts):
        problems.append("The earlier results answered another question. Run a query for this one.")
    if _ONLY_CODE_SAYS.search(draft):
        problems.append(
            "Do not say which definitions or trusted queries were used. nlsql adds that."
        )
    typed = [
        Citation(one.start, filled.text[one.start : one.end], _cells_of(own))
        for one in reading.whole.of("figure", "given")
        if not one.cell
        for own in one.quantities[:1]
        if one.kind == "figure" or own.kind == "cell"
    ]
    cells += [cell for own in typed for cell in own.cells]
    cited = [
        Citation(start, filled.text[start:end], (cell,) * cell.is_evidence)
        for (start, end), cell in filled.cells.items()
    ]
    cited += [own for own in typed if not any(_overlap(own, other) for other in cited)]
    unfilled = draft if any(cell.is_hidden for cell in filled.cells.values()) else None
    problems = list(dict.fromkeys(filled.problems or problems))[:_MAX_PROBLEMS]
    return Grounded(
        filled.text,
        tuple(cells),
        tuple(problems),
        unfilled,
        filled.computed,
        reading.whole.mentions,
        filled.masked,
        tuple(sorted(cited, key=lambda own: own.start)),
    )


def _cells_of(quantity: Quantity) -> tuple[Cell, ...]:
    return tuple(part.cell for part in quantity.parts or [quantity])


def _overlap(one: Citation, other: Citation) -> bool:
    return one.start < other.start + len(other.text) and other.start < one.start + len(one.text)
