"""What a name or an expression holds during translation.

A compile-time constant is the Python object itself. Tuples, records and lists are real ones, whose items
may be any value. The classes here stand for the rest.
"""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from headrace.errors import CompileError, Loc
from headrace.frontend.fixed.scalars import FixedNumber
from headrace.frontend.trees import FunctionNode
from headrace.frontend.types import PY_INT, ScalarType, Type, make_tuple, scalar_type
from headrace.frontend.watch import fingerprint
from headrace.ir.nodes import Array, Const, Expr, Hints, Stream, Var

if TYPE_CHECKING:
    from headrace.frontend.translator.context import Frame

Value = Any


class Symbolic:
    """Not a constant."""


@dataclass(frozen=True)
class Num(Symbolic):
    """A number at run time. A complex one has two parts."""

    type: ScalarType
    parts: tuple[Expr, ...]

    @property
    def expr(self) -> Expr:
        (only,) = self.parts
        return only


@dataclass(frozen=True)
class Axis:
    dim: int  # of the base array
    step: int
    length: Expr
    nominal: int | None = None  # the 16 of `x[k:k + 16]`, which NumPy cuts short at the array's end


@dataclass(frozen=True)
class View(Symbolic):
    """Part or all of an array. `origin` indexes its first element, without a complex number's half."""

    array: Array
    element: ScalarType
    origin: tuple[Expr, ...]
    axes: tuple[Axis, ...]
    is_shared_copy: bool = False  # a loop has copied it apart from an alias, so it may not be written

    @property
    def shape(self) -> tuple[Expr, ...]:
        return tuple(axis.length for axis in self.axes)


@dataclass(frozen=True)
class Elementwise(Symbolic):
    """Arithmetic on arrays that is not yet carried out, so that it can go straight to its destination."""

    element: ScalarType
    shape: tuple[Expr, ...]
    function: Callable[..., Value]
    operands: tuple[Value, ...]


@dataclass(eq=False)
class Fifo(Symbolic):
    """A stream. Only one that is a parameter has a `port`; the others get theirs from a region."""

    token: Type
    name: str
    depth: int | None = None
    storage: Literal["uram", "hbm"] | None = None
    port: Stream | None = None
    is_named: bool = False  # for good


@dataclass(frozen=True)
class Choice(Symbolic):
    """One of several arrays, streams or constants, picked at run time."""

    selector: Expr  # an i64, within the options
    options: tuple[Value, ...]


@dataclass(frozen=True)
class Counting(Symbolic):
    """A range that has annotations or run-time bounds. `hr.loop` has no stop."""

    start: Expr
    stop: Expr | None
    step: Expr
    hints: Hints = field(default_factory=Hints)


@dataclass(frozen=True)
class Adapter(Symbolic):
    kind: Literal["enumerate", "zip", "reversed", "loop"]
    arguments: tuple[Value, ...]


@dataclass(frozen=True, eq=False)
class Closure(Symbolic):
    """A function defined inside a kernel."""

    node: FunctionNode
    frame: Frame
    defaults: dict[str, Value]


@dataclass(frozen=True, eq=False)
class Generator(Symbolic):
    node: ast.GeneratorExp


@dataclass(frozen=True)
class Method(Symbolic):
    owner: Value
    name: str


@dataclass(frozen=True)
class Text(Symbolic):
    """An f-string, as a template for `str.format` and the real numbers that go into it."""

    template: str
    values: tuple[Value, ...] = ()


@dataclass(frozen=True)
class Pending(Symbolic):
    """The result of a task whose region is still open, or an item of that result."""

    task: int
    item: tuple[int, int] | None = None  # which, of how many


@dataclass(frozen=True)
class Maybe:
    """A variable that some paths leave unassigned."""

    value: Value
    is_set: Var


@dataclass(frozen=True)
class Conflict:
    """A variable whose values on two paths do not go together. Reading it is the error."""

    cause: str
    loc: Loc


class NeedsConstant(CompileError):
    """Unrolling a loop round the fault may cure it."""


class WantsUnrolling(NeedsConstant):
    """Only a loop that hardware unrolls anyway should answer it."""


_NUMBERS = (Num, bool, int, float, complex, np.number, np.bool_, FixedNumber)


