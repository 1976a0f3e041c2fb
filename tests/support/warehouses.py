"""ClickHouse, Spark and an emulator of Snowflake, from an environment of their own on PATH."""

import json
import os
import re
import socket
import sys
from contextlib import closing, suppress
from functools import cached_property
from pathlib import Path
from urllib.request import urlopen

from support.servers import Backend, Server, find, free_port

HERE = Path(__file__).parent
# Without it, pyspark takes a worker of pytest's for a doctest, and exits.
vars(sys.modules["__main__"]).setdefault("__file__", __file__)


def fetched(url, data=None):
    with urlopen(url, data) as reply:
        return reply.read().decode()


class Warehouse(Server):
    probes = (*(f"SELECT * FROM {table} ORDER BY 1" for table in Backend.tables), "SHOW TABLES")

    def is_ready(self):
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.port)):
            return True
        return False

    def run(self, script):
        for statement in filter(str.strip, re.split(r";\s*\n", script)):
            rows = self.run_one(statement.replace("{scratch}", str(self.scratch)))
        return rows

    def program(self, name, package):
        self.account = {}
        return find(name, package)


class Clickhouse(Warehouse):
    engine = "clickhouse"
    activity = "SELECT query FROM system.processes"

    @property
    def url(self):
        return f"clickhouse://default@127.0.0.1:{self.port}/shop"

    def prepare(self):
        python = self.program("chdb", "chdb").with_name("python")
        return [python, "-P", HERE / "clickhouse_server.py", str(self.port)]

    def run_one(self, sql):
        address = f"http://127.0.0.1:{self.port}/?database=shop"
        text = fetched(address, f"{sql}\n FORMAT JSONCompactEachRow".encode())
        return [tuple(json.loads(line)) for line in text.splitlines()]


class Snowflake(Warehouse):
    engine = "snowflake"

    @property
    def url(self):
        return f"snowflake://me:s3cret@acme/shop/public?{self.route}"

    @property
    def route(self):
        return f"host=127.0.0.1&port={self.port}&protocol=http"

    @property
    def history(self):
        return json.loads(fetched(f"http://127.0.0.1:{self.port}/history"))

    def prepare(self):
        python = self.program("fakesnow", "fakesnow").with_name("python")
        return [python, "-P", HERE / "snowflake_server.py", str(self.port)]

    def running(self, marker):
        return [text for text in self.history["running"] if marker in text]

    def run_one(self, sql):
        import snowflake.connector

        place = {"host": "127.0.0.1", "port": self.port, "protocol": "http", "account": "acme"}
        account = {"user": "me", "password": "s3cret", "database": "shop", "schema": "public"}
        quiet = {"platform_detection_timeout_seconds": 0}
        with closing(snowflake.connector.connect(**place, **account, **quiet)) as connection:
            return connection.cursor().execute(sql).fetchall()


class Spark(Warehouse):
    engine = "spark"

    @property
    def url(self):
        return f"sc://127.0.0.1:{self.port}"

    def prepare(self):
        folder = self.program("spark-submit", "pyspark").parent
        self.ui_port = free_port()
        settings = {
            "connect.grpc.binding.address": "127.0.0.1",
            "connect.grpc.binding.port": self.port,
            "ui.port": self.ui_port,
            "sql.shuffle.partitions": 2,
            "ui.liveUpdate.period": "10ms",
            "ui.liveUpdate.minFlushPeriod": "10ms",
            "executor.heartbeatInterval": "100ms",
        }
        return [
            *("env", f"PATH={folder}:{os.environ['PATH']}", "SPARK_LOCAL_IP=127.0.0.1"),
            *("spark-submit", "--master", "local[2]"),
            *(f"--conf=spark.{name}={value}" for name, value in settings.items()),
            *("--driver-java-options", "-XX:TieredStopAtLevel=1"),
            *("--class", "org.apache.spark.sql.connect.service.SparkConnectServer"),
            "spark-internal",
        ]

    def running(self, marker):
        """Its jobs do not hold their SQL, so any task that is at work counts."""
        api = f"http://127.0.0.1:{self.ui_port}/api/v1/applications"
        (application,) = json.loads(fetched(api))
        (driver,) = json.loads(fetched(f"{api}/{application['id']}/executors"))
        return driver["activeTasks"]

    def run_one(self, sql):
        return list(map(tuple, self._session.sql(sql).collect()))

    @cached_property
    def _session(self):
        from pyspark.sql.connect.session import SparkSession

        session = SparkSession(self.url)
        # It would otherwise wait at exit for the server that has been stopped.
        session.client.set_retry_policies([])
        return session


WAREHOUSES = {backend.engine: backend for backend in (Clickhouse, Spark, Snowflake)}
