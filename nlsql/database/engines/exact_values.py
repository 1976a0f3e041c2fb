"""Putting right the values that a driver widens or rounds."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from ctypes import c_float
from typing import Any

Convert = Callable[[Any], object]


def shortest_float32(value: float) -> float:
    """Give 1.1 for the 1.100000023841858 that a driver makes of a 32-bit float."""
    rounded = (float(f"{value:.{digits}g}") for digits in range(6, 10))
    return next((own for own in rounded if c_float(own).value == value), value)


def converted(
    blocks: Iterable[Sequence[Sequence[Any]]], converters: Sequence[Convert | None]
) -> Iterator[Sequence[object]]:
    """Turn blocks of columns into rows. A column's converter is not given its NULLs."""
    for block in blocks:
        columns = [
            [None if own is None else convert(own) for own in column] if convert else column
            for column, convert in zip(block, converters, strict=True)
        ]
        yield from zip(*columns, strict=True)
