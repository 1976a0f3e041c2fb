"""A Chat Completions endpoint on loopback that gives scripted replies."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def say(text, finish="stop"):
    return {"message": {"role": "assistant", "content": text}, "finish_reason": finish}


def call(tool, raw=None, /, *, thought=None, finish="tool_calls", **arguments):
    function = {"name": tool, "arguments": json.dumps(arguments) if raw is None else raw}
    calls = [{"id": "call_1", "type": "function", "function": function}]
    message = {"role": "assistant", "content": thought, "tool_calls": calls}
    return {"message": message, "finish_reason": finish}


def query(sql, answer=None):
    return call("run_sql", sql=sql, answer=answer)


def action(tool, **arguments):
    return say(json.dumps({"thought": "Next.", "tool": tool, **arguments}))


def http_error(status, message):
    return {"status": status, "body": json.dumps({"error": {"message": message}})}


class ScriptedModel(ThreadingHTTPServer):
    """Gives its replies in order, and then the last one for ever. A reply may be a function."""

    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.script(say("No reply was scripted."))
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def script(self, *replies):
        self.replies, self.requests, self.headers = replies, [], []

    @property
    def last_told(self):
        return self.requests[-1]["messages"][-1]["content"]

    @property
    def system_prompt(self):
        return self.requests[0]["messages"][0]["content"]

    def handle_error(self, request, client_address):
        """Several tests hang up before the reply."""


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server = self.server
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        reply = server.replies[min(len(server.requests), len(server.replies) - 1)]
        server.requests.append(request)
        server.headers.append(self.headers)
        reply = reply(request) if callable(reply) else reply
        usage = {"prompt_tokens": 100, "completion_tokens": 10}
        body = reply.get("body") or json.dumps({"choices": [reply], "usage": usage})
        self.send_response(reply.get("status", 200))
        self.send_header("Content-Type", "application/json")
        self.send_header("Retry-After-Ms", "1")
        if "length" in reply:
            self.send_header("Content-Length", str(reply["length"]))
        self.end_headers()
        for piece in [body] if isinstance(body, str) else body:
            self.wfile.write(piece.encode())

    def log_message(self, *_):
        pass
