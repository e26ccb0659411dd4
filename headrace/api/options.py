"""Checks the options of `hr.kernel`."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from pathlib import Path
from types import FunctionType
from typing import Any

import numpy as np

from headrace.frontend.schedules.schedule import Schedule
from headrace.frontend.schedules.values import Named, meaning
from headrace.hardware.target import Target
from headrace.passes.options import Options

_OF_THE_TARGET = ("device", "clock_mhz", "memory", "bind")
_SWITCHES = ("reassociate", "optimize")
OPTION_NAMES = (*_OF_THE_TARGET, *_SWITCHES, "schedule")


def checked_options(given: Mapping[str, Any]) -> Options:
    for name, value in given.items():
        if name not in OPTION_NAMES:
            raise TypeError(f"hr.kernel has no option {name!r}. It has {', '.join(OPTION_NAMES)}.")
        if name in _SWITCHES and not isinstance(value, bool | np.bool_):
            raise TypeError(f"{name} must be True or False, not {value!r}")
    target = Target.create(**{name: given[name] for name in _OF_THE_TARGET if name in given})
    switches: dict[str, Any] = {name: bool(given[name]) for name in _SWITCHES if name in given}
    return Options(target, **switches)


def checked_schedule(given: Any) -> Schedule:
    if isinstance(given, Schedule) or given is None:
        return given or Schedule()
    if not isinstance(given, str | os.PathLike):
        raise TypeError(f"schedule must be a schedule's text, or the Path of its file, not {given!r}")
    if isinstance(given, str) and re.fullmatch(r"[^\s#;]+", given):
        raise ValueError(f"{given!r} is no schedule's text. To read a file, pass its pathlib.Path")
    from headrace.frontend.schedules.parsing import parse

    try:
        return parse(given if isinstance(given, str) else Path(given).read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError as error:
        raise ValueError(f"the schedule {os.fspath(given)} is not UTF-8 text: {error}") from None


def resolved(name: str, value: Any, function: FunctionType) -> Any:
    """The value of a schedule's setting."""
    if value is ...:
        raise ValueError(f"the schedule's text cannot hold the value of `{name}`: pass {name}= beside it")
    if not isinstance(value, Named):
        return value
    try:
        return meaning(value, function.__globals__)
    except LookupError:
        raise ValueError(
            f"the schedule sets `{name}` to `{value.text}`, which is no number, no number type and no global "
            f"of the kernel's module. Quote it if it is text, or pass {name}= beside the schedule"
        ) from None
