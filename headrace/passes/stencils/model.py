"""What is known of some sweeps once they are recognised."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from headrace.errors import Loc, Note
from headrace.ir import nodes as ir
from headrace.ir.affine import Affine
from headrace.passes.reductions.recognition import Reduction
from headrace.passes.widths import power_above

Offset = tuple[int, ...]


class Refusal(Exception):
    """Why some loops are no stencil. It is `notable` if a user would take them for one."""

    def __init__(
        self, why: str, loc: Loc, remedy: str = "", notes: Sequence[Note] = (), *, notable: bool = True
    ) -> None:
        super().__init__(why)
        self.why, self.loc, self.remedy, self.notes, self.notable = why, loc, remedy, notes, notable


class Span(NamedTuple):
    start: ir.Expr
    stop: ir.Expr


Box = tuple[Span, ...]


@dataclass(frozen=True)
class Grid:
    """An off-chip array seen as a mesh: the point at `x` is the element `array[*fixed, *(origin + x)]`."""

    array: ir.Array
    fixed: tuple[ir.Expr, ...]
    origin: tuple[ir.Expr, ...]

    @property
    def extents(self) -> tuple[ir.Expr, ...]:
        return self.array.extents[len(self.fixed) :]


class Tap(NamedTuple):
    """What a grid holds at an offset from the point, before the sweep. Grids are known by number."""

    grid: int
    offset: Offset


class Touch(NamedTuple):
    """An access that every point makes."""

    tap: Tap
    loc: Loc


@dataclass(eq=False)
class Sweep:
    """One loop nest. Its `body` computes the point at `Step.position`, and touches no grid itself."""

    box: Box
    point: ir.Loop  # the innermost loop over the mesh, in the source
    body: ir.Body = ()
    taps: dict[Tap, ir.Var] = field(default_factory=dict)
    outputs: dict[int, ir.Var] = field(default_factory=dict)  # by grid; each starts as the old value
    overwrites: set[int] = field(default_factory=set)  # the outputs that every point assigns
    touches: list[Touch] = field(default_factory=list)
    state: list[ir.Var] = field(default_factory=list)  # what the points leave in variables
    reductions: list[Reduction] = field(default_factory=list)  # those that its lanes share
    needs: list[ir.Load] = field(default_factory=list)  # the step's constants that every point reads

    @property
    def loc(self) -> Loc:
        return self.point.loc


@dataclass(eq=False)
class Step:
    """Sweeps that run one after another, over meshes of one rank."""

    position: tuple[ir.Var, ...]
    grids: list[Grid]
    sweeps: list[Sweep]
    constants: dict[ir.Var, ir.Load]  # the elements that no point changes, such as weights
    rest: ir.Body  # the source without its points: the checks that they imply, and what stood round them

    @property
    def rank(self) -> int:
        return len(self.position)

    @property
    def lanes(self) -> int:
        """Memory words hold a power of two of elements."""
        return power_above(max(sweep.point.hints.vectorize for sweep in self.sweeps))

    @property
    def taps(self) -> Iterator[Tap]:
        return (tap for sweep in self.sweeps for tap in sweep.taps)

    @property
    def written(self) -> list[int]:
        return sorted({grid for sweep in self.sweeps for grid in sweep.outputs})

    @property
    def outermost_window(self) -> int:
        """The first dimension along which anything is read at an offset, or else the last."""
        return min((d for tap in self.taps for d, by in enumerate(tap.offset) if by), default=self.rank - 1)

    def is_read(self, grid: int) -> bool:
        """Whether its old contents matter, as they do unless all its uses lie where it was just written."""
        box = self.renewed_box(grid)
        uses = ((sweep.box, tap.offset) for sweep in self.sweeps for tap in sweep.taps if tap.grid == grid)
        return box is None or not all(_covers(box, *use) for use in uses)

    def renewed_box(self, grid: int) -> Box | None:
        """What is overwritten before the grid is read, if nothing else of it is ever written."""
        first, *later = (s for s in self.sweeps if grid in s.outputs or any(t.grid == grid for t in s.taps))
        if grid not in first.overwrites or any(tap.grid == grid for tap in first.taps):
            return None
        is_all = all(_covers(first.box, s.box, (0,) * self.rank) for s in later if grid in s.outputs)
        return first.box if is_all else None


def _covers(outer: Box, inner: Box, offset: Offset) -> bool:
    """Whether `inner`, moved by the offset, is sure to lie in `outer`."""
    for (low, high), (start, stop), by in zip(outer, inner, offset, strict=True):
        before, after = Affine.of(start) - Affine.of(low), Affine.of(high) - Affine.of(stop)
        if before.terms or after.terms or before.constant + by < 0 or after.constant - by < 0:
            return False
    return True
