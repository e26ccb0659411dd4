"""Turns a sweep along an edge or a face into one over the whole mesh, which is one point thick."""

from __future__ import annotations

from collections.abc import Mapping, Sequence, Set
from dataclasses import replace

from headrace.hardware.addresses import is_off_chip
from headrace.ir import nodes as ir
from headrace.ir.affine import Affine
from headrace.ir.walk import map_expr, rewrite, statements, variables, with_expressions
from headrace.passes.faults import is_harmless
from headrace.passes.stencils.code import Code
from headrace.passes.stencils.nests import Nest


def of_one_rank(nests: Sequence[Nest], changing: Set[ir.Var], code: Code) -> list[Nest]:
    """A nest stays as it is if it shares a loop, or if its first store shows no such edge."""
    rank = max(len(nest.loops) for nest in nests)
    loops = [loop for nest in nests for loop in nest.loops]
    return [
        _thickened(nest, rank, changing, code)
        if len(nest.loops) < rank and loops.count(nest.loops[0]) == 1
        else nest
        for nest in nests
    ]


def _thickened(nest: Nest, rank: int, changing: Set[ir.Var], code: Code) -> Nest:
    stores = (s for s in statements(nest.body) if isinstance(s, ir.Store) and is_off_chip(s.array))
    indices = next((store.indices[-rank:] for store in stores), ())
    added = {
        d: ir.Loop(code.var("edge"), at, code.add(at, 1), 1, (), ir.Hints(), nest.point.loc)
        for d, at in enumerate(indices)
        if is_harmless(at) and variables(at).isdisjoint(changing)
    }
    if len(indices) < rank or len(added) + len(nest.loops) != rank:
        return nest
    own, counters = iter(nest.loops), {loop.counter for loop in nest.loops}

    def moved(indices: tuple[ir.Expr, ...]) -> tuple[ir.Expr, ...]:
        if len(indices) < rank or variables(*indices).isdisjoint(counters):
            return indices
        return *indices[:-rank], *_along(indices[-rank:], added, code)

    def load(expr: ir.Expr) -> ir.Expr:
        is_mesh = isinstance(expr, ir.Load) and is_off_chip(expr.array)
        return replace(expr, indices=moved(expr.indices)) if isinstance(expr, ir.Load) and is_mesh else expr

    def change(old: ir.Stmt) -> ir.Body:
        new = with_expressions(old, lambda expr: map_expr(expr, load))
        if isinstance(new, ir.Store) and is_off_chip(new.array):
            new = replace(new, indices=moved(new.indices))
        return (new,)

    loops = tuple(added.get(d) or next(own) for d in range(rank))
    return replace(nest, loops=loops, body=rewrite(nest.body, change))


def _along(indices: Sequence[ir.Expr], added: Mapping[int, ir.Loop], code: Code) -> list[ir.Expr]:
    """The same indices, with those near the edge as offsets from its counters."""
    found = list(indices)
    for d, loop in added.items():
        gap = Affine.of(indices[d]) - Affine.of(loop.start)
        if not gap.terms:
            found[d] = code.add(loop.counter, gap.constant)
    return found
