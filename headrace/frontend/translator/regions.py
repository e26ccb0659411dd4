"""`with hr.dataflow():`, whose statements run at compile time and lay tasks out."""

from __future__ import annotations

import ast
from collections import Counter
from dataclasses import dataclass, field

from headrace.errors import CompileError, Loc
from headrace.frontend import language, limits
from headrace.frontend.markers import whole_number
from headrace.frontend.tokens import fields_of
from headrace.frontend.translator import (
    assignment,
    expressions,
    packing,
    picking,
    statements,
    streams,
    subscripts,
    tasks,
)
from headrace.frontend.translator.blocks import Item, plain_statements
from headrace.frontend.translator.context import Callee, Context, Env
from headrace.frontend.translator.task_arguments import Arguments, Leaf, flatten
from headrace.frontend.translator.values import Fifo, Pending, Value, parts_of
from headrace.frontend.trees import task_calls
from headrace.frontend.types import make_tuple
from headrace.ir import nodes as ir
from headrace.ir.effects import body_effects


@dataclass
class Launch:
    callee: Callee
    arguments: Arguments
    loc: Loc
    die: int | None


@dataclass
class OpenRegion:
    launches: list[Launch] = field(default_factory=list)
    stores: list[tuple[Value, Pending, Loc]] = field(default_factory=list)  # `y[k] = task(...)`
    candidates: set[ast.Call] = field(default_factory=set)
    die: int | None = None
    _seen: set[ast.stmt] = field(default_factory=set)

    def enter(self, statement: ast.stmt) -> None:
        if statement not in self._seen:
            self._seen.add(statement)
            self.candidates.update(task_calls(statement))


def with_statement(cx: Context, node: ast.With, items: list[ast.withitem]) -> bool:
    if not items:
        return statements.run_block(cx, node.body)
    manager, region = items[0].context_expr, cx.frame.region
    function = expressions.evaluate(cx, manager.func) if isinstance(manager, ast.Call) else None
    cx.at(manager)
    match manager:
        case ast.Call(args=[], keywords=[]) if function is language.dataflow and not items[0].optional_vars:
            if region:
                raise cx.error("a region cannot stand directly in another", "Put the inner one in a task.")
            return _region(cx, node, items[1:])
        case ast.Call(args=[index], keywords=[]) if function is language.die and not items[0].optional_vars:
            if not region:
                raise cx.error("hr.die places tasks, so it belongs inside `with hr.dataflow():`")
            with cx.reporting():
                outer, region.die = (
                    region.die,
                    whole_number(expressions.constant(cx, index, "a die"), "a die", 0),
                )
            carries_on = with_statement(cx, node, items[1:])
            region.die = outer
            return carries_on
    raise cx.error("`with` takes only hr.dataflow() or hr.die(k)")


def add_task(cx: Context, callee: Callee, arguments: Env) -> Pending:
    region = cx.frame.region
    assert region
    _check_task_count(cx, len(region.launches) + 1)
    callee, arguments = picking.with_own_streams(cx, callee, arguments)
    region.launches.append(Launch(callee, flatten(cx, callee, arguments), cx.code.loc, region.die))
    return Pending(len(region.launches) - 1)


def _check_task_count(cx: Context, count: int) -> None:
    if count > limits.TASKS:
        raise cx.error(f"the kernel has more than {limits.TASKS} tasks, which is the limit")


def _region(cx: Context, node: ast.With, rest: list[ast.withitem]) -> bool:
    code, frame = cx.code, cx.frame
    if code.is_pipelined:
        cause = "a region cannot stand inside a pipelined loop"
        raise cx.error(cause, "Remove `ii`: a loop that holds only a region overlaps its iterations anyway.")
    loc, block, position = code.loc, code.block, len(code.block.items)
    first_array, first_escape = len(code.arrays), len(frame.escapes)
    region = frame.region = OpenRegion()
    try:
        carries_on = with_statement(cx, node, rest)
    finally:
        frame.region = None
    if len(frame.escapes) > first_escape:
        raise CompileError("a region cannot be left early", loc, "Break or continue after the `with` block.")
    if not carries_on:
        return False
    code.loc, before = loc, block.items[position:]
    for name, value in frame.env.items():
        streams.name_for_places(cx, value, name)  # those that were appended
    statement, results = _launched(cx, region)
    _check_layout(cx, before, statement, first_array)
    if statement.tasks:
        code.emit(statement)
    values = [
        each.result and packing.from_scalars(cx, iter(task.results), each.result, task.name)
        for task, each in results
    ]
    _deliver(cx, region, values)
    return True


