"""Python's built-in functions on lists, ranges, arrays and generators."""

from __future__ import annotations

import ast
import sys
from functools import lru_cache, partial
from typing import Any

from headrace.frontend.translator import (
    comparisons,
    expressions,
    inlining,
    iteration,
    numbers,
    reductions,
    vectors,
)
from headrace.frontend.translator.annotations import hints
from headrace.frontend.translator.context import Context
from headrace.frontend.translator.values import (
    Adapter,
    Counting,
    Generator,
    Num,
    Symbolic,
    Value,
    describe,
    integer,
    is_array,
    is_constant,
    map_exprs,
)
from headrace.frontend.types import PY_FLOAT

_ITEMS, _ITEM, _TOTAL = "hr_items", "hr_item", "hr_total"

# What each function does with an item, and what it gives at the end.
_LOOP_BODIES = {
    "sum": (f"{_TOTAL} = {_TOTAL} + ITEM", _TOTAL),
    "any": ("if ITEM: return True", "False"),
    "all": ("if not ITEM: return False", "True"),
}


def length(cx: Context, value: Value) -> Value:
    if isinstance(value, vectors.Vector):
        return integer(value.shape[0])
    if isinstance(value, Counting):
        return integer(
            cx.code.op("max", iteration.count_of(cx, iteration.steps_of(cx, value)), iteration.ZERO)
        )
    if isinstance(value, Symbolic):
        raise cx.error(f"{describe(value)} has no length")
    with cx.reporting():
        return len(value)


def _iterable(cx: Context, value: Value) -> Value:
    return vectors.settled(cx, expressions.listed(cx, value))


def enumerate_(cx: Context, iterable: Value, start: Value = 0) -> Adapter:
    return Adapter("enumerate", (_iterable(cx, iterable), start))


def zip_(cx: Context, first: Value, *rest: Value, strict: Value = False) -> Adapter:
    members = (_iterable(cx, each) for each in (first, *rest))
    return Adapter("zip", (*members, bool(numbers.constant(cx, strict, "`strict`"))))


def reversed_(cx: Context, iterable: Value) -> Adapter:
    return Adapter("reversed", (_iterable(cx, iterable),))


def loop(cx: Context, iterable: Value = None, /, **annotations: Value) -> Value:
    if iterable is None:
        return Counting(iteration.ZERO, None, iteration.ONE, hints(cx, annotations))
    return Adapter("loop", (_iterable(cx, iterable), tuple(annotations.items())))


def items(cx: Context, iterable: Value = ()) -> list[Value]:
    return iteration.as_items(cx, expressions.listed(cx, iterable), "making a list")


def extreme(name: str, cx: Context, first: Value, *rest: Value) -> Value:
    """`min` or `max`."""
    if not rest and is_array(first):
        vector = vectors.as_view(cx, first)
        if len(vector.shape) > 1:
            raise cx.error(f"{name}() of an array needs one dimension", f"Use .{name}().")
        step = partial(comparisons.extreme, cx, name)
        return reductions.fold(cx, vector, vector.element, reductions.first_element(cx, vector), step, name)
    values = [first, *rest] if rest else items(cx, first)
    if not values or is_constant(values):
        with cx.reporting():
            return (min if name == "min" else max)(values)
    best = values[0]
    for count, value in enumerate(values[1:]):
        if count % 16 == 15:  # one expression, unless it gets deep, lets an `assert` bound each operand
            best = map_exprs(best, cx.code.shared)
        best = comparisons.extreme(cx, name, best, value)
    return best


def sum_(cx: Context, iterable: Value, start: Value = 0) -> Value:
    if isinstance(iterable, tuple | list) and is_constant((iterable, start)):
        with cx.reporting():
            return sum(iterable, start)
    total = as_loop("sum", cx, iterable, start)
    if isinstance(total, Num) and total.type is PY_FLOAT and sys.version_info >= (3, 12):
        cause = "sum() of Python floats compensates its rounding, which a kernel does not"
        raise cx.error(cause, "Convert the items with f64(...), or write the loop.")
    return total


def as_loop(name: str, cx: Context, iterable: Value, start: Value = 0) -> Value:
    """`sum`, `any` or `all`, as the loop that it stands for. So it runs over any length."""
    source, loc = iterable.node if isinstance(iterable, Generator) else None, cx.code.loc
    if source:
        iterable = expressions.evaluate(cx, source.generators[0].iter)
        cx.code.loc = loc
    callee = inlining.inner_callee(cx.frame, _loop_function(name, source, loc.line, loc.column), {})
    arguments = {_ITEMS: _iterable(cx, iterable), _TOTAL: start}
    return inlining.inline(cx, callee, arguments, cx.name, unrolls_short_loops=True)


@lru_cache(maxsize=1024)
def _loop_function(name: str, source: ast.GeneratorExp | None, line: int, column: int) -> ast.FunctionDef:
    step, result = _LOOP_BODIES[name]
    text = f"def {name}({_ITEMS}, {_TOTAL}):\n for {_ITEM} in {_ITEMS}:\n  {step}\n return {result}"
    function: Any = ast.parse(text).body[0]
    place = ast.Pass(lineno=line, col_offset=column, end_lineno=line, end_col_offset=0)
    for part in ast.walk(function):
        ast.copy_location(part, place)
    loop = function.body[0]
    item = source.elt if source else ast.copy_location(ast.Name(_ITEM, ast.Load()), place)
    body = [_Filler(item).visit(loop.body[0])]
    for clause in reversed(source.generators if source else ()):
        for test in reversed(clause.ifs):
            body = [ast.copy_location(ast.If(test, body, []), place)]
        if source and clause is source.generators[0]:
            loop.target = clause.target
        else:
            body = [ast.copy_location(ast.For(clause.target, clause.iter, body, []), place)]
    loop.body = body
    return function  # type: ignore[no-any-return]


class _Filler(ast.NodeTransformer):
    def __init__(self, item: ast.expr) -> None:
        self.item = item

    def visit_Name(self, node: ast.Name) -> ast.expr:
        return self.item if node.id == "ITEM" else node
