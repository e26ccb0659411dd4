"""The bounds on sizes that a search may add, so that passes can make buffers."""

from __future__ import annotations

from collections.abc import Sequence
from numbers import Integral
from typing import Any

import numpy as np

from headrace.frontend.language import Like
from headrace.frontend.schedules.schedule import Size
from headrace.frontend.translation import Parameter, Translation
from headrace.frontend.types import ArrayType
from headrace.ir import nodes as ir
from headrace.ir.walk import expressions, loads, statements, variables

_LARGEST_BUFFER = 1 << 22  # elements; no chip holds a row of more
_DIGITS = 4  # binary, so a bound is at most an eighth above its size


def bound_groups(translation: Translation, values: Sequence[Any]) -> list[dict[Size, int]]:
    """Equal sizes in like places go together."""
    groups: dict[tuple[int, int | None, int], dict[Size, int]] = {}
    for parameter, value in zip(translation.parameters, values, strict=True):
        sizes = _sizes(parameter, value, translation.program.top)
        for axis, size in sizes.items():
            if 0 < size <= _LARGEST_BUFFER:
                groups.setdefault((len(sizes), axis, size), {})[Size(parameter.name, axis)] = _rounded_up(
                    size
                )
    return list(groups.values())


def _sizes(parameter: Parameter, value: Any, top: ir.Function) -> dict[int | None, int]:
    if isinstance(parameter.type, ArrayType) and isinstance(value, np.ndarray | Like):
        return {axis: size for axis, size in enumerate(value.shape) if parameter.type.shape[axis] is None}
    is_count = isinstance(value, Integral) and not isinstance(value, bool)
    integers = {each for each in parameter.symbols if isinstance(each, ir.Var) and not each.type.is_float}
    return {None: int(value)} if is_count and _reach_an_index(integers, top) else {}


def _reach_an_index(sources: set[ir.Var], top: ir.Function) -> bool:
    """A count of time steps does not, and a bound on it would buy nothing."""
    reached = set(sources)
    for statement in statements(top.body):
        parts = expressions(statement)
        indices = [index for load in loads(*parts) for index in load.indices]
        indices += statement.indices if isinstance(statement, ir.Store) else ()
        if reached & variables(*(parts if isinstance(statement, ir.Region) else indices)):
            return True
        if isinstance(statement, ir.Assign | ir.Loop) and reached & variables(*parts):
            reached.add(statement.target if isinstance(statement, ir.Assign) else statement.counter)
    return False


def _rounded_up(size: int) -> int:
    step = 1 << max(size.bit_length() - _DIGITS, 0)
    return -(-size // step) * step
