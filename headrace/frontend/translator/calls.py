"""Calls. A user's function is inlined, or becomes a task in a region; the rest are built in."""

from __future__ import annotations

import ast
from functools import partial
from types import MethodType

from headrace.frontend.source import KernelSource, is_users_function
from headrace.frontend.translator import expressions, flow, holding, inlining, library, regions
from headrace.frontend.translator.context import Context
from headrace.frontend.translator.values import Choice, Closure, Method, Value
from headrace.frontend.trees import FunctionNode


def call(cx: Context, node: ast.Call, name: str) -> Value:
    keywords = [keyword.arg or "" for keyword in node.keywords]
    function, args, values = holding.in_order(
        cx,
        (
            partial(_callee, cx, node.func),
            lambda: tuple(expressions.items(cx, node.args)),
            lambda: tuple(holding.in_order(cx, (partial(_keyword, cx, each) for each in node.keywords))),
        ),
    )
    cx.at(node)
    kwargs: dict[str, Value] = {}
    for keyword, value in zip(keywords, values, strict=True):
        if not keyword and not isinstance(value, dict):
            raise cx.error("`**` takes a dict that is known at compile time")
        kwargs.update({keyword: value} if keyword else value)
    is_task = cx.frame.region is not None and node in cx.frame.region.candidates
    result = apply(cx, function, args, kwargs, name, is_task)
    cx.at(node)
    return result


def _keyword(cx: Context, keyword: ast.keyword) -> Value:
    """`distance={"acc": 10}` is the one place for a dict."""
    node = keyword.value
    if keyword.arg != "distance" or not isinstance(node, ast.Dict) or None in node.keys:
        return expressions.evaluate(cx, node)
    constant = partial(expressions.constant, cx, what="`distance`")
    return {
        str(constant(key)): constant(value) for key, value in zip(node.keys, node.values, strict=True) if key
    }


def _callee(cx: Context, node: ast.expr) -> Value:
    if not isinstance(node, ast.Attribute):
        return expressions.evaluate(cx, node)
    owner = expressions.evaluate(cx, node.value)
    return Method(owner, node.attr) if isinstance(owner, Choice) else expressions.attribute(cx, node, owner)


def apply(
    cx: Context,
    function: Value,
    args: tuple[Value, ...],
    kwargs: dict[str, Value],
    name: str,
    is_task: bool = False,
) -> Value:
    if isinstance(function, Choice):
        return flow.for_each_option(cx, lambda each: apply(cx, each, args, kwargs, name), function, stem=name)
    if isinstance(function, partial):
        keywords = {**cx.unit.watch.attribute(function, "keywords"), **kwargs}
        return apply(cx, function.func, (*function.args, *args), keywords, name, is_task)
    if isinstance(function, MethodType) and is_users_function(function.__func__):
        return apply(cx, function.__func__, (function.__self__, *args), kwargs, name, is_task)
    if isinstance(function, Closure | KernelSource) or is_users_function(function):
        callee = inlining.callee_of(cx, function)
        arguments = inlining.arguments_for(cx, callee, args, kwargs)
        return (
            regions.add_task(cx, callee, arguments)
            if is_task
            else inlining.inline(cx, callee, arguments, name)
        )

    def built_in(owner: Value, args: tuple[Value, ...], values: tuple[Value, ...]) -> Value:
        cx.name = name
        target = Method(owner, function.name) if isinstance(function, Method) else function
        compute = partial(library.call, cx, target, args, dict(zip(kwargs, values, strict=True)))
        return holding.keeping_faults(cx, (owner, args, values), compute)

    owner = function.owner if isinstance(function, Method) else None
    return flow.for_each_option(cx, built_in, owner, args, tuple(kwargs.values()), stem=name)


def closure(cx: Context, node: FunctionNode) -> Closure:
    if isinstance(node, ast.FunctionDef) and node.decorator_list:
        raise cx.error("a function inside a kernel cannot have a decorator", "Define it outside the kernel.")
    given = node.args
    positional = [*given.posonlyargs, *given.args]
    pairs = [
        *zip(positional[len(positional) - len(given.defaults) :], given.defaults, strict=True),
        *zip(given.kwonlyargs, given.kw_defaults, strict=True),
    ]
    defaults = {
        parameter.arg: holding.for_list(cx, expressions.evaluate(cx, default))
        for parameter, default in pairs
        if default
    }
    return Closure(node, cx.frame, defaults)
