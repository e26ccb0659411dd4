"""The GEMM core's parameters, and their defaults for a device and a size of problem."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

import headrace as hr
from headrace.kernels.hosting import device_of, element_of, one_of, whole
from headrace.kernels.sizing import port_lanes, power_below

_OWN_PARAMETER = {"systolic": "elements", "tiled": "block"}
PARAMETERS = ("design", "elements", "block", "lanes", "tile_rows", "tile_columns", "solver_lanes", "word")
_MOST = {"elements": 1024, "block": 64, "word": 16}
_MOST_MULTIPLIERS, _LONGEST_TILE = 8192, 4096

# The multiply-adds of a problem past which it gets the next larger array, and that array's multipliers.
_SMALL_ARRAYS = ((1 << 20, 16), (1 << 26, 128))
_DSP_SHARE = 0.7  # less than `device.room` allows
_FIXED_LUTS = 25_000  # of the ports and the tasks' control
_LEAST_CELLS = 16  # more than an adder's stages


@dataclass(frozen=True)
class Core:
    """A chain of `elements`, each of which makes `lanes` dot products of `block` terms a cycle."""

    element: Any = hr.f32
    elements: int = 4
    lanes: int = 4
    tile_rows: int = 16
    tile_columns: int = 16
    block: int = 1
    word: int = 4  # numbers that a port moves in a cycle
    solver_lanes: int = 4
    tile_storage: str | None = None

    def __post_init__(self) -> None:
        rows, columns = "tile_rows", "tile_columns"
        for size, part in ((rows, "elements"), (columns, "lanes"), (columns, "solver_lanes")):
            if getattr(self, size) % getattr(self, part):
                raise ValueError(
                    f"{size}={getattr(self, size)} must be a multiple of {part}={getattr(self, part)}"
                )
        if self.multipliers > _MOST_MULTIPLIERS:
            raise ValueError(f"the design has {self.multipliers} multipliers, past {_MOST_MULTIPLIERS}")

    @property
    def multipliers(self) -> int:
        return self.elements * self.lanes * self.block

    @property
    def cells(self) -> int:
        """How many sums of a tile each lane of an element keeps."""
        return self.tile_rows * self.tile_columns // (self.elements * self.lanes)

    @property
    def slab(self) -> int:
        """How many terms are read at a time."""
        return math.ceil(max(4 * self.word, 16) / self.block) * self.block

    @property
    def tile_banks(self) -> int:
        return min(math.lcm(self.lanes, self.solver_lanes, self.word), self.tile_columns)


SMALL = Core()


def choose_core(
    dtype: np.dtype[Any], work: int, settings: dict[str, Any], *, leaves_panel: bool = False
) -> dict[str, Any]:
    """A kernel's settings for about `work` multiply-adds: its `core`, and the options among `settings`."""
    options = {name: value for name, value in settings.items() if name not in PARAMETERS}
    given = {name: value for name, value in settings.items() if name in PARAMETERS}
    if "core" in options:
        raise TypeError("`core` follows from the design's parameters: give those")
    device, is_single = device_of(settings), dtype == np.float32
    room = _room(device, is_single)
    widest = port_lanes(device, dtype.itemsize)
    if leaves_panel:  # LU's panel has a multiplier for each pair of a word's numbers
        room -= widest**2
    design = _design(given.pop("design", None), given, room)
    given = {name: whole(name, value, 1, _MOST.get(name, _LONGEST_TILE)) for name, value in given.items()}
    multipliers = min([room, *(count for most, count in _SMALL_ARRAYS if work <= most)])
    sizes = (_tiled if design == "tiled" else _systolic)(max(multipliers, 1), given) | given
    longest = power_below(math.isqrt(device.bram18 * 512 // dtype.itemsize))  # two tiles in half the BRAM
    sizes = _buffers(sizes, widest, longest) | sizes
    is_large = sizes["tile_rows"] * sizes["tile_columns"] >= 1 << 14
    storage = "uram" if is_large and device.uram else None
    core = Core(element_of(dtype), tile_storage=storage, **sizes)
    return {"bind": {"fmul": "fulldsp"}, **options, "core": core}  # two DSPs a multiplier, not three


def _room(device: hr.Device, is_single: bool) -> int:
    """How many multipliers the array may have. Each one's cost is rounded up from the scheduler's reports."""
    dsp, lut, bram = (4, 560, 2) if is_single else (11, 1300, 4)
    spare_luts = device.room.lut - _FIXED_LUTS
    return int(min(_DSP_SHARE * device.dsp / dsp, spare_luts / lut, device.room.bram18 / bram))


def _design(design: Any, given: dict[str, Any], room: int) -> str:
    if design is None:
        named = [each for each, own in _OWN_PARAMETER.items() if own in given]
        design = named[0] if named else "systolic" if room >= 64 else "tiled"
    one_of("design", design, tuple(_OWN_PARAMETER))
    for other, own in _OWN_PARAMETER.items():
        if other != design and own in given:
            raise TypeError(f"{own} is a parameter of the {other} design, not the {design} one")
    return str(design)


def _systolic(multipliers: int, given: dict[str, int]) -> dict[str, int]:
    share = multipliers // given.get("elements", 4 if multipliers < 64 else 8)
    lanes = given.get("lanes", power_below(min(share, 128)))
    return {"elements": min(max(multipliers // lanes, 1), 32), "lanes": lanes, "block": 1}


def _tiled(multipliers: int, given: dict[str, int]) -> dict[str, int]:
    block = given.get("block", power_below(min(multipliers, 8 if multipliers < 128 else 16)))
    return {"elements": 1, "lanes": power_below(min(multipliers // block, 16)), "block": block}


def _buffers(sizes: dict[str, int], widest: int, longest: int) -> dict[str, int]:
    """By default a tile is about square, and no larger than the ports' bandwidth needs."""
    elements, lanes, block = sizes["elements"], sizes["lanes"], sizes["block"]
    word = sizes.get("word", min(widest, power_below(max(lanes // 2, block, 4))))
    # A reader fills its slab and then empties it, so it averages well under a word a cycle.
    side = _doubled(16, min(2.5 * elements * lanes * block / word, longest))
    columns = sizes.get("tile_columns", _doubled(lanes, side))
    rows = math.ceil(max(side, _LEAST_CELLS * elements * lanes / columns) / elements) * elements
    return {"tile_rows": rows, "tile_columns": columns, "word": word, "solver_lanes": lanes}


def _doubled(size: int, least: float) -> int:
    while size < least:
        size *= 2
    return size
