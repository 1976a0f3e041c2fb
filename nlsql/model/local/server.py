"""llama.cpp's server, in-process, so that the ordinary client serves the local model too."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import xllamacpp

from nlsql.config import ProtocolName
from nlsql.errors import ModelError
from nlsql.model.address import Address
from nlsql.model.traits import Traits

_MAX_REPLY_TOKENS = 512
_MIN_BYTES_FOR_TOOLS = 2 * 2**30


@contextmanager
def serve(weights: Path, traits: Traits) -> Iterator[Address]:
    key = secrets.token_urlsafe()
    params = xllamacpp.CommonParams()
    params.model.path = str(weights)
    # Left alone, it serves a web page to any origin, with no key.
    params.hostnames = ["127.0.0.1"]
    params.port = 0
    params.api_keys = [key]
    params.ui = False
    params.verbosity = 0
    params.warmup = False
    params.n_parallel = 1
    params.n_ctx = traits.context_tokens
    params.n_predict = _MAX_REPLY_TOKENS
    params.sampling.temp = 0
    params.default_template_kwargs = {"enable_thinking": "false"}
    if hasattr(os, "sched_getaffinity"):
        # More threads than the process may run at once slow it many times over.
        threads = min(len(os.sched_getaffinity(0)), os.cpu_count() or 1)
        params.cpuparams.n_threads = params.cpuparams_batch.n_threads = threads
    try:
        server = xllamacpp.Server(params)
    except RuntimeError as error:
        raise ModelError(f"Cannot load the model {weights}: {error}") from None
    # Small models do far better with decoding held to a schema, and the smallest with no tools.
    suited: ProtocolName = "sql" if weights.stat().st_size < _MIN_BYTES_FOR_TOOLS else "json"
    protocol = suited if traits.protocol == "auto" else traits.protocol
    try:
        yield Address(
            replace(traits, name=weights.stem, protocol=protocol),
            f"{server.listening_address}/v1",
            key,
        )
    finally:
        # The server has no stop method: it stops when its last reference goes.
        del server
