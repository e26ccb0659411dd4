"""The stretched grids of the volatility model, and their finite differences."""

from __future__ import annotations

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]

HIGHEST_PRICE, HIGHEST_VARIANCE = 8.0, 5.0


def price_grid(points: int) -> Floats:
    """In units of the strike, near which it is finest."""
    grid = 1 + np.sinh(np.linspace(np.arcsinh(-5), np.arcsinh(5 * (HIGHEST_PRICE - 1)), points)) / 5
    grid[[0, -1]] = 0, HIGHEST_PRICE
    return grid


def variance_grid(points: int) -> Floats:
    grid = np.sinh(np.linspace(0, np.arcsinh(100 * HIGHEST_VARIANCE), points)) / 100
    grid[-1] = HIGHEST_VARIANCE
    return grid


def derivatives(grid: Floats) -> tuple[Floats, Floats]:
    """Three weights a point for the first, and for the second. At edges, a one-sided first and no second."""
    gaps = np.diff(grid)
    before, after = gaps[:-1], gaps[1:]
    denominators = np.stack([before * (before + after), -before * after, after * (before + after)], axis=1)
    first, second = np.zeros((2, len(grid), 3))
    first[1:-1] = np.stack([-after, before - after, before], axis=1) / denominators
    second[1:-1] = 2 / denominators
    first[0, 1:], first[-1, :2] = np.array([-1, 1]) / gaps[0], np.array([-1, 1]) / gaps[-1]
    return first, second


def squared_gaps(grid: Floats) -> Floats:
    """The gap before each point times the gap after it, and 0 at the edges."""
    gaps = np.diff(grid)
    return np.pad(gaps[:-1] * gaps[1:], 1)


def cubic_weights(grid: Floats, x: Floats) -> tuple[NDArray[np.intp], Floats]:
    """For each x, the four nearest points of the grid and their weights in Lagrange's interpolation."""
    places = np.clip(np.searchsorted(grid, x) - 2, 0, len(grid) - 4)[:, None] + np.arange(4)
    nodes, weights = grid[places], np.ones((len(x), 4))
    for k in range(4):
        for other in set(range(4)) - {k}:
            weights[:, k] *= (x - nodes[:, other]) / (nodes[:, k] - nodes[:, other])
    return places, weights
