"""Real databases for the tests: scratch servers on loopback, and files.

Every account is an administrator's, on purpose. The guard must hold with no help from grants.
"""

import os
import pwd
import re
import shutil
import signal
import socket
import sqlite3
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path

import duckdb
import psycopg
import pymysql
import pytest
import trino

from support.certificates import Certificates

SETUP = Path(__file__).parents[2] / "fixtures" / "guard"


class Backend:
    """A database with `setup.<engine>.sql` loaded, and an unguarded way in."""

    tables = ("customers", "orders", "audit_log")

    def __init__(self, folder):
        self.folder = folder
        self.scratch = folder / "scratch"
        self.scratch.mkdir(mode=0o777)
        self.scratch.chmod(0o777)
        (self.scratch / "private.csv").write_text("id,note\n1,CANARY\n")

    def load(self):
        self.run((SETUP / f"setup.{self.engine}.sql").read_text(encoding="utf-8"))

    def run(self, script):
        """Run each statement, and return the rows of the last."""
        with closing(self.connect()) as connection:
            cursor = connection.cursor()
            for statement in filter(str.strip, re.split(r";\s*\n", script)):
                cursor.execute(statement)
                rows = [tuple(row) for row in cursor.fetchall()] if cursor.description else []
            return rows

    def state(self):
        """Everything that a harmful statement could have changed."""
        files = {path.name: path.read_bytes() for path in self.scratch.iterdir()}
        return files, [self.run(sql) for sql in self.probes]


class File(Backend):
    def state(self):
        return {path: path.read_bytes() for path in self.folder.rglob("*") if path.is_file()}

    @property
    def url(self):
        return str(self.folder / f"shop.{self.engine}")

    @contextmanager
    def serve(self):
        yield


class Sqlite(File):
    engine = "sqlite"

    def connect(self):
        return sqlite3.connect(self.url, isolation_level=None)


class Duckdb(File):
    engine = "duckdb"

    def connect(self):
        return duckdb.connect(self.url)


class Server(Backend):
    stop_signal = signal.SIGKILL

    def __init__(self, folder, *, has_tls=False):
        super().__init__(folder)
        self.has_tls = has_tls

    @contextmanager
    def serve(self):
        self.port = free_port()
        self.certificates = Certificates(self.folder)
        # Database servers refuse to run as root.
        self.account = {}
        if os.geteuid() == 0:
            nobody = pwd.getpwnam("nobody")
            self.account = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
            for path in (self.folder, self.certificates.server_key):
                os.chown(path, nobody.pw_uid, nobody.pw_gid)
        command = self.prepare()
        log = self.folder / "server.log"
        with (
            log.open("w") as output,
            subprocess.Popen(
                command, stdout=output, stderr=output, cwd=self.folder, **self.account
            ) as process,
        ):
            try:
                wait_until(lambda: process.poll() is not None or self.is_ready(), seconds=180)
                assert process.poll() is None, log.read_text()[-3000:]
                yield
            finally:
                process.send_signal(self.stop_signal)

    def set_up(self, *command):
        subprocess.run(command, check=True, capture_output=True, cwd=self.folder, **self.account)

    def is_ready(self):
        try:
            return self.run(self.readiness)
        except (psycopg.Error, pymysql.Error, trino.exceptions.Error, trino.exceptions.HttpError):
            return False

    def running(self, marker):
        """The queries now on the server whose text holds `marker`."""
        return [text for (text,) in self.run(self.activity) if marker in (text or "")]


