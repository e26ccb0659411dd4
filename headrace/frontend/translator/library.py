"""The functions that are built in: Python's, NumPy's and the language's own."""

from __future__ import annotations

import builtins
import inspect
import operator
from collections.abc import Hashable
from functools import cache, partial
from typing import Any

import numpy as np

from headrace.frontend import language, tokens
from headrace.frontend.fifo import Stream
from headrace.frontend.fixed.arrays import aware
from headrace.frontend.fixed.scalars import Fixed, FixedNumber, FixedType, Int, UFixed, UInt
from headrace.frontend.translator import (
    allocation,
    arithmetic,
    attributes,
    comparisons,
    float_functions,
    holding,
    iterables,
    iteration,
    mathematics,
    numbers,
    operators,
    packing,
    streams,
    text,
    vectors,
)
from headrace.frontend.translator.context import Context, Handler
from headrace.frontend.translator.values import (
    Fifo,
    Method,
    NeedsConstant,
    Num,
    Symbolic,
    Value,
    describe,
    is_array,
    is_constant,
    map_exprs,
    number,
)
from headrace.frontend.types import (
    PY_COMPLEX,
    PY_FLOAT,
    ArrayType,
    ScalarType,
    is_record_class,
    scalar_type,
)


def call(cx: Context, function: Value, args: tuple[Value, ...], kwargs: dict[str, Value]) -> Value:
    if isinstance(function, Method):
        handler = attributes.methods_of(function.owner).get(function.name)
        if handler is None:
            raise cx.error(f"{describe(function.owner)} has no method `{function.name}` in a kernel")
        return _handled(cx, function.name, handler, (function.owner, *args), kwargs)
    if isinstance(function, Symbolic) or not callable(function):
        raise cx.error(f"{describe(function)} cannot be called")
    if is_record_class(function):
        with cx.reporting():
            return function(*args, **kwargs)
    name, (always, at_run_time) = getattr(function, "__name__", repr(function)), _tables()
    key = function if isinstance(function, Hashable) else None
    if handler := always.get(key) or _conversion(function, args):
        return _handled(cx, name, handler, args, kwargs)
    if not (handler := at_run_time.get(key)) or kwargs:
        args, kwargs = (
            numbers.known(cx, args),
            {key: numbers.known(cx, value) for key, value in kwargs.items()},
        )
    if is_constant((args, tuple(kwargs.values()))) and _is_pure(function):
        return _computed(cx, function, args, kwargs)
    if handler:
        return _handled(cx, name, handler, args, kwargs)
    if _is_pure(function):
        cause = f"`{name}` is not supported on values that are known only at run time"
        raise NeedsConstant(cause, cx.code.loc, "Write it as a plain Python function, which is compiled too.")
    raise cx.error(f"`{name}` cannot be called in a kernel", "Call it outside, and pass the result in.")


def _handled(
    cx: Context, name: str, handler: Handler, args: tuple[Value, ...], kwargs: dict[str, Value]
) -> Value:
    try:
        return handler(cx, *args, **kwargs)
    except TypeError:
        try:
            inspect.signature(handler).bind(cx, *args, **kwargs)
        except TypeError as error:
            raise cx.error(f"{name}() in a kernel: {error}") from None
        raise


_PURE_BUILTINS = (
    "bin", "callable", "chr", "complex", "float", "format", "hasattr", "hex", "int", "issubclass", "ord",
    "repr", "round", "slice", "sorted", "str",
)  # fmt: skip
_IMPURE_NUMPY = ("load", "save", "fromfile", "genfromtxt", "memmap", "set", "tofile", "dump", "resize")
_PURE_OWNERS = (np.ndarray, np.generic, np.dtype, np.ufunc, int, float, complex, str, bytes, tuple, range)


def _is_pure(function: Any) -> bool:
    """Whether a call on constants can be left to Python, at compile time."""
    name, owner = getattr(function, "__name__", ""), getattr(function, "__self__", None)
    if name in _PURE_BUILTINS and function is getattr(builtins, name):
        return True
    if isinstance(owner, FixedType | FixedNumber) or function in (Int, UInt, Fixed, UFixed):
        return True
    if isinstance(owner, dict):
        return name in ("get", "keys", "values", "items")
    module = str(getattr(function, "__module__", ""))
    if (
        isinstance(function, np.ufunc)
        or isinstance(owner, _PURE_OWNERS)
        or module.partition(".")[0] == "numpy"
    ):
        return not module.startswith("numpy.random") and not name.startswith(_IMPURE_NUMPY)
    return module in ("math", "cmath", "headrace.frontend.markers")


def _read_only(value: Value) -> Value:
    if not isinstance(value, np.ndarray):
        return value
    view = value.view()
    view.flags.writeable = False
    return view


def _computed(cx: Context, function: Any, args: tuple[Value, ...], kwargs: dict[str, Value]) -> Value:
    if isinstance(owner := getattr(function, "__self__", None), np.ndarray):
        function = getattr(_read_only(owner), function.__name__)
    with cx.reporting(), np.errstate(all="ignore"):
        result = aware(function)(
            *map(_read_only, args), **{key: _read_only(value) for key, value in kwargs.items()}
        )
    if not isinstance(result, np.ndarray):
        return result
    if result.ndim and result.flags.owndata and cx.name in cx.frame.scope.changed_in_place:
        return allocation.new_array(cx, result)  # the first contents of a variable, and no constant
    return result if result.ndim else result[()]


def _conversion(function: Value, args: tuple[Value, ...]) -> Handler | None:
    if isinstance(function, ArrayType):
        return lambda cx, value: packing.annotated(
            cx, allocation.new_array(cx, value, function.element), function
        )
    kind = scalar_type(function)
    if kind is None or (args and isinstance(args[0], str)) or (kind is PY_COMPLEX and len(args) == 2):
        return None
    return partial(_convert, kind)


