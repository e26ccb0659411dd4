"""Time steps of a point function on a mesh of one field."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

import headrace as hr
from headrace.kernels.hosting import (
    Array,
    check_contents,
    converted,
    element_of,
    flag,
    float_type,
    one_of,
    real_array,
    whole,
)
from headrace.kernels.stencil.designs import Design, Work
from headrace.kernels.stencil.device import points
from headrace.kernels.stencil.device.sweeps import stencil
from headrace.kernels.stencil.device.tiles import WHOLE
from headrace.kernels.stencil.fitting import Fitter
from headrace.kernels.stencil.runs import StencilRun

_LARGEST_RADIUS = 1024


@dataclass(frozen=True)
class Rule:
    point: Callable[..., Any]
    radius: int
    is_weighted: bool = False
    shared: Callable[..., Any] | None = None  # a term that `point` reads at offsets from 0 up


def poisson2d(u: Any, steps: int, *, reassociate: bool = False, **settings: Any) -> StencilRun:
    """Steps of `u / 2 + (west + east + north + south) / 8`. A leading axis is a batch.

    With `reassociate`, the sum is `(west + north) + (south + east)`, and neighbours share those halves.
    """
    rule = Rule(points.poisson, 1)
    if flag("reassociate", reassociate):
        rule = Rule(points.poisson_by_diagonals, 1, shared=points.diagonal)
    return _advance(rule, real_array("u", u, 2, 3), 2, steps, None, **settings)


def jacobi3d(u: Any, weights: Any, steps: int, **settings: Any) -> StencilRun:
    """Steps of the weighted sum of centre, z - 1, z + 1, y - 1, y + 1, x - 1 and x + 1, for `u[z, y, x]`."""
    weights = real_array("weights", weights, 1)
    if weights.shape != (7,):
        raise ValueError(f"weights must be 7 numbers, not {weights.shape[0]}")
    if isinstance(weights, np.ndarray):
        weights = np.concatenate([weights[:5], -weights[5:].astype(np.float64)])
    return apply(points.jacobi, u, steps, dims=3, weights=weights, **settings)


def apply(
    point: Callable[..., Any],
    u: Any,
    steps: int = 1,
    *,
    radius: int = 1,
    dims: int | None = None,
    weights: Any = None,
    **settings: Any,
) -> StencilRun:
    """Steps of `point(at)`, or `point(at, weights)`, where `at(dy, dx)` or `at(dz, dy, dx)` is a neighbour.

    A border `radius` deep keeps its values. If `u` has one axis more than `dims`, the first is a batch.
    """
    if not callable(point):
        raise TypeError(f"point must be a function, not {point!r}")
    u = real_array("u", u, *((2, 3, 4) if dims is None else (one_of("dims", dims, (2, 3)), dims + 1)))
    rule = Rule(point, whole("radius", radius, 0, _LARGEST_RADIUS), weights is not None)
    return _advance(rule, u, int(dims or min(len(u.shape), 3)), steps, weights, **settings)


def _advance(
    rule: Rule, u: Array, dims: int, steps: int, weights: Any, /, *, estimate: bool = False, **settings: Any
) -> StencilRun:
    check_contents("u", u, flag("estimate", estimate))
    dtype = float_type(u)
    weights = converted(real_array("weights", weights), dtype) if rule.is_weighted else np.zeros(0, dtype)
    if not weights.shape:
        raise ValueError("weights must be an array, and not one number")
    shape, batch = tuple(u.shape[-dims:]), math.prod(u.shape[:-dims])
    work = Work(shape, whole("steps", steps, 0, 1 << 62), batch, 2 * rule.radius, dtype.itemsize, dsps=0)

    if max(batch, shape[0]) >= 1 << 24:
        raise ValueError(f"u has the shape {u.shape}; a batch and the outermost axis must be under 2**24")

    def blanks(design: Design) -> tuple[Any, ...]:
        return [hr.like((1,) * (dims + 1), dtype)] * design.banks, weights, 0, 0, WHOLE, WHOLE

    constants = {"element": element_of(dtype), "dims": dims, "rule": rule}
    kernel, design = Fitter(stencil, constants, work, blanks, settings).fit()
    layout = design.layout(work)
    stripes: Any = [hr.like(layout.stripe_shape, dtype)] * design.banks
    if isinstance(u, np.ndarray) and not estimate:
        stripes = layout.scatter(u, dtype)
    arguments = stripes, weights, layout.across.size, work.steps, layout.across.seams, layout.down.seams
    if estimate:
        return StencilRun(kernel.estimate(*arguments), None, design, design.cycles(work))
    run = kernel.simulate(*arguments)
    return StencilRun(run, layout.gather(stripes, u.shape), design, design.cycles(work))
