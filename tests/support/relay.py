"""A loopback relay to a server, which records what clients send, and can lag or hang up."""

import select
import socket
import socketserver
import time
from contextlib import contextmanager, suppress
from threading import Thread


class Relay(socketserver.ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, target_port):
        super().__init__(("127.0.0.1", 0), Connection)
        self.port, self.target_port = self.server_address[1], target_port
        self.sent = b""
        self.hang_up_at(None)
        self.lag_at(None, 0)

    def lag_at(self, text, seconds):
        """Hold back each request that has this text."""
        self.lagging, self.lag = text, seconds

    def hang_up_at(self, trigger, *, after_bytes=0):
        """Once a client has sent `trigger`, pass on only so many more bytes of replies."""
        self.trigger, self.bytes_left, self.is_triggered = trigger, after_bytes, False


class Connection(socketserver.BaseRequestHandler):
    def handle(self):
        relay, client = self.server, self.request
        address = ("127.0.0.1", relay.target_port)
        with suppress(OSError), socket.create_connection(address) as server:
            for end in (client, server):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := (source := select.select([client, server], [], [])[0][0]).recv(65536):
                if source is client:
                    relay.sent += data
                    relay.is_triggered |= relay.trigger is not None and relay.trigger in data
                    if relay.lagging and relay.lagging in data:
                        time.sleep(relay.lag)
                    server.sendall(data)
                elif relay.is_triggered and len(data) >= relay.bytes_left:
                    client.sendall(data[: relay.bytes_left])
                    relay.bytes_left = 0
                    return
                else:
                    relay.bytes_left -= len(data) if relay.is_triggered else 0
                    client.sendall(data)


@contextmanager
def relayed(backend):
    """The relay, and the backend's URL through it."""
    with Relay(backend.port) as relay:
        Thread(target=relay.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield relay, backend.url.replace(f":{backend.port}/", f":{relay.port}/")
        finally:
            relay.shutdown()
