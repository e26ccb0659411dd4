"""Copies of statements on other variables, and an order for variables that is the same in every run."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace

from headrace.ir import nodes as ir
from headrace.ir.names import Names
from headrace.ir.types import I64
from headrace.ir.walk import rewrite, statements, substitute, with_expressions


def by_name(variables: Iterable[ir.Var]) -> list[ir.Var]:
    return sorted(variables, key=lambda variable: variable.name)


def renamed(body: ir.Body, names: Mapping[ir.Var, ir.Var]) -> ir.Body:
    """The statements on other variables. They hold no region."""

    def change(statement: ir.Stmt) -> ir.Body:
        if isinstance(statement, ir.Assign | ir.Probe):
            statement = replace(statement, target=names.get(statement.target, statement.target))
        elif isinstance(statement, ir.Get):
            parts = (names.get(t, t) if isinstance(t, ir.Var) else t for t in statement.targets)
            statement = replace(statement, targets=tuple(parts))
        if isinstance(statement, ir.Get | ir.Put) and statement.ok:
            statement = replace(statement, ok=names.get(statement.ok, statement.ok))
        return (with_expressions(statement, lambda expr: substitute(expr, names)),)

    return rewrite(body, change)


def with_new_counters(body: ir.Body, names: Names) -> ir.Body:
    """The same code in new statements, which may stand beside the old."""
    loops = (statement for statement in statements(body) if isinstance(statement, ir.Loop))
    new = {loop.counter: ir.Var(names.fresh(loop.counter.name), I64) for loop in loops}

    def copy(old: ir.Stmt) -> ir.Body:
        made = with_expressions(old, lambda expr: substitute(expr, new))
        return (replace(made, counter=new[made.counter]) if isinstance(made, ir.Loop) else replace(made),)

    return rewrite(body, copy)
