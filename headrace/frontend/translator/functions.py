"""What the kernel and its tasks have in common as functions of the IR."""

from __future__ import annotations

from headrace.frontend import limits
from headrace.frontend.fixed.scalars import sized_type
from headrace.frontend.translator import flow, inlining, packing, vectors
from headrace.frontend.translator.blocks import finished
from headrace.frontend.translator.context import Context, Env, Unreachable
from headrace.frontend.translator.numbers import expr_of, type_of
from headrace.frontend.translator.values import Choice, Num, Value, arrays_in, parts_of
from headrace.frontend.types import Type
from headrace.ir.names import mentions
from headrace.ir.nodes import Array, Body, Expr, Function, Region, Symbol, Var
from headrace.ir.types import OffChip
from headrace.ir.walk import statements


def translate_body(cx: Context, arguments: Env) -> tuple[Body, tuple[Var, ...], Type | None]:
    """The body, the variables that hold the result, and the result's type."""
    code = cx.code
    try:
        value = inlining.run_function(cx, arguments)
    except Unreachable:
        value = None
    if value is None:
        return finished(code.root, (), code.flags), (), None
    whole, scalars = _flattened(cx, vectors.settled(cx, value, "result"))
    results: dict[Var, None] = {}
    for expr in scalars:
        is_usable = expr not in code.parameters and expr not in results
        results[expr if isinstance(expr, Var) and is_usable else code.temporary(expr, "result")] = None
    return finished(code.root, results, code.flags), tuple(results), whole


def _flattened(cx: Context, result: Value) -> tuple[Type, list[Expr]]:
    if any(
        isinstance(part, Choice) and any(each is None for each in part.options) for part in parts_of(result)
    ):
        raise cx.error("some paths return no value", "End every path with a `return` of a value.")
    if any(isinstance(array.memory, OffChip) for array in arrays_in(result)):
        remedy = "The caller sees what is stored into its arguments. For a small one, return a .copy()."
        raise cx.error("an off-chip array cannot be returned", remedy)
    types: list[Type] = []

    def scalars(value: Value) -> Value:
        types.append(packing.type_of(cx, value))
        if types[-1] != types[0]:
            raise cx.error(f"one path returns {types[0]}, and another {types[-1]}", "Give them one type.")
        return tuple(Num(sized_type(expr.type), (expr,)) for expr in packing.scalars_of(cx, value, types[0]))

    numbers = flow.for_each_option(cx, scalars, result)
    return types[0], [expr_of(cx, each, type_of(cx, each)) for each in numbers]


def needed(parameters: dict[int, Symbol], body: Body, results: tuple[Var, ...]) -> dict[int, Symbol]:
    used = [*results, *(symbol for statement in statements(body) for symbol in mentions(statement))]
    sizes = [
        size for array in used if isinstance(array, Array) for size in array.shape if isinstance(size, Var)
    ]
    names = {symbol.name for symbol in (*used, *sizes)}
    return {at: parameter for at, parameter in parameters.items() if parameter.name in names}


def register(
    cx: Context, stem: str, parameters: tuple[Symbol, ...], results: tuple[Var, ...], body: Body
) -> Function:
    unit = cx.unit
    name = stem if cx.code.is_kernel else unit.function_names.fresh(stem)
    unit.functions[name] = Function(name, parameters, results, body, cx.at(cx.frame.node))
    regions = (statement for statement in statements(body) if isinstance(statement, Region))
    unit.task_counts[name] = sum(
        1 + unit.task_counts[task.function] for region in regions for task in region.tasks
    )
    if unit.task_counts[name] > limits.TASKS:
        raise cx.error(f"the kernel has more than {limits.TASKS} tasks, which is the limit")
    return unit.functions[name]
