"""How a figure is written in an answer, and when a constant in it is called an assumption."""

import pytest
from support.data import make_sqlite
from support.program import Asked
from support.scripted import query, titled

TOTAL = "SELECT sum(amount) AS total FROM orders"
SITES = """CREATE TABLE sites (postcode INTEGER, uptime REAL, visitors INTEGER);
INSERT INTO sites VALUES (10115, 99.9999312, 10115)"""


@pytest.fixture(scope="module")
def sites(open_session, tmp_path_factory):
    path = make_sqlite(tmp_path_factory.mktemp("sites") / "sites.db", SITES)
    with open_session(db=[str(path)]) as session:
        yield session


@pytest.mark.parametrize(
    ("column", "shown"),
    [
        ("uptime", "99.9999"),
        ("avg(uptime)", "99.9999"),
        ("postcode", "10115"),
        ("postcode AS area", "10115"),
        ("max(postcode) AS area", "10115"),
        ("visitors", "10,115"),
        ("visitors AS area", "10,115"),
    ],
)
def test_a_cell_is_not_distorted(sites, model, column, shown):
    sql = f"SELECT {column} FROM sites"
    model.script(titled(sql, "Value"), query(sql, "Value: {r1}"))

    answers = [Asked(list(sites.ask("What is there?"))).answer.text for _ in range(2)]

    assert answers == [f"Value: {shown}"] * 2


def test_the_rows_and_the_preview_keep_every_digit(sites, model):
    model.script(query("SELECT postcode, uptime FROM sites", "Here."))

    answer = Asked(list(sites.ask("What is there?"))).answer

    assert answer.rows.values == ((10115, 99.9999312),)
    assert "10115 | 99.9999312" in model.last_told


@pytest.mark.parametrize(
    ("question", "title", "shown"),
    [
        ("What is the reading?", "Reading", "61,905.08"),
        ("Wie hoch ist der Messwert?", "Messwert", "61.905,08"),
        ("¿Cuál es el valor de la lectura?", "Lectura", "61.905,08"),
    ],
)
def test_an_answer_has_the_separators_of_its_question(ask, question, title, shown):
    sql = "SELECT value FROM readings"

    for reply in (titled(sql, title), *(query(sql, f"{title}: {own}") for own in ("{r1}", shown))):
        asked = ask(reply, question=question)
        assert (asked.answer.text, asked.rejections) == (f"{title}: {shown}", [])


def test_a_chosen_locale_beats_the_language_of_the_question(ask):
    asked = ask(titled(TOTAL, "Umsatz"), question="Wie hoch ist der Umsatz?", locale="en_US")

    assert asked.answer.text == "Umsatz: 8,420"


@pytest.mark.parametrize(
    ("expression", "shown", "assumed"),
    [
        ("sum(amount) / 12", "701.67", []),
        ("sum(amount * 12)", "101,040", []),
        ("sum(amount) + 12", "8,432", ["12"]),
        ("sum(amount) * 7.2", "60,624", ["7.2"]),
        ("sum(amount) / 12 * 7.2", "5,052", ["7.2"]),
        ("sum(amount) / 12 + 12", "713.67", ["12"]),
    ],
)
def test_a_change_of_unit_is_no_assumption(ask, expression, shown, assumed):
    answer = ask(titled(f"SELECT {expression} FROM orders")).answer

    assert answer.text == f"Total: {shown}"
    assert [warning.message for warning in answer.warnings] == [
        f"This assumes {number}, which is not from the data." for number in assumed
    ]


@pytest.mark.parametrize(
    ("step", "warnings"), [("/ 12", []), ("+ 12", ["assumption"]), ("* 7.2", ["assumption"])]
)
def test_a_cited_expression_assumes_what_the_same_sql_would(ask, step, warnings):
    asked = ask(query(TOTAL, f"It is {{r1.total {step}}}."))

    assert (asked.answer.status, asked.warnings) == ("answered", warnings)
