"""Settings. Flags beat the environment, which beats the configuration file."""

import os
import re
from collections.abc import Mapping
from datetime import date
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    JsonValue,
    ValidationError,
    model_validator,
)

from nlsql.core.files import read_toml
from nlsql.core.paths import config_folder, has_fields, user_path
from nlsql.core.zones import known_zone
from nlsql.errors import UsageError

ProtocolName = Literal["auto", "tools", "json", "lines", "sql"]
Text = Annotated[str, Field(min_length=1)]
Names = Annotated[
    list[Text], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)
]
_Window = Annotated[int | None, Field(ge=2048)]
_Price = Annotated[float | None, Field(ge=0)]
_OWN_PARAMETERS = {"model", "messages", "input", "tools", "stream", "store", "response_format"}
FOR_ONE_COMMAND = ("record", "replay", "refresh", "sql_only", "numbers_namesakes")
"""Settings that only a flag can give, and never the configuration file."""
_VARIABLES = {
    key: f"NLSQL_{key.upper()}"
    for key in ("db", "model", "base_url", "timezone", "embedding_model")
}


class _Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        strict=True,
        str_strip_whitespace=True,
        allow_inf_nan=False,
        defer_build=True,
    )


def _known_encoding(name: str) -> str:
    try:
        b"a".decode(name, errors="ignore")
    except (LookupError, ValueError):
        raise ValueError(f"{name!r} is not an encoding. Try utf-8, cp1252 or gbk") from None
    return name


def _decimal_mark(typed: object) -> object:
    return {"point": ".", "dot": ".", "period": ".", "comma": ","}.get(str(typed).lower(), typed)


def _date_order(typed: object) -> object:
    spelt = re.sub(r"\W|_", "", str(typed).lower())
    return {"dayfirst": "dmy", "monthfirst": "mdy", "yearfirst": "ymd"}.get(spelt, spelt)


class FileSettings(_Section):
    """How to read a data file, where the file itself does not say."""

    encoding: Annotated[Text, AfterValidator(_known_encoding)] | None = None
    date_order: Annotated[Literal["dmy", "mdy", "ymd"], BeforeValidator(_date_order)] | None = None
    decimal: Annotated[Literal[".", ","], BeforeValidator(_decimal_mark)] | None = None
    layout: Literal["plain", "report", "no-header"] | None = None

    def for_files(self) -> dict[str, str]:
        return self.model_dump(include=set(FileSettings.model_fields), exclude_none=True)


class DatabaseSettings(FileSettings):
    url: Text = Field(repr=False)
    password_env: Text | None = None
    parameter_env: dict[str, Text] = {}
    include: Names = []
    exclude: Names = []
    allow_functions: Names = []
    read_only_account: bool = False
    probes: bool | None = None
    secret: Names = []
    not_secret: Names = []
    knowledge: Text | None = None


class ModelSettings(_Section):
    model: Text | None = None
    base_url: Text | None = None
    api_key_env: Text | None = None
    api: Literal["chat", "responses"] | None = None
    protocol: ProtocolName | None = None
    context_tokens: _Window = None
    input_price: _Price = None
    output_price: _Price = None
    cached_input_price: _Price = None
    parameters: dict[str, JsonValue] = {}

    @model_validator(mode="after")
    def _check(self) -> Self:
        prices = (self.input_price, self.output_price)
        if None in prices and (*prices, self.cached_input_price) != (None,) * 3:
            raise ValueError("a price needs both input_price and output_price")
        if own := _OWN_PARAMETERS & set(self.parameters):
            raise ValueError(f"nlsql sets the parameter {min(own)} itself")
        return self


class Settings(FileSettings):
    version: Literal[1] = 1
    db: Names = Field(default=[], repr=False)
    databases: dict[str, DatabaseSettings] = {}
    knowledge: Text | None = None
    model: Text | None = None
    base_url: Text | None = None
    api_key_env: Text | None = None
    protocol: ProtocolName = "auto"
    context_tokens: _Window = None
    models: dict[str, ModelSettings] = {}
    side_model: Text | None = None
    embedding_model: Text | None = None
    model_timeout: float = Field(default=300, gt=0, le=86_400)
    run_timeout: float | None = Field(default=None, gt=0, le=86_400)
    max_tokens: int | None = Field(default=None, ge=1)
    max_cost: float | None = Field(default=None, gt=0)
    plan: bool = False
    check: bool = False
    votes: int = Field(default=1, ge=1, le=25)
    max_steps: int = Field(default=8, ge=1)
    timeout: float = Field(default=30, gt=0, le=86_400)
    max_rows: int | None = Field(default=None, ge=1)
    max_memory_mb: int = Field(default=1024, ge=256)
    max_disk_mb: int = Field(default=10_240, ge=0)
    max_fetched_rows: int = Field(default=2_000_000, ge=1)
    confirm: bool = False
    private: bool = False
    remember: bool = True
    log: bool | None = None
    log_max_mb: int = Field(default=50, ge=1)
    locale: Text | None = None
    today: date | None = Field(default=None, ge=date(1900, 1, 1), le=date(2999, 12, 31))
    timezone: Annotated[Text, AfterValidator(known_zone)] | None = None
    record: Path | None = None
    replay: Path | None = None
    refresh: bool = False
    sql_only: bool = False
    numbers_namesakes: bool = False
    """For a saved question whose SQL knows tables of one name as orders and orders_2."""

    @property
    def run_seconds(self) -> float:
        """The run's time limit. Its default grows with the others, so raising one is enough."""
        return self.run_timeout or 3 * (self.model_timeout + self.timeout)

    @property
    def keeps_log(self) -> bool:
        return self.remember if self.log is None else self.log


