"""Serves a word's gathers from fewer copies than there are pairs of lanes.

Each bank of a copy answers two lanes in a cycle. Lanes seldom crowd one, and a word then takes further turns.

    load --words--> rank --requests--> gather --words--> row_entries
"""

from __future__ import annotations

from collections.abc import Mapping
from itertools import product
from typing import NamedTuple

from headrace.ir import nodes as ir
from headrace.ir.build import FALSE, TRUE, cast, const
from headrace.ir.types import BOOL, I8, I32, I64, Scalar
from headrace.passes.outlining import Part
from headrace.passes.ragged.wide.code import WideCode
from headrace.passes.ragged.wide.copies import Copies
from headrace.passes.ragged.wide.loaders import WORDS_DEPTH, Loader, over_runs, words_of_run
from headrace.passes.ragged.wide.nest import Gather, Source


class _Request(NamedTuple):
    indices: ir.Array
    ranks: ir.Array  # how many earlier lanes want the same bank of the same copy
    further: ir.Var  # turns, after the first
    ends: ir.Var  # whether there are none
    is_over: ir.Var


class Turns:
    def __init__(
        self, gather: Gather, copies: Copies, loaders: Mapping[Source, Loader], code: WideCode
    ) -> None:
        self.gather, self.copies, self.code, self.lanes = gather, copies, code, copies.lanes
        self.name, self.sharers = copies.array.name, copies.lanes // copies.count
        self.taps = {source: loaders[source].tap() for source in dict.fromkeys(gather.inputs.values())}
        self.requests = code.stream(f"{self.name}_requests", self._request(), 4)
        self.word = code.vector(f"{self.name}_word", copies.array.element, self.lanes)
        self.words = code.stream(f"{self.name}_gathered", [self.word], WORDS_DEPTH)

    def _request(self) -> _Request:
        code = self.code
        vectors = code.vector("indices", I32, self.lanes), code.vector("ranks", I8, self.lanes)
        return _Request(*vectors, code.var("further", I8), code.var("ends", BOOL), code.var("is_over", BOOL))

    def ranking(self) -> tuple[ir.Stream, Part]:
        """The task, and the stream through which it takes the runs."""
        code, request = self.code, self._request()
        words = {source: code.vector("word", source.array.element, self.lanes) for source in self.taps}
        each = (
            *(code.get(self.taps[source], word) for source, word in words.items()),
            *self._ranked(request, words),
            code.put(self.requests, *request[:-1], FALSE),
        )

        def run(first: ir.Expr, stop: ir.Expr) -> ir.Body:
            return (code.loop(code.var("word"), words_of_run(first, stop, self.lanes, code), each),)

        runs, loop = over_runs(self.name, run, code)
        last = code.put(self.requests, request.indices, request.ranks, const(0, I8), TRUE, TRUE)
        return runs, Part(f"rank_{self.name}", (*code.cleared(*request, *words.values()), loop, last), ())

    def _ranked(self, request: _Request, words: Mapping[Source, ir.Array]) -> ir.Body:
        """An index that is out of range reads element 0, and faults if its entry turns out to need it."""
        code, index, extent = self.code, self.code.var("index"), self.copies.array.extents[0]
        banks = [code.var("bank") for _ in range(self.lanes)]
        ranks = [code.var("rank", I8) for _ in range(self.lanes)]
        body: list[ir.Stmt] = []
        for lane, (bank, rank) in enumerate(zip(banks, ranks, strict=True)):
            rivals = (
                cast(code.op("eq", b, bank), I8, code.loc) for b in banks[lane - lane % self.sharers : lane]
            )
            body += (
                *(code.assign(v, code.load(words[source], lane)) for v, source in self.gather.inputs.items()),
                code.assign(index, self.gather.subscript),
                code.assign(index, code.op("select", code.in_range(index, extent), index, 0)),
                code.assign(bank, self.copies.bank(index)),
                code.assign(rank, code.tree("add", [const(0, I8), *rivals])),
                code.store(request.indices, [lane], cast(index, I32, code.loc)),
                code.store(request.ranks, [lane], rank),
            )
        further = code.assign(request.further, code.op("shr", code.tree("max", ranks), const(1, I8)))
        return *body, further, code.assign(request.ends, code.op("eq", request.further, const(0, I8)))

    def serving(self) -> Part:
        code, request, one = self.code, self._request(), const(1, I8)
        starts, turn = code.var("starts", BOOL), code.var("turn", I8)
        onward = (
            code.assign(request.ends, code.op("eq", request.further, one)),
            code.assign(request.further, code.op("sub", request.further, one)),
        )
        arrays, served = self._served(request, turn)
        each = (
            *code.when(starts, [code.get(self.requests, *request)], onward),
            code.leave_if(request.is_over),
            code.assign(turn, code.op("select", starts, const(0, I8), code.op("add", turn, one))),
            *served,
            *code.when(request.ends, [code.put(self.words, self.word)]),
            code.assign(starts, request.ends),
        )
        body = (
            *self.copies.filled(),
            *code.cleared(*request, self.word, *arrays),
            *(code.assign(v, const(0, v.type)) for v in (turn, *request) if isinstance(v, ir.Var)),
            code.assign(starts, TRUE),
            code.loop(code.var("step"), None, each),
        )
        return Part(f"gather_{self.name}", body, ())

    def _served(self, request: _Request, turn: ir.Var) -> tuple[list[ir.Array], ir.Body]:
        """The lanes whose turn it is set the addresses of ports, all ports read, and those lanes pick."""
        code, copies, one = self.code, self.copies, const(1, I8)
        shape = copies.count, 2 * copies.banks
        # A port is told which of its bank's elements to read, and unpacks it before the switch.
        narrow = Scalar("uint", (copies.held.fixed_shape[1] * copies.packed - 1).bit_length() or 1)
        wanted = code.array("wanted", narrow, shape, [0, 1])
        answers = code.array("answers", self.word.element, shape, [0, 1])
        idle, asking, reading, picking = (list[ir.Stmt]() for _ in range(4))
        for lane in range(self.lanes):
            index, port, is_served = code.var("index"), code.var("port"), code.var("is_served", BOOL)
            rank, place = code.load(request.ranks, lane), (lane // self.sharers, port)
            side = cast(code.op("and", rank, one), I64, code.loc)
            in_bank = code.scaled(copies.address(index), copies.packed, code.low_bits(index, copies.packed))
            asking += (
                code.assign(index, cast(code.load(request.indices, lane), I64, code.loc)),
                code.assign(port, code.scaled(copies.bank(index), 2, side)),
                code.assign(is_served, code.op("eq", code.op("shr", rank, one), turn)),
                *code.when(is_served, [code.store(wanted, place, cast(in_bank, narrow, code.loc))]),
            )
            value = code.op("select", is_served, code.load(answers, *place), code.load(self.word, lane))
            picking.append(code.store(self.word, [lane], value))
        for copy, number in product(*map(range, shape)):
            in_bank = cast(code.load(wanted, copy, number), I64, code.loc)
            row = copies.row(const(copy), code.word_of(in_bank, copies.packed), const(number // 2))
            idle.append(code.store(wanted, [copy, number], const(0, narrow)))
            reading.append(code.store(answers, [copy, number], copies.unpacked(row, in_bank)))
        return [wanted, answers], (*idle, *asking, *reading, *picking)
