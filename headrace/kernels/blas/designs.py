"""Picks the lanes, the compute units and the buffers that suit a device and a job."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

import headrace as hr
from headrace.kernels.blas.device.diagonals import TILE_WORDS
from headrace.kernels.blas.matrices import Matrix
from headrace.kernels.hosting import configured, device_of, element_of, power_of_two, whole
from headrace.kernels.sizing import banked_ports, pieces, port_lanes, power_above, power_below, ram_blocks

MAX_LANES = 64
MAX_UNITS = 32

_WORDS_A_UNIT = 4096
"""The least work that earns a compute unit. Below it, starting and stopping would show."""


_LEAST_CAPACITY = 4096
_SHARED_LUTS = 12_000


def pick_lanes(given: Any, device: hr.Device, dtype: np.dtype[Any]) -> int:
    """By default, a port's word."""
    return port_lanes(device, dtype.itemsize) if given is None else power_of_two("lanes", given, MAX_LANES)


def most_units(device: hr.Device, ports_each: int, luts_each: int = 1, other_ports: int = 0) -> int:
    """As many as give each of their ports a bank, and fit."""
    ports = min(banked_ports(device, other_ports), MAX_UNITS)
    return max(min(ports // ports_each, (device.room.lut - _SHARED_LUTS) // luts_each), 1)


def has_ports(device: hr.Device, count: int) -> bool:
    """Whether so many reach its fastest memory."""
    return not device.memories or count <= device.memories[0].ports


def pick_units(given: Any, words: int, most: int) -> int:
    """By default a power of two, or else `most`, so that a few builds serve every size."""
    if given is not None:
        return whole("units", given, 1, MAX_UNITS)
    earned = max(words // _WORDS_A_UNIT, 1)
    return most if earned >= most else power_below(earned)


class Cost(NamedTuple):
    """What a compute unit takes, rounded up from the scheduler's reports. LUTs run out before DSPs do."""

    vectors: int  # on chip
    port_ram: int  # the BRAM18 of its port and its streams, where a word has 64 bytes
    single: int  # LUTs for each lane
    double: int

    def luts(self, lanes: int, dtype: np.dtype[Any]) -> int:
        return lanes * (self.single if dtype == np.float32 else self.double)

    def bram(self, lanes: int, dtype: np.dtype[Any]) -> int:
        """Without the vectors."""
        return pieces(self.port_ram * lanes * dtype.itemsize, 64)


NORM, RANK_ONE = Cost(0, 15, 1750, 3950), Cost(2, 58, 900, 1900)
ONE_SIDED, SYMMETRIC, SOLVE = Cost(2, 36, 1550, 3350), Cost(3, 36, 1950, 4550), Cost(2, 72, 1750, 3600)
TILED, TILED_SYMMETRIC = Cost(2, 73, 1100, 2050), Cost(4, 73, 1450, 2900)


def most_tiled_units(device: hr.Device, lanes: int, dtype: np.dtype[Any], is_symmetric: bool) -> int:
    """For products by diagonals."""
    cost = TILED_SYMMETRIC if is_symmetric else TILED
    row = ram_blocks(TILE_WORDS * lanes, lanes, dtype.itemsize)["bram"]
    fitting = device.room.bram18 // (cost.bram(lanes, dtype) + cost.vectors * row)
    return max(min(most_units(device, 1, cost.luts(lanes, dtype)), fitting), 1)


class Plan(NamedTuple):
    """A design of level 2."""

    kernel: hr.Kernel
    lanes: int
    units: int


def _room(device: hr.Device, capacity: int, lanes: int, dtype: np.dtype[Any], cost: Cost) -> dict[str, int]:
    """How many units fit with their vectors in each kind of RAM, beside those that they share."""
    blocks = ram_blocks(capacity, lanes, dtype.itemsize)
    reader, shared = cost.bram(lanes, dtype), 3 if cost is RANK_ONE else 1
    bram, uram = device.room.bram18 - 2 * reader, device.room.uram
    return {
        "bram": (bram - shared * blocks["bram"]) // (cost.vectors * blocks["bram"] + reader),
        "uram": min((uram - shared * blocks["uram"]) // (cost.vectors * blocks["uram"]), bram // reader),
    }


def longest_vector(device: hr.Device, lanes: int, dtype: np.dtype[Any], cost: Cost) -> int:
    capacity = _LEAST_CAPACITY
    while max(_room(device, 2 * capacity, lanes, dtype, cost).values()) > 0:
        capacity *= 2
    return capacity


def plan(
    kernel: hr.Kernel, matrix: Matrix, dtype: np.dtype[Any], cost: Cost, most: int, settings: dict[str, Any]
) -> Plan:
    """For a kernel that holds whole vectors on chip, and can use `most` units."""
    settings, device = dict(settings), device_of(settings)
    lanes = pick_lanes(settings.pop("lanes", None), device, dtype)
    size, limit = max(matrix.lines, matrix.length), longest_vector(device, lanes, dtype, cost)
    if size > limit:
        raise ValueError(f"a side of the matrix has {size} elements, and {device.name} holds {limit} on chip")
    capacity = power_above(size, _LEAST_CAPACITY)
    room = _room(device, capacity, lanes, dtype, cost)
    most = max(
        min(most, most_units(device, 1, cost.luts(lanes, dtype), other_ports=1), max(room.values())), 1
    )
    units = pick_units(settings.pop("units", None), matrix.elements // lanes, most)
    ram = "uram" if room["bram"] < min(units, room["uram"]) else "bram"
    shape = {"element": element_of(dtype), "lanes": lanes, "capacity": capacity, "ram": ram}
    for name in settings.keys() & shape.keys():
        raise TypeError(f"`{name}` follows from the arguments, and cannot be set")
    return Plan(configured(kernel, **shape, **settings), lanes, units)
