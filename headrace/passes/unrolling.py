"""Rewrites that leave only fully unrolled loops over constant ranges."""

from __future__ import annotations

from dataclasses import replace

from headrace.errors import Loc
from headrace.ir import nodes as ir
from headrace.ir.affine import Affine
from headrace.ir.build import FALSE, TRUE, const, op, trip_count
from headrace.ir.ranges import Ranges
from headrace.ir.types import BOOL, I64
from headrace.ir.walk import breaks
from headrace.passes.editing import Scope
from headrace.passes.renaming import with_new_counters

UNROLLED = ir.Hints(pipeline=False, unroll="full", flatten=False)


def exact_trips(loop: ir.Loop) -> int | None:
    """The trip count, where it is constant even if the bounds are not."""
    if loop.stop is None:
        return None
    span = Affine.of(loop.stop) - Affine.of(loop.start)
    return None if span.terms else _trips(span.constant, loop.step)


def most_trips(loop: ir.Loop, bounds: Ranges) -> int | None:
    """None for an endless loop. `loop` is a statement of the program that `bounds` describes."""
    if loop.stop is None:
        return None
    start, stop = bounds.at(loop, loop.start), bounds.at(loop, loop.stop)
    return _trips(stop.high - start.low if loop.step > 0 else stop.low - start.high, loop.step)


def _trips(span: int, step: int) -> int:
    return max(-(-span // step), 0)


def unroll_fully(loop: ir.Loop, lanes: int, scope: Scope) -> ir.Loop:
    """The loop as `lanes` copies, which is at least its trip count. Spare ones do nothing."""
    if isinstance(loop.start, ir.Const) and isinstance(loop.stop, ir.Const):
        return replace(loop, hints=UNROLLED)
    limit = None if exact_trips(loop) == lanes else trip_count(loop)
    return _lanes(loop, const(0), lanes, limit, scope)


def strip_mine(loop: ir.Loop, factor: int, scope: Scope, *, with_tail: bool) -> ir.Body:
    """An outer loop, with the hints of `loop`, round `factor` unrolled lanes.

    Left-over iterations go to an unrolled tail, so that the lanes have no conditions to stop a burst or to
    lengthen a recurrence. Without a tail, each lane asks whether its iteration exists.
    """
    loc = loop.loc
    exact = exact_trips(loop)
    trips = None if loop.stop is None else trip_count(loop) if exact is None else const(exact)
    is_ragged = trips is not None and (exact is None or exact % factor != 0)
    guard = trips if is_ragged and not with_tail else None
    groups = trips and (_ceiling(trips, factor, loc) if guard else op("quot", trips, const(factor), loc=loc))
    group = ir.Var(scope.names.fresh(f"{loop.counter.name}_group"), I64)
    lanes = _lanes(loop, op("mul", group, const(factor), loc=loc), factor, guard, scope)
    outer = ir.Loop(
        group, const(0), groups, 1, (lanes,), replace(loop.hints.regrouped(factor), unroll=1), loc
    )
    tail = _tail(loop, trips, factor, scope) if trips and is_ragged and with_tail else ()
    return _with_exit(outer, lanes, tail, scope) if breaks(loop.body) else (outer, *tail)


def _ceiling(count: ir.Expr, factor: int, loc: Loc) -> ir.Expr:
    has_rest = op("ne", op("rem", count, const(factor), loc=loc), const(0), loc=loc)
    whole = op("quot", count, const(factor), loc=loc)
    return op("add", whole, op("cast", has_rest, loc=loc, result=I64), loc=loc)


def _lanes(loop: ir.Loop, first: ir.Expr, count: int, trips: ir.Expr | None, scope: Scope) -> ir.Loop:
    """`count` iterations from number `first`, each under the condition that it is below `trips`."""
    loc = loop.loc
    lane = ir.Var(scope.names.fresh(f"{loop.counter.name}_lane"), I64)
    number = op("add", first, lane, loc=loc)
    counter = op("add", loop.start, op("mul", number, const(loop.step), loc=loc), loc=loc)
    body: ir.Body = (ir.Assign(loop.counter, counter, loc), *loop.body)
    if trips is not None:
        body = (ir.If(op("lt", number, trips, loc=loc), body, (), loc),)
    return ir.Loop(lane, const(0), const(count), 1, body, UNROLLED, loc)


def _tail(loop: ir.Loop, trips: ir.Expr, factor: int, scope: Scope) -> ir.Body:
    loc = loop.loc
    copy = replace(loop, body=with_new_counters(loop.body, scope.names))
    rest = op("rem", trips, const(factor), loc=loc)
    first = op("sub", trips, rest, loc=loc)
    if isinstance(rest, ir.Const):
        return (_lanes(copy, first, int(rest.value), None, scope),)
    lanes = _lanes(copy, first, factor - 1, trips, scope)
    return (ir.If(op("ne", rest, const(0), loc=loc), (lanes,), (), loc),)


def _with_exit(outer: ir.Loop, lanes: ir.Loop, tail: ir.Body, scope: Scope) -> ir.Body:
    """A `Break` leaves only the lanes, so a flag carries it out of the outer loop and past the tail."""
    loc = outer.loc
    left = ir.Var(scope.names.fresh("left"), BOOL)
    lanes = replace(lanes, body=_flag_breaks(lanes.body, left))
    outer = replace(outer, body=(lanes, ir.If(left, (ir.Break(loc),), (), loc)))
    guarded_tail = (ir.If(op("not", left, loc=loc), tail, (), loc),) if tail else ()
    return ir.Assign(left, FALSE, loc), outer, *guarded_tail


def _flag_breaks(body: ir.Body, flag: ir.Var) -> ir.Body:
    result: list[ir.Stmt] = []
    for statement in body:
        if isinstance(statement, ir.Break):
            result.append(ir.Assign(flag, TRUE, statement.loc))
        elif isinstance(statement, ir.If):
            then, otherwise = _flag_breaks(statement.then, flag), _flag_breaks(statement.otherwise, flag)
            statement = replace(statement, then=then, otherwise=otherwise)
        result.append(statement)
    return tuple(result)
