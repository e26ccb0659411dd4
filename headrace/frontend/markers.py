"""Markers that say where an array is kept: ports and partitions."""

from __future__ import annotations

import math
import operator
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, Literal

from headrace.ir.types import Memory, OffChip, OnChip, Partition


@dataclass(frozen=True)
class PartitionMarker:
    kind: Literal["cyclic", "block", "complete"]
    factor: int
    dim: int | None  # None means every dimension


def cyclic(factor: int, dim: int = 0) -> PartitionMarker:
    """Deals the elements of a dimension out to `factor` banks in turn."""
    return PartitionMarker("cyclic", factor, dim)


def block(factor: int, dim: int = 0) -> PartitionMarker:
    """Cuts a dimension into `factor` runs of consecutive elements, each in its own bank."""
    return PartitionMarker("block", factor, dim)


def complete(dim: int | None = None) -> PartitionMarker:
    """Gives each index of a dimension its own bank. With no `dim`, the array becomes registers."""
    return PartitionMarker("complete", 0, dim)


def axi(
    *,
    bundle: str | None = None,
    bank: str | int | None = None,
    width: int | None = None,
    latency: int | None = None,
    burst: int | None = None,
    outstanding: int | None = None,
) -> OffChip:
    """Puts an argument behind an AXI master. `width` is in bits, and `burst` in beats.

    `bank` is a name such as "HBM[3]", or the number of a bank of the device's main memory.
    """
    name: Any = str(bank) if isinstance(bank, Integral) and not isinstance(bank, bool) else bank
    return OffChip(bundle, name, width, latency, burst, outstanding)


def ram(ports: int = 2) -> OnChip:
    """Puts an argument in on-chip memory."""
    return OnChip(ports=ports)


Marker = PartitionMarker | OffChip | OnChip


def whole_number(value: Any, what: str, lowest: int, highest: int | None = None) -> int:
    if isinstance(value, bool) or not hasattr(value, "__index__"):
        raise ValueError(f"{what} must be an integer, not {value!r}")
    number = operator.index(value)
    if number < lowest:
        raise ValueError(f"{what} must be at least {lowest}, not {number}")
    if highest is not None and number > highest:
        raise ValueError(f"{what} is {number}, and the limit is {highest}")
    return number


def checked_amount(value: Any, name: str, *, may_be_zero: bool = True, meaning: str = "a number") -> float:
    if isinstance(value, bool) or not isinstance(value, Real):
        raise TypeError(f"{name} must be {meaning}, not {value!r}")
    amount = float(value)
    if not 0 <= amount < math.inf or (amount == 0 and not may_be_zero):
        raise ValueError(
            f"{name} must be finite and {'0 or more' if may_be_zero else 'above 0'}, not {value!r}"
        )
    return amount


def on_chip(shape: tuple[int, ...], partition: Any = None, storage: Any = None, ports: int = 2) -> OnChip:
    """The memory of an on-chip array. Raises ValueError for settings that make no sense."""
    if storage not in (None, "bram", "uram", "lutram"):
        raise ValueError(f'storage must be "bram", "uram" or "lutram", not {storage!r}')
    markers = partition if isinstance(partition, tuple | list) else () if partition is None else (partition,)
    by_dim: dict[int, Partition] = {}
    for marker in markers:
        for part in _partitions(marker, shape):
            if part.dim in by_dim:
                raise ValueError(f"dimension {part.dim} is partitioned twice")
            by_dim[part.dim] = part
    return OnChip(tuple(by_dim[dim] for dim in sorted(by_dim)), storage, whole_number(ports, "ports", 1, 2))


def _partitions(marker: Any, shape: tuple[int, ...]) -> list[Partition]:
    if not isinstance(marker, PartitionMarker):
        raise ValueError(f"a partition is hr.cyclic(), hr.block() or hr.complete(), not {marker!r}")
    if marker.kind == "complete" and marker.dim is None:
        return [Partition("complete", dim) for dim in range(len(shape))]
    dim = whole_number(marker.dim, "a partition's dim", 0)
    if dim >= len(shape):
        raise ValueError(f"the array has no dimension {dim} to partition: dimensions count from 0")
    if marker.kind == "complete" or whole_number(marker.factor, "a partition's factor", 1) > shape[dim]:
        return [Partition("complete", dim)]
    return [Partition(marker.kind, dim, int(marker.factor))] if marker.factor > 1 else []


def port_memory(shape: tuple[int | None, ...], markers: tuple[Marker, ...]) -> Memory:
    """The memory of an array argument. Raises ValueError for markers that make no sense."""
    partitions = tuple(marker for marker in markers if isinstance(marker, PartitionMarker))
    ports = [marker for marker in markers if not isinstance(marker, PartitionMarker)]
    if len(ports) > 1:
        raise ValueError("an argument takes one of hr.axi() and hr.ram(), once")
    port = ports[0] if ports else OffChip()
    if isinstance(port, OffChip):
        if partitions:
            raise ValueError("an off-chip array has no partitions: add hr.ram() to put it on chip")
        return _checked_axi(port)
    sizes = tuple(size for size in shape if size is not None)
    if len(sizes) < len(shape):
        raise ValueError("an hr.ram() argument needs a fixed size, as in f32[64]")
    return on_chip(sizes, partitions, ports=port.ports)


def _checked_axi(port: OffChip) -> OffChip:
    for what, text in (("bundle", port.bundle), ("bank", port.bank)):
        if text is not None and not (isinstance(text, str) and text):
            raise ValueError(f"{what} must be a name, not {text!r}")

    def setting(what: str, lowest: int, highest: int, power_of_two: bool = False) -> int | None:
        if getattr(port, what) is None:
            return None
        number = whole_number(getattr(port, what), what, lowest, highest)
        if power_of_two and number.bit_count() != 1:
            raise ValueError(f"{what} must be a power of two, not {number}")
        return number

    return OffChip(
        port.bundle,
        port.bank,
        setting("width", 8, 1024, power_of_two=True),
        setting("latency", 0, 1 << 16),
        setting("burst", 1, 256, power_of_two=True),
        setting("outstanding", 1, 256),
    )
