import json
import signal
import socket
import tempfile
import threading
from decimal import Decimal

import pytest
from support.data import make_sqlite
from support.scripted import call, http_error, query, say, titled

TOTAL = "SELECT sum(amount) AS total FROM orders"
ANSWERED = call("run_sql", thought="Add them up.", sql=TOTAL, title="Sales")


def test_stdout_gets_the_answer_rows_and_sql_and_stderr_the_trace(nlsql, model, on_shop):
    model.script(ANSWERED)

    done = nlsql.process("What were sales?", *on_shop)

    assert done.returncode == 0
    assert done.stdout == f"Sales: 8,420\n\ntotal\n─────\n 8420\n(1 row)\n\n{TOTAL}\n"
    for step in ("Thought     Add them up.", "Action      run_sql", "Observation r1: 1 row"):
        assert step in done.stderr
    assert "\x1b" not in done.stderr


def test_json_is_one_object_with_every_field(nlsql, model, on_shop):
    model.script(ANSWERED)

    code, output = nlsql.json(*on_shop, "ask", "What", "were", "sales?")

    assert code == 0
    assert output.pop("run")
    assert output["usage"].pop("seconds") > 0
    assert output == {
        "question": "What were sales?",
        "status": "answered",
        "answer": "Sales: 8,420",
        "error": None,
        "sql": TOTAL,
        "columns": ["total"],
        "rows": [[8420]],
        "truncated": False,
        "values": [{"expression": "r1.total", "value": 8420}],
        "queries": [
            {"id": "r1", "database": "shop", "sql": TOTAL, "row_count": 1}
            | {"columns": ["total"], "rows": [[8420]]}
        ],
        "warnings": [],
        "knowledge": [],
        "usage": {"model_calls": 1, "input_tokens": 100, "output_tokens": 10, "cost": None},
    }


def test_an_answer_from_two_queries_shows_each_with_its_rows(nlsql, model, on_shop):
    orders, customers = (
        f"SELECT count(*) AS {name} FROM {name}" for name in ("orders", "customers")
    )
    model.script(query(orders), query(customers, "{r1} orders from {r2} customers."))

    lines = nlsql("How many of each?", *on_shop).stdout.splitlines()

    worded = [line.strip() for line in lines[1:] if any(map(str.isalpha, line))]
    assert worded == ["orders", "(1 row)", orders, "customers", "(1 row)", customers]


def test_json_values_are_faithful(nlsql, model, on_shop):
    values = "9223372036854775807 AS a, NULL AS a, '', x'00ff', 1e999, char(27, 155), value"
    model.script(query(f"SELECT {values} FROM readings", "Here."))

    done = nlsql("Show me", *on_shop, "-f", "json")

    row = [2**63 - 1, None, "", "00ff", "Infinity", "\x1b\x9b", Decimal("61905.07999999994")]
    assert json.loads(done.stdout, parse_float=Decimal)["rows"] == [row]
    assert done.stdout.rstrip().isprintable()


@pytest.mark.parametrize(
    ("replies", "flags", "status", "code"),
    [
        ([http_error(400, "No.")], [], "failed", 1),
        ([query(TOTAL), say("{r1}")], ["--max-steps", 1], "partial", 4),
        ([query("SELECT id FROM orders", "Here.")], ["--max-rows", 5], "partial", 4),
        ([query("SELECT id FROM orders", "Here.")], ["--max-rows", 6], "answered", 0),
        ([query(TOTAL), say("It is 9,000.")], [], "unverified", 5),
        ([call("ask_user", question="Gross or net?")], [], "needs_input", 6),
    ],
)
def test_the_exit_code_follows_the_status(nlsql, model, on_shop, replies, flags, status, code):
    model.script(*replies)

    exit_code, output = nlsql.json("What were sales?", *on_shop, *flags)

    assert (output["status"], exit_code) == (status, code)


def test_quiet_hides_the_trace_but_not_the_warning_about_withheld_wording(nlsql, model, on_shop):
    model.script(query(TOTAL), say("Sales were 9,000."))

    done = nlsql("What were sales?", *on_shop, "--quiet")

    assert done.returncode == 5
    assert "8420" in done.stdout
    assert "9,000" not in done.stdout + done.stderr
    assert done.stderr.startswith("Warning: The model's wording is withheld")


def test_text_from_the_data_and_the_model_stays_text(nlsql, model, tmp_path):
    nasty = "[bold]x[/red] :smile: \x1b]0;title\x07\x1b[J\r\u202e"
    path = make_sqlite(tmp_path / "n.db", f"CREATE TABLE t AS SELECT '{nasty}' AS \"[/b]\x1b[J\"")
    sql = f"SELECT * FROM t -- {nasty[:-2]}"
    model.script(call(nasty, thought=nasty), titled(sql, "[/i]"))

    done = nlsql("Show", "-d", path, "-m", "m", "--base-url", model.url, env={"FORCE_COLOR": "1"})

    for output in (done.stdout, done.stderr):
        assert r"[bold]x[/red] :smile: \x1b]0;title\x07\x1b[J\r\u202e" in output
        assert not any(raw in output for raw in ("\x1b]", "\x1b[J", "\x07", "\u202e"))


