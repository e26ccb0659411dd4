"""Chooses how many copies each gathered array has, and in which RAM."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from headrace.hardware.area import Resources
from headrace.hardware.devices import Device
from headrace.hardware.storage import URAM_WORDS, array_area
from headrace.ir import nodes as ir
from headrace.ir.ranges import ranges
from headrace.ir.types import OffChip, OnChip, Partition, Scalar
from headrace.ir.walk import local_arrays, statements
from headrace.passes.editing import ports
from headrace.passes.memory.asserted import asserted
from headrace.passes.memory.caching import MOST_BRAM, UNBOUNDED
from headrace.passes.memory.sharing import Sharing
from headrace.passes.ragged.wide.code import WideCode
from headrace.passes.ragged.wide.copies import Copies
from headrace.passes.ragged.wide.nest import Nest
from headrace.passes.rows.normal_form import access_of
from headrace.passes.widths import power_above

_BRAM_SHARE, _URAM_SHARE = 0.5, 0.8  # FIFOs and adapters need BRAM too
_PACKED_BITS = 64  # of a URAM's word
_MOST_BANKS = 64  # over all copies, where lanes take turns: the switch between them grows with it
_BANKED = tuple(Partition("complete", dim) for dim in (0, 2, 3))


def plan_copies(nest: Nest, original: ir.Loop, code: WideCode, device: Device) -> dict[ir.Array, Copies]:
    """Those that have a bound and fit. The `cache` pass says why any other stays off chip."""
    program, function = code.outliner.program, code.outliner.function
    sharing, bounds = Sharing(program), asserted(ranges(program, function), function, original)
    own = (array_area(a) * sharing.instances[f.name] for f in program.functions for a in local_arrays(f))
    used, planned = sum(own, Resources()), {}
    for array in _gathered(nest):
        size, feeds = bounds.of(array.extents[0]).high, _feeds(nest, array, sharing, function, device)
        if size >= UNBOUNDED or not sharing.may_touch_all(function, array):
            continue
        for held in _layouts(nest, array, max(size, 1), feeds, device.port_bits):
            area = array_area(held) * sharing.instances[function.name]
            if _fits(area, used, device):
                named = replace(held, name=code.scope.names.fresh(held.name))
                used, planned[array] = used + area, Copies(array, named, nest.lanes, feeds, code)
                break
    return planned


def _fits(area: Resources, used: Resources, device: Device) -> bool:
    bram, uram = _BRAM_SHARE * device.bram18 - used.bram18, _URAM_SHARE * device.uram - used.uram
    return area.bram18 <= max(bram, 0) and area.uram <= max(uram, 0)


def _feeds(nest: Nest, array: ir.Array, sharing: Sharing, function: ir.Function, device: Device) -> int:
    """Units that are short of ports will share them, which gives a second feed a bank of its own."""
    is_crowded = bool(device.memories) and len(ports(sharing.program.top)) > device.memories[0].ports
    may_copy = sharing.instances[function.name] > 1 and sharing.is_constant(function, array)
    return min(len(set(nest.sources.values())), 2) if is_crowded and may_copy else 1


def _gathered(nest: Nest) -> list[ir.Array]:
    found = (access_of(s) for s in statements(nest.rows.inner.body) if s not in nest.sources)
    arrays = dict.fromkeys(access.array for access in found if access)
    return [array for array in arrays if isinstance(array.memory, OffChip) and len(array.shape) == 1]


def _layouts(nest: Nest, array: ir.Array, size: int, feeds: int, port_bits: int) -> Iterator[ir.Array]:
    """The best first. Where lanes take turns, each URAM is a bank, so that few meet in one."""
    element, name = array.element, f"{array.name}_copies"
    width = max(min(port_bits // (8 * element.bytes), power_above(size)), 1)
    packed = min(_PACKED_BITS // element.bits, width) if element.bits in (8, 16, 32) else 1
    row = Scalar("uint", element.bits * packed) if packed > 1 else element
    words, count, in_set = -(-size // (width * feeds)) * feeds, nest.lanes // 2, width // packed
    while count:
        sets = min(power_above(-(-words // URAM_WORDS)), _MOST_BANKS // (count * in_set) or 1)
        sets = sets if nest.takes_turns(array, count) else 1
        bram = ir.Array(name, element, (count, words, 1, width), OnChip(_BANKED))
        uram = ir.Array(name, row, (count, -(-words // sets), sets, in_set), OnChip(_BANKED, "uram"))
        yield from (bram, uram) if array_area(bram).bram18 <= MOST_BRAM * count else (uram, bram)
        count //= 2
