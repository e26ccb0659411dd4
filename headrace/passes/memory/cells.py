"""The off-chip elements of a loop nest whose addresses another task could work out for itself."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from headrace.ir import nodes as ir
from headrace.ir.affine import Affine
from headrace.ir.build import op
from headrace.ir.walk import assigned, breaks, subexpressions, substitute, targets, variables
from headrace.passes.faults import is_steady
from headrace.passes.indices import slope
from headrace.passes.memory.elements import Use, uses

_MOST_OPERATORS = 64  # in an expression that stands for a variable; chains of them could double each time


class Level(NamedTuple):
    """A loop or one side of a branch, and what steers it: the bounds, or the condition for that side.

    These read only the counters of outer levels, and variables that the nest does not change.
    """

    statement: ir.Loop | ir.If
    steering: tuple[ir.Expr, ...]


Path = tuple[Level, ...]


@dataclass(eq=False)
class Cell:
    """One element for each iteration of its home, which is the innermost loop that its indices follow."""

    array: ir.Array
    indices: tuple[ir.Expr, ...]  # in the terms that `path` uses
    path: Path  # from the nest's outermost loop to the home
    uses: list[Use] = field(default_factory=list)
    echoes: list[Use] = field(default_factory=list)  # loads of what it was in the iteration before

    @property
    def home(self) -> ir.Loop:
        return self.loops[-1]

    @property
    def loops(self) -> list[ir.Loop]:
        return [level.statement for level in self.path if isinstance(level.statement, ir.Loop)]

    @property
    def is_written(self) -> bool:
        return any(use.is_write for use in self.uses)

    @property
    def is_certain(self) -> bool:
        return _always_runs(self.home.body, {use.statement for use in self.uses})

    @property
    def direction(self) -> int:
        """1 if it moves up through adjacent elements, -1 if down, and otherwise 0."""
        *rows, column = self.indices
        step = (slope(column, self.home.counter) or 0) * self.home.step
        return step if abs(step) == 1 and self.home.counter not in variables(*rows) else 0


def _always_runs(body: ir.Body, wanted: set[ir.Stmt]) -> bool:
    return any(
        statement in wanted
        or (
            isinstance(statement, ir.If)
            and _always_runs(statement.then, wanted)
            and _always_runs(statement.otherwise, wanted)
        )
        for statement in body
    )


class Survey:
    """Sorts a nest's off-chip accesses into `cells` and `others`."""

    def __init__(self, nest: ir.Loop) -> None:
        self.others: list[Use] = []
        self._cells: dict[tuple[ir.Array, ir.Loop, tuple[ir.Expr, ...]], Cell] = {}
        self._changing = assigned([nest])
        self._values: dict[ir.Var, ir.Expr] = {}  # of the changing variables, where they are known
        self._body((nest,), (), is_open=True)
        self.cells = _with_echoes(list(self._cells.values()))

    def _resolved(self, exprs: Sequence[ir.Expr | None]) -> tuple[ir.Expr, ...] | None:
        """The same values from counters and unchanging variables, where they cannot fault."""
        found = []
        for expr in exprs:
            if expr is None or not (variables(expr) & self._changing) <= self._values.keys():
                return None
            found.append(substitute(expr, self._values))
            if len(list(subexpressions(found[-1]))) > _MOST_OPERATORS or not is_steady(found[-1]):
                return None
        return tuple(found)

    def _body(self, body: ir.Body, path: Path, *, is_open: bool) -> None:
        """`is_open` says that `path` holds every level round the body, so that it may grow."""
        for statement in body:
            for use in uses(statement):
                self._place(use, path)
            if isinstance(statement, ir.Loop):
                self._loop(statement, path, is_open)
            elif isinstance(statement, ir.If):
                self._branch(statement, path, is_open)
            else:
                value = self._resolved([statement.value]) if isinstance(statement, ir.Assign) else None
                self._forget(set(targets(statement)))
                self._values.update(zip(targets(statement), value or (), strict=False))

    def _forget(self, changed: set[ir.Var]) -> None:
        for variable in changed:
            self._values.pop(variable, None)

    def _loop(self, loop: ir.Loop, path: Path, is_open: bool) -> None:
        bounds = self._resolved([loop.start, loop.stop])
        changed = assigned([loop])
        self._forget(changed)
        if is_open and bounds and loop.hints.unroll == 1 and not breaks(loop.body):
            self._values[loop.counter] = loop.counter
            unrolls = bool(loop.hints.ii or loop.hints.pipeline)
            self._body(loop.body, (*path, Level(loop, bounds)), is_open=not unrolls)
        else:
            self._body(loop.body, path, is_open=False)
        self._forget(changed)

    def _branch(self, branch: ir.If, path: Path, is_open: bool) -> None:
        known = self._resolved([branch.condition]) if is_open else None
        before = self._values
        for side, is_else in ((branch.then, False), (branch.otherwise, True)):
            self._values = dict(before)
            if known:
                condition = op("not", *known, loc=branch.loc) if is_else else known[0]
                self._body(side, (*path, Level(branch, (condition,))), is_open=True)
            else:
                self._body(side, path, is_open=False)
        self._values = before
        self._forget(assigned([branch]))

    def _place(self, use: Use, path: Path) -> None:
        indices = self._resolved(use.indices) or ()
        steering = variables(*indices)
        for depth in reversed(range(len(path))):
            home = path[depth].statement
            if isinstance(home, ir.Loop) and home.counter in steering:
                indices = tuple(_canonical(index, use) for index in indices)
                cell = Cell(use.array, indices, path[: depth + 1])
                self._cells.setdefault((use.array, home, indices), cell).uses.append(use)
                return
        self.others.append(use)


def _canonical(index: ir.Expr, use: Use) -> ir.Expr:
    linear = Affine.of(index)
    terms = sorted(linear.terms.items(), key=lambda term: sorted(var.name for var in variables(term[0])))
    return Affine(dict(terms), linear.constant).expr(use.loc)


def _with_echoes(cells: list[Cell]) -> list[Cell]:
    """Joins `y[i - 1]` to a `y[i]` that is written, since a register can carry it."""
    for cell in [cell for cell in cells if cell.is_written and cell.direction and cell.is_certain]:
        for other in cells:
            is_rival = (other.array, other.home) == (cell.array, cell.home) and not other.is_written
            if is_rival and other.is_certain and _is_one_behind(other, cell):
                joined = replace(cell, echoes=other.uses)
                cells = [joined if each is cell else each for each in cells if each is not other]
                break
    return cells


def _is_one_behind(other: Cell, cell: Cell) -> bool:
    gap = Affine.of(cell.indices[-1]) - Affine.of(other.indices[-1])
    return other.indices[:-1] == cell.indices[:-1] and gap == Affine({}, cell.direction)
