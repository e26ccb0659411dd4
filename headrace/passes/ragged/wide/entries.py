"""The task that takes a word of entries in each step, and folds their terms into the rows of a group."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import chain

from headrace.ir import nodes as ir
from headrace.ir.build import FALSE, TRUE, cast, const
from headrace.ir.liveness import live_before
from headrace.ir.types import BOOL, I8
from headrace.ir.walk import assigned, statements
from headrace.passes.faults import index_checks
from headrace.passes.options import Options
from headrace.passes.outlining import Part, substituted
from headrace.passes.ragged.wide.code import WideCode
from headrace.passes.ragged.wide.copies import Copies
from headrace.passes.ragged.wide.groups import by_row
from headrace.passes.ragged.wide.loaders import Loader
from headrace.passes.ragged.wide.nest import Nest, Source
from headrace.passes.ragged.wide.scans import Scan
from headrace.passes.ragged.wide.spans import new_span
from headrace.passes.ragged.wide.turns import Turns
from headrace.passes.rows.normal_form import access_of

_DEPTH = 256  # groups, while the tails' burst opens


class Entries:
    def __init__(
        self,
        nest: Nest,
        loaders: Mapping[Source, Loader],
        copies: Mapping[ir.Array, Copies],
        turns: Mapping[ir.Array, Turns],
        code: WideCode,
    ) -> None:
        self.nest, self.copies, self.code = nest, copies, code
        self.lane, self.base = code.var("lane"), code.var("word_start")
        self.inputs: dict[Source | ir.Array, Loader | Turns] = dict(chain(loaders.items(), turns.items()))
        self.words = {key: code.like(each.word) for key, each in self.inputs.items()}
        self.terms = {
            f: code.vector(f"{f.variable.name}_terms", f.variable.type, nest.lanes) for f in nest.folds
        }
        self.edges = [code.var("edge", I8) for _ in range(nest.group + 1)]  # see `scans`
        self.entry = self._entry()
        self.context = live_before(self.entry) & {*assigned(nest.rows.head), nest.rows.outer.counter}
        self.span = new_span(code, nest.group, self.context)
        self.sums = by_row(code, nest.group, (fold.variable for fold in nest.folds))
        self.totals = code.stream("finished_rows", self.sums.values(), _DEPTH)

    def _entry(self) -> ir.Body:
        """The inner loop's body, on words and copies, leaving its terms in their lanes."""
        code, nest, lane = self.code, self.nest, self.lane
        changes: dict[ir.Stmt, ir.Body] = {
            fold.update: (ir.Store(terms, (lane,), fold.term, fold.update.loc),)
            for fold, terms in self.terms.items()
        }
        for old in statements(nest.rows.inner.body):
            if not (isinstance(old, ir.Assign) and (access := access_of(old))):
                continue
            if word := self.words.get(nest.sources.get(old, access.array)):
                value = code.load(word, lane)
            elif access.array in self.copies:
                value = self.copies[access.array].element(lane, access.indices[0])
            else:
                continue
            checks = index_checks(access.array, access.indices, access.loc)
            changes[old] = (*checks, ir.Assign(old.target, value, old.loc))
        counter = code.op("sub", code.op("add", self.base, lane), nest.shift)
        return code.assign(nest.rows.inner.counter, counter), *substituted(nest.rows.inner.body, changes)

    def part(self, spans: ir.Stream, options: Options) -> Part:
        code, span, lanes = self.code, self.span, self.nest.lanes
        starts, opens, closes = (code.var(stem, BOOL) for stem in ("starts", "opens_group", "closes_group"))
        word, opening, folding = code.var("word"), list[ir.Stmt](), list[ir.Stmt]()
        for fold, terms in self.terms.items():
            scan = Scan(fold, terms, self.edges, code)
            before, scanned = scan.into(self.sums[fold.variable], opens, options.target)
            opening += before
            folding += scanned
        onward = (
            code.assign(span.ends, code.op("eq", span.steps, 2)),
            code.assign(span.steps, code.op("sub", span.steps, 1)),
            code.assign(span.is_fresh, TRUE),
        )
        first = code.word_of(code.load(span.edges, 0), lanes)
        each = (
            *code.when(starts, [code.get(spans, *span.token)], onward),
            code.leave_if(span.is_over),
            code.assign(word, code.op("select", starts, first, code.op("add", word, 1))),
            code.assign(self.base, code.op("mul", word, lanes)),
            *code.when(
                span.is_fresh, [code.get(self.inputs[s].words, held) for s, held in self.words.items()]
            ),
            *self._lanes(),
            *folding,
            code.assign(closes, code.all(span.ends, span.ends_group)),
            *code.when(closes, [code.put(self.totals, *self.sums.values())]),
            code.assign(opens, closes),
            code.assign(starts, span.ends),
        )
        body = (
            *(statement for copies in self.copies.values() for statement in copies.filled()),
            *code.cleared(*span.token, *self.words.values(), *self.terms.values(), *self.sums.values()),
            *opening,
            *(code.assign(v, const(0, v.type)) for v in (word, *span.token) if isinstance(v, ir.Var)),
            *(code.assign(flag, TRUE) for flag in (starts, opens)),
            code.assign(closes, FALSE),
            ir.Loop(code.var("step"), const(0), None, 1, each, ir.Hints(), self.nest.rows.inner.loc),
        )
        return Part("row_entries", body, ())

    def _lanes(self) -> ir.Body:
        code, lanes = self.code, self.nest.lanes
        lane, body = cast(self.lane, I8, code.loc), []
        for row, edge in enumerate(self.edges):
            body.append(code.assign(edge, code.lane_of(code.load(self.span.edges, row), self.base, lanes)))
        context = []
        for variable, held in self.span.context.items():
            value = code.load(held, 0)
            for row in range(1, self.nest.group):
                value = code.op("select", code.op("ge", lane, self.edges[row]), code.load(held, row), value)
            context.append(code.assign(variable, value))
        is_entry = code.is_between(lane, self.edges[0], self.edges[-1])
        each = (
            *(code.store(terms, [self.lane], fold.neutral) for fold, terms in self.terms.items()),
            *code.when(is_entry, (*context, *self.entry)),
        )
        return *body, code.lanes(self.lane, lanes, each)
