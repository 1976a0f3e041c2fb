"""What an Excel workbook's formulas say, which calamine does not tell: it gives their results."""

import posixpath
import re
import zipfile
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from xml.etree import ElementTree

_FORMULA = re.compile(
    rb'<c r="(?P<column>[A-Z]+)(?P<row>\d+)"(?P<type>[^>]*)><f(?P<kind>[^>]*?)'
    rb"(?:/>|>(?P<text>[^<]*)</f>)(?P<valueless>(?:<v ?/>|<v></v>)?</c>)?"
)
_REFERENCE = re.compile(rb"\$?([A-Z]{1,3})\$?(\d+)(?![\w(])")
_ACROSS = re.compile(rb'ref="[A-Z]+(\d+):[A-Z]+\1"')
_SHARED = re.compile(rb'si="(\d+)"')
_OVER_RANGES = re.compile(rb"(?:SUM|AVERAGE|COUNT|MAX|MIN)IFS?\(|SUMPRODUCT\(")
_ANOTHER_AMOUNT = re.compile(rb"!|^[\d.]+[-+*]|^(?!SUMPRODUCT).*\*(?!100\b)|\+[\d.]+$")
_MOVING = re.compile(rb"AVERAGE\([$\w]+:[$\w]+\)")
_CHUNK_BYTES = 2**24


@dataclass
class Formulas:
    """Of one sheet, by row."""

    summarising: Counter[int] = field(default_factory=Counter)
    """How many cells are worked out from several others of their own column, and from no more."""
    valueless: Counter[int] = field(default_factory=Counter)
    """How many have no saved result."""


def read_formulas(path: Path) -> dict[str, Formulas]:
    """Return them by the sheet's name. Only .xlsx and .xlsm have them as text."""
    if not zipfile.is_zipfile(path):
        return {}
    with zipfile.ZipFile(path) as archive:
        return {name: _formulas_in(archive, member) for name, member in _sheet_parts(archive)}


def _sheet_parts(archive: zipfile.ZipFile) -> Iterator[tuple[str, str]]:
    members = set(archive.namelist())
    if not {"xl/workbook.xml", "xl/_rels/workbook.xml.rels"} <= members:
        return
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    targets = {link.get("Id"): link.get("Target", "") for link in links}
    for sheet in ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet"):
        link = next((value for key, value in sheet.items() if key.endswith("}id")), None)
        if (member := posixpath.join("/xl", targets.get(link, ""))[1:]) in members:
            yield sheet.get("name", ""), member


def _formulas_in(archive: zipfile.ZipFile, member: str) -> Formulas:
    found, shared, rest = Formulas(), set(), b""
    averages: set[int] = set()
    with archive.open(member) as part:
        while chunk := part.read(_CHUNK_BYTES):
            whole, _, rest = (rest + chunk).rpartition(b"</row>")
            for cell in _FORMULA.finditer(whole) if b"<f" in whole else ():
                row, group = int(cell["row"]), _SHARED.search(cell["kind"])
                if cell["valueless"] and b't="str"' not in cell["type"]:
                    found.valueless[row] += 1
                if _summarises(cell) or (group and group[1] in shared):
                    found.summarising[row] += 1
                    shared |= {group[1]} if group and _ACROSS.search(cell["kind"]) else set()
                    if _MOVING.fullmatch(cell["text"] or b"") and _ends_above(cell):
                        averages.add(row)
    # Averages that each take in the one before are a forecast.
    for row in averages:
        if not averages.isdisjoint((row - 1, row + 1)):
            del found.summarising[row]
    return found


def _ends_above(cell: re.Match[bytes]) -> bool:
    return int(_REFERENCE.findall(cell["text"])[-1][1]) == int(cell["row"]) - 1


def _summarises(cell: re.Match[bytes]) -> bool:
    text = cell["text"] or b""
    # An Excel table's total row names the column.
    if re.fullmatch(rb"SUBTOTAL\(\d+,[^,@]*\[[^@]*\]\)", text):
        return True
    references = set(_REFERENCE.findall(text))
    columns = {column for column, _ in references}
    is_own = columns == {cell["column"]} or (cell["column"] in columns and _OVER_RANGES.match(text))
    is_of_others = len(references) > 1 and all(row != cell["row"] for _, row in references)
    # A tax, a reserve or a remainder is an item of its own.
    return bool(is_own and is_of_others) and not _ANOTHER_AMOUNT.search(text)
