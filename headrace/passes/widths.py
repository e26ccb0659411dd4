"""Powers of two, and the bits that counts need."""

from __future__ import annotations

from headrace.errors import Loc
from headrace.ir import nodes as ir
from headrace.ir.build import const, op


def power_above(number: int) -> int:
    """The least power of two that is `number` or more."""
    return 1 << (number - 1).bit_length()


def narrowed(count: ir.Expr, largest: int, loc: Loc) -> ir.Expr:
    """The mask changes no value from 0 to `largest`. It tells range analysis, and Vitis, the width."""
    return op("and", count, const((1 << largest.bit_length()) - 1), loc=loc)
