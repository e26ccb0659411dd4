"""A task's arguments as a *form*, which decides its hardware, and the flat *leaves* that the IR passes."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace

from headrace.frontend import limits
from headrace.frontend.translator import assignment, numbers, streams, vectors, views
from headrace.frontend.translator.context import Callee, Context, Env, Frame
from headrace.frontend.translator.scope import read_names, scope_of
from headrace.frontend.translator.values import (
    Axis,
    Closure,
    Fifo,
    NeedsConstant,
    Symbolic,
    Value,
    View,
    describe,
    is_constant,
    is_number,
    number,
)
from headrace.frontend.types import field_names, make_tuple
from headrace.frontend.watch import fingerprint
from headrace.ir.nodes import Array, Const, Expr, Var
from headrace.ir.types import I64, OffChip, Rom

Leaf = Const | Var | Array | Fifo


@dataclass
class Arguments:
    form: Hashable
    leaves: list[Leaf]
    rebuild: Callable[[Receiver], tuple[Callee, Env]]


Rebuild = Callable[["Receiver", str], Value]
"""Makes a value again inside the task, under a name."""


class Receiver:
    """Makes the parameters of a task's function from the leaves of one call."""

    def __init__(self, cx: Context, leaves: list[Leaf], is_fixed: tuple[bool, ...]) -> None:
        self.cx, self._leaves, self._is_fixed = cx, leaves, is_fixed
        self.received: dict[int, Leaf] = {}

    def scalar(self, at: int, stem: str, is_dimension: bool = False) -> Expr:
        leaf, code = self._leaves[at], self.cx.code
        assert isinstance(leaf, Const | Var)
        if self._is_fixed[at]:
            return leaf
        parameter = self.received[at] = (
            code.dimension(stem) if is_dimension else code.parameter(stem, leaf.type)
        )
        if isinstance(leaf, Const):
            code.assumed[parameter] = leaf
        return parameter

    def array(self, at: int, stem: str) -> Array:
        """Its run-time dimensions are the leaves that follow it."""
        if at not in self.received:
            leaf, following = self._leaves[at], iter(range(at + 1, len(self._leaves)))
            assert isinstance(leaf, Array)
            name = self.cx.code.name(stem)
            shape = [
                size if isinstance(size, int) else self.scalar(next(following), size_name, is_dimension=True)
                for size, size_name in zip(leaf.shape, views.size_names(name, len(leaf.shape)), strict=True)
            ]
            self.received[at] = replace(_without_port(leaf), name=name, shape=tuple(shape))  # type: ignore[arg-type]
        array = self.received[at]
        assert isinstance(array, Array)
        return array

    def stream(self, at: int, stem: str) -> Leaf:
        leaf = self._leaves[at]
        assert isinstance(leaf, Fifo)
        if at not in self.received:
            self.received[at] = streams.as_parameter(self.cx, leaf.token, stem)
        return self.received[at]


def _without_port(array: Array) -> Array:
    """As any task sees it, whichever bundle and bank it is on."""
    memory = (
        replace(array.memory, bundle=None, bank=None) if isinstance(array.memory, OffChip) else array.memory
    )
    return Array(
        "", array.element, tuple(size if isinstance(size, int) else -1 for size in array.shape), memory
    )


