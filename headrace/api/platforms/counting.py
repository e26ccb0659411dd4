"""Counts the arithmetic of a run, after the event, from the inputs that it kept."""

from __future__ import annotations

from collections import Counter
from functools import cached_property
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

from headrace.backend_sim.simulator import Simulator
from headrace.errors import CompileError
from headrace.hardware.scheduler import schedule
from headrace.ir.effects import depends_on_timing
from headrace.passes.counting.arithmetic import Kind
from headrace.passes.counting.program import Counting
from headrace.passes.options import Options
from headrace.passes.pipeline import lower

if TYPE_CHECKING:
    from headrace.api.build import Build
    from headrace.api.snapshot import Snapshot
    from headrace.ir.nodes import Program

_COUNTERS: WeakKeyDictionary[Build, dict[frozenset[str], _Counter]] = WeakKeyDictionary()


def count_operations(build: Build, snapshot: Snapshot) -> tuple[Counter[Kind], bool]:
    """The operations of each kind, and whether they are exact."""
    known, unknown = _COUNTERS.setdefault(build, {}), snapshot.unknown()
    if unknown not in known:
        known[unknown] = _Counter(
            build.translation.program, Options(build.options.target, optimize=False), unknown
        )
    return known[unknown].count(snapshot)


class _Counter:
    def __init__(self, source: Program, options: Options, unknown: frozenset[str]) -> None:
        self._source, self._options, self._unknown = source, options, unknown
        self._counting = Counting(source, unknown)

    def count(self, snapshot: Snapshot) -> tuple[Counter[Kind], bool]:
        kinds = self._counting.kinds[self._source.top.name]
        if not kinds:
            return Counter(), True
        if loop := self._counting.unknown_loop:
            raise ValueError(
                f"the operations of {self._source.top.name} cannot be counted: the loop on line {loop.line} "
                f"depends on contents that the run does not have ({', '.join(sorted(self._unknown))}). "
                "An array is not kept if it is an hr.like(), or is large and has changed since the run began."
            )
        program, simulator = self._compiled
        inputs = snapshot.stand_ins(parameter.name for parameter in program.top.parameters)
        totals = simulator.run(inputs, timing=False)[0].results[-len(kinds) :]
        is_exact = self._counting.is_exact and not depends_on_timing(program)
        return +Counter(dict(zip(kinds, map(int, totals), strict=True))), is_exact

    @cached_property
    def _compiled(self) -> tuple[Program, Simulator]:
        try:
            program = lower(self._counting.program(), self._options)
        except CompileError:  # it left out a stream that orders two tasks' accesses to one array
            program = lower(Counting(self._source, self._unknown, keeps_all=True).program(), self._options)
        return program, Simulator(schedule(program, self._options.target))
