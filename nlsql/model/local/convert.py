"""Converting the published weights of SmolLM2, SmolLM3 and MiniLM to a GGUF file for llama.cpp."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from gguf import GGMLQuantizationType as Precision
from numpy.typing import NDArray

from nlsql.errors import UsageError
from nlsql.model.local.convert_encoder import write_encoder
from nlsql.model.local.tensors import Tensor, tensors_in, write_tensors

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
    ("bert", 250037): Family(gguf.MODEL_ARCH.BERT, "default", Precision.Q8_0, 0.3),
}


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
        shards = [path for path in sources if path.suffix == ".safetensors"]
        tensors = [one for shard in shards for one in tensors_in(shard)]
        if family.architecture is gguf.MODEL_ARCH.BERT:
            write_encoder(writer, config, files, tensors)
            return
        _add_decoder(writer, config)
        _add_tokenizer(writer, family, config, json.loads(files["tokenizer.json"].read_bytes()))
        _add_template(writer, files)
        _write(writer, family, config, tensors)
    finally:
        writer.close()


def _add_architecture(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])


def _add_decoder(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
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
    writer: gguf.GGUFWriter, family: Family, config: dict[str, Any], tensors: Sequence[Tensor]
) -> None:
    names = gguf.get_tensor_name_map(family.architecture, config["num_hidden_layers"])
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}

    def arranged(tensor: Tensor, data: NDArray[np.uint8]) -> NDArray[np.uint8]:
        if not (count := heads.get(tensor.name.split(".")[-2])):
            return data
        # Rotary embeddings: each head is stored as two halves, and llama.cpp wants pairs.
        return data.reshape(count, 2, -1, data.shape[1]).swapaxes(1, 2).reshape(data.shape)

    named = {str(names.get_name(own.name, try_suffixes=(".weight",))): own for own in tensors}
    write_tensors(writer, named, lambda tensor: _precision(tensor, family), arranged)


def _precision(tensor: Tensor, family: Family) -> Precision:
    if len(tensor.shape) == 1:
        return Precision.F32
    # The embeddings also choose each next token, and these projections suffer most at 4 bits.
    is_sensitive = re.search("embed_tokens|lm_head|[kv]_proj", tensor.name)
    return Precision.Q8_0 if is_sensitive else family.precision
