"""A schedule is a list of steps, which the model times and the runners carry out.

All keep the same rules. A node does its work in the schedule's order, and its link does its transfers in that
order, at the same time. A step also waits for the node's last step that used the same buffer. A transfer
takes the links at both ends. One step covers many nodes, so that the model can time them as arrays.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple, TypeAlias

import numpy as np

from headrace.cluster.dealing import OutOfMemory, block_widths
from headrace.cluster.machine import ROOT, Floats, Ints, Machine
from headrace.cluster.units import Matrix

INPUT, RESULT, SHARE = "input", "result", "share"  # buffers: the first two are the root's alone


@dataclass
class Store:
    """All that a node holds."""

    node: int
    buffers: dict[str, Matrix] = field(default_factory=dict)
    inputs: tuple[Matrix, ...] = ()
    results: tuple[Matrix, ...] = ()


class Work(NamedTuple):
    """Each of `nodes` runs `action`, on both of its units at once."""

    label: str
    nodes: Ints
    buffers: tuple[str, ...]
    action: Callable[[Store], None]
    processor_flops: Any = 0  # one number, or one for each node
    fpga_flops: Any = 0


class Transfer(NamedTuple):
    """Messages of `sizes` numbers, from buffer `source` to buffer `target`. One to a node itself is free.

    The pairs either have no node in common, or all have the `hub`, and then go in turn.
    """

    label: str
    senders: Ints
    receivers: Ints
    sizes: Any  # one number, or one for each pair
    source: str
    target: str
    pack: Callable[[Store, int], Matrix] | None = None  # makes the message for a receiver, if not the buffer
    unpack: Callable[[Store, int, Matrix], None] | None = None  # takes a sender's, if not as the buffer
    hub: int | None = None

    def messages(self) -> Iterator[tuple[int, int, int]]:
        sizes = np.broadcast_to(self.sizes, self.senders.shape)
        return zip(self.senders.tolist(), self.receivers.tolist(), sizes.tolist(), strict=True)

    def packed(self, store: Store, receiver: int) -> Matrix:
        return np.ravel(self.pack(store, receiver) if self.pack else store.buffers[self.source])

    def deliver(self, store: Store, sender: int, message: Matrix) -> None:
        if self.unpack:
            self.unpack(store, sender, message)
        else:
            store.buffers[self.target] = message


Step: TypeAlias = Work | Transfer


def only(node: Any) -> Ints:
    return np.array([node], np.int64)


class Job(ABC):
    """An operation on a matrix of `rows` x `columns`, dealt to a machine's nodes. It holds no data."""

    name: ClassVar[str]
    flops: float  # the textbook count
    owners: Ints  # of each of `widths`

    def __init__(self, machine: Machine, rows: int, columns: int, block: int, grain: int) -> None:
        self.machine, self.rows, self.columns, self.block = machine, rows, columns, block
        self.widths = block_widths(columns if rows else 0, grain)  # of the pieces that are dealt

    @abstractmethod
    def steps(self) -> Iterator[Step]: ...

    @abstractmethod
    def blank_results(self) -> tuple[Matrix, ...]: ...

    @abstractmethod
    def footprints(self) -> Floats:
        """The most numbers that each node holds, apart from the root's inputs and results."""

    def store(self, node: int, inputs: tuple[Matrix, ...]) -> Store:
        return Store(node, {}, inputs, self.blank_results()) if node == ROOT else Store(node)

    def shares(self) -> Ints:
        """How many columns each node has."""
        return np.bincount(self.owners, self.widths, len(self.machine)).astype(np.int64)

    def columns_of(self, node: int) -> Ints:
        return np.flatnonzero(np.repeat(self.owners == node, self.widths))

    def room(self, buffers: int, per_column: int) -> Floats:
        """How many columns each node can hold beside `buffers` numbers. It is negative if not even those."""
        itemsize = self.machine.dtype.itemsize
        spare = self.machine.memories / itemsize - buffers
        if spare[ROOT] < 0 and len(self.widths):
            raise OutOfMemory(
                f"the root's memory of {self.machine.memories[ROOT] / 1e9:.3g} GB cannot hold its "
                f"{buffers * itemsize / 1e9:.3g} GB of buffers: add memory, or use a narrower block"
            )
        return spare / max(per_column, 1)

    def broadcast(self, label: str, source: int, wanted: Any, size: int, buffer: str) -> Iterator[Transfer]:
        """To the nodes where `wanted` is true, by a binomial tree whose leaves have the slowest links."""
        order = self.machine.fastest_links_first
        order = np.concatenate([only(source), order[wanted[order] & (order != source)]])
        reached = 1
        while reached < len(order):
            receivers = order[reached : 2 * reached]
            yield Transfer(label, order[: len(receivers)], receivers, size, buffer, buffer)
            reached *= 2

    def scatter(
        self, label: str, nodes: Ints, sizes: Any, target: str, pack: Callable[[Store, int], Matrix]
    ) -> Transfer:
        def in_type(store: Store, node: int) -> Matrix:
            return np.asarray(pack(store, node), self.machine.dtype)

        return Transfer(label, np.full_like(nodes, ROOT), nodes, sizes, INPUT, target, in_type, hub=ROOT)

    def gather(self, nodes: Ints, widths: Ints) -> Transfer:
        """The root takes the last `widths` columns of these nodes' shares into its result."""

        def unpack(store: Store, node: int, message: Matrix) -> None:
            share = self.as_columns(message)
            store.results[0][:, self.columns_of(node)[-share.shape[1] :]] = share

        receivers = np.full_like(nodes, ROOT)
        return Transfer("result", nodes, receivers, self.rows * widths, SHARE, RESULT, None, unpack, ROOT)

    def as_columns(self, numbers: Matrix) -> Matrix:
        """A buffer holds one whole column after another."""
        return numbers.reshape(-1, self.rows).T
