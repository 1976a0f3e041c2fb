"""`sql`, `schema`, `init`, `doctor` and `--confirm`."""

import json
import os
import pty
import subprocess
from contextlib import suppress

import pytest
from support.scripted import http_error, query, say, titled

ENDLESS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT count(*) FROM n"
TOTAL = "SELECT sum(amount) AS total FROM orders"


def on_terminal(nlsql, *arguments, typed):
    """Returns the exit code, stdout, and what the terminal showed."""
    ours, theirs = pty.openpty()
    with nlsql.start(*arguments, stdin=theirs, stderr=theirs, env={"NO_COLOR": "1"}) as process:
        os.close(theirs)
        os.write(ours, typed.encode())
        shown = b""
        with suppress(OSError):
            while chunk := os.read(ours, 4096):
                shown += chunk
        os.close(ours)
        return process.wait(), process.stdout.read(), shown.decode()


@pytest.mark.parametrize(
    ("sql", "code", "status"),
    [
        (f"-- all of them\n{TOTAL}", 0, "answered"),
        ("SELECT nothing_here FROM orders", 1, "failed"),
        (" ", 2, "failed"),
        ("DELETE FROM orders", 3, "refused"),
        (ENDLESS, 4, "partial"),
    ],
)
def test_sql_needs_no_model_and_has_honest_exit_codes(nlsql, shop, sql, code, status):
    exit_code, output = nlsql.json("sql", sql, "-d", shop, "--timeout", 1)

    assert (exit_code, output["status"], output["usage"]["model_calls"]) == (code, status, 0)


def test_sql_reads_stdin_and_never_imports_the_models_client(nlsql, shop):
    profile = {"PYTHONPROFILEIMPORTTIME": "1"}
    with nlsql.start("sql", "-d", shop, stdin=subprocess.PIPE, env=profile) as process:
        stdout, stderr = process.communicate(f"\ufeff{TOTAL};\r\n")

    assert stdout == "total\n─────\n 8420\n(1 row)\n"
    assert "sqlglot" in stderr
    assert "openai" not in stderr


def test_schema_lists_and_ranks_tables(nlsql, shop):
    assert "CREATE VIEW big_orders" in nlsql("schema", "-d", shop).stdout

    (best,) = nlsql.json("schema", "country", "--limit", 1, "-d", shop)[1]["tables"]

    assert best["name"] == "customers"
    assert [column["name"] for column in best["columns"]] == ["id", "name", "country"]
    assert "sampled value matches" in nlsql("schema", "zanzibar", "-d", shop).stderr


def test_init_writes_a_configuration_that_doctor_passes(nlsql, model, shop):
    (nlsql.folder / 'my "shop".db').write_bytes(shop.read_bytes())
    model.script(say("OK"))

    assert nlsql("init", "-d", 'my "shop".db', "-m", "m", "--base-url", model.url).returncode == 0

    done = nlsql("doctor")
    assert (done.returncode, [line[:2] for line in done.stdout.splitlines()]) == (0, ["ok"] * 3)
    assert (nlsql.home / "config.toml").stat().st_mode & 0o777 == 0o600


def test_init_stores_no_password_and_loses_no_configuration(nlsql):
    config = nlsql.home / "config.toml"

    done = nlsql("init", "-d", "postgres://app:s3cr@t@127.0.0.1/shop")
    first = config.read_text()

    assert "s3cr" not in first + done.stdout + done.stderr
    assert 'password_env = "NLSQL_SHOP_PASSWORD"' in first
    assert (nlsql("init", "-d", "demo").returncode, config.read_text()) == (2, first)
    assert nlsql("init", "-d", "demo", "--force").returncode == 0
    assert (nlsql.home / "config.toml.1.bak").read_text() == first


def test_init_asks_on_a_terminal(nlsql):
    code, _, _ = on_terminal(nlsql, "init", typed="\nllama\nhttp://127.0.0.1:1/v1\n")

    written = (nlsql.home / "config.toml").read_text()
    assert code == 0
    for line in ('url = "demo"', 'model = "llama"', 'base_url = "http://127.0.0.1:1/v1"'):
        assert line in written


def test_doctor_reports_every_failure(nlsql, model, on_shop):
    model.script(http_error(401, "No."))

    done = nlsql("doctor", "-d", "missing.db", *on_shop)

    verdicts = [line.split()[0] for line in done.stdout.splitlines()]
    assert (done.returncode, verdicts) == (1, ["failed", "ok", "ok", "failed"])


def test_confirm_runs_only_the_queries_that_the_user_accepts(nlsql, model, on_shop):
    model.script(query("SELECT * FROM customers"), titled(TOTAL))

    code, stdout, shown = on_terminal(
        nlsql, "Sales?", *on_shop, "--confirm", "-q", "-f", "json", typed="n\ny\n"
    )

    assert shown.count("Run this on shop?") == 2
    assert "SELECT * FROM customers" in shown
    assert "declined" in model.last_told
    assert (code, [query["sql"] for query in json.loads(stdout)["queries"]]) == (0, [TOTAL])


def test_confirm_defaults_to_no_and_needs_a_terminal(nlsql, shop):
    arguments = ("sql", TOTAL, "-d", shop, "--confirm")

    assert on_terminal(nlsql, *arguments, typed="\n")[:2] == (130, "")
    assert (nlsql(*arguments).returncode, nlsql(*arguments).stdout) == (2, "")
