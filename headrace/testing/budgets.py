"""Assertions that a kernel meets an II, a cycle count or a resource budget. All three are modelled."""

from __future__ import annotations

import dataclasses
import linecache
from collections.abc import Iterable
from typing import Any

from headrace.api.kernel import Kernel
from headrace.api.report import Report
from headrace.api.run import Run
from headrace.frontend.markers import checked_amount
from headrace.hardware.report import ASKS_FOR_NO_PIPELINE, LoopReport
from headrace.testing.checks import report_of, run_of

_MOST_LINES = 8


def assert_ii(
    subject: Kernel | Run | Report,
    /,
    *args: Any,
    at_most: int = 1,
    line: int | str | None = None,
    function: str | None = None,
) -> Report:
    """Every innermost loop is pipelined with an II of `at_most` or less.

    `line`, a number or a piece of the `for` line's text, and `function` choose among the loops.
    """
    __tracebackhide__ = True
    checked_amount(at_most, "at_most")
    if isinstance(line, bool) or not isinstance(line, int | str | None):
        raise TypeError(f"line must be a line's number or a piece of its text, not {line!r}")
    report = report_of(subject, args)
    chosen = [loop for loop in report.loops if _is_chosen(loop, line, function)]
    if not chosen:
        wanted = {"line": line, "function": function}
        choice = " and ".join(f"{name}={value!r}" for name, value in wanted.items() if value is not None)
        heading = f"{report.kernel} has no loop to check{choice and f' with {choice}'}."
        others = " Its loops in hardware are:" if report.loops else " None remains in hardware."
        raise AssertionError(listed(heading + others, map(_described, report.loops)))
    if slow := [loop for loop in chosen if loop.ii is None or loop.ii > at_most]:
        lines = (f"{_described(loop)}\n    {source_of(loop)}\n    {loop.limit}" for loop in slow)
        raise AssertionError(listed(f"{report.kernel} misses II={at_most}:", lines))
    return report


def assert_cycles(subject: Kernel | Run, /, *args: Any, at_most: float) -> Run:
    """The kernel takes `at_most` cycles or fewer on these arguments."""
    __tracebackhide__ = True
    limit = checked_amount(at_most, "at_most")
    run = run_of(subject, args)
    if (cycles := run.cycles or 0) > limit:
        raise AssertionError(
            f"{run.report.kernel} takes {cycles:,} cycles, {cycles - int(limit):,} more than the "
            f"{int(limit):,} allowed.\n{run.bottleneck}"
        )
    return run


def assert_resources(subject: Kernel | Run | Report, /, *args: Any, **budget: float) -> Report:
    """The kernel fits its device, and uses no more than each of `dsp`, `bram18`, `uram`, `lut` and `ff`."""
    __tracebackhide__ = True
    report = report_of(subject, args)
    used = dataclasses.asdict(report.resources)
    for name, limit in budget.items():
        if name not in used:
            raise TypeError(f"there is no resource {name!r}, only {', '.join(used)}")
        if checked_amount(limit, name) % 1 and limit < 1:
            raise ValueError(f"{name}={limit} is a count, not a share: multiply it by kernel.device.{name}")
    excess = [
        f"{name}: {used[name]:,} used, {used[name] - int(limit):,} more than the {int(limit):,} allowed"
        for name, limit in budget.items()
        if used[name] > limit
    ]
    excess += [f"it does not fit the {report.device}: {text}" for text in report.exceeded]
    if excess:
        raise AssertionError(listed(f"{report.kernel} is over its budget:", excess))
    return report


def source_of(loop: LoopReport) -> str:
    return linecache.getline(loop.file, loop.line).strip()


def ii_text(ii: int | None) -> str:
    return "no pipeline" if ii is None else f"II={ii}"


def listed(heading: str, lines: Iterable[str]) -> str:
    """The first few lines under a heading, so that a thousand tasks give a message that can be read."""
    distinct = list(dict.fromkeys(lines))
    rest = [f"and {len(distinct) - _MOST_LINES:,} more"] if len(distinct) > _MOST_LINES else []
    return "\n  ".join((heading, *distinct[:_MOST_LINES], *rest))


def _described(loop: LoopReport) -> str:
    return f"{loop.file}:{loop.line} in {loop.function} has {ii_text(loop.ii)}"


def _is_chosen(loop: LoopReport, line: int | str | None, function: str | None) -> bool:
    if function not in (None, loop.function):
        return False
    if line is None:
        return loop.pipelined or loop.limit == ASKS_FOR_NO_PIPELINE
    return line in source_of(loop) if isinstance(line, str) else line == loop.line
