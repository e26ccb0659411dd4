"""What a baseline keeps of a run: plain values that no machine or directory changes."""

from __future__ import annotations

import dataclasses
import os
from collections.abc import Sequence
from typing import Any

import numpy as np

from headrace.api.run import Run
from headrace.testing.budgets import source_of

Record = dict[str, Any]

_COUNT_OR_NONE = (int, type(None))
_LOOP = {"function": str, "file": str, "line": int, "source": str, "ii": _COUNT_OR_NONE}
# A list stands for any number of its item, and the key `str` for any names.
_SHAPE = {
    "cycles": int,
    "target": str,
    "arguments": str,
    "loops": [{**_LOOP, "depth": _COUNT_OR_NONE}],
    "tasks": {str: {"busy": int, "starved": int, "blocked": int, "on_memory": int}},
    "streams": {str: {"depth": int, "peak": int, "tokens": int}},
}


def record(run: Run, args: Sequence[Any]) -> Record:
    report = run.report
    return {
        "cycles": run.cycles,
        "target": f"{report.device} at {report.clock_mhz:g} MHz",
        "arguments": ", ".join(map(_outline, args)),
        "loops": [
            {
                "function": loop.function,
                "file": os.path.basename(loop.file),
                "line": loop.line,
                "source": source_of(loop),
                "ii": loop.ii,
                "depth": loop.depth,
            }
            for loop in report.loops
        ],
        "tasks": {name: _counts(time) for name, time in run.tasks.items()},
        "streams": {name: _counts(use) for name, use in run.streams.items()},
    }


def fault(value: Any, where: str, shape: Any = _SHAPE) -> str | None:
    """Why a value that was read is not a record, or None."""
    if isinstance(shape, list) and isinstance(value, list):
        parts = [(item, f"{where}[{at}]", shape[0]) for at, item in enumerate(value)]
    elif isinstance(shape, dict) and isinstance(value, dict):
        fields = dict.fromkeys(value, shape[str]) if str in shape else shape
        if missing := [name for name in fields if name not in value]:
            return f'{where} has no "{missing[0]}"'
        parts = [(value[name], f"{where}.{name}", inner) for name, inner in fields.items()]
    elif isinstance(shape, list | dict) or not isinstance(value, shape) or isinstance(value, bool):
        return f"{where} cannot be {value!r:.40}"
    else:
        return f"{where} cannot be negative" if isinstance(value, int) and value < 0 else None
    return next(filter(None, (fault(*part) for part in parts)), None)


def _counts(figures: Any) -> dict[str, int]:
    return {field.name: int(getattr(figures, field.name)) for field in dataclasses.fields(figures)}


def _outline(value: Any) -> str:
    """The size of the job: shapes and whole numbers, and no contents."""
    if isinstance(value, tuple):
        return f"({', '.join(map(_outline, value))})"
    if isinstance(value, list):
        return f"list of {len(value)}"
    if shape := getattr(value, "shape", ()):
        return f"array{list(map(int, shape))}"
    return str(value) if isinstance(value, int | np.integer | np.bool_) else "number"