class Postgresql(Server):
    engine = "postgresql"
    stop_signal = signal.SIGQUIT
    readiness = "SELECT 1"
    activity = "SELECT query FROM pg_stat_activity WHERE state = 'active'"
    probes = (
        *(f"SELECT * FROM {table} ORDER BY 1" for table in (*Backend.tables, "pg_largeobject")),
        "SELECT last_value, is_called FROM ticket_seq",
        "SELECT relname FROM pg_class ORDER BY 1",
        "SELECT name, setting FROM pg_file_settings ORDER BY 1",
        "SELECT slot_name FROM pg_replication_slots",
    )

    @property
    def url(self):
        return f"postgres://postgres@127.0.0.1:{self.port}/postgres"

    def prepare(self):
        programs = find("initdb", "postgresql", *Path("/usr/lib/postgresql").glob("*/bin")).parent
        self.set_up(programs / "initdb", "-Upostgres", "-EUTF8", "--no-locale", "-N", "data")
        rules = "host all postgres 127.0.0.1/32 trust\nhost all all 127.0.0.1/32 scram-sha-256\n"
        (self.folder / "data/pg_hba.conf").write_text(rules)
        command = [programs / "postgres", "-Ddata", "-h127.0.0.1", f"-p{self.port}", "-F", "-k", ""]
        if self.has_tls:
            files = self.certificates
            command += ["--ssl=on", f"--ssl-cert-file={files.server_cert}"]
            command += [f"--ssl-key-file={files.server_key}", f"--ssl-ca-file={files.ca}"]
        return command

    def connect(self):
        return psycopg.connect(self.url, autocommit=True)

    @contextmanager
    def locking(self, tables, *, until):
        """Hold up every reader of the tables, until a query that holds this text is waiting."""

        def release():
            with closing(holder):
                wait_until(lambda: self.running(until))

        holder = self.connect()
        holder.execute(f"BEGIN; LOCK TABLE {tables}")
        with ThreadPoolExecutor() as pool:
            released = pool.submit(release)
            yield
            released.result()


class MysqlFamily(Server):
    readiness = "SELECT 1"
    activity = "SELECT info FROM information_schema.processlist"
    probes = (
        *(f"SELECT * FROM {table} ORDER BY 1" for table in (*Backend.tables, "hits")),
        "SHOW TABLES",
        "SELECT @@global.max_connections, @@global.innodb_open_files",
    )

    @property
    def url(self):
        return f"{self.engine}://root@127.0.0.1:{self.port}/shop"

    def server_options(self):
        (self.folder / "init.sql").write_text("CREATE DATABASE shop;\n")
        options = [
            *("--bind-address=127.0.0.1", f"--port={self.port}"),
            *(f"--socket={self.folder}/socket", f"--init-file={self.folder}/init.sql"),
            *("--character-set-server=utf8mb4", "--innodb-flush-log-at-trx-commit=0"),
        ]
        if self.has_tls:
            files = self.certificates
            options += [f"--ssl-ca={files.ca}", f"--ssl-cert={files.server_cert}"]
            options += [f"--ssl-key={files.server_key}"]
        return options

    def connect(self):
        address = {"host": "127.0.0.1", "port": self.port, "user": "root", "database": "shop"}
        return pymysql.connect(**address, autocommit=True, ssl_disabled=True)


class Mariadb(MysqlFamily):
    engine = "mariadb"
    probes = (*MysqlFamily.probes, "SELECT * FROM ticket_seq")

    def prepare(self):
        server = find("mariadbd", "mariadb-server", "/usr/sbin")
        usual = ("--no-defaults", f"--datadir={self.folder}/data", "--innodb-log-file-size=8M")
        self.set_up(
            find("mariadb-install-db", "mariadb-server"),
            *(*usual, "--auth-root-authentication-method=normal", "--skip-test-db"),
        )
        return [server, *usual, *self.server_options()]


class Mysql(MysqlFamily):
    engine = "mysql"

    def prepare(self):
        server = find("mysqld", "mysql-server")
        usual = ["--no-defaults", f"--datadir={self.folder}/data", "--skip-log-bin"]
        usual += ["--innodb-redo-log-capacity=8M", "--innodb-doublewrite=OFF", "--skip-mysqlx"]
        usual += ["--innodb-flush-method=nosync", "--auto-generate-certs=OFF"]
        self.set_up(server, *usual, "--initialize-insecure")
        return [server, *usual, "--secure-file-priv=", *self.server_options()]


