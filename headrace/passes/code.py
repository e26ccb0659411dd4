"""Short ways to write IR, all at one source location."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from headrace.errors import Loc
from headrace.ir import nodes as ir
from headrace.ir.build import FALSE, all_of, const, op
from headrace.ir.names import Names
from headrace.ir.types import I64, OnChip, Partition, Scalar
from headrace.passes.editing import Scope
from headrace.passes.widths import narrowed

Value = ir.Expr | int
PLAIN, UNROLLED, MERGED = ir.Hints(), ir.Hints(unroll="full"), ir.Hints(flatten=True)


def as_expr(value: Value) -> ir.Expr:
    return const(value) if isinstance(value, int) else value


class Expressions:
    """Makes variables and expressions, in which a Python integer stands for a constant."""

    def __init__(self, names: Names, loc: Loc) -> None:
        self.names, self.loc = names, loc

    def var(self, stem: str, scalar: Scalar = I64) -> ir.Var:
        return ir.Var(self.names.fresh(stem), scalar)

    def op(self, name: str, *operands: Value) -> ir.Expr:
        return op(name, *map(as_expr, operands), loc=self.loc)

    def load(self, array: ir.Array, *indices: Value) -> ir.Expr:
        return ir.Load(array, tuple(map(as_expr, indices)), self.loc)

    def all(self, *conditions: ir.Expr) -> ir.Expr:
        return all_of(dict.fromkeys(conditions), self.loc)

    def within(self, value: Value, start: Value, stop: Value) -> ir.Expr:
        return self.all(self.op("ge", value, start), self.op("lt", value, stop))

    def word_of(self, position: Value, lanes: int) -> ir.Expr:
        """Rounds down. `lanes` is a power of two."""
        return self.op("shr", position, lanes.bit_length() - 1)

    def narrowed(self, count: ir.Expr, largest: int) -> ir.Expr:
        return narrowed(count, largest, self.loc)


class Code(Expressions):
    """Gives each statement back, for the caller to arrange. The stencils' `Code` keeps them in order."""

    def __init__(self, scope: Scope, loc: Loc) -> None:
        super().__init__(scope.names, loc)
        self.scope = scope

    def all(self, *conditions: ir.Expr) -> ir.Expr:
        return FALSE if FALSE in conditions else super().all(*conditions)

    def in_range(self, index: ir.Expr, extent: ir.Expr) -> ir.Expr:
        return self.within(index, 0, extent)

    def array(self, stem: str, element: Scalar, shape: Sequence[int], split: Iterable[int] = ()) -> ir.Array:
        """On chip, with a bank for each index of the dimensions in `split`."""
        memory = OnChip(tuple(Partition("complete", dim) for dim in split))
        return ir.Array(self.names.fresh(stem), element, tuple(shape), memory)

    def scaled(self, index: Value, factor: Value, offset: Value) -> ir.Expr:
        return self.op("add", self.op("mul", index, factor), offset)

    def ceiling(self, count: Value, divisor: int) -> ir.Expr:
        return self.op("quot", self.op("add", count, divisor - 1), divisor)

    def assign(self, target: ir.Var, value: Value) -> ir.Stmt:
        return ir.Assign(target, as_expr(value), self.loc)

    def store(self, array: ir.Array, indices: Sequence[Value], value: ir.Expr) -> ir.Stmt:
        return ir.Store(array, tuple(map(as_expr, indices)), value, self.loc)

    def declare(self, array: ir.Array) -> ir.Stmt:
        return ir.Declare(array, "filled", self.loc)

    def put(self, stream: ir.Stream, *values: ir.Expr | ir.Array) -> ir.Stmt:
        return ir.Put(stream, values, None, self.loc)

    def get(self, stream: ir.Stream, *targets: ir.Var | ir.Array) -> ir.Stmt:
        return ir.Get(stream, targets, None, self.loc)

    def when(self, condition: ir.Expr, then: Iterable[ir.Stmt], otherwise: Iterable[ir.Stmt] = ()) -> ir.Body:
        first, second = tuple(then), tuple(otherwise)
        if isinstance(condition, ir.Const):
            return first if condition.value else second
        return (ir.If(condition, first, second, self.loc),) if first or second else ()

    def leave_if(self, condition: ir.Expr) -> ir.Stmt:
        return ir.If(condition, (ir.Break(self.loc),), (), self.loc)

    def loop(
        self, counter: ir.Var, count: Value | None, body: Iterable[ir.Stmt], hints: ir.Hints = PLAIN
    ) -> ir.Loop:
        stop = None if count is None else as_expr(count)
        return ir.Loop(counter, const(0), stop, 1, tuple(body), hints, self.loc)

    def lane(self, lanes: int, stem: str = "lane") -> ir.Expr:
        """The counter for `each`, which needs none for a single lane."""
        return self.var(stem) if lanes > 1 else const(0)

    def each(self, lane: ir.Expr, lanes: int, body: Iterable[ir.Stmt]) -> ir.Body:
        return (self.loop(lane, lanes, body, UNROLLED),) if isinstance(lane, ir.Var) else tuple(body)
