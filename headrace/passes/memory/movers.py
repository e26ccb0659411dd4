"""The tasks that move a cell's elements between memory and a stream, in rising bursts."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from headrace.ir import nodes as ir
from headrace.ir.affine import Affine
from headrace.ir.build import FALSE, TRUE, const, op, trip_count
from headrace.ir.walk import substitute, variables
from headrace.passes.code import Code
from headrace.passes.editing import Scope
from headrace.passes.indices import slope
from headrace.passes.memory.cells import Cell, Level, Path
from headrace.passes.renaming import with_new_counters

BLOCK = 2048
"""The elements of a burst whose order is reversed. Each block waits for memory once, for up to 140 cycles."""


class Movers:
    def __init__(self, cell: Cell, path: Path, port: ir.Array, scope: Scope) -> None:
        self.cell, self.path, self.port = cell, path, port
        self.code = Code(scope, cell.uses[0].loc)

    def straight(self, stream: ir.Stream, *, stores: bool) -> ir.Body:
        """Visits the elements in the nest's own order."""
        general = self._nest(self.path, self._move(stream, self.cell.indices, stores))
        path, is_whole = whole_rows(self.cell, self.path)
        if is_whole == TRUE:
            return general
        whole = self._nest(path, self._move(stream, self.cell.indices, stores))
        return (ir.If(is_whole, with_new_counters(whole, self.code.names), general, self.code.loc),)

    def by_blocks(self, stream: ir.Stream, *, stores: bool) -> ir.Body:
        """Visits a falling row from its top block to its bottom one, and each block upwards."""
        done, size, offset = map(self.code.var, ("done", "size", "offset"))
        *rows, column = self.cell.indices
        top = Affine.of(substitute(column, {self.cell.home.counter: self.path[-1].steering[0]}))
        index = (top + Affine({done: -1, size: -1, offset: 1}, 1)).expr(self.code.loc)
        return self._blocks(
            done, size, [self._loop(offset, size, self._move(stream, (*rows, index), stores))]
        )

    def reversing(self, source: ir.Stream, target: ir.Stream) -> ir.Body:
        """Passes each of those blocks on backwards, while the next one comes in."""
        code = self.code
        buffer = code.array("blocks", self.port.element, (2, BLOCK))
        done, size, held, side, offset, last = map(
            code.var, ("done", "size", "held", "side", "offset", "offset")
        )
        value, other_side = code.var("value", buffer.element), code.op("xor", side, 1)

        def pass_on(count: ir.Var) -> ir.Body:
            place = Affine({held: 1, count: -1}, -1).expr(code.loc)
            return (code.put(target, code.load(buffer, other_side, place)),)

        take = code.get(source, value), code.store(buffer, (side, offset), value)
        both = (
            *code.when(code.op("lt", offset, size), take),
            *code.when(code.op("lt", offset, held), pass_on(offset)),
        )
        swap = self._loop(offset, code.op("max", size, held), both)
        swap = replace(swap, hints=ir.Hints(distances=((buffer.name, None),)))
        return (
            code.declare(buffer),
            *(code.assign(variable, 0) for variable in (held, side)),
            *self._blocks(done, size, [swap, code.assign(held, size), code.assign(side, other_side)]),
            self._loop(last, held, pass_on(last)),
        )

    def _loop(self, counter: ir.Var, stop: ir.Expr, body: Sequence[ir.Stmt], step: int = 1) -> ir.Loop:
        return ir.Loop(counter, const(0), stop, step, tuple(body), ir.Hints(), self.cell.home.loc)

    def _blocks(self, done: ir.Var, size: ir.Var, body: Sequence[ir.Stmt]) -> ir.Body:
        start, stop = self.path[-1].steering
        trips = trip_count(replace(self.cell.home, start=start, stop=stop))
        rest = self.code.op("min", self.code.op("sub", trips, done), BLOCK)
        blocks = self._loop(done, trips, [self.code.assign(size, rest), *body], BLOCK)
        return self._nest(self.path[:-1], (blocks,))

    def _move(self, stream: ir.Stream, indices: tuple[ir.Expr, ...], stores: bool) -> ir.Body:
        if not stores:
            return (self.code.put(stream, self.code.load(self.port, *indices)),)
        value = self.code.var("value", self.port.element)
        loc = next(use.loc for use in self.cell.uses if use.is_write)
        return ir.Get(stream, (value,), None, loc), ir.Store(self.port, indices, value, loc)

    def _nest(self, path: Path, body: ir.Body) -> ir.Body:
        for old, steering in reversed(path):
            if isinstance(old, ir.If):
                body = (ir.If(steering[0], body, (), old.loc),)
            else:
                body = (replace(old, start=steering[0], stop=steering[1], body=body, hints=ir.Hints()),)
        return body


def whole_rows(cell: Cell, levels: Path) -> tuple[Path, ir.Expr]:
    """The levels with the array's own row length, so that one burst spans them, and when they hold."""
    path = list(levels)
    is_whole: ir.Expr = TRUE
    indices, extents = cell.indices, cell.array.extents
    for back in range(1, min(len(path), len(indices))):
        (outer, _), (loop, steering) = path[-back - 1], path[-back]
        if not (isinstance(outer, ir.Loop) and isinstance(loop, ir.Loop)):
            break
        is_next = (slope(indices[-back - 1], outer.counter) or 0) * outer.step == 1
        is_row = (indices[-back], steering[0], loop.step) == (loop.counter, const(0), 1)
        is_fixed = variables(steering[1]).isdisjoint(loop.counter for loop in cell.loops)
        is_equal = op("eq", steering[1], extents[-back], loc=loop.loc)
        if not (is_next and is_row and is_fixed) or is_equal == FALSE:
            break
        if steering[1] != extents[-back]:
            path[-back] = Level(loop, (const(0), extents[-back]))
            is_whole = op("and", is_whole, is_equal, loc=loop.loc)
    return tuple(path), is_whole
