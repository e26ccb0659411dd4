"""Folds a word's terms into the rows that they belong to, with one scan across the lanes.

An edge is the lane at which a row starts, or the last row ends: -1 for any before the word, and
one more than the lanes for any beyond its end.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise

from headrace.hardware.target import Target
from headrace.hardware.units import units_for
from headrace.ir import nodes as ir
from headrace.ir.build import const
from headrace.ir.types import BOOL, I8
from headrace.passes.ragged.sums import Fold, segmented
from headrace.passes.ragged.wide.code import WideCode


class Scan:
    def __init__(self, fold: Fold, terms: ir.Array, edges: Sequence[ir.Var], code: WideCode) -> None:
        self.fold, self.terms, self.edges, self.code = fold, terms, edges, code
        name, self.scalar = fold.variable.name, fold.variable.type
        # Each lane's term, joined with those before it in its row; and whether that row starts among them.
        self.partials = [code.var(f"{name}_partial", self.scalar) for _ in range(terms.size)]
        self.is_whole = [code.var("is_whole", BOOL) for _ in range(terms.size)]
        self.carry = code.var(f"{name}_carry", self.scalar)  # of the row that goes on from the last word

    def into(self, sums: ir.Array, opens: ir.Var, target: Target) -> tuple[ir.Body, ir.Body]:
        """What comes before the steps, and each step. `opens` says that it is a group's first."""
        opening, carried = self._carried(target)
        rows = (s for row, ends in enumerate(pairwise(self.edges)) for s in self._row(sums, row, ends, opens))
        return (self.code.assign(self.carry, self.fold.neutral), *opening), (
            *self._scanned(),
            *rows,
            *carried,
        )

    def _joined(self, stands_alone: ir.Expr, earlier: ir.Expr, later: ir.Expr) -> ir.Expr:
        return self.code.op(
            self.fold.operator, self.code.op("select", stands_alone, self.fold.neutral, earlier), later
        )

    def _scanned(self) -> ir.Body:
        """Sklansky's network: at each level, the upper half of a block takes in the lower half's last."""
        code, partials, is_whole = self.code, self.partials, self.is_whole
        body: list[ir.Stmt] = []
        for lane, partial in enumerate(partials):
            starts = (code.op("eq", edge, const(lane, I8)) for edge in self.edges)
            body.append(code.assign(partial, code.load(self.terms, lane)))
            body.append(code.assign(is_whole[lane], code.tree("or", list(starts))))
        for half in (1 << level for level in range(len(partials).bit_length() - 1)):
            for lane in (lane for lane in range(len(partials)) if lane & half):
                below = lane // half * half - 1
                body += (
                    code.assign(
                        partials[lane], self._joined(is_whole[lane], partials[below], partials[lane])
                    ),
                    code.assign(is_whole[lane], code.op("or", is_whole[lane], is_whole[below])),
                )
        return tuple(body)

    def _row(self, sums: ir.Array, row: int, ends: tuple[ir.Var, ir.Var], opens: ir.Var) -> ir.Body:
        """A row's total is settled in the word that holds its last entry."""
        code, (low, high), lanes = self.code, ends, len(self.partials)
        last: ir.Expr = self.partials[0]
        for lane in range(1, lanes):
            last = code.op("select", code.op("eq", high, const(lane + 1, I8)), self.partials[lane], last)
        total = code.var(f"{self.fold.variable.name}_total", self.scalar)
        is_here = code.all(
            code.op("lt", low, high), code.op("gt", high, const(0, I8)), code.op("le", high, const(lanes, I8))
        )
        old = code.op("select", opens, self.fold.neutral, code.load(sums, row))
        return (
            code.assign(total, self._joined(code.op("ge", low, const(0, I8)), self.carry, last)),
            code.store(sums, [row], code.op("select", is_here, total, old)),
        )

    def _carried(self, target: Target) -> tuple[ir.Body, ir.Body]:
        code, last, starts = self.code, self.partials[-1], self.is_whole[-1]
        if not self.scalar.is_float:
            return (), (code.assign(self.carry, self._joined(starts, self.carry, last)),)
        stages = units_for(target).float_core(self.fold.operator, self.scalar.bits).stages
        folded = segmented(self.fold, last, starts, stages, code)
        return folded.opening, (*folded.each, code.assign(self.carry, last))
