"""The entry point: checks its arguments, searches, checks the winner, and makes the table."""

from __future__ import annotations

import contextlib
import dataclasses
import hashlib
import os
import random
import time
import warnings
from collections.abc import Mapping, Sequence
from numbers import Real
from pathlib import Path
from typing import Any

from headrace import cache
from headrace.api.display import duration
from headrace.api.frames import entry_point, warn
from headrace.api.kernel import Kernel
from headrace.errors import CompileError, ScheduleWarning
from headrace.frontend.arguments import ordered
from headrace.frontend.markers import whole_number
from headrace.frontend.schedules.schedule import Schedule
from headrace.tuning.checking import check
from headrace.tuning.goal import Goal
from headrace.tuning.journal import Journal
from headrace.tuning.knobs import lanes_of
from headrace.tuning.problem import Problem
from headrace.tuning.progress import progress_bar
from headrace.tuning.result import Tuning
from headrace.tuning.search import Search
from headrace.tuning.table import Point, Status, Table, with_front
from headrace.tuning.trials import Trial, Trials
from headrace.tuning.workers import Workers


@entry_point
def tune(
    kernel: Kernel,
    /,
    *args: Any,
    space: Mapping[str, Sequence[Any]] | None = None,
    objective: str = "time",
    budget: Mapping[str, float] | None = None,
    seconds: float = 50,
    seed: int = 0,
    annotate: bool = True,
    executor: Any = None,
    workers: int | None = None,
    journal: str | os.PathLike[str] | None = None,
    progress: bool | None = None,
    **kwargs: Any,
) -> Tuning:
    """Searches the kernel's loop annotations for the best design on these arguments, which it leaves alone.

    space: values to try for compile-time parameters or options, as in {"pes": [4, 8, 16]}.
    objective: "time", "energy" or "resources".
    budget: limits on lut, ff, dsp, bram18, uram and ports, as counts or as shares of the device, and on
        cycles, seconds and joules. A resource that it leaves out has `device.room`.
    seconds: the time budget of the search itself.
    seed: orders moves that promise the same, samples a large space, and fills an `hr.like`.
    annotate: False searches only `space`.
    executor: any of `concurrent.futures`, or a Dask client; the local cores by default.
    workers: how many points are tried at once.
    journal: a file that keeps every outcome, so that a later search goes on from it. Without one, the same
        call still resumes a search that was interrupted.
    progress: whether to show a bar; by default, in a terminal or a notebook.
    """
    deadline = time.monotonic() + _checked_seconds(seconds)
    if not isinstance(kernel, Kernel):
        raise TypeError(f"tune takes a kernel made by hr.kernel, not {kernel!r}")
    seed = whole_number(seed, "seed", 0, 1 << 63)
    goal = Goal.create(objective, budget, kernel._options.target)
    problem, pool = Problem(kernel, ordered(kernel, args, kwargs), space, goal), Workers(executor, workers)
    original = _original(problem, seed)
    kept = _journal(problem, original, journal)
    with progress_bar(kernel.function.__name__, seconds, progress) as show:
        with contextlib.closing(pool):
            trials = Trials(problem, pool, kept, lambda: show(_news(search, trials)))
            search = Search(problem, trials, seed, bool(annotate), deadline)
            search.run()
        show("checking the winner")
        winner, best, checked_on = _checked_winner(problem, search.ranked(), original, seed)
    kept.finish()
    table = Table(with_front(_point(trial, trial is winner) for trial in trials.all))
    won = (winner.schedule, best) if winner and best else None
    return Tuning(problem, table, won, checked_on, not search.is_cut_short, trials.resumed)


def _checked_seconds(seconds: Any) -> float:
    if isinstance(seconds, bool) or not isinstance(seconds, Real) or not 0 < float(seconds) < 1e9:
        raise ValueError(f"seconds must be the time that the search may take, not {seconds!r}")
    return float(seconds)


def _original(problem: Problem, seed: int) -> Kernel:
    """The kernel as given, or if that cannot be translated, with the first settings that can."""
    try:
        problem.kernel._bind(problem.values, {})
    except CompileError:
        for start in problem.starts(random.Random(seed)) if problem.space else ():
            with contextlib.suppress(CompileError):
                problem.bound(start)
                return problem.configured(start)
        raise
    return problem.kernel


def _journal(problem: Problem, original: Kernel, path: str | os.PathLike[str] | None) -> Journal:
    if path is not None:
        return Journal(Path(path), is_kept=True)
    name = hashlib.sha256(problem.design_digest(*original._bind(problem.values, {})).encode()).hexdigest()
    return Journal(cache.directory() / "searches" / name, is_kept=False)


def _news(search: Search, trials: Trials) -> str:
    best = next(iter(search.ranked()), None)
    return f"{len(trials.all)} points" + (f", best {duration(best.figures.seconds)}" if best else "")


def _checked_winner(
    problem: Problem, ranked: list[Trial], original: Kernel, seed: int
) -> tuple[Trial | None, Kernel | None, str]:
    """The first that gives the original's values. A setting that changes them rules out all that have it."""
    spoilt: dict[str, str] = {}
    for trial in (each for each in ranked if problem.goal.excess(each.figures) <= 1):
        kernel, plain = problem.configured(trial.schedule), Schedule(settings=trial.schedule.settings)
        work, settings = (trial.outcome.cycles or 0) * lanes_of(trial.schedule), repr(plain.settings)
        if settings not in spoilt:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", ScheduleWarning)
                inputs, fault = check(kernel, original, problem.values, work, seed)
                if not fault:
                    return trial, kernel, inputs
                if (
                    plain.settings
                    and check(problem.configured(plain), original, problem.values, work, seed).fault
                ):
                    spoilt[settings] = fault
        if settings not in spoilt:
            warn(
                f"this schedule changes the values, so it was set aside:\n{trial.schedule}\n{fault}",
                UserWarning,
            )
        note = " ".join(spoilt.get(settings, fault or "").split())
        trial.outcome = dataclasses.replace(trial.outcome, status=Status.WRONG, note=note)
    return None, None, ""


def _point(trial: Trial, is_best: bool) -> Point:
    outcome = trial.outcome
    seconds = outcome.seconds if outcome.cycles else None
    figures: dict[str, Any] = {**outcome.used, "best": is_best, "note": outcome.note}
    text = str(trial.schedule).replace("\n", "; ")
    return Point(text, outcome.status, outcome.cycles, seconds, outcome.joules, outcome.area, **figures)
