"""Decides whether slow FIFOs may be timed in place of the rings that the C++ has for off-chip streams.

A ring's tasks poll, so timing them takes the engine through every cycle, and is far slower.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterator

from headrace.hardware.fifos import OFF_CHIP_LATENCY
from headrace.hardware.schedule import Design, Launch, Pipeline, all_steps
from headrace.ir.graph import feedback_tasks
from headrace.ir.nodes import Array, Stream
from headrace.ir.types import OffChip
from headrace.passes.rings.tasks import BLOCK, role
from headrace.passes.rings.ways import MOST_WAYS, ways_needed

BUSY_LATENCY = 4 * BLOCK
"""The most cycles that a token spends in rings that pass one a cycle, where it waits for whole bursts."""


def off_chip_streams(design: Design) -> list[tuple[Launch, Stream]]:
    return [(launch, stream) for launch, stream in _streams(design) if stream.storage == "hbm"]


def fifos_stand_in(design: Design, emitted: Design, rings: Collection[str]) -> bool:
    """Whether the rings pass a token a cycle, so that they differ from FIFOs only by their latency."""
    return (
        all(_flows_freely(design, launch, stream) for launch, stream in off_chip_streams(design))
        and _meets_its_ii(emitted)
        and _have_own_banks(emitted, rings)
        and _keeps_depths(design, emitted)
    )


def add_ring_latency(design: Design) -> None:
    for launch, stream in off_chip_streams(design):
        launch.crossings[stream] = launch.crossings.get(stream, 0) + BUSY_LATENCY - OFF_CHIP_LATENCY


def _streams(design: Design) -> Iterator[tuple[Launch, Stream]]:
    steps = (step for own in design.steps.values() for step in all_steps(own))
    return ((step, stream) for step in steps if isinstance(step, Launch) for stream in step.depths)


def _flows_freely(design: Design, launch: Launch, stream: Stream) -> bool:
    """With feedback, or with little room, the rate would follow the latency, which varies in a ring."""
    return (
        ways_needed(stream, design.target) <= MOST_WAYS
        and launch.depths[stream] > BUSY_LATENCY
        and not feedback_tasks(design.program, launch.region)
    )


def _meets_its_ii(emitted: Design) -> bool:
    """A fast clock can slow the tasks that every token passes."""
    tasks = (
        steps for function, steps in emitted.steps.items() if role(function) in ("deal", "batch", "collect")
    )
    return all(step.ii == 1 for steps in tasks for step in all_steps(steps) if isinstance(step, Pipeline))


def _have_own_banks(emitted: Design, rings: Collection[str]) -> bool:
    target, arrays = (
        emitted.target,
        (each for each in emitted.program.top.parameters if isinstance(each, Array)),
    )
    if target.has_ideal_memory:
        return True
    banks: dict[str, list[tuple[str, int]]] = {}
    for array in arrays:
        if isinstance(array.memory, OffChip) and (found := target.locate(array.memory.bank or "")):
            banks[array.name] = [(found[0].name, index) for index in found[1]]
    sharers = Counter(bank for own in banks.values() for bank in own)
    return all(sharers[bank] == 1 for ring in rings for bank in banks[ring])


def _keeps_depths(design: Design, emitted: Design) -> bool:
    """The depths that the scheduler chooses for the streams beside a ring may differ between the two."""
    built = {stream.name: launch.depths[stream] for launch, stream in _streams(emitted)}
    modelled = {stream.name: launch.depths[stream] for launch, stream in _streams(design)}
    return all(built.get(name, depth) >= depth for name, depth in modelled.items())
