"""The compile-time parameters of the kernels, and the sizes that they take at run time."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

import headrace as hr
from headrace.kernels.pde.device.job import Job
from headrace.kernels.sizing import URAM_WORDS, pieces, power_above

IN_FLIGHT = 1024  # more words than the pipelines of one time step hold
VOLATILITY_LINES = 60  # that hide the recurrence of a float64 elimination, with its division


def storage_for(capacity: int, device: hr.Device) -> str | None:
    """Of a double buffer."""
    return "uram" if device.uram and 2 * capacity >= URAM_WORDS else None


@dataclass(frozen=True)
class HeatDesign:
    element: Any = hr.f32
    dims: int = 2
    tiled: bool = False
    lanes: int = 2
    chain: int = 1
    units: int = 1
    storage: str | None = None  # of the solver's buffers
    waiting: str | None = None  # of the old values in a chained step
    # The most that a job may ask for.
    slabs: int = 32
    rows: int = 32
    row_words: int = 32
    capacity: int = 1024  # words of a group
    most_lines: int = 512  # that take turns along x
    most_strips: int = 256  # and along y

    @property
    def word(self) -> Any:
        return self.element[self.lanes]

    @property
    def is_double(self) -> bool:
        return bool(np.dtype(self.element) == np.float64)

    @property
    def word_bits(self) -> int:
        return self.lanes * (64 if self.is_double else 32)

    @property
    def lines_along(self) -> int:
        """The rows that hide the recurrence along x, which has a multiply and an add in every lane."""
        return self.lanes * (16 if self.is_double else 11) + 4

    @property
    def lines_across(self) -> int:
        """The words that hide the recurrence along another axis."""
        return 19 if self.is_double else 14

    @property
    def has_row_groups(self) -> bool:
        return self.tiled and self.dims == 2

    @property
    def slab_words(self) -> int:
        return self.row_words * (self.rows if self.dims == 3 else 1)

    @property
    def waiting_words(self) -> int:
        """Each of the solver's five buffers holds a group back."""
        return 5 * self.capacity + IN_FLIGHT

    def job(self, mesh: tuple[int, ...], meshes: int) -> Job:
        """For a unit that has so many meshes. Padding gives the outermost sweep enough lines."""
        slabs, rows, columns = mesh[0], mesh[-2], mesh[-1]
        words, slab_rows = pieces(columns, self.lanes), math.prod(mesh[1:-1])
        if self.tiled:
            words = max(words, pieces(self.lines_across, slab_rows))
        if self.has_row_groups:
            planes, group = self.lines_along, self.lines_along * words
        else:
            planes = max(pieces(self.lines_along, rows), pieces(self.lines_across, words))
            group = planes * rows * words
        count = meshes * slabs * slab_rows * words
        groups = pieces(count, group)
        if groups * group >= 1 << 30:
            raise ValueError(f"u is too large: a unit takes under 2^30 words, and would have {count:,}")
        sizes = columns, words, rows, slabs, slab_rows * words, planes, groups, count, groups * group
        return Job(*map(hr.i32, sizes))

    def sized_for(self, mesh: tuple[int, ...], device: hr.Device) -> HeatDesign:
        """With limits that take this mesh, and others of about its size."""
        job = self.job(mesh, 1)
        rows = 1 if self.has_row_groups else int(job.rows)
        planes, words = int(job.planes), int(job.words)
        row_words = power_above(words, 64 // self.lanes)
        capacity = power_above(planes * rows * words, self.capacity)
        if capacity > URAM_WORDS:
            capacity = pieces(planes * rows * words, URAM_WORDS // 2) * (URAM_WORDS // 2)
        storage = storage_for(capacity, device)
        return replace(
            self,
            storage=storage,
            waiting=storage,
            slabs=power_above(mesh[0], 512) if self.tiled else 0,
            rows=pieces(rows, 32) * 32 if self.dims == 3 else power_above(rows, 32),
            row_words=row_words,
            capacity=capacity,
            most_lines=power_above(planes * rows, 512),
            most_strips=0 if self.has_row_groups else power_above(planes * words, 256),
        )


@dataclass(frozen=True)
class VolatilityDesign:
    units: int = 1
    storage: str | None = None
    # The most that a group of options may have.
    capacity: int = 4096  # points
    variances: int = 128
    width: int = 256  # points of one variance
    lines: int = 256  # points of one price
