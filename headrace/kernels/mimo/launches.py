"""Picks a design, deals trees to its units, and reads back what they found and how long each took."""

from __future__ import annotations

import dataclasses
from typing import Any, NamedTuple

import numpy as np

import headrace as hr
from headrace.kernels.hosting import configured, device_of, launch
from headrace.kernels.mimo.design import FACTS, POINTS, WIDTHS, Design
from headrace.kernels.mimo.device.decoder import sphere_decoder
from headrace.kernels.mimo.problems import Numbers
from headrace.kernels.mimo.trees import Trees, packed, packed_points

_SLOTS, _QUEUE, _UNITS = 32, 16, 8
_LARGE_BATCH = 256  # vectors, from which more units are worth their compile time
_LOAD_CYCLES = 5  # that loading a problem takes, besides one for each level


class Wishes(NamedTuple):
    """What the caller asked for. A parameter that is None is the library's choice."""

    search: str
    queue: int | None
    slots: int | None
    units: int | None
    max_nodes: int | None
    precondition: bool
    options: dict[str, Any]  # of `hr.kernel`

    def kernel(self, design: Design) -> hr.Kernel:
        return configured(sphere_decoder, design=design, **self.options)


class Found(NamedTuple):
    """For each tree."""

    chosen: Numbers  # each antenna's point
    outcome: Numbers
    nodes: Numbers
    latency: Numbers


def _copies(used: Any, room: Any) -> int:
    kinds = ("lut", "ff", "dsp", "bram18", "uram")
    return int(min(getattr(room, kind) // getattr(used, kind) for kind in kinds if getattr(used, kind)))


def design_for(wishes: Wishes, count: int, n: int, points: int, is_double: bool) -> Design:
    """One unit for a small batch, and as many as fit for a large one. Tables shrink until one unit fits."""
    device = device_of(wishes.options)
    design = Design(
        wishes.search,
        next(width for width in WIDTHS if width >= n),
        next(lanes for lanes in POINTS if lanes >= points),
        is_double,
        1 if wishes.search == "depth-first" else wishes.queue or _QUEUE,
        wishes.slots or _SLOTS,
        has_uram=device.uram > 0,
    )
    fitting = _copies(wishes.kernel(design).report().resources, device.room)
    if not fitting:
        lean = dataclasses.replace(
            design, queue=min(design.queue, wishes.queue or 4), slots=wishes.slots or 8
        )
        if fitting := _copies(wishes.kernel(lean).report().resources, device.room):
            design = lean
    ports = device.memories[0].ports if device.memories else 3 * _UNITS + 1
    units = max(min(_UNITS, fitting, (ports - 1) // 3), 1) if count >= _LARGE_BATCH else 1
    return dataclasses.replace(design, units=wishes.units or units)


def _arguments(trees: Trees, points: Numbers, shares: list[Numbers], design: Design, max_nodes: int) -> Any:
    return (
        [packed(trees.only(share), design) for share in shares],
        packed_points(points, design),
        [np.zeros((len(share), design.antennas), np.uint8) for share in shares],
        [np.zeros((len(share), FACTS), np.int64) for share in shares],
        trees.z.shape[1],
        max_nodes,
    )


def _spans(facts: Numbers, n: int, report: hr.Report) -> tuple[Numbers, Numbers]:
    """The cycles at which a unit began to load each problem, and finished it, if it never waited."""
    step = max(report.loops, key=lambda loop: loop.depth or 0)  # the loop over slots, with the matrix engine
    number, _, _, first_round, last_round, first_turn, last_turn = facts.T
    loads = np.searchsorted(np.sort(first_round), last_round)

    def cycle(rounds: Numbers, turns: Numbers, loaded: Numbers) -> Numbers:
        return np.asarray(rounds * (step.depth or 0) + turns * (step.ii or 1) + loaded * (n + _LOAD_CYCLES))

    return cycle(first_round, first_turn, number), cycle(last_round, last_turn, loads)


def search_trees(
    trees: Trees, points: Numbers, design: Design, wishes: Wishes, max_nodes: int
) -> tuple[hr.Run, Found]:
    """The hardest go first, so that none of them starts when the rest are nearly done."""
    n = trees.z.shape[1]
    hardest = np.argsort(-trees.effort, kind="stable")
    shares = [hardest[unit :: design.units] for unit in range(design.units)]
    given = _arguments(trees, points, shares, design, max_nodes)
    run = launch(wishes.kernel(design), *given)
    symbols, facts = given[2:4]
    back = np.argsort(np.concatenate([share[told[:, 0]] for share, told in zip(shares, facts, strict=True)]))
    start, end = np.concatenate([_spans(told, n, run.report) for told in facts], 1)
    # The run's other cycles, which are waits for memory, are spread evenly.
    latency = (end - start) / end.max(initial=1) * run.seconds
    outcome, nodes = np.concatenate(facts)[back, 1:3].T
    chosen = np.take_along_axis(np.concatenate(symbols)[back, :n], np.argsort(trees.order), 1)
    return run, Found(chosen, outcome, nodes, latency[back])
