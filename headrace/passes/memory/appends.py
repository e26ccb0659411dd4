"""Stores through a running index, as in `y[count] = v; count += 1`.

A burst must know its length when it starts. So the values wait in a deep stream, and a second stream says
when a whole block of them is there, or how many are left at the end.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from headrace.ir import nodes as ir
from headrace.ir.affine import Affine
from headrace.ir.build import op
from headrace.ir.types import I64
from headrace.ir.walk import assigned, bodies, breaks, loads, statements, targets, variables
from headrace.passes.code import Code
from headrace.passes.faults import index_checks
from headrace.passes.memory.elements import Use, uses
from headrace.passes.memory.movers import BLOCK
from headrace.passes.outlining import Outliner, Part


class Append(NamedTuple):
    """Stores that fill consecutive elements."""

    stores: list[ir.Store]
    first: tuple[ir.Expr, ...]  # the indices of the first, from the values before the nest


def appends(nest: ir.Loop) -> Iterator[Append]:
    """Those that do not burst as they stand."""
    by_array: dict[ir.Array, list[Use]] = defaultdict(list)
    for statement in statements(nest.body):
        for use in uses(statement):
            by_array[use.array].append(use)
    changing = assigned([nest])
    for found in by_array.values():
        stores = [use.statement for use in found if use.is_write and isinstance(use.statement, ir.Store)]
        if len(stores) < len(found):
            continue
        *rows, column = stores[0].indices
        moving = variables(column) & changing
        is_plain = len(stores) == 1 and stores[0] in nest.body and nest.stop and not breaks(nest.body)
        if len(moving) != 1 or is_plain or loads(*rows, column) or variables(*rows) & changing:
            continue
        start = _Run(moving.pop(), stores).start(nest)
        if start is not None and all(store.indices[:-1] == tuple(rows) for store in stores):
            yield Append(stores, (*rows, start.expr(nest.loc)))


class _Run:
    """Checks that the count moves on by one for each store, on every path."""

    def __init__(self, count: ir.Var, stores: list[ir.Store]) -> None:
        self.count, self.stores = count, set(stores)
        self.atom = op("cast", count, loc=stores[0].loc, result=I64)
        self.starts: list[Affine] = []

    def start(self, nest: ir.Loop) -> Affine | None:
        if not (self.count.type.is_signed and self._is_in_step((nest,))):
            return None
        start, rest = self.starts[0], self.starts[0].without(self.atom)
        # A narrow count that wraps must give an index that faults.
        is_simple = self.count not in variables(*rest.terms) if self.count.type == I64 else rest == Affine()
        is_agreed = all(other == start for other in self.starts)
        return start if is_simple and is_agreed and start.coefficient(self.atom) == 1 else None

    def _is_in_step(self, body: ir.Body) -> bool:
        ahead = 0  # the stores so far, less the steps of the count
        for statement in body:
            if isinstance(statement, ir.Store) and statement in self.stores:
                self.starts.append(Affine.of(statement.indices[-1]) - Affine({}, ahead))
                ahead += 1
            elif self.count in targets(statement):
                step = self._step(statement)
                if step is None:
                    return False
                ahead -= step
            elif self._matters(statement) and (ahead or not all(map(self._is_in_step, bodies(statement)))):
                return False
        return ahead == 0

    def _step(self, statement: ir.Stmt) -> int | None:
        value = statement.value if isinstance(statement, ir.Assign) else None
        if isinstance(value, ir.Op) and value.name == "add":
            for count, step in (value.operands, value.operands[::-1]):
                if count == self.count and isinstance(step, ir.Const):
                    return int(step.value)
        return None

    def _matters(self, statement: ir.Stmt) -> bool:
        inside = statements([statement])
        return breaks([statement]) or any(s in self.stores or self.count in targets(s) for s in inside)


class Appender:
    """The pieces that take the place of one `Append`."""

    def __init__(self, append: Append, outliner: Outliner) -> None:
        self.append, self.array = append, append.stores[0].array
        self.code = Code(outliner.scope, append.stores[0].loc)
        self.values = outliner.stream(f"{self.array.name}_out", self.array.element, depth=2 * BLOCK)
        self.sizes = outliner.stream(f"{self.array.name}_sizes", I64)
        self.waiting = self.code.var(f"{self.array.name}_waiting")

    def reset(self) -> ir.Stmt:
        return self.code.assign(self.waiting, 0)

    def flush(self) -> ir.Stmt:
        return self.code.put(self.sizes, self.waiting)

    def instead_of(self, store: ir.Store) -> ir.Body:
        code = Code(self.code.scope, store.loc)
        return (
            *index_checks(self.array, store.indices, store.loc),
            code.put(self.values, store.value),
            code.assign(self.waiting, code.op("add", self.waiting, 1)),
            *code.when(code.op("eq", self.waiting, BLOCK), [self.flush(), self.reset()]),
        )

    def storer(self) -> Part:
        code, (*rows, first) = self.code, self.append.first
        at, size, block, offset = map(code.var, ("at", "size", "block", "offset"))
        value = code.var("value", self.array.element)
        move = (
            code.get(self.values, value),
            code.store(self.array, (*rows, code.op("add", at, offset)), value),
        )
        each = (
            code.get(self.sizes, size),
            code.loop(offset, size, move),
            code.assign(at, code.op("add", at, size)),
            code.leave_if(code.op("lt", size, BLOCK)),
        )
        body = code.assign(at, first), code.loop(block, None, each)
        return Part(f"store_{self.array.name}", body, (), race_free=True)
