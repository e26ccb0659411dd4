"""Checks a decoder's arguments, and brings them to a flat batch of moderate numbers."""

from __future__ import annotations

from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from headrace.frontend.language import Like
from headrace.kernels.mimo.design import POINTS, WIDTHS

Numbers: TypeAlias = NDArray[Any]


class Problems(NamedTuple):
    """A batch in complex128. Vector p came through `channels[channel[p]]`."""

    channels: Numbers
    channel: Numbers
    y: Numbers
    points: Numbers  # distinct, and in the caller's order
    places: Numbers  # of those in the constellation
    shape: tuple[int, ...]  # of the batch
    dtype: np.dtype[Any]  # that NumPy would compute in

    @property
    def transmit(self) -> int:
        return int(self.channels.shape[2])

    def only(self, which: Numbers) -> Problems:
        return self._replace(channel=self.channel[which], y=self.y[which], shape=(len(which),))


def _numbers(name: str, value: Any, least_rank: int) -> Numbers:
    if isinstance(value, Like):
        raise TypeError(f"{name} must be an array with values, since they decide how long a search takes")
    try:
        array = np.asarray(value)
    except ValueError as error:
        raise ValueError(f"{name} is no array: {error}") from None
    if array.dtype.kind not in "biufc":
        raise TypeError(f"{name} must hold numbers, not {array.dtype}")
    if array.ndim < least_rank:
        raise ValueError(f"{name} must have {least_rank} or more dimensions, and has shape {array.shape}")
    with np.errstate(over="ignore"):
        is_finite = np.isfinite(array if np.can_cast(array.dtype, complex) else array.astype(complex))
    if not is_finite.all():
        at = np.argwhere(~is_finite)[0].tolist()
        raise ValueError(f"{name} must be finite in float64, and {name}{at} is {array[tuple(at)]!s}")
    return array


def checked_points(constellation: Any) -> Numbers:
    points = _numbers("constellation", constellation, 0)
    if points.ndim != 1 or not points.size:
        raise ValueError(
            f"constellation must be a list of points, such as qam(16), and has shape {points.shape}"
        )
    return points


def _distinct(constellation: Numbers) -> Numbers:
    places = np.sort(np.unique(constellation, return_index=True)[1])
    if len(places) > POINTS[-1]:
        raise ValueError(f"constellation may have up to {POINTS[-1]} points, and has {len(places):,}")
    return places


def checked(h: Any, y: Any, constellation: Any) -> Problems:
    h, y, constellation = _numbers("h", h, 2), _numbers("y", y, 1), checked_points(constellation)
    receive, transmit = h.shape[-2:]
    if y.shape[-1] != receive:
        raise ValueError(
            f"the last axis of y must have an element for each of the {receive} rows of h, "
            f"and their shapes are {y.shape} and {h.shape}"
        )
    if not receive or not 1 <= transmit <= WIDTHS[-1]:
        raise ValueError(
            f"h must have a row or more, and 1 to {WIDTHS[-1]} columns (transmit antennas), "
            f"and has shape {h.shape}"
        )
    try:
        shape = np.broadcast_shapes(h.shape[:-2], y.shape[:-1])
    except ValueError:
        raise ValueError(
            f"the batches of h and y do not broadcast: {h.shape[:-2]} and {y.shape[:-1]}"
        ) from None
    channels, places = h.reshape(-1, receive, transmit), _distinct(constellation)
    is_single = np.result_type(np.complex64, h, y) == np.complex64
    return Problems(
        channels.astype(complex, copy=False),
        np.broadcast_to(np.arange(len(channels)).reshape(h.shape[:-2]), shape).ravel(),
        np.broadcast_to(y, (*shape, receive)).reshape(-1, receive).astype(complex, copy=False),
        constellation[places].astype(complex),
        places,
        shape,
        np.dtype(np.complex64 if is_single else np.complex128),
    )


def _exponent(values: Numbers, axis: Any = None) -> Numbers:
    """Of the largest part. That of zeros is below any other."""
    largest = np.maximum(abs(values.real), abs(values.imag)).max(axis)
    return np.where(largest > 0, np.frexp(largest)[1], -(1 << 14))


def _shifted(values: Numbers, exponent: Numbers) -> Numbers:
    return np.asarray(np.ldexp(values.real, exponent) + 1j * np.ldexp(values.imag, exponent))


def scaled(problems: Problems, part: Any) -> tuple[Numbers, Numbers, Numbers, Numbers]:
    """h, y and the points of a part of the batch, with no square near overflow or underflow.

    Powers of two change no digit. The last array has the exponent by which each residual was scaled down.
    """
    h, y, unit = problems.channels[problems.channel[part]], problems.y[part], _exponent(problems.points)
    exponent = np.maximum(_exponent(h, (1, 2)) + unit, _exponent(y, 1))
    h = _shifted(h, (unit - exponent)[:, None, None]) if problems.points.any() else np.zeros_like(h)
    return h, _shifted(y, -exponent[:, None]), _shifted(problems.points, -unit), exponent


def parts(problems: Problems) -> list[slice]:
    """Pieces of the batch that are small enough to stay in the processor's cache."""
    _, receive, transmit = problems.channels.shape
    step = max((1 << 17) // (transmit * max(receive + transmit, len(problems.points))), 1)
    return [slice(start, start + step) for start in range(0, len(problems.y) or 1, step)]


def distances(problems: Problems, chosen: Numbers) -> Numbers:
    """|y - h s|^2, where s has the `chosen` points."""
    result = np.zeros(len(chosen))
    for part in parts(problems):
        h, y, points, exponent = scaled(problems, part)
        with np.errstate(over="ignore", under="ignore"):
            result[part] = np.ldexp(energy(y - times(h, points[chosen[part]])).sum(1), 2 * exponent)
    return result


def energy(values: Numbers) -> Numbers:
    return np.asarray(values.real**2 + values.imag**2)


def times(matrices: Numbers, vectors: Numbers) -> Numbers:
    return np.asarray((matrices @ vectors[..., None])[..., 0])
