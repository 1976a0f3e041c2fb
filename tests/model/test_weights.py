"""Getting the local model: from a hub on loopback, into the real llama.cpp."""

import pytest
from support.hub import Hub, tiny_smollm3

FALLBACK = "HuggingFaceTB/SmolLM3-3B"
FIRST, SECOND = (f"model-0000{number}-of-00002.safetensors" for number in (1, 2))
# No request fits this budget, so the run ends as soon as the model has loaded.
ASK = ("How many?", "-d", "demo", "--protocol", "json", "--max-tokens", "1", "-m")
LOADED = "Stopped at the limit of 1 tokens"


@pytest.fixture
def hub():
    with Hub({FALLBACK: tiny_smollm3(), "a/ready": {"m-Q4_K_M.gguf": b"GGUF"}}) as server:
        yield server
        server.shutdown()


@pytest.fixture
def env(hub, tmp_path):
    home = tmp_path / "hf"
    return {"HF_ENDPOINT": hub.url, "HF_HOME": str(home), "HF_HUB_CACHE": str(home / "hub")}


def weights_in(nlsql):
    return [path.name for path in nlsql.folder.rglob("*") if path.stat().st_size > 2**20]


@pytest.mark.slow
def test_a_killed_download_starts_clean_and_only_the_converted_model_is_kept(nlsql, hub, env):
    with nlsql.start(*ASK, "local", env=env) as process:
        hub.on_download = lambda name: name == SECOND and process.kill()
        process.communicate()
    assert FIRST in weights_in(nlsql)
    hub.on_download = lambda name: None

    done = nlsql.process(*ASK, "local", env=env)

    told = " ".join(done.stderr.split())
    assert f"Qwen/Qwen3-4B-GGUF: the model hub replied with HTTP 403. Using {FALLBACK}" in told
    assert LOADED in told
    assert weights_in(nlsql) == ["SmolLM3-3B.gguf"]

    hub.paths.clear()
    assert LOADED in nlsql.process(*ASK, "local", env=env).stderr
    assert hub.paths == []


@pytest.mark.parametrize(("model", "name"), [(FALLBACK, FIRST), ("a/ready", "m-Q4_K_M.gguf")])
@pytest.mark.slow
def test_a_model_too_large_for_the_memory_is_not_downloaded(nlsql, hub, env, model, name):
    hub.listed_sizes[name] = 10**15

    done = nlsql.process(*ASK, f"local:{model}", env=env)

    assert (done.returncode, "of memory" in " ".join(done.stderr.split())) == (1, True)
    assert set(hub.downloads) <= {"config.json"}


def test_a_full_disk_is_named_before_the_download(nlsql, hub, monkeypatch):
    monkeypatch.setattr("huggingface_hub.hf_api.api.endpoint", hub.url)
    monkeypatch.setattr("shutil.disk_usage", lambda _: type("Usage", (), {"free": 1}))

    done = nlsql(*ASK, "local:a/ready")

    assert "needs 4 bytes of disk space" in " ".join(done.stderr.split())
    assert hub.downloads == []
