"""A board's power: a static part, a part for the logic that is clocked, and a part for off-chip traffic."""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import cache

from headrace.hardware.area import Resources
from headrace.hardware.devices import Device
from headrace.hardware.tables import table


@dataclass(frozen=True)
class PowerModel:
    static_watts: float
    logic_picojoules: float  # for a LUT in a cycle
    byte_picojoules: float
    basis: str  # what the figures rest on, for this device
    extrapolated: bool


def power_model(device: Device) -> PowerModel:
    return _model(device.part.lower(), device.family, bool(device.memories))


@cache
def _model(part: str, family: str, is_board: bool) -> PowerModel:
    fits = table("power")
    card, embedded = fits["card"], fits["embedded"]
    if re.match(card["parts"], part):
        static, logic, byte = card["fit"]
        is_read = is_board and bool(re.match(card["measured_parts"], part))
        basis = "fitted to published readings of" if is_read else "extrapolated from"
        return PowerModel(static, logic, byte, f"{basis} the U50 and the U280", not is_read)
    static, logic, byte = embedded["fit"]
    if family == "7-series":
        return PowerModel(static, logic, byte, "extrapolated from the DE10-Nano", True)
    basis = "extrapolated from the DE10-Nano, with the logic of the U50 and the U280"
    return PowerModel(static, card["fit"][1], byte, basis, True)


def lut_equivalents(resources: Resources) -> float:
    weights = table("power")["weights"]
    return float(sum(weight * getattr(resources, kind) for kind, weight in weights.items()))
