"""Picks the design that suits a job and a device."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any, NamedTuple

import headrace as hr
from headrace.kernels.hosting import flag, one_of, whole
from headrace.kernels.pde.designs import IN_FLIGHT, HeatDesign, VolatilityDesign
from headrace.kernels.sizing import URAM_WORDS, banked_ports, pieces

LARGE_JOB = 1 << 24  # point-steps, from which the default design fills the device
LARGEST_WHOLE = 1 << 16  # points, of a 2-D mesh that is kept whole on chip unasked
MOST_CHAINED, MOST_UNITS = 32, 32


class Cost(NamedTuple):
    lut: float
    dsp: float
    bram18: float
    uram: float


def _rings(bits: int) -> int:
    """Of an off-chip stream, each with a bank."""
    return 2 if bits <= 256 else 4


def _blocks(words: int, bits: int, storage: str | None) -> tuple[int, int]:
    """The BRAM18 and URAM of a buffer."""
    if storage == "hbm":  # each ring has three FIFOs and a port
        return _rings(bits) * 5 * pieces(bits, 36), 0
    if storage == "uram":
        return 0, pieces(words, URAM_WORDS) * pieces(bits, 72)
    return pieces(words, 512) * pieces(bits, 36), 0


def stage_cost(design: HeatDesign) -> Cost:
    """Of one time step's tasks, rounded up from the scheduler's reports."""
    adders, multipliers = (9, 6) if design.dims == 2 else (13, 10)
    (adder_dsp, multiplier_dsp), luts = ((3, 8), 1080) if design.is_double else ((2, 3), 460)
    bits = design.word_bits
    buffers = [_blocks(2 * design.capacity, bits, design.storage)] * (3 if design.has_row_groups else 5)
    buffers += [_blocks(design.row_words, bits, None)] * 8
    buffers += [_blocks(512, bits, None)] * (12 if design.tiled else 4)  # the ports'
    if design.tiled:
        buffers += [_blocks(design.slab_words, bits, None)] * (2 * design.dims - 2)
    else:
        buffers.append(_blocks(design.waiting_words, bits, design.waiting))
    bram18, uram = map(sum, zip(*buffers, strict=True))
    dsp = design.lanes * (adders * adder_dsp + multipliers * multiplier_dsp) + 8 * design.dims
    return Cost(luts * design.lanes * adders + 9600, dsp, bram18, uram)


def _copies(cost: Cost, device: hr.Device) -> int:
    room = (getattr(device.room, name) for name in Cost._fields)
    return int(min(has // needs for has, needs in zip(room, cost, strict=True) if needs))


def most_stages(design: HeatDesign, device: hr.Device) -> int:
    return _copies(stage_cost(design), device)


def most_volatility_units(design: VolatilityDesign, device: hr.Device) -> int:
    size, storage = design.capacity, design.storage
    half = [_blocks(2 * size, 64, storage)] * 10 + [_blocks(3 * size + IN_FLIGHT, 256, storage)]
    half += [_blocks(design.width, 64, None)] * 48
    bram18, uram = map(sum, zip(*half, *half, _blocks(6 * size, 64, storage), strict=True))
    return max(min(_copies(Cost(150_000, 1420, bram18, uram), device), most_units(device, 10)), 1)


def most_units(device: hr.Device, ports_each: int) -> int:
    """As many as give each of their ports a bank."""
    return max(banked_ports(device) // ports_each, 1)


def _cycles(design: HeatDesign, mesh: tuple[int, ...], batch: int, steps: int) -> int:
    """Roughly: every pass streams a unit's meshes, after it has filled the buffers of each stage."""
    job = design.job(mesh, pieces(batch, design.units))
    group = int(job.padded) // max(int(job.groups), 1)
    return pieces(steps, design.chain) * (int(job.padded) + design.chain * (5 * group + 500))


def _optional(name: str, value: Any, most: int) -> int | None:
    return None if value is None else whole(name, value, 1, most)


def choose(
    base: HeatDesign,
    mesh: tuple[int, ...],
    batch: int,
    steps: int,
    device: hr.Device,
    *,
    lanes: Any = None,
    chain: Any = None,
    units: Any = None,
    tiled: Any = None,
    old_values: Any = None,
) -> HeatDesign:
    """`base` gives the element and the dimensions. A parameter that is None is chosen here."""
    chain, units = _optional("chain", chain, MOST_CHAINED), _optional("units", units, MOST_UNITS)
    one_of("old_values", old_values, (None, "chip", "hbm"))
    is_large = batch * math.prod(mesh) * steps >= LARGE_JOB
    if lanes is None:
        lanes = min(256, device.port_bits) // (64 if base.is_double else 32) if is_large else 2
    base = replace(base, lanes=int(one_of("lanes", lanes, (2, 4, 8, 16))))
    if is_large and device.uram:  # BRAM would run out first
        base = replace(base, capacity=URAM_WORDS // 2)
    is_chained = (chain or 1) > 1 or old_values == "hbm"
    if tiled is None:
        fits = math.prod(mesh) <= LARGEST_WHOLE and most_stages(base.sized_for(mesh, device), device)
        tiled = base.dims == 3 or not (fits or is_chained)
    if not flag("tiled", tiled) and base.dims == 3:
        raise ValueError("tiled must be True for dims=3, where only some planes of a mesh are on chip")
    if tiled and is_chained:
        raise ValueError('chain and old_values="hbm" need whole 2-D meshes on chip, and this design is tiled')

    base = replace(base, tiled=bool(tiled)).sized_for(mesh, device)
    if old_values == "hbm":
        base = replace(base, waiting="hbm")
    room = most_stages(base, device) if is_large else 1
    ports, rings = 4 if tiled else 2, _rings(base.word_bits) if old_values == "hbm" else 0
    shapes = [
        (p, n)
        for p in ([chain] if chain else range(1, 2 if tiled else MOST_CHAINED + 1))
        for n in ([units] if units else range(1, most_units(device, ports) + 1))
    ]
    if rings:
        shapes = [(p, n) for p, n in shapes if n * (ports + p * rings) <= most_units(device, 1)] or shapes[:1]
    fitting = [replace(base, chain=p, units=n) for p, n in shapes if p * n <= room or (p, n) == shapes[0]]
    best = min(fitting, key=lambda design: (_cycles(design, mesh, batch, steps), design.chain * design.units))
    if old_values is None and not tiled:
        off_chip = replace(best, waiting="hbm")
        if most_stages(best, device) < min(best.chain * best.units, most_stages(off_chip, device)):
            return off_chip
    return best
