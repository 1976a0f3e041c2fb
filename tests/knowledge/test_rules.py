"""Queries are held to the team's rules and definitions, however they are spelt."""

import pytest
from support.data import make_sqlite
from support.scripted import call, lines, query, say, titled

SCHEMA = """
CREATE TABLE customers (id INTEGER PRIMARY KEY, status TEXT, is_test BOOLEAN, seen_on DATE);
CREATE TABLE orders (
    id INTEGER PRIMARY KEY, customer_id INTEGER REFERENCES customers (id), status TEXT,
    total REAL, refunded REAL, tax REAL, placed_on DATE
);
CREATE TABLE fees (id INTEGER PRIMARY KEY, amount REAL, waived REAL, kind TEXT);
CREATE TABLE tickets (state TEXT);
INSERT INTO tickets VALUES ('new'), ('open'), ('done'), ('spam');
INSERT INTO customers VALUES (1, 'active', 0, '2026-11-30'), (2, 'cancelled', 1, '2020-01-01');
INSERT INTO orders VALUES
    (1, 1, 'paid', 100, 10, 5, '2026-10-01'), (2, 2, 'cancelled', 900, 0, 9, '2026-11-01');
INSERT INTO fees VALUES (1, 700, 30, 'late'), (2, 40, 0, 'setup');
"""
RULE = "Cancelled orders never count"
RULES = f"""
[[rules]]
text = "{RULE}"
table = "orders"
where = "status <> 'cancelled'"

[[rules]]
text = "No test accounts"
table = "*"
where = "is_test = 0"

[[rules]]
text = "Only open tickets"
table = "tickets"
where = "state IN ('new', 'open')"

[[rules]]
text = "Answer in euros"
"""
GLOSSARY = """
"late fees" = "sum(CASE WHEN fees.kind = 'late' THEN fees.amount END)"
fee = "Anything that is billed"
["net fees"]
definition = "After waivers"
sql = "sum(fees.amount - fees.waived)"
synonyms = ["earnings", "净收入"]
["waiver rate"]
sql = "sum(fees.waived) / sum(fees.amount)"
["big fee"]
sql = "fees.amount > 500"
synonyms = ["VIP"]
["recent customer"]
sql = "customers.seen_on >= date('now', '-90 days')"
["late share"]
sql = "1.0 * sum(CASE WHEN fees.kind = 'late' THEN 1 ELSE 0 END) / count(*)"
["fee kinds"]
sql = "count(DISTINCT fees.kind)"
["full waivers"]
sql = "sum(CASE WHEN fees.waived >= fees.amount THEN 1 ELSE 0 END)"
synonyms = ["receivables"]
["unpaid order"]
sql = "orders.status <> 'paid'"
["safe fees"]
sql = "sum(fees.amount - coalesce(fees.waived, 0))"
"""
KEPT = "status <> 'cancelled'"


@pytest.fixture(scope="module")
def team(tmp_path_factory):
    folder = tmp_path_factory.mktemp("team")
    (folder / "rules.toml").write_text(RULES)
    (folder / "glossary.toml").write_text(GLOSSARY, encoding="utf-8")
    return {"db": [str(make_sqlite(folder / "shop.db", SCHEMA))], "knowledge": str(folder)}


