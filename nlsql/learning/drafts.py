"""A model's notes on a table, drafted from its profile alone."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from nlsql.core.results import as_data
from nlsql.core.schema import Column, Table
from nlsql.knowledge.learned import TableProfile
from nlsql.knowledge.shapes import sentences
from nlsql.privacy.gate import redact
from nlsql.prompts import note

_COLUMNS_AT_ONCE = 15
_MAX_CHARACTERS = 200
_LINE = re.compile(r"""^[\s*`"'-]*(.+?)[*`"']*\s*[:：][\s*]*(\S.*)$""", re.MULTILINE)


@dataclass(frozen=True)
class Drafter:
    name_of_model: Callable[[], str]
    consult: Callable[[str], str]

    def add_notes(self, profile: TableProfile, table: Table) -> None:
        """What a person has described gets none."""
        joins = {own.column: f"joins {own.to_table}.{own.to_column}" for own in profile.joins}

        def line(column: Column) -> str:
            found = profile.columns[column.name].describe(in_full=True)
            return f"{column.name} ({sentences(column.type, found, joins.get(column.name))})"

        columns = [own for own in table.columns if own.name in profile.columns and not own.comment]
        for start in range(0, len(columns), _COLUMNS_AT_ONCE):
            some = columns[start : start + _COLUMNS_AT_ONCE]
            lines = map(line, some)
            reply = self.consult(
                note("draft_notes", table=table.name, profile=as_data("\n".join(lines)))
            )
            drafts = {
                name.casefold(): redact(text.strip())[:_MAX_CHARACTERS]
                for name, text in _LINE.findall(reply)
            }
            for own in some:
                profile.columns[own.name].model_written_note = drafts.get(own.name.casefold())
            if not (table.comment or profile.model_written_note):
                profile.model_written_note = drafts.get("each row")
        profile.model = self.name_of_model()
