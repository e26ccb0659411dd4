"""The schedule of a b. Each node keeps its columns of the result, and the root streams stripes past them."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

import numpy as np

from headrace.cluster.dealing import block_widths, deal
from headrace.cluster.machine import ROOT, Floats, Machine
from headrace.cluster.schedule import SHARE, Job, Step, Store, Work, only
from headrace.cluster.units import Matrix

_STRIPES_HELD = 2  # one in use, and one on its way
_MOST_PIECES = 1 << 16


class Product(Job):
    name = "matmul"

    def __init__(self, machine: Machine, rows: int, depth: int, columns: int, block: int) -> None:
        # A node has one block column, cut to fit its rate far more closely than whole blocks would.
        grain = max(-(-columns // _MOST_PIECES), 1)
        super().__init__(machine, rows if depth else 0, columns, block, grain)
        self.shape, self.depths = (rows, columns), block_widths(depth if len(self.widths) else 0, block)
        self.flops = 2.0 * rows * depth * columns
        self._deepest = min(_STRIPES_HELD * block, depth)
        room = self.room(rows * self._deepest, rows + self._deepest)
        self.owners = deal(self.widths.tolist(), machine.rates, room, np.zeros(len(machine)))
        self.owners[: columns // grain].sort()

    def blank_results(self) -> tuple[Matrix, ...]:
        return (np.zeros(self.shape, self.machine.dtype),)

    def footprints(self) -> Floats:
        shares = self.shares().astype(float)
        has_stripes = (shares > 0) | (np.arange(len(shares)) == ROOT)
        stripes = np.where(has_stripes, float(self.rows * self._deepest), 0.0)
        return np.asarray(shares * (self.rows + self._deepest) + stripes)

    def steps(self) -> Iterator[Step]:
        shares = self.shares()
        nodes = np.flatnonzero(shares)
        widths = shares[nodes]
        on_processor, on_fpga = self.machine.split(nodes, widths)
        for k, depth in enumerate(self.depths.tolist()):
            terms = slice(k * self.block, k * self.block + depth)
            a, b = f"a {k % _STRIPES_HELD}", f"b {k % _STRIPES_HELD}"
            size, flops = self.rows * depth, 2.0 * self.rows * depth
            yield self.scatter("stripe of b", nodes, depth * widths, b, partial(self._stripe_of_b, terms))
            yield self.scatter("stripe of a", only(ROOT), size, a, partial(self._stripe_of_a, terms))
            yield from self.broadcast("stripe of a", ROOT, shares > 0, size, a)
            action = partial(self._add_stripes, a, b)
            yield Work("update", nodes, (a, b, SHARE), action, flops * on_processor, flops * on_fpga)
        if len(nodes):
            soonest_first = np.argsort(widths / self.machine.rates[nodes], kind="stable")
            yield self.gather(nodes[soonest_first], widths[soonest_first])

    def _stripe_of_a(self, terms: slice, store: Store, node: int) -> Matrix:
        return store.inputs[0][:, terms]

    def _stripe_of_b(self, terms: slice, store: Store, node: int) -> Matrix:
        return store.inputs[1][terms, self.columns_of(node)]

    def _add_stripes(self, a_buffer: str, b_buffer: str, store: Store) -> None:
        a = store.buffers.pop(a_buffer).reshape(self.rows, -1)
        b = store.buffers.pop(b_buffer).reshape(a.shape[1], -1)
        if SHARE not in store.buffers:
            store.buffers[SHARE] = np.zeros(self.rows * b.shape[1], self.machine.dtype)
        share = self.as_columns(store.buffers[SHARE])
        for unit, part in self.machine.parts(store.node, b.shape[1]):
            unit.add_product(1, a, b[:, part], share[:, part])
