"""A cluster as one job sees it: arrays with an entry for each node."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from headrace.cluster.nodes import Node
from headrace.cluster.units import FpgaUnit, ProcessorUnit, Unit

Ints: TypeAlias = NDArray[np.int64]
Floats: TypeAlias = NDArray[np.float64]

ROOT = 0


class Machine:
    """Rates are FLOP/s and bytes/s. The job is `work` multiply-adds, in updates of shape `update`."""

    def __init__(
        self,
        nodes: tuple[Node, ...],
        dtype: np.dtype[Any],
        work: int,
        update: tuple[int, int, int],
        *,
        has_panels: bool = False,
    ) -> None:
        rows, depth, columns = update
        self.nodes, self.dtype = nodes, dtype
        fpgas = dict.fromkeys(node.fpga for node in nodes if node.fpga)
        self.fpgas_factor = has_panels and not any(node.processor for node in nodes)
        self._fpgas = {fpga: FpgaUnit(fpga, dtype, work // len(nodes), self.fpgas_factor) for fpga in fpgas}
        width = max(columns // len(nodes), min(depth, columns))
        self.fpga_rates = self._of_each_fpga(lambda unit: unit.rate(rows, depth, width))
        self.processor_rates: Floats = np.array(
            [node.processor.gflops * 1e9 if node.processor else 0.0 for node in nodes]
        )
        self.rates: Floats = self.processor_rates + self.fpga_rates
        self.memories: Floats = np.array([node.memory_bytes for node in nodes], float)
        self.links: Floats = np.array([node.link_gb_per_s * 1e9 for node in nodes])
        self.latencies: Floats = np.array([node.latency_us * 1e-6 for node in nodes])
        self.fastest_links_first: Ints = np.argsort(-self.links, kind="stable")

    def __len__(self) -> int:
        return len(self.nodes)

    @cached_property
    def capacity(self) -> float:
        """An FPGA counts at its best, so that what narrow updates waste shows as capacity unused."""
        best = np.maximum(self._of_each_fpga(FpgaUnit.best_rate), self.fpga_rates)
        return float(self.processor_rates.sum() + best.sum())

    def panel_rates(self, rows: int, columns: int) -> Floats:
        """On LU's panels, of which the first has this shape. It is 0 for a node that factors none."""
        if not self.fpgas_factor:
            return self.processor_rates
        return np.minimum(self._of_each_fpga(lambda unit: unit.panel_rate(rows, columns)), self.fpga_rates)

    def panel_unit(self, node: int) -> Unit:
        fpga = self.nodes[node].fpga
        return self._fpgas[fpga] if fpga and self.fpgas_factor else ProcessorUnit()

    def _of_each_fpga(self, rate: Callable[[FpgaUnit], float]) -> Floats:
        rates = {fpga: rate(unit) for fpga, unit in self._fpgas.items()}
        return np.array([rates[node.fpga] if node.fpga else 0.0 for node in self.nodes])

    def split(self, nodes: Any, columns: Any) -> tuple[Any, Any]:
        """How many of these nodes' `columns` the processor and the FPGA get, so that both end together."""
        on_fpga = np.rint(columns * (self.fpga_rates[nodes] / self.rates[nodes]))
        return columns - on_fpga, on_fpga

    def parts(self, node: int, columns: int) -> list[tuple[Unit, slice]]:
        """Each of a node's units that has some of `columns`, and which."""
        edge, fpga = int(self.split(node, columns)[0]), self.nodes[node].fpga
        parts: list[tuple[Unit, slice]] = [(ProcessorUnit(), slice(edge))] if edge else []
        if fpga and edge < columns:
            parts.append((self._fpgas[fpga], slice(edge, None)))
        return parts
