"""The most that a device can compute and move in a second."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import astuple

from headrace.hardware.area import Resources
from headrace.hardware.schedule import Design
from headrace.hardware.target import Target
from headrace.hardware.units import Unit, Units, units_for
from headrace.ir.nodes import Array
from headrace.ir.types import OffChip


def compute_roof(target: Target, mix: Collection[tuple[tuple[str, bool, int], int]]) -> float:
    """Operations a second, if units in these proportions filled the chip and worked in every cycle.

    `mix` counts operations by their unit, whether they are on floats, and their bits.
    """
    units = units_for(target)
    area = sum((_unit(units, *kind).area * count for kind, count in mix), Resources())
    pairs = zip(astuple(target.device.resources), astuple(area), strict=True)
    copies = min((available / used for available, used in pairs if used), default=0.0)
    return copies * sum(count for _, count in mix) * target.clock_mhz * 1e6


def _unit(units: Units, name: str, is_float: bool, bits: int) -> Unit:
    if is_float:
        return units.float_core("cmp" if name == "compare" else name, bits)
    if name == "mul":
        return units.multiplier(bits, bits, 2 * bits)
    return units.divider(bits) if name == "div" else units.logic(name, bits)


def memory_roof(target: Target) -> float:
    """Bytes a second, of all the board's banks."""
    if target.has_ideal_memory:
        return math.inf
    return sum(system.banks * system.gb_per_s for system in target.device.memories) * 1e9


def least_memory_seconds(design: Design, traffic: Mapping[str, tuple[int, int]]) -> float:
    """For each bundle's bytes read and written to pass its port and its bank, in long bursts.

    A port counts as being as wide as the device allows, since it widens with the loop that uses it.
    """
    target, arrays = design.target, (a for a in design.program.top.parameters if isinstance(a, Array))
    ports = {array.memory.bundle: array.memory for array in arrays if isinstance(array.memory, OffChip)}
    cycles, by_bank = [0.0], Counter[str | None]()
    for bundle, moved in traffic.items():
        port = ports[bundle]
        cycles.append(max(moved) * 8 / max(port.width or 0, target.device.port_bits))
        by_bank[port.bank] += sum(moved)
    if not target.has_ideal_memory:
        cycles += (moved / target.bank(bank).bytes_per_cycle for bank, moved in by_bank.items())
    return max(cycles) / (target.clock_mhz * 1e6)
