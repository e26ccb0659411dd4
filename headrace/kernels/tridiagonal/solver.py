"""The entry point: checks the arguments, runs a method, and turns a zero pivot into an error."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

import headrace as hr
from headrace.kernels.hosting import (
    Array,
    Joined,
    check_contents,
    converted,
    flag,
    float_type,
    one_of,
    power_of_two,
    real_array,
    reshaped,
    whole,
)
from headrace.kernels.tridiagonal.checks import Breakdown, breakdown
from headrace.kernels.tridiagonal.designs import MAX_LANES, MAX_TURNS, MAX_UNITS, Wishes
from headrace.kernels.tridiagonal.methods import METHODS, default_method

MAX_UNKNOWNS = 1 << 30
"""Addresses have 32 bits."""


def solve(
    a: Any,
    b: Any,
    c: Any,
    d: Any,
    axis: int = -1,
    method: str | None = None,
    *,
    lanes: int | None = None,
    units: int | None = None,
    turns: int | None = None,
    tile: int | None = None,
    estimate: bool = False,
    **options: Any,
) -> hr.Run:
    """x, where a[i] x[i - 1] + b[i] x[i] + c[i] x[i + 1] = d[i] along `axis`, for every index of the others.

    The four arrays broadcast together. a[0] and c[-1] are ignored. No method exchanges rows, and a zero pivot
    raises `numpy.linalg.LinAlgError`. `options` are those of `hr.kernel`, such as `device` and `clock_mhz`.
    """
    estimate = flag("estimate", estimate)
    arrays: list[Any] = [real_array(name, value) for name, value in zip("abcd", (a, b, c, d), strict=True)]
    shape, dtype = _common_shape(arrays, estimate), _common_type(a, b, c, d, arrays=arrays)
    axis = whole("axis", axis, -len(shape), len(shape) - 1) % len(shape)
    wishes = Wishes(
        dtype,
        None if lanes is None else power_of_two("lanes", lanes, MAX_LANES),
        None if units is None else whole("units", units, 1, MAX_UNITS),
        None if turns is None else whole("turns", turns, 1, MAX_TURNS),
        None if tile is None else whole("tile", tile, 3, MAX_UNKNOWNS),
        estimate,
        options,
    )
    if 0 in shape:  # the run of a trivial system, so that there is a design to report and emit
        one = np.ones(1, dtype)
        run = solve(one, one, one, one, 0, method, estimate=estimate, **options)
        return run.with_value(None if estimate else np.zeros(shape, dtype))
    folded = math.prod(shape[:axis]), shape[axis], math.prod(shape[axis + 1 :])
    method = default_method(folded, wishes) if method is None else one_of("method", method, METHODS)
    _check_parameters(method, wishes)
    meshes: list[Any] = [
        hr.like(folded, dtype)
        if estimate
        else reshaped(converted(np.broadcast_to(array, shape), dtype), folded)
        for array in arrays
    ]
    x, runs = METHODS[method](meshes, wishes)
    if estimate:
        return Joined(runs)
    if found := breakdown(meshes, x, any(run.value for run in runs)):
        raise _error(found, shape, axis, method)
    return Joined(runs, np.ascontiguousarray(x).reshape(shape))


def _common_shape(arrays: Sequence[Array], estimate: bool) -> tuple[int, ...]:
    shapes = [array.shape for array in arrays]
    for name, array in zip("abcd", arrays, strict=True):
        check_contents(name, array, estimate)
    try:
        shape = np.broadcast_shapes(*shapes)
    except ValueError:
        raise ValueError(f"a, b, c and d must broadcast together, and have shapes {shapes}") from None
    if not shape:
        raise ValueError("d must have at least one dimension")
    if math.prod(shape) > MAX_UNKNOWNS:
        raise ValueError(f"d may have at most {MAX_UNKNOWNS} elements, and has shape {shape}")
    return shape


def _common_type(*given: Any, arrays: Sequence[Array]) -> np.dtype[Any]:
    """A Python number takes the others' precision, as in NumPy."""
    return float_type(
        *(array for value, array in zip(given, arrays, strict=True) if type(value) not in (int, float))
    )


def _check_parameters(method: str, wishes: Wishes) -> None:
    unused = {"thomas": ["tile"], "pcr": ["tile", "turns"]}.get(method, [])
    for name in unused:
        if getattr(wishes, name):
            raise ValueError(f"{name} does not apply to method {method!r}")
    if method not in ("thomas", "thomas-thomas") and wishes.units not in (None, 1):
        raise ValueError(f"units must be 1 for method {method!r}, not {wishes.units}")


def _error(found: Breakdown, shape: tuple[int, ...], axis: int, method: str) -> np.linalg.LinAlgError:
    where = ""
    if found.system is not None and len(shape) > 1:
        index = [str(i) for i in np.unravel_index(found.system, shape[:axis] + shape[axis + 1 :])]
        where = f" in system [{', '.join([*index[:axis], ':', *index[axis:]])}]"
    return np.linalg.LinAlgError(
        f"method {method!r} {found.cause}{where}. The matrix is singular or nearly so, or needs row "
        "exchanges, which no method here makes"
    )
