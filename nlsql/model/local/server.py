"""llama.cpp's server, in-process, so that the ordinary client serves the local model too."""

import os
import secrets
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path

import httpx2
import numpy as np
import xllamacpp
from numpy.typing import NDArray

from nlsql.core.paths import private_folder
from nlsql.errors import ModelError
from nlsql.model.address import Address
from nlsql.model.local.prefixes import PrefixStore
from nlsql.model.traits import Traits

_MAX_REPLY_TOKENS = 512
_BATCH_TOKENS = 64
"""On a CPU, larger batches are no quicker, and only the end of one can notice Ctrl-C."""
_SET_ASIDE_MB = 512
"""For a prompt that another displaces, as that of --plan does. The default is 8 GB."""
_ENCODED_AT_ONCE, _ENCODED_TOKENS = 16, 512

Embed = Callable[[Sequence[str]], NDArray[np.float32]]
"""Gives a vector of length 1 for each text."""


@contextmanager
def serve(weights: Path, traits: Traits) -> Iterator[tuple[Address, PrefixStore]]:
    key = secrets.token_urlsafe()
    with private_folder() as folder:
        params = _parameters(weights, traits)
        params.slot_save_path = folder + os.sep
        server = _start(params, key)
        try:
            url, headers = server.listening_address, {"Authorization": f"Bearer {key}"}
            http = httpx2.Client(base_url=url, headers=headers, timeout=None, trust_env=False)
            protocol = "lines" if traits.protocol == "auto" else traits.protocol
            own = replace(traits, name=weights.stem, protocol=protocol)
            with closing(PrefixStore(http, weights, Path(folder))) as prefixes:
                yield Address(own, f"{url}/v1", key), prefixes
        finally:
            # The server has no stop method: it stops when its last reference goes.
            del server


def start_encoder(weights: Path) -> Embed:
    """It stops when what is returned has no reference left."""
    params = xllamacpp.CommonParams()
    params.model.path, params.embedding, params.cache_ram_mib = str(weights), True, 0
    params.n_parallel, params.n_ctx = _ENCODED_AT_ONCE, _ENCODED_AT_ONCE * _ENCODED_TOKENS
    params.n_batch = params.n_ubatch = _ENCODED_TOKENS
    server = _start(params, secrets.token_urlsafe())

    def embed(texts: Sequence[str]) -> NDArray[np.float32]:
        # A character is seldom more than one token, and two more frame the text.
        reply = server.handle_embeddings(
            {"input": [text[: _ENCODED_TOKENS // 2] for text in texts]}
        )
        if "data" not in reply:
            raise ModelError(f"{weights.name} gives no embeddings.")
        return np.array([own["embedding"] for own in reply["data"]], np.float32)

    embed(["test"])
    return embed


def _start(params: xllamacpp.CommonParams, key: str) -> xllamacpp.Server:
    params.verbosity, params.warmup = 0, False
    # Left alone, it serves a web page to any origin, with no key.
    params.hostnames, params.port, params.api_keys, params.ui = ["127.0.0.1"], 0, [key], False
    if hasattr(os, "sched_getaffinity"):
        # More threads than the process may run at once slow it many times over.
        threads = min(len(os.sched_getaffinity(0)), os.cpu_count() or 1)
        params.cpuparams.n_threads = params.cpuparams_batch.n_threads = threads
    try:
        return xllamacpp.Server(params)
    except RuntimeError as error:
        raise ModelError(f"Cannot load the model {params.model.path}: {error}") from None


def has_gpu() -> bool:
    """Whether the installed build of llama.cpp can use one."""
    kinds = xllamacpp.ggml_backend_dev_type
    return any(
        device["type"]
        not in (kinds.GGML_BACKEND_DEVICE_TYPE_CPU, kinds.GGML_BACKEND_DEVICE_TYPE_ACCEL)
        for device in xllamacpp.get_device_info()
    )


def _parameters(weights: Path, traits: Traits) -> xllamacpp.CommonParams:
    params = xllamacpp.CommonParams()
    params.model.path = str(weights)
    params.n_parallel = 1
    params.n_ctx = traits.context_tokens
    params.n_predict = _MAX_REPLY_TOKENS
    params.cache_ram_mib = _SET_ASIDE_MB
    params.sampling.temp = 0
    params.default_template_kwargs = {"enable_thinking": "false"}
    if has_gpu():
        # As many layers as fit in its memory.
        params.n_gpu_layers, params.fit_params = -1, True
    else:
        params.n_gpu_layers, params.fit_params = 0, False
        params.n_batch = params.n_ubatch = _BATCH_TOKENS
        # The weights are rearranged for the CPU, so a mapped file would hold them a second time.
        params.load_mode = xllamacpp.llama_load_mode.LLAMA_LOAD_MODE_NONE
    return params
