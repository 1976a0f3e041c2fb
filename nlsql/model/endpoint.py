"""An OpenAI-compatible Chat Completions endpoint."""

import os
import re
import time
from dataclasses import dataclass
from urllib.parse import urlsplit

import httpx2
import openai
from pydantic import BaseModel, Field, ValidationError

from nlsql.errors import ModelError
from nlsql.model.address import OPENAI_URL, Address
from nlsql.model.conversation import Json

_CONNECT_SECONDS = 5
_MAX_DETAIL_CHARACTERS = 300


class RejectedRequestError(ModelError):
    """The endpoint turned down the request as written. A simpler one may pass."""

    def __init__(self, message: str, detail: str) -> None:
        super().__init__(message)
        self.detail = detail


@dataclass(frozen=True)
class Completion:
    message: Json
    finish_reason: str | None
    input_tokens: int
    output_tokens: int


class _ToolCall(BaseModel, extra="allow"):
    function: Json


class _Message(BaseModel, extra="allow"):
    tool_calls: list[_ToolCall] | None = None


class _Choice(BaseModel):
    message: _Message
    finish_reason: str | None = None


class _Usage(BaseModel):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None


class _Response(BaseModel):
    choices: list[_Choice] = Field(min_length=1)
    usage: _Usage | None = None


class Endpoint:
    def __init__(self, address: Address, seconds: float) -> None:
        self._address = address
        self._seconds = seconds
        self._host = urlsplit(address.base_url).netloc.rpartition("@")[2]
        self._client = openai.OpenAI(
            base_url=address.base_url,
            # The client insists on a key, even for a server that wants none.
            api_key=address.key or "none",
            timeout=openai.Timeout(seconds, connect=min(seconds, _CONNECT_SECONDS)),
            default_headers=_withheld_headers(address),  # type: ignore[arg-type]
        )

    def complete(self, body: Json) -> Completion:
        try:
            content = self._post(body)
            response = _Response.model_validate_json(content)
        except openai.APIStatusError as error:
            raise self._explain(error) from None
        except (openai.APITimeoutError, httpx2.TimeoutException, TimeoutError):
            raise ModelError(
                f"The model at {self._host} did not reply in time (model_timeout)."
            ) from None
        except (openai.APIError, httpx2.HTTPError) as error:
            cause = self._clean(str(error.__cause__ or error))
            raise ModelError(f"Cannot reach the model at {self._host}: {cause}.") from None
        except ValidationError:
            start = self._clean(content.decode(errors="replace"))
            raise ModelError(f"{self._host} sent no chat reply, but: {start}") from None
        usage, choice = response.usage or _Usage(), response.choices[0]
        tokens = usage.prompt_tokens or 0, usage.completion_tokens or 0
        return Completion(choice.message.model_dump(), choice.finish_reason, *tokens)

    def close(self) -> None:
        self._client.close()

    def _post(self, body: Json) -> bytes:
        create = self._client.chat.completions.with_streaming_response.create
        deadline = time.monotonic() + self._seconds
        content = bytearray()
        with create(model=self._address.model, **body) as response:
            # The client's timeout restarts with each byte, and some providers trickle blanks.
            for chunk in response.iter_bytes():
                content += chunk
                if time.monotonic() > deadline:
                    raise TimeoutError
        return bytes(content)

    def _explain(self, error: openai.APIStatusError) -> ModelError:
        body = error.body[0] if isinstance(error.body, list) and error.body else error.body
        detail = self._clean(str(body.get("message", body) if isinstance(body, dict) else body))
        status = error.status_code
        if status == 401:
            if self._address.key:
                return ModelError(f"{self._host} rejected the API key in {self._address.key_from}.")
            return ModelError(f"{self._host} needs an API key. Set NLSQL_API_KEY.")
        return RejectedRequestError(f"{self._host} replied with HTTP {status}: {detail}", detail)

    def _clean(self, text: str) -> str:
        if self._address.key:
            text = text.replace(self._address.key, "***")
        return " ".join(text.split())[:_MAX_DETAIL_CHARACTERS]


def _withheld_headers(address: Address) -> dict[str, openai.Omit | str]:
    """The client reads headers meant for OpenAI from the environment, and sends them anywhere."""
    if address.base_url in (OPENAI_URL, os.environ.get("OPENAI_BASE_URL", "").rstrip("/")):
        return {}
    custom = re.findall(r"^\s*([^:\n]+?)\s*:", os.environ.get("OPENAI_CUSTOM_HEADERS", ""), re.M)
    withheld = dict.fromkeys(["OpenAI-Organization", "OpenAI-Project", *custom], openai.omit)
    return {**withheld, "Authorization": f"Bearer {address.key or 'none'}"}
