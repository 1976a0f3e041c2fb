"""A request for TLS is honoured or refused, in whichever client's spelling it comes."""

import json
from http.server import BaseHTTPRequestHandler, HTTPServer
from ssl import PROTOCOL_TLS_SERVER, SSLContext
from threading import Thread

import pytest
from support.certificates import KEY_PASSWORD, Certificates
from support.engines import on_each
from support.relay import relayed
from support.servers import free_port

from nlsql.database.engines import open_engine
from nlsql.database.sources.source import Limits, Source
from nlsql.errors import DatabaseError, UsageError

DATABASES = ("postgresql", "mysql", "mariadb")
ENCRYPT = [
    *("ssl-mode=REQUIRED", "sslmode=require", "ssl_mode=required", "sslMode=REQUIRED"),
    *("ssl=true", "SSL=1", "useSSL=true", "useSSL=true&requireSSL=true", "requireSSL=true"),
    *("tls=true", "tls=skip-verify", "sslaccept=accept_invalid_certs", "ssl_disabled=false"),
    *("ssl_verify_cert=false", "ssl_verify_identity=false", "ssl_verify_cert=0&ssl_ca={other_ca}"),
]
VERIFY_CA = [
    *("ssl-mode=VERIFY_CA&ssl-ca={}", "sslmode=verify-ca&sslrootcert={}"),
    *("sslmode=require&sslrootcert={}", "ssl_ca={}&ssl_check_hostname=false"),
    "ssl_verify_cert=true&ssl_ca={}",
]
VERIFY_IDENTITY = [
    *("ssl-mode=VERIFY_IDENTITY&ssl-ca={}", "sslmode=verify-full&sslrootcert={}"),
    *("ssl_verify_identity=true&ssl_ca={}", "sslaccept=strict&ssl_ca={}"),
]
DISABLE = ["ssl-mode=DISABLED", "sslmode=disable", "useSSL=false", "ssl_disabled=true"]
CIPHER = {
    "postgresql": "SELECT coalesce(cipher, '') FROM pg_stat_ssl WHERE pid = pg_backend_pid()",
    "mysql": "SELECT variable_value FROM performance_schema.session_status"
    " WHERE variable_name = 'Ssl_cipher'",
    "mariadb": "SELECT variable_value FROM information_schema.session_status"
    " WHERE variable_name = 'Ssl_cipher'",
}


def first_value(url, sql="SELECT 1"):
    """From the engine, since the guard keeps a query from MySQL's table of session status."""
    engine = open_engine(Source("shop", url), Limits(seconds=30, rows=1))
    with engine.execute(sql, 10) as cursor:
        return next(iter(cursor.rows))[0]


def by_wrong_name(url):
    return url.replace("127.0.0.1", "localhost")


def watcher_url(backend):
    """A PostgreSQL superuser gives up the right to see its own session."""
    if backend.engine != "postgresql":
        return backend.url
    backend.run("DROP USER IF EXISTS watcher;\nCREATE USER watcher PASSWORD 'watching'")
    return backend.url.replace("postgres@", "watcher:watching@")


@pytest.fixture
def secure(backends, engine):
    return backends(engine, has_tls=True)


@on_each(*DATABASES)
def test_the_server_sees_the_session_that_was_asked_for(secure):
    files = secure.certificates
    verifying = [options.format(files.ca) for options in (*VERIFY_CA, *VERIFY_IDENTITY)]
    asking = [*verifying, f"ssl_ca={files.ca}"]
    asking += [options.format(other_ca=files.other_ca) for options in ENCRYPT]
    if secure.engine == "postgresql":
        # libpq verifies whenever it has an authority to verify against.
        asking.pop()

    url = watcher_url(secure)
    ciphers = {
        options: first_value(f"{url}?{options}", CIPHER[secure.engine])
        for options in (*asking, *DISABLE)
    }

    assert [options for options, cipher in ciphers.items() if not cipher] == DISABLE


