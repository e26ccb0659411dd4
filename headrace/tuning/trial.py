"""One point's compilation and estimate, in any process. It gets IR, and needs none of the user's code."""

from __future__ import annotations

import dataclasses
import math
import os
import pickle
import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from headrace.api.build import Build
from headrace.api.run import Run
from headrace.errors import CompileError, DeadlockError, HeadraceError
from headrace.frontend.language import Like
from headrace.frontend.translation import Translation
from headrace.hardware.report import port_count
from headrace.hardware.roofs import least_memory_seconds
from headrace.passes.options import Options
from headrace.tuning.goal import RESOURCES
from headrace.tuning.table import Status

SLACK = 2.0  # times as slow as its rival, where a point is given up
_LIKE_AREA = 1.1


@dataclass(frozen=True)
class Job:
    translation: Translation
    options: Options
    depths: Mapping[str, int]
    inputs: Mapping[str, Any]  # a `Like` for each array whose contents stay at home
    limits: Mapping[str, float]
    rivals: tuple[tuple[float, float], ...]  # the area and the seconds of designs that work
    effort: float  # seconds of processor time that its estimate may take


@dataclass(frozen=True)
class Outcome:
    """All its fields are plain, for the journal."""

    status: Status
    note: str = ""
    used: Mapping[str, int] = field(default_factory=dict)  # resources and ports
    area: float | None = None
    worst_ii: int = 1
    misses_ii: bool = False  # one that a loop asks for
    cycles: int | None = None
    seconds: float | None = None  # of one that was not timed to its end, the least that they can be
    joules: float | None = None
    bank_use: float = 0.0  # the share of the time for which the busiest memory bank works
    steered_by: tuple[str, ...] = ()  # the arrays whose contents its timing depends on
    lacks_contents: bool = False  # of one of those, so it must be sent again
    effort: float = 0.0  # that it was allowed
    cost: float = 0.0  # seconds that the trial took


def try_pickled(job: bytes) -> Outcome:
    """The bytes keep an executor from looking into the job."""
    started = time.monotonic()
    outcome = try_job(pickle.loads(job))
    return dataclasses.replace(outcome, cost=time.monotonic() - started)


def try_job(job: Job) -> Outcome:
    found = Outcome(Status.OK)
    try:
        build = Build(job.translation, job.options, job.depths)
        found = _compiled(build, job.limits)
        return _timed(build, job, found) if found.status is Status.OK else found
    except Exception as error:
        return failed(error, found)


def failed(error: BaseException, found: Outcome | None = None) -> Outcome:
    status, note = Status.CRASHED, f"{type(error).__name__}: {error}"
    if isinstance(error, HeadraceError):
        kinds = {CompileError: Status.COMPILE_ERROR, DeadlockError: Status.DEADLOCK}
        status = kinds.get(type(error), Status.SIMULATION_ERROR)
        place = f"{os.path.basename(error.loc.file)}:{error.loc.line}: " if error.loc else ""
        note = place + error.cause
    return dataclasses.replace(found or Outcome(status), status=status, note=note)


def _compiled(build: Build, limits: Mapping[str, float]) -> Outcome:
    report = build.report
    used = {name: getattr(report.resources, name) for name in RESOURCES}
    area = max(count / max(getattr(report.available, name), 1) for name, count in used.items())
    used["ports"] = port_count(build.emitted.design)
    over = [
        f"{count:,} {name} of {int(limits[name]):,}" for name, count in used.items() if count > limits[name]
    ]
    over = over or list(report.exceeded)
    worst_ii = max((loop.ii or 1 for loop in report.loops), default=1)
    status, note = (Status.TOO_LARGE, f"needs {', '.join(over)}") if over else (Status.OK, "")
    return Outcome(status, note, used, area, worst_ii, bool(report.missed))


def patience(rivals: Iterable[tuple[float, float]], area: float) -> float:
    """The modelled seconds after which a design of this area is given up."""
    return SLACK * min((seconds for size, seconds in rivals if size <= _LIKE_AREA * area), default=math.inf)


def _timed(build: Build, job: Job, found: Outcome) -> Outcome:
    from headrace.backend_sim.running import GaveUp

    blanks = {name: each for name, each in job.inputs.items() if isinstance(each, Like)}
    inputs = dict(job.inputs) | {
        name: np.broadcast_to(np.zeros((), blank.dtype), blank.shape) for name, blank in blanks.items()
    }
    steering = tuple(name for name in build.simulator.steering() if isinstance(inputs.get(name), np.ndarray))
    found = dataclasses.replace(found, steered_by=steering, effort=job.effort)
    if any(name in blanks for name in steering):
        return dataclasses.replace(found, lacks_contents=True)
    hertz, area = build.report.clock_mhz * 1e6, found.area or 0
    try:
        timing = build.estimate(inputs, tuple(blanks), (patience(job.rivals, area) * hertz, job.effort))
    except GaveUp as stop:
        status = Status.SLOWER if stop.is_past_max_cycles else Status.UNFINISHED
        note = f"given up after {stop.cycle:,} cycles"
        return dataclasses.replace(found, status=status, note=note, seconds=stop.cycle / hertz)
    run = Run(None, timing, build, None)
    return dataclasses.replace(
        found,
        cycles=run.cycles,
        seconds=run.seconds,
        joules=run.energy.joules if run.energy else None,
        bank_use=_bank_use(run),
    )


def _bank_use(run: Run) -> float:
    traffic = {name: (use.bytes_read, use.bytes_written) for name, use in run.ports.items()}
    return least_memory_seconds(run._build.timed.design, traffic) / (run.seconds or 1)
