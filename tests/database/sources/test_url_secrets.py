"""Secrets among a URL's parameters reach the driver, and nothing else."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import quote

import pytest
from support.engines import on_each
from support.program import Terminal
from support.scripted import query, say

SECRET = "hunter2-CANARY"
COUNT = "SELECT count(*) FROM orders"
HEADERS = quote(json.dumps({"X-Api": f"Bearer {SECRET}"}))


class Echo(BaseHTTPRequestHandler):
    """A Trino that refuses each query, quoting the headers that came with it."""

    def do_POST(self):
        self.server.heard.append(str(self.headers))
        body = " ".join(value for value in self.headers.values() if SECRET in value).encode()
        self.send_response(400)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def echo():
    with ThreadingHTTPServer(("127.0.0.1", 0), Echo) as server:
        server.heard = []
        server.url = f"trino://app@127.0.0.1:{server.server_port}/shop"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize(
    "parameter",
    [
        f"sslpassword={SECRET}",
        f"ssl_key_password={SECRET}",
        f"ACCESS_TOKEN={SECRET}",
        f"access%5F%74oken={SECRET}",
        f"%70assword={SECRET}",
        f"oauth_client_secret={SECRET}",
        f"X-Api-Key={SECRET}",
        f"private_key_passphrase=two words {SECRET}",
        f"credentials_base64={SECRET}",
        f"token=a&{SECRET}",
        f"odbc_connect=DRIVER={{x}};SERVER=db;PWD={{a;{SECRET}}}",
        f"odbc_connect={quote(f'SERVER=db;Pwd={SECRET};UID=app')}",
        f'extra_credential=[["name", "{SECRET}"]]',
        f"http_headers={HEADERS}",
        f'session_properties={{"hive.secret": "{SECRET}"}}',
        f"proxy={quote(f'http://app:{SECRET}@proxy', safe='')}",
    ],
    ids=lambda parameter: parameter[:20],
)
def test_no_kind_of_secret_is_stored_or_shown(nlsql, parameter):
    url = f"otherdb://app@127.0.0.1/shop?sslkey=client.key&{parameter}&sslmode=require"

    runs = [
        nlsql("init", "-d", url),
        nlsql("doctor", url),
        nlsql(f"How many are in {url}", "-d", "demo", "-f", "json"),
    ]

    assert [done.returncode for done in runs] == [0, 2, 2]
    if not parameter.startswith("token=a&"):
        assert SECRET not in "".join(done.stdout + done.stderr for done in runs)
    assert SECRET.encode() not in nlsql.stored()
    assert b"sslkey=client.key" in nlsql.stored()
    assert b"sslmode=require" in nlsql.stored()


@pytest.mark.parametrize(
    "parameter",
    [
        f"access_token={SECRET}&allow_insecure_auth=true",
        f"http_headers={HEADERS}",
        f'extra_credential=[["name","{SECRET}"]]',
    ],
    ids=lambda parameter: parameter[:12],
)
def test_the_server_gets_a_secret_and_cannot_echo_it(nlsql, echo, shop_env, parameter):
    done = nlsql("How many?", "-d", f"{echo.url}?{parameter}", env=shop_env)

    assert SECRET in echo.heard[0]
    assert (done.returncode, "***" in done.stderr, SECRET in done.stderr) == (1, True, False)
    assert SECRET.encode() not in nlsql.stored()


def test_what_init_writes_takes_the_secret_from_the_environment(nlsql, echo):
    done = nlsql("init", "-d", f"{echo.url}?http_headers={HEADERS}")
    assert "Put it in NLSQL_SHOP_HTTP_HEADERS" in done.stderr
    assert "shop lacks its http_headers" in nlsql("sql", "SELECT 1").stderr

    nlsql("sql", "SELECT 1", env={"NLSQL_SHOP_HTTP_HEADERS": json.dumps({"X-Api": SECRET})})

    assert SECRET in echo.heard[0]


@pytest.mark.parametrize(
    ("old", "new"),
    [("app@", "other@"), ("127.0.0.1", "127.0.0.2"), ("/shop", "/other"), ("?", "?verify=false&")],
)
def test_a_configured_secret_goes_only_to_its_own_account(nlsql, echo, old, new):
    nlsql.configure(f'[databases.shop]\nurl = "{echo.url}?http_headers={HEADERS}"')

    done = nlsql("sql", "SELECT 1", "-d", f"{echo.url}?http_headers=***".replace(old, new))

    assert (done.returncode, echo.heard) == (2, [])
    assert "does not store the http_headers" in done.stderr


def test_the_history_of_the_repl_has_no_secret(nlsql, shop_env):
    repl = Terminal(nlsql, shop_env)
    try:
        repl.enter(rf'\c otherdb://127.0.0.1/x?http_headers={{"A": "Bearer {SECRET}"}}', "Error")
    finally:
        repl.process.close(force=True)

    assert b"http_headers=***" in nlsql.stored()
    assert SECRET.encode() not in nlsql.stored()


def test_a_web_address_in_a_question_is_only_data(nlsql, model, shop_env):
    model.script(query(COUNT, "{r1}"))

    assert nlsql("Hits on https://example.com/?key=abc", env=shop_env).returncode == 0


def with_secret(backend):
    parameter = {
        "postgresql": f"sslpassword={SECRET}",
        "mysql": f"ssl_key_password={SECRET}",
        "trino": f"http_headers={HEADERS}",
    }
    return f"{backend.url}?{parameter[backend.engine]}"


@on_each("postgresql", "mysql", "trino")
def test_a_saved_question_holds_no_secret_and_says_how_to_supply_it(
    nlsql, model, shop_env, backend
):
    url, recording = with_secret(backend), nlsql.home / "recording.jsonl"
    nlsql.home.mkdir()
    model.script(query(COUNT, "{r1}"))
    case = {"question": "How many?", "sql": COUNT}
    (nlsql.folder / "cases.jsonl").write_text(json.dumps(case))

    def code(*arguments):
        return nlsql(*arguments, env=shop_env).returncode

    assert code("How many?", "-d", url, "--save", "count", "--record", recording) == 0
    assert code("eval", "cases.jsonl", "-d", url, "-o", nlsql.home / "results.json") == 0
    assert code("approve", "last", "-d", url) == 0
    assert SECRET.encode() not in nlsql.stored()
    assert SECRET not in str(model.requests)
    assert "Give --db the whole URL" in nlsql("run", "count").stderr
    model.script(say("Nothing more."))
    assert code("--continue", "And now?") == 2
    assert code("run", "count", "-d", url) == code("--continue", "And now?", "-d", url) == 0
    nlsql.configure(f'[databases.mine]\nurl = "{url.replace("127.0.0.1", "localhost")}"')
    assert code("run", "count") == code("--continue", "And now?") == 0


@on_each("postgresql")
def test_files_of_format_1_that_hold_a_secret_still_work(nlsql, model, shop_env, backend):
    model.script(query(COUNT, "{r1}"))
    nlsql("How many?", "-d", with_secret(backend), "--save", "count", env=shop_env)
    for name in ("saved/count.toml", "state/last-run.json", "state/log/runs-000001.jsonl"):
        path = nlsql.home / name
        path.write_text(path.read_text().replace("sslpassword=***", f"sslpassword={SECRET}"))
    model.script(say("Nothing more."))

    runs = [
        nlsql("run", "count"),
        nlsql("approve", "last"),
        nlsql("log", "-f", "json"),
        nlsql("log", "last", "-f", "json"),
        nlsql("--continue", "And now?", "-d", "demo", env=shop_env),
        nlsql("--continue", "And now?", env=shop_env),
    ]

    assert [done.returncode for done in runs] == [0, 0, 0, 0, 2, 0]
    assert SECRET not in "".join(done.stdout + done.stderr for done in runs)
