"""The schedules worth trying next to one that has been tried, each with the gain to hope for."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from headrace.frontend.schedules.schedule import Schedule
from headrace.tuning.goal import RESOURCES
from headrace.tuning.knobs import Knob
from headrace.tuning.trial import Outcome

SATURATED = 0.9  # of a bank's bandwidth
_LONGEST_STRIDE = 16
_HOPE_OF_A_TRADE, _HOPE_OF_LESS, _HOPE_OF_A_BETTER_II = 1.2, 1.04, 10.0


class Move(NamedTuple):
    schedule: Schedule
    gain: float
    growth: float  # of the hardware
    kind: Hashable  # moves of a kind that has disappointed are put off
    retreat: Move | None = None  # a shorter step, for when this one is refused


class Neighbours:
    def __init__(
        self, schedule: Schedule, outcome: Outcome, knobs: Sequence[Knob], limits: Mapping[str, float]
    ) -> None:
        self._schedule, self._outcome = schedule, outcome
        self._values = {knob: value for knob in knobs if (value := knob.value(schedule)) is not None}
        self._wide = [knob for knob, value in self._values.items() if value and knob.adds_lanes]
        self._use = {name: count / max(limits[name], 0.5) for name, count in outcome.used.items()}

    def _taken(self, knob: Knob) -> float:
        """The largest share of its limit that a resource which grows with the knob has."""
        names = (*RESOURCES, "ports") if knob.annotation == "replicate" else RESOURCES
        return max(*(self._use[name] for name in names), 1e-6)

    def _move(self, knob: Knob, value: int, gain: float, kind: str) -> Move:
        old = self._values[knob]
        growth = (value or 1) / (old or 1) if knob.adds_lanes else 1
        if knob.annotation == "ii":
            growth = (old or 1) / (value or 1)
        middle = knob.at_most(math.sqrt((old or 1) * value))
        retreat = self._move(knob, middle, math.sqrt(gain), kind) if max(old, 1) < middle < value else None
        return Move(knob.turned(self._schedule, value), gain, growth, (knob, kind), retreat)

    def of_a_design_that_fits(self) -> Iterator[Move]:
        for knob, value in self._values.items():
            if not value:
                yield self._move(knob, knob.first, knob.hope, "on")
                continue
            yield self._move(knob, knob.at_most(value / 2), _HOPE_OF_LESS, "down")
            if knob.adds_lanes:
                yield from self._wider(knob, value)
            elif knob.annotation == "interleave" and self._outcome.worst_ii > 1:
                enough = knob.above(value * min(self._outcome.worst_ii, 4) - 1)
                yield self._move(knob, enough, _HOPE_OF_A_BETTER_II, "for the II")
            else:
                yield self._move(knob, knob.above(value), _HOPE_OF_LESS, "up")

    def _wider(self, knob: Knob, value: int) -> Iterator[Move]:
        """Resources are taken to grow in proportion, which rules out what cannot fit before it is compiled."""
        taken = self._taken(knob)
        if knob.annotation in ("vectorize", "unroll") and self._outcome.bank_use > SATURATED:
            return  # its roof is the memory's
        stride = 2 if knob.ladder[1] == 2 * knob.ladder[0] else _LONGEST_STRIDE
        for more in {knob.at_most(value * min(1 / taken, stride)), knob.above(value)}:
            if value < more <= value * 1.25 / taken:  # a part of what it takes does not grow
                yield self._move(knob, more, more / value, "up")
        if (more := knob.at_most(2 * value)) > value and taken * more / value > 1:
            for other in self._wide:
                less = other.at_most(self._values[other] * value / more / self._taken(other))
                if other.annotation != knob.annotation and less < self._values[other]:
                    schedule = other.turned(knob.turned(self._schedule, more), less)
                    yield Move(schedule, _HOPE_OF_A_TRADE, 1, (knob, other))
        if value > 4 and stride > 2:  # a count may divide the work better than the one above it
            yield self._move(knob, value - 1, _HOPE_OF_LESS, "down")

    def of_one_too_large(self) -> Iterator[Move]:
        """Gains are under 1, beside what was hoped of this design."""
        for knob, value in self._values.items():
            if value and knob.annotation != "ii" and (taken := self._taken(knob)) > 1:
                less = knob.at_most(min(value / taken, value - 1))
                yield self._move(knob, less, (less or 1) / value, "to fit")


def other_settings(schedule: Schedule, space: Mapping[str, Sequence[Any]]) -> Iterator[Move]:
    """Each parameter at the values on either side of its own."""
    for name, values in space.items():
        at = next(at for at, value in enumerate(values) if value is schedule.settings[name])
        for step in (-1, 1):
            if 0 <= at + step < len(values):
                changed = dataclasses.replace(
                    schedule, settings={**schedule.settings, name: values[at + step]}
                )
                yield Move(changed, _HOPE_OF_A_TRADE, 1 / _HOPE_OF_A_TRADE, (name, step))
