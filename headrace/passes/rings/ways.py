"""How many rings an off-chip stream needs to pass a token a cycle."""

from __future__ import annotations

import math

from headrace.hardware.target import Target
from headrace.ir import nodes as ir
from headrace.ir.types import Field
from headrace.passes.plan_ports import LATENCY
from headrace.passes.rings.tasks import BLOCK

MOST_WAYS = 4


def way_count(stream: ir.Stream, target: Target) -> int:
    return min(ways_needed(stream, target), MOST_WAYS)


def ways_needed(stream: ir.Stream, target: Target) -> int:
    """The cycles that one way takes for a token, rounded up, if each of its rings has a bank to itself."""
    return math.ceil(max(_cycles(field, target) for field in stream.token))


def _cycles(field: Field, target: Target) -> float:
    elements, size = math.prod(field.shape), field.element.bytes
    beats = elements // math.gcd(elements, target.device.port_bits // (8 * size))  # which must be aligned
    bank = target.bank(next((f"{system.name}[0]" for system in target.device.memories), None))
    pause = 2 * max(LATENCY, bank.latency) / BLOCK  # a write and a read each wait for memory, once a block
    return max(beats, 2 * elements * size / bank.bytes_per_cycle) + pause
