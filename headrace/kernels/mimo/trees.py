"""The host's part: turns each problem into a tree that is quick to search and has the same best leaf.

For any weight w >= 0, and E the energy of the strongest point,

    |y - H s|^2 + w n E  =  |[y; 0] - [H; sqrt(w) I] s|^2  +  w sum(E - |s[k]|^2).

The stacked matrix is well conditioned even where H is singular, and no point's deficit, E - |s[k]|^2, is
negative, so partial distances still only grow. The weight, the order of the antennas and the first guess
decide how many nodes a search visits, and never its answer.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from headrace.kernels.mimo.design import Design
from headrace.kernels.mimo.problems import Numbers, Problems, energy, parts, scaled, times

_FIRST_WEIGHT, _LEAST_WEIGHT, _MOST_WEIGHT = 0.02, 1e-10, 1.0  # of a column's mean energy
_LEAST_SLACK = 1e-30


class Trees(NamedTuple):
    """Level k of a tree adds |z[k] - r[k] s|^2 + weight * deficit(s[k]) - floor[k]."""

    r: Numbers
    z: Numbers
    floor: Numbers  # what each level adds at least, whatever the symbols
    weight: Numbers
    order: Numbers  # the antenna of each level
    radius: Numbers  # the distance of a leaf that is known, before the floors are taken off
    size: Numbers  # the norm of the largest values that the levels' sums can reach
    effort: Numbers  # a rough guess at the logarithm of the nodes, usually far too high

    def only(self, which: Numbers) -> Trees:
        return Trees(*(field[which] for field in self))


def _deficits(points: Numbers) -> Numbers:
    return np.asarray(energy(points).max() - energy(points))


def _cancel(h: Numbers, y: Numbers, points: Numbers, weight: Numbers) -> tuple[Numbers, Numbers]:
    """Successive cancellation, the dearest mistake first. Gives each level's antenna, and a guess."""
    count, _, n = h.shape
    each, adjoint = np.arange(count), h.conj().swapaxes(1, 2)
    inverse = np.linalg.inv(adjoint @ h + weight[:, None, None] * np.eye(n))
    x = times(inverse, times(adjoint, y))
    order, guess, is_open = np.zeros((count, n), int), np.zeros((count, n), int), np.ones((count, n), bool)
    penalty = weight[:, None, None] * _deficits(points)
    for level in reversed(range(n)):
        spread = np.where(is_open, inverse.diagonal(0, 1, 2).real, 1)
        costs = energy(x[..., None] - points) / spread[..., None] + penalty
        # Dear children prune well near the root. An antenna that nobody hears only ties, so it goes last.
        safety = np.sort(costs)[..., :2].sum(2) * (1 - weight[:, None] * spread)
        k = order[:, level] = np.where(is_open, np.nan_to_num(safety), -np.inf).argmax(1)
        guess[each, k], is_open[each, k] = costs[each, k].argmin(1), False
        gain = inverse[each, :, k] / spread[each, k, None]
        x -= gain * (x[each, k] - points[guess[each, k]])[:, None]
        inverse -= gain[:, :, None] * inverse[each, k][:, None, :]
    return order, guess


def _plan(h: Numbers, y: Numbers, points: Numbers, known: Numbers | None) -> tuple[Numbers, Numbers, Numbers]:
    """A weight that follows the noise that a first guess leaves, an order, and a better guess."""
    column = energy(h).sum(1).mean(1)
    unit = np.maximum(column, 1e-100)
    first = _cancel(h, y, points, _FIRST_WEIGHT * unit)[1] if known is None else known
    missed = energy(y - times(h, points[first])).sum(1)
    # The factors gave the fewest nodes on Rayleigh channels. Deficits make a large weight pay less.
    signal = 4 * energy(points).mean() + 20 * _deficits(points).mean()
    weight = np.minimum(missed / h.shape[1] / (signal or 1), _MOST_WEIGHT * column)
    order, second = _cancel(h, y, points, np.maximum(weight, _LEAST_WEIGHT * unit))
    is_better = energy(y - times(h, points[second])).sum(1) < missed
    return weight, order, np.take_along_axis(np.where(is_better[:, None], second, first), order, 1)


def _triangle(h: Numbers, y: Numbers, weight: Numbers) -> tuple[Numbers, Numbers]:
    """R with a real diagonal, and z, of the stacked system."""
    n = h.shape[2]
    below = np.sqrt(weight)[:, None, None] * np.eye(n, n + 1)
    both = np.asarray(np.linalg.qr(np.concatenate([np.dstack([h, y]), below], 1), "r"))[:, :n]
    both *= np.where(both.diagonal(0, 1, 2).real < 0, -1, 1)[..., None]  # LAPACK's is real already
    return both[..., :n], both[..., n]