@pytest.fixture(scope="module")
def verdicts(open_session, team):
    with open_session(**team) as session:

        def verdicts(sql, question="What?"):
            observation = session.workspace(question).call("run_sql", {"sql": sql})
            assert observation.result, observation.text
            return {
                own.reference.name: not own.breach
                for own in sorted(observation.result.verdicts, key=lambda own: bool(own.breach))
            }

        yield verdicts


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT sum(o.total) FROM orders o WHERE 'cancelled' != o.status AND o.total > 5",
        "SELECT count(*) FROM orders WHERE status NOT IN ('cancelled', 'draft')",
        "SELECT count(*) FROM orders WHERE NOT (status = 'cancelled' OR tax > 3)",
        "SELECT count(*) FROM orders WHERE status = 'paid'",
        "SELECT count(*) FROM orders WHERE upper(status) <> 'CANCELLED'",
        f"SELECT count(o.id) FROM fees f LEFT JOIN orders o ON o.id = f.id AND o.{KEPT}",
        "WITH a AS (SELECT status s, tax FROM orders) SELECT sum(tax) FROM a WHERE s = 'paid'",
        f"SELECT sum(total) FROM (SELECT * FROM orders WHERE {KEPT})",
        f"SELECT sum(iif({KEPT}, total, 0)), count(*) FILTER (WHERE {KEPT}) FROM orders",
        "SELECT sum(CASE status WHEN 'cancelled' THEN 0 ELSE total END) FROM orders",
        f"SELECT status, count(*) FROM orders GROUP BY status HAVING {KEPT}",
        "SELECT * FROM (SELECT kind s FROM fees UNION SELECT status FROM orders) WHERE s = 'paid'",
    ],
)
def test_any_spelling_of_a_rule_obeys_it(verdicts, sql):
    assert verdicts(sql)[RULE] is True


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT sum(total) FROM orders",
        "SELECT sum(total) FROM orders WHERE status <> 'canceled'",
        f"SELECT sum(total) FROM orders WHERE {KEPT} AND tax > 1 OR tax = 0",
        f"SELECT sum(total) FROM orders o JOIN customers c ON c.id = o.customer_id WHERE c.{KEPT}",
        f"SELECT sum(total) FROM orders o LEFT JOIN fees f ON f.id = o.id AND o.{KEPT}",
        f"SELECT count(*) FROM orders a JOIN orders b ON a.id < b.id WHERE a.{KEPT}",
        f"SELECT id FROM orders WHERE {KEPT} AND total > (SELECT avg(total) FROM orders)",
        f"SELECT * FROM (SELECT * FROM orders ORDER BY total DESC LIMIT 1) WHERE {KEPT}",
        f"WITH a AS (SELECT * FROM orders) SELECT id FROM a WHERE {KEPT} UNION SELECT id FROM a",
        f"SELECT sum(CASE WHEN {KEPT} THEN total END) / count(*) FROM orders",
        f"SELECT avg(CASE WHEN {KEPT} THEN total ELSE 0 END) FROM orders",
        f"SELECT sum(total) FROM orders -- WHERE {KEPT}",
        f"SELECT sum(amount) FROM fees f LEFT JOIN orders o ON o.id = f.id AND o.{KEPT}",
    ],
)
def test_a_rule_is_broken_by_any_row_that_escapes_it(verdicts, sql):
    assert verdicts(sql)[RULE] is False


@pytest.mark.parametrize(("others", "is_obeyed"), [("'done', 'spam'", True), ("'done'", False)])
def test_a_query_may_list_the_stored_values_that_a_rule_leaves_out(verdicts, others, is_obeyed):
    sql = f"SELECT count(*) FROM tickets WHERE state NOT IN ({others})"

    assert verdicts(sql) == {"Only open tickets": is_obeyed}


def test_a_pattern_gives_a_rule_to_the_tables_with_its_columns(verdicts):
    assert verdicts("SELECT count(*) FROM customers") == {"No test accounts": False}
    assert verdicts("SELECT count(*) FROM customers WHERE NOT is_test") == {
        "No test accounts": True
    }
    assert verdicts("SELECT count(*) FROM fees") == {}


