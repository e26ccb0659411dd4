"""Writes statements in the order that they run, and the index arithmetic in them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import reduce
from typing import Literal

from headrace.errors import Loc
from headrace.ir import nodes as ir
from headrace.ir.affine import Affine
from headrace.ir.build import const
from headrace.ir.names import Names
from headrace.ir.types import OnChip, Partition, Scalar
from headrace.passes.code import Expressions, Value, as_expr


def canonical(form: Affine, loc: Loc) -> ir.Expr:
    """Equal forms give equal expressions."""
    terms = sorted(form.terms.items(), key=lambda term: _spelling(term[0]))
    return Affine(dict(terms), form.constant).expr(loc)


def _spelling(expr: ir.Expr) -> str:
    if isinstance(expr, ir.Op):
        return f"{expr.name}({','.join(map(_spelling, expr.operands))})"
    if isinstance(expr, ir.Load):
        return f"{expr.array.name}[{','.join(map(_spelling, expr.indices))}]"
    return expr.name if isinstance(expr, ir.Var) else repr(expr.value)


class Code(Expressions):
    def __init__(self, names: Names, loc: Loc) -> None:
        super().__init__(names, loc)
        self.body: list[ir.Stmt] = []

    # Expressions

    def add(self, *terms: Value) -> ir.Expr:
        return canonical(sum((Affine.of(as_expr(term)) for term in terms), Affine()), self.loc)

    def sub(self, a: Value, b: Value) -> ir.Expr:
        return canonical(Affine.of(as_expr(a)) - Affine.of(as_expr(b)), self.loc)

    def mul(self, *factors: Value) -> ir.Expr:
        return reduce(lambda a, b: self.op("mul", a, b), factors, as_expr(1))

    def least(self, *values: Value) -> ir.Expr:
        return self._extreme("min", values)

    def most(self, *values: Value) -> ir.Expr:
        return self._extreme("max", values)

    def _extreme(self, name: str, values: Iterable[Value]) -> ir.Expr:
        """Of values that differ by a constant, only one can win."""
        rivals: dict[ir.Expr, list[int]] = {}
        for form in (Affine.of(as_expr(value)) for value in values):
            rivals.setdefault(canonical(Affine(form.terms), self.loc), []).append(form.constant)
        best = (self.add(base, (min if name == "min" else max)(by)) for base, by in rivals.items())
        return reduce(lambda a, b: self.op(name, a, b), best)

    def at_most(self, a: Value, b: Value) -> ir.Expr:
        gap = self.sub(b, a)
        return self.op("ge", gap, 0) if isinstance(gap, ir.Const) else self.op("le", a, b)

    def select(self, condition: ir.Expr, chosen: Value, other: Value) -> ir.Expr:
        if isinstance(condition, ir.Const):
            return as_expr(chosen if condition.value else other)
        return as_expr(chosen) if chosen == other else self.op("select", condition, chosen, other)

    def pick(self, number: ir.Expr, options: Iterable[Value]) -> ir.Expr:
        *others, picked = map(as_expr, options)
        for at, option in reversed(list(enumerate(others))):
            picked = self.select(self.op("eq", number, at), option, picked)
        return picked

    def words(self, elements: Value, lanes: int, *, round_up: bool = False) -> ir.Expr:
        return self.word_of(self.add(elements, (lanes - 1) * round_up), lanes)

    def counted(self, count: ir.Expr, largest: int) -> ir.Expr:
        """A counter's next value. `largest` is 0 if unknown."""
        return self.narrowed(count, largest) if largest else count

    # Statements

    def assign(self, target: ir.Var, value: Value) -> ir.Var:
        self.body.append(ir.Assign(target, as_expr(value), self.loc))
        return target

    def let(self, stem: str, value: Value) -> ir.Const | ir.Var:
        value = as_expr(value)
        if isinstance(value, ir.Const | ir.Var):
            return value
        return self.assign(self.var(stem, value.type), value)

    def store(self, array: ir.Array, index: Value | tuple[Value, ...], value: ir.Expr) -> None:
        indices = index if isinstance(index, tuple) else (index,)
        self.body.append(ir.Store(array, tuple(map(as_expr, indices)), value, self.loc))

    def registers(
        self, stem: str, element: Scalar, size: int, contents: Literal["zeros", "filled"] = "filled"
    ) -> ir.Array:
        array = ir.Array(self.names.fresh(stem), element, (size,), OnChip((Partition("complete", 0),)))
        self.body.append(ir.Declare(array, contents, self.loc))
        return array

    def get(self, stream: ir.Stream, *targets: ir.Var | ir.Array) -> None:
        self.body.append(ir.Get(stream, targets, None, self.loc))

    def put(self, stream: ir.Stream, *values: ir.Expr | ir.Array) -> None:
        self.body.append(ir.Put(stream, values, None, self.loc))

    @contextmanager
    def into(self, block: list[ir.Stmt]) -> Iterator[list[ir.Stmt]]:
        outer, self.body = self.body, block
        try:
            yield block
        finally:
            self.body = outer

    @contextmanager
    def when(self, condition: ir.Expr) -> Iterator[None]:
        with self.into([]) as block:
            yield
        self.branch(condition, block, [])

    def branch(self, condition: ir.Expr, then: Sequence[ir.Stmt], otherwise: Sequence[ir.Stmt]) -> None:
        if isinstance(condition, ir.Const):
            self.body += then if condition.value else otherwise
        elif then or otherwise:
            self.body.append(ir.If(condition, tuple(then), tuple(otherwise), self.loc))

    @contextmanager
    def loop(
        self, stem: str, start: Value, stop: Value, hints: ir.Hints | None = None, step: int = 1
    ) -> Iterator[ir.Var]:
        counter = self.var(stem)
        with self.into([]) as block:
            yield counter
        bounds = as_expr(start), as_expr(stop)
        self.body.append(ir.Loop(counter, *bounds, step, tuple(block), hints or ir.Hints(), self.loc))

    @contextmanager
    def _only_lane(self) -> Iterator[ir.Expr]:
        yield const(0)

    def lanes(self, count: int) -> AbstractContextManager[ir.Expr]:
        return self._only_lane() if count == 1 else self.loop("lane", 0, count, ir.Hints(unroll="full"))
