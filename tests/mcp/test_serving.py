"""The server as a process: its start, calls that overlap or are cancelled, and its end."""

import json
import re
import signal
import subprocess
from importlib.resources import files
from pathlib import Path

import pytest
from support.agent import served
from support.data import make_sqlite
from support.engines import SERVERS, endless, on_each
from support.relay import relayed
from support.servers import wait_until

ENDLESS = "WITH RECURSIVE s(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM s) SELECT count(*) FROM s"
SKILL = Path(__file__).parents[2] / "skills" / "nlsql" / "SKILL.md"
slow = pytest.mark.slow


@pytest.mark.parametrize(
    ("arguments", "cause"), [(["-d", "-"], "protocol"), (["-d", "demo", "--confirm"], "confirm")]
)
def test_wrong_usage_ends_it_with_nothing_on_stdout(nlsql, arguments, cause):
    done = nlsql("mcp", *arguments)

    assert (done.returncode, done.stdout, cause in done.stderr) == (2, "", True)


@slow
def test_a_slow_query_holds_up_no_other_call_and_ids_stay_apart(tmp_path, shop):
    with served(tmp_path, "-d", shop, "--timeout", 80, mode="legacy") as agent:
        waiting = agent.start("run_sql", sql=ENDLESS)
        sql = "SELECT count(*) + {} AS n FROM orders"
        calls = [agent.start("run_sql", sql=sql.format(number)) for number in range(30)]
        ids = [call.result(60).structured_content["id"] for call in calls]
        assert not waiting.done()
        waiting.cancel()

        assert [agent("calculate", expression=own)["value"] for own in ids] == list(range(6, 36))


@on_each(*SERVERS)
def test_cancelling_stops_the_query_on_the_server(tmp_path, backend):
    sql = endless(backend)
    with served(tmp_path, "-d", backend.url, "--timeout", 300) as agent:
        call = agent.start("run_sql", sql=sql)
        wait_until(lambda: backend.running(sql), seconds=60)
        call.cancel()
        wait_until(lambda: not backend.running(sql))

        assert agent.sql("SELECT count(*) FROM orders")["rows"] == [[3]]


@on_each("postgresql", "mariadb")
def test_a_server_that_is_down_gives_errors_and_then_recovers(tmp_path, backend):
    with relayed(backend) as (relay, url):
        relay.hang_up_at(b"")
        relay.is_triggered = True
        with served(tmp_path, "-d", url, "-d", "demo") as agent:
            name = re.match(r"Database (\S+):", agent.client.instructions)[1]
            for _ in range(2):
                assert agent.sql("SELECT 1", database=name)["kind"] == "unavailable"
                assert agent.sql("SELECT 1", database="demo")["rows"] == [[1]]
                assert "CREATE TABLE refunds" in agent("lookup_schema")["text"]
                relay.hang_up_at(None)
                assert agent.sql("SELECT count(*) FROM orders", database=name)["rows"] == [[3]]
                relay.hang_up_at(b"")


@on_each("postgresql", "mariadb")
def test_a_new_table_on_a_server_is_noticed(tmp_path, backend):
    with served(tmp_path, "-d", backend.url) as agent:
        assert "arrivals" not in agent("lookup_schema")["text"]
        backend.run("CREATE TABLE arrivals (id INTEGER)")
        try:
            wait_until(lambda: "arrivals" in agent("lookup_schema")["text"], seconds=60)
        finally:
            backend.run("DROP TABLE arrivals")


@slow
def test_a_file_may_be_missing_change_and_go_away(tmp_path):
    path = tmp_path / "late.sqlite"
    with served(tmp_path / "home", "-d", path) as agent:
        for number in (1, 2):
            assert agent.sql("SELECT 1")["kind"] == "unavailable"
            make_sqlite(path, f"CREATE TABLE t{number} AS SELECT {number} AS n")
            assert agent.sql(f"SELECT n FROM t{number}")["rows"] == [[number]]
            make_sqlite(path, "CREATE TABLE later (n)")
            assert "later" in agent("lookup_schema")["text"]
            path.unlink()


@slow
def test_an_old_result_expires_unless_it_is_in_use(tmp_path, shop):
    with served(tmp_path, "-d", shop) as agent:
        agent.sql("SELECT count(*) FROM orders")
        agent.sql("SELECT count(*) FROM customers")
        for _ in range(110):
            assert agent("calculate", expression="r2 + 1")["value"] == 5

        replies = [
            agent("calculate", expression="r1 + 1"),
            agent.sql("SELECT * FROM r1"),
            agent.sql("SELECT {{r1}}"),
            agent("check_answer", draft="There are {r1} orders."),
        ]
        assert [reply["kind"] for reply in replies] == ["expired"] * 4


