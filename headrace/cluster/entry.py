"""`matmul` and `lu`: checking their arguments, choosing a block, and running the job where it belongs."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from headrace.cluster.dealing import OutOfMemory
from headrace.cluster.factoring import Factoring
from headrace.cluster.machine import ROOT, Machine
from headrace.cluster.model import timeline_of
from headrace.cluster.nodes import Node, checked_nodes
from headrace.cluster.product import Product
from headrace.cluster.ranks import team_for
from headrace.cluster.result import ClusterRun
from headrace.cluster.running import RankRun, run_in_process
from headrace.cluster.schedule import Job
from headrace.cluster.team import Team
from headrace.cluster.timeline import Timeline
from headrace.cluster.units import Matrix
from headrace.kernels.hosting import check_contents, flag, float_type, real_array, whole

_NARROWEST_BLOCK, _FEWEST_DEFAULT_BLOCKS = 16, 16
_BLOCKS_A_NODE, _MOST_DEFAULT_BLOCKS = 32, 2048  # finer dealing gains little, and takes longer to model
_MOST_BLOCKS, _MOST_NODE_BLOCKS = 1 << 14, 1 << 24  # the timeline grows with blocks x nodes


class _Plan(NamedTuple):
    job: Job
    timeline: Timeline | None = None  # if choosing the block has made it
    inputs: tuple[Matrix, ...] = ()


def matmul(
    a: Any,
    b: Any,
    nodes: Sequence[Node],
    *,
    block: int | None = None,
    estimate: bool = False,
    comm: Any = None,
) -> ClusterRun:
    """The run's `value` is a b. Under MPI all ranks call this, but only the root's `a` and `b` are read."""

    def plan(cluster: tuple[Node, ...]) -> _Plan:
        left, right = _matrix("a", a, estimate), _matrix("b", b, estimate)
        (rows, depth), (b_rows, columns), dtype = left.shape, right.shape, float_type(left, right)
        if depth != b_rows:
            raise ValueError(f"a has {depth} columns, so b must have as many rows, not {b_rows}")

        def job(block: int) -> Job:
            machine = Machine(cluster, dtype, rows * depth * columns, (rows, min(block, depth), columns))
            return Product(machine, rows, depth, columns, block)

        return _with_block(job, block, depth, len(cluster))._replace(inputs=(left, right))

    chosen, results = _carry_out(Product.name, plan, nodes, estimate, comm)
    return ClusterRun(chosen.job, chosen.timeline, results[0] if results else None)


def lu(
    a: Any, nodes: Sequence[Node], *, block: int | None = None, estimate: bool = False, comm: Any = None
) -> ClusterRun:
    """(lu, piv) as from `scipy.linalg.lu_factor`. If the run's `info` > 0, U[info - 1, info - 1] is zero."""

    def plan(cluster: tuple[Node, ...]) -> _Plan:
        matrix = _matrix("a", a, estimate)
        rows, columns = matrix.shape

        def job(block: int) -> Job:
            work = rows * columns * min(rows, columns) // 3
            typical = 3 * rows // 4, min(block, rows, columns), 3 * columns // 4  # weighted by arithmetic
            machine = Machine(cluster, float_type(matrix), work, typical, has_panels=True)
            return Factoring(machine, rows, columns, block)

        return _with_block(job, block, columns, len(cluster))._replace(inputs=(matrix,))

    chosen, results = _carry_out(Factoring.name, plan, nodes, estimate, comm)
    if not results:
        return ClusterRun(chosen.job, chosen.timeline)
    zeros = np.flatnonzero(results[0].diagonal() == 0)
    return ClusterRun(chosen.job, chosen.timeline, results, int(zeros[0]) + 1 if len(zeros) else 0)


def _matrix(name: str, value: Any, estimate: bool) -> Any:
    if value is None:
        raise TypeError(
            f"{name} is None, but the root needs it, and so does any rank that asks for an estimate"
        )
    matrix = real_array(name, value, 2)
    check_contents(name, matrix, estimate)
    return matrix


def _with_block(job: Callable[[int], Job], block: Any, length: int, nodes: int) -> _Plan:
    """Cuts `length` into blocks. By default, doubles a narrow block while the modelled time falls."""
    most_blocks = max(min(_MOST_BLOCKS, _MOST_NODE_BLOCKS // nodes), 1)
    least = max(-(-length // most_blocks), 1)
    if block is not None:
        if whole("block", block, 1) < least:
            raise ValueError(f"block={block} makes over {most_blocks:,} blocks: use {least:,} or more")
        return _Plan(job(min(int(block), max(length, 1))))
    block, most_blocks = _NARROWEST_BLOCK, min(most_blocks, _MOST_DEFAULT_BLOCKS)
    while length > block * min(_BLOCKS_A_NODE * nodes, most_blocks):
        block *= 2
    best = _narrowed_to_fit(job, block, least)
    timeline = timeline_of(best)
    while length >= _FEWEST_DEFAULT_BLOCKS * 2 * best.block:
        try:
            wider = job(2 * best.block)
        except OutOfMemory:
            break
        wider_timeline = timeline_of(wider)
        if wider_timeline.seconds >= timeline.seconds:
            break
        best, timeline = wider, wider_timeline
    return _Plan(best, timeline)


def _narrowed_to_fit(job: Callable[[int], Job], block: int, least: int) -> Job:
    while True:
        try:
            return job(block)
        except OutOfMemory:
            block //= 2
            if block < least:
                raise


def _carry_out(
    name: str, plan: Callable[[tuple[Node, ...]], _Plan], nodes: Any, estimate: Any, comm: Any
) -> tuple[_Plan, tuple[Matrix, ...]]:
    if flag("estimate", estimate):
        return plan(checked_nodes(nodes)), ()
    if team := team_for(comm):
        return _on_ranks(name, plan, nodes, team)
    chosen = plan(checked_nodes(nodes))
    return chosen, run_in_process(chosen.job, chosen.inputs)


def _on_ranks(
    name: str, plan: Callable[[tuple[Node, ...]], _Plan], nodes: Any, team: Team
) -> tuple[_Plan, tuple[Matrix, ...]]:
    """The root plans, and the others take its job, so that all follow one schedule."""
    chosen = None
    try:
        cluster = checked_nodes(nodes)
        if len(cluster) != team.size:
            raise ValueError(
                f"there are {len(cluster)} nodes and {team.size} MPI ranks, and each node needs one rank: "
                f"use mpiexec -n {len(cluster)}, or pass comm=False to run them all in this process"
            )
        chosen = plan(cluster) if team.rank == ROOT else None
    except Exception as error:
        team.fail(error)
    names, jobs = zip(*team.agree((name, chosen and chosen.job)), strict=True)
    if len(set(names)) > 1:
        raise ValueError("some ranks have called matmul and others lu: all must make the same call")
    chosen = chosen or _Plan(jobs[ROOT])
    with team.aborting():
        results = RankRun(chosen.job, chosen.inputs, team).run()
    team.agree()
    return chosen, results
