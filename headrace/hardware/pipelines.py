"""Places one straight-line part, as a block or as a pipeline."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from headrace.hardware.accumulators import tighten_sums
from headrace.hardware.axi import lower_ports
from headrace.hardware.banks import assign_ports, port_bound
from headrace.hardware.context import Context
from headrace.hardware.coupling import Coupling
from headrace.hardware.graph import Graph
from headrace.hardware.limits import describe_limit
from headrace.hardware.ordering import order_streams, stream_nodes, variants
from headrace.hardware.outline import Nest, Straight
from headrace.hardware.placement import Obstacle, Placer, Variant, least_ii
from headrace.hardware.rams import widen_ports
from headrace.hardware.schedule import Access, Block, Pipeline
from headrace.ir.nodes import Loop
from headrace.ir.walk import breaks


def place_block(
    context: Context, coupling: Coupling, part: Straight, *, ends_pipeline: bool = False
) -> Block:
    for node in stream_nodes(part.graph):
        node.earliest = int(ends_pipeline)  # the first cycle waits for the pipeline's module to be done
    _prepare(context, coupling, part, ())
    return Block(part.statements, _cycles(part.graph), _accesses(part.graph))


def place_pipeline(context: Context, coupling: Coupling, nest: Nest) -> Pipeline:
    graph, innermost = nest.each.graph, nest.loops[-1]
    asked = innermost.hints.ii
    if asked:
        tighten_sums(context, graph, asked)
    _prepare(context, coupling, nest.each, nest.loops)
    placers = [Placer(graph, context.units.budget, variant) for variant in variants(graph, coupling)]
    if innermost.stop is not None and not breaks(innermost.body):
        for node in stream_nodes(graph):
            node.earliest = 1  # stage 0 tests the counter
    copied = context.copyable if asked else set()
    widen_ports(graph, copied, asked or 1)
    placer, ii, obstacle = _best(graph, placers, asked or 1)
    if ii > (asked or 1) and widen_ports(graph, copied, ii):  # fewer copies serve the II that is reached
        placer, ii, later_obstacle = _best(graph, placers, ii)
        obstacle = later_obstacle or obstacle
    if len(placers) > 1 or ii > (asked or 1):  # or else the only try was the last, and it stands
        placer.place(ii)
    limit = describe_limit(ii, obstacle, nest.each.runs)
    return Pipeline(nest.loops, ii, max(_cycles(graph), 1), _accesses(graph), placer.variant.drains, limit)


def _prepare(context: Context, coupling: Coupling, part: Straight, pipeline: Sequence[Loop]) -> None:
    """Completes the graph's constraints, and places it as if it ran once."""
    assign_ports(part.graph)
    lower_ports(context, part.graph, part.runs, pipeline)
    order_streams(part.graph, coupling, is_pipeline=bool(pipeline))
    Placer(part.graph, context.units.budget, Variant()).place_once()


def _best(graph: Graph, placers: Sequence[Placer], target: int) -> tuple[Placer, int, Obstacle | None]:
    """The first variant can always be placed. Another one must beat it."""
    bound, reason = port_bound(graph)
    lowest = max(target, bound)
    best, found = placers[0], least_ii(placers[0], lowest)
    assert found
    for placer in placers[1:]:
        if found[0] > lowest and (better := least_ii(placer, lowest, found[0] - 1)):
            best, found = placer, better
    ii, obstacle = found
    return best, ii, obstacle or (Obstacle(reason) if reason and bound > target else None)


def _cycles(graph: Graph) -> int:
    """0 if the graph is only wiring."""
    working = (n for n in graph.nodes if n.kind != "input" and (n.unit.delay or n.kind in ("load", "store")))
    return max((node.last_stage + 1 for node in working), default=0)


def _accesses(graph: Graph) -> tuple[Access, ...]:
    return tuple(replace(node.access, stage=node.stage) for node in graph.nodes if node.access)
