"""The simulator of one design. It compiles on first use, and may be called from several threads."""

from __future__ import annotations

import contextlib
from collections.abc import Collection, Iterator
from functools import cached_property
from typing import TYPE_CHECKING, TextIO

import numpy as np

from headrace.backend_sim import statistics
from headrace.backend_sim.compiled import Compiled
from headrace.backend_sim.instances import Flattened
from headrace.backend_sim.layout.model import Model
from headrace.backend_sim.recall import Recall
from headrace.backend_sim.repeats import Repeats
from headrace.backend_sim.results import Sizing, Timing
from headrace.backend_sim.running import Running, leftover
from headrace.backend_sim.sizing import Replay, Search
from headrace.backend_sim.state import MAX_CYCLES
from headrace.hardware.schedule import Design
from headrace.ir.effects import effects
from headrace.ir.host import Inputs, Outputs
from headrace.ir.nodes import Stream, Var

if TYPE_CHECKING:
    from headrace.backend_sim.timeline import Timeline


class _Models:
    """Laid-out copies of one compiled design. A run borrows one, so runs never share memory."""

    def __init__(self, compiled: Compiled) -> None:
        self.compiled = compiled
        self._idle: list[Model] = []

    @contextlib.contextmanager
    def borrow(self) -> Iterator[Model]:
        try:
            model = self._idle.pop()
        except IndexError:
            model = Model(self.compiled)
        yield model
        self._idle.append(model)


class Simulator:
    def __init__(self, design: Design, *, jumps: bool = True) -> None:
        self._flattened, self._jumps = Flattened(design), jumps

    @cached_property
    def _whole(self) -> _Models:
        return _Models(Compiled(self._flattened))

    @cached_property
    def _sliced(self) -> _Models:
        return _Models(Compiled(self._flattened, self._flattened.slice))

    def run(
        self, inputs: Inputs, timing: bool = True, max_cycles: int | None = None
    ) -> tuple[Outputs, Timing | None]:
        """Updates the arrays of `inputs` in place."""
        recall = self.recall if timing and max_cycles is None else None
        key = recall.key(inputs) if recall else ()
        known = recall.known.get(key) if recall else None
        with self._whole.borrow() as model:
            running, machine = Running(model, inputs), model.machine
            machine.timed = (timing and not known) or max_cycles is not None or self._flattened.is_lock_step
            machine.jumps &= self._jumps
            if max_cycles is not None:
                machine.until = min(max_cycles + 1, MAX_CYCLES)
            running.repeats = self._repeats(model, needs_values=True)
            running.finish()
            found = statistics.timing(model) if machine.timed else known
            if recall and found and not known:
                recall.keep(key, found)
            return model.values.outputs(), found

    @cached_property
    def recall(self) -> Recall | None:
        """None if the cycles depend on the contents of an array or a stream."""
        parameters, steering = self._flattened.top.function.parameters, self.steering()
        scalars = {symbol.name for symbol in parameters if isinstance(symbol, Var)}
        if self._flattened.is_lock_step or not scalars.issuperset(steering):
            return None
        return Recall(steering, [symbol.name for symbol in parameters if isinstance(symbol, Stream)])

    def optimise(self) -> None:
        """Changes now to the code that long runs get."""
        compiled = self._whole.compiled
        compiled.count_work(compiled.quick_work_left)

    def estimate(
        self, inputs: Inputs, absent: Collection[str] = (), limits: tuple[float, float] | None = None
    ) -> Timing:
        """The timing of `run`, with `inputs` unchanged. Those named in `absent` have no real contents.

        Past `limits`, which are those of `Running.finish_within`, it raises `GaveUp`.
        """
        needed = self.steering()
        for name in absent:
            if name in needed:
                raise ValueError(
                    f"the contents of `{name}` steer the kernel's timing: pass an array, and not hr.like()"
                )
        with self._sliced.borrow() as model:
            running = self._estimating(model, inputs)
            if limits:
                running.finish_within(*limits)
            else:
                running.finish()
            for timed in running.leftovers():
                raise leftover(timed, timed.fifo.puts - timed.fifo.gets)
            return statistics.timing(model)

    def size_fifos(self, inputs: Inputs, slowdown: float = 0.0) -> Sizing:
        """Leaves `inputs` unchanged. `slowdown` is the share of extra cycles that is allowed."""
        if self._flattened.is_lock_step:
            raise ValueError(
                "this kernel has non-blocking accesses, so other depths would change what it computes: "
                "compare depths with `with_depths` and `simulate`"
            )
        steering = self.steering()
        search = Search(Replay(Model(self._sliced.compiled), self._protected(inputs, steering)), slowdown)
        depths = {timed.name: depth for timed, depth in search.depths.items()}
        steered_by = tuple(name for name in steering if isinstance(inputs.get(name), np.ndarray))
        return Sizing(depths, search.cycles, search.fastest, steered_by)

    def waveform(self, inputs: Inputs, file: TextIO, start: int, stop: int) -> None:
        """Leaves `inputs` unchanged. On a deadlock or a fault, the file holds the cycles before it."""
        from headrace.backend_sim import waveform

        with self._sliced.borrow() as model:
            running = Running(model, self._protected(inputs, self.steering()), prints=False)
            waveform.write(running, file, start, stop)

    def timeline(self, inputs: Inputs, cycles: int, slices: int) -> Timeline | None:
        """Leaves `inputs` unchanged. None if they do not give a run of these `cycles`."""
        from headrace.backend_sim.timeline import sample

        with self._sliced.borrow() as model:
            return sample(self._estimating(model, inputs), cycles, slices)

    def _estimating(self, model: Model, inputs: Inputs) -> Running:
        running = Running(model, self._protected(inputs, self.steering()), prints=False)
        model.machine.jumps &= self._jumps
        running.repeats = self._repeats(model, needs_values=False)
        return running

    def _repeats(self, model: Model, *, needs_values: bool) -> Repeats | None:
        applies = self._flattened.repeated and self._jumps and model.machine.timed
        return Repeats(model, needs_values) if applies else None

    def steering(self) -> list[str]:
        """The parameters whose values the timing depends on."""
        top = self._flattened.top.function
        return [symbol.name for symbol in top.parameters if self._flattened.slice.steers(top, symbol)]

    def _protected(self, inputs: Inputs, names: Collection[str]) -> Inputs:
        """The inputs, with copies of those among `names` that the kernel writes."""
        program = self._flattened.design.program
        written = effects(program, program.top).writes
        return {
            name: value.copy() if name in written and name in names else value
            for name, value in inputs.items()
        }
