"""Finding the mentions in a text. Each kind is taken out of it in turn, the surest first."""

import re
from collections.abc import Iterator
from dataclasses import replace
from decimal import Decimal
from itertools import pairwise

from nlsql.core.results import Cell
from nlsql.grounding.citations import Filled
from nlsql.grounding.evidence import Evidence
from nlsql.grounding.quantities import MEASURE
from nlsql.grounding.sentences import Mention, Passage, context_of
from nlsql.language import figures
from nlsql.language.dates import Span, find_dates
from nlsql.language.vocabulary import Term, Unit, Vocabulary
from nlsql.language.words import CJK, equivalents, stem
from nlsql.sql.meaning import TIME

_WORD = re.compile(r"(?=([\u3040-\u9fff]{2}))|([^\W\d_\u3040-\u9fff]+(?:-(?:up|in|out|off)s?\b)?)")
_MAY_NAME_A_COLUMN = ("derived", "target", "plain", "first")
_SIZE = re.compile(r"(?<![\d.$€£])(\d+(?:\.\d+)?) ([A-Za-z]+)")
_JOINT = re.compile(r" ?(?:\w{1,3}|[-–~]) ?")
_HYPHENATED = re.compile(r"-[^\W\d]")


class Reader:
    def __init__(self, filled: Filled, evidence: Evidence, vocabulary: Vocabulary) -> None:
        self._text = self._rest = filled.text
        self._evidence, self._vocabulary, self._mentions = evidence, vocabulary, list[Mention]()
        for (start, end), cell in filled.cells.items():
            self._read_citation(start, end, cell)
        for start, end, name in vocabulary.find_names(self._rest, evidence.names):
            self._take(start, end, "label").labels = evidence.names[name]
        self._read_sizes()
        for match in figures.NO_FIGURE.finditer(self._rest):
            self._take(*match.span(), "plain")
        terms = list(vocabulary.find(self._rest))
        self._read_dates(terms)
        for start, end, kind, meaning in (*vocabulary.find_odds(self._rest), *terms):
            if kind in ("multiple", "nth") or re.search(r"\d", self._rest[start:end]):
                self._take(start, end, kind).figure = meaning if kind != "unit" else None
        for own in figures.find_figures(self._rest, may_use_commas=vocabulary.may_use_commas):
            self._take(own.start, own.end, "figure").figure = own
        self._read_measures({own.start for own in terms if own.kind not in _MAY_NAME_A_COLUMN})
        for start, end, kind, unit in vocabulary.find(self._rest):
            # "Check-ins" hedge nothing, and "drop-shipping" does not fall.
            if kind in ("maybe", "rise", "fall") and _HYPHENATED.match(self._rest, end):
                continue
            self._take(start, end, kind).unit = unit if kind == "unit" else None

    def sentences(self) -> Iterator[Passage]:
        whole, text = self._joined(), self._text
        headings: list[tuple[str, list[Mention]]] = []
        for line in re.finditer(r"[^\n]+", text):
            own = [one for one in whole if line.start() <= one.start < line.end()]
            if not line[0].lstrip().startswith("|"):
                headings = []
                yield from Passage(text, [one for one in own if one.kind != "unit"]).split("stop")
                continue
            cells = [(cell, list[Mention]()) for cell in line[0].split("|")]
            for one in own:
                cells[text.count("|", line.start(), one.start)][1].append(one)
            for (title, heading), (_, mentions) in zip(headings, cells, strict=False):
                for one in Passage(text, mentions).of("figure"):
                    assert one.figure
                    one.labels = context_of(heading)
                    one.unit = one.unit or next((word.unit for word in heading if word.unit), None)
                    scale = max(one.figure.scale, figures.scale_in(title))
                    one.figure = replace(one.figure, scale=scale)
            yield Passage(text, Passage(text, own).of("figure", "label"))
            headings = headings or cells

    def _take(self, start: int, end: int, kind: str) -> Mention:
        mention = Mention(start, end, kind, self._text[start:end])
        if figures.CHECKED not in self._rest[start:end]:
            self._rest = self._rest[:start] + figures.CHECKED * (end - start) + self._rest[end:]
            self._mentions.append(mention)
        return mention

    def _read_sizes(self) -> None:
        """Read "750 ml bottles" as the label BOTTLE, 750 MILLILITRE."""
        for match in re.finditer(rf"{_SIZE.pattern}(?= ([A-Za-z]{{3,}}))", self._rest):
            thing = match[3].casefold().removesuffix("s")
            short = re.compile(".*".join(match[2]), re.IGNORECASE)
            named = [
                Mention(0, 0, "label", name, labels=labels)
                for name, labels in self._evidence.names.items()
                if match[1] in name and thing in name.casefold()
                for size, unit in _SIZE.findall(name)
                if size == match[1] and len(unit) > len(match[2]) and short.match(unit)
            ]
            if named:
                self._take(*match.span(), "label").labels = context_of(named)

    def _read_dates(self, terms: list[Term]) -> None:
        dates = []
        for start, end, spans in find_dates(self._rest, terms, self._evidence.facts.today):
            if not self._is_an_amount(start, end):
                mention = self._take(start, end, "label")
                mention.labels = {TIME: set(spans)}
                dates.append((mention, spans[0]))
        # "Between 2006 and 2014" names a row that runs from the one to the other.
        for (one, first), (other, last) in pairwise(sorted(dates, key=lambda own: own[0].start)):
            if _JOINT.fullmatch(self._text, one.end, other.start) and not first.overlaps(last):
                for own in self._evidence.stretches:
                    first_day, last_day = (Span(day, day) for day in own)
                    if first.nests(first_day) and last.nests(last_day):
                        one.labels[TIME].add(own)
                        other.labels[TIME].add(own)

    def _read_citation(self, start: int, end: int, cell: Cell) -> None:
        if not (cell.is_evidence or cell.is_hidden):
            # A constant from the model's own query is left to be read as if it had been typed.
            return
        if labels := self._evidence.labels.get(cell):
            mention = self._take(start, end, "label")
            mention.cell, mention.labels = cell, {name: {own} for name, own in labels.items()}
        else:
            figure = figures.figure_at(self._text, start, end, ())
            mention = self._take(start, figure.end, "figure")
            mention.cell, mention.figure = cell, figure
            mention.quantities = list(filter(None, [self._evidence.quantity_of(cell)]))
            if code := cell.result.arguments.get("currency"):
                mention.unit = Unit("money", Decimal(1), frozenset({str(code).upper()}))

    def _is_an_amount(self, start: int, end: int) -> bool:
        """Whether digits that could be a year are a cell, or count things as in "2025 orders"."""
        evidence, facts = self._evidence, self._evidence.facts
        if not (year := self._text[start:end]).isdigit():
            return False
        dated = repr(
            [facts.asked, [own.query for own in evidence.results], evidence.labels.values()]
        )
        tables = tuple(f" {table.name}" for own in facts.schemas.values() for table in own.tables)
        is_counting = year not in dated and self._text.startswith(tables, end)
        return is_counting or any(one.value == int(year) for one in evidence.cells.values())

    def _read_measures(self, taken: set[int]) -> None:
        """Find the words that name columns, also inside a compound or with another ending."""
        for match in (match for match in _WORD.finditer(self._rest) if match.start() not in taken):
            word = (match[1] or match[2]).lower()
            terms = self._evidence.terms
            if known := [
                own for term, own in terms.items() if _is_term(word.replace("-", ""), term)
            ]:
                own = {measure for measures in known for measure in measures if measures[measure]}
                mention = self._take(match.start(), match.start() + len(word), "measure")
                mention.labels = {MEASURE: {*(own or known[0])}}

    def _joined(self) -> list[Mention]:
        """Fold units into their figures, and the words of one measure's name into one mention."""
        whole = Passage(self._text, sorted(self._mentions, key=lambda one: one.start))
        step, previous = -1 if self._vocabulary.has_postpositions else 1, None
        for one in whole.of("figure", "measure", "from"):
            before, after = whole.beside(one, -1), whole.beside(one, 1)
            if one.kind == "from":
                # It is also "of" in several languages.
                near = whole.beside(one, step, reach=8, most=2).of("figure", "label")[:1]
                if not any(own.figure or TIME in own.labels for own in near):
                    one.kind = "plain"
            for other in before.of("measure") if one.kind == "measure" else ():
                if shared := one.labels[MEASURE] & other.labels[MEASURE]:
                    one.labels, one.start, other.kind = {MEASURE: shared}, other.start, "plain"
            signs = [own for own in before.of("unit") if own.unit and own.unit.currencies]
            for other in [*after.of("unit"), *signs] if one.figure else ():
                one.unit, other.kind = one.unit or other.unit, "plain"
                one.start, one.end = min(one.start, other.start), max(one.end, other.end)
            if (
                previous
                and not one.cell
                and whole.gap(previous, one) < 4
                and "(" not in self._text[previous.end : one.start]
            ):
                _add_duration(previous, one)
            previous = one
        return [one for one in whole.mentions if one.kind != "plain"]


def _is_term(word: str, term: str) -> bool:
    if CJK.match(word):
        return word in {term, *equivalents(term)}
    size = max(5, len(term) - 1)
    is_a_compound = len(term) >= size and word.startswith(term[:size])
    return term[0] == word[0] and (is_a_compound or term == stem(word))


def _add_duration(first: Mention, rest: Mention) -> None:
    """Make one figure of "2 hours 18 minutes"."""
    if first.cell or not (first.figure and rest.figure and first.unit and rest.unit):
        return
    if first.unit.family == rest.unit.family == "time" and first.unit.size > rest.unit.size:
        whole = int(first.figure.readings[0] * first.unit.size / rest.unit.size)
        rest.figure = replace(rest.figure, readings=(whole + rest.figure.readings[0],))
        first.kind, rest.start = "plain", first.start
