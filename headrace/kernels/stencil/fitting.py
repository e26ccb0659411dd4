"""Turns the models' choice into a build that the scheduler's own estimate says will fit."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import headrace as hr
from headrace.kernels.hosting import OPTIONS, configured, device_of, whole
from headrace.kernels.stencil.designs import (
    LONGEST_CHAIN,
    MOST_BANKS,
    RESOURCES,
    Design,
    Work,
    choose,
    lanes_per_bank,
    shortest_as_fast,
    with_costs,
)

_LIMITS = {"lanes": 256, "banks": MOST_BANKS}
_SMALL_JOB = 1 << 24  # updates; a smaller one gets a design that compiles quickly
_SMALL_CHAIN, _PROBE_CHAIN = 4, 32
_FEWER_DSPS = {"fmul": "fulldsp", "dmul": "fulldsp", "fsub": "fabric", "dsub": "fabric"}
_BINDINGS = (_FEWER_DSPS, _FEWER_DSPS | {"fadd": "fabric", "dadd": "fabric"})


@dataclass
class Fitter:
    kernel: hr.Kernel
    constants: dict[str, Any]
    work: Work
    blanks: Callable[[Design], tuple[Any, ...]]  # arguments of the right types
    settings: dict[str, Any]

    def __post_init__(self) -> None:
        names = [*OPTIONS, "lanes", "chain", "dies", "tile", *["banks"] * self.work.can_stripe]
        for name in self.settings.keys() - names:
            raise TypeError(f"there is no setting {name!r}; choose from {', '.join(names)}")
        given = {name: value for name, value in self.settings.items() if value is not None}
        self.options = {name: given[name] for name in OPTIONS if name in given}
        self.device = device_of(given)
        configured(self.kernel, **self.options)  # checks them
        self.clock_mhz = given.get("clock_mhz", self.device.clock_mhz)
        most = _LIMITS | {"chain": LONGEST_CHAIN // self.work.stages, "dies": self.device.dies}
        self.fixed: dict[str, Any] = {
            name: whole(name, given[name], 1, most[name]) for name in most if name in given
        }
        self.dies, self._likely_dies = self.fixed.pop("dies", None), 1
        if self.work.stages > 1:  # even its least design outgrows a die, so no build need find that out
            self.dies = self.dies or self.device.dies
        if "tile" in given:
            self.fixed["tile"] = _checked_tile(given["tile"], len(self.work.shape) - 1)

    def fit(self) -> tuple[hr.Kernel, Design]:
        work = self.work
        if {"lanes", "chain"} <= self.fixed.keys():
            design = self._chosen(work)
        elif work.batch * math.prod(work.shape) * work.steps < _SMALL_JOB:
            design = self._trimmed(self._small())
        else:
            self._likely_dies = self.device.dies
            design = self._trimmed(self._large())
        design = design._replace(dies=min(self.dies or self._dies_needed(design), design.chain * work.stages))
        return self._built(design), design

    def _chosen(self, work: Work, **defaults: Any) -> Design:
        return choose(work, self.device, self.clock_mhz, **(defaults | self.fixed))

    def _small(self) -> Design:
        if not self.work.can_stripe:
            return self._chosen(self.work, lanes=1, chain=self.work.shortest_chain)
        lanes = self.fixed.get("banks", 1) * lanes_per_bank(self.device, self.work.itemsize, self.clock_mhz)
        return self._chosen(self.work, lanes=lanes, chain=2 if "tile" in self.fixed else _SMALL_CHAIN)

    def _large(self) -> Design:
        """A narrow chain shows what a lane costs. Where DSPs run out first, adders of LUTs may allow more."""
        lanes = 8 if self.work.can_stripe else 1
        probe = Design(
            lanes, _PROBE_CHAIN // self.work.stages, 1, 256, 64 if len(self.work.shape) == 3 else 1
        )
        for bind in () if "bind" in self.options else _BINDINGS:
            previous, dsps = self.options, self._use(probe, "dsp")
            if dsps < 1.1 * self._use(probe, "lut"):
                break
            self.options = {**previous, "bind": bind}
            self.options = self.options if self._use(probe, "dsp", "lut") < dsps else previous
        design = self._chosen(with_costs(self.work, self._report(probe), probe))
        if "chain" in self.fixed:
            return design
        if design.chain == self.work.shortest_chain and self._use(design, *RESOURCES) > 1:
            # No chain is shorter, so its true costs must lead to fewer lanes.
            design = self._chosen(with_costs(self.work, self._report(design), design))
        longest = min(self._most_steps(design), design.longest_chain(self.work))
        return design._replace(chain=shortest_as_fast(self.work, longest))

    def _most_steps(self, design: Design) -> int:
        """In a chain that is otherwise like this one. The movers do not grow with it."""
        movers = design.mover_luts(self.work) / self.device.room.lut
        luts = (self._use(design, "lut") - movers) / (1 - movers) if movers < 1 else math.inf
        return int(design.chain / max(luts, self._use(design, "dsp", "bram18", "uram"), 1 / LONGEST_CHAIN))

    def _trimmed(self, design: Design) -> Design:
        shortest = math.inf if "chain" in self.fixed else self.work.shortest_chain
        while design.chain > shortest and (use := self._use(design, *RESOURCES)) > 1:
            design = design._replace(chain=shortest_as_fast(self.work, int(design.chain / use)))
        return design

    def _dies_needed(self, design: Design) -> int:
        return min(max(math.ceil(self._use(design, *RESOURCES) * self.device.dies), 1), self.device.dies)

    def _use(self, design: Design, *kinds: str) -> float:
        """The largest part taken of what is allowed."""
        taken = self._report(design).resources
        return max(float(getattr(taken, k) / max(getattr(self.device.room, k), 1)) for k in kinds)

    def _report(self, design: Design) -> hr.Report:
        """Dies change no area. A large design will need them all, and then this is its build."""
        design = design._replace(dies=min(self.dies or self._likely_dies, design.chain * self.work.stages))
        return self._built(design).report(*self.blanks(design))

    def _built(self, design: Design) -> hr.Kernel:
        return configured(self.kernel, design=design, **self.constants, **self.options)


def _checked_tile(tile: Any, count: int) -> tuple[int, ...]:
    sides = tuple(tile) if isinstance(tile, tuple | list) else (tile,) * count
    if len(sides) != count:
        raise ValueError(f"tile must be one number, or {count} in a tuple, not {tile!r}")
    return tuple(whole("tile", side, 1) for side in sides)
