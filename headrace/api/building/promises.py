"""Checks `independent` and `distance` on a call's arguments, where the compiler cannot prove them."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from headrace.backend_sim.simulator import Simulator
from headrace.hardware.scheduler import schedule
from headrace.passes.options import Options
from headrace.passes.pipeline import lower
from headrace.passes.promise_checks import doubts, with_checks
from headrace.passes.widths import power_above

if TYPE_CHECKING:
    from headrace.ir.host import Inputs
    from headrace.ir.nodes import Program

_LEAST_CAPACITY = 1 << 16  # so that small calls share one compilation


class PromiseChecker:
    def __init__(self, program: Program, options: Options) -> None:
        self._options = Options(options.target, optimize=False)
        self._program = lower(program, self._options, "promises")
        self._doubts = doubts(self._program)
        self._capacity = 0
        self._simulator: Simulator | None = None

    @property
    def is_needed(self) -> bool:
        return bool(self._doubts)

    def check(self, inputs: Inputs) -> None:
        """Changes the arrays of `inputs` as the kernel does. A broken promise is a `SimulationError`."""
        largest = max(map(np.size, inputs.values()), default=0)
        if self._simulator is None or largest > self._capacity:
            capacity = max(power_above(largest), _LEAST_CAPACITY)
            checked = lower(with_checks(self._program, self._doubts, capacity), self._options)
            self._simulator, self._capacity = Simulator(schedule(checked, self._options.target)), capacity
        self._simulator.run(inputs, timing=False)