def config_path(flag: str | Path | None = None) -> Path:
    if named := flag or os.environ.get("NLSQL_CONFIG"):
        return user_path(named)
    return config_folder() / "config.toml"


def load_settings(config: str | Path | None = None, **flags: object) -> Settings:
    """Read the settings. A flag that is None was not given."""
    path = config_path(config)
    is_named = config or os.environ.get("NLSQL_CONFIG")
    stored = _read(path) if is_named or path.exists() else Settings()
    overrides: dict[str, object] = {
        key: value for key, name in _VARIABLES.items() if (value := os.environ.get(name))
    }
    overrides |= {key: value for key, value in flags.items() if value is not None}
    if overrides.get("base_url", stored.base_url) != stored.base_url:
        # The file's key belongs to the file's endpoint.
        overrides["api_key_env"] = None
    try:
        settings = Settings.model_validate(dict(stored) | overrides)
    except ValidationError as error:
        problem = error.errors()[0]
        if problem["type"] == "extra_forbidden":
            # Only Python's caller can give a name that is no option.
            raise UsageError(f"nlsql.connect: {_explain(problem)}") from None
        flag = str(problem["loc"][0]).replace("_", "-")
        raise UsageError(f"--{flag}: {problem['msg'].removeprefix('Value error, ')}.") from None
    return _with_flags_over_profile(settings, flags)


def _with_flags_over_profile(settings: Settings, flags: Mapping[str, object]) -> Settings:
    if (profile := settings.models.get(settings.model or "")) is None:
        return settings
    unset = [name for name in ("base_url", "protocol", "context_tokens") if flags.get(name)]
    if settings.base_url == profile.base_url:
        unset = [name for name in unset if name != "base_url"]
    if "base_url" in unset:
        unset.append("api_key_env")
    changed = {settings.model: profile.model_copy(update=dict.fromkeys(unset))}
    return settings.model_copy(update={"models": settings.models | changed})


def _read(path: Path) -> Settings:
    stored = read_toml(path)
    if key := next((name for name in FOR_ONE_COMMAND if name in stored), None):
        raise UsageError(
            f"{path}: {key} is no setting. Give --{key.replace('_', '-')} to the command."
        )
    try:
        settings = Settings.model_validate(stored)
    except ValidationError as error:
        raise UsageError(f"{path}: {_explain(error.errors()[0])}") from None
    return _anchor_files(settings, path.parent)


def _explain(problem: Mapping[str, Any]) -> str:
    key = ".".join(part for part in problem["loc"] if isinstance(part, str))
    if key == "version":
        return "version must be the number 1. A higher version needs a later nlsql."
    if problem["type"] != "extra_forbidden":
        return f"{key}: {problem['msg'].removeprefix('Value error, ')}."
    name, is_nested = problem["loc"][-1], len(problem["loc"]) > 1
    if is_nested and name in Settings.model_fields:
        return f"{name} must stand above the first [section]."
    if not is_nested and name in DatabaseSettings.model_fields:
        return f"{name} must stand under its database's [databases.NAME]."
    if not is_nested and name in ModelSettings.model_fields:
        return f"{name} must stand under its model's [models.NAME]."
    sections: dict[str, type[_Section]] = {"databases": DatabaseSettings, "models": ModelSettings}
    known = list(sections.get(problem["loc"][0], Settings).model_fields)
    nearest = get_close_matches(str(name).lower(), known, 1)
    return f"unknown setting {key}." + (f" Did you mean {nearest[0]}?" if nearest else "")


def _anchor_files(settings: Settings, folder: Path) -> Settings:
    """Make the file's paths mean the same from every working directory."""

    def anchor(location: str) -> str:
        is_a_server = location.startswith("jdbc:") or has_fields(location)
        if is_a_server or "://" in location or location in ("demo", "-"):
            return location
        return str(folder / user_path(location))

    def knowledge(section: Settings | DatabaseSettings) -> dict[str, object]:
        return {"knowledge": section.knowledge and str(folder / user_path(section.knowledge))}

    databases = {
        name: database.model_copy(update={"url": anchor(database.url)} | knowledge(database))
        for name, database in settings.databases.items()
    }
    chosen = [name if name in databases else anchor(name) for name in settings.db]
    return settings.model_copy(update={"databases": databases, "db": chosen} | knowledge(settings))
