"""Takes the inner loop's consecutive off-chip accesses into tasks whose bursts span many rows.

The head gathers rows into runs. A run goes on while each row starts where the last one ended, so any
row pointers give the right elements, and rising ones give long bursts.
"""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, replace

from headrace.ir import nodes as ir
from headrace.ir.build import FALSE, TRUE
from headrace.ir.types import BOOL, I64, OffChip
from headrace.ir.walk import assigned, statements, substitute
from headrace.passes.code import MERGED, Code
from headrace.passes.faults import is_steady
from headrace.passes.indices import stride
from headrace.passes.outlining import Outliner, Part, substituted
from headrace.passes.ragged.rows import Rows
from headrace.passes.rows.normal_form import Access, access_of, accesses
from headrace.passes.rows.windows import runs_ahead

RUN_ROWS = 512
"""Each run waits for the memory's latency once. Its rows wait in streams until it is complete."""
_DEPTH = 16


@dataclass(frozen=True)
class _Site:
    statement: ir.Stmt
    access: Access


def _consecutive(rows: Rows) -> list[_Site]:
    """The accesses that would burst along a row."""
    inner, changing = rows.inner, assigned(rows.inner.body)
    return [
        _Site(statement, access)
        for statement in inner.body
        if (access := access_of(statement))
        and isinstance(access.array.memory, OffChip)
        and all(is_steady(index, changing) for index in access.indices)
        and (stride(access.indices, inner.counter) or 0) * inner.step == 1
    ]


def _is_movable(site: _Site, inner: ir.Loop) -> bool:
    found = list(accesses(inner.body, site.access.array))
    stores = [access for _, access in found if isinstance(access, ir.Store)]
    loads = (statement for statement, access in found if isinstance(access, ir.Load))
    is_ahead = all(runs_ahead(inner, load, store, assigned(inner.body)) for load in loads for store in stores)
    return is_ahead and len(stores) <= 1


