"""The modelled energy of a run."""

from __future__ import annotations

import dataclasses
from typing import TYPE_CHECKING, Any

from headrace.api.display import Displayed, Part, Table, duration, scaled
from headrace.hardware.power import lut_equivalents, power_model

if TYPE_CHECKING:
    from headrace.api.run import Run

_PICO = 1e-12


@dataclasses.dataclass(frozen=True)
class Energy(Displayed):
    """Of the whole board while the kernel runs, without the host. Every figure is modelled."""

    seconds: float
    static_joules: float
    logic_joules: float  # of the design's resources, at its clock
    memory_joules: float  # of its off-chip traffic
    basis: str  # what the model rests on, for this device
    extrapolated: bool  # whether no reading of this board is among those that it was fitted to

    @property
    def joules(self) -> float:
        return self.static_joules + self.logic_joules + self.memory_joules

    @property
    def watts(self) -> float:
        return self.joules / self.seconds

    @property
    def parts(self) -> dict[str, float]:
        """In joules."""
        return {"static": self.static_joules, "logic": self.logic_joules, "memory": self.memory_joules}

    def as_dict(self) -> dict[str, Any]:
        """Plain values, ready for JSON."""
        return {"joules": self.joules, "watts": self.watts, **dataclasses.asdict(self)}

    def _parts(self) -> list[Part]:
        rows = [(name, scaled(part, "J"), f"{part / self.seconds:.2f}") for name, part in self.parts.items()]
        return [
            f"{scaled(self.joules, 'J')}: {self.watts:.1f} W for {duration(self.seconds)} "
            f"(modelled; {self.basis})",
            Table(("part", "energy", "W"), rows),
        ]


def energy(run: Run, seconds: float) -> Energy:
    model, clocked, moved = power_model(run._build.options.target.device), 0.0, 0
    for each in run._launches():
        clocked += lut_equivalents(each.report.resources) * (each.cycles or 0)
        moved += sum(use.bytes_read + use.bytes_written for use in each.ports.values())
    return Energy(
        seconds,
        model.static_watts * seconds,
        model.logic_picojoules * _PICO * clocked,
        model.byte_picojoules * _PICO * moved,
        model.basis,
        model.extrapolated,
    )
