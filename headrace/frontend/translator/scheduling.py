"""Applies the kernel's schedule while it is translated, as the same edits of its source would act."""

from __future__ import annotations

import ast

from headrace.errors import CompileError
from headrace.frontend.schedules.sites import loop_sites
from headrace.frontend.syntax import first_line
from headrace.frontend.translator import iteration
from headrace.frontend.translator.context import Context


def scheduled(cx: Context, node: ast.For, steps: iteration.Steps) -> iteration.Steps:
    unit, frame = cx.unit, cx.frame
    if frame.syntax.node not in unit.loop_sites:
        is_kernel = frame.syntax.node is unit.open_calls[0]
        unit.loop_sites[frame.syntax.node] = loop_sites(frame.function, frame.syntax, is_kernel)
    site = unit.loop_sites[frame.syntax.node].get(node.target)
    if site is None:
        return steps
    loc = frame.syntax.loc(node)
    unit.loops[loc.file, loc.line, loc.column] = site
    return iteration.annotated(cx, steps, dict(unit.schedule.loops.get(site.name, {})))


def leading_asserts(cx: Context) -> list[ast.stmt]:
    """The schedule's bounds, to stand before the kernel's own statements."""
    kernel, asserts = cx.frame.node, []
    parameters = [each.arg for each in (*kernel.args.posonlyargs, *kernel.args.args)]
    line = cx.frame.syntax.lines[kernel.lineno - 1]
    place = ast.Pass(lineno=kernel.lineno, col_offset=0, end_lineno=kernel.lineno, end_col_offset=len(line))
    for size, most in cx.unit.schedule.bounds.items():
        if size.parameter not in parameters:
            cause = f"the schedule bounds `{size}`, and the kernel has no parameter `{size.parameter}`"
            raise CompileError(cause, first_line(cx.frame.function))
        measure = size.parameter if size.axis is None else f"{size.parameter}.shape[{size.axis}]"
        why = "the schedule was made for no more. Raise its bound, or tune again"
        asserts += ast.parse(f"assert {measure} <= {most}, {why!r}").body
    for part in (part for statement in asserts for part in ast.walk(statement)):
        ast.copy_location(part, place)
    return asserts


def check_names(cx: Context) -> None:
    known = [site.name for sites in cx.unit.loop_sites.values() for site in sites.values()]
    for name in cx.unit.schedule.loops:
        if name not in known:
            remedy = f"Its loops are {', '.join(known)}." if known else "It has no `for` loop."
            cause = f"the schedule names a loop `{name}`, which the kernel lacks"
            raise CompileError(cause, first_line(cx.frame.function), remedy)
