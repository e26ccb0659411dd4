"""How a user describes a cluster."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import KW_ONLY, dataclass
from numbers import Real
from typing import Any

from headrace.kernels.blas.cores import PARAMETERS
from headrace.kernels.hosting import OPTIONS, check_names, device_of


def _check_amount(name: str, value: Any, *, may_be_zero: bool = False, may_be_endless: bool = False) -> None:
    if isinstance(value, bool) or not isinstance(value, Real):
        raise TypeError(f"{name} must be a number, not {value!r}")
    amount = float(value)
    if not (amount >= 0 if may_be_zero else amount > 0):
        raise ValueError(f"{name} must be {'0 or more' if may_be_zero else 'above 0'}, not {value}")
    if math.isinf(amount) and not may_be_endless:
        raise ValueError(f"{name} must be finite")


@dataclass(frozen=True)
class Processor:
    """Runs SciPy, and is modelled at `gflops`."""

    gflops: float

    def __post_init__(self) -> None:
        _check_amount("gflops", self.gflops)


@dataclass(frozen=True, init=False)
class Fpga:
    """Runs the library's GEMM, which takes `settings`. Without `gflops`, its estimate gives the rate."""

    gflops: float | None
    settings: dict[str, Any]

    def __init__(self, gflops: float | None = None, **settings: Any) -> None:
        if gflops is not None:
            _check_amount("gflops", gflops)
        check_names("Fpga", settings, (*OPTIONS, *PARAMETERS))
        device_of(settings)
        object.__setattr__(self, "gflops", gflops)
        object.__setattr__(self, "settings", settings)

    def __hash__(self) -> int:
        return hash((self.gflops, frozenset(self.settings)))


@dataclass(frozen=True)
class Node:
    """A processor, an FPGA or both, with one memory and one link. A GB is 10^9 bytes."""

    processor: Processor | None = None
    fpga: Fpga | None = None
    _: KW_ONLY
    memory_gb: float | None = None  # by default, a lone FPGA has its board's, and other nodes have no limit
    link_gb_per_s: float = 12.5
    latency_us: float = 2.0

    def __post_init__(self) -> None:
        for name, part, kind in (("processor", self.processor, Processor), ("fpga", self.fpga, Fpga)):
            if part is not None and not isinstance(part, kind):
                raise TypeError(f"{name} must be a cluster.{kind.__name__} or None, not {part!r}")
        if self.processor is None and self.fpga is None:
            raise ValueError("a node needs a processor, an FPGA or both")
        if self.memory_gb is not None:
            _check_amount("memory_gb", self.memory_gb, may_be_endless=True)
        _check_amount("link_gb_per_s", self.link_gb_per_s, may_be_endless=True)
        _check_amount("latency_us", self.latency_us, may_be_zero=True)

    @property
    def kind(self) -> str:
        return "processor" if self.fpga is None else "FPGA" if self.processor is None else "hybrid"

    @property
    def memory_bytes(self) -> float:
        if self.memory_gb is not None:
            return self.memory_gb * 1e9
        if self.processor or self.fpga is None:
            return math.inf
        memories = device_of(self.fpga.settings).memories
        return sum(each.banks * each.megabytes * 2**20 for each in memories) or math.inf


def checked_nodes(nodes: Any) -> tuple[Node, ...]:
    if not isinstance(nodes, Iterable):
        raise TypeError(f"nodes must be a list of cluster.Node, not {nodes!r}")
    listed = tuple(nodes)
    if not listed:
        raise ValueError("nodes is empty")
    for number, node in enumerate(listed):
        if not isinstance(node, Node):
            raise TypeError(f"nodes[{number}] must be a cluster.Node, not {node!r}")
    return listed
