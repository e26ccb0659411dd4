"""Gives each node a stage: as early as its operands, its ports and earlier iterations allow."""

from __future__ import annotations

import itertools
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from headrace.hardware.graph import Edge, Graph, Node, Port, Reason, are_exclusive

_MAX_SWEEPS = 16
_PLAIN_SWEEPS = 3  # after so many, delays that still move on are followed in one go
_REWINDS = 2  # for each carried edge; one that is late again is part of a chase
_SLACK_NS = 1e-6


class Obstacle(NamedTuple):
    """Why an II is too small."""

    reason: Reason
    shortfall: int = 1  # a guess at by how much
    path: tuple[Node, ...] = ()  # what a recurrence passes through
    distance: int = 1


@dataclass(frozen=True)
class Variant:
    """One way of pipelining a loop."""

    edges: Sequence[Edge] = ()
    drains: bool = False
    leading: Sequence[Node] = ()  # gets that must be in stage 0


class _Reservations:
    """The turns that are taken on each port, in each cycle of the II."""

    def __init__(self, ii: int | None) -> None:
        self.ii = ii
        self.taken: dict[tuple[Port, int], list[list[Node]]] = defaultdict(list)
        self.skips: dict[tuple[Port, ...], dict[int, int]] = defaultdict(dict)  # from a full cycle onwards

    def reserve(self, node: Node, earliest: int) -> int | None:
        stage, skips = earliest, self.skips[node.ports]
        passed = []
        while not all(self._turn(node, port, stage) is not None for port in node.ports):
            passed.append(stage)
            stage += skips.get(self._cycle(stage), 1)
            if self.ii and stage - earliest >= self.ii:
                return None
        skips.update((self._cycle(full), stage - full) for full in passed)
        for port in node.ports:
            turn = self._turn(node, port, stage)
            assert turn is not None
            if not turn:
                self._turns(port, stage).append(turn)
            turn.append(node)
        return stage

    def _turns(self, port: Port, stage: int) -> list[list[Node]]:
        return self.taken[port, self._cycle(stage)]

    def _cycle(self, stage: int) -> int:
        return stage % self.ii if self.ii else stage

    def _turn(self, node: Node, port: Port, stage: int) -> list[Node] | None:
        """A turn that the node can share, an empty one, or None."""
        taken = self._turns(port, stage)
        for turn in taken if node.condition else ():
            if all(other.stage == stage and are_exclusive(node, other) for other in turn):
                return turn
        return [] if len(taken) < port.capacity else None


