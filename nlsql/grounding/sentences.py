"""Reading an answer as sentences of mentions: figures, labels and the words that make claims."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal
from os.path import commonprefix

from nlsql.core.results import Cell
from nlsql.grounding.citations import Filled
from nlsql.grounding.evidence import Evidence
from nlsql.grounding.quantities import MEASURE, Context, Quantity
from nlsql.language.dates import find_dates
from nlsql.language.figures import CHECKED, NO_FIGURE, Figure, figure_at, find_figures, scale_in
from nlsql.language.vocabulary import Unit, Vocabulary
from nlsql.language.words import CJK, equivalents, stem
from nlsql.sql.meaning import TIME

UPWARD, DOWNWARD = {"over", "above", "more", "or_more"}, {"under", "below", "less", "or_less"}
_WORD = re.compile(r"(?=([\u3040-\u9fff]{2}))|([^\W\d_\u3040-\u9fff]+)")


@dataclass(eq=False)
class Mention:
    start: int
    end: int
    kind: str
    """figure, label, measure, or the kind of a word in the vocabulary."""
    text: str
    labels: Context = field(default_factory=dict)
    """Those that it is, or that head a figure's column in a table."""
    figure: Figure | None = None
    unit: Unit | None = None
    cell: Cell | None = None
    """The one that it cites."""
    quantities: list[Quantity] = field(default_factory=list)
    """What a figure may be."""

    def __str__(self) -> str:
        # A cited cell may be hidden.
        return f"{{{self.cell.expression}}}" if self.cell else f'"{self.text}"'


@dataclass
class Passage:
    """A sentence, or a part of one."""

    text: str
    """Of the whole answer, since mentions count from its start."""
    mentions: list[Mention]

    def of(self, *kinds: str) -> list[Mention]:
        return [one for one in self.mentions if one.kind in kinds]

    def split(self, *kinds: str) -> list["Passage"]:
        """Split it before each mention of these kinds, but not inside a list of labels."""
        parts = [Passage(self.text, [])]
        for at, one in enumerate(self.mentions):
            sides = self.mentions[max(0, at - 1) : at + 2 : 2]
            is_listing = one.kind == "comma" and all(
                own.kind == "label" and self.gap(own, one) < 3 for own in sides
            )
            if one.kind in kinds and not is_listing:
                parts.append(Passage(self.text, []))
            parts[-1].mentions.append(one)
        return parts

    def gap(self, one: Mention, other: Mention) -> int:
        """Measure the text between two mentions. A Chinese character counts as three letters."""
        between = self.text[min(one.end, other.end) : max(one.start, other.start)]
        return len(between.strip(" *_'’-\u00a0\u202f").encode(errors="replace"))

    def beside(self, mention: Mention, step: int, reach: int = 0, most: int = 1) -> "Passage":
        """Return the unbroken run of mentions before one or after it, nearest first."""
        at, found = self.mentions.index(mention), [mention]
        for other in self.mentions[at::step][1 : most + 1]:
            if other.kind in ("comma", "break") or self.gap(found[-1], other) > reach:
                break
            found.append(other)
        return Passage(self.text, found[1:])

    def qualifiers(self, mention: Mention) -> set[str]:
        """Return the kinds of word, such as "about" and "more than", that touch a figure."""
        kinds = {
            one.kind for one in self.beside(mention, -1, 3, 3).split("figure", "label")[0].mentions
        }
        kinds -= {"or_more", "or_less", "times"} | (set() if "than" in kinds else {"more", "less"})
        after = self.beside(mention, 1, 6 if CJK.match(self.text, mention.end) else 3).of(
            "or_more", "or_less", "roughly", "times", "target", "above", "below"
        )
        kinds |= {
            one.kind for one in after if one.kind not in ("above", "below") or CJK.match(one.text)
        }
        is_odds = re.search(
            r"(?i)\b(?:1|one) (?:in|of|out of|sur|de cada|von)(?: every)? $",
            self.text[max(0, mention.start - 20) : mention.start],
        )
        return kinds | {
            "or_more" if self.text[mention.end :][:1] == "+" else "",
            "odds" if is_odds else "",
        }


def context_of(mentions: Iterable[Mention]) -> Context:
    context: Context = {}
    for name, labels in (pair for mention in mentions for pair in mention.labels.items()):
        context.setdefault(name, set()).update(labels)
    return context


