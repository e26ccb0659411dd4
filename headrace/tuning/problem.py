"""The kernel and the arguments of a search: makes a kernel, and then a job, of each schedule."""

from __future__ import annotations

import contextlib
import dataclasses
import hashlib
import itertools
import math
import random
from collections.abc import Iterable, Mapping, Sequence
from importlib import metadata
from typing import Any

import numpy as np

from headrace.api.build import Build
from headrace.api.kernel import Kernel
from headrace.api.options import OPTION_NAMES
from headrace.errors import CompileError
from headrace.frontend.binding import Call
from headrace.frontend.language import Like
from headrace.frontend.schedules.schedule import Schedule
from headrace.frontend.watch import Watch
from headrace.ir.text import print_program
from headrace.tuning.bounds import bound_groups
from headrace.tuning.goal import Goal
from headrace.tuning.trial import Job

MOST_SETTINGS = 256  # a larger space is sampled, and searched from the best of the sample


class Problem:
    def __init__(self, kernel: Kernel, values: Sequence[Any], space: Any, goal: Goal, seed: int) -> None:
        self.kernel, self.values, self.goal = kernel, values, goal
        self.space = _checked_space(kernel, space)
        self.steering: set[str] = set()  # the arrays whose contents go to the workers
        self._version = metadata.version("headrace")
        self._digests: dict[str, str] = {}
        self.original = self._original(seed)
        groups = bound_groups(self.original._bind(values, {})[0].translation, values)
        self.bounds = [group for group in groups if group.keys().isdisjoint(kernel.schedule.bounds)]

    def starts(self, chance: random.Random) -> list[Schedule]:
        """The kernel as it is, with each combination of the space's values."""
        choices = list(self.space.values())
        combinations: Iterable[Sequence[Any]] = itertools.product(*choices)
        if math.prod(map(len, choices)) > MOST_SETTINGS:
            combinations = ([chance.choice(values) for values in choices] for _ in range(MOST_SETTINGS // 4))
        return [
            dataclasses.replace(self.kernel.schedule, settings=dict(zip(self.space, values, strict=True)))
            for values in combinations
        ]

    def _original(self, seed: int) -> Kernel:
        """The kernel as given, or if that cannot be translated, with the first settings that can."""
        try:
            self.kernel._bind(self.values, {})
        except CompileError:
            for start in self.starts(random.Random(seed)) if self.space else ():
                with contextlib.suppress(CompileError):
                    self.bound(start)
                    return self.configured(start)
            raise
        return self.kernel

    def text(self, schedule: Schedule) -> str:
        return schedule.text(self.kernel.function.__globals__)

    def configured(self, schedule: Schedule) -> Kernel:
        return self.kernel._scheduled(schedule, {})

    def bound(self, schedule: Schedule) -> tuple[Build, Call]:
        return self.configured(schedule)._bind(self.values, {})

    def job(self, build: Build, call: Call, rivals: tuple[tuple[float, float], ...], effort: float) -> Job:
        inputs = {
            name: Like(value.shape, value.dtype)
            if isinstance(value, np.ndarray) and name not in self.steering
            else value
            for name, value in call.inputs.items()
        }
        code = dataclasses.replace(build.translation, parameters=(), result=None, watch=Watch(), loops={})
        options, limits = (
            dataclasses.replace(build.options, warns=False),
            self.goal.limits(build.options.target),
        )
        return Job(code, options, self.kernel.depths, inputs, limits, rivals, effort)

    def design_digest(self, build: Build, call: Call) -> str:
        """Of all that an outcome depends on, but the contents of arrays."""
        options = build.options
        sizes = [value.shape if isinstance(value, np.ndarray) else value for value in call.inputs.values()]
        settings = options.target, options.reassociate, options.optimize, self.kernel.depths
        parts = self._version, settings, self.goal.limits(options.target), sizes
        return hashlib.sha256(f"{parts!r}{print_program(build.translation.program)}".encode()).hexdigest()

    def content_digests(self, call: Call, names: Iterable[str]) -> dict[str, str]:
        for name in names:
            if name not in self._digests and name in call.inputs and name not in call.absent:
                self._digests[name] = hashlib.sha256(call.inputs[name].tobytes()).hexdigest()
        return {name: self._digests.get(name, "") for name in names}


def _checked_space(kernel: Kernel, space: Any) -> dict[str, Sequence[Any]]:
    if not isinstance(space, Mapping | None):
        raise TypeError(f'space must be a dict such as {{"pes": [4, 8, 16]}}, not {space!r}')
    checked: dict[str, Sequence[Any]] = {}
    known = [*kernel.constant_names, *(name for name in OPTION_NAMES if name != "schedule")]
    for name, values in (space or {}).items():
        if name not in known:
            whose = kernel.function.__name__
            raise ValueError(
                f"{whose} has no compile-time parameter or option {name!r}, only {', '.join(known)}"
            )
        if isinstance(values, str | bytes | Mapping) or not isinstance(values, Iterable):
            raise TypeError(f"space[{name!r}] must be a list of the values to try, not {values!r}")
        listed = values.tolist() if isinstance(values, np.ndarray) else values
        checked[name] = list(itertools.islice(listed, MOST_SETTINGS * MOST_SETTINGS + 1))
        if not 0 < len(checked[name]) <= MOST_SETTINGS * MOST_SETTINGS:
            raise ValueError(f"space[{name!r}] must have from 1 to {MOST_SETTINGS**2:,} values")
        for value in checked[name] if name not in kernel.constant_names else ():
            kernel.configure(**{name: value})
    return checked
