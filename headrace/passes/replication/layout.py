"""Decides how each off-chip array is laid out over the banks of a function's compute units.

A unit has a buffer of its own only if no value would have to travel between two such buffers.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Collection, Hashable, Mapping
from typing import NamedTuple

from headrace.ir import nodes as ir
from headrace.ir.names import mentions
from headrace.ir.polynomials import Poly
from headrace.ir.subscripts import subscripts
from headrace.ir.types import Share
from headrace.ir.walk import statements, variables
from headrace.passes.editing import off_chip_arrays
from headrace.passes.memory.sharing import Sharing


def granule(loop: ir.Loop) -> int:
    """Units take whole multiples of this many iterations, so that only the last has a ragged group."""
    hints = loop.hints
    return math.prod((hints.vectorize, hints.interleave, 1 if hints.unroll == "full" else hints.unroll))


class _Cut(NamedTuple):
    """How one loop divides an array. Loops with equal cuts give each unit the same elements."""

    axis: int
    units: int
    placement: Hashable


class Deal(NamedTuple):
    """How a loop's iterations and arrays reach its units."""

    granule: int
    on_chip: Collection[ir.Array]  # those that the function itself moves for them


def layouts(
    sharing: Sharing, function: ir.Function, loops: Mapping[ir.Loop, Deal]
) -> dict[ir.Array, Share | None]:
    """The share of unit 0 in each array that the loops use, or None where all ports lead to one buffer."""
    cuts: dict[ir.Array, set[_Cut]] = defaultdict(set)
    for loop, deal in loops.items():
        for array in off_chip_arrays(loop):
            if array not in deal.on_chip:
                cuts[array].add(_cut(sharing.program, function, loop, array, deal.granule))
    inside = set(statements(list(loops)))
    elsewhere = {symbol for s in statements(function.body) if s not in inside for symbol in mentions(s)}
    elsewhere.update(array for deal in loops.values() for array in deal.on_chip)
    found: dict[ir.Array, Share | None] = {}
    for array, (cut, *others) in cuts.items():
        is_steady = not others and cut.placement is not None
        if sharing.is_constant(function, array):
            units = max(each.units for each in (cut, *others))
            is_cut = is_steady and cut.axis >= 0
            found[array] = Share("part", 0, units, cut.axis) if is_cut else Share("copy", 0, units)
        else:
            is_private = is_steady and array not in elsewhere and sharing.is_sole_user(function, array)
            found[array] = Share("part", 0, cut.units, cut.axis) if is_private else None
    return found


def _cut(program: ir.Program, function: ir.Function, loop: ir.Loop, array: ir.Array, granule: int) -> _Cut:
    """Its placement is None if the loop may run again, and give a unit other elements."""
    known, units = subscripts(program, function, loop), loop.hints.replicate
    accesses = [access for access in known.inside[loop] if access.array == array]
    runs_once = accesses[0].loops[0] is loop if accesses else False
    counter = Poly.atom(known.counters[loop])
    for axis in range(len(array.shape)):
        offsets = {access.indices and access.indices[axis].minus(counter) for access in accesses}
        if len(offsets) == 1 and isinstance(offset := offsets.pop(), Poly) and not offset.terms:
            if loop.stop and variables(loop.start, loop.stop) <= set(function.parameters):
                return _Cut(axis, units, (loop.start, loop.stop, loop.step, granule, offset))
            return _Cut(axis, units, loop if runs_once else None)
    return _Cut(-1, units, loop if runs_once else None)
