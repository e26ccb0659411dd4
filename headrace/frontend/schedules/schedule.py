"""A schedule, and its text."""

from __future__ import annotations

import ast
import contextlib
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

FORMAT = 1


class Size(NamedTuple):
    """An axis of an array parameter, or an integer parameter itself."""

    parameter: str
    axis: int | None = None

    def __str__(self) -> str:
        if self.axis is None:
            return self.parameter
        return f"{self.parameter}.shape[{self.axis}]" if self.axis else f"len({self.parameter})"


class Named(NamedTuple):
    """A setting's value that the text gives by name: a global of the kernel's module, or a number type."""

    name: str


@dataclass(frozen=True)
class Schedule:
    loops: Mapping[str, Mapping[str, int]] = field(default_factory=dict)  # annotations, by the loop's name
    bounds: Mapping[Size, int] = field(default_factory=dict)
    settings: Mapping[str, Any] = field(default_factory=dict)  # compile-time parameters and options

    @cached_property
    def key(self) -> Hashable:
        """Equal for equal schedules. Settings differ by their identity too, since not all have a text."""
        return str(self), *map(id, self.settings.values())

    def factor(self, loop: str, annotation: str) -> int:
        return self.loops.get(loop, {}).get(annotation, 1)

    def annotated(self, loops: Iterable[str], annotation: str, value: int | None) -> Schedule:
        """With this annotation on these loops, or without it for None."""
        changed = {loop: dict(given) for loop, given in self.loops.items()}
        for loop in loops:
            changed.setdefault(loop, {}).pop(annotation, None)
            changed[loop].update({} if value is None else {annotation: value})
        return replace(self, loops={loop: given for loop, given in changed.items() if given})

    def lines(self) -> list[str]:
        """In one order, so that equal schedules have equal text."""
        return [
            *(_setting(name, value) for name, value in sorted(self.settings.items())),
            *(f"assert {size} <= {most}" for size, most in self.bounds.items()),
            *(f"for {loop}: {keywords(given)}" for loop, given in sorted(self.loops.items())),
        ]

    def __str__(self) -> str:
        return "\n".join((f"schedule {FORMAT}", *self.lines()))


def keywords(annotations: Mapping[str, int]) -> str:
    return ", ".join(f"{name}={value}" for name, value in sorted(annotations.items()))


def spelled(value: Any) -> str | None:
    """A setting's value as Python, if it is a literal or has a name."""
    if isinstance(value, Named):
        return value.name
    plain = value.item() if isinstance(value, np.integer | np.bool_) else value
    with contextlib.suppress(ValueError, SyntaxError, TypeError, RecursionError):
        read = ast.literal_eval(repr(plain))
        if type(read) is type(plain):
            return repr(plain)
    name = getattr(value, "__name__", None) or repr(value)
    return name if name.isidentifier() else None


def _setting(name: str, value: Any) -> str:
    return f"set {name} = {spelled(value) or '...'}"
