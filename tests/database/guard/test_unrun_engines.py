"""The guard alone, for the engines of which none runs here."""

import pytest
from support.engines import read_cases

from nlsql.database import guard
from nlsql.database.guard.rules import Access
from nlsql.database.guard.warehouses import RULES
from nlsql.errors import RefusedError


def outcome(case):
    try:
        guard.check(case["sql"], RULES[case["engine"]], Access())
    except RefusedError:
        return "refuse"
    return "allow"


@pytest.mark.parametrize("engine", ["bigquery", "tsql", "databricks", "redshift"])
def test_harmful_statements_are_refused_and_honest_ones_pass(engine):
    cases = [own for own in read_cases("cases.unrun.jsonl") if own["engine"] == engine]
    checked = [own for own in cases if own["kind"] != "parser-gap"]

    assert len(checked) >= 40
    assert [own["id"] for own in checked if outcome(own) != own["expect"]] == []
