"""A run that knows its design."""

from __future__ import annotations

from typing import Any

import headrace as hr
from headrace.kernels.hosting import Joined
from headrace.kernels.stencil.designs import Design


class StencilRun(Joined):
    """`design` is what was built, and `model_cycles` what the latency model expects of it."""

    __slots__ = ("design", "model_cycles")

    def __init__(self, run: hr.Run, value: Any, design: Design, model_cycles: int) -> None:
        super().__init__([run], value)
        self.design, self.model_cycles = design, model_cycles
