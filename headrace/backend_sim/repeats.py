"""Times once what the kernel does again and again, such as the iterations of a time-step loop.

If the same scalars steer a part, and the memory is in the same state, it takes the same time. `repeatable`
finds those parts. The kernel's code stops before and after each, while this module asks it to.
"""

from __future__ import annotations

import ctypes
from collections import Counter
from dataclasses import dataclass
from functools import cached_property

from headrace.backend_sim.layout.model import Model
from headrace.backend_sim.state import BANK_TICKS, LONG_AGO, NEVER, Bank, Channel, Queue, Site
from headrace.ir.nodes import Var

LEAST_VISITS = 50_000  # of the engine to a task, in a part. A cheaper one would not repay the two stops.
_KEPT = 64
_CREDIT_CYCLES = 16  # beyond its latency and a burst, after which a write no longer holds back another

_Backlog = tuple[tuple[int, ...], ...]
"""For each channel, its bank's queue and the ends of its last write bursts, counted from now."""


@dataclass(frozen=True, eq=False)
class _State:
    cycle: int
    totals: list[int]
    backlog: _Backlog
    outputs: dict[int, bytes]  # by address


class Repeats:
    """Unless the run `needs_values`, a part that has been timed is left out altogether."""

    def __init__(self, model: Model, needs_values: bool) -> None:
        self._model, self._needs_values = model, needs_values
        self._top = model.processes[model.flattened.top]
        self._parts = list(model.flattened.repeated.values())
        self._part = self._parts[0]  # the one that is under way
        self._known: dict[tuple[object, ...], _State] = {}  # what each part adds, and leaves behind
        self._timing: tuple[tuple[object, ...], _State] | None = None
        self._skipping: tuple[_State, int] | None = None
        self._skips: Counter[_State] = Counter()

    def watch(self) -> None:
        """Asks for the stops if parts have been costly so far."""
        top, machine = self._top, self._model.machine
        if top.stops and not (self._timing or self._skipping) and top.stops_passed >= top.stops:
            timed = (top.stops + 1) // 2 - self._skips.total()
            is_costly = machine.now * machine.process_count >= LEAST_VISITS * timed
            top.stops_passed = top.stops if is_costly else NEVER

    def release(self) -> None:
        """Ends the stops, and adds the skipped parts to the statistics."""
        self._top.stops_passed = NEVER
        for times, change in self.skipped():
            for total, added in zip(self._totals, change, strict=True):
                total.value += times * added

    def skipped(self) -> list[tuple[int, list[int]]]:
        """How often each kind of part was skipped, and what `release` will add to the totals for one."""
        return [(times, change.totals) for change, times in self._skips.items()]

    def pass_stop(self) -> bool:
        """Lets a stuck run go on, if the kernel stands at a stop. The engine has then caught up with it."""
        top = self._top
        if top.stops <= top.stops_passed:
            return False
        if top.stops % 2:
            self._before(top.detail)
        else:
            self._after()
        top.stops_passed = top.stops
        return True

    def _before(self, number: int) -> None:
        top, self._part = self._top, self._parts[number]
        if not self._is_at_rest():
            return
        key = (number, self._backlog(), *self._values(self._part.inputs).values())
        if key in self._known:
            self._skipping = self._known[key], top.open_delay
            self._model.machine.timed, top.skips = 0, not self._needs_values
        else:
            self._timing = key, self._state()

    def _after(self) -> None:
        top, machine = self._top, self._model.machine
        if self._skipping:
            change, top.open_delay = self._skipping
            machine.timed, top.skips = 1, 0
            self._apply(change)
        elif self._timing and self._is_at_rest():
            (key, old), new = self._timing, self._state()
            added = [after - before for before, after in zip(old.totals, new.totals, strict=True)]
            self._known = dict([*self._known.items()][-_KEPT:])
            self._known[key] = _State(new.cycle - old.cycle, added, new.backlog, new.outputs)
        self._timing = self._skipping = None

    def _places(self, variables: tuple[Var, ...]) -> list[tuple[int, int]]:
        """Their addresses and sizes."""
        offsets = self._model.compiled.code[self._model.flattened.top].layout.offsets
        return [(self._top.frame + offsets[each], each.type.bytes) for each in variables if each in offsets]

    def _values(self, variables: tuple[Var, ...]) -> dict[int, bytes]:
        return {place: ctypes.string_at(place, size) for place, size in self._places(variables)}

    def _is_at_rest(self) -> bool:
        top, channels = self._top, self._model.wiring.channels.values()
        queues = (Queue.from_address(at) for each in channels for at in (each.requests, each.flight))
        return top.last_busy < top.slot and all(queue.head == queue.tail for queue in queues)

    @cached_property
    def _totals(self) -> list[ctypes.c_int64]:
        return [ctypes.c_int64.from_address(place) for place in self._model.wiring.totals()]

    def _state(self) -> _State:
        now = self._model.machine.now
        for process in self._model.processes.values():
            if process.blocker:  # a wait is otherwise counted when it ends
                Site.from_address(process.blocker).stalled += now - process.due
                process.due = now
        totals = [total.value for total in self._totals]
        return _State(self._model.cycle, totals, self._backlog(), self._values(self._part.outputs))

    def _backlog(self) -> _Backlog:
        now, found = self._model.machine.now, []
        for channel in self._model.wiring.channels.values():
            queued = Bank.from_address(channel.bank).free - now * BANK_TICKS if channel.bank else 0
            oldest = now - channel.latency - channel.burst_beats - _CREDIT_CYCLES
            ends = (end.value - now if end.value > oldest else LONG_AGO for end in _burst_ends(channel))
            found.append((max(queued, 0), *ends))
        return tuple(found)

    def _apply(self, change: _State) -> None:
        """As in the engine's own jumps, `now` stands still and the cycles count as skipped."""
        model, now = self._model, self._model.machine.now
        model.machine.skipped += change.cycle
        for channel, (queued, *ends) in zip(model.wiring.channels.values(), change.backlog, strict=True):
            if channel.bank:
                Bank.from_address(channel.bank).free = now * BANK_TICKS + queued
            for end, ago in zip(_burst_ends(channel), ends, strict=True):
                end.value = now + ago
        for place, value in change.outputs.items():
            ctypes.memmove(place, value, len(value))
        model.forget_periods()
        self._skips[change] += 1


def _burst_ends(channel: Channel) -> list[ctypes.c_int64]:
    """When each of the last write bursts was out, oldest first."""
    bursts = range(channel.bursts, channel.bursts + channel.outstanding * channel.writes)
    size = ctypes.sizeof(ctypes.c_int64)
    return [ctypes.c_int64.from_address(channel.endings + size * (n % channel.outstanding)) for n in bursts]
