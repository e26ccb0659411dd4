"""Constellations and random links, for trying a decoder."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from headrace.kernels.hosting import real, whole
from headrace.kernels.mimo.problems import Numbers, checked_points, energy, times


def qam(order: int) -> Numbers:
    """Square QAM of unit mean energy. The indices of neighbouring points differ in one bit."""
    side = math.isqrt(whole("order", order, 4, 1 << 16))
    if side * side != order or side & side - 1:
        raise ValueError(f"order must be a power of 4, not {order}")
    steps = np.arange(side)
    levels = np.argsort(steps ^ steps >> 1) * 2.0 - (side - 1)
    points = (levels[:, None] + 1j * levels).ravel()
    return np.asarray(points / np.sqrt(energy(points).mean()))


def rayleigh(
    count: int, receive: int, transmit: int, constellation: Any, snr_db: float, seed: Any = None
) -> tuple[Numbers, Numbers, Numbers]:
    """h, y and the indices that were sent, for `count` channels whose gains have unit variance.

    The SNR is that of each receive antenna, so the noise has variance transmit * mean energy / SNR.
    """
    random, points = np.random.default_rng(seed), checked_points(constellation).astype(complex)
    snr_db = real("snr_db", snr_db, np.dtype(float))
    if not snr_db > -np.inf:
        raise ValueError(f"snr_db must be finite, or inf for no noise, and is {snr_db}")
    count, receive, transmit = whole("count", count), whole("receive", receive), whole("transmit", transmit)

    def normal(*shape: int) -> Numbers:
        return np.asarray(random.normal(scale=0.5**0.5, size=(*shape, 2)) @ np.array([1, 1j]))

    h, sent = normal(count, receive, transmit), random.integers(len(points), size=(count, transmit))
    deviation = np.sqrt(transmit * energy(points).mean() / 10 ** (snr_db / 10))
    return h, times(h, points[sent]) + deviation * normal(count, receive), sent
