"""`sphere_decode`, and its result."""

from __future__ import annotations

import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

import headrace as hr
from headrace.api.frames import entry_point
from headrace.kernels.hosting import OPTIONS, Joined, check_names, flag, one_of, whole
from headrace.kernels.mimo.design import GAVE_UP, SEARCHES, TIED, Design
from headrace.kernels.mimo.launches import Found, Wishes, design_for, search_trees
from headrace.kernels.mimo.problems import Numbers, Problems, checked, distances
from headrace.kernels.mimo.trees import Trees, grow, slack

MAX_QUEUE, MAX_SLOTS, MAX_UNITS = 64, 256, 10
_NODES, _NODES_IF_HOPELESS = 20_000_000, 2_000_000
_HOPELESS_EFFORT = np.log(1e24)
_WORTH_REPEATING = 16  # the least factor by which another launch must narrow the slack


class SearchLimitError(hr.SimulationError):
    """A vector needs more than `max_nodes` nodes."""


class Decoding(Joined):
    """A run whose `value` is the symbols. `indices` has their shape, and the rest the batch's."""

    __slots__ = ("distances", "host_seconds", "indices", "latencies", "nodes")

    def __init__(self, runs: Sequence[hr.Run], problems: Problems, found: Found, host_seconds: float) -> None:
        super().__init__(runs)
        shape = problems.shape
        self.indices = problems.places[found.chosen].reshape(*shape, problems.transmit)
        self.distances = distances(problems, found.chosen).reshape(shape)[()]
        self.nodes, self.latencies = found.nodes.reshape(shape)[()], found.latency.reshape(shape)[()]
        self.host_seconds = host_seconds


class _Job:
    """The launches that decode one batch."""

    def __init__(self, problems: Problems, wishes: Wishes) -> None:
        self.problems, self.wishes, self.host_seconds = problems, wishes, 0.0
        self.max_nodes = wishes.max_nodes or _NODES
        self.runs: list[hr.Run] = []

    def decode(self) -> Found:
        """Where the device sees a tie, the vector goes again, for as long as that narrows the slack."""
        which = np.arange(len(self.problems.y))
        trees, points = self._grow(which, None)
        design = self._design(len(which), self.problems.dtype == np.complex128)
        self._probe(trees, points, design)
        found = latest = self._search(trees, points, which, design)
        while (is_tied := latest.outcome == TIED).any():
            which, before = which[is_tied], slack(trees, design)[is_tied]
            trees, _ = self._grow(which, found.chosen[which])
            is_sharper = _WORTH_REPEATING * slack(trees, replace(design, is_double=True)) < before
            if not is_sharper.any():
                break
            which, trees = which[is_sharper], trees.only(is_sharper)
            design = self._design(len(which), is_double=True)
            latest = self._search(trees, points, which, design)
            found.chosen[which] = latest.chosen
            found.nodes[which] += latest.nodes
            found.latency[which] += latest.latency
        return found

    def _grow(self, which: Numbers, known: Numbers | None) -> tuple[Trees, Numbers]:
        started = time.process_time()
        grown = grow(self.problems.only(which), known, precondition=self.wishes.precondition)
        self.host_seconds += time.process_time() - started
        return grown

    def _design(self, count: int, is_double: bool) -> Design:
        wishes = self.wishes._replace(units=None) if self.runs else self.wishes
        return design_for(wishes, count, self.problems.transmit, len(self.problems.points), is_double)

    def _probe(self, trees: Trees, points: Numbers, design: Design) -> None:
        """Alone, a hopeless vector fails far sooner than in turns with its like. This is not device time."""
        if self.wishes.max_nodes is None and (trees.effort > _HOPELESS_EFFORT).any():
            self.max_nodes = _NODES_IF_HOPELESS
        if len(trees.effort) > 1 and trees.effort.max() > np.log(self.max_nodes):
            hardest = np.array([trees.effort.argmax()])
            self._search(trees.only(hardest), points, hardest, design)
            self.runs.pop()

    def _search(self, trees: Trees, points: Numbers, which: Numbers, design: Design) -> Found:
        run, found = search_trees(trees, points, design, self.wishes, self.max_nodes)
        if (found.outcome == GAVE_UP).any():
            worst = which[np.argmax(np.where(found.outcome == GAVE_UP, found.nodes, -1))]
            at = list(map(int, np.unravel_index(worst, self.problems.shape)))
            raise SearchLimitError(
                f"the search for {f'vector {at}' if at else 'y'} passed max_nodes={self.max_nodes:,}, "
                f"among {len(points)}^{self.problems.transmit} candidates",
                remedy="A search grows exponentially with the noise, and where h has too few independent "
                "rows. Raise max_nodes, or use fewer antennas or points.",
            )
        self.runs.append(run)
        return found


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
    precondition: bool = True,
    estimate: bool = False,
    **options: Any,
) -> Decoding:
    """The symbols s from `constellation` that minimise |y - h s|, for each vector of a batch.

    `h` is (..., receive, transmit) and `y` is (..., receive), and their leading axes broadcast. `search` is
    "depth-first", "level-queues" or "best-first". `precondition=False` searches the plain QR of `h`, which
    takes far more nodes to reach the same answer. Other keywords, such as `device`, go to `hr.kernel`.
    """
    keywords = "queue", "slots", "units", "max_nodes", "precondition", "estimate", *OPTIONS
    check_names("sphere_decode", options, keywords)
    wishes = Wishes(
        "best-first" if search is None else one_of("search", search, SEARCHES),
        None if queue is None else whole("queue", queue, 1, MAX_QUEUE),
        None if slots is None else whole("slots", slots, 1, MAX_SLOTS),
        None if units is None else whole("units", units, 1, MAX_UNITS),
        None if max_nodes is None else whole("max_nodes", max_nodes, 1, 1 << 62),
        flag("precondition", precondition),
        options,
    )
    estimate, problems = flag("estimate", estimate), checked(h, y, constellation)
    job = _Job(problems, wishes)
    found = job.decode()
    run = Decoding(job.runs, problems, found, job.host_seconds)
    if not estimate:
        run.value = np.asarray(constellation)[run.indices]
    return run
