"""The result of a simulation."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from headrace.api.display import Displayed, Part, Table, duration, shown_fields
from headrace.api.frames import entry_point

if TYPE_CHECKING:
    from headrace.api.build import Build
    from headrace.api.platforms.energy import Energy
    from headrace.api.platforms.roofline import Roofline
    from headrace.api.report import Report
    from headrace.api.snapshot import Snapshot
    from headrace.backend_sim.results import PortUse, StreamUse, TaskTime, Timing


class Run(Displayed):
    """A kernel's `value`, its modelled cycles, and where they went. An untimed run has only the value."""

    __slots__ = ("_build", "_snapshot", "_timing", "value")

    def __init__(self, value: Any, timing: Timing | None, build: Build, snapshot: Snapshot | None) -> None:
        self.value, self._timing, self._build, self._snapshot = value, timing, build, snapshot

    @property
    def cycles(self) -> int | None:
        return self._timing.cycles if self._timing else None

    @property
    def seconds(self) -> float | None:
        """The modelled time on the device."""
        return self._timing.cycles / (self.report.clock_mhz * 1e6) if self._timing else None

    @property
    def report(self) -> Report:
        return self._build.report

    @property
    def tasks(self) -> Mapping[str, TaskTime]:
        return self._timing.tasks if self._timing else {}

    @property
    def streams(self) -> Mapping[str, StreamUse]:
        return self._timing.streams if self._timing else {}

    @property
    def ports(self) -> Mapping[str, PortUse]:
        return self._timing.ports if self._timing else {}

    @property
    def bottleneck(self) -> str | None:
        """What held the cycle count, in words."""
        from headrace.api.bottleneck import bottleneck

        return bottleneck(self._build.timed.design, self._timing) if self._timing else None

    @property
    def roofline(self) -> Roofline | None:
        """The arithmetic and the off-chip traffic, against the design's and the device's roofs."""
        from headrace.api.platforms.roofline import roofline

        return None if self.seconds is None else roofline(self, self.seconds)

    @property
    def energy(self) -> Energy | None:
        """The board's modelled energy."""
        from headrace.api.platforms.energy import energy

        return None if self.seconds is None else energy(self, self.seconds)

    def _launches(self) -> Iterable[Run]:
        """The runs of single kernels that make up this one."""
        return (self,)

    def _kept_launches(self) -> Iterable[Run]:
        """Those of them that can be had without simulating."""
        return self._launches()

    @entry_point
    def emit(self, directory: str | os.PathLike[str], *, force: bool = False) -> Path:
        """Writes the Vitis project, with a testbench for this run's inputs. Gives its source file."""
        return self._build.emit(directory, self._snapshot.inputs() if self._snapshot else None, force)

    @entry_point
    def html(self, path: str | os.PathLike[str]) -> Path:
        """Writes the report as one page that works offline. Its timeline times the run again."""
        from headrace.api.page import write_page

        return write_page(path, self)

    def _repr_html_(self) -> str:
        from headrace.api.page import notebook_page

        return notebook_page(self)

    def with_value(self, value: Any) -> Run:
        """The same run with another value, for a wrapper whose result is an output array."""
        return Run(value, self._timing, self._build, self._snapshot)

    def as_dict(self) -> dict[str, Any]:
        """Everything but the value, ready for JSON."""
        groups: dict[str, Mapping[str, Any]] = {
            "tasks": self.tasks,
            "streams": self.streams,
            "ports": self.ports,
        }
        return {
            "cycles": self.cycles,
            "seconds": self.seconds,
            "bottleneck": self.bottleneck,
            **{
                kind: {name: shown_fields(each) for name, each in group.items()}
                for kind, group in groups.items()
            },
            "report": self.report.as_dict(),
        }

    def __repr__(self) -> str:
        return f"Run(kernel={self.report.kernel!r}, value={self.value!r}, cycles={self.cycles})"

    def _parts(self) -> list[Part]:
        from headrace.api.bottleneck import port_label

        report, design = self.report, self._build.timed.design
        if self.seconds is None:
            return [f"{report.kernel}: an untimed run, whose value is {self.value!r}"]
        tasks = [(name, time.busy, time.starved, time.blocked) for name, time in self.tasks.items()]
        streams = [(name, use.depth, use.peak, use.tokens) for name, use in self.streams.items()]
        ports = [
            (port_label(design, name), use.bytes_read, use.bytes_written, f"{use.bytes_per_second / 1e9:.2f}")
            for name, use in self.ports.items()
        ]
        return [
            f"{report.kernel}: {self.cycles:,} cycles, {duration(self.seconds)} on {report.device} "
            f"at {report.clock_mhz:g} MHz (modelled)",
            Table(("task", "busy", "starved", "blocked"), tasks),
            Table(("stream", "depth", "peak", "tokens"), streams),
            Table(("port", "bytes read", "bytes written", "GB/s"), ports),
            str(self.bottleneck),
        ]
