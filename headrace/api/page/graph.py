"""The task graph, ready to draw."""

from __future__ import annotations

import math
from collections import defaultdict
from dataclasses import dataclass

from headrace.api.page import folding
from headrace.api.page.layout import Layout, Pair, lay_out
from headrace.api.page.network import Link, Terminal, links
from headrace.api.page.tasks import Tasks
from headrace.backend_sim.instances import Flattened, Instance
from headrace.backend_sim.results import Timing

_UNFOLDED_TERMINALS, _MOST_TERMINALS = 8, 24
_LETTER = 7.3  # pixels
_MOSAIC_WIDTH, _MOST_TILES = 128, 4096


@dataclass(frozen=True)
class Mosaic:
    """A square for each of a group's tasks, row by row in source order."""

    columns: int
    rows: int
    pitch: int
    paths: dict[str, str]  # by state


@dataclass(frozen=True)
class Node:
    name: str
    count: int
    kind: str  # "task", "memory" or "stream"
    tasks: Tasks | None = None
    mosaic: Mosaic | None = None

    @property
    def label(self) -> str:
        name = self.tasks.label if self.tasks else folding.short(self.name, ())
        return name if self.count == 1 else f"{name} \N{MULTIPLICATION SIGN}{self.count:,}"

    @property
    def size(self) -> Pair:
        width = round(len(self.label) * _LETTER) + 24
        if not self.tasks:
            return max(width, 44), 28
        tiles = self.mosaic.rows * self.mosaic.pitch + 8 if self.mosaic else 0
        return max(width, _MOSAIC_WIDTH + 20 if tiles else 124), (58 if self.tasks.shares else 44) + tiles


@dataclass(frozen=True)
class Edge:
    kind: str
    names: list[str]
    is_full: bool  # whether one of its streams ever was


@dataclass(frozen=True)
class Graph:
    nodes: list[Node]
    edges: list[Edge]
    layout: Layout


def graph(flattened: Flattened, groups: list[Tasks], timing: Timing | None) -> Graph:
    found = list(links(flattened))
    nodes, number = _nodes(flattened, groups, found)
    joined: dict[tuple[int, int], list[Link]] = defaultdict(list)
    for link in found:
        if number[link.source] != number[link.target]:
            joined[number[link.source], number[link.target]].append(link)
    full = {name for name, use in timing.streams.items() if use.peak >= use.depth} if timing else set()
    edges = [
        Edge(
            bundle[0].kind,
            list(dict.fromkeys(link.name for link in bundle)),
            any(link.kind == "stream" and link.name in full for link in bundle),
        )
        for bundle in joined.values()
    ]
    return Graph(nodes, edges, lay_out([node.size for node in nodes], list(joined)))


def _nodes(
    flattened: Flattened, groups: list[Tasks], found: list[Link]
) -> tuple[list[Node], dict[Instance | Terminal, int]]:
    """A task that only holds a region is left out, since its tasks stand for it."""
    ends = dict.fromkeys(end for link in found for end in (link.source, link.target))
    if flattened.top in ends and len(flattened.instances) > 1:
        groups = [Tasks(flattened.top.name, [flattened.top], None), *groups]
    nodes: list[Node] = []
    number: dict[Instance | Terminal, int] = {}
    for group in groups:
        if not group.holds_region or any(member in ends for member in group.members):
            number.update(dict.fromkeys(group.members, len(nodes)))
            nodes.append(Node(group.name, len(group.members), "task", group, _mosaic(group)))
    terminals = [end for end in ends if isinstance(end, Terminal)]
    folded = folding.fold(terminals, lambda end: (folding.stem(end.name), end.is_sink), _UNFOLDED_TERMINALS)
    is_crowded = len(folded) > _MOST_TERMINALS
    for alike in folding.fold(terminals, lambda end: end.is_sink, 0) if is_crowded else folded:
        number.update(dict.fromkeys(alike, len(nodes)))
        name = "arguments" if is_crowded and alike[1:] else folding.label([end.name for end in alike])
        nodes.append(Node(name, len(alike), alike[0].kind))
    return nodes, number


def _mosaic(group: Tasks) -> Mosaic | None:
    count = len(group.members)
    if not 1 < count <= _MOST_TILES or not group.shares:
        return None
    side = math.isqrt(count)
    columns = side if side * side == count >= 16 else max(min(count, 16), 2 * side)
    pitch = min(_MOSAIC_WIDTH // columns, 12)
    tile = pitch - (pitch > 2)
    paths: dict[str, str] = defaultdict(str)
    for at, task in enumerate(group.each):
        paths[task.state] += f"M{at % columns * pitch} {at // columns * pitch}h{tile}v{tile}h-{tile}z"
    return Mosaic(columns, math.ceil(count / columns), pitch, paths)
