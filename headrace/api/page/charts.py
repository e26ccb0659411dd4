"""Scales, outlines and number formats that the page's charts share."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from headrace.api.display import scaled

_MOST_TICKS, _MOST_TIME_TICKS = 9, 6


def si(value: float, unit: str = "") -> str:
    """Three digits and a prefix, as in `14.4 GB/s`."""
    return scaled(float(f"{value:.3g}"), unit).replace(" u", " µ").strip()


def percent(share: float) -> str:
    if 0 < share < 0.001:
        return "<0.1%"
    return f"{share:.1%}" if 0 < share < 0.0995 else f"{share:,.0%}"


def steps(upper: NDArray[np.float64], lower: NDArray[np.float64] | None = None) -> str:
    """An SVG path round the area between two rows of shares, in a box of one unit a slice by 100."""
    top, bottom = (
        np.rint(100 - 100 * np.clip(row, 0, 1)).astype(int)
        for row in (upper, np.zeros_like(upper) if lower is None else lower)
    )
    if np.array_equal(top, bottom):
        return ""
    forth = "".join(f"H{at}V{top[at]}" for at in np.flatnonzero(np.diff(top)) + 1)
    back = "".join(f"H{at + 1}V{bottom[at]}" for at in np.flatnonzero(np.diff(bottom))[::-1])
    return f"M0 {top[0]}{forth}H{len(top)}V{bottom[-1]}{back}H0Z"


def round_ticks(end: int) -> list[int]:
    """Round numbers from 0, which stop short of `end`."""
    sizes = (digit * 10**power for power in range(20) for digit in (1, 2, 5))
    step = next(size for size in sizes if end <= size * _MOST_TIME_TICKS)
    return [tick for tick in range(0, end, step) if tick <= 0.95 * end]


@dataclass(frozen=True)
class LogScale:
    low: float
    high: float
    start: float  # the pixels of `low` and of `high`
    stop: float

    @staticmethod
    def around(values: Iterable[float], start: float, stop: float, margin: float = 1.5) -> LogScale:
        listed = list(values)
        return LogScale(min(listed) / margin, max(listed) * margin, start, stop)

    def at(self, value: float) -> float:
        share = math.log(max(value, self.low) / self.low) / math.log(self.high / self.low)
        return round(self.start + share * (self.stop - self.start), 1)

    @property
    def ticks(self) -> list[float]:
        powers = range(math.floor(math.log10(self.low)), math.ceil(math.log10(self.high)) + 1)
        for digits in ((1, 1.5, 2, 3, 5, 7), (1, 2, 5), (1,)):
            values = (digit * 10.0**power for power in powers for digit in digits)
            ticks = [value for value in values if self.low <= value <= self.high]
            if len(ticks) <= _MOST_TICKS:
                break
        return ticks[:: math.ceil(len(ticks) / _MOST_TICKS) or 1]


@dataclass(frozen=True)
class Axes:
    x: LogScale
    y: LogScale

    WIDTH, HEIGHT = 520, 310

    @staticmethod
    def around(xs: Iterable[float], ys: Iterable[float], margin: float = 1.5) -> Axes:
        return Axes(
            LogScale.around(xs, 76, Axes.WIDTH - 16, margin),
            LogScale.around(ys, Axes.HEIGHT - 46, 12, margin),
        )

    def path(self, corners: Iterable[tuple[float, float]]) -> str:
        return "M" + "L".join(f"{self.x.at(x)} {self.y.at(y)}" for x, y in corners)
