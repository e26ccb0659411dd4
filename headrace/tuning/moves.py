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

_LONGEST_STRIDE = 16
_FAINT_HOPE, _HOPE_OF_A_TRADE, _HOPE_OF_SHARED_PORTS, _HOPE_OF_MORE_TURNS = 1.04, 1.2, 1.6, 2.0
_LEAST_GROWING, _MOST_GROWING = 0.3, 0.8  # shares of a design that surely, or may, grow with a knob


class Move(NamedTuple):
    schedule: Schedule
    gain: float
    growth: float  # of the hardware
    kind: Hashable  # moves of a kind that has disappointed are put off
    is_probe: bool = False  # it turns on a knob, which may be of no use
    retreat: Move | None = None  # a shorter step, for when this one is refused


class Neighbours:
    """Resources and the memory's roof rule moves out before they are compiled."""

    def __init__(
        self, schedule: Schedule, outcome: Outcome, knobs: Sequence[Knob], limits: Mapping[str, float]
    ) -> None:
        self._schedule, self._outcome = schedule, outcome
        self._values = {knob: value for knob in knobs if (value := knob.value(schedule)) is not None}
        turned = [knob for knob, value in self._values.items() if value and knob.adds_lanes]
        self._wide = [knob for knob in turned if not any(knob.is_part_of(other) for other in turned)]
        self._use = {name: count / max(limits[name], 0.5) for name, count in outcome.used.items()}
        self._logic = max(*(self._use[name] for name in RESOURCES), 1e-6)

    def _taken(self, knob: Knob) -> float:
        """The largest share of its limit that a resource which grows with the knob has."""
        return max(self._logic, self._use["ports"]) if knob.annotation == "replicate" else self._logic

    def _move(self, knob: Knob, value: int, gain: float, kind: str) -> Move:
        old = self._values[knob]
        growth = (value or 1) / (old or 1) if knob.adds_lanes else 1
        if knob.annotation == "ii":
            growth = (old or 1) / (value or 1)
        if not knob.lifts_the_roof and self._outcome.bank_use:
            gain = min(gain, max(1 / self._outcome.bank_use, _FAINT_HOPE))
        middle = knob.at_most(math.sqrt((old or 1) * value))
        retreat = self._move(knob, middle, math.sqrt(gain), kind) if max(old, 1) < middle < value else None
        return Move(knob.turned(self._schedule, value), gain, growth, (knob, kind), not old, retreat)

    def of_one_that_fits(self) -> Iterator[Move]:
        is_stalled = self._outcome.worst_ii > 1
        for knob, value in self._values.items():
            if not value:
                yield from self._probe(knob, is_stalled)
                continue
            yield self._move(knob, knob.at_most(value / 2), _FAINT_HOPE, "down")
            if knob in self._wide:
                yield from self._wider(knob, value)
            elif knob.annotation == "interleave":  # a rung either way may divide the rows better
                yield self._move(
                    knob, knob.above(value), _HOPE_OF_MORE_TURNS if is_stalled else _HOPE_OF_A_TRADE, "up"
                )
                yield self._move(knob, knob.at_most(value - 1), _FAINT_HOPE, "down")
            else:
                yield self._move(knob, knob.above(value), _FAINT_HOPE, "up")

    def _probe(self, knob: Knob, is_stalled: bool) -> Iterator[Move]:
        if knob.clashes(self._schedule):
            return
        first = knob.first
        if knob.adds_lanes:
            first = min(first, knob.at_most(1 + (1 / self._logic - 1) / _LEAST_GROWING))
        hope = knob.hope if is_stalled or knob.annotation != "interleave" else _HOPE_OF_A_TRADE
        if first:
            yield self._move(knob, first, max(hope * first / knob.first, _FAINT_HOPE), "up")

    def _wider(self, knob: Knob, value: int) -> Iterator[Move]:
        taken, is_fine = self._taken(knob), knob.ladder[1] < 2 * knob.ladder[0]
        stride = min(1 / taken, _LONGEST_STRIDE if is_fine else 2)
        for more in sorted({knob.at_most(value * stride), knob.above(value)}):
            if value < more <= value / (taken * _MOST_GROWING):
                yield self._move(knob, more, min(more / value, 6), "up")
        if is_fine and value > 4:  # a count may divide the work better than the one above it
            yield self._move(knob, value - 1, _FAINT_HOPE, "down")
        more = knob.at_most(2 * value)
        if more > value and taken * more / value > 1:
            if self._logic < 0.5:  # only the ports are short, and units share them once they must
                yield self._move(knob, more, _HOPE_OF_SHARED_PORTS, "past the ports")
            yield from self._trades(knob, more)

    def _trades(self, knob: Knob, more: int) -> Iterator[Move]:
        for other in self._wide:
            less = other.at_most(self._values[other] * self._values[knob] / more / self._taken(other))
            if other.annotation != knob.annotation and less < self._values[other]:
                schedule = other.turned(knob.turned(self._schedule, more), less)
                yield Move(schedule, _HOPE_OF_A_TRADE, 1, (knob, other))

    def of_one_too_large(self) -> Iterator[Move]:
        """Gains are under 1, beside what was hoped of this design."""
        for knob in self._wide:
            value, taken = self._values[knob], self._taken(knob)
            if taken > 1:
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
