"""How far the language lets a kernel's results stray from CPython's, or from another schedule's."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from headrace.api.build import Build
from headrace.api.kernel import Kernel
from headrace.errors import HeadraceError, Loc
from headrace.ir.nodes import Get, Op, Probe, Put, Stmt
from headrace.ir.operators import LIBRARY_FUNCTIONS
from headrace.ir.walk import expressions, statements, subexpressions
from headrace.testing.outcomes import Outcome, map_leaves, outcome

# Powers of the type's epsilon: a reordered sum keeps half of the digits, and a library function two thirds.
_REORDERED, _ROUNDED = 1 / 2, 2 / 3
_NEIGHBOURS = 6
_SLOWDOWN = 10  # other inputs may keep a loop from ending


@dataclass(frozen=True)
class Latitude:
    rtol: float = 0.0
    cause: str = ""


def of_reordering(build: Build) -> Latitude:
    reordered = [op for op in _float_operations(build) if op.name in ("add", "sub", "mul")]
    if not (build.options.reassociate and reordered):
        return Latitude()
    return Latitude(max(map(_epsilon, reordered)) ** _REORDERED, "reassociate=True")


def of_rounding(build: Build) -> Latitude:
    """For operations that NumPy may round otherwise than the simulator and the C++, which round alike."""
    operations = _float_operations(build)
    inexact = {op.loc: op.name for op in operations if op.name in LIBRARY_FUNCTIONS}
    inexact |= build.translation.formulas
    coarsest = max((op for op in operations if op.loc in inexact), key=_epsilon, default=None)
    if coarsest is None:
        return Latitude()
    return Latitude(_epsilon(coarsest) ** _ROUNDED, f"{inexact[coarsest.loc]} at {coarsest.loc}")


def non_blocking_access(build: Build) -> Loc | None:
    for statement in _statements(build):
        if isinstance(statement, Probe) or (isinstance(statement, Get | Put) and statement.ok):
            return statement.loc
    return None


def neighbours(kernel: Kernel, arguments: Sequence[Any], share: float) -> list[Outcome]:
    """Outcomes with each float input moved by about `share` of itself.

    Where terms cancel, rounding errors are large beside the result. These show how large they may be.
    """
    random = np.random.default_rng(0)

    def moved(value: Any) -> Any:
        if not isinstance(value, float | complex | np.inexact | np.ndarray):
            return value
        array = np.asarray(value)
        if array.dtype.kind not in "fc":
            return value
        result = np.asarray(array * random.uniform(1 - share, 1 + share, array.shape), array.dtype)
        return result if isinstance(value, np.ndarray) else type(value)(result.item())

    try:
        limit = _SLOWDOWN * (kernel.estimate(*arguments).cycles or 0)
        with np.errstate(all="ignore"):
            inputs = (map_leaves(tuple(arguments), moved) for _ in range(_NEIGHBOURS))
            return [
                outcome(lambda *own: kernel.simulate(*own, max_cycles=limit).value, each) for each in inputs
            ]
    except HeadraceError:
        return []


def _statements(build: Build) -> Iterator[Stmt]:
    for function in build.translation.program.functions:
        yield from statements(function.body)


def _float_operations(build: Build) -> list[Op]:
    found = (expr for statement in _statements(build) for expr in subexpressions(*expressions(statement)))
    return [expr for expr in found if isinstance(expr, Op) and expr.type.is_float]


def _epsilon(operation: Op) -> float:
    return float(np.finfo(operation.type.dtype).eps)