@on_each(*DATABASES)
def test_verification_rejects_another_authority_or_name(secure):
    files = secure.certificates
    for options in (*VERIFY_CA, *VERIFY_IDENTITY, "ssl-ca={}", "sslrootcert={}"):
        with pytest.raises(DatabaseError, match="certificate verify failed"):
            first_value(f"{secure.url}?{options.format(files.other_ca)}")
    for options in VERIFY_IDENTITY:
        with pytest.raises(DatabaseError, match=r"mismatch|does not match"):
            first_value(f"{by_wrong_name(secure.url)}?{options.format(files.ca)}")
    for options in VERIFY_CA:
        assert first_value(f"{by_wrong_name(secure.url)}?{options.format(files.ca)}") == 1
    for options in ("sslmode=verify-ca", "ssl_verify_identity=true"):
        with pytest.raises(DatabaseError, match="certificate"):
            first_value(f"{secure.url}?{options}")


@on_each(*DATABASES, "trino")
def test_a_server_without_tls_is_sent_no_credentials(nlsql, backend):
    authority = backend.certificates.ca
    with relayed(backend) as (relay, url):
        # Trino's driver would stop a password by itself, but not the user's name or the query.
        account = "somebody" if backend.engine == "trino" else "somebody:hunter2"
        url = f"{backend.engine}://{account}@{url.partition('@')[2]}"
        done = nlsql("sql", "SELECT 1", "-d", f"{url}?ssl-mode=REQUIRED")
        for options in (*ENCRYPT, "http_scheme=https", f"sslrootcert={authority}"):
            with pytest.raises(DatabaseError, match="SSL"):
                first_value(f"{url}?{options.format(other_ca=authority)}")

    assert (done.returncode, done.stderr.count("\n"), "SSL" in done.stderr) == (1, 1, True)
    assert b"somebody" not in relay.sent


@on_each(*DATABASES)
def test_a_client_certificate_with_a_locked_key_logs_in(nlsql, secure):
    files, sql, url = secure.certificates, "SELECT 1", watcher_url(secure)
    if secure.engine == "postgresql":
        sql = "SELECT count(client_dn) FROM pg_stat_ssl WHERE pid = pg_backend_pid()"
        options = f"sslcert={files.client_cert}&sslkey={files.locked_client_key}&sslpassword="
    else:
        secure.run(
            "CREATE USER holder@localhost REQUIRE X509;\nGRANT SELECT ON * TO holder@localhost"
        )
        url = url.replace("root@", "holder@")
        options = f"ssl_cert={files.client_cert}&ssl_key={files.locked_client_key}"
        options += "&ssl_key_password="

    _, output = nlsql.json("sql", sql, "-d", f"{url}?{options}{KEY_PASSWORD}")
    wrong = nlsql("sql", sql, "-d", f"{url}?{options}not-{KEY_PASSWORD}")

    assert output["rows"] == [[1]]
    assert (wrong.stderr.count("\n"), "key" in wrong.stderr) == (1, True)
    assert KEY_PASSWORD not in wrong.stderr


@on_each("mysql", "mariadb")
def test_an_option_file_can_ask_for_tls(backend, secure, tmp_path):
    path = tmp_path / "my.cnf"
    path.write_text("[client]\nssl-mode = REQUIRED\n")

    assert first_value(f"{secure.url}?read_default_file={path}", CIPHER[secure.engine])
    with pytest.raises(DatabaseError, match="SSL is required"):
        first_value(f"{backend.url}?read_default_file={path}")
    path.write_text("[client-mariadb]\nssl\n")
    with pytest.raises(DatabaseError, match="SSL is required"):
        first_value(f"{backend.url}?read_default_file={path}")


@on_each("postgresql")
def test_an_implied_mode_does_not_weaken_pgsslmode(secure, monkeypatch):
    monkeypatch.setenv("PGSSLMODE", "verify-full")

    with pytest.raises(DatabaseError, match="does not match"):
        first_value(f"{by_wrong_name(secure.url)}?sslrootcert={secure.certificates.ca}")


