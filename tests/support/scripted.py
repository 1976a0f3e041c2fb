"""An endpoint on loopback that gives scripted replies, through either API."""

import json
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def say(text, finish="stop"):
    return {"message": {"role": "assistant", "content": text}, "finish_reason": finish}


def call(tool, raw=None, /, *, thought=None, finish="tool_calls", **arguments):
    function = {"name": tool, "arguments": json.dumps(arguments) if raw is None else raw}
    calls = [{"id": "call_1", "type": "function", "function": function}]
    message = {"role": "assistant", "content": thought, "tool_calls": calls}
    return {"message": message, "finish_reason": finish}


def query(sql, answer=None):
    """Run a query. With `answer`, the model then says that, in place of its next reply."""
    return call("run_sql", sql=sql) | ({"then": say(answer)} if answer else {})


def titled(sql, title="Total"):
    """Answer in one call."""
    return call("run_sql", sql=sql, title=title)


def action(tool, **arguments):
    return say(json.dumps({"thought": "Next.", "tool": tool, **arguments}))


def lines(sql, title="Total", *, log_probability=-0.1):
    """A small model's query. Its other lines are unlikely, which must not count against it."""
    parts = [("Thought: Next.\n", -9), ("SQL:", -9), (f" {sql}", log_probability)]
    parts += [("\n", 0), (f"Title: {title}", -9)] if title else []
    tokens = [{"token": text, "logprob": value, "top_logprobs": []} for text, value in parts]
    return say("".join(text for text, _ in parts)) | {"logprobs": {"content": tokens}}


def http_error(status, message, **fields):
    return {"status": status, "body": json.dumps({"error": {"message": message, **fields}})}


def stream(*payloads):
    """Server-sent events, exactly these."""
    texts = (payload if isinstance(payload, str) else json.dumps(payload) for payload in payloads)
    return {"body": [f"data: {text}\n\n" for text in texts], "type": "text/event-stream"}


def chunk(finish=None, **delta):
    return {"choices": [{"index": 0, "delta": delta, "finish_reason": finish}]}


def output(*items, ending="completed", **fields):
    """A stream of the Responses API."""
    done = ({"type": "response.output_item.done", "item": item} for item in items)
    usage = {"input_tokens": 100, "output_tokens": 10}
    response = {"status": ending, "output": [], "usage": usage} | fields
    return stream(*done, {"type": f"response.{ending}", "response": response})


def as_items(reply):
    message = reply["message"]
    if text := message.get("content"):
        parts = [{"type": "output_text", "text": text}]
        yield {"type": "message", "role": "assistant", "content": parts}
    for tool_call in message.get("tool_calls", ()):
        yield {"type": "function_call", "call_id": tool_call["id"], **tool_call["function"]}


def on_the_wire(reply, request):
    if "body" in reply:
        return reply
    if "input" in request:
        return output(*as_items(reply))
    usage = reply.get("usage", {"prompt_tokens": 100, "completion_tokens": 10})
    if not request.get("stream"):
        return {"body": json.dumps({"choices": [reply], "usage": usage})}
    message = dict(reply["message"])
    calls = [
        chunk(
            tool_calls=[tool_call | {"index": index} if isinstance(tool_call, dict) else tool_call]
        )
        for index, tool_call in enumerate(message.pop("tool_calls", ()))
    ]
    ending = chunk(reply.get("finish_reason", "stop"))
    opening = chunk(**message)
    if "logprobs" in reply:
        opening["choices"][0]["logprobs"] = reply["logprobs"]
    return stream(opening, *calls, ending, {"choices": [], "usage": usage}, "[DONE]")


class ScriptedModel(ThreadingHTTPServer):
    """Gives its replies in order, and then the last one for ever. A reply may be a function."""

    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.script(say("No reply was scripted."))
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def script(self, *replies, listing=None):
        """`listing` is the reply to a request for the list of models."""
        self.listing = listing or http_error(404, "Not found")
        self.replies, self.requests, self.headers, self.paths = replies, [], [], []
        self._given, self._answers = 0, {}

    def reply_to(self, request):
        *earlier, last = request.get("messages") or request["input"]
        if last.get("role") == "user" and earlier and earlier[-1].get("role") == "tool":
            last = earlier[-1]
        if answer := self._answers.pop(last.get("tool_call_id") or last.get("call_id"), None):
            return answer
        reply = self.replies[min(self._given, len(self.replies) - 1)]
        self._given += 1
        reply = reply(request) if callable(reply) else reply
        if "then" in reply:
            (tool_call,), name = reply["message"]["tool_calls"], f"call_{uuid.uuid4().hex[:8]}"
            self._answers[name] = reply["then"]
            return reply | {
                "message": reply["message"] | {"tool_calls": [tool_call | {"id": name}]}
            }
        return reply

    @property
    def last_told(self):
        return self.requests[-1]["messages"][-1]["content"]

    @property
    def system_prompt(self):
        return self.requests[0]["messages"][0]["content"]

    def handle_error(self, request, client_address):
        """Several tests hang up before the reply."""


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.paths.append(self.path)
        self._send(self.server.listing)

    def do_POST(self):
        server = self.server
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        server.requests.append(request)
        server.headers.append(self.headers)
        server.paths.append(self.path)
        self._send(on_the_wire(server.reply_to(request), request))

    def _send(self, reply):
        body = reply["body"]
        self.send_response(reply.get("status", 200))
        self.send_header("Content-Type", reply.get("type", "application/json"))
        for name, value in reply.get("headers", {"Retry-After-Ms": "1"}).items():
            self.send_header(name, value)
        if "length" in reply:
            self.send_header("Content-Length", str(reply["length"]))
        self.end_headers()
        for piece in [body] if isinstance(body, str) else body:
            self.wfile.write(piece if isinstance(piece, bytes) else piece.encode())

    def log_message(self, *_):
        pass
