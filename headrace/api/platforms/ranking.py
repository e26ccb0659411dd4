"""The result of `hr.rank_devices`."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator
from typing import Any, Literal

from headrace.api.display import Displayed, Part, Table, duration, scaled, shown_fields
from headrace.api.run import Run

Status = Literal["ok", "does not fit", "does not compile", "fails", "not timed"]


@dataclasses.dataclass(frozen=True)
class Platform:
    """A device, or the CPU. Unless its `status` is "ok", it has no figures and the `note` says why."""

    name: str
    status: Status
    note: str = ""
    seconds: float | None = None
    joules: float | None = None
    watts: float | None = None
    clock_mhz: float | None = None
    extrapolated: bool = False  # whether the power is
    time_rank: int | None = None  # from 1. Equal figures have equal ranks
    energy_rank: int | None = None
    speedup: float | None = None  # the CPU's time over this one
    energy_gain: float | None = None  # the CPU's energy over this one
    run: Run | None = dataclasses.field(default=None, repr=False, compare=False)

    def as_dict(self) -> dict[str, Any]:
        return shown_fields(self)


class Ranking(Displayed):
    """`rows` has the fastest first, and those without figures last. `ranking["u50"]` finds one by name."""

    def __init__(self, kernel: str, devices: list[Platform], cpu: Platform | None) -> None:
        rows = [*devices, *([cpu] if cpu else [])]
        placed = [_placed(row, rows, cpu) for row in rows]
        self.kernel, self.cpu = kernel, placed[-1] if cpu else None
        self.rows = tuple(sorted(placed, key=lambda row: (row.time_rank or len(rows) + 1, row.joules or 0)))

    @property
    def by_time(self) -> tuple[Platform, ...]:
        """Those that have figures, the CPU among them."""
        return tuple(row for row in self.rows if row.status == "ok")

    @property
    def by_energy(self) -> tuple[Platform, ...]:
        return tuple(sorted(self.by_time, key=lambda row: row.energy_rank or 0))

    def __iter__(self) -> Iterator[Platform]:
        return iter(self.rows)

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, key: int | str) -> Platform:
        if not isinstance(key, str):
            return self.rows[key]
        for row in self.rows:
            if row.name.lower() == key.lower():
                return row
        raise KeyError(f"no platform is named {key!r}, only {', '.join(row.name for row in self.rows)}")

    def as_dict(self) -> dict[str, Any]:
        """Plain values, ready for JSON."""
        return {"version": 1, "kernel": self.kernel, "rows": [row.as_dict() for row in self.rows]}

    def __repr__(self) -> str:
        return str(self)

    def _parts(self) -> list[Part]:
        header = ("platform", "MHz", "time", "rank", "speed-up", "W", "energy", "rank", "gain")
        extrapolated = ", ".join(row.name for row in self.rows if row.extrapolated)
        return [
            f"{self.kernel}: the devices' figures are modelled, and leave out the host and its transfers.",
            Table(header, [_cells(row) for row in self.rows], max_rows=len(self.rows)),
            *(f"{row.name}: {row.note}" for row in self.rows if row.note),
            *([f"The power of {extrapolated} is extrapolated from other boards."] if extrapolated else []),
        ]


def _placed(row: Platform, rows: list[Platform], cpu: Platform | None) -> Platform:
    if row.seconds is None or row.joules is None:
        return row
    return dataclasses.replace(
        row,
        time_rank=1 + sum(other.seconds < row.seconds for other in rows if other.seconds is not None),
        energy_rank=1 + sum(other.joules < row.joules for other in rows if other.joules is not None),
        speedup=cpu.seconds / row.seconds if cpu and cpu.seconds else None,
        energy_gain=cpu.joules / row.joules if cpu and cpu.joules else None,
    )


def _cells(row: Platform) -> tuple[object, ...]:
    if row.seconds is None or row.joules is None:
        return (row.name, "-", row.status, *"-" * 6)
    speedup, gain = (f"{ratio:.3g}x" if ratio else "-" for ratio in (row.speedup, row.energy_gain))
    time = duration(row.seconds), row.time_rank, speedup
    energy = f"{row.watts:.1f}", scaled(row.joules, "J"), row.energy_rank, gain
    return (row.name, f"{row.clock_mhz:g}" if row.clock_mhz else "-", *time, *energy)
