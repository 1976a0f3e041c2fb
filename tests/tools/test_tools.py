from decimal import Decimal

import pytest
from support.scripted import call, query, say

CELLS = query(
    """SELECT sum(amount) AS total, count(*), max(placed_on) AS day, NULL AS "nothing",
    sum(amount) * 100 / sum(amount) AS pct FROM orders"""
)


def observe(ask, step, **settings):
    return ask(CELLS, step, say("Done."), **settings).observations[1]


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("0.1 + 0.2", "0.3"),
        ("200*15%+3", "33"),
        ("2^10", "1024"),
        ("-2 ^ 2 + 2 * 3^2", "14"),
        ("12345678901234567890.12 + 0.01", "12345678901234567890.13"),
        ("1,234.5 × 2", "2469"),
        ("max(1,234)", "234"),
        ("round(2.5) + round(0.125, 2)", "3.13"),
        ("sqrt(abs(-16))", "4"),
        ("r1.total / 4", "2105"),
        ("({r1[1].total} - 20) / r1.count(*)", "1400"),
        ("r1.total * (1 + 7.5%)", "9051.5"),
    ],
)
def test_the_calculator_is_exact(ask, expression, expected):
    result = observe(ask, call("calculate", expression=expression)).result

    assert result.rows.values == ((Decimal(expected),),)


@pytest.mark.parametrize(
    ("expression", "told"),
    [
        ("r1.total / 0", "Division by zero"),
        ("0 / 0", "Division by zero"),
        ("0 ^ -1", "Division by zero"),
        ("4000000**4000000", "too large"),
        ("9^9^9^9", "too large"),
        ("1e999999", "too large"),
        ("sqrt(-1)", "undefined"),
        ("1+" * 600 + "1", "longer than"),
        ("(" * 400 + "1" + ")" * 400, "not an expression"),
        ("7 % 2", "not an expression"),
        ("rand()", "not an expression"),
        ("'a' * 9", "not an expression"),
        ("abs.__class__", "not an expression"),
        ("abs", "not an expression"),
        ("abs + 1", "not an expression"),
        ("", "not an expression"),
        ("r1.day + 1", "not a number"),
        ("r1.nothing + 1", "is NULL"),
        ("r1.totl", "Its columns: total"),
        ("r9 + 1", "There is no result r9"),
    ],
)
def test_the_calculator_explains_what_it_cannot_do(ask, expression, told):
    observation = observe(ask, call("calculate", expression=expression))

    assert observation.failed
    assert told in observation.text


def test_values_retyped_from_a_preview_count_as_the_data(ask):
    asked = ask(CELLS, call("calculate", expression="8420 / 6"), say("The average is {r2}."))

    assert (asked.answer.text, asked.warnings) == ("The average is 1,403.33.", [])


@pytest.mark.parametrize(
    ("locale", "arguments", "expected"),
    [
        ("en_US", {"value": "r1.total"}, "8,420"),
        ("en_US", {"value": 1234567.125, "decimals": 2}, "1,234,567.13"),
        ("en_US", {"value": 2.5, "decimals": 0}, "3"),
        ("en_US", {"value": -0.001, "decimals": 1}, "0.0"),
        ("en_US", {"value": 0.1245, "style": "percent"}, "12.5%"),
        ("en_US", {"value": -0.00031, "style": "percent"}, "-0.03%"),
        ("en_US", {"value": "r1.total", "style": "currency", "currency": "usd"}, "$8,420.00"),
        ("en_US", {"value": "r1.total", "style": "currency"}, "8,420.00"),
        ("en_US", {"value": 1250000, "style": "compact"}, "1.3M"),
        ("en_US", {"value": 1250000, "style": "compact", "currency": "USD"}, "$1.3M"),
        ("de-DE", {"value": 1234.5, "currency": "EUR"}, "1.234,50\u00a0€"),
        ("ja_JP", {"value": 1234.5, "currency": "JPY"}, "￥1,235"),
        ("en_IN", {"value": 12345678}, "1,23,45,678"),
        ("zh_CN", {"value": 123456, "style": "compact"}, "12.3万"),
        ("zh_CN", {"value": 123456789, "style": "compact", "decimals": 2}, "1.23亿"),
    ],
)
def test_numbers_are_formatted_for_the_locale(ask, locale, arguments, expected):
    settings = {} if locale == "en_US" else {"locale": locale}

    assert observe(ask, call("format_number", **arguments), **settings).result.display == expected


def test_a_question_in_chinese_gets_chinese_magnitudes_unless_a_locale_is_chosen(ask):
    compact = call("format_number", value="r1", style="compact")

    asked = ask(query("SELECT value FROM readings"), compact, say("{r2}"), question="读数是多少？")

    assert asked.answer.text == "6.2万"


@pytest.mark.parametrize(
    ("arguments", "told"),
    [
        ({"value": "r1.total", "currency": "dollars"}, "Unknown currency"),
        ({"value": "r1.pct", "style": "percent"}, "already multiplied by 100"),
        ({"value": "r1.total", "style": "roman"}, "'percent'"),
    ],
)
def test_the_formatter_explains_what_it_cannot_do(ask, arguments, told):
    assert told in observe(ask, call("format_number", **arguments)).text


def test_a_formatted_figure_keeps_one_sign_and_exports_its_number(ask):
    money = call("format_number", value="r1.total", currency="USD")

    answer = ask(CELLS, money, say("It is ${r2}.")).answer

    assert (answer.text, [cell.value for cell in answer.cited]) == ("It is $8,420.00.", [8420])
    assert answer.rows.values == ((8420, 6, "2026-11-30", None, 100),)


@pytest.mark.parametrize(
    ("arguments", "first_table"),
    [
        ({"query": "country"}, "customers"),
        ({"query": "paid"}, "orders"),
        ({"tables": ["REFUNDS"]}, "refunds"),
    ],
)
def test_the_schema_is_searched_by_name_and_comment(ask, arguments, first_table):
    text = observe(ask, call("lookup_schema", **arguments)).text

    assert text.startswith(f"CREATE TABLE {first_table} (")