class _Flattener:
    def __init__(self, cx: Context) -> None:
        self.cx = cx
        self.form: list[Hashable] = []
        self.leaves: list[Leaf] = []
        self._places: dict[Array | Fifo, int] = {}
        self._open: list[Hashable] = []

    def value(self, value: Value) -> Rebuild:
        if isinstance(value, Fifo):
            at = self._place(value)
            self.form.append((Fifo, value.token, at))
            return lambda receiver, stem: receiver.stream(at, stem)
        if isinstance(value, vectors.Vector):
            return self._view(vectors.as_view(self.cx, value))
        if is_number(value) and self._fits_a_scalar(value):
            return self._number(value)
        if isinstance(value, tuple | list) and not (len(value) > _SHORT_TUPLE and is_constant(value)):
            return self._sequence(value)
        if isinstance(value, Closure):
            return self._closure(value)
        if isinstance(value, Symbolic):
            cause = f"a task cannot take {describe(value)}"
            raise NeedsConstant(
                cause, self.cx.code.loc, "Pass numbers, arrays, streams, or tuples and lists of those."
            )
        self.form.append(fingerprint(value))
        return lambda receiver, stem: value

    def _fits_a_scalar(self, value: Value) -> bool:
        if isinstance(value, int):
            return type(value) in (int, bool) and I64.lowest <= value <= I64.highest
        return True

    def _scalar(self, expr: Expr) -> int:
        code = self.cx.code
        self.leaves.append(code.shared(code.fixed(expr, "argument"), "argument"))
        return len(self.leaves) - 1

    def _place(self, owner: Array | Fifo) -> int:
        """One array or stream is one parameter, however often it is passed."""
        if owner not in self._places:
            self._places[owner] = len(self.leaves)
            self.leaves.append(owner)
            if isinstance(owner, Array):
                self.leaves.extend(size for size in owner.shape if isinstance(size, Var))
        return self._places[owner]

    def _number(self, value: Value) -> Rebuild:
        kind = numbers.type_of(self.cx, value)
        places = [self._scalar(part) for part in numbers.parts(self.cx, value, kind)]
        self.form.append(kind)
        suffixes = ("_re", "_im") if kind.kind == "c" else ("",)
        return lambda receiver, stem: number(
            kind, *(receiver.scalar(at, stem + suffix) for at, suffix in zip(places, suffixes, strict=True))
        )

    def _sequence(self, value: tuple[Value, ...] | list[Value]) -> Rebuild:
        cls = type(value)
        self.form.append((cls, len(value)))
        items, names = [self.value(item) for item in value], field_names(cls, len(value))

        def rebuild(receiver: Receiver, stem: str) -> Value:
            made = [item(receiver, f"{stem}_{name}") for item, name in zip(items, names, strict=True)]
            return made if issubclass(cls, list) else make_tuple(cls, made)

        return rebuild

    def _view(self, view: View) -> Rebuild:
        base, is_rom = view.array, isinstance(view.array.memory, Rom)
        at = -1 if is_rom else self._place(base)
        origin = [self._scalar(expr) for expr in view.origin]
        lengths = [
            None if axis.length == base.extents[axis.dim] else self._scalar(axis.length) for axis in view.axes
        ]
        course = tuple((axis.dim, axis.step, axis.nominal) for axis in view.axes)
        is_whole = tuple(length is None for length in lengths)
        self.form.append((_without_port(base), at, view.element, course, is_whole, view.is_shared_copy))

        def rebuild(receiver: Receiver, stem: str) -> View:
            array = views.named_rom(receiver.cx, base) if is_rom else receiver.array(at, stem)
            first = tuple(receiver.scalar(place, f"{stem}_at") for place in origin)
            axes = tuple(
                Axis(
                    dim,
                    step,
                    array.extents[dim] if place is None else receiver.scalar(place, f"{stem}_length"),
                    size,
                )
                for (dim, step, size), place in zip(course, lengths, strict=True)
            )
            return replace(view, array=array, origin=first, axes=axes)

        return rebuild

    def _closure(self, closure: Closure) -> Rebuild:
        if closure.node in self._open:
            raise self.cx.error("recursion is not supported", "Hardware has no stack: write a loop.")
        self._open.append(closure.node)
        frame, defaults = self.captured(closure.node, closure.frame), self.named(closure.defaults)
        self._open.pop()
        return lambda receiver, stem: Closure(closure.node, frame(receiver), defaults(receiver))

    def captured(self, node: Value, frame: Frame) -> Callable[[Receiver], Frame]:
        """The variables of the enclosing functions that an inner function uses, as more arguments."""
        outer = replace(self.cx, frame=frame)
        free = sorted(read_names(node) - scope_of(node).locals)
        values = self.named({name: assignment.read(outer, name) for name in free if frame.sees_local(name)})
        self.form.append((node, frame.function, frame.schedules))
        return lambda receiver: replace(frame, parent=None, env=values(receiver), is_comprehension=True)

    def named(self, values: Env) -> Callable[[Receiver], Env]:
        self.form.append(tuple(values))
        items = {name: self.value(value) for name, value in values.items()}
        return lambda receiver: {name: item(receiver, name) for name, item in items.items()}


_SHORT_TUPLE = 8  # a longer one of constants is a table, and not a set of arguments


def flatten(cx: Context, callee: Callee, arguments: Env) -> Arguments:
    flattener = _Flattener(cx)
    values = flattener.named(arguments)
    parent = callee.parent and flattener.captured(callee.node, callee.parent)
    cx.unit.task_arguments += len(flattener.leaves)
    if cx.unit.task_arguments > limits.TASK_ARGUMENTS:
        cause = (
            f"the tasks take more than {limits.TASK_ARGUMENTS} streams and values in all, which is the limit"
        )
        raise cx.error(cause, "Pass each task its own streams, and not the whole list.")

    def rebuild(receiver: Receiver) -> tuple[Callee, Env]:
        env = values(receiver)
        return replace(callee, parent=parent and parent(receiver)), env

    form = callee.function, callee.node, callee.schedules, *flattener.form
    return Arguments(form, flattener.leaves, rebuild)
