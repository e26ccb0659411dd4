"""Stream depths that the user chooses by name, in place of the source's."""

from __future__ import annotations

from collections.abc import Mapping

from headrace.backend_sim.instances import Flattened, Names
from headrace.hardware.schedule import Design, Launch
from headrace.ir.nodes import Stream


def set_depths(design: Design, depths: Mapping[str, int], knows_all: bool = True) -> None:
    """Tasks that share a body get the largest depth that any of them needs."""
    chosen: dict[tuple[Launch, Stream], int] = {}
    names, unknown = Names(), set(depths)
    for owner in Flattened(design).instances:
        for launch in owner.children:
            for stream in launch.region.streams:
                name = names.within(owner, stream.name)
                unknown.discard(name)
                wanted = depths.get(name, launch.depths[stream])
                chosen[launch, stream] = max(chosen.get((launch, stream), 0), wanted)
    if unknown and knows_all:
        raise ValueError(f"{design.program.top.name} has no stream named {', '.join(sorted(unknown))}")
    for (launch, stream), depth in chosen.items():
        launch.depths[stream] = depth
