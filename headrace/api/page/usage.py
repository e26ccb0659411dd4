"""How much of each stream, port and resource a run uses. The fullest come first."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from headrace.api.page import folding
from headrace.api.page.charts import steps
from headrace.api.page.network import bundles
from headrace.api.report import Report
from headrace.backend_sim.results import PortUse, StreamUse, Timing
from headrace.hardware.devices import Device
from headrace.hardware.schedule import Design

if TYPE_CHECKING:
    from headrace.backend_sim.timeline import Timeline

_UNFOLDED = 12
_RESOURCES = {"lut": "LUT", "ff": "Flip-flop", "dsp": "DSP", "bram18": "BRAM18", "uram": "URAM"}


@dataclass(frozen=True)
class Fifos:
    """One stream, or like ones, for which the fullest stands."""

    label: str
    count: int
    full: int  # how many of them ever were
    use: StreamUse
    history: str  # an outline of the mean fill


@dataclass(frozen=True)
class Port:
    bundle: str
    arrays: list[str]
    bank: str | None
    bits: int
    use: PortUse
    limit: float  # bytes a second: its bank's, or its own where the memory is ideal
    own_limit: float  # a beat a cycle, in each direction that it uses
    others: float  # what other ports take from its bank
    history: str


@dataclass(frozen=True)
class Resource:
    name: str
    used: int
    room: int
    available: int

    @property
    def share(self) -> float:
        return self.used / self.available if self.available else float(self.used > 0)


def fifos(timing: Timing, timeline: Timeline | None) -> list[Fifos]:
    streams, rows = timing.streams, []
    for names in folding.fold(streams, lambda name: (folding.stem(name), streams[name].depth), _UNFOLDED):
        uses = [streams[name] for name in names]
        fullest = max(uses, key=lambda use: use.peak)
        fill = np.mean([timeline.streams[name] for name in names], axis=0) if timeline else None
        history = "" if fill is None else _history(fill)
        full = sum(use.peak >= use.depth for use in uses)
        rows.append(Fifos(folding.label(names), len(names), full, fullest, history))
    return sorted(rows, key=lambda row: (-row.use.peak / row.use.depth, -row.use.tokens))


def ports(design: Design, timing: Timing, timeline: Timeline | None) -> list[Port]:
    target, behind, rows = design.target, bundles(design), []
    hertz = target.clock_mhz * 1e6
    on_bank: dict[str | None, float] = defaultdict(float)
    for bundle, use in timing.ports.items():
        on_bank[behind[bundle][0][1].bank] += use.bytes_per_second
    for bundle, use in timing.ports.items():
        memory = behind[bundle][0][1]
        bank, bits = None if target.has_ideal_memory else memory.bank, memory.width or 8
        own = bits / 8 * hertz * (2 if use.bytes_read and use.bytes_written else 1)
        limit = target.bank(bank).bytes_per_cycle * hertz if bank else own
        others = max(on_bank[bank] - use.bytes_per_second, 0) if bank else 0
        history = _history(timeline.ports[bundle]) if timeline else ""
        arrays = [name for name, _ in behind[bundle]]
        rows.append(Port(bundle, arrays, bank, bits, use, limit, own, others, history))
    return sorted(rows, key=lambda row: -row.use.bytes_per_second / min(row.limit, row.own_limit))


def _history(row: NDArray[np.float64]) -> str:
    """To its own scale, since the bar beside it gives the size."""
    return steps(row / (row.max() or 1))


def resources(report: Report, device: Device) -> list[Resource]:
    counts = [asdict(each) for each in (report.resources, device.room, report.available)]
    rows = [Resource(name, *(each[kind] for each in counts)) for kind, name in _RESOURCES.items()]
    return sorted((row for row in rows if row.used or row.available), key=lambda row: -row.share)
