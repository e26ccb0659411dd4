"""Rewrites a loop's body so that its addresses are plain to see, and each access is a statement."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Set
from dataclasses import replace

from headrace.ir import nodes as ir
from headrace.ir.names import mentions
from headrace.ir.walk import (
    assigned,
    breaks,
    loads,
    map_expr,
    rewrite,
    statements,
    subexpressions,
    substitute,
    variables,
    with_bodies,
    with_expressions,
)
from headrace.passes.code import Code
from headrace.passes.faults import is_steady

Access = ir.Load | ir.Store
_MAX_INLINED = 32  # nodes of one expression


def stays(statement: ir.Stmt) -> bool:
    """Whether it is, or holds, a loop that remains in hardware."""
    return any(isinstance(s, ir.Loop) and s.hints.unroll != "full" for s in statements([statement]))


def access_of(statement: ir.Stmt) -> Access | None:
    if isinstance(statement, ir.Assign) and isinstance(statement.value, ir.Load):
        return statement.value
    return statement if isinstance(statement, ir.Store) else None


def accesses(body: Iterable[ir.Stmt], array: ir.Array) -> Iterator[tuple[ir.Stmt, Access]]:
    """In a body where the array's accesses are apart."""
    for statement in statements(body):
        if (access := access_of(statement)) and access.array == array:
            yield statement, access


def used(body: Iterable[ir.Stmt]) -> list[ir.Symbol]:
    return list(dict.fromkeys(symbol for statement in statements(body) for symbol in mentions(statement)))


def is_regular(statement: ir.Stmt, changing: Set[ir.Var]) -> bool:
    """Whether it is a loop that runs to its end, and whose bounds are steady."""
    return (
        isinstance(statement, ir.Loop)
        and statement.hints.unroll != "full"
        and statement.stop is not None
        and not breaks(statement.body)
        and is_steady(statement.start, changing)
        and is_steady(statement.stop, changing)
    )


def with_indices_inlined(loop: ir.Loop) -> ir.Loop:
    """Puts integers that depend only on counters and invariants where they are used."""
    counters = {s.counter for s in statements([loop]) if isinstance(s, ir.Loop)}
    return replace(loop, body=_inlined(loop.body, {}, assigned(loop.body) - counters))


def _inlined(body: ir.Body, outer: dict[ir.Var, ir.Expr], changing: Set[ir.Var]) -> ir.Body:
    known = dict(outer)
    result = []
    for old in body:
        new = with_expressions(old, lambda expr: substitute(expr, known))
        inside = dict(known)
        for variable in assigned([old]):
            known.pop(variable, None)
        start = known if isinstance(new, ir.Loop) else inside
        result.append(with_bodies(new, lambda inner: _inlined(inner, start, changing)))  # noqa: B023
        is_plain = isinstance(new, ir.Assign) and is_steady(new.value, changing)
        if is_plain and isinstance(new, ir.Assign) and len(list(subexpressions(new.value))) <= _MAX_INLINED:
            known[new.target] = new.value
    return tuple(result)


def with_accesses_apart(body: ir.Body, chosen: Callable[[ir.Array], bool], code: Code) -> ir.Body:
    """Each load of a chosen array becomes `t = a[...]`, and each store `a[...] = t`."""

    def split(statement: ir.Stmt) -> ir.Body:
        before: list[ir.Stmt] = []

        def named(expr: ir.Expr) -> ir.Expr:
            if isinstance(expr, ir.Load) and chosen(expr.array):
                return code.scope.bind(expr, f"{expr.array.name}_value", expr.loc, before)
            return expr

        new = with_expressions(statement, lambda expr: map_expr(expr, named))
        if isinstance(new, ir.Store) and chosen(new.array):
            value = code.var(f"{new.array.name}_new", new.value.type)
            return *before, ir.Assign(value, new.value, new.loc), replace(new, value=value)
        return (
            (*before, *_with_stores_joined(new, chosen, code)) if isinstance(new, ir.If) else (*before, new)
        )

    return rewrite(body, split)


def _with_stores_joined(branch: ir.If, chosen: Callable[[ir.Array], bool], code: Code) -> ir.Body:
    """Where both sides store to one element, the store follows the branch."""
    after: list[ir.Stmt] = []
    for first in branch.then if not breaks([branch]) else ():
        if not (isinstance(first, ir.Store) and chosen(first.array)) or loads(*first.indices):
            continue
        found = [access for _, access in accesses([branch], first.array)]
        writes = [access for access in found if isinstance(access, ir.Store)]
        second = writes[-1]
        if len(writes) != 2 or second not in branch.otherwise or second.indices != first.indices:
            continue
        later = (
            side[side.index(store) + 1 :]
            for side, store in ((branch.then, first), (branch.otherwise, second))
        )
        if any(first.array in used(rest) for rest in later) or variables(*first.indices) & assigned([branch]):
            continue
        value = code.var(f"{first.array.name}_new", first.value.type)
        kept: dict[ir.Stmt, ir.Stmt] = {s: ir.Assign(value, s.value, s.loc) for s in (first, second)}
        then, otherwise = (tuple(kept.get(s, s) for s in side) for side in (branch.then, branch.otherwise))
        branch = replace(branch, then=then, otherwise=otherwise)
        after.append(replace(first, value=value))
    return branch, *after


def with_loops_unguarded(body: ir.Body, changing: Set[ir.Var], code: Code) -> ir.Body:
    """Brings loops out of branches on steady conditions. A loop that was skipped has no iterations."""
    result: list[ir.Stmt] = []
    for statement in body:
        if not (
            isinstance(statement, ir.If) and stays(statement) and is_steady(statement.condition, changing)
        ):
            result.append(statement)
            continue
        holds = statement.condition
        for condition, side in ((holds, statement.then), (code.op("not", holds), statement.otherwise)):
            for inner in with_loops_unguarded(side, changing, code):
                if isinstance(inner, ir.Loop) and inner.stop and is_regular(inner, changing):
                    result.append(replace(inner, stop=code.op("select", condition, inner.stop, inner.start)))
                else:
                    result += code.when(condition, [inner])
    return tuple(result)
