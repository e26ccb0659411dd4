"""Places a directed graph in layers, so that most edges run one way and few cross."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import fmean

Pair = tuple[float, float]
_MARGIN, _GAP, _LANE = 14, 18, 2
_SWEEPS = 4
_PAGE_WIDTH = 1180  # a graph runs from left to right if it is then no wider


@dataclass(frozen=True)
class Layout:
    size: Pair
    corners: list[Pair]  # the top left of each node
    paths: list[str]  # of each edge, for SVG


def lay_out(sizes: Sequence[Pair], edges: Sequence[tuple[int, int]]) -> Layout:
    """`sizes` are the nodes' widths and heights. No edge may join a node to itself."""
    ranks = _ranks(len(sizes), edges)
    routes = [_route(ranks, *edge) for edge in edges]
    layers = _ordered(ranks, routes)
    widths = [max(sizes[node][0] for node in layer if node < len(sizes)) for layer in layers]
    is_across = sum(widths) + 44 * len(layers) <= _PAGE_WIDTH

    def turned(pair: Pair) -> Pair:
        """Between (x, y) and (along the flow, across it)."""
        return pair if is_across else (pair[1], pair[0])

    extents = [*map(turned, sizes), *[(0, _LANE)] * (len(ranks) - len(sizes))]
    centres, size = _centres(layers, extents, 48 if is_across else 34)
    for layer in layers:  # an edge passes a layer in a straight line, clear of its nodes
        depth = max(extents[node][0] for node in layer)
        for node in layer:
            extents[node] = extents[node] if node < len(sizes) else (depth, _LANE)
    paths = [
        "M{:.0f} {:.0f}".format(*turned(points[0]))
        + "C"
        + " ".join("{:.0f} {:.0f}".format(*turned(point)) for point in points[1:])
        for points in (_curve(route, centres, extents) for route in routes)
    ]
    middles = (turned(centres[node]) for node in range(len(sizes)))
    corners = [
        (x - width / 2, y - height / 2) for (x, y), (width, height) in zip(middles, sizes, strict=True)
    ]
    return Layout(turned(size), corners, paths)


def _ranks(count: int, edges: Sequence[tuple[int, int]]) -> list[int]:
    """Each node's layer. Where feedback leaves no node free to go next, the earliest goes."""
    before: list[set[int]] = [set() for _ in range(count)]
    for source, target in edges:
        before[target].add(source)
    ranks: dict[int, int] = {}
    while waiting := [node for node in range(count) if node not in ranks]:
        node = next((each for each in waiting if before[each] <= ranks.keys()), waiting[0])
        ranks[node] = max((ranks[each] + 1 for each in before[node] if each in ranks), default=0)
    for node in reversed(ranks):  # a node that feeds more than it takes moves up to its readers
        later = [ranks[target] for source, target in edges if source == node]
        if len(later) > len(before[node]) and min(later) > ranks[node]:
            ranks[node] = min(later) - 1
    used = sorted(set(ranks.values()))
    return [used.index(ranks[node]) for node in range(count)]


def _route(ranks: list[int], source: int, target: int) -> list[int]:
    """The nodes of an edge. It adds a waypoint to `ranks` for each layer that it passes."""
    step = 1 if ranks[target] > ranks[source] else -1
    first = len(ranks)
    ranks.extend(range(ranks[source] + step, ranks[target], step))
    return [source, *range(first, len(ranks)), target]


def _ordered(ranks: list[int], routes: list[list[int]]) -> list[list[int]]:
    """Sorts each layer by the mean place of its nodes' neighbours, forwards and backwards in turn."""
    layers: list[list[int]] = [[] for _ in range(max(ranks) + 1)]
    for node, rank in enumerate(ranks):
        layers[rank].append(node)
    neighbours = defaultdict(list)
    for one, other in (pair for route in routes for pair in pairwise(route)):
        neighbours[one, ranks[other] - ranks[one]].append(other)
        neighbours[other, ranks[one] - ranks[other]].append(one)
    place = {node: at - len(layer) / 2 for layer in layers for at, node in enumerate(layer)}
    for side in (-1, 1) * _SWEEPS + (-1,):
        for layer in layers[::-side]:
            pull = {node: fmean(place[each] for each in neighbours[node, side] or [node]) for node in layer}
            layer.sort(key=pull.__getitem__)
            place.update((node, at - len(layer) / 2) for at, node in enumerate(layer))
    return layers


def _centres(layers: list[list[int]], extents: list[Pair], gap: int) -> tuple[dict[int, Pair], Pair]:
    breadths = [sum(extents[node][1] + _GAP for node in layer) - _GAP for layer in layers]
    centres, along = {}, float(_MARGIN)
    for layer, breadth in zip(layers, breadths, strict=True):
        depth = max(extents[node][0] for node in layer)
        across = _MARGIN + (max(breadths) - breadth) / 2
        for node in layer:
            centres[node] = along + depth / 2, across + extents[node][1] / 2
            across += extents[node][1] + _GAP
        along += depth + gap
    return centres, (along - gap + _MARGIN, max(breadths) + 2 * _MARGIN)


def _curve(route: list[int], centres: dict[int, Pair], extents: list[Pair]) -> list[Pair]:
    """A start, and then three points for each cubic piece."""
    way = 1 if centres[route[-1]][0] > centres[route[0]][0] else -1

    def side(node: int, sign: int, towards: int) -> Pair:
        """Edges fan out along a node's side, and feedback keeps off the edge that it answers."""
        (along, across), (depth, breadth) = centres[node], extents[node]
        lean = (centres[towards][1] - across) / 8 + (way < 0) * breadth / 4
        return along + sign * way * depth / 2, across + max(-breadth / 3, min(lean, breadth / 3))

    stops = [end for one, other in pairwise(route) for end in (side(one, 1, other), side(other, -1, one))]
    points = stops[:1]
    for start, stop in pairwise(stops):
        middle = (start[0] + stop[0]) / 2
        points += [(middle, start[1]), (middle, stop[1]), stop]
    return points
