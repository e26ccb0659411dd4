"""The bounds that a function's leading asserts put on its sizes."""

from __future__ import annotations

from headrace.ir import nodes as ir
from headrace.ir.intervals import Bounds, Facts
from headrace.ir.ranges import Ranges
from headrace.ir.walk import statements, variables


def asserted(bounds: Ranges, function: ir.Function, before: ir.Stmt) -> Bounds:
    """What the checks of parameters say, up to the function's own statement that holds this one."""
    conditions = []
    for statement in function.body:
        if before in statements([statement]):
            break
        if isinstance(statement, ir.Check) and variables(statement.condition) <= {*function.parameters}:
            conditions.append(statement.condition)
    facts: Facts = {}

    def known() -> Bounds:
        return Bounds(lambda variable: facts.get(variable.name) or bounds.of(variable))

    for condition in conditions * 2:  # one may bound a size that an earlier one equates with another
        facts.update(known().assuming(condition, True) or {})
    return known()
