"""A best-first search. The next trial is the move, from any point so far, of which most is hoped."""

from __future__ import annotations

import dataclasses
import math
import random
import time
from collections import Counter
from collections.abc import Hashable, Iterable
from typing import NamedTuple

from headrace.frontend.schedules.schedule import Schedule
from headrace.tuning.goal import Figures
from headrace.tuning.knobs import knobs_of
from headrace.tuning.moves import Move, Neighbours, other_settings
from headrace.tuning.problem import Problem
from headrace.tuning.table import Status
from headrace.tuning.trials import Trial, Trials

AS_GOOD = 1.01  # times the best score
_EFFORT = 1.5  # that an estimate may take at first: about that many seconds, but counted and not timed
_DOUBT = 0.3  # the power to which each disappointment raises a hope
_ENDLESS = Figures(1e5, 1e5, 1.0)


class _Candidate(NamedTuple):
    move: Move
    origin: Trial
    lot: float  # breaks ties


class Search:
    def __init__(self, problem: Problem, trials: Trials, seed: int, annotates: bool) -> None:
        self._problem, self._goal, self._trials = problem, problem.goal, trials
        self._chance, self._annotates, self._effort = random.Random(seed), annotates, _EFFORT
        self._candidates: list[_Candidate] = []
        self._made_by: dict[Trial, _Candidate] = {}
        self._hoped: dict[Trial, Figures] = {}
        self._doubts: Counter[Hashable] = Counter()
        self.is_cut_short = False

    def ranked(self) -> list[Trial]:
        """Those that work, the winner first. Among nearly equal ones, it has the fewest bounds and least area."""
        scores = {each: self._goal.score(each.figures) for each in self._trials.all.values() if each.works}
        enough = AS_GOOD * min(scores.values(), default=0)
        return sorted(
            scores,
            key=lambda each: (
                max(scores[each], enough),
                len(each.schedule.bounds),
                round(math.log(each.figures.area or 1e-9) * 20),
                sum(map(len, each.schedule.loops.values())),
                scores[each],
            ),
        )

    def run(self, deadline: float) -> None:
        """Leaves a part of the time for checking the winner."""
        self._deadline, self._span = deadline, deadline - time.monotonic()
        starts = self._problem.starts(self._chance)
        firsts = self._try_all(starts, self._exploring_until)
        if self._annotates:
            self._expand_starts(firsts)
        elif len(starts) < math.prod(map(len, self._problem.space.values())):
            for trial in firsts:
                self._expand(trial)
        self._explore()
        self._finish_rivals()
        self._simplify()

    def _expand_starts(self, firsts: list[Trial]) -> None:
        """Bounds let passes make buffers, so the search goes on with them unless they do harm."""
        bounds = {size: most for group in self._problem.bounds for size, most in group.items()}
        for trial in firsts:
            self._expand(trial, {**trial.schedule.bounds, **bounds})

    def _exploring_until(self) -> float:
        best = next(iter(self.ranked()), None)
        cost = best.outcome.cost if best else 0.0
        return self._checking_from() - min(cost * (2 + len(self._problem.bounds) / 2), 0.25 * self._span)

    def _checking_from(self) -> float:
        best = next(iter(self.ranked()), None)
        return self._deadline - min(2 * best.outcome.cost + 2 if best else 0, 0.2 * self._span)

    def _explore(self) -> None:
        trials = self._trials
        while True:
            while (
                not trials.is_full and time.monotonic() < self._exploring_until() and (chosen := self._next())
            ):
                trial = trials.start(chosen.move.schedule, self._effort)
                self._made_by[trial], self._hoped[trial] = chosen, self._hope(chosen)
            if not trials.open and not self._retry_unfinished():
                self.is_cut_short |= self._next() is not None
                return
            if not (ended := trials.collect(self._exploring_until())):
                self.is_cut_short = True
                trials.drop_open()
                return
            self._learn(ended)
            self._expand(ended)

    def _retry_unfinished(self) -> bool:
        """If no design was timed to its end, the widest gets more effort."""
        slow = [each for each in self._trials.all.values() if each.outcome.status is Status.UNFINISHED]
        if self.ranked() or not slow or time.monotonic() >= self._exploring_until():
            return False
        self._effort *= 4
        self._trials.start(max(slow, key=lambda each: lanes_of(each.schedule)).schedule, self._effort)
        return True

    def _next(self) -> _Candidate | None:
        tried = self._trials.all
        self._candidates = [
            each for each in self._candidates if self._trials.key(each.move.schedule) not in tried
        ]
        best = min(
            (self._goal.score(each.figures) for each in tried.values() if each.works), default=math.inf
        )
        self._best = min(
            (each for each in tried.values() if each.works), key=lambda e: e.figures, default=None
        )
        scored = (
            (self._goal.score(self._hope(each)), each.lot, at) for at, each in enumerate(self._candidates)
        )
        score, _, at = min(scored, default=(math.inf, 0, 0))
        return self._candidates[at] if score * AS_GOOD < best else None

    def _hope(self, candidate: _Candidate) -> Figures:
        move, trust = candidate.move, _DOUBT ** self._doubts[candidate.move.kind]
        gain = move.gain**trust if move.gain > 1 else move.gain * trust**0.1
        return self._figures(candidate.origin).faster(gain, move.growth**trust)

    def _figures(self, trial: Trial) -> Figures:
        """Or a guess at them, for one that was not timed to its end."""
        if trial.works:
            return trial.figures
        if trial.outcome.status is Status.TOO_LARGE:
            return self._hoped.get(trial, _ENDLESS)._replace(area=trial.figures.area)
        known, lanes = (self._best.figures, lanes_of(self._best.schedule)) if self._best else (_ENDLESS, 1)
        slower = max(lanes / lanes_of(trial.schedule), trial.figures.seconds / known.seconds)
        return Figures(known.seconds * slower, known.joules * slower, trial.figures.area)

    def _learn(self, trial: Trial) -> None:
        if not (made := self._made_by.get(trial)) or trial.outcome.status is Status.UNFINISHED:
            return
        origin = self._goal.score(self._figures(made.origin))
        is_gain = trial.works and self._goal.score(trial.figures) * AS_GOOD < origin
        if is_gain or (trial.works and not made.origin.works):
            self._doubts[made.move.kind] = 0
        elif trial.outcome.status is not Status.TOO_LARGE or not made.origin.works:
            self._doubts[made.move.kind] += 1
        if made.move.retreat and not trial.works and trial.outcome.status is not Status.TOO_LARGE:
            self._add([made.move.retreat], made.origin)

    def _expand(self, trial: Trial, bounds: dict | None = None) -> None:
        outcome, schedule = trial.outcome, trial.schedule
        if not trial.bound or outcome.status not in (Status.OK, Status.UNFINISHED, Status.TOO_LARGE):
            return
        if bounds:
            schedule = dataclasses.replace(schedule, bounds=bounds)
            self._add([Move(schedule, 2, 1, "bounds")], trial)
        build = trial.bound[0]
        saves_area = self._goal.objective == "resources"
        knobs = knobs_of(build.translation, schedule, saves_area) if self._annotates and outcome.used else []
        near = Neighbours(schedule, outcome, knobs, self._goal.limits(build.options.target))
        is_large = outcome.status is Status.TOO_LARGE
        self._add(near.of_one_too_large() if is_large else near.of_a_design_that_fits(), trial)
        self._add(other_settings(schedule, self._problem.space), trial)

    def _add(self, moves: Iterable[Move], origin: Trial) -> None:
        self._candidates += (_Candidate(move, origin, self._chance.random()) for move in moves)

    def _finish_rivals(self) -> None:
        """One that was given up before it had taken the winner's time may yet be the quicker."""
        best = next(iter(self.ranked()), None)
        rivals = [
            each.schedule
            for each in self._trials.all.values()
            if best
            and each.outcome.status is Status.UNFINISHED
            and not each.schedule.loops
            and not each.schedule.bounds
            and each.figures.seconds < best.figures.seconds
        ]
        self._effort *= 4
        self._try_all(rivals, self._exploring_until, again=True)

    def _simplify(self) -> None:
        """Takes off the bounds that the winner does not need, since each narrows the inputs that it takes."""
        if not (best := next(iter(self.ranked()), None)):
            return
        groups = [group for group in self._problem.bounds if group.keys() <= best.schedule.bounds.keys()]

        def without(dropped: Iterable[dict]) -> Schedule:
            sizes = {size for group in dropped for size in group}
            kept = {size: most for size, most in best.schedule.bounds.items() if size not in sizes}
            return dataclasses.replace(best.schedule, bounds=kept)

        def is_harmless(trial: Trial) -> bool:
            return trial.works and self._goal.score(trial.figures) <= AS_GOOD * self._goal.score(best.figures)

        self._effort = 2 * best.effort
        if groups and not is_harmless(self._try_all([without(groups)], self._checking_from)[0]):
            singles = self._try_all([without([group]) for group in groups], self._checking_from)
            needless = [group for group, trial in zip(groups, singles, strict=False) if is_harmless(trial)]
            self._try_all([without(needless)], self._checking_from)

    def _try_all(self, schedules: list[Schedule], until, again: bool = False) -> list[Trial]:
        trials, found = self._trials, []
        for schedule in schedules:
            known = None if again else trials.all.get(trials.key(schedule))
            found.append(known or trials.start(schedule, self._effort))
            if trials.is_full and not trials.collect(until()):
                break
        while trials.open and trials.collect(until()):
            pass
        if trials.open:
            self.is_cut_short = True
            trials.drop_open()
        return found


def lanes_of(schedule: Schedule) -> int:
    kinds = ("vectorize", "replicate", "chain", "unroll")
    return math.prod(
        max((schedule.factor(loop, kind) for loop in schedule.loops), default=1) for kind in kinds
    )
