"""The configuration file that `nlsql init` writes. It never holds a password or other secret."""

import json
import re
import shutil
from collections.abc import Sequence
from itertools import count
from pathlib import Path

from nlsql.core.files import replacing, write_errors
from nlsql.database.sources.locations import anchored, file_of, name_of
from nlsql.database.sources.passwords import hide_passwords, split_credentials
from nlsql.errors import UsageError
from nlsql.model.address import checked_url


def check_vacant(path: Path) -> None:
    if path.exists():
        raise UsageError(f"{path} exists already. Edit it, or replace it with --force.")


def write_config(
    path: Path, databases: Sequence[str], model: str | None, base_url: str | None
) -> list[str]:
    """Write the file, and return notes on what the user still has to do or know."""
    notes = []
    sections: dict[str, list[str]] = {}
    for typed in dict.fromkeys(databases):
        location, credentials = split_credentials(typed)
        if (file := file_of(location)) and not file.is_file():
            raise UsageError(f"The database {hide_passwords(location)} does not exist.")
        wanted = re.sub(r"\W+", "_", name_of(location))
        name = wanted if wanted not in sections else f"{wanted}_{len(sections) + 1}"
        sections[name] = [f"[databases.{_toml(name)}]", f"url = {_toml(anchored(location))}"]
        prefix = f"NLSQL_{name.upper() if name.isascii() else len(sections)}"
        if credentials.password:
            sections[name].append(f"password_env = {_toml(f'{prefix}_PASSWORD')}")
            notes.append(f"The password for {name} is not stored. Put it in {prefix}_PASSWORD.")
        for parameter in (*credentials.parameters, *credentials.masked):
            variable = re.sub(r"[^A-Z0-9]+", "_", f"{prefix}_{parameter.upper()}")
            sections[name].append(f"parameter_env.{_toml(parameter)} = {_toml(variable)}")
            notes.append(f"The {parameter} for {name} is not stored. Put it in {variable}.")
        sections[name].append('# exclude = ["salaries", "audit.*"]')
    lines = ["version = 1", f"db = {_toml(list(sections))}"]
    lines.append(f"model = {_toml(model)}" if model else '# model = "local"')
    if base_url:
        lines.append(f"base_url = {_toml(checked_url(base_url))}")
    text = "\n\n".join("\n".join(block) for block in [lines, *sections.values()]) + "\n"
    with write_errors(path):
        notes += _replace(path, text)
    return notes


def _replace(path: Path, text: str) -> list[str]:
    path.parent.mkdir(parents=True, exist_ok=True)
    notes = []
    with replacing(path, is_private=True) as draft:
        draft.write_text(text, encoding="utf-8")
        if path.is_file():
            copies = (path.with_name(f"{path.name}.{number}.bak") for number in count(1))
            copy = shutil.copy(path, next(backup for backup in copies if not backup.exists()))
            notes.append(f"The earlier configuration is kept as {copy}.")
    return notes


def _toml(value: object) -> str:
    """Write a string or a list of strings as TOML, which spells them as JSON does."""
    return json.dumps(value, ensure_ascii=False)
