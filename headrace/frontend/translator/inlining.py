"""Translates the body of a user's function in place of a call."""

from __future__ import annotations

import ast
import itertools
from dataclasses import replace
from functools import lru_cache
from inspect import Parameter, Signature
from types import FunctionType

from headrace.errors import CompileError, Loc
from headrace.frontend import limits
from headrace.frontend.source import KernelSource, annotated_type
from headrace.frontend.syntax import syntax_of
from headrace.frontend.translator import (
    assignment,
    expressions,
    flow,
    joins,
    numbers,
    packing,
    scheduling,
    statements,
)
from headrace.frontend.translator.context import (
    RESULT,
    Callee,
    Checkpoint,
    Context,
    Env,
    Frame,
    Scheduled,
    Unit,
    Unreachable,
)
from headrace.frontend.translator.scope import scope_of
from headrace.frontend.translator.values import (
    Closure,
    Generator,
    Num,
    Value,
    describe,
    is_constant,
    parts_of,
)
from headrace.frontend.trees import FunctionNode, positional
from headrace.frontend.types import Type
from headrace.ir.nodes import Var


def callee_of(cx: Context, target: Closure | KernelSource | FunctionType) -> Callee:
    if isinstance(target, Closure):
        return inner_callee(target.frame, target.node, target.defaults)
    return outer_callee(cx.unit, target, cx.code.loc, cx.frame.schedules)


def inner_callee(frame: Frame, node: FunctionNode, defaults: Env) -> Callee:
    return Callee(frame.function, frame.syntax, node, defaults, frame.schedules, frame)


def outer_callee(
    unit: Unit, target: KernelSource | FunctionType, caller: Loc | None, schedules: tuple[Scheduled, ...]
) -> Callee:
    watch, function = unit.watch, target.function if isinstance(target, KernelSource) else target
    code, syntax = watch.attribute(function, "__code__"), syntax_of(function, caller)
    unit.sources.setdefault(syntax.file, syntax.lines)
    if isinstance(target, KernelSource):
        schedules = scheduling.entered(unit, target, syntax.node, schedules)
    defaults: Env = {}
    if function.__defaults__:
        names = reversed(code.co_varnames[: code.co_argcount])
        defaults.update(zip(names, reversed(watch.attribute(function, "__defaults__")), strict=False))
    if code.co_kwonlyargcount:
        defaults.update(
            watch.attribute(target, "__kwdefaults__" if target is function else "constants") or {}
        )
    return Callee(function, syntax, syntax.node, defaults, schedules)


@lru_cache(maxsize=1024)
def _signature(node: FunctionNode) -> Signature:
    given = node.args
    groups = (
        (given.posonlyargs, Parameter.POSITIONAL_ONLY),
        (given.args, Parameter.POSITIONAL_OR_KEYWORD),
        ([given.vararg], Parameter.VAR_POSITIONAL),
        (given.kwonlyargs, Parameter.KEYWORD_ONLY),
    )
    return Signature([Parameter(each.arg, kind) for group, kind in groups for each in group if each])


def arguments_for(cx: Context, callee: Callee, args: tuple[Value, ...], kwargs: dict[str, Value]) -> Env:
    """A value for each parameter, in their order."""
    if callee.node.args.kwarg:
        raise cx.error(f"`{callee.name}` takes **{callee.node.args.kwarg.arg}, which is not supported")
    signature = _signature(callee.node)
    try:
        given = signature.bind_partial(*args, **kwargs).arguments
    except TypeError as error:
        raise cx.error(f"{callee.name}(): {error}") from None
    rest = {callee.node.args.vararg.arg: ()} if callee.node.args.vararg else {}
    values = {**rest, **callee.defaults, **given}
    for name in signature.parameters.keys() - values.keys():
        raise cx.error(f"{callee.name}() needs a value for `{name}`")
    return {name: expressions.listed(cx, values[name]) for name in signature.parameters}


def new_frame(callee: Callee, caller: Loc | None) -> Frame:
    scope = scope_of(callee.node)
    return Frame(callee.function, callee.syntax, scope, callee.node, caller, callee.schedules, callee.parent)


