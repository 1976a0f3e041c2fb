"""An answer as passages of mentions: figures, labels, measures and the words that make claims."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from nlsql.core.results import Cell
from nlsql.grounding.quantities import Context, Quantity
from nlsql.language.dates import finest
from nlsql.language.figures import Figure
from nlsql.language.vocabulary import Unit
from nlsql.language.words import CJK
from nlsql.sql.meaning import TIME

UPWARD, DOWNWARD = {"over", "above", "more", "or_more"}, {"under", "below", "less", "or_less"}
_FOLLOWING = {"or_more", "or_less", "times"}


@dataclass(eq=False)
class Mention:
    start: int
    end: int
    kind: str
    """figure, given, label, measure, or the kind of a word in the vocabulary."""
    text: str
    labels: Context = field(default_factory=dict)
    """Those that it is, or that head a figure's column in a table."""
    figure: Figure | None = None
    unit: Unit | None = None
    cell: Cell | None = None
    """The one that it cites."""
    quantities: list[Quantity] = field(default_factory=list)
    """What a figure may be, the likeliest first."""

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

    def context(self, *kinds: str) -> Context:
        return context_of(self.of(*kinds))

    def split(self, *kinds: str) -> list["Passage"]:
        """Split it before each mention of these kinds, but not inside a list of labels."""
        parts = [Passage(self.text, [])]
        for at, one in enumerate(self.mentions):
            sides = self.mentions[max(0, at - 1) : at + 2 : 2]
            is_listing = (own.kind == "label" and self.gap(own, one) < 3 for own in sides)
            if one.kind in kinds and not (one.kind == "comma" and all(is_listing)):
                parts.append(Passage(self.text, []))
            parts[-1].mentions.append(one)
        return parts

    def gap(self, one: Mention, other: Mention) -> int:
        """Measure the text between two mentions. A Chinese character counts as three letters."""
        between = self.text[min(one.end, other.end) : max(one.start, other.start)]
        return len(between.strip(" *_'’-\u00a0\u202f").encode(errors="replace"))

    def beside(self, mention: Mention, step: int, reach: int = 0, most: int = 1) -> "Passage":
        """Return the unbroken run of mentions before one or after it, nearest first."""
        found = [mention]
        for other in self.mentions[self.mentions.index(mention) :: step][1 : most + 1]:
            if other.kind in ("comma", "break") or self.gap(found[-1], other) > reach:
                break
            found.append(other)
        return Passage(self.text, found[1:])

    def qualifiers(self, mention: Mention) -> set[str]:
        """Return the kinds of word, such as "about" and "more than", that touch a figure."""
        before = self.beside(mention, -1, reach=3, most=3).split("figure", "label")[0]
        kinds = {one.kind for one in before.mentions} - _FOLLOWING
        kinds -= set() if "than" in kinds else {"more", "less"}
        kinds |= {one.kind for one in self.beside(mention, -1, reach=8).of("roughly")}
        is_cjk = bool(CJK.match(self.text, mention.end))
        following = [*_FOLLOWING, "roughly", "target", *("above", "below") * is_cjk]
        kinds |= {one.kind for one in self.beside(mention, 1, 3 + 3 * is_cjk).of(*following)}
        return kinds | ({"or_more"} if self.text.startswith("+", mention.end) else set())


def likeliest(figures: Iterable[Mention]) -> list[Quantity]:
    """Return what each figure most likely is, leaving out those that nothing supports."""
    return [one.quantities[0] for one in figures if one.quantities]


def context_of(mentions: Iterable[Mention]) -> Context:
    context: Context = {}
    for name, labels in (pair for mention in mentions for pair in mention.labels.items()):
        context.setdefault(name, set()).update(labels)
    return context | ({TIME: {*finest(context[TIME])}} if TIME in context else {})
