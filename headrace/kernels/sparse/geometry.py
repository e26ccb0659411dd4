"""The sizes of the many-channel design, which the packed matrix and the kernel must agree on."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

import headrace as hr
from headrace.kernels.hosting import device_of, one_of, whole
from headrace.kernels.sizing import URAM_WORDS, pieces
from headrace.kernels.sparse.device.channels import COLUMN_BITS, FEED, lanes_of

PARAMETERS = ("channels", "feeds", "window", "depth", "spacing", "storage")

_OTHER_PORTS = 3  # the plan, and the long rows' positions and totals
_MOST_CHANNELS = 24
_BRAM_WORDS = 1024  # with two ports, a BRAM18 is 16 bits of data wide
_PORT_BRAM18 = 32  # the buffers of a channel's port


@dataclass(frozen=True)
class Geometry:
    dtype: np.dtype[Any]
    channels: int
    feeds: int
    window: int
    depth: int
    spacing: int
    storage: str

    @property
    def width(self) -> int:
        """The lanes of one unit."""
        return lanes_of(self.dtype.itemsize)

    @property
    def lanes(self) -> int:
        return self.channels * self.width

    @property
    def block(self) -> int:
        """The elements of x that the units load in a cycle."""
        return self.feeds * FEED * 8 // self.dtype.itemsize

    @property
    def shift(self) -> int:
        return self.window.bit_length() - 1


def geometry_for(dtype: np.dtype[Any], settings: dict[str, Any]) -> Geometry:
    """The largest design that the device has the banks and RAM for, but for what `settings` state."""
    device = device_of(settings)
    banks = device.memories[0].banks if device.memories else 1
    feeds = int(one_of("feeds", settings.get("feeds", 4 if banks >= 16 else 1), (1, 2, 4)))
    storage = one_of("storage", settings.get("storage", "uram" if device.uram else "bram"), ("uram", "bram"))
    x_banks, lanes = feeds * FEED // 2, lanes_of(dtype.itemsize)
    full = x_banks * (URAM_WORDS if storage == "uram" else _BRAM_WORDS) * 8 // dtype.itemsize
    window = whole("window", settings.get("window", full), 64, 1 << COLUMN_BITS)
    if window.bit_count() != 1:
        raise ValueError(f"window must be a power of two, not {window}")
    rams = (lanes + 1) // 2 * x_banks * pieces(window, full)
    uram, bram18 = (rams, _PORT_BRAM18) if storage == "uram" else (0, 4 * rams + _PORT_BRAM18)
    bram18_of_sums = lanes * dtype.itemsize // 2  # for each _BRAM_WORDS of depth
    most = min(
        banks - feeds - _OTHER_PORTS if banks >= 16 else banks,
        device.room.uram // uram if uram else banks,
        device.room.bram18 // (bram18 + bram18_of_sums),
    )
    channels = whole("channels", settings.get("channels", max(min(most, _MOST_CHANNELS), 1)), 1, 64)
    spare = device.room.bram18 // (channels + 1) - bram18  # one share is for the other ports
    depth = settings.get("depth", _BRAM_WORDS * min(max(spare // bram18_of_sums, 1), 8))
    spacing = settings.get("spacing", _spacing(device, settings.get("clock_mhz")))
    depth, spacing = whole("depth", depth, 8, (1 << 32 - COLUMN_BITS) - 1), whole("spacing", spacing, 1, 256)
    return Geometry(dtype, channels, feeds, window, depth, spacing, storage)


def _spacing(device: hr.Device, clock_mhz: Any) -> int:
    """Enough cycles to read a sum, add to it and write it back."""
    clock = clock_mhz if isinstance(clock_mhz, int | float) else device.clock_mhz
    return 12 if clock <= 300 * min(device.speed, 1) else 20
