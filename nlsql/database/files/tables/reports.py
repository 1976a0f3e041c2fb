"""Tells the user and the model how a table was read. The model is told nothing of its cells."""

from collections.abc import Collection, Sequence

from nlsql.database.files.rows.layout import Table
from nlsql.database.files.tables.loaded import IN_PERCENT, TOTALS, LoadedTable
from nlsql.database.files.values.cells import Line
from nlsql.database.files.values.columns import ColumnPlan

_QUOTED_CHARACTERS = 40
_QUOTED_LINES = 3
_LISTED_SPANS = 10
_SUMMER_TIME_MINUTES = 60


def report_layout(loaded: LoadedTable, table: Table, layout: str | None) -> None:
    if table.header.main is None and layout != "no-header":
        loaded.notes.append("no header row was found, so the columns are numbered")
        if not table.kinds.values:
            loaded.doubt(
                "the first row looks like the others, so it is read as data. Give --layout plain "
                "if it is a header, or --layout no-header if it is not."
            )
    if table.header.may_be_data and not layout:
        loaded.doubt(
            "the first row is read as the header, though it looks like the others. Give --layout "
            "no-header if it is data, or --layout plain to confirm."
        )
    if len(table.header.lines) > 1:
        loaded.notes.append(f"the header is {_rows([line.number for line in table.header.lines])}")
    if skipped := table.skipped:
        rows = _rows([line.number for line in skipped])
        loaded.notes.append(f"skipped {rows}, as not data: {_quoted(skipped)}")
        loaded.comment(f"left out as titles, repeated headers or notes: the file's {rows}")
    if lost := [line.number for line in skipped if _is_like_data(line, table)][2:]:
        loaded.doubt(
            f"some rows with values, such as {_rows(lost)}, seem to be outside the table, and are "
            "left out. If they are data, remove what parts them from it."
        )
    named = max((at for at in range(table.outline.width) if table.header.has_label(at)), default=-1)
    report_short_rows(loaded, sum(len(line.cells) <= named for line in table.rows))
    for index, name in enumerate(table.names):
        if index and index in table.kinds.values and (unit := table.header.unit(index)):
            loaded.comment(f"in {unit}", name)
    _report_outline(loaded, table, layout)
    _report_summaries(loaded, table)


def report_short_rows(loaded: LoadedTable, count: int) -> None:
    if count:
        loaded.notes.append(f"rows that end early, and are filled with NULL: {count:,}")


def _is_like_data(line: Line, table: Table) -> bool:
    same, other = table.kinds.agreement(line)
    is_header = line in table.header.metadata or line.cells in [h.cells for h in table.header.lines]
    is_full = line.filled >= table.kinds.usual
    return same > other and is_full and not (line.starts_with_a_key or is_header)


def _report_outline(loaded: LoadedTable, table: Table, layout: str | None) -> None:
    outline = table.outline
    for name in map(table.names.__getitem__, outline.filled):
        loaded.notes.append(f"each label in {name} is repeated in the blank cells below it")
    for name in map(table.names.__getitem__, outline.doubtful):
        doubt = (
            f"{name} has blank cells that may belong to the label above them, and they are left "
            "NULL. Give --layout report to fill them in, or --layout plain if they are missing."
        )
        loaded.doubt(doubt, name)
        loaded.comment("a NULL may stand for the value above it", name)
    if outline.headings:
        loaded.notes.append(f"{table.names[-1]} holds the headings of {_rows(outline.headings)}")
        loaded.comment("the heading that the row is under", table.names[-1])
    if outline.has_alike_sections and not layout and _repeats_its_header(table):
        loaded.doubt(
            "several tables with the same header and rows are read as one. Filter on "
            f"{table.names[-1]} unless they add up, and give --layout report to confirm."
        )
    if outline.continuations:
        loaded.notes.append(f"the text of {_rows(outline.continuations)} is added to the row above")


def _repeats_its_header(table: Table) -> bool:
    return any(line.cells == own.cells for line in table.skipped for own in table.header.lines)


def _report_summaries(loaded: LoadedTable, table: Table) -> None:
    found = table.summaries
    if numbers := table.left_out:
        loaded.notes.append(
            f"left out the total in {_rows(numbers)}, so that nothing counts twice: "
            f"{_quoted(table.totals)}"
        )
        loaded.comment(f"left out, so that sums are right: totals and summaries, now in {TOTALS}")
    if found.likely:
        loaded.doubt(
            f"what looks like a total or a summary, in {_rows(found.likely)}, is left out, though "
            f"the figures do not prove it one. {TOTALS} has it. Give --layout plain to count it as "
            "data, or --layout report to confirm."
        )
    if found.possible:
        loaded.doubt(
            f"what may be a total or a summary, in {_rows(found.possible)}, is kept as data. Give "
            "--layout report to leave it out, or --layout plain to confirm."
        )
        loaded.comment(f"{len(found.possible):,} of its rows may be totals of others")


def report_columns(loaded: LoadedTable, plans: Sequence[ColumnPlan]) -> None:
    by_markers: dict[tuple[str, ...], list[str]] = {}
    for plan in plans:
        found = plan.cell_format
        if plan.missing:
            by_markers.setdefault(plan.missing, []).append(plan.name)
        if plan.convention:
            loaded.conventions[plan.name] = plan.convention
        if found and found.offsets:
            loaded.offsets[plan.name] = sorted(found.offsets)
        if plan.doubt:
            loaded.doubt(plan.doubt, plan.name)
            if plan.is_ambiguous:
                loaded.ambiguous.append(plan.name)
        if plan.stays_text:
            loaded.comment("text, since a few cells are of another kind: use TRY_CAST", plan.name)
        elif found and found.unit:
            unit = IN_PERCENT if found.unit in "%％" else f"in {found.unit}"
            loaded.comment(unit, plan.name)
        if found and found.note:
            loaded.notes.append(f"{plan.name}: {found.note}")
            loaded.comment(found.note, plan.name)
    for markers, names in by_markers.items():
        listed = ", ".join(names[:3]) + (f" and {len(names) - 3} more" if names[3:] else "")
        loaded.notes.append(f"{' and '.join(markers)} in {listed} is read as missing")
    _doubt_several_zones(loaded)


def _doubt_several_zones(loaded: LoadedTable) -> None:
    for name, offsets in loaded.offsets.items():
        if max(offsets) - min(offsets) > _SUMMER_TIME_MINUTES:
            doubt = (
                f"{name} has the local times of several zones, each as it is written. Give "
                "--timezone to have them all in one."
            )
            loaded.doubt(doubt, name)


def _rows(numbers: Collection[int]) -> str:
    spans: list[list[int]] = []
    for number in sorted(numbers):
        if spans and spans[-1][-1] >= number - 1:
            spans[-1][1:] = [number]
        else:
            spans.append([number])
    listed = ", ".join("–".join(map(str, dict.fromkeys(span))) for span in spans[:_LISTED_SPANS])
    if len(spans) > _LISTED_SPANS:
        listed += ", …"
    return f"rows {listed}" if len(numbers) > 1 else f"row {listed}"


def _quoted(lines: Sequence[Line]) -> str:
    shown = lines if len(lines) <= _QUOTED_LINES else [*lines[: _QUOTED_LINES - 1], lines[-1]]
    texts = (line.text for line in shown)
    return ", ".join(
        f"“{text[:_QUOTED_CHARACTERS]}{'…' * (len(text) > _QUOTED_CHARACTERS)}”" for text in texts
    )
