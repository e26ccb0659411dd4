"""What the solvers' hosts share: checking parameters, and sizing and shaping vectors for the chip."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import headrace as hr
from headrace.kernels.hosting import whole

OPTIONS = ("device", "clock_mhz", "memory", "bind")

_LEAST_CAPACITY = 1 << 15  # so that one build serves all small matrices
_URAM_WORDS, _BRAM18_BYTES = 4096, 2048


class Ram(NamedTuple):
    capacity: int
    storage: str


def ram_for(rows: int, vectors: int, banks: int, dtype: np.dtype[Any], device: hr.Device) -> Ram | None:
    """Room for so many vectors, each in `banks` banks, or None if the device has too little."""
    needed = max(1 << max(rows - 1, 0).bit_length(), banks)
    for capacity, part in ((max(needed, _LEAST_CAPACITY), 0.5), (needed, 1)):
        depth = capacity // banks
        blocks = {"uram": -(-depth // _URAM_WORDS), "bram": -(-depth * dtype.itemsize // _BRAM18_BYTES)}
        available = {"uram": device.room.uram, "bram": device.bram18 / 2}  # ports and streams need BRAM too
        for storage in ("uram", "bram") if depth >= _URAM_WORDS else ("bram", "uram"):
            if vectors * banks * blocks[storage] <= part * available[storage]:
                return Ram(capacity, storage)
    return None


def in_words(vector: NDArray[Any], banks: int, dtype: np.dtype[Any], padding: int) -> NDArray[Any]:
    words = np.full((-(-len(vector) // banks), banks), padding, dtype)
    words.reshape(-1)[: len(vector)] = vector
    return words


def check_names(taker: str, settings: dict[str, Any], names: tuple[str, ...]) -> None:
    for name in settings:
        if name not in names:
            raise TypeError(f"{taker} takes {', '.join(names)}, and not {name}")


def element_of(dtype: np.dtype[Any]) -> Any:
    return hr.f32 if dtype == np.float32 else hr.f64


def power_of_two(name: str, value: Any, most: int) -> int:
    count = whole(name, value, 1, most)
    if count & count - 1:
        raise ValueError(f"{name} must be a power of two, not {count}")
    return count
