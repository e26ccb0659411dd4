"""One run: calls the driver, and does what it comes back to Python for."""

from __future__ import annotations

import time
from collections.abc import Callable
from functools import cached_property

from headrace.backend_sim.deadlock import Deadlock
from headrace.backend_sim.growth import Growth
from headrace.backend_sim.layout.model import Model
from headrace.backend_sim.layout.values import shown_at
from headrace.backend_sim.layout.wiring import TimedStream
from headrace.backend_sim.progress import Progress
from headrace.backend_sim.repeats import Repeats
from headrace.backend_sim.state import MAX_CYCLES, Event, address
from headrace.backend_sim.values.frame import Message
from headrace.errors import SimulationError
from headrace.ir.host import Inputs

_SLICE = 1 << 26  # operations between two looks at Ctrl-C
_CURE_SECONDS = 3.0
_DEEPER = 4  # times, at each step of the search for a cure


class GaveUp(Exception):
    """An estimate stopped at one of its caller's limits."""

    def __init__(self, cycle: int, is_past_max_cycles: bool) -> None:
        self.cycle, self.is_past_max_cycles = cycle, is_past_max_cycles


class Running:
    def __init__(self, model: Model, inputs: Inputs, *, prints: bool = True) -> None:
        self.model, self._prints = model, prints
        model.arena.reset()
        self._kept = model.values.bind(inputs), inputs
        self.repeats: Repeats | None = None

    @cached_property
    def growth(self) -> Growth:
        return Growth(self.model)

    def step(self) -> Event:
        """Goes on for one slice. STUCK means that the values themselves are deadlocked."""
        model = self.model
        machine, compiled = model.machine, model.compiled
        machine.slice = min(compiled.quick_work_left or _SLICE, _SLICE)
        event = model.drive(model.address)
        compiled.count_work(machine.work)
        if event == Event.PRINT:
            if self._prints:
                print(self._message()[0], end="")
            return Event.BREATHER
        if event == Event.STUCK and ((self.repeats and self.repeats.pass_stop()) or self.growth.relieve()):
            return Event.BREATHER
        return Event(event)

    def proceed(self, goes_on: Callable[[], bool] = lambda: True) -> Event:
        """Until the run ends or stops. `goes_on` is asked between slices."""
        while (event := self.step()) is Event.BREATHER and goes_on():
            if self.repeats:
                self.repeats.watch()
        return event

    def finish(self) -> None:
        """Runs to the end, and raises the error of any other outcome."""
        with Progress(self.model) as progress:
            event = self.proceed(progress.update)
        if self.repeats:
            self.repeats.release()
        self.check(event)

    def finish_within(self, max_cycles: float, effort: float) -> None:
        """As `finish`, but quiet, and seeking no cure for a deadlock. `effort` is in processor seconds."""
        spent_at = time.thread_time() + effort
        self.model.machine.until = int(min(max_cycles + 1, MAX_CYCLES))
        event = self.proceed(lambda: time.thread_time() < spent_at)
        if event in (Event.BREATHER, Event.TIME_UP):
            raise GaveUp(self.model.cycle, event is Event.TIME_UP)
        if self.repeats:
            self.repeats.release()
        if event is Event.DEADLOCK:
            raise Deadlock(self.model, self.growth.waits, True).error(lambda: None)
        self.check(event)

    def check(self, event: Event) -> None:
        if event is not Event.DONE:
            raise self._error(event)

    def leftovers(self) -> list[TimedStream]:
        """The streams that hold tokens for the engine, which sees them even where values are left out."""
        return [timed for timed in self.model.wiring.streams.values() if timed.fifo.puts != timed.fifo.gets]

    def _message(self) -> tuple[str, Message]:
        instance = self.model.instance_at[self.model.machine.culprit]
        process = self.model.processes[instance]
        message = self.model.compiled.code[instance].layout.messages[process.detail]
        values = (shown_at(process.frame + place, scalar) for place, scalar in message.values)
        return message.template.format(*values), message

    def _error(self, event: Event) -> SimulationError:
        model = self.model
        if event is Event.TIME_UP:
            is_asked = model.machine.until < MAX_CYCLES
            limit = f"max_cycles={model.machine.until - 1}" if is_asked else f"{MAX_CYCLES:.0e} cycles"
            remedy = "Look for a loop that never ends" + ", or raise `max_cycles`" * is_asked + "."
            return SimulationError(
                f"the kernel has not ended after {limit}", model.flattened.top.function.loc, remedy
            )
        if event is Event.FAULT:
            text, message = self._message()
            instance = model.instance_at[model.machine.culprit]
            notes = [(f"in the task `{instance.name}`", instance.task.loc)] if instance.task else []
            return SimulationError(text, message.loc, message.remedy, notes)
        if event is Event.LEFTOVER:
            origin, tokens = next(
                pair
                for pair in model.values.tokens.items()
                if address(pair[1].buffer) == model.machine.culprit
            )
            return leftover(model.wiring.streams[origin], tokens.buffer.tail - tokens.buffer.head)
        return Deadlock(model, self.growth.waits, event is Event.DEADLOCK).error(self._curing_depths)

    def _curing_depths(self) -> dict[str, int] | None:
        """Goes on from a deadlock, deepening the full streams of each ring that forms (Parks's method)."""
        model, event, deadline = self.model, Event.DEADLOCK, time.monotonic() + _CURE_SECONDS
        self._prints, model.machine.until = False, MAX_CYCLES
        deepened: dict[str, TimedStream] = {}
        while event in (Event.DEADLOCK, Event.BREATHER):
            if time.monotonic() > deadline:
                return None
            if event is Event.DEADLOCK:
                full = Deadlock(model, self.growth.waits, is_timed=True).full_streams()
                if not full:
                    return {}
                timed = min(full, key=lambda each: each.fifo.depth)
                deepened[timed.name] = timed
                timed.fifo.depth *= _DEEPER
                timed.fifo.put_ready = model.machine.now
                model.forget_periods()
            try:
                event = self.step()
            except SimulationError:
                return None
        if event is Event.TIME_UP:
            return None
        if event in (Event.STUCK, Event.LEFTOVER) or (event is Event.DONE and self.leftovers()):
            return {}
        return {name: timed.fifo.peak for name, timed in deepened.items()}


def leftover(timed: TimedStream, count: int) -> SimulationError:
    tokens = "1 token is" if count == 1 else f"{count} tokens are"
    remedy = "Get every token that is put: in hardware, the rest would spoil the next run."
    region = timed.launch.region
    users = [(f"`{task.name}` uses it", task.loc) for task in region.tasks if timed.stream in task.arguments]
    return SimulationError(f"{tokens} left in `{timed.name}` when its region ends", region.loc, remedy, users)
