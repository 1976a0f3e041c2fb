"""The fakesnow emulator, with an imitation of what it lacks: accounts, a cancel and a history.

python snowflake_server.py PORT
"""

import gzip
import json
import sys

import uvicorn
from fakesnow.server import app, login_request, query_request, sessions, to_token
from starlette.responses import JSONResponse
from starlette.routing import Route

logins, queries, running = [], [], {}


async def body_of(request):
    body = await request.body()
    return json.loads(gzip.decompress(body) if body[:2] == b"\x1f\x8b" else body)


def failure(code, message):
    return JSONResponse({"success": False, "code": code, "message": message, "data": {}})


async def log_in(request):
    logins.append(data := (await body_of(request))["data"])
    if data["ACCOUNT_NAME"].lower() != "acme":
        return JSONResponse({}, 404)
    if data.get("PASSWORD") != "s3cret" and data.get("AUTHENTICATOR") != "SNOWFLAKE_JWT":
        return failure("390100", "Incorrect username or password was specified.")
    reply = json.loads((await login_request(request)).body)
    reply["data"]["sessionId"] = len(logins)
    return JSONResponse(reply)


async def query(request):
    queries.append(body := await body_of(request))
    token, sql = to_token(request), body["sqlText"]
    if sql.startswith("SELECT SYSTEM$CANCEL_ALL_QUERIES"):
        sessions[token]._duck_conn.interrupt()
        return failure("000000", "Done.")
    running[token] = sql
    try:
        reply = await query_request(request)
    finally:
        running.pop(token, None)
    # The connector would send it again for ever.
    return failure("000002", "The emulator failed.") if reply.status_code == 500 else reply


def history(_):
    return JSONResponse({"logins": logins, "queries": queries, "running": list(running.values())})


if __name__ == "__main__":
    app.router.routes[:0] = [
        Route("/session/v1/login-request", log_in, methods=["POST"]),
        Route("/queries/v1/query-request", query, methods=["POST"]),
        Route("/history", history),
    ]
    uvicorn.run(app, host="127.0.0.1", port=int(sys.argv[1]), log_level="error")
