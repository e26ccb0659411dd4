"""Splits a nest into the tasks that load, the one that computes, and those that store."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

from headrace.ir import nodes as ir
from headrace.ir.affine import Affine
from headrace.ir.build import TRUE, const, op, trip_count
from headrace.ir.liveness import live_before
from headrace.ir.walk import map_expr, statements, substitute, with_bodies, with_expressions
from headrace.passes.faults import index_checks
from headrace.passes.memory.appends import Append, Appender
from headrace.passes.memory.cells import Cell
from headrace.passes.memory.clipping import clipped, limits
from headrace.passes.memory.movers import Movers
from headrace.passes.outlining import Outliner, Part

STORE_SLACK = 32
"""The depth of a stream to a storer, which stalls for a moment whenever a short row ends."""

Element = tuple[ir.Array, tuple[ir.Expr, ...]]


class Splitter:
    """In the task that computes, each cell is a variable."""

    def __init__(self, outliner: Outliner, nest: ir.Loop, kept: Iterable[ir.Array]) -> None:
        """`kept` has the arrays whose own ports stay with the task that computes."""
        self.outliner, self.scope, self.nest = outliner, outliner.scope, nest
        self.loaders: list[Part] = []
        self.storers: list[Part] = []
        self.streams: list[ir.Stream] = []
        self._registers: dict[ir.Stmt, dict[Element, ir.Var]] = defaultdict(dict)
        self._checked: set[ir.Var] = set()  # the registers whose tasks skip what is out of range
        self._homes: dict[ir.Loop, list[tuple[Cell, ir.Var, ir.Var | None]]] = defaultdict(list)
        self._appenders: dict[ir.Stmt, Appender] = {}
        self._ports: Counter[ir.Array] = Counter(set(kept))
        self._has_asserts = any(isinstance(s, ir.Check) and s.is_assert for s in statements(nest.body))

    def region(self, cells: Sequence[Cell], appends: Sequence[Append]) -> ir.Body:
        for cell in cells:
            self._name(cell)
        appenders = [Appender(append, self.outliner) for append in appends]
        for appender in appenders:
            self._appenders.update(dict.fromkeys(appender.append.stores, appender))
            self.streams += [appender.values, appender.sizes]
            self.storers.append(appender.storer())
        body = *(a.reset() for a in appenders), *self._statement(self.nest), *(a.flush() for a in appenders)
        compute = Part(f"{self.outliner.function.name}_compute", body, race_free=True)
        return self.outliner.region(
            [*self.loaders, compute, *self.storers], self.streams, replacing=self.nest
        )

    def _name(self, cell: Cell) -> None:
        array, fresh = cell.array, self.scope.names.fresh
        register = ir.Var(fresh(f"{array.name}_value"), array.element)
        echo = ir.Var(fresh(f"{array.name}_before"), array.element) if cell.echoes else None
        for variable, uses in ((register, cell.uses), (echo or register, cell.echoes)):
            for use in uses:
                self._registers[use.statement][array, use.indices] = variable
        self._homes[cell.home].append((cell, register, echo))
        # A task that runs ahead must not fault before an assert has had its say.
        if not cell.is_certain or (self._has_asserts and limits(cell)):
            self._checked.add(register)

    def _body(self, body: ir.Body) -> ir.Body:
        return tuple(new for old in body for new in self._statement(old))

    def _statement(self, old: ir.Stmt) -> ir.Body:
        before: list[ir.Stmt] = []
        new = with_bodies(old, self._body)
        if old in self._registers:
            new = self._in_registers(new, self._registers[old], before)
        if isinstance(new, ir.Store) and old in self._appenders:
            return *before, *self._appenders[old].instead_of(new)
        if isinstance(old, ir.Loop) and isinstance(new, ir.Loop):
            for cell, register, echo in self._homes.get(old, ()):
                new = replace(new, body=self._connected(new.body, cell, register))
                if echo:
                    before.append(_first_echo(cell, echo))
                    new = replace(new, body=(*new.body, ir.Assign(echo, register, old.loc)))
        return *before, new

    def _in_registers(
        self, statement: ir.Stmt, known: dict[Element, ir.Var], before: list[ir.Stmt]
    ) -> ir.Stmt:
        def held(access: ir.Load | ir.Store) -> ir.Var | None:
            register = known.get((access.array, access.indices))
            if register in self._checked:
                before.extend(index_checks(access.array, access.indices, access.loc))
            return register

        def load(expr: ir.Expr) -> ir.Expr:
            return (held(expr) if isinstance(expr, ir.Load) else None) or expr

        statement = with_expressions(statement, lambda expr: map_expr(expr, load))
        if isinstance(statement, ir.Store) and (register := held(statement)):
            return ir.Assign(register, statement.value, statement.loc)
        return statement

    def _connected(self, body: ir.Body, cell: Cell, register: ir.Var) -> ir.Body:
        """The home's body, between the get and the put that the cell needs."""
        array, loc = cell.array, cell.uses[0].loc
        path, is_inside = (
            clipped(cell, limits(cell) or []) if register in self._checked else (cell.path, TRUE)
        )
        port = self.outliner.port(array, self._ports[array])
        self._ports[array] += 1
        movers = Movers(cell, path, port, self.scope)
        if register in live_before(body, {register} if cell.is_written else set()):
            get = ir.Get(self._moving(movers, stores=False), (register,), None, loc)
            zero = ir.Assign(register, const(0, register.type), loc)
            body = get if is_inside == TRUE else ir.If(is_inside, (get,), (zero,), loc), *body
        if cell.is_written:
            put = ir.Put(self._moving(movers, stores=True), (register,), None, loc)
            body = *body, put if is_inside == TRUE else ir.If(is_inside, (put,), (), loc)
        return body

    def _moving(self, movers: Movers, *, stores: bool) -> ir.Stream:
        """Makes the tasks, and gives the stream that joins them to the one that computes."""
        cell, name = movers.cell, movers.cell.array.name
        verb, way, depth = ("store", "out", STORE_SLACK) if stores else ("load", "in", None)
        near = self.outliner.stream(f"{name}_{way}", cell.array.element, depth=depth)
        self.streams.append(near)
        is_innermost = not any(
            isinstance(s, ir.Loop) and s.hints.unroll == 1 for s in statements(cell.home.body)
        )
        if cell.direction < 0 and is_innermost:
            far = self.outliner.stream(f"{name}_{way}_rising", cell.array.element)
            self.streams.append(far)
            reversing = movers.reversing(near, far) if stores else movers.reversing(far, near)
            bodies = {f"{verb}_{name}": movers.by_blocks(far, stores=stores), f"reverse_{name}": reversing}
        else:
            bodies = {f"{verb}_{name}": movers.straight(near, stores=stores)}
        parts = [Part(task, body, (), race_free=True) for task, body in bodies.items()]
        (self.storers if stores else self.loaders).extend(reversed(parts) if stores else parts)
        return near


def _first_echo(cell: Cell, echo: ir.Var) -> ir.Stmt:
    """Loads the element before the row's first, which no iteration writes."""
    home, loc = cell.home, cell.echoes[0].loc
    *rows, column = cell.indices
    first = Affine.of(substitute(column, {home.counter: cell.path[-1].steering[0]}))
    load = ir.Load(cell.array, (*rows, (first - Affine({}, cell.direction)).expr(loc)), loc)
    return ir.If(op("gt", trip_count(home), const(0), loc=loc), (ir.Assign(echo, load, loc),), (), loc)
