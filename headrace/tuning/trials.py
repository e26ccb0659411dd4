"""Starts trials and collects their outcomes, from the journal where it has them."""

from __future__ import annotations

import time
from collections import deque
from collections.abc import Callable, Hashable
from concurrent.futures import CancelledError, Future
from dataclasses import dataclass, field, replace

from headrace.api.build import Build
from headrace.errors import HeadraceError
from headrace.frontend.binding import Call
from headrace.frontend.schedules.schedule import Schedule
from headrace.tuning.goal import Figures
from headrace.tuning.journal import Journal
from headrace.tuning.problem import Problem
from headrace.tuning.table import Status
from headrace.tuning.trial import Outcome, failed, patience
from headrace.tuning.workers import Workers

_POLL_SECONDS = 0.2
_ROUNDING = 1.1  # since a run is given up at a whole cycle


@dataclass(eq=False)
class Trial:
    schedule: Schedule
    effort: float
    outcome: Outcome = field(default_factory=lambda: Outcome(Status.UNFINISHED, "the time ran out"))
    bound: tuple[Build, Call] | None = None
    digest: str = ""  # of its design, by which the journal knows it
    future: Future[Outcome] | None = None

    @property
    def works(self) -> bool:
        return self.outcome.status is Status.OK

    @property
    def figures(self) -> Figures:
        found = self.outcome
        return Figures(found.seconds or 0, found.joules or 0, found.area or 0, found.cycles or 0)


class Trials:
    """Outcomes are taken in the order of their starts, so that a search does not depend on who is quicker."""

    def __init__(
        self, problem: Problem, workers: Workers, journal: Journal, on_wait: Callable[[], None]
    ) -> None:
        self._problem, self._workers, self._journal, self._on_wait = problem, workers, journal, on_wait
        self._by_schedule: dict[Hashable, Trial] = {}
        self.open: deque[Trial] = deque()
        self.resumed = 0
        self._spoilt: dict[Hashable, str] = {}  # how the values differ, by the settings that change them

    @property
    def all(self) -> list[Trial]:
        return list(self._by_schedule.values())

    @property
    def working(self) -> list[Trial]:
        return [each for each in self._by_schedule.values() if each.works and each not in self.open]

    @property
    def spoilt_count(self) -> int:
        return len(self._spoilt)

    @property
    def at_once(self) -> int:
        return self._workers.count

    @property
    def is_full(self) -> bool:
        return len(self.open) >= self.at_once

    def find(self, schedule: Schedule) -> Trial | None:
        return self._by_schedule.get(schedule.key)

    def spoil(self, schedule: Schedule, note: str) -> None:
        """Its settings change the values, so no point that has them counts, as a winner or as a rival."""
        self._spoilt[schedule.plain.key] = note
        for trial in self.working:
            self._judge(trial)

    def _judge(self, trial: Trial) -> None:
        if trial.works and (note := self._spoilt.get(trial.schedule.plain.key)):
            trial.outcome = replace(trial.outcome, status=Status.WRONG, note=note)

    def forget_unrivalled(self) -> None:
        """Those that were given up for a rival that no longer counts may be started again."""
        self._by_schedule = {
            key: trial for key, trial in self._by_schedule.items() if not self._is_unrivalled(trial.outcome)
        }

    def _is_unrivalled(self, outcome: Outcome) -> bool:
        most = patience(self._rivals(), outcome.area or 0)
        return outcome.status is Status.SLOWER and most > _ROUNDING * (outcome.seconds or 0)

    def _rivals(self) -> tuple[tuple[float, float], ...]:
        return tuple((each.figures.area, each.figures.seconds) for each in self.working)

    def start(self, schedule: Schedule, effort: float) -> Trial:
        trial = self._by_schedule[schedule.key] = Trial(schedule, effort)
        self.open.append(trial)
        try:
            trial.bound = self._problem.bound(schedule)
        except (HeadraceError, TypeError, ValueError) as error:
            trial.outcome = (
                failed(error)
                if isinstance(error, HeadraceError)
                else Outcome(Status.COMPILE_ERROR, str(error))
            )
            return trial
        trial.digest = self._problem.design_digest(*trial.bound)
        for outcome, contents in self._journal.found(trial.digest):
            is_final = outcome.status is not Status.UNFINISHED or outcome.effort >= effort
            is_final &= not self._is_unrivalled(outcome)
            if is_final and self._problem.content_digests(trial.bound[1], contents) == contents:
                trial.outcome, self.resumed = outcome, self.resumed + 1
                return trial
        self._submit(trial)
        return trial

    def _submit(self, trial: Trial) -> None:
        assert trial.bound
        trial.future = self._workers.submit(self._problem.job(*trial.bound, self._rivals(), trial.effort))

    def collect(self, deadline: float) -> Trial | None:
        """The oldest open trial, once it has ended, or None at the deadline."""
        trial = self.open[0]
        while trial.future:
            try:
                outcome = trial.future.result(max(min(_POLL_SECONDS, deadline - time.monotonic()), 0))
            except TimeoutError:
                self._on_wait()
                if time.monotonic() >= deadline:
                    return None
            except (Exception, CancelledError) as error:
                trial.outcome, trial.future = failed(error), None
            else:
                self._settle(trial, outcome)
        self._judge(trial)
        self._on_wait()
        return self.open.popleft()

    def _settle(self, trial: Trial, outcome: Outcome) -> None:
        assert trial.bound
        _, call = trial.bound
        self._problem.steering.update(name for name in outcome.steered_by if name not in call.absent)
        absent = [name for name in outcome.steered_by if name in call.absent]
        if outcome.lacks_contents and not absent:
            self._submit(trial)
            return
        if absent:
            note = f"the contents of `{absent[0]}` steer its timing: pass an array, and not hr.like()"
            outcome = Outcome(Status.SIMULATION_ERROR, note)
        trial.outcome, trial.future = outcome, None
        if outcome.status is not Status.CRASHED and not absent:
            contents = self._problem.content_digests(call, outcome.steered_by)
            self._journal.keep(trial.digest, outcome, contents)

    def drop_open(self) -> None:
        """At a deadline. Those that have ended meanwhile still count."""
        while self.open:
            if not self.collect(0):
                self.open.popleft().future = None
        self._workers.close()
