"""What the solvers' hosts share: sizing and shaping vectors for the chip."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import headrace as hr
from headrace.kernels.sizing import URAM_WORDS, pieces, power_above, ram_blocks

_LEAST_CAPACITY = 1 << 15  # so that one build serves all small matrices


class Ram(NamedTuple):
    capacity: int
    storage: str


def ram_for(rows: int, vectors: int, banks: int, dtype: np.dtype[Any], device: hr.Device) -> Ram | None:
    """Room for so many vectors, each in `banks` banks, or None if the device has too little."""
    needed = power_above(rows, banks)
    for capacity, part in ((max(needed, _LEAST_CAPACITY), 0.5), (needed, 1)):
        blocks = ram_blocks(capacity, banks, dtype.itemsize)
        available = {"uram": device.room.uram, "bram": device.bram18 / 2}  # ports and streams need BRAM too
        for storage in ("uram", "bram") if capacity // banks >= URAM_WORDS else ("bram", "uram"):
            if vectors * blocks[storage] <= part * available[storage]:
                return Ram(capacity, storage)
    return None


def in_words(vector: NDArray[Any], banks: int, dtype: np.dtype[Any], padding: int) -> NDArray[Any]:
    words = np.full((pieces(len(vector), banks), banks), padding, dtype)
    words.reshape(-1)[: len(vector)] = vector
    return words
