"""Applies the schedules of kernels while they are translated, as the same edits of their source would act."""

from __future__ import annotations

import ast

from headrace.errors import CompileError
from headrace.frontend.schedules.schedule import Size
from headrace.frontend.schedules.sites import LoopSite, loop_sites
from headrace.frontend.source import KernelSource
from headrace.frontend.syntax import first_line
from headrace.frontend.translator import iteration
from headrace.frontend.translator.context import Context, Frame, Scheduled, Unit
from headrace.frontend.trees import FunctionNode, positional


def entered(
    unit: Unit, kernel: KernelSource, node: FunctionNode, outer: tuple[Scheduled, ...]
) -> tuple[Scheduled, ...]:
    """The schedules within a kernel. The outermost counts even if empty, since it names the loops."""
    schedule = kernel.schedule
    if outer and not schedule.loops and not schedule.bounds:
        return outer
    own = Scheduled(node, schedule.key, schedule, first_line(kernel.function))
    unit.loop_sites.setdefault(own, {})
    return own, *outer


def scheduled(cx: Context, node: ast.For, steps: iteration.Steps) -> iteration.Steps:
    """A caller's schedule comes last, so it prevails over that of a kernel that it calls."""
    loc = cx.frame.syntax.loc(node)
    for each in cx.frame.schedules:
        if site := _site(cx, each, node):
            cx.unit.loops[loc.file, loc.line, loc.column] = site
            steps = iteration.annotated(cx, steps, dict(each.schedule.loops.get(site.name, {})))
    return steps


def _site(cx: Context, scheduled: Scheduled, node: ast.For) -> LoopSite | None:
    known, syntax = cx.unit.loop_sites[scheduled], cx.frame.syntax
    if syntax.node not in known:
        known[syntax.node] = loop_sites(cx.frame.function, syntax, is_kernel=syntax.node is scheduled.kernel)
    return known[syntax.node].get(node.target)


def leading_asserts(cx: Context) -> list[ast.stmt]:
    """The bounds of a kernel's schedule, to stand before its own statements."""
    frame = cx.frame
    innermost = frame.schedules[0]
    bounds = innermost.schedule.bounds if innermost.kernel is frame.node else {}
    return [_bound(frame, size, most) for size, most in bounds.items()]


def _bound(frame: Frame, size: Size, most: int) -> ast.stmt:
    kernel = frame.node
    if size.parameter not in (each.arg for each in positional(kernel)):
        cause = f"the schedule bounds `{size}`, and the kernel has no parameter `{size.parameter}`"
        raise CompileError(cause, first_line(frame.function))
    measure = size.parameter if size.axis is None else f"{size.parameter}.shape[{size.axis}]"
    why = "the schedule was made for no more. Raise its bound, or tune again"
    (statement,) = ast.parse(f"assert {measure} <= {most}, {why!r}").body
    line = frame.syntax.lines[kernel.lineno - 1]
    place = ast.Pass(lineno=kernel.lineno, col_offset=0, end_lineno=kernel.lineno, end_col_offset=len(line))
    for part in ast.walk(statement):
        ast.copy_location(part, place)
    return statement


def check_names(unit: Unit) -> None:
    for scheduled, functions in unit.loop_sites.items():
        known = [site.name for sites in functions.values() for site in sites.values()]
        for name in scheduled.schedule.loops:
            if name not in known:
                remedy = f"Its loops are {', '.join(known)}." if known else "It has no `for` loop."
                cause = f"the schedule names a loop `{name}`, which the kernel lacks"
                raise CompileError(cause, scheduled.loc, remedy)
