"""ClickHouse's HTTP interface in front of chdb, which is its engine without a server.

    python clickhouse_server.py PORT

chdb has no accounts and no query ids, so those are imitated. `reader` is held to readonly = 1.
"""

import base64
import re
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

import chdb

PASSWORDS = {"default": "", "reader": "s3cret"}
OF_THE_TRANSPORT = ("client_protocol_version", "wait_end_of_query", "compress")


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        options = dict(parse_qsl(urlsplit(self.path).query))
        body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        sql = (options.pop("query", "") + body).replace("WHERE query_id =", "WHERE log_comment =")
        if sql.startswith("KILL"):
            sql = sql.replace("log_comment", "Settings['log_comment']")
        account = base64.b64decode(self.headers.get("Authorization", " ").split(" ")[1]).decode()
        user, _, password = (account or "default").partition(":")
        self.has_begun = False
        connection = chdb.connect("data")
        try:
            if PASSWORDS.get(user) != password:
                raise RuntimeError(
                    f"Code: 516. DB::Exception: {user}: Authentication failed: password is "
                    "incorrect, or there is no user with such name. (AUTHENTICATION_FAILED)"
                )
            self.prepare(connection, options, user)
            self.answer(connection, sql)
        except ConnectionError:
            self.close_connection = True
        except Exception as error:
            self.fail(str(error))
        finally:
            connection.close()

    def prepare(self, connection, options, user):
        connection.query(f"USE {options.pop('database', 'default')}")
        connection.query(f"SET log_comment = '{options.pop('query_id', '')}'")
        if user == "reader":
            connection.query("SET readonly = 1")
        for name in sorted(options.keys() - OF_THE_TRANSPORT, key=lambda own: own == "readonly"):
            connection.query(f"SET {name} = '{options[name]}'")

    def answer(self, connection, sql):
        sql, format = re.fullmatch(r"(?s)(.*?)(?:\n FORMAT (\w+))?", sql).groups("TabSeparated")
        if re.match(r"(?is)[\s(]*(?:select|with)\b", sql):
            with connection.send_query(sql, format) as parts:
                for part in parts:
                    self.send(part.bytes())
        else:
            self.send(connection.query(sql, format).bytes())
        self.send(b"")
        self.wfile.write(b"0\r\n\r\n")

    def send(self, data, status=200, **headers):
        if not self.has_begun:
            self.has_begun = True
            self.send_response(status)
            for name, value in (headers | {"Transfer-Encoding": "chunked"}).items():
                self.send_header(name, value)
            self.end_headers()
        if data:
            self.wfile.write(b"%x\r\n%b\r\n" % (len(data), data))

    def fail(self, message):
        """After the first rows, the server sends its error as text and breaks the stream."""
        self.close_connection = self.has_begun
        code = re.search(r"Code: (\d+)|$", message)[1] or "0"
        self.send(message.encode(), 500, **{"X-ClickHouse-Exception-Code": code})
        if not self.close_connection:
            self.wfile.write(b"0\r\n\r\n")

    def log_message(self, *_):
        pass


if __name__ == "__main__":
    # The engine stops when its last connection closes.
    kept = chdb.connect("data")
    kept.query("CREATE DATABASE shop")
    ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
