"""The loop of passes over memory, each of which is a region: load, join, the stages, split, and store.

A token has a word of every grid, in the order in which the next step uses them. Temporaries never leave their
stage. Where fewer steps remain than there are stages, the first stages are idle. They compute nothing but
still swap, so the arrays enter the chain as they would have stood that many steps earlier.
"""

from __future__ import annotations

from collections.abc import Sequence, Set
from dataclasses import replace
from typing import NamedTuple

from headrace.hardware.devices import Device
from headrace.hardware.storage import URAM_BITS
from headrace.ir import nodes as ir
from headrace.ir.build import const, trip_count
from headrace.ir.names import Names
from headrace.passes.renaming import with_new_counters
from headrace.passes.stencils import launching
from headrace.passes.stencils.code import Code
from headrace.passes.stencils.delays import URAM_FROM
from headrace.passes.stencils.frame import hull
from headrace.passes.stencils.model import Box, Grid, Step
from headrace.passes.stencils.movers import Movers, Storage
from headrace.passes.stencils.rotation import Rotation, by_state, merged
from headrace.passes.stencils.stage import Link, Stage
from headrace.passes.stencils.windows import Vocabulary

_WIDE_BITS, _RAM_DEPTH = 512, 8  # a link so wide is made deep enough for BRAM, which saves a LUT a bit
_URAM_SHARE = 0.4  # the stripes' own streams take up to as much again


class _Start(NamedTuple):
    """What stage 0 would do in one pass, were it not idle."""

    idle: ir.Expr  # how many stages are
    state: ir.Expr
    time: ir.Expr  # the value of the loop's counter


