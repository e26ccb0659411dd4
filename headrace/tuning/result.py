"""What a search found."""

from __future__ import annotations

import dataclasses
import os
from collections import Counter
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

from headrace.api import display
from headrace.api.frames import entry_point
from headrace.api.kernel import Kernel
from headrace.api.run import Run
from headrace.frontend.schedules.edits import source_edits
from headrace.frontend.schedules.schedule import Schedule
from headrace.tuning.problem import Problem
from headrace.tuning.table import Point, Status, Table


class Tuning(display.Displayed):
    """`best` is the winning kernel, `schedule` its text, and `table` every point. Figures are modelled."""

    def __init__(
        self,
        problem: Problem,
        table: Table,
        winner: tuple[Schedule, Kernel] | None,
        checked_on: str,
        is_complete: bool,
        resumed: int,
    ) -> None:
        self._problem, self._winner = problem, winner
        self.table = table
        self.checked_on = checked_on  # the inputs on which the winner gave the original's values, in words
        self.is_complete = is_complete  # False if the time ran out first
        self.resumed = resumed  # points that came from the journal

    @property
    def best(self) -> Kernel:
        return self._won()[1]

    @property
    def schedule(self) -> str:
        """As `configure(schedule=...)` takes it."""
        return self._problem.text(self._won()[0])

    def schedule_with(self, settings: Mapping[str, Any]) -> str:
        """With these `set` lines too, unless the search chose those settings."""
        schedule = self._won()[0]
        return self._problem.text(dataclasses.replace(schedule, settings={**settings, **schedule.settings}))

    @property
    def edits(self) -> str:
        """The changes of the source that the schedule stands for, as a unified diff."""
        schedule, kernel = self._won()
        sites = kernel._bind(self._problem.values, {})[0].translation.loops.values()
        return source_edits(kernel.function, sites, schedule)

    @cached_property
    def run(self) -> Run:
        """The winner's estimate."""
        return self.best.estimate(*self._problem.values)

    @entry_point
    def html(self, path: str | os.PathLike[str]) -> Path:
        """Writes the winner's report, with the Pareto plot."""
        from headrace.api.page import write_page

        return write_page(path, self.run, self.table)

    def as_dict(self) -> dict[str, Any]:
        """Ready for JSON."""
        won = {"schedule": self.schedule, "edits": self.edits} if self._winner else {"schedule": None}
        return {
            **won,
            "checked_on": self.checked_on,
            "complete": self.is_complete,
            "points": self.table.as_dicts(),
        }

    def __repr__(self) -> str:
        return f"<tuning of {self._problem.kernel.function.__name__}, with {len(self.table)} points>"

    def _repr_html_(self) -> str:
        from headrace.api.page import notebook_page

        return notebook_page(self.run, self.table) if self._winner else super()._repr_html_()

    def _won(self) -> tuple[Schedule, Kernel]:
        if not self._winner:
            raise ValueError(self._failure())
        return self._winner

    def _failure(self) -> str:
        timed = [point for point in self.table if point.status is Status.OK]
        if timed:
            quickest, joules = (
                min(timed, key=lambda point: point.seconds or 0),
                min(p.joules or 0 for p in timed),
            )
            time = f"{quickest.cycles:,} cycles, or {display.duration(quickest.seconds or 0)}"
            return f"no design keeps to the budget: the least found is {time}, and {joules:.3g} J"
        first = self.table[0]
        more_time = "" if self.is_complete else " Give the search more `seconds`, or smaller inputs."
        return (
            f"no design works ({self._counts()}). The first: {first.status.value}, {first.note}.{more_time}"
        )

    def _counts(self) -> str:
        return ", ".join(
            f"{n} {status.value}" for status, n in Counter(p.status for p in self.table).most_common()
        )

    def _parts(self) -> list[display.Part]:
        name = self._problem.kernel.function.__name__
        if not self._winner:
            return [f"{name}: {self._failure()}", *self.table._parts()]
        best = next(point for point in self.table if point.best)
        gain = _gain(self.table[0], best)
        checked = f"It gives the original's values on {self.checked_on}."
        return [
            f"{name}: {best.cycles:,} cycles, {display.duration(best.seconds or 0)}{gain}, "
            f"{best.joules:.3g} J and {best.area:.1%} of {self.best.device.name} (modelled). "
            + (checked if self.checked_on else "Its values were NOT checked: pass arrays for hr.like()."),
            self.schedule,
            self.edits or "The source needs no edit.",
            f"Tried {len(self.table)} points{'' if self.is_complete else ' before the time ran out'}: "
            f"{self._counts()}. The winner (*) and the Pareto front:",
            *Table(point for point in self.table if point.pareto or point.best)._parts(),
        ]


def _gain(first: Point, best: Point) -> str:
    is_as_written = ";" not in first.schedule
    if not (is_as_written and first.seconds and best.seconds):
        return ""
    return f" ({first.seconds / best.seconds:,.1f} times as fast as the original)"
