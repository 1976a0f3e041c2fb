"""Which model the settings name, and which key may be sent to it."""

import os
from dataclasses import dataclass, field, replace
from urllib.parse import urlsplit

from nlsql.config import ModelSettings, Settings
from nlsql.errors import UsageError
from nlsql.model.traits import (
    DEFAULT_MODEL,
    KNOWN_CONTEXT_TOKENS,
    LIST_PRICES,
    LOCAL_CONTEXT_TOKENS,
    SMALL_CONTEXT_TOKENS,
    Price,
    Traits,
)

OPENAI_URL = "https://api.openai.com/v1"
_RESPONSES_HOSTS = (
    ".api.openai.com",
    ".openai.azure.com",
    ".services.ai.azure.com",
    ".cognitiveservices.azure.com",
)
_COST_REPORTING_HOSTS = (".openrouter.ai",)
_OLLAMA_PORT = 11434
_NO_MODEL = """No model is configured. Choose one:
  OpenAI            set OPENAI_API_KEY
  on this machine   --model local   (needs the [local] extra; no key)
  your own server   --base-url http://localhost:11434/v1 --model NAME
  a provider        --base-url URL --model NAME, with NLSQL_API_KEY set"""


@dataclass(frozen=True)
class Address:
    traits: Traits
    base_url: str
    key: str | None = field(default=None, repr=False)
    key_from: str = "NLSQL_API_KEY"
    """Where the key was found, or where to put one."""


@dataclass(frozen=True)
class LocalModel:
    traits: Traits
    weights: str | None
    """A hub repository or a file. None means the default."""


def names_a_model(settings: Settings) -> bool:
    has_key = bool(os.environ.get("OPENAI_API_KEY", "").strip())
    return bool(settings.model) or (has_key and is_for_openai(settings.base_url or OPENAI_URL))


def main_model_name(settings: Settings) -> str:
    name = settings.model or (DEFAULT_MODEL if names_a_model(settings) else "no model")
    return settings.models.get(name, ModelSettings()).model or name


def choose_model(settings: Settings, name: str | None = None) -> Address | LocalModel:
    """Resolve a profile's or a model's name. With none, resolve the main model."""
    if not (name or names_a_model(settings)):
        if settings.base_url:
            raise UsageError("Name the model that the endpoint serves, with --model.")
        raise UsageError(_NO_MODEL)
    name = name or settings.model
    profile = settings.models.get(name or DEFAULT_MODEL, ModelSettings())
    traits = _traits(profile.model or name or DEFAULT_MODEL, profile, settings)
    kind, _, weights = traits.name.partition(":")
    if kind == "local":
        window = traits.context_tokens or LOCAL_CONTEXT_TOKENS
        return LocalModel(replace(traits, context_tokens=window, is_local=True), weights or None)
    url = profile.base_url or settings.base_url or os.environ.get("OPENAI_BASE_URL") or OPENAI_URL
    url = checked_url(url.rstrip("/"))
    parts = urlsplit(url)
    host = f".{parts.hostname}"
    if settings.max_cost and not (traits.price or host.endswith(_COST_REPORTING_HOSTS)):
        raise UsageError(
            f"--max-cost needs the price of {traits.name}. Set input_price and output_price "
            f'under [models."{name}"] in the configuration.'
        )
    # Azure serves only Chat under a deployment's own path.
    has_responses = host.endswith(_RESPONSES_HOSTS) and "/deployments/" not in parts.path
    if not traits.is_api_fixed and (not name or has_responses):
        traits = replace(traits, api="responses")
    is_ollama = parts.port == _OLLAMA_PORT
    known = SMALL_CONTEXT_TOKENS if is_ollama else KNOWN_CONTEXT_TOKENS.get(traits.name)
    traits = replace(traits, context_tokens=traits.context_tokens or known)
    return _with_key(Address(traits, url), profile, settings)


def is_for_openai(url: str) -> bool:
    """Whether what the OPENAI_ variables hold is meant for this endpoint."""
    return url.rstrip("/") in (OPENAI_URL, os.environ.get("OPENAI_BASE_URL", "").rstrip("/"))


def checked_url(url: str) -> str:
    try:
        parts = urlsplit(url)
        is_valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_valid = False
    if not is_valid or not url.isprintable():
        raise UsageError("The model's base URL must look like http://localhost:11434/v1.")
    return url


def _traits(name: str, profile: ModelSettings, settings: Settings) -> Traits:
    price = LIST_PRICES.get(name)
    if profile.input_price is not None and profile.output_price is not None:
        price = Price(profile.input_price, profile.output_price, profile.cached_input_price)
    return Traits(
        name,
        api=profile.api or "chat",
        is_api_fixed=profile.api is not None,
        protocol=profile.protocol or settings.protocol,
        context_tokens=profile.context_tokens or settings.context_tokens,
        price=price,
        parameters=profile.parameters,
    )


def _with_key(address: Address, profile: ModelSettings, settings: Settings) -> Address:
    if profile.base_url or profile.api_key_env:
        # A key that was exported for another provider must not follow `--model PROFILE`.
        named, variables = profile.api_key_env, [profile.api_key_env]
        address = replace(address, key_from="api_key_env in its profile")
    elif settings.model:
        named, variables = settings.api_key_env, ["NLSQL_API_KEY", settings.api_key_env]
    else:
        named, variables = None, []
    if is_for_openai(address.base_url):
        variables.append("OPENAI_API_KEY")
    for variable in filter(None, variables):
        if key := os.environ.get(variable, "").strip():
            if not (key.isascii() and key.isprintable()):
                raise UsageError(f"{variable} holds a character that no API key has.")
            return replace(address, key=key, key_from=variable)
    if named:
        raise UsageError("The environment variable that api_key_env names is not set.")
    if address.base_url == OPENAI_URL:
        raise UsageError(
            f"{address.traits.name} has no endpoint or key. Set OPENAI_API_KEY to use OpenAI, "
            "or give another endpoint with --base-url."
        )
    return address
