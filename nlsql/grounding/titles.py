"""A title is written blind, so it may name what the rows are and say nothing of what they hold."""

from nlsql.core.results import Result
from nlsql.grounding.claim import COMPARISONS, DIRECTIONS, EXTREMES
from nlsql.grounding.facts import Facts
from nlsql.grounding.given import Given
from nlsql.grounding.reading import Reading
from nlsql.language.figures import scale_in
from nlsql.sql.meaning import TIME

_CLAIM = "A title holds no claim, figure or value from the rows."


def objections_to(title: str, result: Result, facts: Facts) -> list[str]:
    queries = [result, *(own for table in result.tables for own in table.queries())]
    sql = " ".join(own.query.sql for own in queries if own.query).casefold()
    reading = Reading(title, facts)
    given, whole, known = Given(reading), reading.whole, f"{facts.asked.casefold()} {sql}"
    problems = [text for sentence in reading.sentences for text in given.unsupported(sentence)]
    labels = [one for one in whole.of("label") if TIME not in one.labels]
    is_a_sentence = whole.of("is") and not whole.of("comma", "break")
    is_a_verdict = whole.of(*EXTREMES) and (whole.of("is") or ":" in title or "：" in title)
    if (
        whole.of(*DIRECTIONS, "multiple", "yes", "figure")
        or whole.mentions[:1] == whole.of("none")[:1] != []
        or (whole.of(*COMPARISONS) and len(whole.of("label")) > 1)
        or any(one.text.casefold() not in known for one in labels)
        or is_a_sentence
        or is_a_verdict
        or "{" in title
    ):
        return [_CLAIM]
    own = [one for one in reading.evidence.cells.values() if one.cell.result is result]
    has_dates = "where" in sql or any(TIME in one for one in reading.evidence.labels.values())
    # "Peaked in October" picks one of the rows.
    is_meant = all if whole.of(*EXTREMES) else any
    for period in (one for one in whole.of("label") if TIME in one.labels):
        is_dated = period.text.casefold() in sql or any(TIME in one.labels for one in own)
        fits = not own or is_meant(one.fits(reading.spoken) for one in own)
        if not ((has_dates or is_dated) and fits):
            problems.append(f"The query is not about {period.text}.")
    for term in (term for term in reading.vocabulary.find(title) if term.kind == "unit"):
        unit, text = term.meaning, title[term.start : term.end]
        alike = [one.unit for one in own if one.unit and one.unit.family == unit.family]
        is_named = unit.family != "time" or title[: term.start].endswith(("(", "in "))
        is_named &= len(text) > 1 or bool(unit.currencies)
        if alike and is_named and not any(map(unit.is_like, alike)):
            problems.append(f"The rows are not in {text}.")
    scales = {1, *(value for origin in result.origins for value in origin.assumed)}
    if scale_in(title.replace("(m)", "")) not in scales:
        problems.append("The query does not scale its values as the title says.")
    return problems
