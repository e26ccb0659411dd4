"""Where interleaving plainly pays, though no annotation asks for it."""

from __future__ import annotations

from dataclasses import replace

from headrace.hardware.units import units_for
from headrace.ir import nodes as ir
from headrace.ir.liveness import exposed
from headrace.ir.ranges import ranges
from headrace.ir.walk import assigned, statements
from headrace.passes.interleave.plan import Plan
from headrace.passes.interleave.recurrences import THROUGH_RAM, recurrence
from headrace.passes.options import Options
from headrace.passes.reductions.recognition import reductions
from headrace.passes.rows.normal_form import is_regular, stays
from headrace.passes.unrolling import most_trips

_SHORTEST = 3  # recurrence that is worth hiding
_FEWEST_STEPS = 16


def is_candidate(loop: ir.Loop) -> bool:
    """A nest of two levels with no annotation, which computes floats, and whose rows are equally long."""
    inner = [s for s in statements(loop.body) if isinstance(s, ir.Loop) and s.hints.unroll != "full"]
    if not inner or any(replace(each.hints, distances=()) != ir.Hints() for each in (loop, *inner)):
        return False
    if any(stays(s) for each in inner for s in each.body):
        return False
    values = (s.value for each in inner for s in statements(each.body) if isinstance(s, ir.Assign | ir.Store))
    uses_streams = any(isinstance(s, ir.Put | ir.Get | ir.Probe) for s in statements(loop.body))
    return not uses_streams and any(isinstance(value, ir.Op) and value.type.is_float for value in values)


def paying_turns(plan: Plan, options: Options) -> int | None:
    """Enough turns to hide the longest recurrence, or None if there is none, or too little work."""
    function, body = plan.outliner.function, plan.loop.body
    inner = [s for s in body if stays(s)]
    loops = [s for s in inner if isinstance(s, ir.Loop) and is_regular(s, assigned([plan.loop]))]
    if len(loops) < len(inner):
        return None
    slow = [loop for loop in loops if not (options.reassociate and _only_reduces(function, loop))]
    in_hardware = {s.target for s in plan.outliner.real if isinstance(s, ir.Assign)}
    only_checked = assigned(plan.original.body) - in_hardware
    stages = max((recurrence(loop, units_for(options.target), only_checked) for loop in slow), default=0)
    if stages < _SHORTEST or all(
        (plan.prepared.longest(loop) or _FEWEST_STEPS) < _FEWEST_STEPS for loop in slow
    ):
        return None
    turns = -(-(stages + THROUGH_RAM) // 4) * 4
    rows = most_trips(plan.original, ranges(plan.outliner.program, function))
    return None if rows is not None and rows < turns // 2 else turns


def _only_reduces(function: ir.Function, loop: ir.Loop) -> bool:
    """Partial sums hide such recurrences more cheaply."""
    reduced = {variable for found in reductions(function, loop) for variable in found.variables}
    return bool(reduced) and all(v in reduced for v in exposed(loop) & assigned(loop.body) if v.type.is_float)