def _effort(diagonal: Numbers, radius: Numbers, points: Numbers) -> Numbers:
    """At the widest depth: the sphere's volume, against that which each node there has to itself."""
    n, cell = diagonal.shape[1], 6 * energy(points).mean() / len(points)
    depths = np.arange(1, n + 1)
    share = np.pi * np.e * radius[:, None, None] / depths[:, None]
    children = np.clip(share / (cell * diagonal[:, None, ::-1] ** 2 + 1e-300), 1, len(points))
    return np.asarray((np.log(children) * np.tri(n)).sum(2).max(1))


def _nearest_children(r: Numbers, z: Numbers, points: Numbers) -> Numbers:
    """The first leaf that a depth-first search reaches."""
    guess = np.zeros(z.shape, int)
    for k in reversed(range(z.shape[1])):
        centre = z[:, k] - (r[:, k, k + 1 :] * points[guess[:, k + 1 :]]).sum(1)
        guess[:, k] = energy(centre[:, None] - r[:, k, k, None] * points).argmin(1)
    return guess


def _reach(r: Numbers, points: Numbers) -> Numbers:
    """How far the symbols above a level can move its residual."""
    return np.asarray(abs(np.triu(r, 1)).sum(2) * abs(points).max())


def _floors(r: Numbers, z: Numbers, weight: Numbers, points: Numbers) -> Numbers:
    gaps = abs(z[..., None] - r.diagonal(0, 1, 2)[..., None] * points) - _reach(r, points)[..., None]
    return np.asarray((np.maximum(gaps, 0) ** 2 + weight[:, None, None] * _deficits(points)).min(2))


def _trees(h: Numbers, y: Numbers, points: Numbers, known: Numbers | None, precondition: bool) -> Trees:
    if precondition:
        with np.errstate(all="ignore"):  # a plan that rounding spoils is only slow
            weight, order, guess = _plan(h, y, points, known)
        r, z = _triangle(np.take_along_axis(h, order[:, None], 2), y, weight)
        floor = _floors(r, z, weight, points)
    else:
        weight, order = np.zeros(len(h)), np.tile(np.arange(h.shape[2]), (len(h), 1))
        r, z = _triangle(h, y, weight)
        floor, guess = np.zeros(z.shape), _nearest_children(r, z, points) if known is None else known
    diagonal = r.diagonal(0, 1, 2).real
    radius = (energy(z - times(r, points[guess])) + weight[:, None] * _deficits(points)[guess]).sum(1)
    size = np.linalg.norm(abs(z) + _reach(r, points) + diagonal * abs(points).max(), axis=1)
    effort = _effort(diagonal, radius - floor.sum(1), points)
    return Trees(r, z, floor, weight, order, radius, size, effort)


def grow(
    problems: Problems, known: Numbers | None = None, *, precondition: bool = True
) -> tuple[Trees, Numbers]:
    """The trees of a batch, and their points, which are scaled and centred. `known` is a first guess.

    Without `precondition` they are the textbook's: no weight, no floors, and the antennas in their own order.
    """
    pieces = []
    for part in parts(problems):
        h, y, points, _ = scaled(problems, part)
        centre = points.mean()
        guess = None if known is None else known[part]
        pieces.append(_trees(h, y - centre * h.sum(2), points - centre, guess, precondition))
    return Trees(*map(np.concatenate, zip(*pieces, strict=True))), points - centre


def slack(trees: Trees, design: Design) -> Numbers:
    """A bound on what the device's rounding does to the difference of two distances inside the sphere.

    A level's residual takes at most 12 roundings, of inputs, products and an adder tree of up to 32 terms.
    Its distance then takes 3 for each level, and 6 more.
    """
    rounding = np.finfo(design.real).eps / 2
    residual = 16 * rounding * trees.size  # with a factor for the two parts of a complex product
    sums = (3 * trees.z.shape[1] + 6) * rounding * trees.radius
    return np.asarray(2 * (2 * np.sqrt(trees.radius) * residual + residual**2 + sums) + _LEAST_SLACK)


def packed(trees: Trees, design: Design) -> Numbers:
    """The kernel's `rows`: one for each level of a problem, and then its heading."""
    count, n = trees.z.shape
    rows, margin = np.zeros((count, n + 1, design.row), design.complex), slack(trees, design)
    rows[:, :n, :n] = np.triu(trees.r, 1)
    rows[:, :n, 0] = trees.z
    rows[:, :n, design.antennas] = trees.r.diagonal(0, 1, 2).real + 1j * trees.floor
    rows[:, n, 0] = trees.weight + 1j * margin
    rows[:, n, 1] = np.maximum(trees.radius - trees.floor.sum(1), 0) + 3 * margin
    return rows.reshape(-1, design.row)


def packed_points(points: Numbers, design: Design) -> Numbers:
    """The kernel's `constellation`: each point, with what it costs as a child."""
    table = np.zeros((design.points, 2), design.complex)
    table[: len(points)] = np.stack([points, _deficits(points)], 1)
    table[len(points) :, 1] = 1j
    return table.ravel()
