import re
import tomllib
from pathlib import Path

import pytest
from support.scripted import say

from nlsql.config import (
    FOR_ONE_COMMAND,
    DatabaseSettings,
    FileSettings,
    ModelSettings,
    Settings,
    load_settings,
)
from nlsql.errors import UsageError
from nlsql.model.address import choose_model

EXAMPLE = Path(__file__).parent.parent / "config.example.toml"


@pytest.fixture
def config(tmp_path, monkeypatch):
    monkeypatch.setenv("NLSQL_HOME", str(tmp_path))
    return tmp_path / "config.toml"


def test_flags_beat_the_environment_which_beats_the_file(config, monkeypatch):
    config.write_text('model = "file"\nmax_steps = 3')
    assert load_settings().model == "file"
    monkeypatch.setenv("NLSQL_MODEL", "environment")
    assert load_settings().model == "environment"
    assert (load_settings(model="flag").model, load_settings().max_steps) == ("flag", 3)


def test_the_example_loads_and_shows_every_setting():
    load_settings(EXAMPLE)
    uncommented = re.sub(r"^# (?=\w+ = |\[)", "", EXAMPLE.read_text(), flags=re.MULTILINE)

    shown = tomllib.loads(uncommented)
    assert set(shown) == set(Settings.model_fields) - set(FOR_ONE_COMMAND)
    assert {*shown["databases"]["warehouse"], *FileSettings.model_fields} == set(
        DatabaseSettings.model_fields
    )
    assert set(shown["models"]["hosted"]) == set(ModelSettings.model_fields)
    Settings.model_validate(shown)


def test_a_file_saved_on_windows_reads_the_same(config):
    config.write_bytes('\ufeffmodel = "é"\r\ntimeout = 5\r\n'.encode())

    assert (load_settings().model, load_settings().timeout) == ("é", 5)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b'modle = "x"', "unknown setting modle. Did you mean model?"),
        (b'max_steps = "many"', "max_steps: Input should be a valid integer"),
        (b"model = local", "line 1"),
        (b'[databases.shop]\nurl = "a.db"\nmodel = "x"', "model must stand above"),
        (b"version = 2", "version must be the number 1"),
        ('model =\u00a0"x"'.encode(), "no-break space"),
        ('model = "x"'.encode("utf-16"), "not UTF-8"),
    ],
)
def test_a_bad_file_names_the_cause(config, content, message):
    config.write_bytes(content)

    with pytest.raises(UsageError, match=re.escape(message)):
        load_settings()


def test_a_configured_path_is_relative_to_the_file(nlsql, model, shop):
    nlsql.home.mkdir()
    (nlsql.home / "copy.db").write_bytes(shop.read_bytes())
    settings = f'model = "m"\nbase_url = "{model.url}"\n[databases.mine]\nurl = "copy.db"'
    (nlsql.home / "config.toml").write_text(settings)
    (nlsql.folder / "config.toml").write_text("the working directory is never read")
    model.script(say("A shop."))

    assert nlsql("What is this?").returncode == 0
    assert "Database mine" in model.system_prompt


def test_what_is_meant_for_openai_goes_nowhere_else(nlsql, model, on_shop):
    secrets = {
        "OPENAI_API_KEY": "secret",
        "OPENAI_ORG_ID": "secret",
        "OPENAI_PROJECT_ID": "secret",
        "OPENAI_CUSTOM_HEADERS": "X-Gateway: secret\nauthorization: secret",
    }
    model.script(say("A shop."))

    nlsql("What is this?", *on_shop, env=secrets)

    assert "secret" not in str(model.headers[0])


def test_the_openai_key_goes_to_openai_or_its_own_base_url(config, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "key")
    address = choose_model(load_settings(model="m"))
    assert (address.base_url, address.key) == ("https://api.openai.com/v1", "key")

    monkeypatch.setenv("OPENAI_BASE_URL", "https://gateway.example/v1/")
    address = choose_model(load_settings(model="m"))
    assert (address.base_url, address.key) == ("https://gateway.example/v1", "key")


def test_the_files_key_stays_with_the_files_endpoint(config, monkeypatch):
    config.write_text('model = "m"\nbase_url = "https://a.example/v1"\napi_key_env = "A_KEY"')
    monkeypatch.setenv("A_KEY", "key")

    assert choose_model(load_settings()).key == "key"
    assert choose_model(load_settings(base_url="https://b.example/v1")).key is None
