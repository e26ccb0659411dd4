"""A schedule, and its text."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

from headrace.frontend.schedules.values import spelled

FORMAT = 1


class Size(NamedTuple):
    """An axis of an array parameter, or an integer parameter itself."""

    parameter: str
    axis: int | None = None

    def __str__(self) -> str:
        if self.axis is None:
            return self.parameter
        return f"{self.parameter}.shape[{self.axis}]" if self.axis else f"len({self.parameter})"


@dataclass(frozen=True)
class Schedule:
    loops: Mapping[str, Mapping[str, int]] = field(default_factory=dict)  # annotations, by the loop's name
    bounds: Mapping[Size, int] = field(default_factory=dict)
    settings: Mapping[str, Any] = field(default_factory=dict)  # compile-time parameters and options

    @cached_property
    def key(self) -> Hashable:
        """Equal for equal schedules. Settings differ by their identity too, since not all have a text."""
        return str(self), *map(id, self.settings.values())

    @property
    def plain(self) -> Schedule:
        """With its settings alone."""
        return Schedule(settings=self.settings)

    def factor(self, loop: str, annotation: str) -> int:
        return self.loops.get(loop, {}).get(annotation, 1)

    def annotated(self, loops: Iterable[str], annotation: str, value: int | None) -> Schedule:
        """With this annotation on these loops, or without it for None."""
        changed = {loop: dict(given) for loop, given in self.loops.items()}
        for loop in loops:
            changed.setdefault(loop, {}).pop(annotation, None)
            changed[loop].update({} if value is None else {annotation: value})
        return replace(self, loops={loop: given for loop, given in changed.items() if given})

    def text(self, names: Mapping[str, Any]) -> str:
        """For a kernel whose module has these globals. Equal schedules have equal text."""
        settings = sorted(self.settings.items())
        lines = [
            *(f"set {name} = {spelled(value, names) or '...'}" for name, value in settings),
            *(f"assert {size} <= {most}" for size, most in self.bounds.items()),
            *(f"for {loop}: {keywords(given)}" for loop, given in sorted(self.loops.items())),
        ]
        return "\n".join((f"schedule {FORMAT}", *lines))

    def __str__(self) -> str:
        return self.text({})


def keywords(annotations: Mapping[str, int]) -> str:
    return ", ".join(f"{name}={value}" for name, value in sorted(annotations.items()))
