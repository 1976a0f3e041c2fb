"""The installed `nlsql mcp`, through the official client, as plain calls."""

import json
import os
import sys
from contextlib import contextmanager
from pathlib import Path

from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters

COMMAND = str(Path(sys.executable).with_name("nlsql"))


class Agent:
    def __init__(self, client, portal):
        self.client, self._portal = client, portal

    def request(self, method, *arguments):
        return self._portal.call(getattr(self.client, method), *arguments)

    def start(self, tool, /, **arguments):
        """A future, whose `cancel` cancels the call."""
        return self._portal.start_task_soon(self.client.call_tool, tool, arguments)

    def __call__(self, tool, /, **arguments):
        result = self.start(tool, **arguments).result(timeout=90)
        (twin,) = result.content
        assert json.loads(twin.text) == result.structured_content
        assert result.is_error == ("error" in result.structured_content)
        return result.structured_content

    def sql(self, sql, **arguments):
        return self("run_sql", sql=sql, **arguments)

    def read(self, uri):
        return self.request("read_resource", uri).contents[0].text


@contextmanager
def served(home, *arguments, **options):
    server = StdioServerParameters(
        command=COMMAND,
        args=["mcp", "--today", "2026-12-15", *map(str, arguments)],
        env=os.environ | {"NLSQL_HOME": str(home)},
    )
    with (
        start_blocking_portal() as portal,
        portal.wrap_async_context_manager(Client(server, **options)) as client,
    ):
        yield Agent(client, portal)


def kinds(reply):
    return [warning["kind"] for warning in reply["warnings"]]
