"""Headrace: a Python-to-hardware dataflow compiler.

PYTEST_DONT_REWRITE, or pytest would warn when it starts in a process that has imported this package.
"""

import importlib
from typing import TYPE_CHECKING

from headrace.api.kernel import Kernel, kernel, size_fifos
from headrace.api.report import Report
from headrace.api.run import Run
from headrace.errors import (
    CompileError,
    DeadlockError,
    HeadraceError,
    ScheduleWarning,
    SimulationError,
    ToolError,
)
from headrace.frontend.fifo import Stream
from headrace.frontend.fixed.scalars import Fixed, Int, UFixed, UInt
from headrace.frontend.language import bits, dataflow, die, empty, like, loop, range, scratch, stream, zeros
from headrace.frontend.markers import axi, block, complete, cyclic, ram
from headrace.frontend.tokens import bitcast
from headrace.frontend.types import Ports, c64, c128, f16, f32, f64, i8, i16, i32, i64, u8, u16, u32, u64
from headrace.frontend.types import bool_ as bool
from headrace.hardware.target import Device

_LOADED_ON_USE = {"rank_devices": "headrace.api.platforms.devices", "tune": "headrace.tuning"}

if TYPE_CHECKING:
    from headrace.api.platforms.devices import rank_devices
    from headrace.tuning import tune
else:

    def __getattr__(name: str) -> object:
        if name not in _LOADED_ON_USE:
            raise AttributeError(f"module 'headrace' has no attribute {name!r}")
        return getattr(importlib.import_module(_LOADED_ON_USE[name]), name)

    def __dir__() -> list[str]:
        return [*globals(), *_LOADED_ON_USE]


__all__ = [
    "CompileError",
    "DeadlockError",
    "Device",
    "Fixed",
    "HeadraceError",
    "Int",
    "Kernel",
    "Ports",
    "Report",
    "Run",
    "ScheduleWarning",
    "SimulationError",
    "Stream",
    "ToolError",
    "UFixed",
    "UInt",
    "axi",
    "bitcast",
    "bits",
    "block",
    "bool",
    "c64",
    "c128",
    "complete",
    "cyclic",
    "dataflow",
    "die",
    "empty",
    "f16",
    "f32",
    "f64",
    "i8",
    "i16",
    "i32",
    "i64",
    "kernel",
    "like",
    "loop",
    "ram",
    "range",
    "rank_devices",
    "scratch",
    "size_fifos",
    "stream",
    "tune",
    "u8",
    "u16",
    "u32",
    "u64",
    "zeros",
]
