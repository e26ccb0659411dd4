"""Brings a loop to the form in which its memory traffic can be handed to other tasks."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial, reduce

from headrace.ir import nodes as ir
from headrace.ir.build import TRUE, const
from headrace.ir.liveness import live_after, live_before
from headrace.ir.ranges import ranges
from headrace.ir.types import OffChip, OnChip
from headrace.ir.walk import assigned, rewrite, statements, with_bodies
from headrace.passes.code import UNROLLED, Code
from headrace.passes.faults import index_check, is_steady
from headrace.passes.interleave.forwarding import forwarded, swept_once
from headrace.passes.interleave.sites import with_guards
from headrace.passes.outlining import Outliner, substituted
from headrace.passes.renaming import by_name
from headrace.passes.rows.normal_form import (
    access_of,
    accesses,
    is_regular,
    used,
    with_accesses_apart,
    with_indices_inlined,
    with_loops_unguarded,
)
from headrace.passes.rows.windows import with_windows
from headrace.passes.unrolling import most_trips

MAX_ROW = 1 << 16
"""The longest inner loop of which a whole row is kept on chip."""


@dataclass
class Prepared:
    loop: ir.Loop
    longest: Callable[[ir.Loop], int | None]  # the most steps of an inner loop, if that is bounded
    clean: set[ir.Array]  # off chip, and no load sees a store of the same iteration
    dissolved: set[str]  # local arrays that have become variables and single sweeps
    last: dict[ir.Var, ir.Var]  # for a variable that is read after the loop, the copy that each row leaves


def prepare(outliner: Outliner, original: ir.Loop, code: Code) -> Prepared:
    bounds = ranges(outliner.program, outliner.function)
    trips = {s.counter: most_trips(s, bounds) for s in statements(original.body) if isinstance(s, ir.Loop)}

    def longest(loop: ir.Loop) -> int | None:
        most = trips[loop.counter]
        return most if most is not None and most <= MAX_ROW else None

    body = _with_pipelines_straight(with_indices_inlined(original).body, False)
    body = with_loops_unguarded(body, assigned(body), code)
    body = with_accesses_apart(body, lambda array: isinstance(array.memory, OffChip), code)
    result = Prepared(original, longest, set(), set(), {})
    for array in (symbol for symbol in used(body) if isinstance(symbol, ir.Array)):
        if isinstance(array.memory, OffChip):
            body = _windowed(body, array, code)
            if (simpler := forwarded(body, array, longest, code)) is not None:
                body = _loaded_once(simpler, array, code)
                is_read_only = all(isinstance(access, ir.Load) for _, access in accesses(body, array))
                if is_read_only and original.hints.interleave > 1:
                    body = swept_once(body, array, original.counter, longest, code)
                result.clean.add(array)
        elif _is_in_the_way(array, outliner.function, original) and (
            simpler := _dissolved(body, array, longest, code)
        ):
            body = simpler
            result.dissolved.add(array.name)
    needed = live_after(outliner.function)[original] & assigned(body)
    for variable in by_name(needed - live_before(body, needed)):
        result.last[variable] = code.var(f"{variable.name}_last", variable.type)
    result.loop = replace(original, body=(*body, *(code.assign(copy, v) for v, copy in result.last.items())))
    return result


def _with_pipelines_straight(body: ir.Body, is_inside: bool) -> ir.Body:
    """Says of the loops inside an `ii=` loop that they are unrolled."""
    result = []
    for old in body:
        asks = isinstance(old, ir.Loop) and bool(
            old.hints.pipeline or (old.hints.ii and old.hints.pipeline is None)
        )
        new = with_bodies(old, lambda inner: _with_pipelines_straight(inner, is_inside or asks))  # noqa: B023
        result.append(replace(new, hints=UNROLLED) if is_inside and isinstance(new, ir.Loop) else new)
    return tuple(result)


def _windowed(body: ir.Body, array: ir.Array, code: Code) -> ir.Body:
    changing, is_off_chip = assigned(body), isinstance(array.memory, OffChip)
    result: list[ir.Stmt] = []
    for statement in body:
        if isinstance(statement, ir.Loop) and is_regular(statement, changing):
            inside = changing - {statement.counter}
            result += with_windows(statement, array, inside, code, between_loads=is_off_chip)
        else:
            result.append(statement)
    return tuple(result)


def _loaded_once(body: ir.Body, array: ir.Array, code: Code) -> ir.Body:
    """Between the loops, an element that several statements may load is loaded once, before the first."""
    changing = assigned(body)
    found: dict[ir.Load, list[tuple[ir.Stmt, ir.Assign, ir.Expr]]] = defaultdict(list)
    for owner in body:
        for statement, guard in with_guards(owner, TRUE, changing, code):
            load = access_of(statement)
            if not (isinstance(statement, ir.Assign) and isinstance(load, ir.Load)):
                continue
            if load.array == array and all(is_steady(index, changing) for index in load.indices):
                found[load].append((owner, statement, guard))
    changes: dict[ir.Stmt, list[ir.Stmt]] = {}
    openings: dict[ir.Stmt, list[ir.Stmt]] = defaultdict(list)
    for load, users in found.items():
        if len(users) > 1:
            value, guards = code.var(f"{array.name}_first", load.type), [guard for _, _, guard in users]
            needed = TRUE if TRUE in guards else reduce(partial(code.op, "or"), dict.fromkeys(guards))
            first = code.when(needed, [ir.Assign(value, load, load.loc)])
            openings[users[0][0]] += code.assign(value, const(0, load.type)), *first
            changes.update({statement: [replace(statement, value=value)] for _, statement, _ in users})
    return tuple(s for owner in body for s in (*openings[owner], *substituted((owner,), changes)))


def _is_in_the_way(array: ir.Array, function: ir.Function, loop: ir.Loop) -> bool:
    """Whether a local array is cleared for each row, is shared by the rows, or is written by two sweeps."""
    if not isinstance(array.memory, OnChip) or array in function.parameters or len(array.shape) != 1:
        return False
    inside = set(statements([loop]))
    outside = (s for s in statements(function.body) if s not in inside and not isinstance(s, ir.Declare))
    vectors = (s for s in inside if isinstance(s, ir.Put | ir.Get))
    if any(array in used([with_bodies(s, lambda _: ())]) for s in (*outside, *vectors)):
        return False
    declares = [s for s in inside if isinstance(s, ir.Declare) and s.array == array]
    sweeps = Counter(
        owner
        for owner in loop.body
        for s in statements([owner])
        if isinstance(s, ir.Store) and s.array == array
    )
    is_simple = all(declare in loop.body for declare in declares)
    is_rewritten = sum(isinstance(owner, ir.Loop) for owner in sweeps) > 1
    return is_simple and (not declares or declares[0].contents == "zeros" or is_rewritten)


def _dissolved(
    body: ir.Body, array: ir.Array, longest: Callable[[ir.Loop], int | None], code: Code
) -> ir.Body | None:
    """The body without the local array, if an iteration reads only elements that it has written."""
    body = with_accesses_apart(body, lambda other: other == array, code)
    simpler = forwarded(_windowed(body, array, code), array, longest, code)
    if simpler is None or any(isinstance(access, ir.Load) for _, access in accesses(simpler, array)):
        return None

    def dropped(statement: ir.Stmt) -> ir.Body:
        if isinstance(statement, ir.Store) and statement.array == array:
            return (index_check(array, -1, statement.indices[-1], statement.loc),)
        return () if isinstance(statement, ir.Declare) and statement.array == array else (statement,)

    return rewrite(simpler, dropped)
