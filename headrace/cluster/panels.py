"""LU's arithmetic: factoring a panel, and applying it to the columns on its right."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from headrace.cluster.units import Matrix, Unit, lu_flops


class Panel(NamedTuple):
    """A block column from its diagonal down, factored."""

    factors: Matrix
    pivots: Matrix  # counted from the panel's first row
    inverse: Matrix  # of the unit triangle, with which an FPGA solves. It is empty if no node has one

    def message(self) -> Matrix:
        dtype = self.factors.dtype
        pivot_bits = self.pivots.astype(f"i{dtype.itemsize}").view(dtype)
        return np.concatenate([self.factors.ravel(), pivot_bits, self.inverse.ravel()])

    def swap_rows(self, columns: Matrix) -> None:
        order = np.arange(len(columns))
        for row, other in enumerate(self.pivots.tolist()):
            order[row], order[other] = order[other], order[row]
        moved = np.flatnonzero(order != np.arange(len(columns)))
        columns[moved] = columns[order[moved]]

    def apply(self, unit: Unit, columns: Matrix) -> None:
        """Swaps the rows of `columns`, makes their first ones rows of U, and updates the rest."""
        steps = len(self.pivots)
        self.swap_rows(columns)
        unit.solve(self.factors[:steps, :steps], self.inverse, columns[:steps])
        unit.add_product(-1, self.factors[steps:, :steps], columns[:steps], columns[steps:])


class PanelShape(NamedTuple):
    """What every node knows of a panel without seeing it."""

    rows: int
    columns: int
    has_inverse: bool

    @property
    def steps(self) -> int:
        return min(self.rows, self.columns)

    @property
    def message_size(self) -> int:
        return self.rows * self.columns + self.steps + self.has_inverse * self.steps**2

    @property
    def factor_flops(self) -> float:
        return lu_flops(self.rows, self.columns) + self.has_inverse * self.steps**3

    @property
    def column_flops(self) -> tuple[float, float]:
        """Of applying it to one column on a processor, and on an FPGA, whose solve is a full product."""
        on_fpga = 2.0 * self.rows * self.steps
        return on_fpga - self.steps**2, on_fpga

    def factor(self, unit: Unit, columns: Matrix) -> Panel:
        factors, pivots = unit.factor(columns)
        lower = factors[: self.steps, : self.steps]
        inverse = unit.invert(lower) if self.has_inverse else lower[:0]
        return Panel(factors, pivots, inverse)

    def read(self, message: Matrix) -> Panel:
        factors, pivot_bits, inverse = np.split(message, np.cumsum([self.rows * self.columns, self.steps]))
        pivots = pivot_bits.view(f"i{message.itemsize}")
        return Panel(factors.reshape(self.rows, self.columns), pivots, inverse.reshape(-1, self.steps))
