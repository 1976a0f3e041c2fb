"""A title is written blind, so it may name what the rows are and say nothing of what they hold."""

from nlsql.core.results import Result
from nlsql.grounding import ground
from nlsql.grounding.claim import COMPARISONS, DIRECTIONS
from nlsql.grounding.facts import Facts
from nlsql.sql.meaning import TIME


def objections_to(title: str, result: Result, facts: Facts) -> list[str]:
    grounded = ground(title, facts)
    assert result.query
    known = f"{facts.asked} {result.query.sql}".casefold()
    mentions = grounded.mentions
    labels = [one for one in mentions if one.kind == "label"]
    words = [one for one in mentions if one.kind in (*DIRECTIONS, "multiple", "yes")]
    if len(labels) > 1:
        words += [one for one in mentions if one.kind in COMPARISONS]
    words += [one for one in mentions if one.kind == "figure" or one.cell]
    words += [one for one in labels if TIME not in one.labels and one.text.casefold() not in known]
    if words or "{" in title:
        return ["A title holds no claim, figure or value from the rows."]
    return list(grounded.problems)
