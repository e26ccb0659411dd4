"""The moves that have not been tried, and which of them promises most."""

from __future__ import annotations

import math
import random
from collections import Counter
from collections.abc import Hashable, Iterable
from typing import NamedTuple

from headrace.tuning.goal import AS_GOOD, Figures, Goal
from headrace.tuning.knobs import lanes_of
from headrace.tuning.moves import Move
from headrace.tuning.table import Status
from headrace.tuning.trials import Trial, Trials

_DOUBT = 0.3  # the power to which each disappointment raises a hope
_TRUSTED_EFFORT = 3  # times that of a probe, for a move along a knob that is on
_ENDLESS = Figures(1e5, 1e5, 1.0, 1e14)


class _Candidate(NamedTuple):
    move: Move
    origin: Trial
    lot: float  # breaks ties


class Frontier:
    def __init__(self, goal: Goal, trials: Trials, chance: random.Random) -> None:
        self._goal, self._trials, self._chance = goal, trials, chance
        self._candidates: list[_Candidate] = []
        self._started: dict[Trial, tuple[_Candidate, Figures]] = {}  # with what was hoped of each
        self._doubts: Counter[Hashable] = Counter()
        self._quickest: Trial | None = None

    def add(self, moves: Iterable[Move], origin: Trial) -> None:
        self._candidates += (_Candidate(move, origin, self._chance.random()) for move in moves)

    def start_next(self, effort: float) -> bool:
        """False if no move promises to beat the best so far."""
        if chosen := self.most_promising():
            effort *= 1 if chosen.move.is_probe else _TRUSTED_EFFORT
            self._started[self._trials.start(chosen.move.schedule, effort)] = chosen, self._hope(chosen)
        return chosen is not None

    def most_promising(self) -> _Candidate | None:
        trials, score = self._trials, self._goal.score
        self._candidates = [each for each in self._candidates if not trials.find(each.move.schedule)]
        self._quickest = min(trials.working, key=lambda each: each.figures, default=None)
        best = min((score(each.figures) for each in trials.working), default=math.inf)
        chosen = min(self._candidates, key=lambda each: (score(self._hope(each)), each.lot), default=None)
        return chosen if chosen and score(self._hope(chosen)) * AS_GOOD < best else None

    def learn(self, trial: Trial) -> None:
        if trial not in self._started:
            return
        (move, origin, _), _ = self._started[trial]
        status, score = trial.outcome.status, self._goal.score
        if trial.works and (not origin.works or score(trial.figures) * AS_GOOD < score(origin.figures)):
            self._doubts[move.kind] = 0
        elif status is Status.UNFINISHED:
            self._doubts[move.kind] += _rate(trial) <= _rate(origin) or origin.works
        elif status is not Status.TOO_LARGE or not move.is_probe:
            self._doubts[move.kind] += 1
        if move.retreat and status not in (Status.OK, Status.TOO_LARGE, Status.UNFINISHED):
            self.add([move.retreat], origin)

    def _hope(self, candidate: _Candidate) -> Figures:
        move, trust = candidate.move, _DOUBT ** self._doubts[candidate.move.kind]
        gain = move.gain**trust if move.gain > 1 else move.gain * trust**0.1
        return self._figures(candidate.origin).faster(gain, move.growth**trust)

    def _figures(self, trial: Trial) -> Figures:
        """Or a guess at them, for one that was not timed to its end."""
        if trial.works:
            return trial.figures
        if trial.outcome.status is Status.TOO_LARGE:
            hoped = self._started[trial][1] if trial in self._started else _ENDLESS
            return hoped._replace(area=trial.figures.area)
        known, rate = (self._quickest.figures, _rate(self._quickest)) if self._quickest else (_ENDLESS, 1)
        slower = max(rate / _rate(trial), trial.figures.seconds / known.seconds)
        if self._quickest:  # a design that is hard to time is seldom as good as it looks
            slower = 2 * max(slower, 1)
        return Figures(
            known.seconds * slower, known.joules * slower, trial.figures.area, known.cycles * slower
        )


def _rate(trial: Trial) -> float:
    """A guess, from the schedule alone."""
    return lanes_of(trial.schedule) / trial.outcome.worst_ii
