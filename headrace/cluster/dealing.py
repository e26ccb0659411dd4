"""Which node gets which block column."""

from __future__ import annotations

import heapq
from collections.abc import Sequence

import numpy as np

from headrace.cluster.machine import Floats, Ints


class OutOfMemory(ValueError):
    """The nodes cannot hold the job with this size of block."""


def block_widths(columns: int, block: int) -> Ints:
    return np.minimum(block, columns - np.arange(0, columns, block, dtype=np.int64))


def deal(widths: Sequence[int], rates: Floats, room: Floats, loads: Floats) -> Ints:
    """Gives each block in turn to the node that would finish it first, among those with `room` for it.

    So every run of blocks from the first is dealt in proportion to rate. `loads` is what each node counts as
    having before its first block, in columns. Only the last block may be narrower than the others.
    """
    speeds, spare, held = rates.tolist(), room.tolist(), loads.tolist()
    owners: list[int] = []
    queue: list[tuple[float, int]] = []
    for number, width in enumerate(widths):
        if number == 0 or width != widths[number - 1]:
            able = (node for node, speed in enumerate(speeds) if speed and spare[node] >= width)
            queue = sorted(((held[node] + width) / speeds[node], node) for node in able)
        if not queue:
            raise OutOfMemory(
                f"the nodes' memories hold only {sum(widths[:number]):,} of the {sum(widths):,} columns, "
                "beside their buffers: add memory or nodes, or use a narrower block"
            )
        _, node = heapq.heappop(queue)
        owners.append(node)
        held[node] += width
        spare[node] -= width
        if spare[node] >= width:
            heapq.heappush(queue, ((held[node] + width) / speeds[node], node))
    return np.array(owners, np.int64)
