"""What a search minimises, and within what limits."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Mapping
from numbers import Integral, Real
from typing import Any, NamedTuple

from headrace.hardware.target import Target

OBJECTIVES = ("time", "energy", "resources")
RESOURCES = ("lut", "ff", "dsp", "bram18", "uram")
AS_GOOD = 1.01  # times the best score
_COSTS = ("cycles", "seconds", "joules")
_OVER_BUDGET = 1e6  # times the score of any design within it


class Figures(NamedTuple):
    """Of a design, found or hoped for."""

    seconds: float
    joules: float
    area: float
    cycles: float = 0

    def faster(self, gain: float, growth: float) -> Figures:
        """With `growth` times the hardware. Static power makes a quicker design take less energy."""
        joules = self.joules / max(gain, 1 / gain) ** 0.5
        return Figures(self.seconds / gain, joules, self.area * growth, self.cycles / gain)


@dataclasses.dataclass(frozen=True)
class Goal:
    objective: str
    shares: Mapping[str, float]  # of the device's resources, and of its ports
    counts: Mapping[str, int]
    most_seconds: float = math.inf
    most_joules: float = math.inf
    most_cycles: float = math.inf

    @staticmethod
    def create(objective: Any, budget: Any) -> Goal:
        if not isinstance(objective, str) or objective not in OBJECTIVES:
            raise ValueError(
                f"objective must be one of {', '.join(map(repr, OBJECTIVES))}, not {objective!r}"
            )
        if not isinstance(budget, Mapping | None):
            raise TypeError(f'budget must be a dict such as {{"dsp": 500, "lut": 0.25}}, not {budget!r}')
        shares, counts, costs = {}, {}, dict.fromkeys(_COSTS, math.inf)
        for name, value in (budget or {}).items():
            if name not in (*RESOURCES, "ports", *_COSTS):
                raise ValueError(
                    f"a budget has no {name!r}, only {', '.join((*RESOURCES, 'ports', *_COSTS))}"
                )
            if isinstance(value, bool) or not isinstance(value, Real) or not float(value) >= 0:
                raise ValueError(f"the budget's {name} must be a number, 0 or more, not {value!r}")
            if name in _COSTS:
                costs[name] = max(float(value), 1e-30)
            elif isinstance(value, Integral):
                counts[name] = int(value)
            elif float(value) <= 1:
                shares[name] = float(value)
            else:
                raise ValueError(
                    f"the budget's {name} must be a whole count, or a share up to 1.0, not {value}"
                )
        return Goal(objective, shares, counts, costs["seconds"], costs["joules"], costs["cycles"])

    def limits(self, target: Target) -> dict[str, float]:
        """The most of each resource and of the ports. What the budget leaves out has `device.room`."""
        device = target.device
        ports = device.memories[0].ports if device.memories else math.inf
        whole = {name: getattr(device, name) for name in RESOURCES} | {"ports": ports}
        found = {name: getattr(device.room, name) for name in RESOURCES} | {"ports": ports}
        found |= {name: share and share * whole[name] for name, share in self.shares.items()}
        return found | {name: min(count, whole[name]) for name, count in self.counts.items()}

    def excess(self, figures: Figures) -> float:
        """Above 1 if it takes more time or energy than the budget."""
        time = max(figures.seconds / self.most_seconds, figures.cycles / self.most_cycles)
        return max(time, figures.joules / self.most_joules)

    def score(self, figures: Figures) -> float:
        """Less is better. Over the budget, all that counts is how far."""
        if (excess := self.excess(figures)) > 1:
            return _OVER_BUDGET * excess
        return figures[OBJECTIVES.index(self.objective)]
