"""Short ways to write lanes, words and the streams that carry them."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from headrace.errors import Loc
from headrace.ir import nodes as ir
from headrace.ir.build import cast, const
from headrace.ir.types import I8, Field, Scalar
from headrace.passes.code import Code, Value
from headrace.passes.outlining import Outliner

BY_WORDS = ir.Hints(pipeline=True, words=(ir.EVERY_ARRAY,))

Held = ir.Var | ir.Array


class WideCode(Code):
    def __init__(self, outliner: Outliner, loc: Loc) -> None:
        super().__init__(outliner.scope, loc)
        self.outliner = outliner
        self.streams: list[ir.Stream] = []

    def vector(self, stem: str, element: Scalar, size: int) -> ir.Array:
        return self.array(stem, element, [size], [0])

    def like(self, held: ir.Array) -> ir.Array:
        """Another task's registers for the same values."""
        return self.vector(held.name, held.element, held.size)

    def cleared(self, *held: Held) -> ir.Body:
        return tuple(ir.Declare(each, "zeros", self.loc) for each in held if isinstance(each, ir.Array))

    def stream(self, stem: str, token: Iterable[Held], depth: int) -> ir.Stream:
        fields = (
            Field(each.name, each.type)
            if isinstance(each, ir.Var)
            else Field(each.name, each.element, (each.size,))
            for each in token
        )
        self.streams.append(self.outliner.stream(stem, *fields, depth=depth))
        return self.streams[-1]

    def lanes(self, lane: ir.Var, count: int, body: Iterable[ir.Stmt]) -> ir.Stmt:
        return self.each(lane, count, body)[0]

    def words_until(self, position: Value, lanes: int) -> ir.Expr:
        return self.word_of(self.op("add", position, lanes - 1), lanes)

    def low_bits(self, position: Value, lanes: int) -> ir.Expr:
        return self.op("and", position, lanes - 1) if lanes > 1 else const(0)

    def lane_of(self, position: ir.Expr, base: ir.Expr, lanes: int) -> ir.Expr:
        """In the word that starts at `base`, as a small number: -1 before it, `lanes + 1` beyond its end."""
        ahead = self.op("sub", position, base)
        return cast(self.op("min", self.op("max", ahead, -1), lanes + 1), I8, self.loc)

    def is_between(self, lane: ir.Expr, low: ir.Var, high: ir.Var) -> ir.Expr:
        narrow = cast(lane, I8, self.loc)
        return self.all(self.op("ge", narrow, low), self.op("lt", narrow, high))

    def tree(self, operator: str, terms: Sequence[ir.Expr]) -> ir.Expr:
        if not (half := len(terms) // 2):
            return terms[0]
        return self.op(operator, self.tree(operator, terms[:half]), self.tree(operator, terms[half:]))
