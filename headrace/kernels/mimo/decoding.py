"""`sphere_decode`, and its result."""

from __future__ import annotations

import time
from collections.abc import Sequence
from typing import Any

import numpy as np

import headrace as hr
from headrace.api.frames import entry_point
from headrace.kernels.hosting import Joined, flag, one_of, whole
from headrace.kernels.mimo.design import GAVE_UP, SEARCHES, TIED, Design
from headrace.kernels.mimo.launches import Found, Wishes, design_for, search_trees
from headrace.kernels.mimo.problems import Numbers, Problems, checked, distances
from headrace.kernels.mimo.trees import Trees, grow

MAX_QUEUE, MAX_SLOTS, MAX_UNITS = 64, 256, 10
_NODES, _NODES_IF_HOPELESS = 20_000_000, 2_000_000
_HOPELESS_EFFORT = np.log(1e24)


class SearchLimitError(hr.SimulationError):
    """A vector needs more than `max_nodes` nodes."""


class Decoding(Joined):
    """A run whose `value` is the symbols. `indices` has their shape, and the rest the batch's."""

    __slots__ = ("distances", "host_seconds", "indices", "latencies", "nodes")

    def __init__(
        self, runs: Sequence[hr.Run], value: Any, problems: Problems, found: Found, host_seconds: float
    ) -> None:
        super().__init__(runs, value)
        shape = problems.shape
        self.indices = problems.places[found.path].reshape(*shape, problems.transmit)
        self.distances = distances(problems, found.path).reshape(shape)[()]
        self.nodes, self.latencies = found.nodes.reshape(shape)[()], found.latency.reshape(shape)[()]
        self.host_seconds = host_seconds


def _search(
    trees: Trees, points: Numbers, which: Numbers, design: Design, problems: Problems, wishes: Wishes
) -> tuple[hr.Run, Found]:
    run, found = search_trees(trees.only(which), points, design, wishes)
    if (found.outcome == GAVE_UP).any():
        worst = which[np.argmax(np.where(found.outcome == GAVE_UP, found.nodes, -1))]
        name = f"vector {list(map(int, np.unravel_index(worst, problems.shape)))}" if problems.shape else "y"
        raise SearchLimitError(
            f"the search for {name} passed max_nodes={wishes.max_nodes:,}, among {len(points)}^"
            f"{problems.transmit} candidates",
            remedy="A search grows exponentially with the noise, and where h has too few independent rows. "
            "Raise max_nodes, or use fewer antennas or points.",
        )
    return run, found


def _decode(trees: Trees, points: Numbers, problems: Problems, wishes: Wishes) -> tuple[list[hr.Run], Found]:
    count, n = trees.z.shape
    design = design_for(wishes, count, n, len(points), problems.dtype == np.complex128)
    if count > 1 and trees.effort.max() > np.log(wishes.max_nodes):
        # Alone, a hopeless vector fails far sooner than in turns with its like. This is not device time.
        _search(trees, points, np.array([trees.effort.argmax()]), design, problems, wishes)
    run, found = _search(trees, points, np.arange(count), design, problems, wishes)
    tied = np.flatnonzero(found.outcome == TIED)
    if design.is_double or not len(tied):
        return [run], found
    double = design_for(wishes._replace(units=None), len(tied), n, len(points), is_double=True)
    second_run, settled = _search(trees, points, tied, double, problems, wishes)
    found.path[tied] = settled.path
    found.nodes[tied] += settled.nodes
    found.latency[tied] += settled.latency
    return [run, second_run], found


@entry_point
def sphere_decode(
    h: Any,
    y: Any,
    constellation: Any,
    search: str | None = None,
    *,
    queue: int | None = None,
    slots: int | None = None,
    units: int | None = None,
    max_nodes: int | None = None,
    estimate: bool = False,
    **options: Any,
) -> Decoding:
    """The symbols s from `constellation` that minimise |y - h s|, for each vector of a batch.

    `h` is (..., receive, transmit) and `y` is (..., receive), and their leading axes broadcast. `search` is
    "depth-first", "level-queues" or "best-first". Other keywords, such as `device`, go to `hr.kernel`.
    """
    wishes = Wishes(
        "best-first" if search is None else one_of("search", search, SEARCHES),
        None if queue is None else whole("queue", queue, 1, MAX_QUEUE),
        None if slots is None else whole("slots", slots, 1, MAX_SLOTS),
        None if units is None else whole("units", units, 1, MAX_UNITS),
        _NODES if max_nodes is None else whole("max_nodes", max_nodes, 1, 1 << 62),
        options,
    )
    estimate, started = flag("estimate", estimate), time.process_time()
    problems = checked(h, y, constellation)
    trees, points = grow(problems)
    host_seconds = time.process_time() - started
    if max_nodes is None and (trees.effort > _HOPELESS_EFFORT).any():
        wishes = wishes._replace(max_nodes=_NODES_IF_HOPELESS)
    runs, found = _decode(trees, points, problems, wishes)
    np.put_along_axis(found.path, trees.order, found.path.copy(), 1)
    table = np.asarray(constellation)
    symbols = table[problems.places[found.path]].reshape(*problems.shape, problems.transmit)
    return Decoding(runs, None if estimate else symbols, problems, found, host_seconds)
