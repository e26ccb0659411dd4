"""What a command prints, and the code that it exits with."""

from __future__ import annotations

import enum
import json
import math
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from typing import Any

import numpy as np

from headrace.api.frames import is_refusal
from headrace.errors import CompileError, DeadlockError, SimulationError, ToolError
from headrace.frontend.fixed.scalars import FixedNumber


class Exit(enum.IntEnum):
    WRONG_RESULT = 1
    BAD_INPUT = 2
    COMPILE_ERROR = 3
    SIMULATION_ERROR = 4
    DEADLOCK = 5
    TOOL_ERROR = 6


_CODES: dict[type[Exception], Exit] = {
    CompileError: Exit.COMPILE_ERROR,
    DeadlockError: Exit.DEADLOCK,
    SimulationError: Exit.SIMULATION_ERROR,
    ToolError: Exit.TOOL_ERROR,
    TypeError: Exit.BAD_INPUT,
    ValueError: Exit.BAD_INPUT,
    OSError: Exit.BAD_INPUT,
    MemoryError: Exit.BAD_INPUT,
}


@contextmanager
def explained(quiet: bool = False) -> Iterator[None]:
    """Turns refusals into a message and an exit code. `quiet` sends the user's own prints to stderr."""
    try:
        with redirect_stdout(sys.stderr if quiet else sys.stdout), warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: print(f"warning: {message}", file=sys.stderr)
            yield
    except BrokenPipeError:
        raise  # the reader has gone, and Typer ends quietly
    except tuple(_CODES) as error:
        if isinstance(error, TypeError | ValueError) and not is_refusal(error):
            raise
        print(f"error: {_text(error)}", file=sys.stderr)
        sys.exit(next(code for kind, code in _CODES.items() if isinstance(error, kind)))


def _text(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    return str(error) or "out of memory"


def show(result: Any, as_json: bool) -> None:
    """For JSON, the result is a dict or has `as_dict`."""
    if as_json:
        plain = _plain(result if isinstance(result, dict) else result.as_dict())
        result = json.dumps(plain, indent=2, allow_nan=False)
    print(result)


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return _plain(value.tolist())
    if isinstance(value, FixedNumber):
        return _plain(value.item())
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, complex):
        return _plain({"real": value.real, "imag": value.imag})
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)  # JSON has no such number
    return value
