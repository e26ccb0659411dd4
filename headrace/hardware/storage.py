"""The area of arrays, FIFOs and AXI adapters."""

from __future__ import annotations

import math
from collections.abc import Iterable

from headrace.hardware.addresses import bank_counts, is_registers
from headrace.hardware.area import Resources
from headrace.hardware.fifos import is_shift_register
from headrace.ir.nodes import Array, Stream
from headrace.ir.types import OffChip, OnChip

_BRAM_SHAPES = ((16384, 1), (8192, 2), (4096, 4), (2048, 9), (1024, 18), (512, 36))
URAM_WORDS, URAM_BITS = 4096, 72  # an element has a word to itself, however narrow it is
_LUTRAM_BITS = 1024  # a smaller memory takes no block RAM
_FIFO_CONTROL = Resources(lut=35, ff=10)


def _blocks(words: int, bits: int, shape: tuple[int, int]) -> int:
    return -(-words // shape[0]) * -(-bits // shape[1])


def _ram(words: int, bits: int, storage: str | None = None, ports: int = 1) -> Resources:
    """`ports` reads, or writes, a cycle. All copies share one write port, and each adds a read port."""
    if ports > 2:
        return _ram(words, bits, storage, 2) * (ports - 1)
    if storage == "uram":
        return Resources(uram=_blocks(words, bits, (URAM_WORDS, URAM_BITS)))
    if storage == "lutram" or (storage is None and words * bits < _LUTRAM_BITS):
        return Resources(lut=_blocks(words, bits, (64, 1)), ff=bits) * ports
    shapes = _BRAM_SHAPES if ports == 1 else _BRAM_SHAPES[:-1]  # the widest reads on one port only
    if bits in (32, 64):  # Vitis builds these from the widest shape, however deep they are
        return Resources(bram18=_blocks(words, bits, shapes[-1]))
    return Resources(bram18=min(_blocks(words, bits, shape) for shape in shapes))


def array_area(array: Array, copies: int = 1, ports: int = 1) -> Resources:
    """A local array or a table. A ping-pong buffer has two copies. Registers count as logic."""
    if is_registers(array):
        return Resources(ff=array.size * array.element.bits * (copies - 1))
    counts = bank_counts(array)
    words = math.prod(
        -(-size // max(count, 1)) for size, count in zip(array.fixed_shape, counts, strict=True)
    )
    storage = array.memory.storage if isinstance(array.memory, OnChip) else None
    return _ram(words * copies, array.element.bits, storage, ports) * math.prod(counts)


def fifo_area(stream: Stream, depth: int) -> Resources:
    if stream.storage == "hbm":
        return Resources()  # a report counts its rings instead
    if is_shift_register(stream, depth):
        return _FIFO_CONTROL + Resources(
            lut=_blocks(depth, stream.bits, (32, 1)), ff=2 * stream.bits * (depth <= 2)
        )
    return _FIFO_CONTROL + _ram(depth, stream.bits, stream.storage or "bram") + Resources(ff=stream.bits)


def control_area(scalar_bits: Iterable[int], pointers: int) -> Resources:
    """The AXI-Lite slave, which has a register for each scalar and for each array's address."""
    words = sum(-(-bits // 32) for bits in scalar_bits) + 2 * pointers
    return Resources(lut=40, ff=36) + Resources(lut=64, ff=36) * words


def adapter_area(port: OffChip, directions: int) -> Resources:
    """Each direction that is used buffers every outstanding burst."""
    assert port.width and port.burst and port.outstanding
    buffer = _ram(port.burst * port.outstanding, port.width, "bram")
    return Resources(lut=500 + 2 * port.width, ff=550 + 5 * port.width) + buffer * directions
