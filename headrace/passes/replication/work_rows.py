"""Gives each iteration its own work rows, where the source makes them once, before the loop."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from headrace.ir import nodes as ir
from headrace.ir.walk import rewrite, statements
from headrace.passes.code import Code
from headrace.passes.interleave.legality import shape_refusal
from headrace.passes.interleave.preparation import prepare
from headrace.passes.outlining import Outliner


def declared_inside(outliner: Outliner, loops: Sequence[ir.Loop]) -> ir.Body:
    """The function's body, in which each loop declares the arrays that it always writes before it reads."""
    body = outliner.function.body
    owned = {loop.counter: found for loop in loops if (found := _work_rows(outliner, loop))}
    moved = {declare for found in owned.values() for declare in found}

    def change(statement: ir.Stmt) -> ir.Body:
        if isinstance(statement, ir.Loop) and statement.counter in owned:
            arrays = dict.fromkeys(declare.array for declare in owned[statement.counter])
            opening = (ir.Declare(array, "filled", statement.loc) for array in arrays)
            return (replace(statement, body=(*opening, *statement.body)),)
        return () if statement in moved else (statement,)

    return rewrite(body, change) if owned else body


def _work_rows(outliner: Outliner, loop: ir.Loop) -> list[ir.Declare]:
    inside = set(statements(loop.body))
    stored = {s.array for s in inside if isinstance(s, ir.Store)}
    declares = [
        s
        for s in statements(outliner.function.body)
        if isinstance(s, ir.Declare) and s not in inside and s.array in stored
    ]
    if not declares or shape_refusal(outliner.function, loop, 1):
        return []
    private = prepare(outliner, loop, Code(outliner.scope, loop.loc)).dissolved
    return [declare for declare in declares if declare.array.name in private]
