"""Where each task's time went, with like tasks folded together."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from headrace.api.bottleneck import most_occupied, occupied
from headrace.api.page import folding
from headrace.api.page.charts import steps
from headrace.backend_sim.instances import Flattened, Instance
from headrace.backend_sim.results import Timing

if TYPE_CHECKING:
    from headrace.backend_sim.timeline import Timeline

STATES = ("busy", "starved", "blocked")
_UNFOLDED = 12
_MOST_GROUPS = 48
_MEMBERS_SHOWN = 12


@dataclass(eq=False)
class Tasks:
    """One task, or several that are shown as their mean."""

    name: str
    members: list[Instance]  # in source order
    timing: Timing | None
    is_bottleneck: bool = False
    among: Sequence[str] = ()  # the names of those that are shown beside it

    @cached_property
    def label(self) -> str:
        return folding.short(self.name, self.among)

    @cached_property
    def shares(self) -> dict[str, float]:
        """Of the run, by state. Empty where nothing was timed."""
        timing = self.timing
        if not timing or self.members[0].name not in timing.tasks:
            return {}
        times = [timing.tasks[member.name] for member in self.members]
        whole = timing.cycles * len(times)
        return {name: sum(getattr(time, name) for time in times) / whole for name in (*STATES, "on_memory")}

    @property
    def state(self) -> str:
        """The one in which it spends most time."""
        return max(STATES, key=self.shares.__getitem__) if self.shares else "untimed"

    @property
    def holds_region(self) -> bool:
        return any(self.members[0].children.values())

    @cached_property
    def each(self) -> list[Tasks]:
        names = [member.name for member in self.members]
        return [Tasks(member.name, [member], self.timing, among=names) for member in self.members]

    @cached_property
    def rank(self) -> tuple[bool, bool, int]:
        """Sorts first those that hold the others up. A wait for a task's own region counts as busy."""
        times = self.timing.tasks if self.timing else {}
        most = max((occupied(times[each.name]) for each in self.members if each.name in times), default=0)
        return not self.is_bottleneck, self.holds_region, -most

    def worst(self) -> list[Tasks]:
        """The most occupied members, and then those that are stalled longest."""
        ranked = sorted(self.each, key=lambda task: task.rank)
        half = _MEMBERS_SHOWN // 2
        stalled = sorted(ranked[half:], key=lambda task: -task.shares["starved"] - task.shares["blocked"])
        return ranked[:half] + stalled[:half]

    def bands(self, timeline: Timeline) -> list[tuple[str, str]]:
        """The outline of each state, stacked, in the order of painting."""
        tops = np.mean([timeline.tasks[member.name] for member in self.members], axis=0).cumsum(axis=0)
        lower = [np.zeros_like(tops[0]), *tops]
        return [(STATES[row], steps(tops[row], lower[row])) for row in range(len(STATES))]


def grouped(flattened: Flattened, timing: Timing | None) -> list[Tasks]:
    """In source order. Past a limit, the least occupied are one last group."""
    limiting = most_occupied(flattened, timing) if timing else None
    instances = flattened.instances[1:] or flattened.instances
    folded = folding.fold(instances, _kind, _UNFOLDED)
    names = [folding.label([each.name for each in members]) for members in folded]
    groups = [
        Tasks(name, members, timing, limiting in members, names)
        for name, members in zip(names, folded, strict=True)
    ]
    if len(groups) <= _MOST_GROUPS:
        return groups
    kept = set(sorted(groups, key=lambda group: group.rank)[: _MOST_GROUPS // 2])
    others = [member for group in groups if group not in kept for member in group.members]
    return [*(group for group in groups if group in kept), Tasks("other tasks", others, timing)]


def _kind(instance: Instance) -> tuple[str, str, int]:
    return folding.stem(instance.name), instance.function.loc.file, instance.function.loc.line
