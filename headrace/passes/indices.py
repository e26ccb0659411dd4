"""How indices differ from each other, and from one iteration to the next."""

from __future__ import annotations

from collections.abc import Sequence

from headrace.ir import nodes as ir
from headrace.ir.affine import Affine
from headrace.ir.walk import variables


def gap(first: ir.Expr | Affine, second: ir.Expr | Affine) -> int | None:
    """`first - second`, where that is a constant."""
    a, b = (form if isinstance(form, Affine) else Affine.of(form) for form in (first, second))
    difference = a - b
    return None if difference.terms else difference.constant


def differ_by_constants(first: Sequence[ir.Expr], *others: Sequence[ir.Expr]) -> bool:
    """Of the indices of several accesses to one array."""
    return all(gap(*pair) is not None for other in others for pair in zip(first, other, strict=True))


def slope(index: ir.Expr, counter: ir.Var) -> int | None:
    """By how much the index grows with the counter, if that is a constant."""
    linear = Affine.of(index)
    return None if counter in variables(*linear.without(counter).terms) else linear.coefficient(counter)


def stride(indices: tuple[ir.Expr, ...], counter: ir.Var) -> int | None:
    """How far the last index moves when the counter gains 1, if nothing else moves."""
    if not indices:
        return 0
    return None if counter in variables(*indices[:-1]) else slope(indices[-1], counter)
