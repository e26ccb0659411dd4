"""Which cells of a nest gain from a task of their own, and which may have one."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Container
from functools import cached_property
from itertools import combinations

from headrace.hardware.significance import is_straight
from headrace.ir import nodes as ir
from headrace.ir.affine import Affine
from headrace.ir.build import TRUE
from headrace.ir.dependence import carried_by_arrays
from headrace.ir.liveness import exposed
from headrace.ir.polynomials import ONE, ZERO, Poly
from headrace.ir.ranges import ranges
from headrace.ir.subscripts import subscripts
from headrace.ir.walk import assigned, statements, variables
from headrace.passes.flattening import can_merge
from headrace.passes.indices import differ_by_constants, slope
from headrace.passes.memory.cells import Cell, Survey
from headrace.passes.memory.clipping import limits
from headrace.passes.memory.movers import whole_rows
from headrace.passes.memory.sharing import Sharing
from headrace.passes.options import Options
from headrace.passes.outlining import Outliner
from headrace.passes.unrolling import exact_trips, most_trips

LEAST_TRIPS = 64
"""A nest with fewer iterations ends before tasks could pay for their own latency."""

LONG_ROW = 1024
"""The iterations of a row that hides the stall at its end."""

ROWS = "each row waits for it"


class Choices:
    def __init__(self, outliner: Outliner, sharing: Sharing, nest: ir.Loop, options: Options) -> None:
        self.outliner, self.sharing, self.nest, self.options = outliner, sharing, nest, options
        self.real = real = outliner.real
        self.program, self.function = outliner.program, outliner.function
        survey = Survey(nest)
        self.cells = [cell for cell in survey.cells if any(use.statement in real for use in cell.uses)]
        self._unmoved = [*survey.others, *(u for c in survey.cells if c not in self.cells for u in c.uses)]
        self._places = Counter(cell.array for cell in self.cells)
        self._places.update(use.array for use in self._unmoved if use.statement in real)
        self.written = {cell.array for cell in survey.cells if cell.is_written}
        self.written.update(use.array for use in survey.others if use.is_write)

    # Gain

    @cached_property
    def costs(self) -> dict[Cell, str]:
        """The cells that hold the nest back, each with the reason."""
        return {cell: why for cell in self.cells if (why := self._cost(cell)) and self._is_long(cell)}

    def chosen(self) -> dict[Cell, str]:
        """Rows gain only if nothing else in them waits."""
        movable = {cell: why for cell, why in self.costs.items() if not self.obstacle(cell)}
        stuck = [use.statement for cell in self.costs if cell not in movable for use in cell.uses]
        stuck += [use.statement for use in self._unmoved if use.statement in self.real]
        return {
            cell: why
            for cell, why in movable.items()
            if why != ROWS or set(statements(cell.home.body)).isdisjoint(stuck)
        }

    def stays(self, array: ir.Array, moved: Container[Cell]) -> bool:
        """Whether the task that computes still needs a port onto the array."""
        left = (cell for cell in self.cells if cell not in moved or cell.echoes)
        return array in {cell.array for cell in left} | {use.array for use in self._unmoved}

    def _cost(self, cell: Cell) -> str | None:
        is_innermost = is_straight(cell.home.body, self.real) or bool(cell.home.hints.ii)
        if not is_innermost:
            return "the outer loop waits for it" if self._stalls_outer_loop(cell) else None
        if cell.direction and not self._has_slow_recurrence(cell.home):
            if cell.direction < 0:
                return None if self._has_short_merged_rows(cell) else "its addresses fall"
            if not cell.is_certain:
                return "it stands under a condition"
            streams = [other for other in self.cells if (other.array, other.home) == (cell.array, cell.home)]
            if len(streams) > 1 and not _share_one_port(streams):
                return "the loop has several streams of it"
        return ROWS if self._rows_wait(cell) else None

    def _stalls_outer_loop(self, cell: Cell) -> bool:
        is_updated = cell.is_written and not all(use.is_write for use in cell.uses)
        is_plain = cell.direction > 0 and all(use.statement in cell.home.body for use in cell.uses)
        return is_updated or not is_plain or self._places[cell.array] > 1

    def _has_slow_recurrence(self, loop: ir.Loop) -> bool:
        """A float that comes round takes longer than an access outside a burst does."""
        carried = exposed(loop) & assigned(loop.body)
        return not self.options.reassociate and any(variable.type.is_float for variable in carried)

    def _rows_wait(self, cell: Cell) -> bool:
        """Whether each run of the home starts with a request, where a task's loops would be one pipeline."""
        loops = cell.loops
        if len(loops) < 2 or loops[-2].counter in variables(*cell.path[-1].steering):
            return False
        if self._is_merged(cell) and not any(other.home is loops[-2] for other in self.cells):
            return self._rows_could_join(cell)
        is_updated = cell.is_written and not all(use.is_write for use in cell.uses)
        return is_updated or self._places[cell.array] > 1 or not self._continues(cell)

    def _is_merged(self, cell: Cell) -> bool:
        """Whether the home and the loop round it would be one pipeline as they stand."""
        *outer, home = cell.loops
        if not outer or home not in outer[-1].body or home.hints.flatten is False:
            return False
        return can_merge(outer[-1], [home], self.real)

    def _has_short_merged_rows(self, cell: Cell) -> bool:
        """A reversed block waits for memory, which costs a short row more than its single requests do."""
        trips = most_trips(cell.home, ranges(self.program, self.function))
        return trips is not None and trips <= LEAST_TRIPS and self._is_merged(cell)

    def _rows_could_join(self, cell: Cell) -> bool:
        """One pipeline still stalls for each row that it stores. A task can ask if the rows are whole."""
        is_stored = cell.is_certain and all(use.is_write for use in cell.uses)
        if not is_stored or whole_rows(cell, cell.path)[1] == TRUE:
            return False
        return (exact_trips(cell.home) or 0) < LONG_ROW

    def _continues(self, cell: Cell) -> bool:
        """Whether each row starts where the one before it ended, so that one burst serves them all."""
        parent, home = cell.loops[-2:]
        if cell.direction != 1 or home not in parent.body or not cell.is_certain:
            return False
        known = subscripts(self.program, self.function, parent)
        use = cell.uses[0]
        access = next(a for a in known.inside[home] if (a.statement, a.array) == (use.statement, use.array))
        flat = ZERO
        for index, extent in zip(access.indices or (), known.extents(cell.array), strict=True):
            flat = flat.times(extent).plus(index)
        row, counter = known.counters[parent], known.atoms[known.counters[home]]
        length = counter.highs[0].minus(counter.lows[0]).plus(ONE)
        next_row = flat.substituted({row: Poly.atom(row).plus(ONE.scaled(parent.step))})
        return next_row.minus(flat) == length

    def _is_long(self, cell: Cell) -> bool:
        bounds = ranges(self.program, self.function)
        loops = [*cell.loops, *(s for s in statements(cell.home.body) if isinstance(s, ir.Loop))]
        trips = [most_trips(loop, bounds) for loop in loops]
        return None in trips or math.prod(filter(None, trips)) >= LEAST_TRIPS

    # Legality

    def obstacle(self, cell: Cell) -> str | None:
        """Why the cell must stay where it is."""
        array = cell.array
        if self.outliner.shares_bundle(array):
            return "it shares a bundle with another array"
        if self.sharing.is_aliased(self.function, array):
            return "it is written through another port"
        if not cell.is_certain and not (self.sharing.may_touch_own(self.function, array) and limits(cell)):
            return "it is not safe to touch where its condition fails"
        if array in self.written and not self._is_alone(cell):
            return "one iteration may use an element that another writes"
        return None

    def _is_alone(self, cell: Cell) -> bool:
        """Whether reading it early and writing it late changes nothing."""
        rivals = [other for other in self.cells if other.array == cell.array]
        if any(use.array == cell.array for use in self._unmoved):
            return False
        if len(rivals) == 1 and cell.is_certain and all(use.is_write for use in (*cell.uses, *cell.echoes)):
            return True
        if not all(_are_apart(*pair) for pair in combinations(rivals, 2)):
            return False
        if not any(slope(index, cell.home.counter) for index in cell.indices):
            return False
        # A promise covers the accesses that happen, and not those whose conditions fail.
        if not cell.is_certain and any(loop.hints.distances for loop in cell.loops):
            return False
        carried = (
            d for loop in cell.loops[:-1] for d in carried_by_arrays(self.program, self.function, loop)
        )
        return all(dependence.name != cell.array.name for dependence in carried)


def _share_one_port(cells: list[Cell]) -> bool:
    """A port bursts one stream of loads and one of stores, if they are a constant distance apart."""
    kinds = sorted(sorted({use.is_write for use in (*cell.uses, *cell.echoes)}) for cell in cells)
    if kinds != [[False], [True]] or not all(cell.is_certain and cell.direction > 0 for cell in cells):
        return False
    return differ_by_constants(*(cell.indices for cell in cells))


def _are_apart(one: Cell, other: Cell) -> bool:
    """Whether two cells never meet in one run of their home."""
    if one.home is not other.home or one.echoes or other.echoes:
        return False
    start, stop = map(Affine.of, one.path[-1].steering)
    for first, second in zip(one.indices, other.indices, strict=True):
        growth, gap = slope(first, one.home.counter), Affine.of(first) - Affine.of(second)
        if growth is None or growth != slope(second, one.home.counter):
            continue
        width = (stop - start) * (abs(growth) * (1 if one.home.step > 0 else -1)) if growth else Affine({}, 1)
        if any(not (rest := side - width).terms and rest.constant >= 0 for side in (gap, gap * -1)):
            return True
    return False
