"""What a question adds to its query's own time, over 100 million rows of ClickHouse.

    PYTHONPATH=tests python benchmarks/clickhouse.py

The model is instant. Times are the median of seven, in turns with the bare query over HTTP.
"""

import statistics
import sys
import time
from functools import partial

from limits import ask, watch_memory
from support.scripted import ScriptedModel, titled
from support.servers import started
from support.warehouses import Clickhouse

from nlsql.config import Settings
from nlsql.session import Session

TABLES = """CREATE TABLE events ORDER BY id AS
SELECT number AS id, toInt32(cityHash64(number) % 1000000) AS shopper_id,
       toLowCardinality(['view', 'cart', 'buy'][number % 3 + 1]) AS kind,
       toDecimal64(number % 9973 / 100, 2) AS amount, toDate('2025-01-01') + number % 730 AS day
FROM numbers(100000000);
OPTIMIZE TABLE events FINAL;
CREATE TABLE shoppers ORDER BY id AS
SELECT toInt32(number) AS id, concat('Region ', toString(number % 12)) AS region
FROM numbers(1000000)
"""
QUERIES = {
    "a filtered sum": "SELECT toStartOfMonth(day) AS month, sum(amount) AS sales FROM events "
    "WHERE kind = 'buy' GROUP BY 1 ORDER BY 1",
    "a distinct count": "SELECT kind, uniqExact(shopper_id) AS shoppers FROM events GROUP BY 1",
    "a join": "SELECT s.region, sum(e.amount) AS sales FROM events e "
    "JOIN shoppers s ON s.id = e.shopper_id GROUP BY 1 ORDER BY 2 DESC",
}


def seconds(work):
    started = time.monotonic()
    work()
    return time.monotonic() - started


def answer(session):
    *_, finished = session.ask("What were sales?")
    assert finished.answer.status == "answered", finished.answer
    return finished.answer


def whole_command(model, url):
    assert ask(model, url).wait() == 0


if __name__ == "__main__":
    with started(Clickhouse) as server, ScriptedModel() as model:
        server.run(TABLES)
        with Session(Settings(db=[server.url], model="m", base_url=model.url)) as session:
            for name, sql in QUERIES.items():
                model.script(titled(sql, "Sales"))
                warnings = [own.kind for own in answer(session).warnings]
                works = [
                    partial(server.run, sql),
                    partial(answer, session),
                    partial(whole_command, model, server.url),
                ]
                turns = [list(map(seconds, works)) for _ in range(7)]
                bare, asked, whole = map(statistics.median, zip(*turns, strict=True))
                sys.stdout.write(
                    f"{name}: {bare:.2f} s bare; {asked / bare - 1:+.0%} in a session and "
                    f"{whole / bare - 1:+.0%} as a command, in "
                    f"{watch_memory(ask(model, server.url)):.0f} MB; warnings: {warnings}\n"
                )
        model.shutdown()
