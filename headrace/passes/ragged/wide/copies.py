"""On-chip copies of an array that the lanes gather from. A RAM has two ports, so two lanes share each."""

from __future__ import annotations

from headrace.ir import nodes as ir
from headrace.ir.build import cast, const, op
from headrace.ir.types import Scalar
from headrace.passes.ragged.wide.code import WideCode
from headrace.passes.ragged.wide.loaders import Loader
from headrace.passes.ragged.wide.nest import Source


class Copies:
    """Successive rows of `held[copy, address, set, bank]` lie in successive banks, and a word fills a set.

    A row is one element, or several side by side where it is in URAM.
    """

    def __init__(self, array: ir.Array, held: ir.Array, lanes: int, feeds: int, code: WideCode) -> None:
        self.array, self.held, self.lanes, self.code = array, held, lanes, code
        self.count, _, self.sets, self.in_set = held.fixed_shape
        self.packed = held.element.bits // array.element.bits
        self.banks, self.width = self.sets * self.in_set, self.in_set * self.packed
        twins = (code.outliner.port(array, ("feed", feed) if feed else 0) for feed in range(feeds))
        self.loaders = [Loader(Source(port, (), const(0)), self.width, code) for port in twins]
        self.words = code.words_until(array.extents[0], self.width * feeds)  # that each feed brings

    def sent(self, feed: int) -> ir.Body:
        code, each = self.code, self.code.op("mul", self.words, self.width)
        return self.loaders[feed].burst(code.op("mul", each, feed), code.op("mul", each, feed + 1))

    def filled(self) -> ir.Body:
        """Each feed has one of a RAM's ports."""
        code, number = self.code, self.code.var("word")
        words, each = [code.like(loader.word) for loader in self.loaders], list[ir.Stmt]()
        for feed, (loader, word) in enumerate(zip(self.loaders, words, strict=True)):
            copy, place = code.var("copy"), code.scaled(self.words, feed, number)
            at = copy, code.word_of(place, self.sets), code.low_bits(place, self.sets)
            stores = [code.store(self.held, [*at, b], self._packed(word, b)) for b in range(self.in_set)]
            each += code.get(loader.words, word), code.lanes(copy, self.count, stores)
        fill = code.loop(number, self.words, each, ir.Hints(distances=((self.held.name, None),)))
        return *map(code.declare, (self.held, *words)), fill

    def _packed(self, word: ir.Array, bank: int) -> ir.Expr:
        code, bits = self.code, self.array.element.bits
        if self.packed == 1:
            return code.load(word, bank)
        row: ir.Expr = const(0, self.held.element)
        for slot in range(self.packed):
            element = code.load(word, bank * self.packed + slot)
            raw = cast(op("bitcast", element, loc=code.loc, result=Scalar("uint", bits)), row.type, code.loc)
            row = code.op("or", row, code.op("shl", raw, const(slot * bits, row.type)))
        return row

    def bank(self, index: ir.Expr) -> ir.Expr:
        return self.code.low_bits(self.code.word_of(index, self.packed), self.banks)

    def address(self, index: ir.Expr) -> ir.Expr:
        return self.code.word_of(index, self.packed * self.banks)

    def row(self, copy: ir.Expr, address: ir.Expr, bank: ir.Expr) -> ir.Expr:
        code = self.code
        bank_set = code.word_of(bank, self.in_set) if self.sets > 1 else 0
        return code.load(self.held, copy, address, bank_set, code.low_bits(bank, self.in_set))

    def unpacked(self, row: ir.Expr, index: ir.Expr) -> ir.Expr:
        code, element = self.code, self.array.element
        if self.packed == 1:
            return row
        raw = row
        for half in (self.packed >> level for level in range(1, self.packed.bit_length())):
            narrow = Scalar("uint", half * element.bits)
            upper = cast(code.op("shr", raw, const(narrow.bits, raw.type)), narrow, code.loc)
            is_upper = code.op("ne", code.op("and", index, half), 0)
            raw = code.op("select", is_upper, upper, cast(raw, narrow, code.loc))
        return op("bitcast", raw, loc=code.loc, result=element)

    def element(self, lane: ir.Expr, index: ir.Expr) -> ir.Expr:
        copy = self.code.word_of(lane, self.lanes // self.count)
        return self.unpacked(self.row(copy, self.address(index), self.bank(index)), index)
