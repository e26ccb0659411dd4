"""One kernel compiled for one list of argument types. Each stage is imported and run when first needed."""

from __future__ import annotations

import os
from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from headrace.api.frames import warn
from headrace.api.report import Report
from headrace.errors import ScheduleWarning
from headrace.passes.remarks import Remarks

if TYPE_CHECKING:
    from headrace.api.building.promises import PromiseChecker
    from headrace.backend_sim.results import Timing
    from headrace.backend_sim.simulator import Simulator
    from headrace.frontend.translation import Translation
    from headrace.hardware.schedule import Design
    from headrace.ir.host import Inputs, Outputs
    from headrace.ir.nodes import Program
    from headrace.passes.options import Options


class Build:
    def __init__(self, translation: Translation, options: Options, depths: Mapping[str, int]) -> None:
        self.translation, self._depths = translation, depths
        scratch = tuple(each.array.name for each in translation.scratch)
        self.options = replace(options, scratch=scratch, remarks=Remarks())

    def lowered(self, stop_after: str | None = None) -> Program:
        from headrace.passes.pipeline import lower

        return lower(self.translation.program, self.options, stop_after)

    @property
    def design(self) -> Design:
        return self._scheduled[0]

    @property
    def report(self) -> Report:
        """Of the C++, rings included."""
        return self.emitted._scheduled[1]

    @cached_property
    def _scheduled(self) -> tuple[Design, Report]:
        from headrace.api.building.depths import set_depths
        from headrace.hardware.report import report
        from headrace.hardware.scheduler import schedule

        design = schedule(self.lowered(), self.options.target)
        if self._depths:
            set_depths(design, self._depths, knows_all=not self.options.ring_depths)
        figures = Report(**vars(report(design)), remarks=tuple(self.options.remarks))
        for text in figures.missed if self.options.warns else ():
            warn(text, ScheduleWarning)
        return design, figures

    @cached_property
    def emitted(self) -> Build:
        """The build behind the C++. It differs only in that off-chip streams are rings."""
        from headrace.api.building.off_chip import off_chip_streams

        streams = off_chip_streams(self.design)
        depths = tuple(sorted((stream.name, launch.depths[stream]) for launch, stream in streams))
        return (
            Build(self.translation, replace(self.options, ring_depths=depths), self._depths)
            if depths
            else self
        )

    @cached_property
    def timed(self) -> Build:
        """The build whose cycles are given: `emitted`, unless slow FIFOs can stand in for its rings."""
        from headrace.api.building.off_chip import add_ring_latency, fifos_stand_in

        if self.emitted is self or not fifos_stand_in(self.design, self.emitted.design, self.rings()):
            return self.emitted
        add_ring_latency(self.design)
        return self

    def rings(self) -> Inputs:
        """The memory of the off-chip streams of `emitted`, which no argument supplies."""
        from headrace.ir.graph import buffer_name
        from headrace.ir.nodes import Array

        given = {symbol.name for symbol in self.translation.program.top.parameters}
        ports = (symbol for symbol in self.emitted.design.program.top.parameters if isinstance(symbol, Array))
        rings = (port for port in ports if port.name not in given and buffer_name(port) == port.name)
        return {ring.name: np.zeros(ring.fixed_shape, ring.element.dtype) for ring in rings}

    @cached_property
    def simulator(self) -> Simulator:
        _ = self.timed  # which settles the design. A kernel that is refused never waits for LLVM to load
        from headrace.backend_sim.simulator import Simulator

        return Simulator(self.design)

    def estimate(
        self, inputs: Inputs, absent: Collection[str] = (), limits: tuple[float, float] | None = None
    ) -> Timing:
        timing = self.simulator.estimate(inputs, absent, limits)  # which explains any deadlock
        return timing if self.timed is self else self.timed.estimate(inputs | self.rings(), absent, limits)

    def simulate(self, inputs: Inputs, timing: bool, max_cycles: int | None) -> tuple[Outputs, Timing | None]:
        """As `run`, but the cycles are those of `timed`."""
        if self.timed is self or not timing:
            return self.run(inputs, timing, max_cycles)
        before = self.disposable(inputs) | self.rings()
        outputs = self.run(inputs, timing, max_cycles)[0]
        times = self.timed.estimate(before)
        if max_cycles is not None and times.cycles > max_cycles:
            self.timed.simulator.run(before, timing, max_cycles)  # which says where it stood then
        return outputs, times

    def run(
        self, inputs: Inputs, timing: bool = True, max_cycles: int | None = None
    ) -> tuple[Outputs, Timing | None]:
        """Simulates, and checks the promises of loops on these inputs."""
        simulator, checker = self.simulator, self._checker
        if checker is None:
            return simulator.run(inputs, timing, max_cycles)
        copies = self.disposable(inputs)
        if max_cycles is None:  # a broken promise is the cause of whatever else would go wrong
            checker.check(copies)
            return simulator.run(inputs, timing)
        outcome = simulator.run(inputs, timing, max_cycles)  # only now is the kernel known to end
        checker.check(copies)
        return outcome

    @cached_property
    def _checker(self) -> PromiseChecker | None:
        from headrace.api.building.promises import PromiseChecker
        from headrace.passes.promises import promised_loops

        if not any(map(promised_loops, self.translation.program.functions)):
            return None
        checker = PromiseChecker(self.translation.program, self.options)
        return checker if checker.is_needed else None

    @cached_property
    def may_deadlock(self) -> bool:
        """Whether the user declared streams. Those that passes make are deep enough."""
        from headrace.ir.effects import regions

        functions = self.translation.program.functions
        return any(region.streams for function in functions for region in regions(function))

    @cached_property
    def read_arrays(self) -> frozenset[str]:
        """The arguments whose contents the kernel may read."""
        from headrace.ir.effects import effects

        program = self.translation.program
        return frozenset(effects(program, program.top).reads)

    def disposable(self, inputs: Inputs) -> Inputs:
        """`inputs`, with a copy of each array that a run would change."""
        written = self.translation.written
        return {name: np.copy(value) if name in written else value for name, value in inputs.items()}

    def emit(
        self, directory: str | os.PathLike[str], inputs: Inputs | None, force: bool, runs: bool = True
    ) -> Path:
        """Unless it `runs`, the inputs give only their sizes, and there is no testbench."""
        from headrace.backend_hls.project import Sample, emit

        if not isinstance(force, bool):
            raise TypeError("force must be True or False. Pass a kernel's own `force` by position.")
        design, rings = self.emitted.design, self.rings()
        sample = Sample.of(self.translation, inputs or {}, rings)
        if inputs is None or not runs:
            return emit(design, Path(directory), None, None, sample, force)
        after = self.disposable(inputs)
        outputs = self.run(after)[0]
        if rings:  # no deadlock is left to find, and the testbench checks what the rings hold too
            after = self.disposable(inputs) | self.rings()
            outputs = self.emitted.simulator.run(after, True, None)[0]
        return emit(design, Path(directory), inputs | rings, (outputs, after), sample, force)
