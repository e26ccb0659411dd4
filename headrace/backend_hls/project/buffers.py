"""The buffers that a host gives the kernel, and the banks that they lie in."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from headrace.errors import CompileError
from headrace.hardware.schedule import Design
from headrace.ir import nodes as ir
from headrace.ir.effects import effects
from headrace.ir.graph import buffer_name
from headrace.ir.types import OffChip, Share
from headrace.passes.banks import Banks, Demand, buffer_bytes, in_pages

_SMALL = 8
"""Units keep their own buffers for an array this many times smaller than their largest."""


@dataclass(eq=False)
class Buffer:
    """An array in the card's memory. Each compute unit of `replicate` may have one of its own."""

    array: ir.Array  # the parameter whose data it holds
    share: Share | None  # of one of the units that use it
    ports: list[ir.Array] = field(default_factory=list)  # the parameters that point to it
    is_written: bool = False
    bank: str = ""

    @property
    def word_bytes(self) -> int:
        """It is padded to a multiple of this, since a wide port moves the last word whole."""
        return max(memory(port).width or 8 for port in self.ports) // 8

    @property
    def users(self) -> str:
        """Such as "unit 1", or "units 1, 5"."""
        units = dict.fromkeys(str(share.unit if (share := memory(port).share) else 0) for port in self.ports)
        return f"unit{'s' * (len(units) > 1)} {', '.join(units)}"


def memory(array: ir.Array) -> OffChip:
    assert isinstance(array.memory, OffChip)
    return array.memory


def buffers_of(program: ir.Program) -> list[Buffer]:
    """In the banks that the passes chose."""
    top = program.top
    ports = {p.name: p for p in top.parameters if isinstance(p, ir.Array) and isinstance(p.memory, OffChip)}
    written = effects(program, top).writes
    found: dict[Hashable, Buffer] = {}
    for port in ports.values():
        array, share = ports[buffer_name(port)], memory(port).share
        buffer = found.setdefault((array.name, share), Buffer(array, share, bank=memory(port).bank or ""))
        buffer.ports.append(port)
        buffer.is_written |= port.name in written
    return list(found.values())


class Placement(NamedTuple):
    buffers: list[Buffer]
    streams: dict[ir.Stream, str]  # a bank for the tokens of each
    overfull: list[tuple[str, Demand]]  # what found no room


def place(
    design: Design, sizes: Mapping[str, int], pinned: Collection[str], streams: Sequence[ir.Stream]
) -> Placement:
    """Moves the buffers, but for `pinned` arrays, if arrays of these sizes overflow their banks.

    Compute units share buffers, as few to each as will do, where that keeps ports on the main memory.
    """
    planned = buffers_of(design.program)
    fitting = []
    for most in range(max(Counter(buffer.array for buffer in planned).values(), default=1), 0, -1):
        tried = _in_banks(design, _pooled(planned, sizes, most), sizes, pinned, streams)
        if not tried.overfull:
            fitting.append(tried)
            if _ports_elsewhere(design, tried.buffers) <= _ports_elsewhere(design, planned):
                break
    if not fitting:
        raise _too_large(design, *tried.overfull[0])
    return min(fitting, key=lambda each: _ports_elsewhere(design, each.buffers))


def _pooled(buffers: Sequence[Buffer], sizes: Mapping[str, int], most: int) -> list[Buffer]:
    """New buffers, at most `most` for each large array, and as many again for its results.

    No unit touches what another writes, so any may share. They take turns, so that those of one buffer work
    far apart, and in different banks where it spans several.
    """
    taken = {buffer.array: buffer_bytes(buffer.array, sizes.get(buffer.array.name)) for buffer in buffers}
    largest = max((taken[buffer.array] for buffer in buffers if buffer.share), default=0)
    pools: dict[Hashable, Buffer] = {}
    dealt: Counter[Hashable] = Counter()
    for buffer in buffers:
        array, share = buffer.array, buffer.share
        is_result = share is not None and share.layout == "result"
        is_large = taken[array] * _SMALL >= largest
        key = (array, is_result, dealt[array, is_result] % most) if is_large else buffer
        dealt[array, is_result] += 1
        pool = pools.setdefault(key, Buffer(array, share, bank=buffer.bank))
        pool.share = pool.share or share
        pool.ports += buffer.ports
        pool.is_written |= buffer.is_written
    return list(pools.values())


def _in_banks(
    design: Design,
    buffers: list[Buffer],
    sizes: Mapping[str, int],
    pinned: Collection[str],
    streams: Sequence[ir.Stream],
) -> Placement:
    groups = _sharing_bundles(buffers)
    for keeps_all in (True, False):
        demands: dict[Buffer | ir.Stream, Demand] = {}
        for group in groups:
            kept = (buffer.bank for buffer in group if keeps_all or buffer.array.name in pinned)
            size = sum(buffer_bytes(buffer.array, sizes.get(buffer.array.name)) for buffer in group)
            demands[group[0]] = Demand(len(_bundles(group)), size, next(kept, None))
        demands.update({s: Demand(1, in_pages(sizes.get(s.name, 0) * -(-s.bits // 8))) for s in streams})
        banks = Banks(design.target, design.program.top.loc)
        chosen = banks.assign(demands)
        if not banks.overfull:
            break
    for group in groups:
        for buffer in group:
            buffer.bank = chosen[group[0]]
    overfull = [
        (key.array.name if isinstance(key, Buffer) else key.name, demand)
        for key, demand in demands.items()
        if key in banks.overfull
    ]
    return Placement(buffers, {stream: chosen[stream] for stream in streams}, overfull)


def _bundles(buffers: Iterable[Buffer]) -> set[str | None]:
    return {memory(port).bundle for buffer in buffers for port in buffer.ports}


def _sharing_bundles(buffers: Sequence[Buffer]) -> list[list[Buffer]]:
    """Buffers behind one AXI master lie in the same banks."""
    groups: list[list[Buffer]] = []
    for buffer in buffers:
        joined = [group for group in groups if _bundles(group) & _bundles([buffer])]
        if not joined:
            groups.append([buffer])
            continue
        for group in joined[1:]:
            groups.remove(group)
            joined[0] += group
        joined[0].append(buffer)
    return groups


def _ports_elsewhere(design: Design, buffers: Iterable[Buffer]) -> int:
    """The AXI masters that are not on the main memory, such as those that HBM has left to DDR."""
    target = design.target
    located = ((buffer, target.locate(buffer.bank)) for buffer in buffers)
    return len(_bundles(buffer for buffer, at in located if at and at[0] != target.device.memories[0]))


def _too_large(design: Design, name: str, demand: Demand) -> CompileError:
    where = demand.bank or f"the memory of {design.target.device.name}"
    remedy = "Name a longer range, or leave `bank` out." if demand.bank else "Work on the data in pieces."
    cause = f"`{name}` takes {demand.size / 2**20:,.0f} MiB, for which {where} has no room"
    return CompileError(cause, design.program.top.loc, remedy)
