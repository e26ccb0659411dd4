"""A run against its roofs: what the arithmetic and the memory allow, in its design and on its device."""

from __future__ import annotations

import dataclasses
import math
from collections import Counter
from typing import TYPE_CHECKING, Any, Literal

from headrace.api.display import Displayed, Part, Table, scaled
from headrace.api.platforms.counting import count_operations
from headrace.hardware import roofs
from headrace.passes.counting.arithmetic import Kind

if TYPE_CHECKING:
    from headrace.api.run import Run

_TIE = 0.95  # a loop that its ports pace is busy for as long as they are, and for its depth


@dataclasses.dataclass(frozen=True)
class Roofline(Displayed):
    """Every figure is modelled. The `peak` roofs are the design's, and the `device` roofs any design's."""

    operations: int  # the source's arithmetic, as this run did it
    bytes: int  # to and from off-chip memory
    seconds: float
    peak_operations_per_second: float  # if the busiest task never waited
    peak_bytes_per_second: float  # if the busiest bank or port never rested
    device_operations_per_second: float  # with the chip full of units for this mix of operations
    device_bytes_per_second: float  # of all its banks; infinite where memory is ideal
    bound: Literal["compute", "memory"]  # the lower of the design's roofs
    exact: bool  # False if the count of operations had to do without some contents, or without timing

    @property
    def intensity(self) -> float:
        """Operations for each off-chip byte."""
        return self.operations / self.bytes if self.bytes else math.inf if self.operations else 0.0

    @property
    def operations_per_second(self) -> float:
        return self.operations / self.seconds

    @property
    def bytes_per_second(self) -> float:
        return self.bytes / self.seconds

    @property
    def device_bound(self) -> Literal["compute", "memory"]:
        """What would bind the best design with this intensity."""
        moving = self.bytes / self.device_bytes_per_second
        computing = self.operations and self.operations / self.device_operations_per_second
        return "memory" if moving > computing else "compute"

    @property
    def efficiency(self) -> float:
        """The share of the binding roof that the run reached."""
        if self.bound == "memory":
            return self.bytes_per_second / self.peak_bytes_per_second
        return self.operations and self.operations_per_second / self.peak_operations_per_second

    def as_dict(self) -> dict[str, Any]:
        """Plain values, ready for JSON. What has no limit is None."""
        derived = ("intensity", "operations_per_second", "bytes_per_second", "device_bound", "efficiency")
        figures = dataclasses.asdict(self) | {name: getattr(self, name) for name in derived}
        return {name: None if value == math.inf else value for name, value in figures.items()}

    def _parts(self) -> list[Part]:
        rows = [
            ("this run", self.operations_per_second, self.bytes_per_second),
            ("the design's roofs", self.peak_operations_per_second, self.peak_bytes_per_second),
            ("the device's roofs", self.device_operations_per_second, self.device_bytes_per_second),
        ]
        count = f"{'' if self.exact else 'About '}{self.operations:,} operations"
        intensity = f": {self.intensity:.3g} operations a byte" if self.bytes else ""
        return [
            f"{count} and {self.bytes:,} off-chip bytes{intensity} (modelled)",
            Table(("", "compute", "memory"), [(n, scaled(o, "op/s"), scaled(b, "B/s")) for n, o, b in rows]),
            f"The design's {self.bound} roof binds, and the run reaches {self.efficiency:.0%} of it. "
            f"On the device, the {self.device_bound} roof is the lower.",
        ]


def roofline(run: Run, seconds: float) -> Roofline:
    mix, exact, moved, computing, moving = Counter[Kind](), True, 0, 0.0, 0.0
    for each in run._launches():
        assert each._snapshot is not None
        counts, is_exact = count_operations(each._build, each._snapshot)
        mix, exact = mix + counts, exact and is_exact
        traffic = {name: (use.bytes_read, use.bytes_written) for name, use in each.ports.items()}
        moved += sum(map(sum, traffic.values()))
        moving += roofs.least_memory_seconds(each._build.timed.design, traffic)
        computing += _busiest(each) / (each.report.clock_mhz * 1e6)
    target, operations = run._build.options.target, mix.total()
    peak = operations / computing
    # Shared subexpressions and constants can let a design beat the table of units.
    device_peak = max(roofs.compute_roof(target, mix.items()), peak if run.report.fits else 0.0)
    return Roofline(
        operations=operations,
        bytes=moved,
        seconds=seconds,
        peak_operations_per_second=peak,
        peak_bytes_per_second=moved / min(moving, seconds) if moved else roofs.memory_roof(target),
        device_operations_per_second=device_peak,
        device_bytes_per_second=roofs.memory_roof(target),
        bound="memory" if moved and (not operations or moving >= _TIE * computing) else "compute",
        exact=exact,
    )


def _busiest(run: Run) -> int:
    """A task that holds a region is left out, since it counts as busy while its own tasks wait."""
    parents = {name.rpartition(".")[0] for name in run.tasks}
    return max([1, *(time.busy for name, time in run.tasks.items() if name not in parents)])
