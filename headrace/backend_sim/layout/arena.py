"""Memory that stays where it is, and that one copy returns to its state before a run."""

from __future__ import annotations

import ctypes
from collections.abc import Iterable, Sequence
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from headrace.backend_sim.state import ENTRY_WORDS, WORD, Queue, address
from headrace.passes.widths import power_above

_S = TypeVar("_S", bound=ctypes.Structure)
_BLOCK_BYTES = 1 << 16
_CACHE_LINE = 64


def view(start: int, size: int) -> NDArray[np.uint8]:
    return np.frombuffer(memoryview((ctypes.c_uint8 * size).from_address(start)), np.uint8)


class Pool:
    """Zeroed memory, handed out in pieces."""

    def __init__(self) -> None:
        self._blocks: list[NDArray[np.uint8]] = []
        self.spans: list[list[int]] = []  # each block's start, and the end of what is taken
        self._end = 0

    def take(self, size: int) -> int:
        alignment = _CACHE_LINE if size >= 4 * _CACHE_LINE else WORD
        if not self.spans or self.spans[-1][1] + alignment + size > self._end:
            block = np.zeros(max(size + alignment, _BLOCK_BYTES), np.uint8)
            self._blocks.append(block)
            self.spans.append([block.ctypes.data] * 2)
            self._end = block.ctypes.data + block.size
        start = -(-self.spans[-1][1] // alignment) * alignment
        self.spans[-1][1] = start + size
        return start

    def words(self, values: Sequence[int]) -> int:
        start = self.take(WORD * len(values))
        (ctypes.c_int64 * len(values)).from_address(start)[:] = list(values)
        return start


class Arena:
    def __init__(self) -> None:
        self.fresh = Pool()  # as it was sealed, at the start of each run
        self.lasting = Pool()  # constants, and what a run writes before it reads
        self._sealed: list[tuple[int, bytes]] = []

    def new(self, kind: type[_S], **fields: int) -> _S:
        struct = kind.from_address(self.fresh.take(ctypes.sizeof(kind)))
        for name, value in fields.items():
            setattr(struct, name, value)
        return struct

    def queue(self, capacity: int) -> int:
        size = power_above(capacity)
        return address(self.new(Queue, data=self.lasting.take(size * ENTRY_WORDS * WORD), mask=size - 1))

    def list_of(self, structs: Iterable[ctypes.Structure]) -> int:
        """Their addresses, and then a 0."""
        return self.lasting.words([*map(ctypes.addressof, structs), 0])

    def image(self) -> Image:
        return Image([(start, ctypes.string_at(start, end - start)) for start, end in self.fresh.spans])

    def seal(self) -> None:
        self._sealed = self.image().parts

    def reset(self) -> None:
        for start, content in self._sealed:
            ctypes.memmove(start, content, len(content))


class Image:
    """A copy of an arena's structs, which a later run leaves alone."""

    def __init__(self, parts: list[tuple[int, bytes]]) -> None:
        self.parts = parts

    def of(self, struct: _S) -> _S:
        place = ctypes.addressof(struct)
        start, content = next(part for part in self.parts if 0 <= place - part[0] < len(part[1]))
        return type(struct).from_buffer_copy(content, place - start)
