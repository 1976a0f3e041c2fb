"""Reading safetensors files, and writing their tensors into a GGUF file a few rows at a time."""

import json
import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import gguf
import numpy as np
from gguf import GGMLQuantizationType as Precision
from numpy.typing import NDArray

from nlsql.errors import UsageError

_ROWS_AT_ONCE = 4096


@dataclass(frozen=True)
class Tensor:
    name: str
    shape: tuple[int, ...]
    dtype: str
    file: Path
    offset: int


def tensors_in(shard: Path) -> Iterator[Tensor]:
    """Read by hand, because the safetensors library needs torch for bfloat16."""
    with shard.open("rb") as file:
        header_size = int.from_bytes(file.read(8), "little")
        header = json.loads(file.read(header_size))
    header.pop("__metadata__", None)
    for name, entry in header.items():
        offset = 8 + header_size + entry["data_offsets"][0]
        yield Tensor(name, tuple(entry["shape"]), entry["dtype"], shard, offset)


def write_tensors(
    writer: gguf.GGUFWriter,
    tensors: Mapping[str, Tensor],
    precision_of: Callable[[Tensor], Precision],
    arranged: Callable[[Tensor, NDArray[np.uint8]], NDArray[np.uint8]] = lambda _, data: data,
) -> None:
    """Finish the file. `tensors` are by their names in it."""
    for name, tensor in tensors.items():
        size = math.prod(gguf.quant_shape_to_byte_shape(tensor.shape, precision_of(tensor)))
        writer.add_tensor_info(name, tensor.shape, np.dtype(np.float32), size, precision_of(tensor))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_ti_data_to_file()
    for tensor in tensors.values():
        parts = [gguf.quantize(rows, precision_of(tensor)) for rows in _read(tensor)]
        writer.write_tensor_data(arranged(tensor, np.concatenate(parts)))


def _read(tensor: Tensor) -> Iterator[NDArray[np.float32]]:
    if tensor.dtype not in ("BF16", "F32"):
        raise UsageError(f"Only bfloat16 and float32 weights are converted, not {tensor.dtype}.")
    count, *row = tensor.shape
    with tensor.file.open("rb") as file:
        file.seek(tensor.offset)
        for start in range(0, count, _ROWS_AT_ONCE):
            shape = (min(_ROWS_AT_ONCE, count - start), *row)
            if tensor.dtype == "F32":
                yield np.frombuffer(file.read(4 * math.prod(shape)), np.float32).reshape(shape)
            else:
                # A bfloat16 is the upper half of a float32.
                halves = np.frombuffer(file.read(2 * math.prod(shape)), np.uint16)
                yield (halves.astype(np.uint32) << 16).view(np.float32).reshape(shape)
