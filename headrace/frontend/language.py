"""The functions of the language, with the meaning that they have under CPython."""

from __future__ import annotations

import builtins
import itertools
import operator
from collections.abc import Iterable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from headrace.frontend.fifo import Stream, callers_line
from headrace.frontend.fixed.arrays import created
from headrace.frontend.fixed.scalars import FixedNumber, UInt
from headrace.frontend.markers import whole_number
from headrace.frontend.types import (
    element_type,
    f64,
    unsigned_for,
    value_type,
)
from headrace.ir.types import MAX_DIMENSION

LOOP_KEYWORDS = (
    "ii", "pipeline", "unroll", "flatten", "vectorize", "interleave", "replicate", "chain", "dies",
    "independent", "distance",
)  # fmt: skip


def _check_keywords(annotations: dict[str, Any]) -> None:
    for name in annotations:
        if name not in LOOP_KEYWORDS:
            raise TypeError(f"a loop has no annotation {name!r}")


def range(*bounds: Any, **annotations: Any) -> builtins.range:
    """`range`, with annotations that say how the loop becomes hardware, such as ii, unroll and vectorize."""
    _check_keywords(annotations)
    return builtins.range(*bounds)


def loop(items: Iterable[Any] | None = None, /, **annotations: Any) -> Iterable[Any]:
    """Annotates a loop over any items, as in `hr.loop(zip(x, y), ii=1)`. With none, it counts for ever."""
    _check_keywords(annotations)
    return itertools.count() if items is None else items


def stream(token: Any, depth: int | None = None, storage: str | None = None) -> Stream:
    """A FIFO of scalars, vectors or records, between two tasks."""
    return Stream(value_type(token), callers_line())


class Region(nullcontext[None]):
    """What `hr.dataflow()` gives, for `run_python` to recognise."""


def dataflow() -> AbstractContextManager[None]:
    """In a kernel, each call in the block is a task. Outside one, the calls just run in order."""
    return Region()


def die(index: int) -> AbstractContextManager[None]:
    """Places the tasks of the block on one die of the device."""
    return nullcontext()


def zeros(shape: Any, dtype: Any = f64, partition: Any = None, storage: str | None = None) -> NDArray[Any]:
    """An on-chip array, cleared each time that this runs."""
    array: NDArray[Any] = created(np.zeros, shape, element_type(dtype).dtype)
    return array


def empty(shape: Any, dtype: Any = f64, partition: Any = None, storage: str | None = None) -> NDArray[Any]:
    """An on-chip array, whose elements must be written before they are read."""
    return zeros(shape, dtype)


def scratch(shape: Any, dtype: Any = f64) -> NDArray[Any]:
    """Off-chip workspace, whose size may depend on the kernel's arguments."""
    return zeros(shape, dtype)


def bits(value: Any, lo: int, width: int) -> Any:
    """Bits `lo` to `lo + width - 1` of an integer, in the narrowest unsigned type that holds them.

    A field of an `hr.Int` or an `hr.Fixed` is an `hr.UInt(width)`.
    """
    if isinstance(value, FixedNumber):
        raw, size = value.raw, value.number_type.part.bits
    elif isinstance(value, bool) or not isinstance(value, int | np.integer):
        raise TypeError(f"hr.bits takes an integer, not {type(value).__name__}")
    else:
        raw, size = int(value), 8 * value.itemsize if isinstance(value, np.integer) else 64
    lo, width = operator.index(lo), whole_number(width, "the width of a field", 1, size)
    if not 0 <= lo <= size - width:
        raise ValueError(f"bits {lo} to {lo + width - 1} are not all within {size} bits")
    kind = UInt(width) if isinstance(value, FixedNumber) else unsigned_for(width)
    return kind((raw >> lo) & ((1 << width) - 1))


@dataclass(frozen=True)
class Like:
    """Stands for an array whose contents do not matter."""

    shape: tuple[int, ...]
    dtype: np.dtype[Any]


def like(shape: Any, dtype: Any) -> Like:
    """An argument of `estimate` or `report` that has a shape and a type, but no contents."""
    sizes = shape if isinstance(shape, tuple | list) else (shape,)
    checked = tuple(whole_number(size, "a dimension", 0, MAX_DIMENSION) for size in sizes)
    return Like(checked, element_type(dtype).dtype)
