"""Sparse triangular solves."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

import headrace as hr
from headrace.frontend.language import Like
from headrace.kernels.hosting import OPTIONS, check_contents, check_names, device_of, flag, float_type, one_of
from headrace.kernels.sparse.inputs import real_vector, shaped_as
from headrace.kernels.sparse.triangular import lanes, published
from headrace.kernels.sparse.triangular.analysis import LevelSets, analysed, level_sets

__all__ = ["LevelSets", "level_sets", "sptrsv"]

_DESIGNS: dict[str, tuple[Callable[..., hr.Run], tuple[str, ...]]] = {
    "simple": (published.simple, ("unroll",)),
    "channel": (published.channel, ("unroll",)),
    "cached": (published.cached, ("unroll",)),
    "levels": (published.levels, ("unroll", "block_size", "units", "launch_us")),
    "wait": (published.wait, ("unroll", "block_size", "units")),
    "lanes": (lanes.solve, ("banks", "copies")),
}


def sptrsv(
    l: Any,  # noqa: E741
    b: Any,
    lower: bool | None = None,
    design: str | None = None,
    *,
    unit_diagonal: bool | None = None,
    estimate: bool = False,
    **settings: Any,
) -> hr.Run:
    """The x for which `l @ x == b`, as the run's value. `l` is a matrix, or what `level_sets` made of one.

    A matrix is lower triangular unless `lower=False`. With `unit_diagonal=True`, its diagonal is taken to be
    ones, whatever is stored there. `settings` are the design's parameters, and options of `hr.kernel`.
    """
    one_of("design", design, (None, *_DESIGNS))
    estimate, given, b = flag("estimate", estimate), b, real_vector("b", b)
    check_contents("b", b, estimate)
    sets = _sets_of(l, lower, unit_diagonal, b)
    real_vector("b", b, sets.rows)
    dtype = float_type(sets.values, b)
    if design is None:
        is_on_chip = settings.keys() & {"banks", "copies"} or lanes.best_shape(
            sets, dtype, device_of(settings)
        )
        design = "lanes" if is_on_chip else "channel"
    solve, parameters = _DESIGNS[design]
    check_names(f'design "{design}"', settings, parameters + OPTIONS)
    vector = np.zeros(sets.rows, dtype) if isinstance(b, Like) else np.ascontiguousarray(b, dtype)
    run = solve(sets, vector, estimate, **settings)
    return run.with_value(None) if estimate else shaped_as(given, run)


def _sets_of(matrix: Any, lower: bool | None, unit_diagonal: bool | None, b: Any) -> LevelSets:
    if not isinstance(matrix, LevelSets):
        return analysed(matrix, True if lower is None else lower, unit_diagonal or False, b)
    for name, given in (("lower", lower), ("unit_diagonal", unit_diagonal)):
        if given is not None and flag(name, given) != getattr(matrix, name):
            raise ValueError(f"{name}={given}, but the level sets were made with {name}={not given}")
    return matrix
