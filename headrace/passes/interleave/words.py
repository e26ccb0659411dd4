"""A token that holds a value for each lane."""

from __future__ import annotations

from headrace.ir import nodes as ir
from headrace.ir.build import const
from headrace.passes.code import Code


class Word:
    """A variable for a stream of scalars, and registers for one of vectors."""

    def __init__(self, stream: ir.Stream, code: Code) -> None:
        (field,) = stream.token
        self.stream, self.code, stem = stream, code, f"{stream.name}_word"
        self.holder = (
            code.array(stem, field.element, field.shape, [0])
            if field.shape
            else code.var(stem, field.element)
        )

    def open(self) -> ir.Body:
        """The lanes of rows that do not exist hold zeros."""
        if isinstance(self.holder, ir.Array):
            return (ir.Declare(self.holder, "zeros", self.code.loc),)
        return (self.code.assign(self.holder, const(0, self.holder.type)),)

    def __getitem__(self, lane: ir.Expr) -> ir.Expr:
        return self.code.load(self.holder, lane) if isinstance(self.holder, ir.Array) else self.holder

    def set(self, lane: ir.Expr, value: ir.Expr) -> ir.Stmt:
        if isinstance(self.holder, ir.Array):
            return self.code.store(self.holder, [lane], value)
        return self.code.assign(self.holder, value)

    def get(self) -> ir.Stmt:
        return self.code.get(self.stream, self.holder)

    def put(self) -> ir.Stmt:
        return self.code.put(self.stream, self.holder)
