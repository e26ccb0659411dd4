"""A best-first search. The next trial is the move, from any point so far, of which most is hoped."""

from __future__ import annotations

import dataclasses
import math
import random
import time
from collections.abc import Callable, Iterable, Mapping

from headrace.frontend.schedules.schedule import Schedule, Size
from headrace.tuning.frontier import Frontier
from headrace.tuning.goal import AS_GOOD
from headrace.tuning.knobs import knobs_of, lanes_of
from headrace.tuning.moves import Move, Neighbours, other_settings
from headrace.tuning.problem import Problem
from headrace.tuning.table import Status
from headrace.tuning.trials import Trial, Trials

_LEAST_EFFORT = 2.0  # seconds of processor time that a probe's estimate may take
_EFFORT_SHARE = 0.03  # of the time budget, if that is more
_MORE_EFFORT = 4
_AREA_GRAIN = 0.05  # areas that differ by less count as equal


class Search:
    def __init__(self, problem: Problem, trials: Trials, seed: int, annotates: bool, deadline: float) -> None:
        self._problem, self._goal, self._trials = problem, problem.goal, trials
        self._chance, self._annotates = random.Random(seed), annotates
        self._frontier = Frontier(problem.goal, trials, self._chance)
        self._deadline, self._span = deadline, deadline - time.monotonic()
        self._effort = max(_LEAST_EFFORT, round(_EFFORT_SHARE * self._span))
        self.is_cut_short = False

    def ranked(self) -> list[Trial]:
        """Those that work, the winner first. Among near equals, it has the fewest bounds and least area."""
        scores = {each: self._goal.score(each.figures) for each in self._trials.working}
        enough = AS_GOOD * min(scores.values(), default=0)
        return sorted(
            scores,
            key=lambda each: (
                max(scores[each], enough),
                len(each.schedule.bounds),
                each.outcome.misses_ii,
                round(math.log(each.figures.area or 1e-9) / _AREA_GRAIN),
                sum(map(len, each.schedule.loops.values())),
                scores[each],
            ),
        )

    def run(self) -> None:
        bounds = {size: most for group in self._problem.bounds for size, most in group.items()}
        starts = self._try_all(self._problem.starts(self._chance), self._exploring_until)
        for trial in starts:  # bounds let passes make buffers, so every move has them
            self._expand(trial, bounds if self._annotates else {})
        for trial in self._trials.working:  # of an earlier search, whose winner had wrong values
            if trial not in starts:
                self._expand(trial, {})
        self._explore()
        if best := self._best():  # one that was given up before it had taken as long may yet be the quicker
            slow = (each for each in starts if each.outcome.status is Status.UNFINISHED)
            rivals = [each.schedule for each in slow if each.figures.seconds < best.figures.seconds]
            self._effort *= _MORE_EFFORT
            self._try_all(rivals, self._exploring_until, again=True)
        self._ask_for_the_ii_reached()
        self._drop_needless_bounds()

    def _best(self) -> Trial | None:
        return next(iter(self.ranked()), None)

    def _exploring_until(self) -> float:
        """Dropping the bounds takes a trial for each and one more, and checking about as long as two."""
        best = self._best()
        rounds = 3 + len(self._problem.bounds) / self._trials.at_once
        return self._deadline - min(best.outcome.cost * rounds if best else 0, 0.35 * self._span)

    def _explore(self) -> None:
        trials = self._trials
        while True:
            has_time = time.monotonic() < self._exploring_until()
            while has_time and not trials.is_full and self._frontier.start_next(self._effort):
                pass
            if not trials.open and not (has_time and self._retry_unfinished()):
                self.is_cut_short |= not has_time
                return
            if not (ended := trials.collect(self._exploring_until())):
                self._give_up_open()
                return
            self._frontier.learn(ended)
            if not any(_are_twins(ended, other) for other in trials.working if other is not ended):
                self._expand(ended, {})

    def _give_up_open(self) -> None:
        self.is_cut_short = True
        self._trials.drop_open()

    def _retry_unfinished(self) -> bool:
        """If no design was timed to its end, the widest gets more effort."""
        slow = [each.schedule for each in self._trials.all if each.outcome.status is Status.UNFINISHED]
        if self._best() or not slow:
            return False
        self._effort *= _MORE_EFFORT
        self._trials.start(max(slow, key=lanes_of), self._effort)
        return True

    def _expand(self, trial: Trial, bounds: Mapping[Size, int]) -> None:
        outcome, schedule = trial.outcome, trial.schedule
        moves = list(other_settings(schedule, self._problem.space))
        if bounds:
            schedule = dataclasses.replace(schedule, bounds={**schedule.bounds, **bounds})
            moves.append(Move(schedule, 2, 1, "bounds", is_probe=True))
        if not trial.bound or outcome.status not in (Status.OK, Status.UNFINISHED, Status.TOO_LARGE):
            return
        if self._annotates and outcome.used:
            build, saves_area = trial.bound[0], self._goal.objective == "resources"
            knobs = knobs_of(build.translation, build.options.target, schedule, saves_area)
            near = Neighbours(schedule, outcome, knobs, self._goal.limits(build.options.target))
            moves += (
                near.of_one_too_large() if outcome.status is Status.TOO_LARGE else near.of_one_that_fits()
            )
        self._frontier.add(moves, trial)

    def _ask_for_the_ii_reached(self) -> None:
        """Or the winner would warn its user of a target that the search had set."""
        if (best := self._best()) and best.outcome.misses_ii:
            loops = [loop for loop, given in best.schedule.loops.items() if "ii" in given]
            self._try_all(
                [best.schedule.annotated(loops, "ii", best.outcome.worst_ii)], lambda: self._deadline
            )

    def _drop_needless_bounds(self) -> None:
        """Each narrows the inputs that the winner takes."""
        if not (best := self._best()):
            return
        groups = [group for group in self._problem.bounds if group.keys() <= best.schedule.bounds.keys()]

        def without(dropped: Iterable[Mapping[Size, int]]) -> Schedule:
            sizes = {size for group in dropped for size in group}
            kept = {size: most for size, most in best.schedule.bounds.items() if size not in sizes}
            return dataclasses.replace(best.schedule, bounds=kept)

        self._effort, enough = 2 * best.effort, AS_GOOD * self._goal.score(best.figures)
        singles = self._try_all([without([group]) for group in groups], lambda: self._deadline)
        harmless = [trial.works and self._goal.score(trial.figures) <= enough for trial in singles]
        self._try_all(
            [without(g for g, is_so in zip(groups, harmless, strict=False) if is_so)], lambda: self._deadline
        )

    def _try_all(
        self, schedules: list[Schedule], until: Callable[[], float], again: bool = False
    ) -> list[Trial]:
        trials, found = self._trials, []
        for schedule in schedules:
            found.append((not again and trials.find(schedule)) or trials.start(schedule, self._effort))
            if trials.is_full and not trials.collect(until()):
                break
        while trials.open and trials.collect(until()):
            pass
        if trials.open:
            self._give_up_open()
        return found


def _are_twins(one: Trial, other: Trial) -> bool:
    """Whether an annotation changed nothing, so that their neighbours will be twins too."""
    ours, theirs = one.outcome, other.outcome
    return (ours.cycles, ours.used, one.schedule.settings) == (
        theirs.cycles,
        theirs.used,
        other.schedule.settings,
    )
