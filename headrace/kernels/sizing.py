"""What the topics share in choosing a design: rounding sizes, and a device's ports and RAM blocks."""

from __future__ import annotations

import headrace as hr
from headrace.passes import widths

BRAM18_BYTES = 2048
URAM_WORDS = 4096
"""Each has 8 bytes, and a bank of narrower elements keeps only one in each."""

URAM_BYTES = 8 * URAM_WORDS


def pieces(total: int, size: int) -> int:
    """How many pieces of `size` cover `total`."""
    return -(-total // size)


def power_above(size: int, least: int = 1) -> int:
    """The next power of two, or `least`. Limits are rounded so, in order that one build serves many sizes."""
    return max(least, widths.power_above(max(size, 1)))


def power_below(limit: int) -> int:
    """The largest power of two up to `limit`, and at least 1."""
    return 1 << max(limit, 1).bit_length() - 1


def port_lanes(device: hr.Device, itemsize: int) -> int:
    """The elements of a port's word."""
    return max(device.port_bits // (8 * itemsize), 1)


def banked_ports(device: hr.Device, other_ports: int = 0) -> int:
    """How many ports can each have a bank of the fastest memory, beside `other_ports` that need none."""
    if not device.memories:
        return 1
    return min(device.memories[0].banks, device.memories[0].ports - other_ports)


def ram_blocks(capacity: int, banks: int, itemsize: int) -> dict[str, int]:
    """The blocks that a vector in so many banks takes, in each kind of RAM."""
    depth = capacity // banks
    return {"bram": banks * pieces(depth * itemsize, BRAM18_BYTES), "uram": banks * pieces(depth, URAM_WORDS)}