def is_number(value: Value) -> bool:
    return isinstance(value, _NUMBERS)


def is_array(value: Value) -> bool:
    return isinstance(value, View | Elementwise | np.ndarray)


def is_constant(value: Value) -> bool:
    if isinstance(value, tuple | list):
        return all(map(is_constant, value))
    if isinstance(value, slice):
        return is_constant((value.start, value.stop, value.step))
    return not isinstance(value, Symbolic)


def type_of_number(value: Value) -> ScalarType | None:
    if isinstance(value, Num):
        return value.type
    # A subclass, such as an IntEnum, counts as its base.
    return next(filter(None, map(scalar_type, type(value).__mro__)), None)


def number(kind: ScalarType, *parts: Expr) -> Value:
    """A `Num`, or the constant that it comes to."""
    values = [part.value for part in parts if isinstance(part, Const)]
    if len(values) < len(parts):
        return Num(kind, parts)
    return kind.from_part(complex(*values) if kind.kind == "c" else values[0])


def integer(expr: Expr) -> Value:
    return number(PY_INT, expr)


def map_exprs(value: Value, change: Callable[[Expr], Expr]) -> Value:
    """Applies `change` to each expression in a value. Lists are left: their items never change."""

    def each(items: tuple[Value, ...]) -> tuple[Value, ...]:
        return tuple(map_exprs(item, change) for item in items)

    match value:
        case Num():
            return number(value.type, *map(change, value.parts))
        case View():
            origin = tuple(map(change, value.origin))
            axes = tuple(replace(axis, length=change(axis.length)) for axis in value.axes)
            return replace(value, origin=origin, axes=axes)
        case Elementwise():
            return replace(value, shape=tuple(map(change, value.shape)), operands=each(value.operands))
        case Choice():
            return Choice(change(value.selector), each(value.options))
        case Counting():
            start, stop = change(value.start), value.stop and change(value.stop)
            return Counting(start, stop, change(value.step), value.hints)
        case Adapter():
            return Adapter(value.kind, each(value.arguments))
        case Method():
            return Method(map_exprs(value.owner, change), value.name)
        case Text():
            return Text(value.template, each(value.values))
        case tuple():
            return make_tuple(type(value), each(value))
        case slice():
            return slice(*each((value.start, value.stop, value.step)))
    return value


def exprs_of(value: Value) -> list[Expr]:
    found: list[Expr] = []

    def note(expr: Expr) -> Expr:
        found.append(expr)
        return expr

    map_exprs(value, note)
    return found


def parts_of(value: Value) -> Iterator[Value]:
    """The value, and every value inside it."""
    yield value
    match value:
        case tuple(inner) | list(inner) | Choice(options=inner) | Adapter(arguments=inner):
            for item in inner:
                yield from parts_of(item)
        case Elementwise():
            for item in value.operands:
                yield from parts_of(item)
        case Maybe(value=item) | Method(owner=item):
            yield from parts_of(item)


def arrays_in(value: Value) -> list[Array]:
    return [part.array for part in parts_of(value) if isinstance(part, View)]


def identity(value: Value) -> Any:
    """Equal for two values only if either can stand for the other."""
    match value:
        case tuple():
            return type(value), tuple(map(identity, value))
        case Choice():
            return Choice, value.selector, identity(value.options)
        case Maybe():
            return Maybe, value.is_set, identity(value.value)
        case Num() | View() | Counting() | Conflict():
            return value
        case Symbolic() | list() | np.ndarray():
            return id(value)
    return fingerprint(value)


def describe(value: Value) -> str:
    """What a value is, for an error message."""
    if is_number(value):
        return f"a value of type {type_of_number(value) or type(value).__name__}"
    if is_array(value):
        return "an array"
    if value is None:
        return "None"
    return _DESCRIPTIONS.get(type(value)) or f"a {type(value).__name__}"


_DESCRIPTIONS = {
    Fifo: "a stream",
    Choice: "a value that is chosen at run time",
    Counting: "a range",
    Adapter: "an iterator",
    Closure: "a function",
    Generator: "a generator",
    Method: "a method",
    Text: "a string",
    Pending: "the result of a task, which exists only after its region",
}
