"""Finds and rewrites the loads and stores of one statement."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

from headrace.errors import Loc
from headrace.ir import nodes as ir
from headrace.ir.types import OffChip
from headrace.ir.walk import expressions, loads, map_expr, with_expressions
from headrace.passes.editing import Scope
from headrace.passes.faults import index_checks


class Use(NamedTuple):
    """One load or store of an off-chip element."""

    statement: ir.Stmt
    array: ir.Array
    indices: tuple[ir.Expr, ...]
    is_write: bool
    loc: Loc


def uses(statement: ir.Stmt) -> Iterator[Use]:
    """Those of the statement itself, without its bodies."""
    for load in loads(*expressions(statement)):
        if isinstance(load.array.memory, OffChip):
            yield Use(statement, load.array, load.indices, False, load.loc)
    if isinstance(statement, ir.Store) and isinstance(statement.array.memory, OffChip):
        yield Use(statement, statement.array, statement.indices, True, statement.loc)


def redirected(statement: ir.Stmt, caches: Mapping[ir.Array, ir.Array], scope: Scope) -> ir.Body:
    """The statement itself with caches in the place of arrays, or of their rows."""
    if not caches:
        return (statement,)
    before: list[ir.Stmt] = []

    def checked(access: ir.Load | ir.Store) -> tuple[ir.Expr, ...]:
        """The cache may be larger than the array, so its own checks are not enough."""
        array, loc = access.array, access.loc
        bound = tuple(scope.bind(i, "index", loc, before) if loads(i) else i for i in access.indices)
        made = {check.condition for check in before if isinstance(check, ir.Check)}
        before.extend(c for c in index_checks(array, bound, loc) if c.condition not in made)
        return bound[len(bound) - len(caches[array].shape) :]

    def load(expr: ir.Expr) -> ir.Expr:
        if isinstance(expr, ir.Load) and expr.array in caches:
            return ir.Load(caches[expr.array], checked(expr), expr.loc)
        return expr

    statement = with_expressions(statement, lambda expr: map_expr(expr, load))
    if isinstance(statement, ir.Store) and statement.array in caches:
        statement = replace(statement, array=caches[statement.array], indices=checked(statement))
    elif isinstance(statement, ir.Loop) and statement.hints.distances:
        names = {array.name: cache.name for array, cache in caches.items()}
        promises = tuple((names.get(name, name), apart) for name, apart in statement.hints.distances)
        statement = replace(statement, hints=replace(statement.hints, distances=promises))
    return *before, statement
