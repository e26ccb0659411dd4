"""Takes a loop over rows apart into what comes before its inner loop, that loop, and what follows."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, replace

from headrace.ir import nodes as ir
from headrace.ir.build import trip_count
from headrace.ir.liveness import exposed
from headrace.ir.types import I64, OffChip
from headrace.ir.walk import assigned, breaks, statements, targets
from headrace.passes.code import Code
from headrace.passes.faults import is_steady
from headrace.passes.indices import gap
from headrace.passes.renaming import renamed
from headrace.passes.rows.normal_form import stays, used, with_accesses_apart, with_indices_inlined
from headrace.passes.rows.windows import with_windows


@dataclass(frozen=True)
class Rows:
    """`for outer: head; for inner: entry; tail`, in which each off-chip access is a statement."""

    outer: ir.Loop
    opening: ir.Body  # runs once, before the first head
    head: ir.Body
    inner: ir.Loop
    tail: ir.Body

    @property
    def is_uniform(self) -> bool:
        """Whether all the rows are equally long."""
        return is_steady(trip_count(self.inner), {self.outer.counter, *assigned(self.head)})

    @property
    def parts(self) -> tuple[ir.Body, ir.Body, ir.Body]:
        return self.head, self.inner.body, self.tail


def inner_loop(outer: ir.Loop) -> ir.Loop | None:
    """The one loop in the body, if it is plain or vectorised, innermost, and of no constant length."""
    loops = [statement for statement in outer.body if stays(statement)]
    if len(loops) != 1 or not isinstance(inner := loops[0], ir.Loop) or any(map(stays, inner.body)):
        return None
    for loop, hints in ((outer, outer.hints), (inner, replace(inner.hints, vectorize=1))):
        if loop.stop is None or breaks(loop.body) or replace(hints, distances=()) != ir.Hints():
            return None
    is_plain = not any(isinstance(s, ir.Region | ir.Print) for s in statements(outer.body))
    return inner if is_plain and inner.stop and gap(inner.stop, inner.start) is None else None


def is_wide_nest(outer: ir.Loop) -> bool:
    """Whether the rows of a loop that may yet be replicated have vectorised entries, and differ in length."""
    inner = inner_loop(replace(outer, hints=replace(outer.hints, replicate=1)))
    return bool(inner and inner.hints.vectorize > 1 and not is_steady(trip_count(inner), assigned([outer])))


def take_apart(original: ir.Loop, code: Code) -> Rows:
    outer = _without_inductions(_with_updates_early(original, code), code)
    rows = _split(with_indices_inlined(outer), ())
    outer = replace(outer, body=(*rows.head, with_indices_inlined(rows.inner), *rows.tail))
    outer = replace(
        outer, body=with_accesses_apart(outer.body, lambda a: isinstance(a.memory, OffChip), code)
    )
    rows = _split(outer, ())
    written = {s.array for s in statements(outer.body) if isinstance(s, ir.Store)}
    read_only = [
        a
        for a in used(outer.body)
        if isinstance(a, ir.Array) and isinstance(a.memory, OffChip) and a not in written
    ]
    for array in read_only:
        rows = _with_windows(rows, array, code)
    return rows


def _split(outer: ir.Loop, opening: ir.Body) -> Rows:
    position, inner = next((p, s) for p, s in enumerate(outer.body) if isinstance(s, ir.Loop) and stays(s))
    return Rows(outer, opening, outer.body[:position], inner, outer.body[position + 1 :])


def _with_windows(rows: Rows, array: ir.Array, code: Code) -> Rows:
    """`ptr[r]` is the last row's `ptr[r + 1]`, and an element that a whole row uses is read once."""
    changing = assigned(rows.outer.body)
    *first, inner = with_windows(rows.inner, array, assigned(rows.inner.body), code)
    *opening, heads = with_windows(replace(rows.outer, body=rows.head), array, changing, code)
    assert isinstance(heads, ir.Loop) and isinstance(inner, ir.Loop)
    return _split(
        replace(rows.outer, body=(*heads.body, *first, inner, *rows.tail)), (*rows.opening, *opening)
    )


def _with_updates_early(outer: ir.Loop, code: Code) -> ir.Loop:
    """Moves `start = stop` from the tail to the head, so that the next head does not wait for this row."""
    for update in _split(outer, ()).tail:
        rows = _split(outer, ())
        later = (rows.inner, *rows.tail)
        if not isinstance(update, ir.Assign) or update.target not in exposed(outer) or update not in later:
            continue
        position = later.index(update)
        earlier, rest = later[:position], later[position + 1 :]
        others = assigned((*earlier, *rest))
        if update.target not in others and is_steady(update.value, others):
            old = code.var(update.target.name, update.target.type)
            moved = code.assign(old, update.target), update, *renamed(earlier, {update.target: old})
            outer = replace(outer, body=(*rows.head, *moved, *rest))
    return outer


def _without_inductions(outer: ir.Loop, code: Code) -> ir.Loop:
    """`at += 1` in the inner loop becomes a sum over the rows, plus the loop's counter."""
    rows = _split(outer, ())
    inner = rows.inner
    counts = Counter(target for s in statements(inner.body) for target in targets(s))
    before: list[ir.Stmt] = []
    body = inner.body
    for update in inner.body if inner.step == 1 else ():
        if not (isinstance(update, ir.Assign) and update.target.type == I64 and counts[update.target] == 1):
            continue
        if step := gap(update.value, update.target):
            at, own = update.target, code.var(update.target.name)
            origin = code.var(f"{at.name}_origin")
            before += (
                code.assign(origin, code.op("sub", at, code.op("mul", inner.start, step))),
                code.assign(at, code.scaled(trip_count(inner), step, at)),
            )
            body = (code.assign(own, code.scaled(inner.counter, step, origin)), *renamed(body, {at: own}))
    if not before:
        return outer
    return replace(outer, body=(*rows.head, *before, replace(inner, body=body), *rows.tail))
