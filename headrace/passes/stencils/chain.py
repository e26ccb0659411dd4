"""Turns `chain=p` time steps into `p` stages joined by streams, or says why it cannot."""

from __future__ import annotations

from dataclasses import replace

from headrace.errors import CompileError
from headrace.hardware.devices import Device
from headrace.ir import nodes as ir
from headrace.ir.liveness import live_after, live_before
from headrace.ir.walk import assigned, breaks, statements, targets
from headrace.passes.options import Options
from headrace.passes.outlining import Outliner, outline, substituted
from headrace.passes.stencils import legality
from headrace.passes.stencils.chain_region import ChainRegion
from headrace.passes.stencils.code import Code
from headrace.passes.stencils.frame import frame_of
from headrace.passes.stencils.model import Refusal, Step
from headrace.passes.stencils.movers import Movers
from headrace.passes.stencils.rotation import SHAPE, find_rotation
from headrace.passes.stencils.stripes import stripe_counts
from headrace.passes.stencils.temporaries import temporaries

NAME = "chain"
MAX_STAGES = 1000


def run(program: ir.Program, options: Options) -> ir.Program:
    if not any(_chained(function) for function in program.functions):
        return program

    def change(outliner: Outliner) -> ir.Body:
        loops = _chained(outliner.function)
        return substituted(outliner.function.body, {loop: _chain(outliner, loop, options) for loop in loops})

    return outline(program, change)


def _chained(function: ir.Function) -> list[ir.Loop]:
    return [s for s in statements(function.body) if isinstance(s, ir.Loop) and s.hints.chain > 1]


def _chain(outliner: Outliner, loop: ir.Loop, options: Options) -> ir.Body:
    code = Code(outliner.scope.names, loop.loc)
    try:
        _check_header(loop, options.target.device)
        rotation = find_rotation(outliner, loop)
        for step in rotation.steps:
            _check_points(outliner.function, loop, step)
        legality.check_place(outliner, loop, rotation.steps)
        frame = frame_of(code, rotation.steps, outliner, loop)
        if (d := legality.unbounded_dimension(rotation.steps[0], frame)) is not None:
            remedy = (
                f"Bound them with a leading assert, such as `{legality.bound_wanted(rotation.steps[0], d)}`."
            )
            why = f"nothing bounds its buffered rows or planes to {legality.MAX_BUFFER_POINTS:,} points"
            raise Refusal(why, loop.loc, remedy)
    except Refusal as refusal:
        notes = [*refusal.notes, *[("the chain is asked for here", loop.loc)] * (refusal.loc != loop.loc)]
        cause = f"`chain={loop.hints.chain}` cannot be honoured: {refusal.why}"
        raise CompileError(cause, refusal.loc, refusal.remedy or SHAPE, notes) from None
    on_chip = temporaries(outliner, loop, rotation, options.scratch)
    device, striped = options.target.device, stripe_counts(outliner, loop, rotation, on_chip, options)
    movers = Movers(outliner, code, frame, striped, device.uram > 0)
    ChainRegion(movers, loop, rotation, device, on_chip).write()
    for array, count in striped.items():
        options.remarks.done(loop.loc, NAME, f"stripes `{array.name}` over {count} banks")
    width = f", each {frame.lanes} points wide" * (frame.lanes > 1)
    options.remarks.done(loop.loc, NAME, f"runs {loop.hints.chain} steps in a pass over memory{width}")
    for name in dict.fromkeys(load.array.name for load in legality.other_loads(rotation.steps[0])):
        why = f"`{name}` is no part of the mesh, so each stage reads it through a port of its own"
        options.remarks.not_done(loop.loc, "line_buffers", why)
    return tuple(code.body)


def _check_header(loop: ir.Loop, device: Device) -> None:
    if loop.hints.dies > device.dies:
        raise Refusal(f"`dies={loop.hints.dies}` is more than {device.name} has", loop.loc, "Ask for fewer.")
    if loop.hints.chain > MAX_STAGES:
        raise Refusal(f"a chain has at most {MAX_STAGES:,} stages", loop.loc, "Ask for fewer.")
    if loop.stop is None or breaks(loop.body):
        remedy = "Chain a counted inner loop, and test for the end in a loop round it."
        raise Refusal("the number of steps is not known when the loop starts", loop.loc, remedy)
    others = replace(loop.hints, chain=1, dies=1, flatten=None, distances=())
    if replace(others, pipeline=others.pipeline or None) != ir.Hints():
        remedy = "Put `vectorize` and `ii` on the innermost loop of a sweep."
        raise Refusal("the loop has another annotation", loop.loc, remedy)


def _check_points(function: ir.Function, loop: ir.Loop, step: Step) -> None:
    """Many steps are under way at once, so a point may leave nothing behind but its grids' new values."""
    for sweep in step.sweeps:
        inside = list(statements(sweep.body))
        private = {s.array for s in inside if isinstance(s, ir.Declare)}
        for statement in inside:
            if isinstance(statement, ir.Put | ir.Get | ir.Print):
                raise Refusal(
                    "a point uses a stream or prints, and chaining changes the order", statement.loc
                )
            if isinstance(statement, ir.Store) and statement.array not in private:
                raise Refusal(
                    f"`{statement.array.name}` is on chip, and only off-chip arrays pass through stages",
                    statement.loc,
                )
        kept = (live_before(sweep.body) | live_after(function)[loop]) - set(sweep.outputs.values())
        everywhere = assigned(s for other in step.sweeps for s in other.body) - assigned(step.rest)
        for variable in kept & everywhere:
            site = next(s for other in step.sweeps for s in statements(other.body) if variable in targets(s))
            remedy = "Compute it in a sweep of its own, after the chained loop."
            raise Refusal(f"`{variable.name}` keeps a value beyond its point", site.loc, remedy)
    if not step.written:
        raise Refusal("its sweeps write no array", loop.loc)