class Reader:
    """Takes each kind of mention out of a text in turn, the surest first."""

    def __init__(self, filled: Filled, evidence: Evidence, vocabulary: Vocabulary) -> None:
        self._text = self._rest = filled.text
        self._evidence, self._mentions = evidence, list[Mention]()
        for (start, end), cell in filled.cells.items():
            self._read_citation(start, end, cell)
        self._read_names(has_compounds=vocabulary.language == "de")
        for match in NO_FIGURE.finditer(self._rest):
            self._take(*match.span(), "plain")
        terms = list(vocabulary.find(self._rest))
        for start, end, spans in find_dates(self._rest, terms, evidence.facts.today):
            if not evidence.is_an_amount(self._text[start:end], self._text[end:]):
                self._take(start, end, "label").labels = {TIME: set(spans)}
        for start, end, kind, ratio in terms:
            if kind == "multiple":
                self._take(start, end, kind).figure = Figure(start, end, "", (ratio,))
            elif re.search(r"\d", self._rest[start:end]):
                self._take(start, end, kind)
        for figure in find_figures(self._rest, may_use_commas=vocabulary.may_use_commas):
            self._take(figure.start, figure.end, "figure").figure = figure
        self._read_measures(
            terms={term.start for term in terms if term.kind not in ("derived", "target", "change")}
        )
        for start, end, kind, unit in vocabulary.find(self._rest):
            self._take(start, end, kind).unit = unit if kind == "unit" else None

    def sentences(self) -> Iterator[Passage]:
        whole, text = self._joined(), self._text
        headings: list[tuple[str, list[Mention]]] = []
        for line in re.finditer(r"[^\n]+", text):
            own = Passage(text, [one for one in whole if line.start() <= one.start < line.end()])
            if not line[0].lstrip().startswith("|"):
                headings = []
                yield from own.split("stop")
                continue
            cells = [(cell, list[Mention]()) for cell in line[0].split("|")]
            for one in own.mentions:
                cells[text.count("|", line.start(), one.start)][1].append(one)
            for (title, heading), (_, mentions) in zip(headings, cells, strict=False):
                for one in (one for one in mentions if one.kind == "figure" and one.figure):
                    one.labels = context_of(heading)
                    one.unit = one.unit or next((word.unit for word in heading if word.unit), None)
                    one.figure = one.figure and replace(
                        one.figure, scale=max(one.figure.scale, scale_in(title))
                    )
            yield Passage(text, own.of("figure", "label"))
            headings = headings or cells

    def _take(self, start: int, end: int, kind: str) -> Mention:
        mention = Mention(start, end, kind, self._text[start:end])
        if CHECKED not in self._rest[start:end]:
            self._rest = self._rest[:start] + CHECKED * (end - start) + self._rest[end:]
            self._mentions.append(mention)
        return mention

    def _read_citation(self, start: int, end: int, cell: Cell) -> None:
        if not (cell.is_evidence or cell.is_hidden):
            # A constant from the model's own query is left to be read as if it had been typed.
            return
        figure, labels = figure_at(self._text, start, end, ()), self._evidence.labels.get(cell, {})
        mention = (
            self._take(start, end, "label") if labels else self._take(start, figure.end, "figure")
        )
        mention.cell, mention.figure = cell, None if labels else figure
        mention.labels = {name: {label} for name, label in labels.items()}
        mention.quantities = list(filter(None, [self._evidence.quantity_of(cell)]))
        if code := cell.result.arguments.get("currency"):
            mention.unit = Unit("money", Decimal(1), frozenset({str(code).upper()}))

    def _read_names(self, *, has_compounds: bool) -> None:
        names, folded = dict(self._evidence.names), self._rest.casefold()
        # People go by a first or a last name.
        parts = [
            (part, name)
            for name in names
            for part in name.split()
            if part != name and part.istitle()
        ]
        aliases = {
            part: names[name]
            for part, name in parts
            if len(part) > 3 and part in self._rest and sum(part in other for other in names) == 1
        }
        for name, labels in sorted((aliases | names).items(), key=lambda pair: -len(pair[0])):
            if name.casefold().rstrip("y") in folded and re.search(r"[^\W\d]|\d{3}", name):
                ending = "[a-zäöüß]*" if has_compounds else "(?:e?s)?"
                pattern = re.sub("y$", "(?:y|ie)", re.escape(name)) + ending * (
                    len(name) > 3 and name[-1].isalpha()
                )
                pattern = rf"(?<![A-Za-zÀ-ÿ\d$€£])(?<!\d[.,]){pattern}(?![A-Za-zÀ-ÿ\d]|[.,]\d)"
                flags = re.IGNORECASE if len(name) > 3 and name in names else 0
                for match in re.finditer(pattern, self._rest, flags):
                    if len(name) > 1 or match.start() or CJK.match(name):
                        self._take(*match.span(), "label").labels = labels

    def _read_measures(self, terms: set[int]) -> None:
        """Find the words that name columns, also inside a compound or with another ending."""
        for match in _WORD.finditer(self._rest):
            word = (match[1] or match[2]).lower()
            known = [
                measures
                for term, measures in self._evidence.terms.items()
                if term == stem(word)
                or (match[1] and word in equivalents(term))
                or len(commonprefix([term, word])) >= max(5, len(term) - 1)
            ]
            if known and match.start() not in terms:
                own = {measure for measures in known for measure in measures if measures[measure]}
                mention = self._take(match.start(), match.start() + len(word), "measure")
                mention.labels = {MEASURE: {*(own or known[0])}}

    def _joined(self) -> Sequence[Mention]:
        """Fold each unit into its figure, and the words of one measure's name into one mention."""
        whole = Passage(self._text, sorted(self._mentions, key=lambda one: one.start))
        for one in whole.of("figure", "measure"):
            before, after = whole.beside(one, -1), whole.beside(one, 1)
            signs = [
                own
                for own in before.of("unit")
                if own.unit and own.unit.currencies and len(own.text) < 4
            ]
            for other in [*after.of("unit"), *signs] if one.figure else before.of("measure"):
                if one.figure or (shared := one.labels[MEASURE] & other.labels[MEASURE]):
                    one.unit, other.kind = one.unit or other.unit, "plain"
                    one.labels = one.labels if one.figure else {MEASURE: shared}
                    one.start, one.end = min(one.start, other.start), max(one.end, other.end)
        return [one for one in whole.mentions if one.kind != "plain"]
