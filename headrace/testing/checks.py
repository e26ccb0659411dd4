"""Checks of the arguments that the assertions share."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from headrace.api.kernel import Kernel
from headrace.api.report import Report
from headrace.api.run import Run


def checked_kernel(kernel: Any) -> Kernel:
    if not isinstance(kernel, Kernel):
        raise TypeError(f"expected a kernel made by hr.kernel, not {type(kernel).__name__}")
    return kernel


def run_of(subject: Kernel | Run, args: Sequence[Any]) -> Run:
    """An estimate has the cycles of a simulation, changes no argument, and takes `hr.like`."""
    if not isinstance(subject, Run):
        return checked_kernel(subject).estimate(*args)
    _refuse_arguments(args, "run")
    if subject.cycles is None:
        raise ValueError("this run has no cycles, since it was made with timing=False")
    return subject


def report_of(subject: Kernel | Run | Report, args: Sequence[Any]) -> Report:
    if not isinstance(subject, Run | Report):
        return checked_kernel(subject).report(*args)
    _refuse_arguments(args, "run or report")
    return subject.report if isinstance(subject, Run) else subject


def _refuse_arguments(args: Sequence[Any], what: str) -> None:
    if args:
        raise TypeError(f"arguments go with a kernel, and not with a {what}. Give limits by keyword.")