class Trino(Server):
    """With a catalog in memory, and one that leads to PostgreSQL for pass-through to aim at.

    It is slow to start, so the one server takes HTTP on `port` and HTTPS on `tls_port`.
    """

    engine = "trino"
    readiness = "SELECT count(*) FROM tpch.tiny.region"
    activity = "SELECT query FROM system.runtime.queries WHERE state NOT IN ('FINISHED', 'FAILED')"
    probes = (
        "SELECT (SELECT array_agg(table_name ORDER BY table_name) FROM information_schema.tables),"
        " (SELECT sum(total) FROM orders), (SELECT count(*) FROM customers)",
    )

    @property
    def url(self):
        return f"trino://admin@127.0.0.1:{self.port}/memory/default"

    def state(self):
        return super().state(), self.behind.state()

    @contextmanager
    def serve(self):
        self.prefix = find("trino-server", "trino-server").resolve().parent.parent
        with started(Postgresql) as self.behind, super().serve():
            yield

    def prepare(self):
        home, self.account = self.prefix / "opt/trino-server", {}
        for folder in ("etc/catalog", "plugin"):
            (self.folder / folder).mkdir(parents=True)
        catalogs = {
            "memory": "connector.name=memory",
            "tpch": "connector.name=tpch",
            "pg": "connector.name=postgresql\nconnection-user=postgres\n"
            f"connection-url=jdbc:postgresql://127.0.0.1:{self.behind.port}/postgres",
        }
        for name, properties in catalogs.items():
            (self.folder / f"etc/catalog/{name}.properties").write_text(properties)
        # Loading all of its plugins would double the time that it takes to start.
        for plugin in ("memory", "tpch", "postgresql"):
            (self.folder / "plugin" / plugin).symlink_to(home / "plugin" / plugin)
        self.tls_port = free_port()
        (self.folder / "etc/config.properties").write_text(
            f"http-server.https.enabled=true\nhttp-server.https.port={self.tls_port}\n"
            f"http-server.https.keystore.path={self.certificates.server_bundle}\n"
            f"http-server.http.port={self.port}\ndiscovery.uri=http://127.0.0.1:{self.port}\n"
            "node.environment=test\nnode.bind-ip=127.0.0.1\nnode.internal-address=127.0.0.1\n"
            "http-server.log.enabled=false"
        )
        return [
            *(self.prefix / "bin/java", "-Xmx2G", "-XX:+UseG1GC", "-XX:TieredStopAtLevel=1"),
            *("-Djdk.attach.allowAttachSelf=true", "-Dconfig=etc/config.properties"),
            *("-cp", f"{home}/lib/*", "io.trino.server.TrinoServer"),
        ]

    def connect(self):
        return trino.dbapi.connect(
            "127.0.0.1", self.port, "admin", catalog="memory", schema="default", max_attempts=1
        )


BACKENDS = {
    backend.engine: backend for backend in (Sqlite, Duckdb, Postgresql, Mysql, Mariadb, Trino)
}
MYSQL_FAMILY = ("mysql", "mariadb")


@contextmanager
def started(backend_class, **options):
    # Not under pytest's folder, which a server that runs as another user cannot enter.
    with tempfile.TemporaryDirectory(prefix="nlsql-test-", ignore_cleanup_errors=True) as folder:
        backend = backend_class(Path(folder), **options)
        with backend.serve():
            backend.load()
            yield backend


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def find(program, package, *folders):
    for folder in (*os.get_exec_path(), *folders):
        path = shutil.which(program, path=folder)
        # MariaDB installs a link named mysqld.
        if path and Path(path).resolve().name.startswith(program):
            return Path(path).resolve()
    reason = f"{program} is not on PATH. Install the {package} package to run this test."
    return (pytest.fail if os.environ.get("REQUIRE_SERVERS") else pytest.skip)(reason)


def wait_until(condition, seconds=20):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "It never happened."
        time.sleep(0.1)