@slow
def test_private_hides_every_value_across_combined_sources(tmp_path, shop):
    (tiers := tmp_path / "tiers.csv").write_text("id,tier\n41,platinum\n42,bronze\n")
    sql = "SELECT tier, sum(amount) AS spent FROM shop.orders JOIN tiers ON tiers.id = customer_id"
    with served(tmp_path / "home", "-d", shop, "-d", tiers, "--private") as agent:
        replies = [
            joined := agent.sql(f"{sql} GROUP BY 1 ORDER BY 2", database="combined"),
            agent("calculate", expression="r1[1].spent * 2"),
            agent("format_number", value="r1[1].spent"),
            agent.sql("SELECT tier::INTEGER FROM tiers", database="tiers"),
            agent("lookup_schema"),
            found := agent("lookup_schema", query="tier of orders"),
            checked := agent("check_answer", draft="{r1[1].tier}: {r1[1].spent:currency EUR}."),
        ]

    assert (joined["row_count"], "rows" in joined) == (2, False)
    assert re.findall(r"In \w+|TABLE (?:orders|tiers)", found["text"]) == [
        *("In shop", "TABLE orders", "In tiers", "TABLE tiers")
    ]
    assert checked["answer"] == "[hidden]: [hidden]."
    assert not re.search("platinum|2,?050|4,?101", str(replies))


@slow
def test_each_call_is_a_run_in_the_log(nlsql, shop):
    with served(nlsql.home, "-d", shop) as agent:
        agent.sql("SELECT count(*) AS n FROM orders")
        agent("calculate", expression="r1.n * 2")
        agent.sql("DROP TABLE orders")
        agent("check_answer", draft="There are {r1.n} orders.", question="How many orders?")

    runs = list(map(json.loads, nlsql("log", "-f", "json").stdout.splitlines()))
    assert sorted(run["status"] for run in runs) == ["answered"] * 3 + ["refused"]
    assert [nlsql("log", run["run"]).returncode for run in runs] == [0] * 4
    assert nlsql("log", "last", "-f", "json").stdout.count('"observation"') == 1
    assert "There are 6 orders." in nlsql("log", "last").stdout


@slow
@pytest.mark.parametrize("ending", ["signal", "end of input"])
def test_it_ends_cleanly_during_a_query_having_written_only_the_protocol(nlsql, ending):
    (scratch := nlsql.folder / "tmp").mkdir()
    (nlsql.folder / "t.csv").write_text("n\n1\n")
    hello = {"protocolVersion": "2024-11-05", "capabilities": {}}
    hello["clientInfo"] = {"name": "test", "version": "1"}
    calls = [{"name": "run_sql", "arguments": {"sql": sql}} for sql in (ENDLESS, "FROM t")]
    options = {"env": {"TMPDIR": str(scratch)}, "stdin": subprocess.PIPE}
    with nlsql.start("mcp", "-d", "t.csv", **options) as server:

        def send(**message):
            server.stdin.write(json.dumps({"jsonrpc": "2.0"} | message) + "\n")
            server.stdin.flush()

        send(id=0, method="initialize", params=hello)
        send(method="notifications/initialized")
        for number, call in enumerate(calls, 1):
            send(id=number, method="tools/call", params=call)
        assert [json.loads(server.stdout.readline())["id"] for _ in range(2)] == [0, 2]
        if ending == "signal":
            server.send_signal(signal.SIGTERM)
            server.wait(20)
        stdout, stderr = server.communicate(timeout=20)

    assert all(json.loads(line)["jsonrpc"] for line in stdout.splitlines())
    assert "Traceback" not in stderr
    assert list(scratch.iterdir()) == []


@slow
def test_every_command_in_the_skill_runs(nlsql):
    text = SKILL.read_text("utf-8")
    assert re.match(r"---\nname: nlsql\ndescription: .{1,1024}\n---\n", text)

    done = nlsql.shell("set -e\n" + "".join(re.findall(r"```sh\n(.*?)```", text, re.DOTALL)))

    assert done.returncode == 0, done.stderr


@pytest.mark.smoke
def test_the_wheel_serves_and_has_the_skill(tmp_path):
    with served(tmp_path, "-d", "demo") as agent:
        assert agent.sql("SELECT count(*) FROM products")["rows"] == [[16]]
    package = Path(str(files("nlsql")))
    assert (package / "py.typed").exists()
    if "site-packages" in package.parts:
        assert (package / "skills" / "nlsql" / "SKILL.md").read_bytes() == SKILL.read_bytes()
