"""CSV and TSV. The csv module cannot tell NULL from the empty string until Python 3.12."""

import re
from collections.abc import Iterable, Sequence
from typing import Any, TextIO

from nlsql.core.exact import exact_text
from nlsql.core.results import Row
from nlsql.database.export import Export
from nlsql.events import Caveat
from nlsql.output.console import printable
from nlsql.output.presentation import Presentation

_FORMULA = re.compile(
    r"""[\s\x00-\x1f]*(?:
        [=＝]
      | [-+＋－](?!(?:[\d\s().,/%$€£-]*|\d[\d.]*e[-+]?\d+|[\d\s().-]+(?:x|ext\.?)\s?\d+)\Z)
      | [@＠](?=.*[(|!])
    )""",
    re.VERBOSE | re.IGNORECASE | re.DOTALL,
)
_NOTE = "Text that a spreadsheet would run as a formula has a leading apostrophe (see --raw)."


def write_csv(export: Export, out: TextIO, presentation: Presentation) -> None:
    _write_delimited(export, out, separator=",", raw=presentation.raw)


def write_tsv(export: Export, out: TextIO, presentation: Presentation) -> None:
    _write_delimited(export, out, separator="\t", raw=presentation.raw)


def _write_delimited(export: Export, out: TextIO, *, separator: str, raw: bool) -> None:
    """Write the rows. NULL is an empty field, and the empty string is a pair of quotes."""
    needs_quotes = re.compile(f'["\r\n{separator}]')
    # For a whole column joined by NULs: an empty text, or one that may need more than copying.
    needs_care = re.compile(f'["\r\n{separator}]|\0[\\x00-\\x20\\s=+@＝＋－＠-]')
    is_terminal = out.isatty()

    def field(value: object) -> str:
        if value is None:
            return ""
        text = exact_text(value)
        if isinstance(value, str) and not raw and _FORMULA.match(text):
            export.warn(Caveat("formula", _NOTE))
            text = f"'{text}"
        return (
            '"' + text.replace('"', '""') + '"' if not text or needs_quotes.search(text) else text
        )

    def fields(column: Sequence[Any]) -> Iterable[str]:
        """Format a column whole if it can be: cell by cell triples the time of an export."""
        types = set(map(type, column))
        if types <= {int, float}:
            texts = list(map(repr, column))
            if types == {int} or "n" not in "".join(texts):
                return texts
        elif types == {str} and not needs_care.search("\0" + "\0".join(column) + "\0"):
            return column
        return map(field, column)

    def write(rows: Sequence[Row]) -> None:
        columns = map(fields, zip(*rows, strict=True))
        text = "\n".join(map(separator.join, zip(*columns, strict=True))) + "\n"
        out.write(printable(text) if is_terminal else text)

    if export.columns:
        write([export.columns])
    for batch in export:
        write(batch)
