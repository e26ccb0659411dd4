"""The entry point: checks its arguments, searches, checks the winner, and makes the table."""

from __future__ import annotations

import contextlib
import dataclasses
import os
import time
from collections.abc import Mapping, Sequence
from functools import partial
from numbers import Real
from pathlib import Path
from typing import Any

from headrace import cache
from headrace.api.display import duration
from headrace.api.frames import entry_point, warn
from headrace.api.kernel import Kernel
from headrace.frontend.arguments import ordered
from headrace.frontend.markers import whole_number
from headrace.tuning.checking import Verdict, check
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
    goal = Goal.create(objective, budget)
    problem = Problem(kernel, ordered(kernel, args, kwargs), space, goal, seed)
    pool, kept = Workers(executor, workers), _journal(problem, journal)
    with progress_bar(kernel.function.__name__, seconds, progress) as show:
        trials = Trials(problem, pool, kept, lambda: show(_news(search, trials)))
        while True:  # a search that followed settings which prove wrong goes on without them
            search, spoilt = Search(problem, trials, seed, bool(annotate), deadline), trials.spoilt_count
            with contextlib.closing(pool):
                search.run()
            show("checking the winner")
            winner, verdict = _checked_winner(problem, trials, search.ranked(), seed)
            was_misled = trials.spoilt_count > spoilt
            if not was_misled or time.monotonic() >= deadline:
                break
            trials.forget_unrivalled()
    if winner and not verdict.inputs:
        warn("the winner's values were NOT checked: pass arrays in place of hr.like()", UserWarning)
    kept.finish()
    table = Table(with_front(_point(problem, trial, trial is winner) for trial in trials.all))
    won = (winner.schedule, verdict.kernel) if winner and verdict.kernel else None
    return Tuning(
        problem, table, won, verdict.inputs, not (search.is_cut_short or was_misled), trials.resumed
    )


def _checked_seconds(seconds: Any) -> float:
    if isinstance(seconds, bool) or not isinstance(seconds, Real) or not 0 < float(seconds) < 1e9:
        raise ValueError(f"seconds must be the time that the search may take, not {seconds!r}")
    return float(seconds)


def _journal(problem: Problem, path: str | os.PathLike[str] | None) -> Journal:
    if path is not None:
        return Journal(Path(path), is_kept=True)
    name = problem.design_digest(*problem.original._bind(problem.values, {}))
    return Journal(cache.directory() / "searches" / name, is_kept=False)


def _news(search: Search, trials: Trials) -> str:
    best = next(iter(search.ranked()), None)
    return f"{len(trials.all)} points" + (f", best {duration(best.figures.seconds)}" if best else "")


def _checked_winner(
    problem: Problem, trials: Trials, ranked: list[Trial], seed: int
) -> tuple[Trial | None, Verdict]:
    """The first that gives the original's values. A setting that changes them rules out all that have it."""
    for trial in (each for each in ranked if each.works and problem.goal.excess(each.figures) <= 1):
        schedule, work = trial.schedule, (trial.outcome.cycles or 0) * lanes_of(trial.schedule)
        checked = partial(check, problem.original, problem.values, work, seed)
        verdict = checked(problem.configured(schedule))
        if not verdict.fault:
            return trial, verdict
        note = " ".join(verdict.fault.split())
        trial.outcome = dataclasses.replace(trial.outcome, status=Status.WRONG, note=note)
        if schedule.settings and checked(problem.configured(schedule.plain)).fault:
            trials.spoil(schedule, note)
        else:
            cause = f"this schedule changes the values, so it was set aside:\n{problem.text(schedule)}"
            warn(f"{cause}\n{verdict.fault}", UserWarning)
    return None, Verdict("")


def _point(problem: Problem, trial: Trial, is_best: bool) -> Point:
    outcome = trial.outcome
    seconds = outcome.seconds if outcome.cycles else None
    figures: dict[str, Any] = {**outcome.used, "best": is_best, "note": outcome.note}
    text = problem.text(trial.schedule).replace("\n", "; ")
    return Point(text, outcome.status, outcome.cycles, seconds, outcome.joules, outcome.area, **figures)