def inline(
    cx: Context, callee: Callee, arguments: Env, name: str, unrolls_short_loops: bool = False
) -> Value:
    frame = new_frame(callee, cx.code.loc)
    frame.result_name, frame.unrolls_short_loops = name, unrolls_short_loops
    if _may_fold(frame, arguments):
        checkpoint, trial = (
            Checkpoint(cx),
            replace(frame, env={}, escapes=[], loops=[], fold_until=cx.unit.steps + limits.FOLDED_STEPS),
        )
        try:
            result = run_function(replace(cx, frame=trial), arguments)
            if not checkpoint.has_emitted:
                return result
        except CompileError:
            if cx.unit.steps > limits.STEPS:
                raise
        checkpoint.restore()
    return run_function(replace(cx, frame=frame), arguments)


def _may_fold(frame: Frame, arguments: Env) -> bool:
    """Whether to try running its loops at compile time, as for a helper that computes a size."""
    values = tuple(arguments.values())
    if frame.parent or not frame.scope.live_at_head or not is_constant(values):
        return False
    return not any(isinstance(part, list) for part in parts_of(values))


def run_function(cx: Context, arguments: Env) -> Value:
    """Translates the function of `cx.frame`, and gives its result."""
    frame, open_calls = cx.frame, cx.unit.open_calls
    if frame.node in open_calls:
        raise cx.error("recursion is not supported", "Hardware has no stack: write a loop.")
    if len(open_calls) >= limits.NESTING:
        raise cx.error(f"calls are nested more than {limits.NESTING} deep, which is the limit")
    if frame.scope.yields:
        cx.at(frame.scope.yields)
        raise cx.error("`yield` is not supported in a kernel", "Put the values into a stream.")
    open_calls.append(frame.node)
    try:
        _enter(cx, arguments)
        return _run_body(cx)
    finally:
        open_calls.pop()


def _enter(cx: Context, arguments: Env) -> None:
    frame = cx.frame
    constants = {each.arg: numbers.known(cx, arguments[each.arg]) for each in frame.node.args.kwonlyargs}
    frame.env.update(constants)
    for name, value in arguments.items():
        if name not in constants:
            value = packing.annotated(cx, value, _declared(cx, name, constants))
        frame.env[name] = _as_parameter(cx, constants.get(name, value), name)
    frame.first_array = len(cx.code.arrays)
    frame.returns = _declared(cx, "return", constants)


def _as_parameter(cx: Context, value: Value, name: str) -> Value:
    # The caller's variables cannot change during the call, but an inner function may outlive it.
    is_plain = isinstance(value, Num) and all(isinstance(part, Var) for part in value.parts)
    return value if is_plain and name not in cx.frame.scope.always_live else assignment.named(cx, value, name)


def _declared(cx: Context, name: str, constants: Env) -> Type | None:
    frame, node = cx.frame, cx.frame.node
    if frame.parent is None:
        return (
            annotated_type(frame.function, name, constants)
            if name in frame.function.__annotations__
            else None
        )
    annotations = {each.arg: each.annotation for each in positional(node)}
    annotation = getattr(node, "returns", None) if name == "return" else annotations.get(name)
    return assignment.annotation_type(cx, annotation) if annotation else None


def _run_body(cx: Context) -> Value:
    code, frame, node = cx.code, cx.frame, cx.frame.node
    if isinstance(node, ast.Lambda):
        return _returnable(cx, expressions.evaluate(cx, node.body, frame.result_name))
    base, counters = code.block, len(code.counters)
    if statements.run_block(cx, [*scheduling.leading_asserts(cx), *node.body]):
        statements.leave(cx, None)
    code.block, code.loc = base, code.loc if len(frame.escapes) < 2 else cx.at(node)
    if not frame.escapes:
        raise Unreachable
    expired = set(itertools.islice(reversed(code.counters), len(code.counters) - counters))
    edges, live = [escape.edge for escape in frame.escapes], {RESULT, *frame.scope.always_live}
    frame.env = joins.join(cx, edges, live, expired, frame.result_name)
    return _returnable(cx, flow.checked(frame.env[RESULT]))


def _returnable(cx: Context, value: Value) -> Value:
    if isinstance(value, Generator):
        raise cx.error(f"{describe(value)} cannot be returned", "Return a list.")
    return value
