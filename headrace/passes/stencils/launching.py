"""What stands before a stencil's region, and round it."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from functools import reduce

from headrace.ir import nodes as ir
from headrace.ir.build import const
from headrace.passes.stencils.checks import has_points
from headrace.passes.stencils.code import Code
from headrace.passes.stencils.model import Step


def has_work(code: Code, steps: Iterable[Step]) -> ir.Expr:
    cases = dict.fromkeys(has_points(code, sweep.box) for step in steps for sweep in step.sweeps)
    return reduce(lambda a, b: code.op("or", a, b), cases)


def load_constants(code: Code, constants: Mapping[ir.Var, ir.Load]) -> None:
    """No point may need one, so a bad index is left to the checks."""
    for variable, load in constants.items():
        code.assign(variable, const(0, variable.type))
        pairs = zip(load.indices, load.array.extents, strict=True)
        with code.when(code.all(*(code.within(index, 0, extent) for index, extent in pairs))):
            code.assign(variable, load)
