"""A model, as the loop sees it: a request goes in and a reply comes out, in whichever protocol."""

import re

from nlsql.config import ProtocolName
from nlsql.model import json_actions, native_tools
from nlsql.model.conversation import Json, Reply, Request
from nlsql.model.endpoint import Endpoint, RejectedRequestError
from nlsql.model.reading import read_reply

_ABOUT_TOOLS = re.compile(r"tool|function|jinja", re.IGNORECASE)
_ABOUT_SCHEMAS = re.compile(r"response.format|schema|grammar|structured", re.IGNORECASE)


class Model:
    def __init__(self, name: str, endpoint: Endpoint, protocol: ProtocolName) -> None:
        self.name = name
        self._endpoint = endpoint
        # "auto" stays until the endpoint has shown whether it handles tools.
        self._protocol = protocol
        self._takes_schemas = True

    def reply(self, request: Request) -> Reply:
        try:
            reply = read_reply(self._endpoint.complete(self._write(request)))
        except RejectedRequestError as error:
            if not self._simplify(error.detail):
                raise
            return self.reply(request)
        if self._protocol == "auto" and reply.calls:
            self._protocol = "tools" if reply.original.get("tool_calls") else "json"
        return reply

    def ping(self) -> None:
        """Raise ModelError unless the model replies."""
        self._endpoint.complete({"messages": [{"role": "user", "content": "Reply with: OK"}]})

    def offer_tools_another_way(self) -> bool:
        """For a model that answered without acting: some endpoints drop tools and say nothing."""
        if self._protocol != "auto":
            return False
        self._protocol = "json"
        return True

    def _write(self, request: Request) -> Json:
        if self._protocol == "json":
            return json_actions.write_request(request, with_schema=self._takes_schemas)
        return native_tools.write_request(request)

    def _simplify(self, complaint: str) -> bool:
        if self._protocol == "json" and self._takes_schemas and _ABOUT_SCHEMAS.search(complaint):
            self._takes_schemas = False
            return True
        return bool(_ABOUT_TOOLS.search(complaint)) and self.offer_tools_another_way()
