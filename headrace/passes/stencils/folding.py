"""Partial evaluation, which brings out the offsets that a body reads at."""

from __future__ import annotations

from collections.abc import Mapping, Set
from dataclasses import replace

import numpy as np

from headrace.ir import nodes as ir
from headrace.ir.build import TRUE, const, constant_range
from headrace.ir.types import Rom
from headrace.ir.walk import (
    assigned,
    breaks,
    map_expr,
    statements,
    subexpressions,
    targets,
    variables,
    with_expressions,
)
from headrace.passes.faults import is_harmless

_LARGEST_INLINED = 64  # nodes; substitution could otherwise double the size at each statement

Known = dict[ir.Var, ir.Expr]


class Folder:
    """Puts integers where they are used, if they depend on nothing in `changing`. Assignments stay."""

    def __init__(self, changing: Set[ir.Var], *, unrolls: bool = False) -> None:
        self._changing, self._unrolls = changing, unrolls

    @staticmethod
    def of(body: ir.Body) -> Folder:
        counters = {loop.counter for loop in statements(body) if isinstance(loop, ir.Loop)}
        return Folder(assigned(body) - counters)

    def body(self, body: ir.Body, known: Known) -> ir.Body:
        """Leaves in `known` what holds at the body's end."""
        return tuple(new for old in body for new in self._statement(old, known))

    def _statement(self, old: ir.Stmt, known: Known) -> ir.Body:
        new = with_expressions(old, lambda expr: _folded(expr, known))
        if isinstance(new, ir.If):
            return self._branch(new, known)
        if isinstance(new, ir.Loop):
            return self._loop(new, known)
        for target in targets(new):
            known.pop(target, None)
        if isinstance(new, ir.Assign) and self._is_steady(new.value):
            known[new.target] = new.value
        return () if isinstance(new, ir.Check) and new.condition == TRUE else (replace(new),)

    def _is_steady(self, value: ir.Expr) -> bool:
        is_small = sum(1 for _ in subexpressions(value)) <= _LARGEST_INLINED
        is_index = not value.type.is_float and is_harmless(value)
        return is_small and is_index and variables(value).isdisjoint(self._changing)

    def _branch(self, branch: ir.If, known: Known) -> ir.Body:
        if isinstance(branch.condition, ir.Const):
            return self.body(branch.then if branch.condition.value else branch.otherwise, known)
        then, otherwise = self.body(branch.then, dict(known)), self.body(branch.otherwise, dict(known))
        _forget(known, branch)
        return (replace(branch, then=then, otherwise=otherwise),)

    def _loop(self, loop: ir.Loop, known: Known) -> ir.Body:
        counts = constant_range(loop)
        if self._unrolls and counts is not None and not breaks(loop.body):
            copies: list[ir.Stmt] = []
            for count in counts:
                known[loop.counter] = const(count)
                copies += self.body(loop.body, known)
            return tuple(copies)
        _forget(known, loop)
        return (replace(loop, body=self.body(loop.body, dict(known))),)


def _forget(known: Known, statement: ir.Stmt) -> None:
    for variable in assigned([statement]):
        known.pop(variable, None)


def _folded(expr: ir.Expr, known: Mapping[ir.Var, ir.Expr]) -> ir.Expr:
    def change(part: ir.Expr) -> ir.Expr:
        if isinstance(part, ir.Load):
            return _table_entry(part) or part
        return known.get(part, part) if isinstance(part, ir.Var) else part

    return map_expr(expr, change)


def _table_entry(load: ir.Load) -> ir.Const | None:
    array = load.array
    indices = tuple(int(index.value) for index in load.indices if isinstance(index, ir.Const))
    if not isinstance(array.memory, Rom) or len(indices) < len(array.shape):
        return None
    if not all(0 <= index < size for index, size in zip(indices, array.fixed_shape, strict=True)):
        return None
    value = array.element.from_host(
        np.frombuffer(array.memory.data, array.element.dtype).reshape(array.fixed_shape)[indices]
    )
    return const(value, array.element) if value == value else None  # a constant may lose a NaN's bits
