"""Finds where two results first differ, and says so in words."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from typing import Any

import numpy as np

from headrace.frontend.fixed.arrays import FixedArray
from headrace.frontend.fixed.scalars import FixedNumber

Neighbours = Callable[[], Sequence[Any]]
"""Gives the same result for slightly other inputs. It is costly, so it is asked only if it would decide."""


@dataclass(frozen=True)
class Tolerance:
    """How far floats may differ. Anything else must be equal. By default only a NaN's payload is free."""

    rtol: float = 0.0
    atol: float = 0.0
    adopts: bool = False  # a Python number that is expected takes the type of the actual one

    @property
    def is_exact(self) -> bool:
        return not (self.rtol or self.atol)


EXACT = Tolerance()


def first_difference(
    actual: Any, expected: Any, where: str, tolerance: Tolerance = EXACT, neighbours: Neighbours = tuple
) -> str | None:
    """None if types, shapes and values are the same, through tuples, records and lists."""
    if isinstance(expected, tuple | list) and isinstance(actual, tuple | list):
        return _of_items(actual, expected, where, tolerance, neighbours)
    if any(side is None or isinstance(side, tuple | list) for side in (actual, expected)):
        return None if actual is expected else f"{where} is {actual!r}, not {expected!r}"
    if tolerance.adopts:
        expected = _adopted(expected, actual)
    if isinstance(actual, FixedNumber) and isinstance(expected, FixedNumber):
        same = type(actual) is type(expected) and actual.raw == expected.raw
        return None if same else f"{where} is {actual!r}, not {expected!r}"
    if _kind(actual) != _kind(expected):
        return f"{where} is {_kind(actual)}, not {_kind(expected)}"
    if not isinstance(expected, FixedArray) and (fields := np.asarray(expected).dtype.names):
        parts = [(f".{name}", name) for name in fields]
        return _of_parts(actual, expected, where, tolerance, neighbours, parts)
    return _of_elements(actual, expected, where, tolerance, neighbours)


def _of_items(
    actual: Sequence[Any], expected: Sequence[Any], where: str, tolerance: Tolerance, neighbours: Neighbours
) -> str | None:
    if _are_identical_tokens(actual, expected):
        return None
    fields, common = getattr(expected, "_fields", None), min(len(actual), len(expected))
    parts = [(f".{fields[at]}" if fields else f"[{at}]", at) for at in range(common)]
    alike = cache(lambda: [each for each in neighbours() if len(each) == len(expected)])
    found = _of_parts(actual, expected, where, tolerance, alike, parts)
    if len(actual) == len(expected):
        return found
    return f"{where} has {len(actual):,} items, not {len(expected):,}" + (f", and {found}" if found else "")


def _are_identical_tokens(actual: Sequence[Any], expected: Sequence[Any]) -> bool:
    """A short cut for a long stream of numbers."""
    kinds = {*map(type, actual), *map(type, expected)}
    if len(actual) != len(expected) or len(kinds) != 1 or not issubclass(kinds.pop(), np.number):
        return False
    return bool(_identical(np.array(actual), np.array(expected)).all())


def _of_parts(
    actual: Any,
    expected: Any,
    where: str,
    tolerance: Tolerance,
    neighbours: Neighbours,
    parts: Sequence[tuple[str, Any]],
) -> str | None:
    for label, key in parts:
        nearby = part_of(neighbours, key)
        if found := first_difference(actual[key], expected[key], where + label, tolerance, nearby):
            return found
    return None


def part_of(neighbours: Neighbours, key: Any) -> Neighbours:
    return lambda: [each[key] for each in neighbours()]


def _adopted(expected: Any, actual: Any) -> Any:
    """Where paths join, a kernel gives a Python number the sized type, and CPython does not."""
    if type(expected) in (int, float) and isinstance(actual, FixedNumber) and math.isfinite(expected):
        return type(actual)(expected)
    if type(expected) not in (int, float, complex) or not isinstance(actual, np.number):
        return expected
    if np.result_type(actual, expected) != actual.dtype:
        return expected
    try:
        return actual.dtype.type(expected)
    except OverflowError:
        return expected


def _kind(value: Any) -> str:
    array = np.asarray(value)
    element = value.number_type if isinstance(value, FixedArray) else array.dtype
    return f"{element}{list(array.shape) if array.shape else ''}"


def _of_elements(
    actual: Any, expected: Any, where: str, tolerance: Tolerance, neighbours: Neighbours
) -> str | None:
    one, other = np.asarray(actual), np.asarray(expected)
    wrong = ~_identical(one, other)
    if wrong.any() and one.dtype.kind in "fc" and not tolerance.is_exact:
        wrong &= ~_close(one, other, tolerance, neighbours)
    if not wrong.any():
        return None
    if not one.shape:
        return f"{where} is {actual!s}, not {expected!s}"
    place = tuple(map(int, np.unravel_index(wrong.argmax(), wrong.shape)))
    return (
        f"{where}{list(place)} is {actual[place]!s}, not {expected[place]!s} "
        f"({np.count_nonzero(wrong):,} of {wrong.size:,} elements differ)"
    )


def _identical(one: Any, other: Any) -> Any:
    if one.dtype.kind == "c":
        return _identical(one.real, other.real) & _identical(one.imag, other.imag)
    if one.dtype.kind != "f":
        return np.asarray(one == other, bool)
    return (one == other) & (np.signbit(one) == np.signbit(other)) | np.isnan(one) & np.isnan(other)


def _close(one: Any, other: Any, tolerance: Tolerance, neighbours: Neighbours) -> Any:
    """An infinity or a NaN is close to nothing."""
    with np.errstate(all="ignore"):
        wide = other.astype(np.result_type(other, np.float64))
        error = np.abs(one - wide)
        allowed = tolerance.atol + tolerance.rtol * np.abs(wide)
        finite = np.isfinite(error)
        if (finite & (error > allowed)).any():
            nearby = [np.asarray(each, wide.dtype) for each in neighbours() if np.shape(each) == wide.shape]
            # Among themselves: their distance from either side would hold the very error in question.
            moves = [np.abs(first - second) for first, second in pairwise(nearby)]
            if moves:  # the median, so that a branch that one neighbour takes otherwise excuses nothing
                allowed = allowed + np.nan_to_num(np.median(moves, axis=0), posinf=0.0)
        return finite & (error <= allowed)
