"""What `matmul` and `lu` return."""

from __future__ import annotations

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from headrace.api.display import Displayed, Part, Table
from headrace.cluster.model import timeline_of
from headrace.cluster.nodes import Node
from headrace.cluster.schedule import Job
from headrace.cluster.timeline import Timeline


class Share(NamedTuple):
    """One node's part in a run."""

    node: Node
    gflops: float  # of its units together
    columns: int
    memory_gb: float  # its columns and buffers
    working_seconds: float
    link_seconds: float


class ClusterRun(Displayed):
    """`value` and `info` are None for an estimate, and on every rank but the root. Times are modelled."""

    def __init__(
        self, job: Job, timeline: Timeline | None, value: Any = None, info: int | None = None
    ) -> None:
        self._job, self._timeline, self.value, self.info = job, timeline, value, info
        self.block, self.flops = job.block, job.flops
        self.owners = np.repeat(job.owners, job.widths)  # the node of each column

    @property
    def timeline(self) -> Timeline:
        if self._timeline is None:
            self._timeline = timeline_of(self._job)
        return self._timeline

    @property
    def seconds(self) -> float:
        return self.timeline.seconds

    @property
    def gflops(self) -> float:
        return self.flops / self.seconds / 1e9 if self.seconds else 0.0

    @property
    def capacity_gflops(self) -> float:
        return self._job.machine.capacity / 1e9

    @property
    def capacity_used(self) -> float:
        """The textbook count of operations, over the time and the sum of every unit's best rate."""
        return min(self.gflops / self.capacity_gflops, 1.0)  # but for rounding

    @property
    def communication_hidden(self) -> float:
        """The share of the links' busy time in which their own nodes also compute."""
        usage = self.timeline.usage
        return min(float(usage.both.sum() / usage.linking.sum()), 1.0) if usage.linking.any() else 1.0

    @cached_property
    def shares(self) -> tuple[Share, ...]:
        job, machine, usage = self._job, self._job.machine, self.timeline.usage
        gigabytes = job.footprints() * machine.dtype.itemsize / 1e9
        figures = machine.rates / 1e9, job.shares(), gigabytes, usage.working, usage.linking
        return tuple(map(Share, machine.nodes, *(each.tolist() for each in figures)))

    def __repr__(self) -> str:
        return f"<ClusterRun of {self._job.name} on {len(self._job.machine)} nodes>"

    def _parts(self) -> list[Part]:
        title = f"{self._job.name} on {len(self.shares):,} nodes, in blocks of {self.block:,}"
        if not self.seconds:
            return [f"{title}: nothing to do"]
        summary = (
            f"{title}: a modelled {self.seconds:.4g} s, {self.gflops:,.1f} GFLOP/s\n"
            f"{self.capacity_used:.1%} of capacity used, "
            f"{self.communication_hidden:.1%} of communication hidden\n"
            f"Bottleneck: {self.bottleneck}"
        )
        header = "Node", "GFLOP/s", "Columns", "GB held", "Working", "Link busy"
        return [summary, Table(header, [self._row(*each) for each in enumerate(self.shares)])]

    def _row(self, number: int, share: Share) -> tuple[object, ...]:
        busy = (f"{seconds / self.seconds:.1%}" for seconds in (share.working_seconds, share.link_seconds))
        return (
            f"{number} {share.node.kind}",
            f"{share.gflops:.4g}",
            share.columns,
            f"{share.memory_gb:.3g}",
            *busy,
        )

    @property
    def bottleneck(self) -> str | None:
        """What held the time, in words."""
        if not self.seconds:
            return None
        usage = self.timeline.usage
        is_link = usage.linking.max() > usage.working.max()
        busy = usage.linking if is_link else usage.working
        node = int(np.argmax(busy))
        share = busy[node] / self.seconds
        if share < 0.7:
            return f"steps wait for each other, and no node or link is busy for over {share:.0%} of the time"
        return f"{'the link' if is_link else 'the work'} of node {node}, busy for {share:.0%} of the time"