@pytest.mark.parametrize(
    ("question", "select", "expected"),
    [
        ("Net fees?", "round(sum(amount) - sum(waived), 2)", {"net fees": True}),
        ("Earnings?", "sum(CASE WHEN id > 1 THEN amount - waived ELSE 0 END)", {"net fees": True}),
        ("上月净收入？", "sum(amount)", {"net fees": False}),
        ("Net fees?", "sum(amount + waived)", {"net fees": False}),
        ("Net fees?", "avg(amount - waived)", {"net fees": False}),
        ("Average net fees?", "avg(amount - waived)", {"net fees": True}),
        ("Net fees of each?", "id, amount - waived", {"net fees": True}),
        ("Net fees?", "sum(amount - waived) + count(*)", {"net fees": False}),
        ("Wie viel?", "sum(amount) AS net_fees", {"net fees": False}),
        ("Net income, and all fees?", "sum(amount)", {}),
        ("Waiver rate?", "100.0 * sum(waived) / nullif(sum(amount), 0)", {"waiver rate": True}),
        ("Waiver rate?", "avg(waived / amount)", {"waiver rate": False}),
        ("Late fees?", "sum(amount) FROM fees WHERE kind = 'late'", {"late fees": True}),
        ("Late fees?", "sum(amount) FROM fees WHERE kind = 'setup'", {"late fees": False}),
        ("Big fees?", "count(*) FROM fees WHERE 500 < amount AND id > 0", {"big fee": True}),
        ("Late share?", "avg(kind = 'late')", {"late share": True}),
        ("Late share?", "100.0 * sum(kind = 'late') / count(id)", {"late share": True}),
        ("Late share?", "sum(kind = 'late') / count(*)", {"late share": False}),
        (
            "Late share?",
            "1.0 * sum(kind = 'late') / count(iif(waived, 1, NULL))",
            {"late share": False},
        ),
        ("Fee kinds?", "count(*) FROM (SELECT DISTINCT kind FROM fees)", {"fee kinds": True}),
        (
            "Fee kinds?",
            "sum(n) FROM (SELECT count(DISTINCT kind) n FROM fees GROUP BY id)",
            {"fee kinds": False},
        ),
        (
            "Waiver rate?",
            "avg(r) FROM (SELECT sum(waived) / sum(amount) r FROM fees GROUP BY id)",
            {"waiver rate": False},
        ),
        ("Fee kinds?", "count(kind)", {"fee kinds": False}),
        ("Compare", "sum(amount - waived) net_fees_a, sum(amount) net_fees_b", {"net fees": False}),
        (
            "Unpaid orders?",
            "id FROM orders WHERE status NOT IN ('paid', 'cancelled')",
            {"unpaid order": True, RULE: True},
        ),
        ("Big fees?", "CASE WHEN amount <= 500 THEN 1 WHEN id THEN 2 END", {"big fee": True}),
        ("VIPs?", "count(*)", {"big fee": False}),
        ("Big fees over 600?", "count(*) FROM fees WHERE amount > 600", {"big fee": True}),
        (
            "Net fees?",
            "sum(iif(id = 1, amount - waived, 0)), sum(iif(id = 2, amount, 0))",
            {"net fees": False},
        ),
        ("Full waivers?", "sum(amount <= waived)", {"full waivers": True}),
        ("Full waivers?", "sum(amount < waived)", {"full waivers": False}),
        ("What did we receive?", "sum(amount)", {}),
        ("Big fees?", "sum(amount > 500)", {"big fee": True}),
        ("Big fees?", "count(*) FROM fees WHERE amount >= 500", {"big fee": False}),
        ("Big fees?", "count(*) FROM fees WHERE amount > 600", {"big fee": False}),
        ("Big fees?", "count(*) FROM fees WHERE amount <= 500", {"big fee": False}),
        ("Which are not big fees?", "id FROM fees WHERE amount <= 500", {"big fee": True}),
    ],
)
def test_a_term_must_be_computed_as_it_is_defined(verdicts, question, select, expected):
    found = verdicts(f"SELECT {select}" + " FROM fees" * ("FROM" not in select), question)

    assert {name: own for name, own in found.items() if name != "safe fees"} == expected


def test_a_definition_that_handles_null_is_not_followed_by_a_query_that_does_not(verdicts):
    assert not verdicts("SELECT sum(amount - waived) FROM fees", "Safe fees?")["safe fees"]
    assert verdicts("SELECT sum(amount) - sum(waived) FROM fees", "Safe fees?")["safe fees"]


@pytest.mark.parametrize(("days", "is_followed"), [(90, True), (30, False)])
def test_a_date_from_today_may_be_a_placeholder(verdicts, days, is_followed):
    sql = f"SELECT id FROM customers WHERE seen_on >= '{{{{start of day -{days}}}}}'"

    assert verdicts(sql, "Recent customers?")["recent customer"] is is_followed


def test_a_breach_goes_back_to_the_model_and_its_fix_is_named(ask, model, team):
    fixed = f"SELECT sum(total) FROM orders WHERE {KEPT}"

    asked = ask(titled("SELECT sum(total) FROM orders"), titled(fixed), **team)

    assert f"(always filter in orders: {KEPT})\n- No test" in model.system_prompt
    assert "- Answer in euros" in model.system_prompt
    assert f"breaks the rule “{RULE}”" in model.last_told
    assert asked.answer.text == "Total: 100"
    assert [(own.kind, own.name) for own in asked.answer.knowledge] == [("rule", RULE)]
    assert not asked.warnings


def test_a_breach_that_stands_is_a_warning_and_is_not_named_as_followed(ask, team):
    sql = titled("SELECT sum(amount) FROM fees")

    asked = ask(sql, sql, question="What are net fees?", **team)

    assert (asked.answer.status, asked.warnings) == ("answered", ["definition"])
    assert not asked.answer.knowledge


def test_one_of_an_answers_queries_may_compute_the_term(ask, team):
    replies = query("SELECT sum(amount - waived) FROM fees"), query("SELECT count(*) FROM fees")

    asked = ask(*replies, say("{r1}, from {r2}."), question="Net fees, and from how many?", **team)

    assert not asked.warnings
    assert "net fees" in [own.name for own in asked.answer.knowledge]