class Movers:
    def __init__(self, outliner: Outliner, rows: Rows, code: Code) -> None:
        self.outliner, self.rows, self.code = outliner, rows, code
        self.sites = _consecutive(rows)
        # Where equal rows start at steady places, each task can walk them by itself.
        of_rows = assigned(rows.outer.body) - {rows.inner.counter}
        steady = all(is_steady(index, of_rows) for site in self.sites for index in site.access.indices)
        self.in_runs = not (rows.is_uniform and steady and is_steady(rows.inner.start, of_rows))
        self.arrays = {site.access.array.name for site in self.sites}
        self.streams: list[ir.Stream] = []
        self.before: list[Part] = []
        self.after: list[Part] = []
        self._runs: list[tuple[ir.Stream, tuple[ir.Expr, ...]]] = []  # each with where a row starts

    def obstacle(self) -> str | None:
        """Why some accesses that burst along a row would no longer do so."""
        inner, moved = self.rows.inner, {site.statement for site in self.sites}
        for site in self.sites:
            if not _is_movable(site, inner):
                return f"the inner loop writes `{site.access.array.name}` twice, or may read what it wrote"
        unrolled = [s for s in statements(inner.body) if isinstance(s, ir.Loop)]
        changing = assigned(inner.body) - {loop.counter for loop in unrolled}
        in_lanes = [statement for loop in unrolled for statement in loop.body]
        others = Counter(
            access.array
            for statement in (*inner.body, *in_lanes, *in_lanes)
            if statement not in moved
            and (access := access_of(statement))
            and isinstance(access.array.memory, OffChip)
            and all(is_steady(index, changing) for index in access.indices)
        )
        wide = next((array.name for array, count in others.items() if count > 1), None)
        return wide and f"each entry uses several elements of `{wide}`, which would no longer burst"

    def _stream(self, stream: ir.Stream) -> ir.Stream:
        self.streams.append(stream)
        return stream

    def entry(self) -> ir.Body:
        """Makes the tasks, and gives the inner loop's body with streams in the place of their accesses."""
        gets: list[ir.Stmt] = []
        changes: dict[ir.Stmt, ir.Body] = {}
        for site in self.sites:
            array, old = site.access.array, site.statement
            link = self._stream(self.outliner.stream(f"{array.name}_entries", array.element, depth=_DEPTH))
            body = self._by_runs(site, link) if self.in_runs else self._by_rows(site, link)
            if isinstance(old, ir.Assign):
                gets.append(ir.Get(link, (old.target,), None, old.loc))
                changes[old] = ()
                self.before.append(Part(f"load_{array.name}", body, ()))
            elif isinstance(old, ir.Store):
                changes[old] = (ir.Put(link, (old.value,), None, old.loc),)
                self.after.append(Part(f"store_{array.name}", body, ()))
        return *gets, *substituted(self.rows.inner.body, changes)

    def _move(self, access: Access, indices: tuple[ir.Expr, ...], link: ir.Stream) -> ir.Body:
        code = self.code
        if isinstance(access, ir.Load):
            return (code.put(link, replace(access, indices=indices)),)
        value = code.var(f"{access.array.name}_value", access.array.element)
        return code.get(link, value), replace(access, indices=indices, value=value)

    def _by_rows(self, site: _Site, link: ir.Stream) -> ir.Body:
        inner = replace(
            self.rows.inner, body=self._move(site.access, site.access.indices, link), hints=MERGED
        )
        return (replace(self.rows.outer, body=(inner,), hints=ir.Hints()),)

    def _by_runs(self, site: _Site, link: ir.Stream) -> ir.Body:
        code, access, inner = self.code, site.access, self.rows.inner
        start = tuple(substitute(index, {inner.counter: inner.start}) for index in access.indices)
        runs = self.outliner.stream(f"{access.array.name}_runs", *[I64] * (len(start) + 1), BOOL, depth=4)
        self._runs.append((self._stream(runs), start))
        *row, first, count, step = (
            code.var(stem) for stem in (*["row"] * (len(start) - 1), "first", "count", "entry")
        )
        is_last = code.var("is_last", BOOL)
        burst = code.loop(step, count, self._move(access, (*row, code.op("add", first, step)), link))
        each = code.get(runs, *row, first, count, is_last), burst, code.leave_if(is_last)
        return (code.loop(code.var("run"), None, each),)

    def gathering(self, length: ir.Var) -> tuple[ir.Body, ir.Body, ir.Body]:
        """What the head does before the rows, for each row, and after them. All runs end together."""
        if not self._runs:
            return (), (), ()
        code = self.code
        count, waiting, ends = code.var("run_length"), code.var("run_rows"), code.var("run_ends", BOOL)
        starts = list(dict.fromkeys(start for _, start in self._runs))
        firsts = {start: [code.var("run_first") for _ in start] for start in starts}
        nexts = {start: [code.var("run_next") for _ in start] for start in starts}
        pairs = [pair for start in starts for pair in zip(firsts[start], nexts[start], start, strict=True)]
        follows = code.all(*(code.op("eq", expected, index) for _, expected, index in pairs))

        def sent(is_last: ir.Expr) -> list[ir.Stmt]:
            return [code.put(runs, *firsts[start], count, is_last) for runs, start in self._runs]

        # An empty row moves the expected start too, so that no sum or comparison waits for another.
        each = (
            code.assign(ends, code.op("or", code.op("eq", waiting, RUN_ROWS), code.op("not", follows))),
            *code.when(
                ends,
                [
                    *sent(FALSE),
                    *(code.assign(first, index) for first, _, index in pairs),
                    code.assign(count, length),
                    code.assign(waiting, 1),
                ],
                [
                    code.assign(count, code.op("add", count, length)),
                    code.assign(waiting, code.op("add", waiting, 1)),
                ],
            ),
            *(code.assign(nexts[s][-1], code.op("add", s[-1], length)) for s in starts),
            *(
                code.assign(expected, index)
                for s in starts
                for expected, index in zip(nexts[s][:-1], s, strict=False)
            ),
        )
        state = (count, waiting, *(variable for pair in pairs for variable in pair[:2]))
        return tuple(code.assign(variable, 0) for variable in state), each, tuple(sent(TRUE))
