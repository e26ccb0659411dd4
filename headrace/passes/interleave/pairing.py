"""Lets two lanes share each word of a local array in URAM, which halves it.

All lanes must then use one element at a time. A turn loads its words before the lanes, and stores them after.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Set
from dataclasses import replace
from functools import partial, reduce

from headrace.ir import nodes as ir
from headrace.ir.build import TRUE
from headrace.ir.types import U64, OnChip
from headrace.ir.walk import expressions, loads, map_expr, rewrite, with_expressions
from headrace.passes.code import Code
from headrace.passes.faults import is_steady
from headrace.passes.indices import gap
from headrace.passes.pairs import halves, paired
from headrace.passes.rows.normal_form import Access

_Found = tuple[Access, ir.Expr | None]
"""An access and its condition, which is None if the lanes may disagree on it."""


def can_pair(array: ir.Array, pieces: Iterable[ir.Body], varying: Set[ir.Var], code: Code) -> bool:
    """`varying` holds the variables that may differ from lane to lane."""
    if array.element.bits != 32 or array.memory != OnChip():
        return False
    for body in pieces:
        stores: list[ir.Store] = []
        for access, guard in _accesses(body, {array}, varying, code):
            if guard is None or not all(is_steady(index, varying) for index in access.indices):
                return False
            if isinstance(access, ir.Store):
                stores.append(access)
            elif not all(any(map(gap, access.indices, store.indices)) for store in stores):
                return False
    return True


def in_pairs(expanded: ir.Array) -> ir.Array:
    *rest, lanes = expanded.fixed_shape
    return replace(expanded, element=U64, shape=(*rest, lanes // 2))


class Pairing:
    """Serves one piece, whose lanes find their elements in registers."""

    def __init__(self, code: Code, words: Mapping[ir.Array, ir.Array], turn: ir.Var, lane: ir.Expr) -> None:
        self.code, self.words, self.turn, self.lane = code, words, turn, lane
        self.before: list[ir.Stmt] = []
        self.after: list[ir.Stmt] = []

    def rewritten(self, body: ir.Body, varying: Set[ir.Var], exists: ir.Expr) -> ir.Body:
        """`exists` says whether the turn has any row."""
        code = self.code
        guards: dict[Access, list[ir.Expr]] = {}
        for access, guard in _accesses(body, self.words.keys(), varying, code):
            assert guard is not None
            guards.setdefault(access, []).append(guard)
        held = {
            access: self._moved(
                access, code.all(exists, reduce(partial(code.op, "or"), dict.fromkeys(found)))
            )
            for access, found in guards.items()
        }

        def load(expr: ir.Expr) -> ir.Expr:
            return code.load(held[expr], self.lane) if isinstance(expr, ir.Load) and expr in held else expr

        def change(old: ir.Stmt) -> ir.Body:
            new = with_expressions(old, lambda expr: map_expr(expr, load))
            if isinstance(old, ir.Store) and isinstance(new, ir.Store) and old in held:
                return (code.store(held[old], [self.lane], new.value),)
            return (new,)

        return rewrite(body, change) if held else body

    def _moved(self, access: Access, guard: ir.Expr) -> ir.Array:
        code, words, element = self.code, self.words[access.array], access.array.element
        count, pair = words.fixed_shape[-1], code.var("pair")
        registers = code.array(f"{access.array.name}_lanes", element, [2 * count], [0])
        self.before.append(ir.Declare(registers, "zeros", code.loc))
        place, lanes = (*access.indices, self.turn, pair), [code.scaled(pair, 2, at) for at in range(2)]
        if isinstance(access, ir.Store):
            value = paired(code.load(registers, lanes[0]), code.load(registers, lanes[1]), code.loc)
            self.after += code.when(
                guard, code.each(pair, count, [ir.Store(words, place, value, access.loc)])
            )
        else:
            word = code.var("word", U64)
            split = (
                code.store(registers, [at], v)
                for at, v in zip(lanes, halves(word, element, code.loc), strict=True)
            )
            fetch = code.assign(word, ir.Load(words, place, access.loc)), *split
            self.before += code.when(guard, code.each(pair, count, fetch))
        return registers


def _accesses(
    body: ir.Body, arrays: Set[ir.Array], varying: Set[ir.Var], code: Code, guard: ir.Expr | None = TRUE
) -> Iterator[_Found]:
    for statement in body:
        yield from ((load, guard) for load in loads(*expressions(statement)) if load.array in arrays)
        if isinstance(statement, ir.Store) and statement.array in arrays:
            yield statement, guard
        elif isinstance(statement, ir.Loop):
            yield from _accesses(statement.body, arrays, varying, code, None)
        elif isinstance(statement, ir.If):
            holds = statement.condition
            for condition, side in ((holds, statement.then), (code.op("not", holds), statement.otherwise)):
                inner = code.all(guard, condition) if guard and is_steady(holds, varying) else None
                yield from _accesses(side, arrays, varying, code, inner)