class ChainRegion:
    def __init__(
        self, movers: Movers, loop: ir.Loop, rotation: Rotation, device: Device, temporaries: Set[int]
    ) -> None:
        self.movers, self.loop, self.rotation, self.device = movers, loop, rotation, device
        self.code, self.frame, self.length = movers.code, movers.frame, loop.hints.chain
        self.steps, self.grids = rotation.steps, rotation.steps[0].grids
        self.carried = [number for number in range(len(self.grids)) if number not in temporaries]
        self.read = [number for number in self.carried if rotation.is_read(number)]
        fields, arrays = Names(()), (self.grids[number].array for number in self.carried)
        self.token = [(fields.fresh(array.name), array.element) for array in arrays]

    def write(self) -> None:
        code, loop, length = self.code, self.loop, self.length
        count = code.let("steps", trip_count(loop))
        initial = code.assign(code.var("first_state"), self.rotation.state(code))
        self._rest()
        with code.when(launching.has_work(code, self.steps)):
            launching.load_constants(code, dict(pair for s in self.steps for pair in s.constants.items()))
            passes = code.let("passes", code.op("quot", code.add(count, length - 1), length))
            with code.loop("passes_done", 0, passes, ir.Hints(pipeline=False)) as done:
                end = code.let("steps_done", code.least(code.mul(code.add(done, 1), length), count))
                first = code.sub(end, length)
                start = _Start(
                    code.let("idle", code.sub(code.mul(done, length), first)),
                    self._state("entering", code.add(initial, end, -length % len(self.steps))),
                    code.let("time", code.add(loop.start, code.mul(first, loop.step))),
                )
                links = [self._link(at) for at in range(length + 1)]
                self._join(start.state, links[0])
                self._stages(start, links)
                self._split(self._state("leaving", code.add(initial, end)), links[-1])
                self.movers.launch()

    def _link(self, at: int) -> ir.Stream:
        bits = self.frame.lanes * sum(element.bits for _, element in self.token)
        if bits < _WIDE_BITS:
            return self.movers.stream(f"step{at}", *self.token)
        # A striped chain is wide, so its stages' short buffers crowd the BRAM and leave the URAM idle.
        is_idle = self.movers.stripes and self.frame.capacity(0) < URAM_FROM
        has_room = (at + 1) * -(-bits // URAM_BITS) <= _URAM_SHARE * self.device.uram
        storage: Storage = "uram" if is_idle and has_room else None
        return self.movers.stream(f"step{at}", *self.token, depth=_RAM_DEPTH, storage=storage)

    def _state(self, stem: str, steps: ir.Expr) -> ir.Expr:
        return self.code.let(stem, self.code.op("rem", steps, len(self.steps)) if self.steps[1:] else 0)

    def _rest(self) -> None:
        """The loop without its sweeps still checks their indices, and leaves its variables as it did."""
        rotation, code = self.rotation, self.code
        by_value = dict(zip(rotation.values, self.steps, strict=True))
        rests = [with_new_counters(by_value[value].rest, code.names) for value in sorted(by_value)]
        body = by_state(code, rotation.selector or const(0), rests)
        code.body.append(replace(self.loop, body=body, hints=ir.Hints()))

    def _stages(self, start: _Start, links: Sequence[ir.Stream]) -> None:
        """They share one function, and differ in their place and their streams."""
        movers, states, every = self.movers, len(self.steps), self.carried
        place, turn = self.code.var("place"), self.code.var("turn")
        with movers.task("stage") as code:
            code.loc = self.steps[0].sweeps[0].loc
            ahead = code.add(start.state, turn)
            state = code.let(
                "state", code.select(code.op("ge", ahead, states), code.sub(ahead, states), ahead)
            )
            code.assign(self.loop.counter, code.add(start.time, code.mul(place, self.loop.step)))
            step = merged(code, self.steps, state, Vocabulary(code.names))
            source = Link(links[0], every, [number for number in every if number not in self.read])
            stage = Stage(code, step, movers, self.device)
            is_active = code.let("is_active", code.op("ge", place, start.idle))
            sink = Link(links[1], [self.rotation.successors[number] for number in every])
            stage.write([source], [sink], is_active)
        task = movers.tasks.pop()
        for at in range(self.length):
            own: dict[object, ir.Const | ir.Symbol] = {place: const(at), turn: const(at % states)}
            own |= {links[0]: links[at], links[1]: links[at + 1]}
            arguments = tuple(own.get(argument, argument) for argument in task.arguments)
            die = at * dies // self.length if (dies := self.loop.hints.dies) > 1 else None
            movers.tasks.append(replace(task, name=f"stage{at}", arguments=arguments, die=die))

    def _join(self, state: ir.Expr, sink: ir.Stream) -> None:
        sources = {number: self.movers.load(self.grids[number]) for number in self.read}
        with self.movers.task("join") as code:
            words = [code.registers(name, element, self.frame.lanes, "zeros") for name, element in self.token]
            by_grid = dict(zip(self._in_token(self.steps[0]), words, strict=True))
            with code.loop("word", 0, self.frame.words(code)):
                for number, source in sources.items():
                    code.get(source, by_grid[self.grids[number]])
                roles = zip(*map(self._in_token, self.steps), strict=True)
                code.put(sink, *[self._chosen(code, state, [by_grid[g] for g in role]) for role in roles])

    def _split(self, state: ir.Expr, source: ir.Stream) -> None:
        movers = self.movers
        boxes = {grid: box for grid in self._in_token(self.steps[0]) if (box := self._written_box(grid))}
        sinks = {grid: movers.words(grid, "new") for grid in boxes}
        with movers.task("split") as code, code.loop("word", 0, self.frame.words(code)):
            words = [code.registers(name, element, self.frame.lanes) for name, element in self.token]
            code.get(source, *words)
            for grid, sink in sinks.items():
                options = [words[self._in_token(step).index(grid)] for step in self.steps]
                code.put(sink, self._chosen(code, state, options))
        for grid, box in boxes.items():
            movers.store(grid, sinks[grid], box)

    def _in_token(self, step: Step) -> list[Grid]:
        return [step.grids[number] for number in self.carried]

    def _written_box(self, grid: Grid) -> Box:
        boxes = [s.box for step in self.steps for s in step.sweeps if step.grids.index(grid) in s.outputs]
        return tuple(hull(self.code, spans) for spans in zip(*boxes, strict=True))

    def _chosen(self, code: Code, state: ir.Expr, words: Sequence[ir.Array]) -> ir.Array:
        if len(set(words)) == 1:
            return words[0]
        chosen = code.registers("chosen", words[0].element, self.frame.lanes)
        with code.lanes(self.frame.lanes) as lane:
            code.store(chosen, lane, code.pick(state, [code.load(word, lane) for word in words]))
        return chosen