class Placer:
    def __init__(self, graph: Graph, budget: float, variant: Variant) -> None:
        self.nodes, self.budget, self.variant = graph.nodes, budget + _SLACK_NS, variant
        self.leading = set(variant.leading)
        self.before: dict[Node, list[Edge]] = defaultdict(list)
        self.carried: list[Edge] = []
        for edge in (*graph.edges, *variant.edges):
            (self.carried if edge.distance else self.before[edge.target]).append(edge)

    def place_once(self) -> None:
        """For code that does not overlap with itself."""
        self._sweep(None, {})

    def place(self, ii: int) -> Obstacle | None:
        """Delays the targets of carried edges until all hold, or until they plainly chase each other."""
        floors: dict[Node, int] = {}
        previous: dict[int, int] = {}
        order = {node: position for position, node in enumerate(self.nodes)}
        settled, repeats = -1, 0  # a delay that moves on is no chase, as along line buffers in series
        for sweeps in itertools.count(1):
            if crowded := self._sweep(ii, floors):
                return Obstacle(Reason("ports", crowded.ports[0].array))
            late = {
                position: excess
                for position, (source, target, latency, distance, _) in enumerate(self.carried)
                if (excess := source.stage + latency - distance * ii - target.stage) > 0
            }
            if delayed := next((get for get in self.variant.leading if get.stage), None):
                assert delayed.access
                return Obstacle(Reason("cycle", delayed.access.target.name), delayed.stage)
            if not late:
                return None
            first = min(order[self.carried[position].target] for position in late)
            settled, repeats = max(settled, first), repeats + (first <= settled)
            if late == previous or repeats >= _MAX_SWEEPS - 1:
                break
            for position, excess in late.items():
                target = self.carried[position].target
                floors[target] = max(floors.get(target, 0), target.stage + excess)
            if sweeps == _PLAIN_SWEEPS and repeats < sweeps - 1:
                self._follow_delays(ii, floors, order)
            previous = late
        return self._recurrence(late)

    def _follow_delays(self, ii: int, floors: dict[Node, int], order: dict[Node, int]) -> None:
        """Raises floors as soon as an edge is late, where whole sweeps would settle one buffer each.

        Ports are left out. They only add delays, so every floor found is needed.
        """
        leaving: dict[Node, list[Edge]] = defaultdict(list)
        for edge in self.carried:
            if order[edge.target] < order[edge.source]:
                leaving[edge.source].append(edge)
        rewinds: Counter[tuple[Node, Node]] = Counter()
        position, allowance = 0, _MAX_SWEEPS * len(self.nodes)
        while position < len(self.nodes) and allowance:
            node = self.nodes[position]
            self._put(node, *self._start(node, self._floor(node, floors)))
            position, allowance = position + 1, allowance - 1
            for _, target, latency, distance, _ in leaving.get(node, ()):
                needed = node.stage + latency - distance * ii
                if needed > target.stage and rewinds[node, target] < _REWINDS:
                    rewinds[node, target] += 1
                    floors[target] = max(floors.get(target, 0), needed)
                    position = min(position, order[target])

    def _sweep(self, ii: int | None, floors: dict[Node, int]) -> Node | None:
        """Gives the node that found no port, if there is one."""
        reservations = _Reservations(ii)
        for node in self.nodes:
            stage, time = self._start(node, self._floor(node, floors))
            if node.ports:
                free = reservations.reserve(node, stage)
                if free is None:
                    return node
                stage, time = (free, 0.0) if free > stage else (stage, time)
            self._put(node, stage, time)
        return None

    def _floor(self, node: Node, floors: dict[Node, int]) -> int:
        return max(floors.get(node, 0), 0 if node in self.leading else node.earliest)

    @staticmethod
    def _put(node: Node, stage: int, time: float) -> None:
        node.stage = stage
        node.ready = node.unit.delay + (time if node.unit.stages == 1 else 0.0)

    def _start(self, node: Node, stage: int) -> tuple[int, float]:
        time, cause = 0.0, None
        for edge in self.before.get(node, ()):
            if edge.source.stage + edge.latency >= stage:
                stage, cause = edge.source.stage + edge.latency, edge.source
        for guard in node.guards:
            if guard.last_stage >= stage:
                stage, cause = guard.last_stage, guard
        for operand in node.operands:
            last = operand.stage + operand.unit.stages - 1
            if last > stage or (last == stage and operand.ready >= time):
                stage, time, cause = last, operand.ready, operand
        node.cause = cause
        if time and time + node.unit.delay > self.budget and node.unit.delay:
            return stage + 1, 0.0
        return stage, time

    def _recurrence(self, late: dict[int, int]) -> Obstacle:
        """Of the edges that fail most, prefers one that comes back to its own target."""
        shortfalls = {p: -(-excess // self.carried[p].distance) for p, excess in late.items()}
        worst = sorted(shortfalls, key=lambda position: -shortfalls[position])[:_MAX_SWEEPS]
        paths = {position: _path(self.carried[position]) for position in worst}
        chosen = next((p for p in worst if paths[p][0] is self.carried[p].target), worst[0])
        edge = self.carried[chosen]
        assert edge.reason
        return Obstacle(edge.reason, shortfalls[chosen], paths[chosen], edge.distance)


def _path(edge: Edge) -> tuple[Node, ...]:
    path = [edge.source]
    while path[-1] is not edge.target and (cause := path[-1].cause):
        path.append(cause)
    return tuple(reversed(path))


def least_ii(placer: Placer, lowest: int, highest: int | None = None) -> tuple[int, Obstacle | None] | None:
    """The smallest II that works, within these bounds, and what stops the one below if that was tried."""
    failed, obstacle, ii, misses = lowest - 1, None, lowest, 0
    while found := placer.place(ii):
        if ii == highest:
            return None
        failed, obstacle, misses = ii, found, misses + 1
        ii += max(found.shortfall, 1 << misses // 2 >> 1)
        ii = min(ii, highest or ii)
    guess = ii - 1  # the shortfall is usually exact
    while guess > failed:
        if found := placer.place(guess):
            failed, obstacle = guess, found
        else:
            ii = guess
        guess = (failed + ii) // 2
    return ii, obstacle
