"""Which model the settings name, and which key may be sent to it."""

import os
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from nlsql.config import Settings
from nlsql.errors import UsageError

OPENAI_URL = "https://api.openai.com/v1"
_NO_MODEL = """No model is configured. Choose one:
  on this machine   --model local   (needs the [local] extra; no key)
  your own server   --base-url http://localhost:11434/v1 --model NAME
  a provider        --base-url URL --model NAME, with NLSQL_API_KEY set
  OpenAI            --model NAME, with OPENAI_API_KEY set"""


@dataclass(frozen=True)
class Address:
    base_url: str
    model: str
    key: str | None = field(default=None, repr=False)
    key_from: str | None = None


@dataclass(frozen=True)
class LocalModel:
    weights: str | None
    """A hub repository or a file. None means the default."""


def choose_model(settings: Settings) -> Address | LocalModel:
    if settings.model is None:
        if settings.base_url:
            raise UsageError("Name the model that the endpoint serves, with --model.")
        raise UsageError(_NO_MODEL)
    kind, _, weights = settings.model.partition(":")
    if kind == "local":
        return LocalModel(weights or None)
    openai_url = (os.environ.get("OPENAI_BASE_URL") or OPENAI_URL).rstrip("/")
    base_url = checked_url((settings.base_url or openai_url).rstrip("/"))
    variables = ["NLSQL_API_KEY", settings.api_key_env]
    if base_url in (openai_url, OPENAI_URL):
        variables.append("OPENAI_API_KEY")
    for variable in filter(None, variables):
        if key := os.environ.get(variable, "").strip():
            if not (key.isascii() and key.isprintable()):
                raise UsageError(f"{variable} holds a character that no API key has.")
            return Address(base_url, settings.model, key, variable)
    if settings.api_key_env:
        raise UsageError("The environment variable that api_key_env names is not set.")
    if base_url == OPENAI_URL:
        raise UsageError(
            f"{settings.model} has no endpoint or key. Set OPENAI_API_KEY to use OpenAI, "
            "or give another endpoint with --base-url."
        )
    return Address(base_url, settings.model)


def checked_url(url: str) -> str:
    try:
        parts = urlsplit(url)
        is_valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_valid = False
    if not is_valid or not url.isprintable():
        raise UsageError("The model's base URL must look like http://localhost:11434/v1.")
    return url
