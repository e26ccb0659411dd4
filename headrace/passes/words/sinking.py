"""Makes a perfect nest of rows that `rows` has chosen to merge."""

from __future__ import annotations

from collections.abc import Mapping, Set
from dataclasses import replace

from headrace.ir import nodes as ir
from headrace.ir.build import const, op
from headrace.ir.liveness import live_before
from headrace.ir.walk import assigned
from headrace.passes.editing import Scope
from headrace.passes.renaming import by_name, renamed


def sunk(parent: ir.Loop, inner: ir.Loop, names: list[ir.Stmt], later: Set[ir.Var], scope: Scope) -> ir.Body:
    """`inner` has at least one iteration. `names` stay where they are, and `later` is read after the nest."""
    assert inner.stop is not None
    loc, position = inner.loc, parent.body.index(inner)
    opening = tuple(statement for statement in parent.body[:position] if statement not in names)
    closing = parent.body[position + 1 :]
    # The scheduler cannot tell that a row's last iteration is followed by a first one. So what the closing
    # statements assign must not seem to come round to the loop's own.
    shared = assigned(closing) & (assigned([*opening, inner]) | set(later))
    # What a row may leave as it is, as `if total > 0: last = i` does, truly comes round.
    own = by_name(shared - live_before(parent.body, set(later)))
    copies = _fresh(own, "at_end", scope)
    kept = _fresh([variable for variable in own if variable in later], "of_last_row", scope)
    needed = live_before(closing, set(kept))
    closing = (
        *(ir.Assign(copy, variable, loc) for variable, copy in copies.items() if variable in needed),
        *renamed(closing, copies),
        *(ir.Assign(result, copies[variable], loc) for variable, result in kept.items()),
    )
    is_first = op("eq", inner.counter, inner.start, loc=loc)
    is_last = op("eq", op("add", inner.counter, const(1), loc=loc), inner.stop, loc=loc)
    body = (*_when(is_first, opening), *inner.body, *_when(is_last, closing))
    return (
        *(ir.Assign(result, variable, loc) for variable, result in kept.items()),
        replace(parent, body=(*names, replace(inner, body=body))),
        *(ir.Assign(variable, result, loc) for variable, result in kept.items()),
    )


def _fresh(variables: list[ir.Var], suffix: str, scope: Scope) -> Mapping[ir.Var, ir.Var]:
    return {
        variable: ir.Var(scope.names.fresh(f"{variable.name}_{suffix}"), variable.type)
        for variable in variables
    }


def _when(condition: ir.Expr, body: ir.Body) -> ir.Body:
    return (ir.If(condition, body, (), body[0].loc),) if body else ()
