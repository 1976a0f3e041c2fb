"""Converting a BERT sentence encoder with a Unigram vocabulary, such as MiniLM, to GGUF."""

import base64
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import gguf
from gguf import GGMLQuantizationType as Precision

from nlsql.model.local.tensors import Tensor, write_tensors


def write_encoder(
    writer: gguf.GGUFWriter,
    config: Mapping[str, Any],
    files: Mapping[str, Path],
    tensors: Sequence[Tensor],
) -> None:
    writer.add_layer_norm_eps(config["layer_norm_eps"])
    writer.add_causal_attention(False)
    writer.add_pooling_type(gguf.PoolingType.MEAN)
    writer.add_token_type_count(config["type_vocab_size"])
    _add_tokenizer(writer, json.loads(files["tokenizer.json"].read_bytes()), config["vocab_size"])
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.BERT, config["num_hidden_layers"])
    # The mean of the tokens is taken, and not the pooler's output.
    used = (
        own for own in tensors if not own.name.startswith(("pooler.", "embeddings.position_ids"))
    )
    named = {str(names.get_name(own.name, try_suffixes=(".weight", ".bias"))): own for own in used}
    write_tensors(writer, named, _precision)


def _add_tokenizer(writer: gguf.GGUFWriter, tokenizer: Mapping[str, Any], size: int) -> None:
    vocabulary, kinds = tokenizer["model"]["vocab"], gguf.TokenType
    special = {own["id"]: kinds.CONTROL for own in tokenizer["added_tokens"]}
    special[tokenizer["model"]["unk_id"]] = kinds.UNKNOWN
    # The table of embeddings is longer than the vocabulary.
    spare = range(len(vocabulary), size)
    texts = [text for text, _ in vocabulary] + [f"[PAD{number}]" for number in spare]
    types = [special.get(number, kinds.NORMAL) for number in range(len(vocabulary))]
    writer.add_tokenizer_model("t5")
    writer.add_token_list(texts)
    writer.add_token_scores([score for _, score in vocabulary] + [-1e4] * len(spare))
    writer.add_token_types(types + [kinds.UNUSED] * len(spare))
    normalizers = tokenizer["normalizer"].get("normalizers", [tokenizer["normalizer"]])
    writer.add_precompiled_charsmap(base64.b64decode(normalizers[0]["precompiled_charsmap"]))
    writer.add_add_space_prefix(True)
    writer.add_remove_extra_whitespaces(True)
    writer.add_bos_token_id(texts.index("<s>"))
    writer.add_eos_token_id(texts.index("</s>"))
    writer.add_pad_token_id(texts.index("<pad>"))
    writer.add_unk_token_id(texts.index("<unk>"))
    writer.add_add_bos_token(True)
    writer.add_add_eos_token(True)


def _precision(tensor: Tensor) -> Precision:
    is_added = "position_embeddings" in tensor.name or "token_type" in tensor.name
    return Precision.F32 if len(tensor.shape) == 1 or is_added else Precision.Q8_0
