"""Moves the off-chip accesses that hold a nest back into tasks that burst."""

from __future__ import annotations

from collections import Counter

from headrace.ir import nodes as ir
from headrace.ir.liveness import live_after
from headrace.ir.ranges import ranges
from headrace.ir.walk import bodies, statements
from headrace.passes.editing import ports
from headrace.passes.memory.appends import Append, appends
from headrace.passes.memory.cells import Cell
from headrace.passes.memory.choosing import LEAST_TRIPS, ROWS, Choices
from headrace.passes.memory.movers import Movers
from headrace.passes.memory.sharing import Sharing
from headrace.passes.memory.splitting import Splitter
from headrace.passes.options import Options
from headrace.passes.outlining import Outliner, outline, substituted
from headrace.passes.unrolling import most_trips

NAME = "decouple"

MOST_STREAMS = 8
"""Of one array in one nest. Each takes a port."""


def run(program: ir.Program, options: Options) -> ir.Program:
    if not options.optimize or not ports(program.top):
        return program
    sharing, spare = Sharing(program), _SparePorts(program, options)

    def change(outliner: Outliner) -> ir.Body:
        body = outliner.function.body
        if not ports(outliner.function):
            return body
        return substituted(body, _Nests(outliner, sharing, spare, options).within(body))

    return outline(program, change)


class _SparePorts:
    def __init__(self, program: ir.Program, options: Options) -> None:
        memories = options.target.device.memories
        self._left = memories[0].ports - len(ports(program.top)) if memories else MOST_STREAMS

    def take(self, count: int) -> bool:
        if count > max(self._left, 0):
            return False
        self._left -= count
        return True


class _Nests:
    def __init__(self, outliner: Outliner, sharing: Sharing, spare: _SparePorts, options: Options) -> None:
        self.outliner, self.sharing, self.spare, self.options = outliner, sharing, spare, options
        self.function = outliner.function

    def within(self, body: ir.Body) -> dict[ir.Stmt, ir.Body]:
        """What takes the place of each nest that gains."""
        changes: dict[ir.Stmt, ir.Body] = {}
        for statement in body:
            if isinstance(statement, ir.Loop):
                changes |= self._loop(statement) if statement in self.outliner.real else {}
            else:
                for inner in bodies(statement):
                    changes |= self.within(inner)
        return changes

    def _loop(self, nest: ir.Loop) -> dict[ir.Stmt, ir.Body]:
        if any(map(_has_own_movement, statements([nest]))):
            return self._row_results(nest) or self.within(nest.body)
        choices = Choices(self.outliner, self.sharing, nest, self.options)
        cells, appended = choices.chosen(), self._appends(nest)
        stuck = {cell: why for cell, why in choices.costs.items() if cell not in cells and why != ROWS}
        # An inner loop may be free to move what the whole nest may not.
        if (stuck or not (cells or appended)) and (inner := self.within(nest.body)):
            return inner
        for cell, why in stuck.items():
            self._refuse(cell, why, choices.obstacle(cell))
        if not (cells or appended):
            return {}
        if cells and (source := _only_stores(self.function, nest, next(iter(cells)))):
            cell = next(iter(cells))
            return {
                nest: Movers(cell, cell.path, cell.array, self.outliner.scope).straight(source, stores=True)
            }
        if obstacle := self.outliner.obstacle(nest):
            self.options.remarks.not_done(nest.loc, NAME, f"its accesses stay in the loop, since {obstacle}")
            return {}
        cells = self._with_ports(cells, choices)
        for cell, why in cells.items():
            self.options.remarks.done(
                cell.home.loc, NAME, f"moves `{cell.array.name}` in a task, since {why}"
            )
        for append in appended:
            self.options.remarks.done(nest.loc, NAME, f"appends to `{append.stores[0].array.name}` in bursts")
        if not (cells or appended):
            return {}
        kept = [cell.array for cell in cells if choices.stays(cell.array, cells)]
        return {nest: Splitter(self.outliner, nest, kept).region(list(cells), appended)}

    def _row_results(self, nest: ir.Loop) -> dict[ir.Stmt, ir.Body]:
        """Once vectorised rows are one pipeline, a store for each row would freeze it until its response."""
        inner = [s for s in statements([nest]) if _has_own_movement(s)]
        if not all(isinstance(s, ir.Loop) and s.hints.vectorize > 1 and s in nest.body for s in inner):
            return {}
        choices = Choices(self.outliner, self.sharing, nest, self.options)
        stored = (cell for cell in choices.cells if cell.home is nest and cell.is_written and cell.direction)
        movable = {cell: ROWS for cell in stored if not choices.obstacle(cell)}
        cells = {} if len(inner) > 1 or self.outliner.obstacle(nest) else self._with_ports(movable, choices)
        for cell in cells:
            self.options.remarks.done(nest.loc, NAME, f"moves `{cell.array.name}` in a task, since {ROWS}")
        kept = [cell.array for cell in cells if choices.stays(cell.array, cells)]
        return {nest: Splitter(self.outliner, nest, kept).region(list(cells), [])} if cells else {}

    def _refuse(self, cell: Cell, cost: str, obstacle: str | None) -> None:
        why = f"`{cell.array.name}` is slow, since {cost}, but {obstacle}"
        self.options.remarks.not_done(cell.home.loc, NAME, why)

    def _appends(self, nest: ir.Loop) -> list[Append]:
        found = [
            append
            for append in appends(nest)
            if not self.outliner.shares_bundle(append.stores[0].array)
            and not self.sharing.is_aliased(self.function, append.stores[0].array)
        ]
        loops = [statement for statement in statements([nest]) if isinstance(statement, ir.Loop)]
        if not found or any(loop.hints.unroll != 1 for loop in loops):
            return []
        trips = most_trips(nest, ranges(self.outliner.program, self.function))
        return found if len(loops) > 1 or trips is None or trips >= LEAST_TRIPS else []

    def _with_ports(self, cells: dict[Cell, str], choices: Choices) -> dict[Cell, str]:
        """Those of the arrays for whose further streams the device has ports."""
        copies = self.sharing.instances[self.function.name]
        refused = set()
        for array, count in Counter(cell.array for cell in cells).items():
            further = count - 1 + choices.stays(array, cells)
            if count > MOST_STREAMS or not self.spare.take(further * copies):
                refused.add(array)
        for cell, why in cells.items():
            if cell.array in refused:
                self._refuse(cell, why, "it would take too many ports")
        return {cell: why for cell, why in cells.items() if cell.array not in refused}


def _has_own_movement(statement: ir.Stmt) -> bool:
    """Tasks have ports of their own, and a vectorised loop bursts whole words whatever its conditions."""
    if isinstance(statement, ir.Loop):
        return statement.hints.vectorize > 1 or bool(statement.hints.words)
    return isinstance(statement, ir.Region)


def _only_stores(function: ir.Function, nest: ir.Loop, cell: Cell) -> ir.Stream | None:
    """The stream that a nest copies to the cell, if it does nothing else and so needs no further task."""
    match [statement for statement in statements([nest]) if statement not in cell.loops]:
        case [ir.Get(ok=None) as get, ir.Store() as store] if get.targets == (store.value,):
            is_plain = cell.direction > 0 and cell.home.body == (get, store)
            return get.stream if is_plain and store.value not in live_after(function)[nest] else None
    return None