def test_a_narrow_terminal_never_splits_a_number(nlsql, model, on_shop):
    columns = ", ".join(f"id * 1000003 * id AS c{n}" for n in range(12))
    model.script(query(f"SELECT {columns} FROM customers WHERE id = 41", "Here."))

    done = nlsql("Show", *on_shop, "-q", env={"FORCE_COLOR": "1", "COLUMNS": "60"})

    assert done.stdout.count(str(41 * 41 * 1000003)) == 12


@pytest.fixture
def closed_port():
    with socket.socket() as unlistening:
        unlistening.bind(("127.0.0.1", 0))
        yield unlistening.getsockname()[1]


@pytest.mark.parametrize(
    ("changes", "code", "message"),
    [
        ({"--db": "missing.db"}, 2, "missing.db does not exist"),
        ({"--db": "sqlite:///missing.db"}, 2, "missing.db does not exist"),
        ({"--db": "notes.db"}, 2, "notes.db is not a"),
        ({"--db": "~missing.db"}, 2, "~missing.db does not exist"),
        ({"--db": "."}, 2, "holds no data file"),
        ({"--db": None}, 2, "No database is chosen"),
        ({"--db": "missing.db", "--model": "local"}, 2, "missing.db does not exist"),
        ({"--model": "local:missing.gguf"}, 2, "missing.gguf: No such file"),
        ({"--model": "local:notes.db"}, 2, "notes.db is not a GGUF file"),
        ({"--model": None}, 2, "with --model"),
        ({"ask": "  "}, 2, "The question is empty"),
        ({"ask": "x" * 10_001}, 2, "longer than 10,000"),
        ({"--config": "notes.db"}, 2, "notes.db is not valid TOML"),
        ({"--config": "missing.toml"}, 2, "missing.toml: No such file"),
        ({"--today": "yesterday"}, 2, "YYYY-MM-DD"),
        ({"--max-steps": "0"}, 2, "--max-steps"),
        ({"--locale": "klingon"}, 2, "Unknown locale"),
        ({"--base-url": "localhost:11434"}, 2, "must look like http://"),
        ({"--base-url": "http://127.0.0.1:{port}/v1"}, 1, "Cannot reach the model at 127.0.0.1"),
        ({}, 1, "rejected the API key in NLSQL_API_KEY"),
    ],
)
@pytest.mark.slow
def test_bad_input_gets_one_message_and_creates_nothing(
    nlsql, model, closed_port, monkeypatch, changes, code, message
):
    notes = nlsql.folder / "notes.db"
    notes.write_text("Just some notes.\n")
    model.script(http_error(401, "Incorrect API key: sk-wrong"))
    usual = {"ask": "Sales?", "--db": "demo", "--model": "m", "--base-url": model.url}
    pairs = [pair for pair in (usual | changes).items() if pair[1] is not None]
    arguments = [word.format(port=closed_port) for pair in pairs for word in pair]

    monkeypatch.setattr(tempfile, "tempdir", str(nlsql.folder))

    done = nlsql(*arguments, "-q", env={"NLSQL_API_KEY": "sk-wrong"})

    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (code, "", 1)
    assert message in done.stderr
    assert "sk-wrong" not in done.stderr
    assert set(nlsql.folder.iterdir()) - {nlsql.home if code == 1 else None} == {notes}


def test_a_failure_is_json_too(nlsql):
    code, output = nlsql.json("Sales?", "--db", "demo")

    assert (code, output["status"], output["rows"]) == (2, "failed", [])
    for way in ("--model local", "--base-url", "OPENAI_API_KEY"):
        assert way in output["error"]


@pytest.mark.parametrize("sent", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.slow
def test_an_interrupt_cancels_and_keeps_what_was_found(nlsql, model, on_shop, sent):
    is_waiting, is_over = threading.Event(), threading.Event()
    model.script(query(TOTAL), lambda _: is_waiting.set() or (is_over.wait(60) and say("Late.")))

    with nlsql.start("Sales?", *on_shop, "-f", "json") as process:
        assert is_waiting.wait(60)
        process.send_signal(sent)
        output = json.loads(process.communicate()[0])
    is_over.set()

    assert (process.returncode, output["status"], output["rows"]) == (130, "cancelled", [[8420]])


@pytest.mark.parametrize(
    "words",
    [
        ("--db", "demo", "How many?"),
        ("-d", "demo", "--save", "log", "How many?"),
        ("-q", "-d", "demo", "sql", "SELECT count(*) FROM products"),
    ],
)
def test_the_value_of_an_option_is_never_taken_for_a_command(nlsql, model, shop_env, words):
    model.script(query("SELECT count(*) FROM products", "{r1}"))

    assert nlsql.json(*words, env=shop_env)[1]["rows"] == [[16]]


def test_python_files_in_the_working_directory_are_not_imported(nlsql, model, on_shop):
    (nlsql.folder / "sqlglot.py").write_text("raise SystemExit('imported')")
    model.script(ANSWERED)

    assert nlsql.process("Sales?", *on_shop).returncode == 0
