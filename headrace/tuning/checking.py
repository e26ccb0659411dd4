"""Checks a winner's values against the original's, on smaller inputs if the given ones take too long."""

from __future__ import annotations

import contextlib
import io
import itertools
import math
import warnings
from collections.abc import Collection, Iterator, Sequence
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from headrace.api.kernel import Kernel
from headrace.errors import HeadraceError, ScheduleWarning
from headrace.frontend.language import Like
from headrace.ir.nodes import Array
from headrace.testing import difference
from headrace.testing.outcomes import copies

MOST_WORK = 1 << 26  # lane-cycles, which take about a second
_MORE_WORK = 8  # times that, where a smaller input is refused or would prove less
_LEAST_SIZE = 64  # under which a size is left alone
_REFUSALS = HeadraceError, TypeError, ValueError
_NEARBY = 4  # sizes that differ by no more, as n and n + 1 do, keep their difference


class Verdict(NamedTuple):
    inputs: str  # that were used, in words
    kernel: Kernel | None = None  # which is now compiled
    fault: str | None = None


def check(original: Kernel, values: Sequence[Any], work: float, seed: int, kernel: Kernel) -> Verdict:
    """Smaller inputs may not suit the kernel, as with a sparse matrix. Then the given ones serve."""
    chance = np.random.default_rng(seed)
    is_made_up = any(isinstance(each, Like) for each in _leaves(values))
    most = MOST_WORK * (_MORE_WORK if _sets_constants(kernel, original) else 1)
    halvings = math.ceil(math.log2(max(work / most, 1)))
    cut = _cut_sizes(values, halvings, _fixed_sizes(original, values))
    cuts = [cut] * bool(cut) + [{}] * (not cut or not is_made_up or work <= MOST_WORK * _MORE_WORK)
    with contextlib.redirect_stdout(io.StringIO()), warnings.catch_warnings():  # the kernel's own prints
        warnings.simplefilter("ignore", ScheduleWarning)
        for sizes, is_wide in itertools.product(cuts, (True, False)[: 1 + is_made_up]):
            inputs = [_resized(value, sizes, chance, is_wide) for value in values]
            words = "random inputs" if is_made_up else "the given inputs"
            words += "".join(f", {old:,} cut to {new:,}" for old, new in sizes.items())
            try:
                return Verdict(words, kernel, difference(kernel, original, *inputs))
            except _REFUSALS as error:
                with contextlib.suppress(*_REFUSALS if sizes or is_made_up else ()):
                    original.simulate(*copies(inputs), timing=False)  # raises if the inputs are at fault
                    return Verdict(words, kernel, str(error))
    return Verdict("", kernel)


def _sets_constants(kernel: Kernel, original: Kernel) -> bool:
    """Another capacity or number type may go wrong only on large inputs."""
    return any(value is not original.constants.get(name) for name, value in kernel.constants.items())


def _fixed_sizes(kernel: Kernel, values: Sequence[Any]) -> set[int]:
    parameters = kernel._build_for(values).translation.program.top.parameters
    shapes = (each.shape for each in parameters if isinstance(each, Array))
    return {size for shape in shapes for size in shape if isinstance(size, int)}


def _leaves(values: Sequence[Any]) -> Iterator[Any]:
    for value in values:
        yield from _leaves(value) if isinstance(value, list | tuple) else [value]


def _sizes(value: Any) -> tuple[int, ...]:
    if isinstance(value, np.ndarray | Like):
        return value.shape
    return (int(value),) if isinstance(value, Integral) else ()


def _cut_sizes(values: Sequence[Any], halvings: int, fixed: Collection[int] = ()) -> dict[int, int]:
    """Halves the largest size, again and again. An integer argument may be a size, or a count of steps."""
    sizes = {size: size for value in _leaves(values) for size in _sizes(value) if size > _LEAST_SIZE}
    sizes = {size: size for size in sizes if size not in fixed}
    for _ in range(halvings):
        largest = max(sizes.values(), default=0)
        if largest < 2 * _LEAST_SIZE:
            break
        drop = largest - (largest // 2 | 1)
        sizes = {old: new - drop * (new >= largest - _NEARBY) for old, new in sizes.items()}
    return {old: new for old, new in sizes.items() if new != old}


def _resized(value: Any, sizes: dict[int, int], chance: np.random.Generator, is_wide: bool) -> Any:
    if isinstance(value, list | tuple):
        parts = [_resized(each, sizes, chance, is_wide) for each in value]
        return type(value)(*parts) if hasattr(value, "_fields") else type(value)(parts)
    shape = tuple(sizes.get(size, size) for size in _sizes(value))
    if isinstance(value, Like):  # wide integers prove more, but as an index, only 0 or 1 is safe
        end = 1 << (8 * value.dtype.itemsize - 1) if is_wide and value.dtype.kind in "iu" else 2
        numbers = chance.uniform(1, 2, shape) if value.dtype.kind in "fc" else chance.integers(0, end, shape)
        return numbers.astype(value.dtype)
    if isinstance(value, np.ndarray) and shape:
        return value[tuple(map(slice, shape))]
    return type(value)(shape[0]) if shape and shape != _sizes(value) else value
