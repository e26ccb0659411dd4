"""The loops of a function's source, by the names that a schedule gives them."""

from __future__ import annotations

import ast
from collections import Counter
from dataclasses import dataclass
from types import FunctionType

from headrace.frontend.syntax import Syntax


@dataclass(frozen=True)
class LoopSite:
    name: str
    function: FunctionType
    syntax: Syntax
    iterable: ast.expr


def loop_sites(function: FunctionType, syntax: Syntax, is_kernel: bool) -> dict[ast.expr, LoopSite]:
    """By each loop's target. The second loop over `i` in a helper `step` is `step.i@2`."""
    nodes = list(ast.walk(syntax.node))
    loops: list[ast.For | ast.comprehension] = [node for node in nodes if isinstance(node, ast.For)]
    loops += (node.generators[0] for node in nodes if isinstance(node, ast.GeneratorExp))
    prefix = "" if is_kernel else f"{function.__code__.co_name.strip('<>')}."
    sites, uses = {}, Counter[str]()
    for loop in sorted(loops, key=lambda each: (each.target.lineno, each.target.col_offset)):
        name = next((node.id for node in ast.walk(loop.target) if isinstance(node, ast.Name)), "_")
        uses[name] += 1
        place = f"@{uses[name]}" * (uses[name] > 1)
        sites[loop.target] = LoopSite(prefix + name + place, function, syntax, loop.iter)
    return sites
