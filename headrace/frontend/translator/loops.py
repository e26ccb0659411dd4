"""`for` and `while`: as loops of the IR, or laid out at compile time where they must be."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial

from headrace.frontend import limits
from headrace.frontend.translator import (
    assignment,
    expressions,
    flow,
    iteration,
    scheduling,
    statements,
    vectors,
)
from headrace.frontend.translator.context import Checkpoint, Context, Escape
from headrace.frontend.translator.iteration import Steps
from headrace.frontend.translator.repetition import run_time_loop
from headrace.frontend.translator.scope import stored_names
from headrace.frontend.translator.values import NeedsConstant, Value, WantsUnrolling, integer, map_exprs
from headrace.ir.build import FALSE, TRUE, const
from headrace.ir.nodes import Assign, Const, Expr
from headrace.ir.walk import loads, variables


def for_loop(cx: Context, node: ast.For) -> bool:
    _refuse_else(cx, node)
    code, frame = cx.code, cx.frame
    iterable = _unaffected(cx, vectors.settled(cx, expressions.evaluate(cx, node.iter)), node)
    cx.at(node.iter)
    steps = scheduling.scheduled(cx, node, iteration.steps_of(cx, iterable, code.is_pipelined))
    if steps.is_static or frame.region or frame.is_folding or _is_short(cx, steps):
        return _laid_out(cx, node, steps)
    hints = steps.hints
    count = iteration.constant_count(cx, steps) if hints.unroll == "full" or code.is_pipelined else None
    if hints.unroll == "full" and count is None:
        cause = "`unroll=True` needs a trip count that is known at compile time"
        raise NeedsConstant(cause, code.loc, "Give a factor, as in unroll=8.")
    copies = count if count is not None else int(hints.unroll)
    iteration.check_copies(cx, copies)
    checkpoint = Checkpoint(cx)
    try:
        counted = steps if count is None else iteration.with_constant_bounds(cx, steps, count)
        with code.replicated(copies, bool(hints.pipeline), is_unrolled=count is not None):
            begin = partial(_take_item, cx, node, counted)
            return _repeated(cx, node, counted, _counter_name(node.target, counted), begin)
    except NeedsConstant as error:
        if count is None and (isinstance(error, WantsUnrolling) or not _can_lay_out(cx, steps)):
            raise
    checkpoint.restore()
    cx.at(node.iter)
    return _laid_out(cx, node, steps)


def _refuse_else(cx: Context, node: ast.For | ast.While) -> None:
    if node.orelse:
        raise cx.error(
            "a loop's `else` is not supported", "Set a flag before `break`, and test it after the loop."
        )


def _unaffected(cx: Context, iterable: Value, node: ast.For) -> Value:
    """The iterable in a form that the body cannot change."""
    code, owners = cx.code, {(cx.frame, name) for name in stored_names(node)}

    def kept(expr: Expr) -> Expr:
        is_changed = any(code.slot_owners.get(var) in owners for var in variables(expr))
        return code.temporary(expr, "bound") if is_changed or loads(expr) else expr

    return map_exprs(iterable, kept)


def _is_short(cx: Context, steps: Steps) -> bool:
    count = iteration.constant_count(cx, steps) if cx.frame.unrolls_short_loops else None
    return count is not None and count <= limits.REGISTER_ELEMENTS and not steps.hints.pipeline


def _can_lay_out(cx: Context, steps: Steps) -> bool:
    count = iteration.constant_count(cx, steps)
    return count is not None and count * cx.code.copies <= limits.UNROLL and not steps.hints.pipeline


def _counter_name(target: ast.expr, steps: Steps) -> str:
    name = next((node.id for node in ast.walk(target) if isinstance(node, ast.Name)), "_")
    if name == "_":
        return "it"
    return name if steps.item is integer else f"{name}_at"


def _take_item(cx: Context, node: ast.For, steps: Steps, counter: Expr) -> bool:
    cx.at(node.iter)
    assignment.assign(cx, node.target, steps.item(counter))
    return True


def while_loop(cx: Context, node: ast.While) -> bool:
    _refuse_else(cx, node)
    if cx.frame.region or cx.frame.is_folding:
        return _unrolled(cx, node, _while_constant(cx, node))

    def begin(_: Expr) -> bool:
        condition = expressions.condition(cx, node.test)
        if condition != TRUE:
            leaving, _staying = cx.code.branch(cx.code.op("not", condition))
            with cx.code.inside(leaving):
                escape(cx, "break")
        return condition != FALSE

    if isinstance(node.test, ast.Constant) and not node.test.value:
        return True
    return _repeated(cx, node, Steps(const(0), None, 1, integer), "it", begin)


def _while_constant(cx: Context, node: ast.While) -> Iterator[None]:
    for _ in range(limits.UNROLL):
        condition = expressions.condition(cx, node.test)
        if not isinstance(condition, Const):
            raise NeedsConstant(
                "this loop runs at compile time, so its condition must be known then", cx.code.loc
            )
        if not condition.value:
            return
        yield
    raise cx.error(f"this compile-time loop runs more than {limits.UNROLL} times, which is the limit")


@contextmanager
def _open(cx: Context, is_run_time: bool) -> Iterator[None]:
    cx.frame.loops.append(is_run_time)
    try:
        yield
    finally:
        cx.frame.loops.pop()


def _repeated(
    cx: Context, node: ast.For | ast.While, steps: Steps, stem: str, begin: Callable[[Expr], bool]
) -> bool:
    def body(counter: Expr) -> bool:
        with _open(cx, is_run_time=True):
            return flow.falls_through(cx, partial(begin, counter)) and statements.run_block(cx, node.body)

    return run_time_loop(cx, node, steps, stem, body)


def _laid_out(cx: Context, node: ast.For, steps: Steps) -> bool:
    what = "a loop in a region" if cx.frame.region else "this loop"
    copies = iteration.constant_count(cx, steps) or 1

    def iterations() -> Iterator[None]:
        for item in iteration.static_items(cx, steps, what):
            assignment.assign(cx, node.target, item)
            yield

    return _unrolled(cx, node, iterations(), copies)


def _unrolled(cx: Context, node: ast.For | ast.While, iterations: Iterable[None], copies: int = 1) -> bool:
    code, frame = cx.code, cx.frame
    base, position, first = code.block, len(code.block.items), len(frame.escapes)
    running, carries_on = None, True
    for _ in iterations:
        block, recent = code.block, len(frame.escapes)
        with _open(cx, is_run_time=False), code.replicated(copies):
            ends = [flow.here(cx)] if statements.run_block(cx, node.body) else []
        cx.at(node)
        if frame.fold_until and (len(base.items) > position or cx.unit.steps > frame.fold_until):
            raise NeedsConstant("this loop does work at run time", code.loc)
        ends += flow.take_escapes(cx, recent, "continue")
        if not (carries_on := flow.resume(cx, block, ends, recent, frame.scope.live_at_head[node])):
            break
        if skipped := flow.skipping(frame.escapes[recent:]):
            # Iterations follow each other under one flag, so that they do not nest ever deeper.
            if running is None:
                base.items.insert(position, Assign(running := code.flag("running"), TRUE, code.loc))
            for tail in skipped:
                tail.items.append(Assign(running, FALSE, code.loc))
            code.block = base
            code.block, _otherwise = code.branch(running)
    ends = [flow.here(cx)] * carries_on + flow.take_escapes(cx, first, "break")
    return flow.resume(cx, base, ends, first, frame.scope.live_after[node])


def escape(cx: Context, kind: str) -> bool:
    """`break` or `continue`."""
    block, is_break = cx.code.block, kind == "break"
    is_native = is_break and cx.frame.loops[-1]
    if is_native:
        block.breaks = cx.code.loc
    cx.frame.escapes.append(
        Escape("break" if is_break else "continue", flow.here(cx), None if is_native else block)
    )
    return False
