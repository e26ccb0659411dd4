"""The scheduler's report, as users print it."""

from __future__ import annotations

import dataclasses
import os
from collections.abc import Iterable, Iterator
from itertools import groupby
from operator import attrgetter
from typing import Any

from headrace.api.display import Displayed, Part, Table
from headrace.hardware import report
from headrace.passes.remarks import Remark

_EXTRAPOLATED = "These latencies are extrapolated, since no known Vitis report has them at this clock: {}."


@dataclasses.dataclass(frozen=True)
class Report(Displayed, report.Report):
    """What synthesis is expected to say: `loops`, `resources`, `fits` and `latency`. All are modelled."""

    remarks: tuple[Remark, ...] = ()  # what the passes did to each loop, and what they did not and why

    def as_dict(self) -> dict[str, Any]:
        """Plain values, ready for JSON."""
        return dataclasses.asdict(self)

    def _parts(self) -> list[Part]:
        latency = "depends on the input" if self.latency is None else f"is {self.latency:,} cycles"
        verdict = "It fits." if self.fits else "It does NOT fit."
        loops = [(_place(loop), loop.ii or "-", loop.depth or "-") for loop in self.loops]
        used, available = dataclasses.asdict(self.resources), dataclasses.asdict(self.available)
        return [
            f"{self.kernel} on {self.device} at {self.clock_mhz:g} MHz, modelled. Its latency {latency}. "
            f"{verdict}",
            Table(("loop", "II", "depth"), loops, max_rows=len(loops)),
            *_limits(self.loops),
            *map(_remarks, (list(each) for _, each in groupby(self.remarks, attrgetter("file", "line")))),
            Table(("resource", "used", "available"), [(name, used[name], available[name]) for name in used]),
            *([_EXTRAPOLATED.format(", ".join(self.extrapolated))] if self.extrapolated else []),
        ]


def _limits(loops: Iterable[report.LoopReport]) -> Iterator[str]:
    """A pass makes many loops of one line, so each reason is given once for a line."""
    functions: dict[tuple[str, str], list[str]] = {}
    for loop in loops:
        if loop.ii != 1 and loop.limit:
            functions.setdefault((_line(loop), loop.limit), []).append(loop.function)
    for (line, limit), names in functions.items():
        yield f"{line} in {', '.join(dict.fromkeys(names))}: {limit}"


def _remarks(remarks: list[Remark]) -> str:
    """Those of one loop."""
    lines = (
        f"  {each.pass_name}{'' if each.done else ' was not applied'}: {each.text.rstrip('.')}."
        for each in remarks
    )
    return "\n".join((f"The loop at {os.path.basename(remarks[0].file)}:{remarks[0].line}:", *lines))


def _place(loop: report.LoopReport) -> str:
    return f"{_line(loop)} in {loop.function}"


def _line(loop: report.LoopReport) -> str:
    return f"{os.path.basename(loop.file)}:{loop.line}"
