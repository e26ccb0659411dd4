"""Lets the iterations of an outer loop take turns in the pipelines of its inner loops.

    load --> transpose --> [ sweep1 ==> sweep2 ] --> transpose --> store

`preparation` and `sites` find the off-chip accesses that `movers` and `transposer` take over. `control`,
`turns` and `stages` write the computation, `legality` says when that is wrong, and `plan` joins them.
"""

from __future__ import annotations

from collections.abc import Iterator

from headrace.errors import CompileError
from headrace.ir import nodes as ir
from headrace.ir.walk import bodies, statements
from headrace.passes.interleave.legality import shape_refusal
from headrace.passes.interleave.plan import Plan
from headrace.passes.interleave.results import result_ports
from headrace.passes.interleave.unasked import is_candidate, paying_turns
from headrace.passes.memory.sharing import Sharing
from headrace.passes.options import Options
from headrace.passes.outlining import Outliner, outline, substituted

NAME = "interleave"
_BRAM_BITS = 18 * 1024
_BRAM_SHARE = 0.1  # of the device, for a loop that did not ask


def run(program: ir.Program, options: Options) -> ir.Program:
    def change(outliner: Outliner) -> ir.Body:
        body = outliner.function.body
        return substituted(body, dict(_changes(body, outliner, options)))

    return outline(program, change)


def _changes(body: ir.Body, outliner: Outliner, options: Options) -> Iterator[tuple[ir.Stmt, ir.Body]]:
    for statement in body:
        new = None
        if isinstance(statement, ir.Loop) and statement.hints.interleave > 1:
            new = _asked(statement, outliner, options)
        elif isinstance(statement, ir.Loop) and options.optimize and is_candidate(statement):
            new = _unasked(statement, outliner, options)
        if new is not None:
            yield statement, new
        for inner in bodies(statement) if new is None else ():
            yield from _changes(inner, outliner, options)


def _asked(loop: ir.Loop, outliner: Outliner, options: Options) -> ir.Body:
    """Lanes that an inner loop asks for become rows too, which keeps the bits."""
    turns = loop.hints.interleave
    lanes = max(s.hints.vectorize for s in statements([loop]) if isinstance(s, ir.Loop))
    refusal = shape_refusal(outliner.function, loop, turns * lanes)
    if refusal is None and (refusal := (plan := Plan(outliner, loop)).refusal) is None:
        copies = Sharing(outliner.program).instances[outliner.function.name]
        results = result_ports(outliner, loop, plan.sites, lanes, options)
        body, stages = plan.written(turns, lanes, options.target.device.room.uram // max(copies, 1), results)
        for array in results:
            options.remarks.done(loop.loc, NAME, f"writes `{array.name}` to a bank of its own")
        _remark(plan, turns, lanes, stages, options)
        return body
    raise CompileError(
        f"this loop cannot be interleaved: {refusal.cause}", loop.loc, refusal.remedy, refusal.notes
    )


def _unasked(loop: ir.Loop, outliner: Outliner, options: Options) -> ir.Body | None:
    if any(isinstance(s, ir.Loop) and s not in outliner.real for s in loop.body):
        return None
    if shape_refusal(outliner.function, loop, 1) or outliner.obstacle(loop):
        return None
    plan = Plan(outliner, loop)
    turns = paying_turns(plan, options)
    if turns is None:
        return None
    if plan.refusal or plan.unmoved():
        why = (
            plan.refusal.cause
            if plan.refusal
            else f"`{plan.unmoved()[0]}` would not be read or written in bursts"
        )
        options.remarks.not_done(loop.loc, NAME, why)
        return None
    body, stages = plan.written(turns, 1)
    if plan.buffer_bits > _BRAM_SHARE * _BRAM_BITS * options.target.device.bram18:
        options.remarks.not_done(loop.loc, NAME, f"its buffers would be large; ask with `interleave={turns}`")
        return None
    _remark(plan, turns, 1, stages, options)
    return body


def _remark(plan: Plan, turns: int, lanes: int, stages: int, options: Options) -> None:
    loc = plan.original.loc
    transposed = dict.fromkeys(f"`{site.target.name}`" for site in plan.sites if site.order == "along")
    parts = [f"{turns} iterations take turns" + f" in each of {lanes} lanes" * (lanes > 1)]
    parts += [f"{stages} sweeps overlap"] * (stages > 1)
    parts += [f"tiles of {', '.join(transposed)} are transposed on chip"] * bool(transposed)
    options.remarks.done(loc, NAME, "; ".join(parts))
    for name in plan.unmoved():
        why = plan.no_tasks or "not all its accesses are unconditional and along a row of bounded length"
        options.remarks.not_done(loc, NAME, f"`{name}` is accessed an element at a time, since {why}")
