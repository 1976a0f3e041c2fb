"""The protocol, on stdio. Each request's work runs in a thread, which a cancellation interrupts."""

import asyncio
import json
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from multiprocessing.pool import ThreadPool
from threading import Event
from typing import Any, TypeVar

from mcp import MCPError, types
from mcp.server import Server
from mcp.server.stdio import stdio_server

from nlsql import __version__
from nlsql.core.waiting import interruptibly
from nlsql.database.worker.client import CANCELLED
from nlsql.errors import NlsqlError
from nlsql.mcp.service import RESOURCES, Service

_SCHEME = "nlsql://"
_Outcome = TypeVar("_Outcome")


class _Handlers:
    def __init__(self, service: Service) -> None:
        self._service, self._threads = service, ThreadPoolExecutor(service.pool.size)
        self._in_progress: set[Event] = set()

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        for cancelled in list(self._in_progress):
            cancelled.set()
        self._threads.shutdown()

    async def list_tools(self, *_: Any) -> types.ListToolsResult:
        return types.ListToolsResult(
            tools=list(map(types.Tool.model_validate, self._service.tools))
        )

    async def call_tool(self, _: Any, params: types.CallToolRequestParams) -> types.CallToolResult:
        arguments = params.arguments or {}
        reply = await self._in_thread(lambda: self._service.call(params.name, arguments))
        # JSON in a database can hold half of a surrogate pair, which UTF-8 cannot carry.
        text = json.dumps(reply, ensure_ascii=False, separators=(",", ":")).encode(errors="replace")
        return types.CallToolResult(
            content=[types.TextContent(text=text.decode())],
            structured_content=json.loads(text),
            is_error="error" in reply,
        )

    async def list_resources(self, *_: Any) -> types.ListResourcesResult:
        resources = [
            types.Resource(uri=_SCHEME + name, name=name, description=text, mime_type="text/plain")
            for name, (text, _) in RESOURCES.items()
        ]
        return types.ListResourcesResult(resources=resources)

    async def list_resource_templates(self, *_: Any) -> types.ListResourceTemplatesResult:
        """There are none, but a client may ask any server that has resources."""
        return types.ListResourceTemplatesResult(resource_templates=[])

    async def read_resource(
        self, _: Any, params: types.ReadResourceRequestParams
    ) -> types.ReadResourceResult:
        if (name := params.uri.removeprefix(_SCHEME)) not in RESOURCES:
            known = " and ".join(_SCHEME + own for own in RESOURCES)
            raise MCPError(types.INVALID_PARAMS, f"The resources are {known}.")
        try:
            text = await self._in_thread(lambda: self._service.read(name))
        except NlsqlError as error:
            raise MCPError(types.INTERNAL_ERROR, self._service.cause_of(error)) from None
        contents = types.TextResourceContents(uri=params.uri, mime_type="text/plain", text=text)
        return types.ReadResourceResult(contents=[contents])

    async def _in_thread(self, work: Callable[[], _Outcome]) -> _Outcome:
        self._in_progress.add(cancelled := Event())

        def run() -> _Outcome:
            CANCELLED.set(cancelled)
            return work()

        try:
            return await asyncio.wrap_future(self._threads.submit(run))
        finally:
            cancelled.set()
            self._in_progress.discard(cancelled)


def serve(service: Service) -> None:
    """Serve until the client leaves, or a signal is raised in this thread."""
    with closing(service.pool), closing(_Handlers(service)) as handlers, ThreadPool(1) as daemon:
        # The SDK's wait for a line of stdin cannot be interrupted, so it has to be left behind.
        interruptibly(daemon.apply_async(asyncio.run, [_serve(service, handlers)]).get)


async def _serve(service: Service, handlers: _Handlers) -> None:
    server = Server(
        "nlsql",
        version=__version__,
        instructions=service.instructions,
        on_list_tools=handlers.list_tools,
        on_call_tool=handlers.call_tool,
        on_list_resources=handlers.list_resources,
        on_list_resource_templates=handlers.list_resource_templates,
        on_read_resource=handlers.read_resource,
    )
    try:
        async with stdio_server() as (requests, replies):
            await server.run(requests, replies, server.create_initialization_options())
    except* BrokenPipeError:
        pass