def _convert(kind: ScalarType, cx: Context, value: Value = 0) -> Value:
    if kind.kind == "b" and not is_array(value):
        return number(kind, numbers.truth(cx, value))
    if kind.weak or not is_array(value):
        return numbers.convert(cx, value, kind)
    is_same = not isinstance(value, np.ndarray) and value.element is kind
    return value if is_same else vectors.elementwise(cx, lambda item: numbers.convert(cx, item, kind), value)


def _complex(cx: Context, real: Value, imag: Value) -> Value:
    return number(PY_COMPLEX, *(numbers.expr_of(cx, part, PY_FLOAT) for part in (real, imag)))


def _divmod(cx: Context, a: Value, b: Value) -> Value:
    a, b = map_exprs(vectors.settled(cx, (a, b)), cx.code.shared)
    return operators.by_name("floordiv", cx, a, b), operators.by_name("mod", cx, a, b)


def _numpy_divmod(cx: Context, a: Value, b: Value) -> Value:
    a, b = map_exprs(vectors.settled(cx, (a, b)), cx.code.shared)
    return tuple(call(cx, ufunc, (a, b), {}) for ufunc in (np.floor_divide, np.mod))


def _pow(cx: Context, base: Value, exp: Value, mod: Value = None) -> Value:
    if mod is None:
        return operators.by_name("pow", cx, base, exp)
    return _computed(cx, pow, numbers.constant(cx, (base, exp, mod), "each argument of a modular power"), {})


def _type(cx: Context, value: Value) -> Value:
    if isinstance(value, Fifo):
        return Stream
    if isinstance(value, Symbolic) and not isinstance(value, Num) and not is_array(value):
        raise cx.error(f"the type of {describe(value)} cannot be asked for")
    return (
        value.type.constructor if isinstance(value, Num) else np.ndarray if is_array(value) else type(value)
    )


def _isinstance(cx: Context, value: Value, classes: Value) -> bool:
    kind = _type(cx, value)
    with cx.reporting():
        return issubclass(kind, classes)


def _on_each_element(handler: Handler, cx: Context, *args: Value) -> Value:
    """For a NumPy function, which also takes arrays. A bound that is None is no operand."""
    try:
        inspect.signature(handler).bind(cx, *args)
    except TypeError as error:
        raise cx.error(f"this function in a kernel: {error}") from None

    def function(*items: Value) -> Value:
        given = iter(items)
        return handler(cx, *(None if argument is None else next(given) for argument in args))

    return vectors.elementwise(cx, function, *(argument for argument in args if argument is not None))


def _only_in_with(cx: Context, *_: Value) -> Value:
    raise cx.error("this belongs in a `with` statement")


_OPERATOR_NAMES = (
    *("add", "sub", "mul", "truediv", "floordiv", "mod", "pow"),
    *("lshift", "rshift", "and", "or", "xor"),
    *comparisons.NAMES,
)

Table = dict[Any, Handler]


@cache
def _tables() -> tuple[Table, Table]:
    """The functions that are always translated, and those that Python computes if it can."""
    always: Table = {
        range: lambda cx, *bounds: iteration.make_range(cx, *bounds),
        len: iterables.length,
        enumerate: iterables.enumerate_,
        zip: iterables.zip_,
        reversed: iterables.reversed_,
        min: partial(iterables.extreme, "min"),
        max: partial(iterables.extreme, "max"),
        sum: iterables.sum_,
        any: lambda cx, iterable: iterables.as_loop("any", cx, iterable),
        all: lambda cx, iterable: iterables.as_loop("all", cx, iterable),
        list: lambda cx, iterable=(): holding.new_list(cx, iterables.items(cx, iterable)),
        tuple: lambda cx, iterable=(): tuple(iterables.items(cx, iterable)),
        abs: partial(operators.unary, "abs"),
        divmod: _divmod,
        pow: _pow,
        type: _type,
        getattr: lambda cx, owner, name: attributes.attribute(
            cx, owner, str(numbers.constant(cx, name, "a name"))
        ),
        isinstance: _isinstance,
        print: text.print_,
        operator.neg: partial(operators.unary, "neg"),
        **{arithmetic.python_operator(name): partial(operators.by_name, name) for name in _OPERATOR_NAMES},
        language.range: iteration.make_range,
        language.loop: iterables.loop,
        language.stream: streams.new_stream,
        language.scratch: allocation.scratch,
        tokens.bitcast: packing.bitcast,
        language.bits: packing.bits,
        language.dataflow: _only_in_with,
        language.die: _only_in_with,
        **dict.fromkeys((language.zeros, np.zeros), partial(allocation.local_array, "zeros")),
        **dict.fromkeys((language.empty, np.empty), partial(allocation.local_array, "empty")),
        np.full: allocation.filled_array,
        np.ones: lambda cx, shape, dtype=float: allocation.filled_array(cx, shape, 1, dtype),
        np.zeros_like: partial(allocation.array_like, "zeros"),
        np.empty_like: partial(allocation.array_like, "empty"),
        np.copy: attributes.ARRAY_METHODS["copy"],
    }
    elementwise = mathematics.NUMPY | float_functions.ELEMENTWISE
    at_run_time: Table = {
        **mathematics.MATH,
        **float_functions.SCALAR,
        **{function: partial(_on_each_element, handler) for function, handler in elementwise.items()},
        **{
            getattr(np, name): attributes.ARRAY_METHODS[name]
            for name in ("sum", "prod", "min", "max", "any", "all")
        },
        np.divmod: _numpy_divmod,
        np.array: allocation.new_array,
        round: mathematics.round_,
        complex: _complex,
    }
    return always, at_run_time
