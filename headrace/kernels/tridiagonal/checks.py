"""Finds, on the host, the systems whose x is no solution.

The device tells only whether a pivot was exactly zero. Rounding can leave a tiny one in its place. Then
either the matrix is singular, or the method has lost the digits of x, which its residual shows.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from headrace.kernels.tridiagonal.device.pivots import mark_singular

_PIECE = 1 << 16  # elements that are checked at a time, so that the temporaries stay in cache
_MARGIN = 16  # roundings, within which a diagonal counts as equal to the rest of its row


class Breakdown(NamedTuple):
    cause: str
    system: int | None  # counted over the other axes


def breakdown(meshes: Sequence[NDArray[Any]], x: NDArray[Any], met_zero: bool) -> Breakdown | None:
    """The meshes go by outer, length and inner. A system with a NaN or an infinity in it may give them."""
    with np.errstate(all="ignore"):
        if (met_zero or not np.isfinite(x).all()) and (found := _not_finite(meshes, x, met_zero)):
            return found
        for systems, (a, b, c, d, solution) in _doubtful([*meshes, x]):
            if (wrong := _is_singular(a, b, c)).any():
                return Breakdown("met a zero pivot (to within rounding)", systems[wrong.argmax()])
            if (wrong := _misses(a, b, c, d, solution)).any():
                return Breakdown("lost its accuracy to a nearly zero pivot", systems[wrong.argmax()])
    return None


def _not_finite(meshes: Sequence[NDArray[Any]], x: NDArray[Any], met_zero: bool) -> Breakdown | None:
    a, b, c, d = meshes
    was_finite = np.all([np.isfinite(mesh).all(axis=1) for mesh in (a[:, 1:], b, c[:, :-1], d)], axis=0)
    broken = np.flatnonzero(was_finite & ~np.isfinite(x).all(axis=1))
    if not met_zero and not len(broken):
        return None
    return Breakdown("met a zero pivot" if met_zero else "overflowed", broken[0] if len(broken) else None)


def _doubtful(meshes: Sequence[NDArray[Any]]) -> Iterator[tuple[NDArray[Any], list[NDArray[Any]]]]:
    """The finite systems that are not strictly dominant, some at a time: their numbers, and a row of each."""
    a, b, c, *_ = meshes
    _, length, inner = b.shape
    others = np.zeros_like(b)
    np.abs(a[:, 1:], out=others[:, 1:])
    others[:, :-1] += abs(c[:, :-1])
    others *= 1 + _MARGIN * np.finfo(b.dtype).eps
    doubtful, count = np.flatnonzero((abs(b) <= others).any(axis=1)), max(_PIECE // length, 1)
    for first in range(0, len(doubtful), count):
        systems = doubtful[first : first + count]
        rows = [mesh[systems // inner, :, systems % inner] for mesh in meshes]
        rows[0][:, 0] = rows[2][:, -1] = 0
        is_finite = np.all([np.isfinite(row).all(axis=1) for row in rows], axis=0)
        yield systems[is_finite], [row[is_finite] for row in rows]


def _is_singular(a: NDArray[Any], b: NDArray[Any], c: NDArray[Any]) -> NDArray[np.bool_]:
    marks = np.zeros(len(b), bool)
    mark_singular(a, b, c, marks, float(np.finfo(b.dtype).eps) / 2)
    return marks


def _misses(*rows: NDArray[Any]) -> NDArray[np.bool_]:
    """Whether some equation holds to fewer than half the digits, against its own size and the largest x.

    Nothing grows in a dominant matrix, but cyclic reduction's residual reflects its condition. So there a
    quarter of the digits will do.
    """
    limits = np.finfo(rows[0].dtype)
    a, b, c, d, x = (row.astype(np.float64, copy=False) for row in rows)
    residual = d - a * np.roll(x, 1, axis=1) - b * x - c * np.roll(x, -1, axis=1)
    others, diagonal = abs(a) + abs(c), abs(b)
    is_dominant = (others <= diagonal * (1 + _MARGIN * limits.eps)).all(axis=1)
    error = limits.eps ** np.where(is_dominant, 0.25, 0.5) * abs(x).max(axis=1) + limits.tiny
    return np.asarray((abs(residual) > (others + diagonal) * error[:, None] + limits.tiny).any(axis=1))
