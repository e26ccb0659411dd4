"""What a `for` loop runs over, as a counter and the item for each of its values."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterator, Set, ValuesView
from dataclasses import dataclass, field, fields, replace
from enum import EnumType

from headrace.frontend import limits
from headrace.frontend.translator import indexing, numbers, vectors, views
from headrace.frontend.translator.annotations import hints
from headrace.frontend.translator.context import Context
from headrace.frontend.translator.values import (
    Adapter,
    Counting,
    NeedsConstant,
    Value,
    View,
    describe,
    integer,
    is_array,
)
from headrace.ir.build import const
from headrace.ir.nodes import Const, Expr, Hints

ZERO, ONE = const(0), const(1)


@dataclass(frozen=True)
class Steps:
    start: Expr
    stop: Expr | None
    step: int
    item: Callable[[Expr], Value]
    hints: Hints = field(default_factory=Hints)
    is_static: bool = False  # its items exist only for constant counters


def make_range(cx: Context, *bounds: Value, **annotations: Value) -> Value:
    if not 1 <= len(bounds) <= 3:
        raise cx.error(f"range() takes 1 to 3 arguments, not {len(bounds)}")
    exprs = [numbers.checkable(cx, numbers.index_of(cx, bound, "a range's bound")) for bound in bounds]
    start, stop, step = (ZERO, exprs[0], ONE) if len(exprs) == 1 else (*exprs, ONE)[:3]
    step = cx.code.constant(step) or step
    cx.code.check("the step of this range is zero", cx.code.op("ne", step, ZERO))
    constants = [int(expr.value) for expr in (start, stop, step) if isinstance(expr, Const)]
    if len(constants) == 3 and step != ZERO and not annotations:
        return range(*constants)
    return Counting(start, stop, ONE if step == ZERO else step, hints(cx, annotations))


def annotated(cx: Context, steps: Steps, annotations: dict[str, Value]) -> Steps:
    """With these annotations, and those that it had of other kinds."""
    asked, plain = hints(cx, annotations) if annotations else steps.hints, Hints()
    names = (each.name for each in fields(Hints))
    given = {
        name: getattr(asked, name)
        for name in names
        if name in annotations or getattr(asked, name) != getattr(plain, name)
    }
    return replace(steps, hints=replace(steps.hints, **given))


def steps_of(cx: Context, value: Value, is_unrolled: bool = False) -> Steps:
    if isinstance(value, range):
        start, stop, step = (numbers.index_of(cx, each) for each in (value.start, value.stop, value.step))
        value = Counting(start, stop, step)
    if isinstance(value, Counting):
        return _range_steps(cx, value)
    if isinstance(value, Adapter):
        return _adapted(cx, value, is_unrolled)
    if is_array(value):
        return _array_steps(cx, vectors.as_view(cx, value), is_unrolled)
    if not isinstance(value, tuple | list | str | bytes | dict | Set | ValuesView | deque | EnumType):
        raise cx.error(f"a loop cannot run over {describe(value)}")
    with cx.reporting():
        items = value if isinstance(value, list | tuple) else list(value)
    count = len(items)

    def item(at: Expr) -> Value:
        assert isinstance(at, Const)
        if len(items) != count:
            raise cx.error("this list changes its length while a loop runs over it")
        return items[int(at.value)]

    return Steps(ZERO, const(count), 1, item, is_static=True)


def _array_steps(cx: Context, view: View, is_unrolled: bool) -> Steps:
    cx.code.pinned.add(view.array.name)
    view = views.with_nominal_lengths(cx, view) if is_unrolled else view
    return Steps(ZERO, view.shape[0], 1, lambda at: indexing.item(cx, view, at))


def _range_steps(cx: Context, counting: Counting) -> Steps:
    code, start, step = cx.code, counting.start, counting.step
    if isinstance(step, Const):
        return Steps(start, counting.stop, int(step.value), integer, counting.hints)
    assert counting.stop
    sign = code.op("select", code.op("gt", step, ZERO), ONE, const(-1))
    last = code.op("floordiv", code.op("sub", code.op("sub", counting.stop, start), sign), step)
    count = code.temporary(code.op("add", last, ONE), "count")
    return Steps(
        ZERO, count, 1, lambda at: integer(code.op("add", start, code.op("mul", at, step))), counting.hints
    )


def count_of(cx: Context, steps: Steps) -> Expr:
    """The number of iterations, or something negative for none."""
    if steps.stop is None:
        raise cx.error("an endless loop has no length")
    code = cx.code
    low, high = (steps.start, steps.stop) if steps.step > 0 else (steps.stop, steps.start)
    if isinstance(low, Const) and isinstance(high, Const):
        return const(min(max(-((int(low.value) - int(high.value)) // abs(steps.step)), 0), low.type.highest))
    span = code.op("sub", high, low)
    if abs(steps.step) == 1:
        return span
    return code.op("floordiv", code.op("add", span, const(abs(steps.step) - 1)), const(abs(steps.step)))


def constant_count(cx: Context, steps: Steps) -> int | None:
    if steps.stop is None:
        return None
    if count := cx.code.constant(count_of(cx, steps)):
        return max(int(count.value), 0)
    span = indexing.difference(cx, steps.stop, steps.start)
    return None if span is None else len(range(0, span, steps.step))


def from_zero(cx: Context, steps: Steps) -> Steps:
    """The same items, counted 0, 1, 2 and so on."""
    if steps.start == ZERO and steps.step == 1:
        return steps
    code = cx.code

    def item(at: Expr) -> Value:
        offset = code.op("mul", at, const(abs(steps.step)))
        return steps.item(code.op("add" if steps.step > 0 else "sub", steps.start, offset))

    return replace(steps, start=ZERO, stop=count_of(cx, steps), step=1, item=item)


def with_constant_bounds(cx: Context, steps: Steps, count: int) -> Steps:
    """For `range(k, k + 4)`, whose trip count is known though its bounds are not."""
    if isinstance(steps.start, Const) and isinstance(steps.stop, Const):
        return steps
    if steps.stop and not (cx.code.is_assumed(steps.start) and cx.code.is_assumed(steps.stop)):
        message = f"this loop is unrolled {count} times, but its bounds have wrapped round"
        if indexing.exact_difference(cx, steps.stop, steps.start) is None:
            cx.code.check(
                message, cx.code.op("eq", cx.code.op("max", count_of(cx, steps), ZERO), const(count))
            )
    return replace(from_zero(cx, steps), stop=const(count))


def _adapted(cx: Context, adapter: Adapter, is_unrolled: bool) -> Steps:
    code = cx.code
    if adapter.kind == "zip":
        *members, is_strict = adapter.arguments
        return _zipped(cx, [from_zero(cx, steps_of(cx, each, is_unrolled)) for each in members], is_strict)
    inner = steps_of(cx, adapter.arguments[0], is_unrolled)
    if adapter.kind == "loop":
        return annotated(cx, inner, dict(adapter.arguments[1]))
    if adapter.kind == "enumerate":
        plain, first = from_zero(cx, inner), numbers.index_of(cx, adapter.arguments[1], "enumerate's start")
        return replace(plain, item=lambda at: (integer(code.op("add", first, at)), plain.item(at)))
    if inner.stop is None:
        raise cx.error("an endless loop cannot be reversed")
    inner = inner if abs(inner.step) == 1 else from_zero(cx, inner)
    assert inner.stop
    start, stop = (code.op("sub", bound, const(inner.step)) for bound in (inner.stop, inner.start))
    return replace(inner, start=start, stop=stop, step=-inner.step)


def _zipped(cx: Context, members: list[Steps], is_strict: bool) -> Steps:
    code, is_static = cx.code, any(member.is_static for member in members)
    counts = list(dict.fromkeys(member.stop for member in members if member.stop))
    if is_static:  # the loop is laid out at compile time, so run-time lengths must not cut it short
        stop: Expr | None = const(min(int(known.value) for known in map(code.constant, counts) if known))
    else:
        stop = counts[0] if counts else None
        for count in counts[1:] if not is_strict else ():
            stop = stop and code.op("min", stop, count)
    for count in counts if stop and (is_strict or is_static) else ():
        assert stop
        lengths = tuple(
            each if code.bounds(each).low >= 0 else code.op("max", each, ZERO) for each in (count, stop)
        )
        code.check(
            "zip() is given {} items and {}", code.op("eq" if is_strict else "ge", *lengths), values=lengths
        )
    asked = {member.hints for member in members} - {Hints()}
    if len(asked) > 1:
        raise cx.error("only one of the ranges in zip() may have annotations")

    def item(at: Expr) -> Value:
        return tuple(member.item(at) for member in members)

    return Steps(ZERO, stop, 1, item, asked.pop() if asked else Hints(), is_static)


def check_copies(cx: Context, count: int) -> None:
    if cx.code.copies * count > limits.UNROLL:
        raise cx.error(
            f"this makes {cx.code.copies * count} copies of its body, and the limit is {limits.UNROLL}",
            "Unroll less, or lay out fewer items.",
        )


def static_items(cx: Context, steps: Steps, what: str) -> Iterator[Value]:
    """The items one by one, at compile time."""
    count = constant_count(cx, steps)
    if count is None:
        cause = f"{what} runs at compile time, so its length must be known then"
        raise NeedsConstant(
            cause, cx.code.loc, "Use literals, globals or keyword-only parameters for its bounds."
        )
    check_copies(cx, count)
    plain = from_zero(cx, with_constant_bounds(cx, steps, count))
    for at in range(count):
        cx.step()
        yield plain.item(const(at))


def as_items(cx: Context, value: Value, what: str) -> list[Value]:
    if isinstance(value, tuple | list):
        return list(value)
    return list(static_items(cx, steps_of(cx, value, is_unrolled=True), what))
