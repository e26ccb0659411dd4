"""Chooses memory banks: the emptiest that has room, or a range of them for data larger than one."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Hashable, Iterator, Mapping
from typing import NamedTuple, TypeVar

from headrace.errors import CompileError, Loc
from headrace.hardware.devices import MemorySystem
from headrace.hardware.target import Target
from headrace.ir.nodes import Array

_Key = TypeVar("_Key", bound=Hashable)
_PAGE = 4096


class Demand(NamedTuple):
    """Of ports that must lead to the same banks."""

    ports: int
    size: int  # bytes, or 0 if unknown
    bank: str | None = None  # if it is settled already


def in_pages(size: int) -> int:
    """The bytes that a buffer takes from its bank."""
    return -(-size // _PAGE) * _PAGE


def buffer_bytes(array: Array, elements: int | None = None) -> int:
    """What the array takes from its bank: nothing, if it has a run-time size and `elements` is not given."""
    fixed = math.prod(size if isinstance(size, int) else 0 for size in array.shape)
    return in_pages((fixed if elements is None else elements) * array.element.bytes)


class Banks:
    def __init__(self, target: Target, loc: Loc) -> None:
        self.target, self.loc = target, loc
        self.overfull: list[Hashable] = []  # the demands that found no room
        self._ports: Counter[str] = Counter()
        self._sharers: Counter[tuple[str, int]] = Counter()
        self._filled: Counter[tuple[str, int]] = Counter()
        self._taken = 0

    def assign(self, demands: Mapping[_Key, Demand]) -> dict[_Key, str]:
        """Settled demands go first, and then those that need the longest ranges."""
        systems = self.target.device.memories
        smallest = min((_capacity(system) for system in systems), default=1)
        order = sorted(demands, key=lambda key: (not demands[key].bank, -(demands[key].size // smallest)))
        chosen = {}
        for key in order:
            chosen[key] = self._named(demands[key].bank) or self._emptiest(demands[key])
            if not self._take(chosen[key], demands[key]):
                self.overfull.append(key)
        return chosen

    def _named(self, bank: str | None) -> str | None:
        """A number stands for that bank of the main memory."""
        if bank is None or not bank.isdecimal():
            return bank
        systems = self.target.device.memories
        if systems and int(bank) < systems[0].banks:
            return _spelled(systems[0], range(int(bank), int(bank) + 1))
        return bank if systems else f"DDR[{bank}]"

    def _emptiest(self, demand: Demand) -> str:
        systems = self.target.device.memories
        if not systems:
            return f"DDR[{self._taken}]"
        reachable = [s for s in systems if self._ports[s.name] + demand.ports <= s.ports] or [systems[0]]
        for system in reachable:
            if ranges := list(self._ranges_with_room(system, demand.size)):
                return _spelled(system, min(ranges, key=lambda banks: self._crowding(system, banks)))
        return _spelled(reachable[0], range(reachable[0].banks))

    def _ranges_with_room(self, system: MemorySystem, size: int) -> Iterator[range]:
        least = max(-(-size // _capacity(system)), 1)
        for length in range(least, min(least + 1, system.banks) + 1):
            ranges = (range(first, first + length) for first in range(system.banks - length + 1))
            yield from (banks for banks in ranges if sum(self._room(system, i) for i in banks) >= size)

    def _crowding(self, system: MemorySystem, banks: range) -> tuple[int, int]:
        return len(banks), sum(self._sharers[system.name, index] for index in banks)

    def _room(self, system: MemorySystem, index: int) -> int:
        return _capacity(system) - self._filled[system.name, index]

    def _take(self, bank: str, demand: Demand) -> bool:
        """Whether the data has room there."""
        device, found = self.target.device, self.target.locate(bank)
        self._taken += 1
        if found is None:
            if device.memories:
                known = " or ".join(f"{s.name}[0] to {s.name}[{s.banks - 1}]" for s in device.memories)
                raise CompileError(f"{device.name} has no memory bank {bank!r}", self.loc, f"Use {known}.")
            return True
        (system, indices), left = found, demand.size
        self._ports[system.name] += demand.ports
        for index in indices:
            held = min(left, self._room(system, index))
            self._sharers[system.name, index] += demand.ports
            self._filled[system.name, index] += held
            left -= held
        return not left


def _capacity(system: MemorySystem) -> int:
    return system.megabytes << 20


def _spelled(system: MemorySystem, banks: range) -> str:
    if system.banks == 1:
        return system.name
    return f"{system.name}[{banks[0]}:{banks[-1]}]" if len(banks) > 1 else f"{system.name}[{banks[0]}]"
