"""On-chip copies of an array that the lanes gather from. A RAM has two ports, so two lanes share each."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from headrace.hardware.area import Resources
from headrace.hardware.devices import Device
from headrace.hardware.storage import array_area
from headrace.ir import nodes as ir
from headrace.ir.build import cast, const, op
from headrace.ir.ranges import ranges
from headrace.ir.types import OffChip, OnChip, Partition, Scalar
from headrace.ir.walk import local_arrays, statements
from headrace.passes.memory.asserted import asserted
from headrace.passes.memory.caching import MOST_BRAM, UNBOUNDED
from headrace.passes.memory.sharing import Sharing, ports
from headrace.passes.options import Options
from headrace.passes.ragged.wide.code import WideCode
from headrace.passes.ragged.wide.loaders import Loader
from headrace.passes.ragged.wide.nest import Nest, Source
from headrace.passes.rows.normal_form import access_of

_BRAM_SHARE, _URAM_SHARE = 0.5, 0.8  # FIFOs and adapters need BRAM too
_URAM_BITS = 64


class Copies:
    """`held[copy, word, bank]` has one element, or several side by side where it is in URAM."""

    def __init__(self, array: ir.Array, held: ir.Array, lanes: int, feeds: int, code: WideCode) -> None:
        self.array, self.held, self.lanes, self.code = array, held, lanes, code
        self.count, _, self.banks = held.fixed_shape
        self.packed = held.element.bits // array.element.bits
        self.width = self.banks * self.packed
        twins = (code.outliner.port(array, ("feed", feed) if feed else 0) for feed in range(feeds))
        self.loaders = [Loader(Source(port, (), const(0)), self.width, code) for port in twins]
        self.words = code.words_until(array.extents[0], self.width * feeds)  # that each feed brings

    def sent(self, feed: int) -> ir.Body:
        each = self.code.op("mul", self.words, self.width)
        return self.loaders[feed].burst(self.code.op("mul", each, feed), self.code.op("mul", each, feed + 1))

    def filled(self) -> ir.Body:
        """Each feed has one of a RAM's ports."""
        code, number = self.code, self.code.var("word")
        words, each = [code.like(loader.word) for loader in self.loaders], list[ir.Stmt]()
        for feed, (loader, word) in enumerate(zip(self.loaders, words, strict=True)):
            copy, place = code.var("copy"), code.scaled(self.words, feed, number)
            stores = [code.store(self.held, [copy, place, b], self._row(word, b)) for b in range(self.banks)]
            each += code.get(loader.words, word), code.lanes(copy, self.count, stores)
        fill = code.loop(number, self.words, each, ir.Hints(distances=((self.held.name, None),)))
        return *map(code.declare, (self.held, *words)), fill

    def _row(self, word: ir.Array, bank: int) -> ir.Expr:
        code, bits = self.code, self.array.element.bits
        if self.packed == 1:
            return code.load(word, bank)
        row: ir.Expr = const(0, self.held.element)
        for slot in range(self.packed):
            raw = op(
                "bitcast",
                code.load(word, bank * self.packed + slot),
                loc=code.loc,
                result=Scalar("uint", bits),
            )
            row = code.op(
                "or", row, code.op("shl", cast(raw, row.type, code.loc), const(slot * bits, row.type))
            )
        return row

    def element(self, lane: ir.Expr, index: ir.Expr) -> ir.Expr:
        code, element = self.code, self.array.element
        bank = code.op("and", code.word_of(index, self.packed), self.banks - 1)
        copy = code.word_of(lane, self.lanes // self.count)
        row = code.load(self.held, copy, code.word_of(index, self.width), bank)
        if self.packed == 1:
            return row
        shift = cast(code.op("mul", code.op("and", index, self.packed - 1), element.bits), row.type, code.loc)
        raw = cast(code.op("shr", row, shift), Scalar("uint", element.bits), code.loc)
        return op("bitcast", raw, loc=code.loc, result=element)


def plan_copies(nest: Nest, original: ir.Loop, code: WideCode, options: Options) -> dict[ir.Array, Copies]:
    """Those that have a bound and fit. The `cache` pass says why any other stays off chip."""
    program, function = code.outliner.program, code.outliner.function
    sharing, device, planned = Sharing(program), options.target.device, {}
    instances = sharing.instances
    own = (array_area(array) * instances[f.name] for f in program.functions for array in local_arrays(f))
    used = sum(own, Resources())
    for array in _gathered(nest):
        feeds = _feeds(nest, array, sharing, function, device)
        size = asserted(ranges(program, function), function, original).of(array.extents[0]).high
        if size >= UNBOUNDED or not sharing.may_touch_all(function, array):
            continue
        for held in _layouts(array, max(size, 1), nest.lanes, feeds, device.port_bits):
            total = used + array_area(held) * instances[function.name]
            if total.bram18 <= max(_BRAM_SHARE * device.bram18, used.bram18) and total.uram <= max(
                _URAM_SHARE * device.uram, used.uram
            ):
                named = replace(held, name=code.scope.names.fresh(held.name))
                used, planned[array] = total, Copies(array, named, nest.lanes, feeds, code)
                break
    return planned


def _feeds(nest: Nest, array: ir.Array, sharing: Sharing, function: ir.Function, device: Device) -> int:
    """Units that are short of ports will share them, which gives a second feed a bank of its own."""
    is_crowded = bool(device.memories) and len(ports(sharing.program.top)) > device.memories[0].ports
    may_copy = sharing.instances[function.name] > 1 and sharing.is_constant(function, array)
    return min(len(set(nest.sources.values())), 2) if is_crowded and may_copy else 1


def _gathered(nest: Nest) -> list[ir.Array]:
    found = (access_of(s) for s in statements(nest.rows.inner.body) if s not in nest.sources)
    arrays = dict.fromkeys(access.array for access in found if access)
    return [array for array in arrays if isinstance(array.memory, OffChip) and len(array.shape) == 1]


def _layouts(array: ir.Array, size: int, lanes: int, feeds: int, port_bits: int) -> Iterator[ir.Array]:
    """The best first. With fewer copies than pairs of lanes, a word takes several cycles."""
    element, banked = array.element, (Partition("complete", 0), Partition("complete", 2))
    width = max(min(port_bits // (8 * element.bytes), 1 << (size - 1).bit_length()), 1)
    packed = min(_URAM_BITS // element.bits, width) if element.bits in (8, 16, 32) else 1
    row = Scalar("uint", element.bits * packed) if packed > 1 else element
    name, words, count = f"{array.name}_copies", -(-size // (width * feeds)) * feeds, max(lanes // 2, 1)
    while count:
        bram = ir.Array(name, element, (count, words, width), OnChip(banked))
        uram = ir.Array(name, row, (count, words, width // packed), OnChip(banked, "uram"))
        yield from (bram, uram) if array_area(bram).bram18 <= MOST_BRAM * count else (uram, bram)
        count //= 2
