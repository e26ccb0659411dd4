"""Which tasks a design has, and what joins them to each other and to the outside."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from headrace.backend_sim.instances import Flattened, Instance, Names, Origin
from headrace.hardware.schedule import Action, Block, Design, Pipeline, all_steps
from headrace.ir.nodes import Array, Function, Stream
from headrace.ir.types import OffChip

_OUTWARD = (
    Action.PUT,
    Action.TRY_PUT,
    Action.FULL,
    Action.WRITE,
    Action.WRITE_REQUEST,
    Action.WRITE_RESPONSE,
)


@dataclass(frozen=True)
class Terminal:
    """An argument of the kernel, as a source or as a sink."""

    name: str
    kind: Literal["memory", "stream"]
    is_sink: bool


@dataclass(frozen=True)
class Link:
    source: Instance | Terminal
    target: Instance | Terminal
    kind: Literal["stream", "buffer", "memory", "result"]
    name: str


def links(flattened: Flattened) -> Iterator[Link]:
    names = _stream_names(flattened)
    uses = {function: _uses(flattened.design, function) for function in flattened.design.steps}
    ends: dict[Origin, dict[bool, Instance]] = defaultdict(dict)
    for instance in flattened.instances:
        for target, is_outward in uses[instance.function]:
            origin = instance.origin(target)
            if origin in names:
                ends[origin][is_outward] = instance
            elif isinstance(symbol := origin.storage.symbol, Array | Stream):
                outside = Terminal(
                    symbol.name, "memory" if isinstance(symbol, Array) else "stream", is_outward
                )
                pair = (instance, outside) if is_outward else (outside, instance)
                yield Link(pair[0], pair[1], outside.kind, symbol.name)
        children = (child for tasks in instance.children.values() for child in tasks.values())
        for child in children if uses[instance.function] else ():
            if child.function.results:
                yield Link(child, instance, "result", f"the result of {child.name}")
        for reader in instance.hands_over:
            yield Link(instance, reader, "buffer", "ping-pong buffer")
    for origin, users in ends.items():
        if len(users) == 2:
            yield Link(users[True], users[False], "stream", names[origin])


def bundles(design: Design) -> dict[str, list[tuple[str, OffChip]]]:
    """The arguments behind each AXI master."""
    found = defaultdict(list)
    for symbol in design.program.top.parameters:
        if isinstance(symbol, Array) and isinstance(symbol.memory, OffChip) and symbol.memory.bundle:
            found[symbol.memory.bundle].append((symbol.name, symbol.memory))
    return found


def _stream_names(flattened: Flattened) -> dict[Origin, str]:
    names = Names()
    return {
        Origin(parent, stream): names.within(parent, stream.name)
        for parent in flattened.instances
        for launch in parent.children
        for stream in launch.region.streams
    }


def _uses(design: Design, function: Function) -> list[tuple[Stream | Array, bool]]:
    """What the function itself accesses, and whether data leaves it that way."""
    steps = (step for step in all_steps(design.steps[function]) if isinstance(step, Block | Pipeline))
    return list(
        dict.fromkeys((use.target, use.action in _OUTWARD) for step in steps for use in step.accesses)
    )
