"""The schedule of a right-looking LU with partial pivoting, and look-ahead.

While the nodes apply panel k, one of them has first made panel k + 1, which is then on its way. The owner of
column k + 2 has first brought that up to date, so that a lone FPGA can hand it to a processor in good time.
The root collects the factors as they are made.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

import numpy as np

from headrace.cluster.dealing import OutOfMemory, deal
from headrace.cluster.machine import ROOT, Floats, Ints, Machine
from headrace.cluster.panels import Panel, PanelShape
from headrace.cluster.schedule import RESULT, SHARE, Job, Step, Store, Transfer, Work, only
from headrace.cluster.units import Matrix, lu_flops

_PANELS_HELD = 3  # so a node may fall a step behind and delay nobody
_COLUMNS_HELD = 2


def _panel_buffer(k: int) -> str:
    return f"panel {k % _PANELS_HELD}"


def _column_buffer(k: int) -> str:
    return f"column {k % _COLUMNS_HELD}"


class Factoring(Job):
    name = "lu"

    def __init__(self, machine: Machine, rows: int, columns: int, block: int) -> None:
        super().__init__(machine, rows, columns, block, block)
        self.flops = lu_flops(rows, columns)
        self.panels = -(-min(rows, columns) // block)
        self._has_inverses = bool(machine.fpga_rates.any())
        first = PanelShape(rows, min(block, columns), self._has_inverses)
        self._buffered = (
            min(_PANELS_HELD, self.panels) * first.message_size
            + min(_COLUMNS_HELD, self.panels) * rows * first.columns
        )
        room = self.room(self._buffered, rows)
        self._panel_rates = machine.panel_rates(rows, first.columns)
        helpers = np.where(room >= 0, self._panel_rates, 0)
        if self.panels and not helpers.any():
            raise OutOfMemory("no node with a processor has the memory for a panel: use a narrower block")
        self.owners = self._deal_columns(room, helpers)
        self.factorers = self._deal_panels(helpers)

    def _deal_columns(self, room: Floats, helpers: Floats) -> Ints:
        """From the right, so that what is left at every step is in proportion to rate, panels allowed for."""
        rates, whole = self.machine.rates, self.columns // self.block
        factors = self._panel_rates > 0
        owned = rates / rates.sum()
        helped = owned[~factors].sum() * helpers / (helpers.sum() or 1)
        # Factoring a block column is half the arithmetic of updating it, but runs at the panels' rate.
        factoring = rates / np.where(factors, self._panel_rates, np.inf) / 2
        panel_work = helped + (helped + owned) * factoring
        # Less half a block, so that a node is as often above its share as below it.
        owners = deal(self.widths.tolist(), rates, room, (panel_work - 0.5) * self.block)
        owners[:whole] = owners[:whole][::-1]
        return owners

    def _deal_panels(self, helpers: Floats) -> Ints:
        """A column's owner factors it if it can, and the `helpers` take turns with the others."""
        factorers = self.owners[: self.panels].copy()
        orphans = self._panel_rates[factorers] == 0
        nothing = np.zeros(len(helpers))
        factorers[orphans] = deal([1] * int(orphans.sum()), helpers, nothing + np.inf, nothing)
        return factorers

    def blank_results(self) -> tuple[Matrix, ...]:
        pivots = np.zeros(min(self.rows, self.columns), np.int32)
        return np.zeros((self.rows, self.columns), self.machine.dtype, order="F"), pivots

    def footprints(self) -> Floats:
        shares = self.shares().astype(float)
        takes_part = shares > 0
        takes_part[[ROOT, *self.factorers]] = True
        return np.where(takes_part, shares * self.rows + self._buffered, 0.0)

    def steps(self) -> Iterator[Step]:
        if not self.panels:
            return
        left = self.shares()  # the columns still in each node's share
        nodes = np.array(list(dict.fromkeys(self.owners.tolist())))
        yield self.scatter("share", nodes, self.rows * left[nodes], SHARE, self._share_of)
        for k in range(-2, self.panels):
            if 0 <= k + 1 < self.panels:
                yield from self._make_panel(k + 1)
            wanted = left > 0
            if k + 2 < self.panels:
                yield from self._take_column(k + 2)
                left[self.owners[k + 2]] -= self.widths[k + 2]
                wanted[self.factorers[k + 2]] = True
            if 0 <= k + 1 < self.panels:
                wanted[ROOT] = True
                yield from self._send_panel(k + 1, wanted)
            if k + 2 < self.panels and self.owners[k + 2] != self.factorers[k + 2]:
                yield self._hand_over(k + 2)
            if k >= 0:
                yield Work("keep", only(ROOT), (_panel_buffer(k),), partial(self._keep_panel, k))
                nodes = np.flatnonzero(left)
                yield self._update(k, nodes, left[nodes], SHARE)
        if left.any():  # the matrix is wider than it is tall
            yield self.gather(np.flatnonzero(left), left[left > 0])

    def _update(self, k: int, nodes: Ints, widths: Ints, buffer: str) -> Work:
        on_processor, on_fpga = self.machine.split(nodes, widths)
        processor_flops, fpga_flops = self._shape(k).column_flops
        label = "update" if buffer == SHARE else "look-ahead"
        action = partial(self._apply_panel, k, buffer)
        buffers = _panel_buffer(k), buffer
        return Work(label, nodes, buffers, action, processor_flops * on_processor, fpga_flops * on_fpga)

    def _take_column(self, k: int) -> Iterator[Work]:
        owner, buffer = only(self.owners[k]), _column_buffer(k)
        yield Work("take", owner, (SHARE, buffer), partial(self._cut_column, k))
        if k >= 2:
            yield self._update(k - 2, owner, self.widths[k : k + 1], buffer)

    def _hand_over(self, k: int) -> Transfer:
        size, buffer = self.rows * int(self.widths[k]), _column_buffer(k)
        return Transfer("column", only(self.owners[k]), only(self.factorers[k]), size, buffer, buffer)

    def _make_panel(self, k: int) -> Iterator[Work]:
        factorer, buffers = only(self.factorers[k]), (_column_buffer(k), _panel_buffer(k))
        if k >= 1:
            yield self._update(k - 1, factorer, self.widths[k : k + 1], _column_buffer(k))
        action, flops = partial(self._factor_column, k), self._shape(k).factor_flops
        if self.machine.fpgas_factor:
            slowdown = self.machine.fpga_rates[factorer] / self._panel_rates[factorer]
            yield Work("panel", factorer, buffers, action, fpga_flops=flops * slowdown)
        else:
            yield Work("panel", factorer, buffers, action, flops)

    def _send_panel(self, k: int, wanted: Matrix) -> Iterator[Transfer]:
        """The panel goes to all who want it, and the part of U above it to the root."""
        factorer, top, width = int(self.factorers[k]), k * self.block, int(self.widths[k])

        def pack(store: Store, root: int) -> Matrix:
            return self.as_columns(store.buffers.pop(_column_buffer(k)))[:top]

        def unpack(store: Store, sender: int, message: Matrix) -> None:
            store.results[0][:top, top : top + width] = message.reshape(top, width)

        yield from self.broadcast("panel", factorer, wanted, self._shape(k).message_size, _panel_buffer(k))
        if k:
            ends = only(factorer), only(ROOT)
            yield Transfer("result", *ends, top * width, _column_buffer(k), RESULT, pack, unpack)

    def _shape(self, k: int) -> PanelShape:
        return PanelShape(self.rows - k * self.block, int(self.widths[k]), self._has_inverses)

    def _panel(self, k: int, store: Store) -> Panel:
        return self._shape(k).read(store.buffers[_panel_buffer(k)])

    def _share_of(self, store: Store, node: int) -> Matrix:
        return store.inputs[0].T[self.columns_of(node)]

    def _cut_column(self, k: int, store: Store) -> None:
        column, store.buffers[SHARE] = np.split(store.buffers[SHARE], [self.rows * self.widths[k]])
        store.buffers[_column_buffer(k)] = column

    def _factor_column(self, k: int, store: Store) -> None:
        column = self.as_columns(store.buffers[_column_buffer(k)])
        panel = self._shape(k).factor(self.machine.panel_unit(store.node), column[k * self.block :])
        store.buffers[_panel_buffer(k)] = panel.message()

    def _apply_panel(self, k: int, buffer: str, store: Store) -> None:
        panel, columns = self._panel(k, store), self.as_columns(store.buffers[buffer])[k * self.block :]
        for unit, part in self.machine.parts(store.node, columns.shape[1]):
            panel.apply(unit, columns[:, part])

    def _keep_panel(self, k: int, store: Store) -> None:
        """Writes no row above the panel, so the link may be filling those in meanwhile."""
        (factors, pivots), panel, top = store.results, self._panel(k, store), k * self.block
        panel.swap_rows(factors[top:, :top])
        factors[top:, top : top + self.block] = panel.factors
        pivots[top : top + self.block] = top + panel.pivots
