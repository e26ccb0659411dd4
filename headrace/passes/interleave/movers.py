"""The tasks that carry values between memory and the computation, which sees each site as a stream."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from headrace.ir import nodes as ir
from headrace.ir.affine import Affine
from headrace.ir.build import TRUE, const
from headrace.ir.build import trip_count as steps_of
from headrace.ir.types import Field
from headrace.ir.walk import rewrite, substitute
from headrace.passes.code import MERGED, Value
from headrace.passes.faults import index_checks
from headrace.passes.interleave.group import Group, Tiles, counter_at
from headrace.passes.interleave.sites import Site
from headrace.passes.interleave.transposer import transposer
from headrace.passes.interleave.words import Word
from headrace.passes.outlining import Outliner, Part
from headrace.passes.rows.normal_form import access_of

_LOOP_DEPTH = 8
_MEMORY_DEPTH = 128  # so that the waits of loads and stores for their memory do not add up


class Movers:
    """A read in a loop has a task and a port of its own. Other sites of an array join its first task."""

    def __init__(
        self,
        outliner: Outliner,
        group: Group,
        sites: Sequence[Site],
        longest: Callable[[ir.Loop], int | None],
        stages: int,
        results: Mapping[ir.Array, ir.Array],
    ) -> None:
        """`results` holds the ports that some arrays' stores take."""
        self.results = results
        self.outliner, self.group, self.code, self.longest = outliner, group, group.code, longest
        self.streams: list[ir.Stream] = []
        self.before: list[Part] = []
        self.after: list[Part] = []
        self.buffer_bits = 0
        # A transposer holds a tile until the next arrives, and each stage is a group behind the last.
        edge_depth = (stages + 2) * group.turns
        self.links = {
            site: self._stream(site, "turns", _LOOP_DEPTH if site.loop else edge_depth) for site in sites
        }
        self.links |= {site.edge: self.links[site] for site in sites if site.edge}
        for members in _tasks(sites):
            self._add(members)

    def _stream(self, site: Site, suffix: str, depth: int) -> ir.Stream:
        lanes = self.group.lanes if site.order != "shared" else 1
        token = Field("value", site.element, (lanes,) if lanes > 1 else ())

        stream = self.outliner.stream(f"{site.target.name}_{suffix}", token, depth=depth)
        self.streams.append(replace(stream, ample=not site.loop))
        return self.streams[-1]

    def _add(self, members: list[Site]) -> None:
        name, is_write = members[0].target.name, members[0].is_write
        parts: list[Part] = []
        opening: list[ir.Stmt] = []
        body: list[ir.Stmt] = []
        for site in members:
            if site.loop and site.order == "along":
                tiles = self._tiles(site, site.loop)
                rows = self._stream(site, "rows", _MEMORY_DEPTH)
                opening += tiles.opening()
                body += (*self._edge_checks(site), self._along(site, tiles, rows))
                parts.append(
                    Part(f"transpose_{name}", transposer(self.group, tiles, site, rows, self.links[site]))
                )
                self.buffer_bits += 2 * self.group.size * tiles.capacity * site.element.bits
            else:
                body += self._shared(site) if site.order == "shared" else self._across(site)
        mover = Part(f"{'store' if is_write else 'load'}_{name}", (*opening, self.group.each(body)))
        if is_write:
            self.after += (*parts, mover)
        else:
            self.before += (mover, *parts)

    def _tiles(self, site: Site, loop: ir.Loop) -> Tiles:
        longest, extra = self.longest(loop), int(site.edge is not None)
        steps = self.code.op("add", steps_of(loop), extra)
        most = None if longest is None else longest + extra
        skew = 0
        if (access := access_of(site.statement)) and not site.is_backward:
            first = Affine.of(access.indices[-1], {loop.counter: Affine.of(loop.start)})
            skew = (first.constant - extra) % self.group.lanes
        return Tiles(self.group, steps, most, skew, whole_rows=isinstance(site.target, ir.Stream))

    def _edge_checks(self, site: Site) -> ir.Body:
        """So that a bad index names the edge's own line."""
        if not (site.edge and (access := access_of(site.edge.statement))):
            return ()
        code, row = self.code, self.code.var("row")
        counters = {self.group.loop.counter: self.group.counter(row)}
        checks = index_checks(access.array, [substitute(at, counters) for at in access.indices], access.loc)
        return (code.loop(row, self.group.live, code.when(substitute(site.edge.guard, counters), checks)),)

    def _access(self, site: Site, row: Value, step: Value, word: Word, lane: ir.Expr) -> ir.Body:
        counters = {self.group.loop.counter: self.group.counter(row)}
        if site.loop:
            counters[site.loop.counter] = counter_at(site.loop, step, self.code)
        value = self.code.var(f"{site.target.name}_value", site.element)
        access = rewrite(site.made(counters, value, self.code), self._to_result)
        if site.is_write:
            return self.code.assign(value, word[lane]), *access
        return self.code.assign(value, const(0, site.element)), *access, word.set(lane, value)

    def _to_result(self, statement: ir.Stmt) -> ir.Body:
        if isinstance(statement, ir.Store) and statement.array in self.results:
            return (replace(statement, array=self.results[statement.array]),)
        return (statement,)

    def _moving(self, site: Site, word: Word, accesses: ir.Body) -> ir.Body:
        return (
            (*word.open(), word.get(), *accesses) if site.is_write else (*word.open(), *accesses, word.put())
        )

    def _along(self, site: Site, tiles: Tiles, stream: ir.Stream) -> ir.Stmt:
        """Each row of a tile is a burst, so its addresses rise whichever way the loop runs."""
        code, lanes = self.code, self.group.lanes
        row, number, lane, word = code.var("row"), code.var("word"), code.lane(lanes), Word(stream, code)
        place = code.scaled(number, lanes, lane)
        offset = code.op("sub", code.op("sub", tiles.length, 1), place) if site.is_backward else place
        step = code.op("sub", code.op("add", tiles.first, offset), int(site.edge is not None))
        guarded = site
        if site.edge and site.edge.guard != TRUE:
            guarded = replace(site, guard=code.op("or", code.op("ge", step, 0), site.edge.guard))
        access = self._access(guarded, row, step, word, lane)
        exists = code.op("lt", place, tiles.length) if lanes > 1 else TRUE
        each = self._moving(site, word, code.each(lane, lanes, code.when(exists, access)))
        words = code.loop(number, code.ceiling(tiles.length, lanes), each, self._hints(guarded))
        return tiles.each([code.loop(row, self.group.live, [words])])

    def _shared(self, site: Site) -> ir.Body:
        word, step = Word(self.links[site], self.code), self.code.var("step")
        each = self._moving(site, word, self._access(site, 0, step, word, self.code.lane(1)))
        return (self.code.loop(step, steps_of(site.loop), each),) if site.loop else each

    def _across(self, site: Site) -> ir.Body:
        """In the computation's own order, which makes bursts where the rows' elements are adjacent."""
        code, group, lanes = self.code, self.group, self.group.lanes
        step, turn, lane = code.var("step"), code.var("turn"), code.lane(lanes)
        word, row = Word(self.links[site], code), code.scaled(turn, lanes, lane)
        access = code.when(group.has(row) if lanes > 1 else TRUE, self._access(site, row, step, word, lane))
        each = self._moving(site, word, code.each(lane, lanes, access))
        turns = code.loop(turn, code.ceiling(group.live, lanes), each, self._hints(site))
        return (code.loop(step, steps_of(site.loop), [turns]) if site.loop else turns,)

    def _hints(self, site: Site) -> ir.Hints:
        """Whole words allow unaligned lanes and conditions, and no row waits for its write response."""
        by_words = (self.group.lanes > 1 or site.is_write or site.guard != TRUE) and isinstance(
            site.target, ir.Array
        )
        return replace(MERGED, words=(ir.EVERY_ARRAY,)) if by_words and site.loop else MERGED


def _tasks(sites: Sequence[Site]) -> list[list[Site]]:
    """The sites of each task, in program order."""
    ends: dict[tuple[str, bool], list[Site]] = defaultdict(list)
    for site in sites:
        ends[site.target.name, site.is_write].append(site)
    tasks = []
    for members in ends.values():
        further = [site for site in members if site.loop][1:]
        tasks += [[site for site in members if site not in further], *([site] for site in further)]
    return tasks
