"""Boards and chips."""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import cache
from typing import Any, cast

from headrace.hardware.area import Resources
from headrace.hardware.tables import table

_LUT_PERCENT, _OTHER_PERCENT = 70, 80


@dataclass(frozen=True)
class MemorySystem:
    """Equal banks of off-chip memory, named as the linker names them: `HBM[0]`, `HBM[1]` and so on."""

    name: str
    banks: int
    megabytes: int  # of each bank
    ports: int  # how many AXI masters reach these banks, in all
    gb_per_s: float  # what one bank sustains
    burst_ns: float  # the least time for which a burst holds its bank
    latency_ns: float


@dataclass(frozen=True)
class Device:
    """A chip, and the board round it if there is one.

    Start from a known one, as in `dataclasses.replace(Device.named("u280"), dsp=4000)`, or give every
    count. Without `memories`, each port has an ideal memory of its own.
    """

    name: str
    part: str
    lut: int
    ff: int
    dsp: int
    bram18: int
    uram: int = 0
    dies: int = 1
    clock_mhz: float = 100.0
    memories: tuple[MemorySystem, ...] = ()
    port_bits: int = 512  # the widest AXI port that pays
    platform: str | None = None

    def __post_init__(self) -> None:
        _family(self.part)
        object.__setattr__(self, "memories", tuple(self.memories))

    @staticmethod
    def named(name: str) -> Device:
        """A board, such as "u280", or a bare part, such as "xc7z020-clg400-1"."""
        return _named(name)

    @property
    def resources(self) -> Resources:
        return Resources(self.dsp, self.bram18, self.uram, self.lut, self.ff)

    @property
    def room(self) -> Resources:
        """What a design may take and still be expected to route: 70 % of the LUTs, and 80 % of the rest."""
        dsp, bram18, uram, ff = (
            n * _OTHER_PERCENT // 100 for n in (self.dsp, self.bram18, self.uram, self.ff)
        )
        return Resources(dsp, bram18, uram, self.lut * _LUT_PERCENT // 100, ff)

    @property
    def family(self) -> str:
        """Which table of operators applies."""
        return str(_family(self.part)[1]["table"])

    @property
    def area_table(self) -> str | None:
        """Which table replaces some of the family's areas, if any does."""
        return cast(str | None, _family(self.part)[1].get("area"))

    @property
    def speed(self) -> float:
        """How much faster this part's logic is than that of its family's table."""
        grades = _family(self.part)[1]["grades"]
        grade = re.search(r"-([123])(LV)?[A-Z]*(-[A-Z0-9]+)*$", self.part.upper())
        return float(grades.get(grade[1] + (grade[2] or ""), grades[grade[1]]) if grade else grades["1"])


@cache
def _named(name: str) -> Device:
    board = dict(table("devices")["boards"].get(name.lower(), {}))
    part = board.pop("part", name)
    chip, family = _family(part)
    counts = next((row for chips, row in table("devices")["chips"].items() if chip in chips.split()), None)
    if counts is None:
        raise ValueError(f"device {name!r}: the size of this chip is not known. Describe it with hr.Device.")
    lut, dsp, bram18, uram, dies = counts
    memories = tuple(MemorySystem(**memory) for memory in board.pop("memories", ()))
    clock_mhz = float(board.pop("clock_mhz", family["clock_mhz"]))
    return Device(name.lower(), part, lut, 2 * lut, dsp, bram18, uram, dies, clock_mhz, memories, **board)


@cache
def _family(part: str) -> tuple[str, dict[str, Any]]:
    """The chip that a part number names, and its family."""
    if re.fullmatch(r"x[caq][a-z0-9_-]+", part.lower()):
        for family in table("devices")["families"]:
            if chip := re.match(family["pattern"], part.lower()[2:]):
                return chip[0], family
    boards = ", ".join(table("devices")["boards"])
    raise ValueError(
        f"unknown device {part!r}. Name a board ({boards}), or a 7-series or UltraScale+ part number "
        "such as xc7z020-clg400-1."
    )
