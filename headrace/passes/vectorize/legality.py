"""Whether successive iterations of a loop can run in one cycle."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

from headrace.errors import CompileError, Note
from headrace.hardware.significance import significant
from headrace.ir import nodes as ir
from headrace.ir.dependence import Dependence
from headrace.ir.ranges import ranges
from headrace.ir.subscripts import inductions
from headrace.ir.walk import breaks, expressions, statements, variables
from headrace.passes.indices import stride
from headrace.passes.memory.elements import uses
from headrace.passes.options import Options
from headrace.passes.outlining import path_to
from headrace.passes.reductions.recognition import Reduction, feeds_itself
from headrace.passes.unrolling import exact_trips, most_trips

MAX_LANES = 1024
MAX_INNER_TRIPS = 4096
MAX_SCATTERED_COPIES = 1024
"""Of a bounded inner loop whose lanes take turns at a port. More are slow to schedule, for no gain."""
_NOT_THIS_LOOP = "Vectorise only the inner loop, or give this one `interleave` or `replicate`."
_ONLY_REDUCTIONS = (
    "Lanes can share only a sum, a product, a minimum or a maximum that nothing else in the loop reads. "
    "Keep the index of an extreme, and load what goes with it afterwards; or `interleave` an outer loop."
)

Objection = tuple[str, str, list[Note]]
"""The cause, the remedy, and the lines at fault."""


def check(
    program: ir.Program,
    function: ir.Function,
    loop: ir.Loop,
    dependences: Sequence[Dependence],
    found: Sequence[Reduction],
    options: Options,
) -> None:
    objections = (_shape(program, function, loop), _order(function, loop, dependences, found, options))
    for cause, remedy, notes in (objection for kind in objections for objection in kind):
        raise CompileError(
            f"`vectorize={loop.hints.vectorize}` cannot be honoured: {cause}", loop.loc, remedy, notes
        )


def _shape(program: ir.Program, function: ir.Function, loop: ir.Loop) -> Iterator[Objection]:
    if loop.hints.vectorize > MAX_LANES:
        yield f"the limit is {MAX_LANES:,} lanes", "Use fewer.", []
    if loop.hints.pipeline is False:
        yield "the loop asks not to be pipelined", "Remove `pipeline=False`, or use `unroll`.", []
    if loop.stop is None or breaks(loop.body):
        exits = [("it may leave here", s.loc) for s in statements(loop.body) if isinstance(s, ir.Break)]
        remedy = "Run the whole range and keep a flag or an index, or use `unroll`."
        yield "the loop's length is not known when it starts", remedy, exits[-1:]
    real = significant(function)
    for statement in statements(loop.body):
        here = [("it is here", statement.loc)]
        if isinstance(statement, ir.Region):
            yield "the loop holds a dataflow region", "Vectorise the loops of its tasks.", here
        elif isinstance(statement, ir.Probe) or (isinstance(statement, ir.Get | ir.Put) and statement.ok):
            yield "a stream access that does not block has one answer a cycle", "Use `get` and `put`.", here
        elif isinstance(statement, ir.Loop) and statement in real:
            trips = _trips(program, function, statement)
            if trips is None or trips > MAX_INNER_TRIPS or statement.hints.vectorize > 1:
                yield "it holds a loop that cannot be unrolled", _NOT_THIS_LOOP, here
    for inner, copies in written_out(program, function, loop):
        if copies > MAX_SCATTERED_COPIES and (array := _scattered(inner, loop.counter)):
            cause = (
                f"it would write out a loop {copies:,} times, and its lanes share no word of `{array.name}`"
            )
            yield cause, _NOT_THIS_LOOP, [("only its bound is known", inner.loc)]


def _scattered(inner: ir.Loop, counter: ir.Var) -> ir.Array | None:
    """An off-chip array in which the lanes are far apart, as they are in rows of their own."""
    found = (use for statement in statements(inner.body) for use in uses(statement))
    return next((use.array for use in found if stride(use.indices, counter) is None), None)


def written_out(program: ir.Program, function: ir.Function, loop: ir.Loop) -> Iterator[tuple[ir.Loop, int]]:
    """The inner loops of run-time length, each with the copies of its body that the lanes hold."""
    for inner in statements(loop.body):
        if isinstance(inner, ir.Loop) and exact_trips(inner) is None and inner in significant(function):
            nest = (body[at] for body, at in path_to(loop.body, inner))
            counts = (_trips(program, function, each) or 0 for each in nest if isinstance(each, ir.Loop))
            yield inner, math.prod(counts, start=loop.hints.vectorize)


def _trips(program: ir.Program, function: ir.Function, loop: ir.Loop) -> int | None:
    exact = exact_trips(loop)
    return most_trips(loop, ranges(program, function)) if exact is None else exact


def _order(
    function: ir.Function,
    loop: ir.Loop,
    dependences: Sequence[Dependence],
    found: Sequence[Reduction],
    options: Options,
) -> Iterator[Objection]:
    for reduction in found:
        if not (reduction.is_exact or options.reassociate):
            name, noun = reduction.variables[0].name, reduction.algebra.noun
            remedy = "Permit that with `reassociate=True` on the kernel, or `interleave` an outer loop."
            yield (
                f"it would reorder the float {noun} `{name}`",
                remedy,
                [("it is updated here", reduction.loc)],
            )
    handled = {variable for reduction in found for variable in reduction.variables} | set(inductions(loop))
    real = significant(function)
    read = {v for s in statements(loop.body) if s in real for v in variables(*expressions(s))}
    cyclic = {variable.name for variable in feeds_itself(loop) if variable in read - handled}
    for dependence in (each for each in dependences if each.kind == "flow"):
        if dependence.storage == "array" and (dependence.distance or 1) < loop.hints.vectorize:
            remedy = "Write to another array, or promise `independent=True` if that never happens."
            yield str(dependence), remedy, dependence.notes
        elif dependence.storage == "scalar" and dependence.name in cyclic:
            yield (
                f"each iteration needs `{dependence.name}` from the one before",
                _ONLY_REDUCTIONS,
                dependence.notes,
            )
