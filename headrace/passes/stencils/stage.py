"""The task that runs a step's sweeps: one pipelined loop, which takes a word of the frame in each cycle."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import NamedTuple

from headrace.hardware.devices import Device
from headrace.ir import nodes as ir
from headrace.ir.build import TRUE, const
from headrace.ir.walk import assigned, expressions, statements, variables
from headrace.passes.faults import is_harmless
from headrace.passes.stencils.code import Code
from headrace.passes.stencils.delays import Delays, Lag, Signal, count_round
from headrace.passes.stencils.model import Step, Sweep, Tap
from headrace.passes.stencils.movers import Movers
from headrace.passes.vectorize.scalars import Pieces


class Link(NamedTuple):
    """A stream whose token has a word of each of these grids."""

    stream: ir.Stream
    grids: Sequence[int]
    ignored: Sequence[int] = ()  # those whose old values the step never needs


class Stage:
    """Appends the task's statements to `setup`."""

    def __init__(self, setup: Code, step: Step, movers: Movers, device: Device) -> None:
        self.setup, self.step, self.frame, self.scope = setup, step, movers.frame, movers.outliner.scope
        self._launcher = movers.code
        self.code = Code(setup.names, setup.loc)
        self.tick = setup.var("tick")
        self.delays = Delays(self.code, setup, self.frame, self.tick, self._ticks, has_uram=device.uram > 0)
        self.signals: dict[int, Signal] = {}
        self.centre = (0,) * step.rank
        self._known: dict[ir.Expr, ir.Expr] = {}
        self._counters: dict[Lag, list[ir.Var]] = {}

    def write(self, sources: Sequence[Link], sinks: Sequence[Link], is_active: ir.Expr = TRUE) -> None:
        code, setup = self.code, self.setup
        words = self._once("words", setup.mul(*self.frame.counts))
        for link in sources:
            self._receive(link, words)
        for sweep, following in zip(self.step.sweeps, [*self.step.sweeps[1:], None], strict=True):
            self._sweep(sweep, self._lag(sweep, following), is_active)
        lag = self._latest(list(self._counters))
        for link in sinks:
            sent = [self._word_at(self.signals[grid], lag) for grid in link.grids]
            with code.when(self._has_begun(lag)):
                code.put(link.stream, *sent)
        self._advance()
        ticks = self._once("ticks", setup.add(words, self._ticks(lag)))
        hints = ir.Hints(
            ii=min((s.point.hints.ii for s in self.step.sweeps if s.point.hints.ii), default=None)
        )
        setup.body.append(ir.Loop(self.tick, const(0), ticks, 1, tuple(code.body), hints, code.loc))

    def _receive(self, link: Link, words: ir.Expr) -> None:
        for grid in link.grids:
            array = self.step.grids[grid].array
            name, lanes = f"{array.name}_word", self.frame.lanes
            if array.element.is_float:  # what follows the last word reaches no point
                word = self.code.registers(name, array.element, lanes)
            else:
                word = self.setup.registers(name, array.element, lanes, "zeros")
            self.signals[grid] = Signal(word, self.centre, array.name)
        with self.code.when(self.code.op("lt", self.tick, words)):
            self.code.get(link.stream, *(self.signals[grid].word for grid in link.grids))
        for grid in link.ignored:
            del self.signals[grid]

    def _latest(self, lags: Sequence[Lag]) -> Lag:
        return tuple(max(parts) for parts in zip(self.centre, *lags, strict=True))

    def _ticks(self, lag: Lag) -> ir.Expr:
        setup = self.setup
        parts = (setup.mul(count, self.frame.stride(setup, d)) for d, count in enumerate(lag) if count)
        return self._once("lag", setup.add(*parts))

    def _once(self, stem: str, value: ir.Expr) -> ir.Expr:
        """Computed before the loop, and before the region if it is the same for every stage of a chain."""
        if value not in self._known:
            is_common = variables(value).isdisjoint(assigned(self.setup.body))
            self._known[value] = (self._launcher if is_common else self.setup).let(stem, value)
        return self._known[value]

    def _has_begun(self, lag: Lag) -> ir.Expr:
        return self.code.op("ge", self.tick, self._ticks(lag)) if any(lag) else TRUE

    def _word_at(self, signal: Signal, lag: Lag) -> ir.Array:
        window, first = self.delays.taps(signal, lag, [self.centre])[self.centre]
        if window.size == self.frame.lanes:
            return window
        word = self.code.registers(f"{signal.name}_out", window.element, self.frame.lanes)
        with self.code.lanes(self.frame.lanes) as lane:
            self.code.store(word, lane, self.code.load(window, self.code.add(lane, first)))
        return word

    def _sweep(self, sweep: Sweep, lag: Lag, is_active: ir.Expr) -> None:
        code, lanes = self.code, self.frame.lanes
        places = self._windows(sweep, lag)
        for grid, output in sweep.outputs.items():
            result = code.registers(f"{output.name}_word", output.type, lanes)
            self.signals[grid] = Signal(result, lag, self.step.grids[grid].array.name)
        *outer, word = self._counters_at(lag)
        rows = [self._is_inside(sweep, d, counter) for d, counter in enumerate(outer)]
        is_row = code.let("is_row", code.all(is_active, self._has_begun(lag), *rows))
        with self._lanes(sweep) as (lane, body):
            column = code.let("column", code.add(code.mul(word, lanes), lane))
            wired = code.op("or", code.mul(word, lanes), lane)  # the same, without an adder
            for at, start, count in zip(self.step.position, self.frame.start, (*outer, column), strict=True):
                code.assign(at, code.add(start, count))
            is_inside = code.let("is_inside", code.all(is_row, self._is_inside(sweep, len(outer), wired)))
            values = {tap: code.load(held, code.add(lane, first)) for tap, (held, first) in places.items()}
            for grid, value in self._point(sweep, body, values, is_inside).items():
                code.store(self.signals[grid].word, lane, value)

    def _taps(self, sweep: Sweep) -> list[Tap]:
        kept = [grid for grid in sweep.outputs if grid in self.signals]  # their old values pass through
        return list(dict.fromkeys([*sweep.taps, *(Tap(grid, self.centre) for grid in kept)]))

    def _lag(self, sweep: Sweep, following: Sweep | None) -> Lag:
        """When its taps have come. A fill has none, and runs with the next sweep so as to need no buffer."""
        taps = self._taps(sweep) or (self._taps(following) if following else [])
        known = (tap for tap in taps if tap.grid in self.signals)
        return self._latest([self.delays.needed_lag(self.signals[tap.grid], tap.offset) for tap in known])

    def _windows(self, sweep: Sweep, lag: Lag) -> dict[Tap, tuple[ir.Array, int]]:
        """Where each of the sweep's taps is, when it runs at this lag."""
        taps = self._taps(sweep)
        places: dict[Tap, tuple[ir.Array, int]] = {}
        for grid in dict.fromkeys(tap.grid for tap in taps):
            offsets = [tap.offset for tap in taps if tap.grid == grid]
            found = self.delays.taps(self.signals[grid], lag, offsets)
            places |= {Tap(grid, offset): place for offset, place in found.items()}
        return places

    @contextmanager
    def _lanes(self, sweep: Sweep) -> Iterator[tuple[ir.Expr, ir.Body]]:
        """Gives the lane, and the body for its point. A tree joins what the lanes add to a reduction."""
        code, point = self.code, replace(sweep.point, body=sweep.body)
        with code.into([]) as block, code.lanes(self.frame.lanes) as lane:
            if not sweep.reductions:
                yield lane, sweep.body
            else:
                assert isinstance(lane, ir.Var)
                pieces = Pieces(replace(point, hints=ir.Hints(vectorize=self.frame.lanes)), lane, self.scope)
                for reduction in sweep.reductions:
                    pieces.reduce(reduction)
                code.body += pieces.in_every_lane
                yield lane, pieces.loop.body
        code.body += [*pieces.opening, *block, *pieces.closing] if sweep.reductions else block

    def _point(
        self, sweep: Sweep, body: ir.Body, values: Mapping[Tap, ir.Expr], is_inside: ir.Expr
    ) -> dict[int, ir.Expr]:
        code = self.code
        for tap, variable in sweep.taps.items():
            code.assign(variable, values[tap])
        old = {grid: values.get(Tap(grid, self.centre)) for grid in sweep.outputs}
        for grid, output in sweep.outputs.items():
            code.assign(output, old[grid] or const(0, output.type))
        if sweep.state or not _may_run_anywhere(body):
            code.branch(is_inside, body, ())
            return dict(sweep.outputs)
        code.body += body  # without a branch, the simulator computes the lanes together
        return {grid: code.select(is_inside, new, old[grid] or new) for grid, new in sweep.outputs.items()}

    def _is_inside(self, sweep: Sweep, d: int, counter: ir.Expr) -> ir.Expr:
        """The outermost counter runs on while later sweeps drain, and a point that can fail must not."""
        is_whole = d < self.step.rank - 1 and sweep.box[d] == self.frame.reach[d]  # as over a batch
        if is_whole and (d or len(self.step.sweeps) == 1 or _may_run_anywhere(sweep.body)):
            return TRUE
        start, stop = (self._place(end, d) for end in sweep.box[d])
        if isinstance(start, ir.Const) and start.value <= 0:
            return self.code.op("lt", counter, self._once("stop", stop))
        return self.code.within(counter, self._once("start", start), self._once("stop", stop))

    def _place(self, index: ir.Expr, d: int) -> ir.Expr:
        """In the frame. Where that has a bound it is clamped, so that each lane's comparisons are narrow."""
        setup, frame = self.setup, self.frame
        place = setup.sub(index, frame.start[d])
        most = frame.largest[d] * (frame.lanes if d == self.step.rank - 1 else 1)
        return setup.least(setup.most(place, 0), most) if 0 < most < 1 << 31 else place

    def _counters_at(self, lag: Lag) -> list[ir.Var]:
        """Where in the frame the word at this lag lies, once it has begun."""
        if lag not in self._counters:
            stems = [*(at.name.removesuffix("_at") + "_count" for at in self.step.position[:-1]), "word"]
            self._counters[lag] = [self.setup.assign(self.setup.var(stem), 0) for stem in stems]
        return self._counters[lag]

    def _advance(self) -> None:
        """Counters that are one word behind others take their old values, which needs no logic."""
        self.delays.advance()
        for lag, counters in sorted(self._counters.items(), key=lambda item: item[0], reverse=True):
            if leaders := self._counters.get((*lag[:-1], lag[-1] - 1)):
                for counter, leader, most in zip(counters, leaders, self.frame.largest, strict=True):
                    self.code.assign(counter, self.code.counted(leader, most))
            else:
                self._count(counters, lag)

    def _count(self, counters: Sequence[ir.Var], lag: Lag) -> None:
        """At a lag of whole rows, the word's counter need not wait: it is back at 0 in time."""
        code, frame, carries = self.code, self.frame, self._has_begun(lag)
        for d in reversed(range(1, len(counters))):
            when = TRUE if d == len(lag) - 1 and not lag[d] else carries
            wraps = count_round(code, counters[d], frame.counts[d], frame.largest[d], when)
            carries = code.let("carries", code.all(carries, wraps))
        with code.when(carries):
            code.assign(counters[0], code.add(counters[0], 1))


def _may_run_anywhere(body: ir.Body) -> bool:
    return all(
        isinstance(statement, ir.Assign | ir.If) and all(map(is_harmless, expressions(statement)))
        for statement in statements(body)
    )