def _launched(cx: Context, region: OpenRegion) -> tuple[ir.Region, list[tuple[ir.Task, tasks.Variant]]]:
    code, loc = cx.code, cx.code.loc
    owned: dict[Fifo, ir.Stream] = {}

    def argument(leaf: Leaf) -> ir.Const | ir.Symbol:
        if not isinstance(leaf, Fifo):
            return leaf
        if leaf.port is None and leaf not in owned:
            owned[leaf] = ir.Stream(code.name(leaf.name), fields_of(leaf.token), leaf.depth, leaf.storage)
        return leaf.port or owned[leaf]

    launched = []
    totals, seen = Counter(launch.callee.name for launch in region.launches), Counter[str]()
    for launch, variant in zip(region.launches, tasks.variants_for(cx, region.launches), strict=True):
        stem = launch.callee.name
        name = stem if totals[stem] == 1 else f"{stem}[{seen[stem]}]"
        seen[stem] += 1
        arguments = tuple(argument(launch.arguments.leaves[at]) for at in variant.used)
        results = tuple(code.variable(f"{stem}_result", each.type) for each in variant.function.results)
        launched.append(
            (ir.Task(name, variant.function.name, arguments, results, launch.loc, launch.die), variant)
        )
    code.loc = loc
    _check_task_count(cx, sum(1 + cx.unit.task_counts[task.function] for task, _ in launched))
    return ir.Region(tuple(task for task, _ in launched), tuple(owned.values()), (), loc), launched


def _check_layout(cx: Context, before: list[Item], region: ir.Region, first_array: int) -> None:
    """What the block computes apart from its tasks happens before any of them, so it must not interact."""
    nothing, remedy = ir.Program(()), "Move it into a task, or out of the `with` block."
    written = None
    for statement in plain_statements(before):
        if isinstance(statement, ir.Region):
            raise CompileError("a region cannot stand in the argument of a task", statement.loc, remedy)
        found = body_effects(nothing, [statement])
        stores = [name for name in found.writes if cx.code.arrays.get(name, -1) < first_array]
        if stores or found.gets or found.puts:
            raise CompileError(
                "only tasks may write arrays or use streams in a region", statement.loc, remedy
            )
        if found.reads and written is None:
            written = body_effects(ir.Program(tuple(cx.unit.functions.values())), [region]).writes
        for name in found.reads.keys() & (written or {}).keys():
            cause = f"`{name}` is read here before any task starts, and a task of this region writes it"
            raise CompileError(cause, found.reads[name], remedy)


def _deliver(cx: Context, region: OpenRegion, results: list[Value]) -> None:
    """Puts each task's result wherever the block assigned it."""

    def delivered(value: Value) -> Value:
        if isinstance(value, Pending):
            return _item_of(results[value.task], value, region.launches[value.task])
        if isinstance(value, list):
            value[:] = map(delivered, value)
        return make_tuple(type(value), map(delivered, value)) if isinstance(value, tuple) else value

    loc = cx.code.loc
    for name, value in list(cx.frame.env.items()):
        if any(isinstance(part, Pending) for part in parts_of(value)):
            assignment.bind(cx, name, delivered(value))
    for (owner, key), pending, cx.code.loc in region.stores:
        subscripts.store(cx, owner, key, delivered(pending))
    cx.code.loc = loc


def _item_of(result: Value, pending: Pending, launch: Launch) -> Value:
    if pending.item is None:
        return result
    at, count = pending.item
    if not isinstance(result, tuple) or len(result) != count:
        raise CompileError(f"`{launch.callee.name}` does not return a tuple of {count} values", launch.loc)
    return result[at]