@on_each("trino")
def test_trino_is_reached_by_https_and_verified(nlsql, backend, monkeypatch):
    url = backend.url.replace(str(backend.port), str(backend.tls_port))
    ca, other_ca = backend.certificates.ca, backend.certificates.other_ca
    monkeypatch.setenv("no_proxy", "127.0.0.1,localhost")
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(other_ca))

    done = nlsql.process("sql", "SELECT 7", "-d", f"{url}?verify=false", "-q", "-f", "csv")
    assert (done.stdout.split()[-1], done.stderr) == ("7", "")
    for options in (f"verify={ca}", f'verify="{ca}"', "SSL=true&SSLVerification=NONE"):
        assert first_value(f"{url}?{options}") == 1
    assert first_value(f"{by_wrong_name(url)}?SSLVerification=CA&verify={ca}") == 1
    trusting = [f"{url}?http_scheme=https", f"{url}?SSL=true", url.replace(":", "+https:", 1)]
    for untrusted in (*trusting, f"{by_wrong_name(url)}?verify={ca}"):
        with pytest.raises(DatabaseError, match=r"certificate verify failed|match"):
            first_value(untrusted)
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(ca))
    assert [first_value(trusted) for trusted in trusting] == [1, 1, 1]
    with pytest.raises(DatabaseError, match="certificate verify failed"):
        first_value(f"{url}?verify={other_ca}")


@pytest.mark.parametrize(
    "option", ["ssl", "sslmode=", "charset=utf8;ssl=true", "a=b?sslmode=require"]
)
def test_an_option_that_would_be_lost_is_refused(nlsql, option):
    done = nlsql("sql", "SELECT 1", "-d", f"mysql://me@127.0.0.1:{free_port()}/shop?{option}")

    assert (done.returncode, "TLS options" in done.stderr) == (2, True)


def test_trino_cannot_send_the_client_on_to_plain_http(nlsql, tmp_path):
    class Coordinator(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            plain = f"http://127.0.0.1:{self.server.server_port}/next"
            body = json.dumps({"id": "1", "stats": {}, "infoUri": plain, "nextUri": plain})
            self.send_response(200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body.encode())

    files, context = Certificates(tmp_path), SSLContext(PROTOCOL_TLS_SERVER)
    context.load_cert_chain(files.server_bundle)
    with HTTPServer(("127.0.0.1", 0), Coordinator) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        Thread(target=server.serve_forever, daemon=True).start()
        url = f"trino://127.0.0.1:{server.server_port}/memory?verify={files.ca}"
        done = nlsql("sql", "SELECT 1", "-d", url)
        server.shutdown()

    assert (done.returncode, "an address without TLS" in done.stderr) == (1, True)


@pytest.mark.parametrize("scheme", ["postgresql", "mysql", "trino"])
@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("ssl=true&sslmode=disable", "ssl=true contradicts sslmode=disable"),
        ("ssl=true&ssl=false", "ssl=true contradicts ssl=false"),
        ("sslmode=verify-full&ssl_verify_cert=false", "contradicts"),
        ("ssl_disabled=true&ssl_ca=ca.pem", "ssl_ca contradicts ssl_disabled=true"),
        ("ssl_ca=a.pem&sslrootcert=b.pem", "given twice"),
        ("sslmode=requird", "sslmode must be one of"),
        ("sslmod=require", "sslmod is not supported"),
        ("trustStorePassword=hunter2", "trustStorePassword is not supported"),
        ("encrypt=true", "encrypt is not supported"),
    ],
)
def test_options_that_make_no_sense_are_refused_before_connecting(scheme, options, cause):
    source = Source("shop", f"{scheme}://127.0.0.1:1/shop?{options}")

    with pytest.raises(UsageError, match=cause) as caught:
        open_engine(source, Limits(seconds=30, rows=1))

    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("mysql://127.0.0.1:1/shop?ssl-ca=missing.pem", "missing.pem does not exist"),
        ("trino://127.0.0.1:1/shop?verify=missing.pem", "missing.pem does not exist"),
        ("trino://127.0.0.1:1/shop?sslmode=prefer", "ssl=true or ssl=false"),
        ("trino+https://127.0.0.1:1/shop?SSL=false", "contradicts"),
        ("postgresql:///shop?host={folder}&sslmode=require", "Unix socket"),
    ],
)
def test_a_request_that_cannot_be_met_is_one_message(nlsql, url, cause):
    done = nlsql("sql", "SELECT 1", "-d", url.format(folder=nlsql.folder))

    assert (done.returncode, done.stderr.count("\n"), cause in done.stderr) == (2, 1, True)
