"""Converting the published weights of SmolLM2 and SmolLM3 to the GGUF file that llama.cpp loads."""

import json
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from gguf import GGMLQuantizationType as Precision
from numpy.typing import NDArray

from nlsql.errors import UsageError

_ROWS_AT_ONCE = 4096
_TEMPLATE_DATE = re.compile(r"^.*Today Date:.*\n", re.MULTILINE)


@dataclass(frozen=True)
class Family:
    architecture: gguf.MODEL_ARCH
    pre_tokenizer: str
    precision: Precision
    share: float
    """The size of the converted file against that of the published weights, erring high."""


# By model type and size of vocabulary. The smaller models lose too much at 4 bits.
_FAMILIES = {
    ("llama", 49152): Family(gguf.MODEL_ARCH.LLAMA, "smollm", Precision.Q8_0, 0.55),
    ("smollm3", 128256): Family(gguf.MODEL_ARCH.SMOLLM3, "smaug-bpe", Precision.Q4_0, 0.32),
}


@dataclass(frozen=True)
class _Tensor:
    name: str
    shape: tuple[int, ...]
    file: Path
    offset: int


def family_of(config_file: Path) -> Family:
    config = json.loads(config_file.read_bytes())
    if family := _FAMILIES.get((config.get("model_type"), config.get("vocab_size"))):
        return family
    raise UsageError("Only SmolLM2 and SmolLM3 are converted. Name a repository with GGUF files.")


def convert(sources: Sequence[Path], target: Path) -> None:
    """Write the GGUF file, a few rows at a time. `sources` are the repository's files."""
    files = {path.name: path for path in sources}
    family, config = family_of(files["config.json"]), json.loads(files["config.json"].read_bytes())
    writer = gguf.GGUFWriter(target, gguf.MODEL_ARCH_NAMES[family.architecture])
    try:
        _add_architecture(writer, config)
        _add_tokenizer(writer, family, config, json.loads(files["tokenizer.json"].read_bytes()))
        _add_template(writer, files)
        shards = [path for path in sources if path.suffix == ".safetensors"]
        _write(writer, family, config, [one for shard in shards for one in _tensors_in(shard)])
    finally:
        writer.close()


def _add_architecture(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_rope_dimension_count(config["hidden_size"] // config["num_attention_heads"])


def _add_tokenizer(
    writer: gguf.GGUFWriter, family: Family, config: dict[str, Any], tokenizer: dict[str, Any]
) -> None:
    kinds = gguf.TokenType
    tokens = {number: (text, kinds.NORMAL) for text, number in tokenizer["model"]["vocab"].items()}
    for added in tokenizer["added_tokens"]:
        kind = kinds.CONTROL if added["special"] else kinds.USER_DEFINED
        tokens[added["id"]] = (added["content"], kind)
    texts, types = zip(*(tokens[number] for number in sorted(tokens)), strict=True)
    merges = tokenizer["model"]["merges"]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(family.pre_tokenizer)
    writer.add_token_list(texts)
    writer.add_token_types(types)
    writer.add_token_merges([pair if isinstance(pair, str) else " ".join(pair) for pair in merges])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)


def _add_template(writer: gguf.GGUFWriter, files: dict[str, Path]) -> None:
    if "chat_template.jinja" in files:
        template = files["chat_template.jinja"].read_text(encoding="utf-8")
    else:
        template = json.loads(files["tokenizer_config.json"].read_bytes()).get("chat_template")
    if template:
        # The clock's date would contradict --today, and outdate every kept prefix each midnight.
        writer.add_chat_template(_TEMPLATE_DATE.sub("", template))


def _write(
    writer: gguf.GGUFWriter, family: Family, config: dict[str, Any], tensors: Sequence[_Tensor]
) -> None:
    names = gguf.get_tensor_name_map(family.architecture, config["num_hidden_layers"])
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    for tensor in tensors:
        name = names.get_name(tensor.name, try_suffixes=(".weight",))
        assert name, tensor.name
        precision = _precision(tensor, family)
        size = math.prod(gguf.quant_shape_to_byte_shape(tensor.shape, precision))
        writer.add_tensor_info(name, tensor.shape, np.dtype(np.float32), size, precision)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_ti_data_to_file()
    for tensor in tensors:
        parts = [gguf.quantize(rows, _precision(tensor, family)) for rows in _read(tensor)]
        data = np.concatenate(parts)
        if count := heads.get(tensor.name.split(".")[-2]):
            # Rotary embeddings: each head is stored as two halves, and llama.cpp wants pairs.
            data = data.reshape(count, 2, -1, data.shape[1]).swapaxes(1, 2).reshape(data.shape)
        writer.write_tensor_data(data)


def _precision(tensor: _Tensor, family: Family) -> Precision:
    if len(tensor.shape) == 1:
        return Precision.F32
    # The embeddings also choose each next token, and these projections suffer most at 4 bits.
    is_sensitive = re.search("embed_tokens|lm_head|[kv]_proj", tensor.name)
    return Precision.Q8_0 if is_sensitive else family.precision


def _tensors_in(shard: Path) -> Iterator[_Tensor]:
    """Read by hand, because the safetensors library needs torch for bfloat16."""
    with shard.open("rb") as file:
        header_size = int.from_bytes(file.read(8), "little")
        header = json.loads(file.read(header_size))
    header.pop("__metadata__", None)
    for name, entry in header.items():
        if entry["dtype"] != "BF16":
            raise UsageError(f"Only bfloat16 weights are converted, not {entry['dtype']}.")
        offset = 8 + header_size + entry["data_offsets"][0]
        yield _Tensor(name, tuple(entry["shape"]), shard, offset)


def _read(tensor: _Tensor) -> Iterator[NDArray[np.float32]]:
    count, *row = tensor.shape
    with tensor.file.open("rb") as file:
        file.seek(tensor.offset)
        for start in range(0, count, _ROWS_AT_ONCE):
            shape = (min(_ROWS_AT_ONCE, count - start), *row)
            # A bfloat16 is the upper half of a float32.
            halves = np.frombuffer(file.read(2 * math.prod(shape)), np.uint16)
            yield (halves.astype(np.uint32) << 16).view(np.float32).reshape(shape)