def test_a_short_follow_up_is_held_to_the_last_questions_term(nlsql, model, team, shop_env):
    options = ("-d", team["db"][0], "--knowledge", team["knowledge"])
    gross = titled("SELECT kind, sum(amount) FROM fees GROUP BY kind")
    model.script(titled("SELECT sum(amount - waived) FROM fees"), gross, gross)
    nlsql("Net fees?", *options, env=shop_env)

    result = nlsql.json("-c", "And by kind?", *options, env=shop_env)[1]

    assert [own["kind"] for own in result["warnings"]] == ["definition"]


def test_having_cannot_take_rows_out_of_a_subtotal(open_session, bakery, tmp_path):
    (tmp_path / "rules.toml").write_text("""[[rules]]\ntext = "Paid"\nwhere = "state = 'paid'"\n""")
    sql = (
        "SELECT sum(gross) FROM sales GROUP BY ROLLUP (state) HAVING state IS DISTINCT FROM 'void'"
    )

    with open_session(db=[str(bakery)], knowledge=str(tmp_path)) as session:
        assert session.workspace().call("run_sql", {"sql": sql}).result.verdicts[0].breach


def test_a_negative_number_of_days_keeps_its_sign(open_session, bakery, tmp_path):
    (tmp_path / "rules.toml").write_text(
        '[[rules]]\ntext = "Recent"\ntable = "sales"\nwhere = "sold_on > current_date - 30"'
    )
    sql = "SELECT count(*) FROM sales WHERE sold_on > current_date + {}"

    with open_session(db=[str(bakery)], knowledge=str(tmp_path)) as session:
        runs = [session.workspace().call("run_sql", {"sql": sql.format(n)}) for n in (-30, -60)]

    assert [bool(run.result.verdicts[0].breach) for run in runs] == [False, True]


def test_a_rule_on_a_pivoted_table_is_called_unchecked(open_session, bakery, tmp_path):
    (tmp_path / "rules.toml").write_text(
        '[[rules]]\ntext = "Big"\ntable = "sales"\nwhere = "cost > 1"'
    )
    sql = "SELECT * FROM sales PIVOT (sum(gross) FOR state IN ('paid'))"

    with open_session(db=[str(bakery)], knowledge=str(tmp_path)) as session:
        result = session.workspace().call("run_sql", {"sql": sql}).result

    assert not result.verdicts
    assert "could not be checked against the rule" in str(result.rows.caveats)


def test_a_small_model_is_sampled_again_after_a_breach(ask, team):
    fixed = lines(f"SELECT sum(total) FROM orders WHERE {KEPT}")

    asked = ask(lines("SELECT sum(total) FROM orders"), fixed, protocol="lines", **team)

    assert asked.answer.rows.values == ((100,),)


@pytest.mark.slow
def test_rules_hold_across_databases(ask, team, tmp_path):
    (tmp_path / "goals.csv").write_text("id,goal\n1,50\n2,60\n")
    both = team | {"db": [*team["db"], str(tmp_path / "goals.csv")]}
    sql = "SELECT total, goal FROM shop.orders JOIN goals USING (id)"

    def warnings(sql):
        reply = call("run_sql", sql=sql, database="combined", title="Goals")
        return ask(reply, reply, **both).warnings

    assert (warnings(sql), warnings(f"{sql} WHERE {KEPT}")) == (["rule"], [])


def test_a_misspelt_table_or_an_extra_key_loses_nothing_in_silence(asking, model):
    rules = '[[rules]]\ntext = "Big"\ntable = "order"\nwhere = "amount > 5"'
    glossary = '[gmv]\nowner = "Finance"\nsql = "sum(orders.amount)"'

    result = asking("Sales?", {"rules.toml": rules, "glossary.toml": glossary})

    assert "could not be checked against the rule “Big”" in result["warnings"][0]["message"]
    assert "- gmv: owner: Finance (SQL: sum(orders.amount))" in model.system_prompt


def test_a_rule_that_no_longer_fits_is_not_passed_over_in_silence(asking, nlsql, shop_env, model):
    rules = '[[rules]]\ntext = "Paid only"\ntable = "orders"\nwhere = "state = 1"'
    glossary = '[good]\nsql = "sum(orders.amount)"\n[bad]\nsql = "sum(sale.amount)"\n'
    glossary += '[words]\ndefinition = "Only words"'

    result = asking("Sales?", {"rules.toml": rules, "glossary.toml": glossary})
    model.script(say("OK"))
    done = nlsql("doctor", "--knowledge", "k", env=shop_env)

    assert "could not be checked against the rule “Paid only”" in result["warnings"][0]["message"]
    assert done.returncode == 1
    assert "failed   the rule “Paid only”, on shop: no such column: state" in done.stdout
    assert "failed   the definition “bad”, on shop: There is no table sale." in done.stdout
    assert "entries with valid SQL: 1; with none to test: 1" in done.stdout
