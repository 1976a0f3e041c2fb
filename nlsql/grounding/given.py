"""Figures and dates that an answer may hold though they are no findings: counts and conditions."""

import re
from collections.abc import Iterator
from functools import cached_property

from nlsql.core.origin import UNIT_FACTORS
from nlsql.grounding.quantities import is_among
from nlsql.grounding.reading import Reading
from nlsql.grounding.sentences import DOWNWARD, UPWARD, Mention, Passage
from nlsql.language.dates import Span, find_dates, span_of
from nlsql.language.figures import Figure, find_figures, words_beside
from nlsql.language.numbers import numbers_in
from nlsql.sql.meaning import TIME

_CONDITIONAL = {*UPWARD, *DOWNWARD, "not", "target", "place", "first", "versus", "since"}
_SCHEMA_WORDS = {"tabl", "view", "column", "张", "个"}
_ROW_WORDS = {"row", "record", "行"}
_MAX_SMALL_COUNT = 24
_PER = ("/", "per ")
_DAY = 86_400
_NAME_DIGITS = 3


class Given:
    """What the rows' shape, the question, the filters, the knowledge and the prompt hold."""

    def __init__(self, reading: Reading) -> None:
        self._reading, self._facts, self._evidence = reading, reading.facts, reading.evidence
        filters = [result.query.filters for result in self._facts.results if result.query]
        self._filtered = {number for own in filters for number in own.numbers}
        texts = [text for own in filters for text in own.texts]
        self._texts = [*self._facts.knowledge, *texts, *self._evidence.names]
        self._has_evidence = any(one.quantities for one in reading.whole.of("figure"))

    def unsupported(self, sentence: Passage) -> Iterator[str]:
        """Yield the figures and dates that nothing supports. Mark those that are given."""
        is_tentative, context = sentence.of("maybe", "query"), sentence.context("label")
        for one in (one for one in sentence.of("figure", "label") if not one.cell):
            if not (figure := one.figure):
                spans = [own for own in one.labels.get(TIME, ()) if isinstance(own, Span)]
                is_supported = is_tentative or not spans or any(map(self._is_known, spans))
            elif any(own.kind == "cell" and own.fits(context) for own in one.quantities) and not (
                figure.is_spelled or sentence.qualifiers(one) & _CONDITIONAL
            ):
                continue
            elif self._is_count(one, figure, sentence) or self._is_condition(one, figure, sentence):
                one.kind, is_supported = "given", True
            else:
                is_supported = bool(one.quantities) or self._is_a_time_span(one, sentence)
            if not is_supported:
                yield f"No result supports {one.text}."

    def _is_count(self, mention: Mention, figure: Figure, sentence: Passage) -> bool:
        """Whether it counts or ranks rows, or is an identifier or a day in them."""
        is_a_factor = sentence.text.startswith(("倍", "x", "×"), figure.end)
        if figure.whole is None or is_a_factor or (mention.unit and mention.unit.family != "time"):
            return False
        read = [own for own in self._evidence.results if own.query and own.query.reads_data]
        summaries = [summary for own in read for summary in own.summaries.values()]
        counts: set[object] = {own.rows.count for own in read}
        counts |= {count for summary in summaries for count in summary.categories.values()}
        keys = (own for own in self._evidence.labels if own.is_evidence and not own.is_hidden)
        near = words_beside(figure, sentence.text)
        # In "20 orders", the 20 is no order's number, and not the length of a preview.
        is_a_total = self._is_before_a_table(figure, sentence)
        counts |= {own.number for own in keys if not is_a_total}
        if not read or near & _ROW_WORDS:
            counts |= self._facts.row_counts
        for schema in self._facts.schemas.values() if near & _SCHEMA_WORDS else ():
            stored, every = sum(own.kind == "table" for own in schema.tables), len(schema.tables)
            counts |= {every, stored, every - stored, *schema.widths}
        if re.match(r"(?:st|nd|rd|th)\b|[日号]", sentence.text[figure.end :]):
            counts |= {1, 2, 3, 4, *(span.first[2] for span in self._known)}
        sizes = [size for own in read for size in (len(own.rows.values), len(own.rows.columns))]
        least = (0, 2, 10)[self._has_evidence + figure.is_spelled]
        is_ranked = figure.is_spelled or sentence.qualifiers(mention) & {"first", "place"}
        # Alone, "there are 3 orders" is the answer, and no aside.
        is_alone = len(self._reading.whole.of("figure", "given", "label")) == 1
        is_of_all = is_a_total and read and all(own.preview().truncated for own in read)
        is_a_measure = sentence.beside(mention, 1).of("measure")
        is_an_amount = not is_ranked and (is_alone or is_of_all or is_a_measure)
        is_small = figure.whole <= min(_MAX_SMALL_COUNT, max([least, *sizes]))
        return figure.whole in counts or (is_small and not is_an_amount)

    def _is_before_a_table(self, figure: Figure, sentence: Passage) -> bool:
        """Whether the next word is the plural of what a table holds."""
        word = re.match(r" (\w+s)\b", sentence.text[figure.end :])
        tables = (own.name for schema in self._facts.schemas.values() for own in schema.tables)
        names = {*_ROW_WORDS, *(name.casefold().removesuffix("s") for name in tables)}
        return bool(word and word[1].casefold().removesuffix("s") in names)

    def _is_a_time_span(self, mention: Mention, sentence: Passage) -> bool:
        """Whether it is the time between dates, or one that is proposed. Neither is checked."""
        is_long = mention.unit and mention.unit.family == "time" and mention.unit.size >= _DAY
        cells = self._evidence.cells.values()
        is_measured = any(one.unit and one.unit.family == "time" for one in cells)
        is_dated = any(TIME in labels for labels in self._evidence.labels.values())
        is_aside = (is_dated and not is_measured) or sentence.of("maybe", "query")
        return bool(is_aside and (is_long or sentence.beside(mention, 1).of("own")))

    def _is_condition(self, mention: Mention, figure: Figure, sentence: Passage) -> bool:
        """Whether it is repeated as a condition or in a name, and not as the answer."""
        facts, values, near = self._facts, figure.values, words_beside(figure, sentence.text)
        is_an_aside = self._has_evidence and not sentence.of("yes")
        # `> 2` is "3 or more", and a factor of 1.1 is "10%".
        limits = {own + step for own in self._filtered for step in (-1, 0, 1)}
        if mention.unit:
            # 30000 in a column of milliseconds is 30 seconds.
            limits |= {own / factor for own in self._filtered for factor in UNIT_FACTORS}
        limits.update(*(own.values for own in find_figures(facts.asked, may_use_commas=True)))
        assumed = {value for own in facts.results for one in own.origins for value in one.assumed}
        asides = {*self._filtered, *assumed, *(abs(own - 1) for own in assumed)}
        is_a_limit = values & limits and sentence.qualifiers(mention) & _CONDITIONAL
        has_parts = len(self._reading.whole.of("figure")) > 2
        is_a_whole = figure.is_percent and figure.readings[0] == 100 and has_parts
        is_a_base = figure.whole in (100, 1000) and sentence.text[: figure.start].endswith(_PER)
        if is_a_limit or is_a_whole or is_a_base or (is_an_aside and values & asides):
            return True
        may_be_asked = not self._is_asserted(mention, figure, sentence)
        if may_be_asked and is_an_aside and self._is_in_a_name(figure, sentence):
            return True
        return any(
            values & other.values and near & words_beside(other, text)
            for text in (*[facts.asked] * may_be_asked, *self._texts, facts.briefing)
            if figure.text[:1] in text
            for other in find_figures(text, may_use_commas=True)
        )

    def _is_in_a_name(self, figure: Figure, sentence: Passage) -> bool:
        """Whether it is part of a table's name."""
        text = "FY" * sentence.text.endswith("FY", 0, figure.start) + figure.text
        held = re.compile(rf"(?i)(?<!\d){re.escape(text)}(?!\d)")
        is_a_name = len(text) >= _NAME_DIGITS and not self._is_before_a_table(figure, sentence)
        return is_a_name and any(map(held.search, self._tables))

    @cached_property
    def _tables(self) -> list[str]:
        """The names of the tables that were read, as words."""
        sql = " ".join(own.query.sql for own in self._evidence.results if own.query)
        names = (own.path[-1] for schema in self._facts.schemas.values() for own in schema.tables)
        return [name.replace("_", " ") for name in names if name in sql]

    def _is_asserted(self, mention: Mention, figure: Figure, sentence: Passage) -> bool:
        """Whether it is given as a finding, which a figure from the question can never be."""
        if sentence.of("not", "none", "maybe", "query"):
            return False
        before, after = (sentence.beside(mention, step) for step in (-1, 1))
        queries = (own.query.written for own in self._facts.results if own.query)
        used = {number for sql in queries for number in numbers_in(sql)}
        is_used = figure.values & {*used, *(100 * own for own in used)}
        is_a_span = mention.unit and mention.unit.family == "time"
        if sentence.of("yes") or before.of("is") or after.of("measure"):
            return True
        return not (is_used or is_a_span or self._has_evidence)

    @cached_property
    def _known(self) -> set[Span]:
        facts, evidence = self._facts, self._evidence
        told = re.findall(r"\d{4}-\d\d(?:-\d\d)?", facts.briefing)
        text = "\n".join(map(str, [facts.asked, facts.today, *told, *self._filtered, *self._texts]))
        dates = find_dates(text, self._reading.vocabulary.find(facts.asked), facts.today)
        labels = [*evidence.labels.values(), *(one.labels for one in evidence.cells.values())]
        held = {span for own in labels if isinstance(span := own.get(TIME), Span)}
        return held.union(*(spans for *_, spans in dates))

    def _is_known(self, span: Span) -> bool:
        year, month, day = span.first
        if self._has_evidence and span == span_of(year, 1, 12):
            named = rf"(?i)(?<!\d){year}(?!\d)|\bFY ?{year % 100:02}\b"
            if any(re.search(named, table) for table in self._tables):
                return True
        if span.is_a_day and 1 < day < 28:
            return is_among(span, {Span(end, end) for own in self._known for end in own})
        years = [end[0] for own in self._known for end in own if 1 < end[0] < 9999]
        if not year or span.last[1] - month == 11:
            return not year or min(years) - 1 <= year <= max(years) + 1
        # The month after the last one shown is a fair thing to speak of.
        around = Span((year, month - 1, 1), (year, span.last[1] + 1, 31))
        return any(around.overlaps(own) for own in self._known if own.first[0])
