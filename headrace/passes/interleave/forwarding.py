"""Hands an iteration's stores to its later loads on chip, so that memory is read early and written late.

A single store leaves its value in a variable, and a sweep leaves its values in a local array. A load then
takes the latest of these that holds its element, and goes to memory only for the first contents.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence, Set
from dataclasses import dataclass, replace

from headrace.ir import nodes as ir
from headrace.ir.affine import Affine
from headrace.ir.build import FALSE, TRUE, const
from headrace.ir.types import OffChip
from headrace.ir.walk import assigned, variables
from headrace.passes.code import Code
from headrace.passes.faults import index_check, index_checks, is_steady
from headrace.passes.indices import gap, stride
from headrace.passes.outlining import substituted
from headrace.passes.rows.normal_form import Access, accesses, is_regular
from headrace.passes.rows.windows import access_value, runs_ahead

_ONE = Affine({}, 1)
_MAX_LEFT_OVER = 4  # elements at each end of a sweep that a later one does not overwrite
_MAX_WRITES = 16
_MAX_KEPT = 512  # a longer row takes more RAM than the tiles that would read it again


class _Tangled(Exception):
    """A load may see a store that cannot be followed."""


@dataclass(eq=False)
class _Write:
    """A store, and the last indices that it covers. Those are None if it may skip some."""

    store: ir.Store
    owner: ir.Stmt  # the statement of the body that it is, or stands in
    low: Affine | None
    high: Affine | None
    copy: ir.Array | None = None
    survivors: list[tuple[ir.Expr, ir.Var]] | None = None  # the few elements that the next sweep leaves


def forwarded(
    body: ir.Body, array: ir.Array, longest: Callable[[ir.Loop], int | None], code: Code
) -> ir.Body | None:
    """A body whose loads of the array all see its first contents, or None. Its accesses are apart."""
    try:
        return _Forwarder(body, array, longest, code).result()
    except _Tangled:
        return None


def swept_once(
    body: ir.Body, array: ir.Array, counter: ir.Var, longest: Callable[[ir.Loop], int | None], code: Code
) -> ir.Body:
    """Keeps on chip a row that a later sweep reads again. The loop of `counter` only reads the array."""
    return _Forwarder(body, array, longest, code).kept(counter)


class _Forwarder:
    def __init__(
        self, body: ir.Body, array: ir.Array, longest: Callable[[ir.Loop], int | None], code: Code
    ) -> None:
        self.body, self.array, self.longest, self.code = body, array, longest, code
        self.changing = assigned(body)
        self.writes: list[_Write] = []
        self.changes: dict[ir.Stmt, ir.Body] = {}
        self.openings: dict[ir.Stmt, list[ir.Stmt]] = {}  # what goes before a sweep
        self.rests: dict[ir.Stmt, list[ir.Stmt]] = {}  # what follows a sweep that is overwritten

    def result(self) -> ir.Body:
        for owner in self.body:
            found = list(accesses([owner], self.array))
            stores = [access for _, access in found if isinstance(access, ir.Store)]
            for statement, load in found:
                if isinstance(statement, ir.Assign) and isinstance(load, ir.Load):
                    if not all(self._is_ahead(owner, statement, store) for store in stores):
                        raise _Tangled
                    self.changes[statement] = self._load(statement, load, owner)
            self.writes += (self._write(store, owner, len(stores)) for store in stores)
            sweeps = [write for write in self.writes if isinstance(write.owner, ir.Loop)]
            if len(sweeps) > 1 and sweeps[-1].owner is owner:
                self._overwrite(*sweeps[-2:])
            if len(self.writes) > _MAX_WRITES:
                raise _Tangled
        return self._rewritten()

    def kept(self, counter: ir.Var) -> ir.Body:
        """A sweep's loads count as stores of what they find."""
        code, sweeps = self.code, dict[_Write, ir.Stmt]()
        for owner in (owner for owner in self.body if isinstance(owner, ir.Loop)):
            for statement, load in accesses([owner], self.array):
                span = self._span(load, owner)
                if not (span and isinstance(statement, ir.Assign) and counter in variables(*load.indices)):
                    continue
                earlier = (w for w in sweeps if w.owner is not owner and _same_row(w.store, load))
                if source := next((write for write in earlier if _covers([write], *span)), None):
                    check = index_check(self.array, -1, load.indices[-1], load.loc)
                    self.changes[statement] = (
                        check,
                        replace(statement, value=self._value(source, load.indices[-1])),
                    )
                    self.changes[sweeps[source]] = sweeps[source], *self._copying(source)
                elif (
                    statement in owner.body
                    and span[0] != span[1]
                    and 0 < (self._length(owner) or 0) <= _MAX_KEPT
                ):
                    found = ir.Store(self.array, load.indices, statement.target, load.loc)
                    sweeps[_Write(found, owner, *span)] = statement
        return *(code.declare(w.copy) for w in sweeps if w.copy), *substituted(self.body, self.changes)

    def _copying(self, write: _Write) -> ir.Body:
        if not (write.copy and write.low):
            return ()
        place = (Affine.of(write.store.indices[-1]) - write.low).expr(self.code.loc)
        return (self.code.store(write.copy, [place], write.store.value),)

    def _inside(self, loop: ir.Loop) -> Set[ir.Var]:
        return self.changing - {loop.counter}

    def _is_ahead(self, owner: ir.Stmt, load: ir.Stmt, store: ir.Store) -> bool:
        return isinstance(owner, ir.Loop) and runs_ahead(owner, load, store, self._inside(owner))

    def _span(self, access: Access, owner: ir.Stmt) -> tuple[Affine, Affine] | None:
        """The least and the greatest last index, where they are steady."""
        if not access.indices:
            return None
        last = access.indices[-1]
        if all(is_steady(index, self.changing) for index in access.indices):
            return Affine.of(last), Affine.of(last)
        if not (isinstance(owner, ir.Loop) and owner.stop and is_regular(owner, self.changing)):
            return None
        step = (stride(access.indices, owner.counter) or 0) * owner.step
        if abs(step) != 1 or not all(is_steady(index, self._inside(owner)) for index in access.indices):
            return None
        ends = Affine.of(owner.start), Affine.of(owner.stop) - _ONE * owner.step
        first, final = (Affine.of(last, {owner.counter: end}) for end in ends)
        return (first, final) if step > 0 else (final, first)

    def _write(self, store: ir.Store, owner: ir.Stmt, stores: int) -> _Write:
        sweeps = isinstance(owner, ir.Loop) and store in owner.body and stride(store.indices, owner.counter)
        span = self._span(store, owner) if store is owner or (sweeps and stores == 1) else None
        return _Write(store, owner, *(span or (None, None)))

    def _load(self, statement: ir.Assign, load: ir.Load, owner: ir.Stmt) -> ir.Body:
        span = self._span(load, owner)
        sources: list[_Write] = []
        result: ir.Body = (statement,)
        for write in reversed(self.writes):
            if not _misses(write, load, span):
                sources.append(write)
                if span and _covers([each for each in sources if _same_row(each.store, load)], *span):
                    check = index_check(self.array, -1, load.indices[-1], load.loc)
                    result = (check, replace(statement, value=self._value(sources.pop(), load.indices[-1])))
                    break
        else:
            if span and span[0] != span[1]:
                result = self._at_one_end(statement, load, owner, sources, span) or result
        for write in reversed(sources):
            taken = replace(statement, value=self._value(write, load.indices[-1]))
            result = self.code.when(self._holds(write, load.indices), [taken], result)
        return result

    def _at_one_end(
        self,
        statement: ir.Assign,
        load: ir.Load,
        owner: ir.Stmt,
        sources: list[_Write],
        span: tuple[Affine, Affine],
    ) -> ir.Body | None:
        """Where only a sweep's lowest element has not been written, it is loaded before the sweep."""
        code, (low, high) = self.code, span
        row = [write for write in sources if _same_row(write.store, load)]
        if any(write.low is None for write in sources) or not _covers(row, low + _ONE, high):
            return None
        indices, first = (
            (*load.indices[:-1], low.expr(code.loc)),
            code.var(f"{self.array.name}_first", load.type),
        )
        unwritten = (code.op("not", self._holds(write, indices)) for write in sources)
        exists = code.all(
            self._is_natural(high - low), *map(code.in_range, indices, self.array.extents), *unwritten
        )
        loaded = code.when(exists, [code.assign(first, replace(load, indices=indices))])
        self.openings.setdefault(owner, []).extend((code.assign(first, const(0, load.type)), *loaded))
        checks = index_checks(self.array, load.indices, load.loc)
        return *checks, replace(statement, value=first)

    def _holds(self, write: _Write, indices: Sequence[ir.Expr]) -> ir.Expr:
        assert write.low and write.high
        rows = zip(write.store.indices[:-1], indices[:-1], strict=True)
        last = Affine.of(indices[-1])
        ends = [self._is_natural(last - write.low), self._is_natural(write.high - last)]
        return self.code.all(*(self.code.op("eq", a, b) for a, b in rows if gap(a, b) != 0), *ends)

    def _is_natural(self, form: Affine) -> ir.Expr:
        if not form.terms:
            return TRUE if form.constant >= 0 else FALSE
        return self.code.op("ge", form.expr(self.code.loc), 0)

    def _value(self, write: _Write, index: ir.Expr) -> ir.Expr:
        if write.low is None:
            raise _Tangled
        if not isinstance(write.owner, ir.Loop):
            return access_value(write.store)
        if write.survivors is not None:
            value: ir.Expr = const(0, self.array.element)
            for place, kept in write.survivors:
                value = self.code.op("select", self.code.op("eq", index, place), kept, value)
            return value
        return self.code.load(self._copy(write), (Affine.of(index) - write.low).expr(self.code.loc))

    def _copy(self, write: _Write) -> ir.Array:
        assert isinstance(write.owner, ir.Loop)
        if write.copy is None:
            length = self._length(write.owner)
            if length is None:
                raise _Tangled
            write.copy = self.code.array(f"{self.array.name}_row", self.array.element, [max(length, 1)])
        return write.copy

    def _length(self, sweep: ir.Loop) -> int | None:
        limits = (self.longest(sweep), self.array.shape[-1])
        return min((limit for limit in limits if isinstance(limit, int)), default=None)

    def _overwrite(self, write: _Write, later: _Write) -> None:
        """Where a sweep overwrites nearly all of the one before, single stores stand for that one."""
        code = self.code
        if not (
            write.low and write.high and later.low and later.high and _same_row(write.store, later.store)
        ):
            return
        below, above = gap(later.low, write.low), gap(write.high, later.high)
        assert isinstance(write.owner, ir.Loop)
        if (
            below is None
            or above is None
            or max(below, above) > _MAX_LEFT_OVER
            or not self._length(write.owner)
        ):
            return
        ends = [write.low + _ONE * k for k in range(below)] + [write.high - _ONE * k for k in range(above)]
        survivors = [
            (end.expr(code.loc), code.var(f"{self.array.name}_left", self.array.element)) for end in ends
        ]
        rest = self.rests[write.owner] = []
        for place, kept in survivors:
            store = replace(write.store, indices=(*write.store.indices[:-1], place), value=kept)
            rest.append(code.assign(kept, const(0, kept.type)))
            stored = [] if self._is_stored_again(write, store) else [store]
            rest += code.when(
                self._holds(write, store.indices), [code.assign(kept, self._value(write, place)), *stored]
            )
        write.survivors = survivors

    def _is_stored_again(self, sweep: _Write, store: ir.Store) -> bool:
        """Whether a single store that follows the sweep always writes this element."""
        later = (w.store for w in self.writes[self.writes.index(sweep) :] if w.owner is w.store and w.low)
        return any(
            _same_row(store, other) and gap(store.indices[-1], other.indices[-1]) == 0 for other in later
        )

    def _spare_single_stores(self, sweep: _Write) -> None:
        """Each would hold its bank for as long as a burst, though the last sweep overwrites it."""
        for write in self.writes[: self.writes.index(sweep)]:
            if write.owner is write.store and write.low:
                survives = self.code.op("not", self._holds(sweep, write.store.indices))
                self.changes[write.store] = self.code.when(survives, [write.store])

    def _rewritten(self) -> ir.Body:
        code = self.code
        sweeps = [write for write in self.writes if isinstance(write.owner, ir.Loop)]
        for write in sweeps:
            check = index_check(self.array, -1, write.store.indices[-1], write.store.loc)
            self.changes[write.store] = (
                write.store if write.survivors is None else check,
                *self._copying(write),
            )
        if sweeps and sweeps[-1].low and isinstance(self.array.memory, OffChip):
            self._spare_single_stores(sweeps[-1])
        copies = (code.declare(write.copy) for write in sweeps if write.copy)
        each = (
            (*self.openings.get(owner, ()), *substituted((owner,), self.changes), *self.rests.get(owner, ()))
            for owner in self.body
        )
        return *copies, *(statement for statements in each for statement in statements)


def _same_row(first: Access, second: Access) -> bool:
    return all(gap(a, b) == 0 for a, b in zip(first.indices[:-1], second.indices[:-1], strict=True))


def _misses(write: _Write, load: ir.Load, span: tuple[Affine, Affine] | None) -> bool:
    if not (span and write.low and write.high):
        return False
    if any(gap(a, b) for a, b in zip(write.store.indices[:-1], load.indices[:-1], strict=True)):
        return True
    return (gap(span[0], write.high) or 0) > 0 or (gap(write.low, span[1]) or 0) > 0


def _covers(writes: Sequence[_Write], low: Affine, high: Affine) -> bool:
    """Whether the writes join up from `low`, or from the row's start, to `high`."""
    reaches = [low - _ONE, _ONE * -1]
    pending = [(write.low, write.high) for write in writes if write.low and write.high]
    for reach in reaches:
        joined = [span for span in pending if (step := gap(span[0], reach)) is not None and step <= 1]
        pending = [span for span in pending if span not in joined]
        reaches += (end for _, end in joined)
    return any((spare := gap(reach, high)) is not None and spare >= 0 for reach in reaches[2:])
