"""The parameters of a decoder, and what it tells of each problem."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

import headrace as hr

SEARCHES = "depth-first", "level-queues", "best-first"
WIDTHS = 4, 8, 12, 16, 20, 24, 32
POINTS = 4, 16, 64, 256

FACTS = 7  # the fields of `device.searching.Facts`
SURE, TIED, GAVE_UP = range(3)  # a search's outcome. TIED: another leaf is within rounding of the answer


@dataclass(frozen=True)
class Design:
    search: str = "best-first"
    antennas: int = 4  # the most that transmit
    points: int = 4
    is_double: bool = False
    queue: int = 16
    slots: int = 32
    units: int = 1
    has_uram: bool = True

    @property
    def real(self) -> Any:
        return hr.f64 if self.is_double else hr.f32

    @property
    def complex(self) -> Any:
        return hr.c128 if self.is_double else hr.c64

    @property
    def key(self) -> Any:
        return hr.i64 if self.is_double else hr.i32

    @property
    def far(self) -> Any:
        """The key of infinity."""
        return self.real(np.inf).view(self.key)

    @property
    def row(self) -> int:
        """The complex numbers in a row of a problem, padded to whole words of a port."""
        word = 4 if self.is_double else 8
        return (self.antennas // word + 1) * word

    @property
    def storage(self) -> str | None:
        return "uram" if self.has_uram and self.slots * self.antennas * self.queue >= 2048 else None
