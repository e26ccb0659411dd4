"""Whether a loop is one sweep that line buffers can serve, and that gains by them."""

from __future__ import annotations

import itertools
import math
from collections import Counter
from dataclasses import dataclass

from headrace.hardware.devices import Device
from headrace.ir import nodes as ir
from headrace.ir.liveness import exposed, live_after
from headrace.ir.names import Names
from headrace.ir.walk import assigned, statements
from headrace.passes.editing import Scope
from headrace.passes.options import Options
from headrace.passes.outlining import Outliner, path_to
from headrace.passes.reductions.recognition import Reduction, reductions
from headrace.passes.renaming import by_name
from headrace.passes.stencils import legality
from headrace.passes.stencils.code import Code
from headrace.passes.stencils.folding import Folder
from headrace.passes.stencils.frame import Frame, frame_of
from headrace.passes.stencils.model import Refusal, Step
from headrace.passes.stencils.nests import LARGEST_WINDOW, Nest, find_nests
from headrace.passes.stencils.windows import Vocabulary, recognise

_FEWEST_POINTS = 64  # a smaller sweep is over before its tasks have filled
_WIDEST_GAP = 16
_MOST_PORTS = 9  # onto one array, where rows have no bound


@dataclass
class Plan:
    step: Step
    frame: Frame
    code: Code  # has the frame's sizes
    missing_bound: str  # the assert that would let each point be read once


def plan(outliner: Outliner, loop: ir.Loop, options: Options) -> Plan:
    is_asked = any(isinstance(s, ir.Loop) and s.hints.vectorize > 1 for s in statements([loop]))
    if not (is_asked or options.optimize):
        raise Refusal("`optimize` is off", loop.loc, notable=False)
    body = Folder.of((loop,)).body((loop,), {})
    nests = find_nests(body, loop, LARGEST_WINDOW[is_asked])
    if len(nests) != 1:
        raise Refusal("it holds several sweeps", loop.loc, notable=False)
    # Names are used up only by the step that is built.
    trial = recognise(body, nests, Vocabulary(Scope(outliner.function).names), loop)
    _check_gain(trial, loop, is_asked)
    if trial.rank == 1 and _looks_like_rows(trial) and len(path_to(outliner.function.body, loop)) > 1:
        raise Refusal(
            "it seems to index rows by hand, and only arrays of several dimensions have rows", loop.loc
        )
    legality.check_place(outliner, loop, [trial])
    state, shared = _state(outliner.function, loop, nests[0], trial, options)
    found = _within_bounds(outliner, loop, body, nests[0], options.target.device)
    found.step.sweeps[0].state, found.step.sweeps[0].reductions = state, shared
    return found


def _check_gain(step: Step, loop: ir.Loop, is_asked: bool) -> None:
    if max(Counter(tap.grid for tap in step.taps).values(), default=0) < 2:
        raise Refusal("it has no window", loop.loc, notable=False)
    if step.outermost_window > 0 and legality.other_loads(step):
        raise Refusal("each of its iterations may have weights of its own", loop.loc, notable=False)
    for load in legality.other_loads(step) if step.lanes > 1 else ():
        raise Refusal(
            f"its lanes would take turns at `{load.array.name}`, which is no part of the mesh", loop.loc
        )
    code = Code(Names(()), loop.loc)
    lengths = [code.sub(stop, start) for start, stop in step.sweeps[0].box]
    fixed = [int(length.value) for length in lengths if isinstance(length, ir.Const)]
    if not is_asked and len(fixed) == len(lengths) and math.prod(fixed) < _FEWEST_POINTS:
        raise Refusal("it is too short to gain", loop.loc, notable=False)


def _looks_like_rows(step: Step) -> bool:
    """Whether an array's taps are far apart, so that a launch for each row would cost more than it gains."""
    for number in range(len(step.grids)):
        offsets = sorted(tap.offset[0] for tap in step.taps if tap.grid == number)
        if any(b - a > _WIDEST_GAP for a, b in itertools.pairwise(offsets)):
            return True
    return len({(grid.array, grid.fixed) for grid in step.grids}) < len(step.grids)


def _state(
    function: ir.Function, loop: ir.Loop, nest: Nest, step: Step, options: Options
) -> tuple[list[ir.Var], list[Reduction]]:
    """One lane keeps the points in order, so they may do anything else that they did."""
    inside = assigned(nest.body)
    carried = inside & exposed(nest.point)
    state = by_name(carried | (inside & live_after(function)[loop]))
    if step.lanes == 1:
        return state, []
    point = next(s for s in statements([loop]) if isinstance(s, ir.Loop) and s.counter == nest.point.counter)
    shared = [
        r for r in reductions(function, point) if (r.is_exact or options.reassociate) and not r.is_watched
    ]
    body = list(statements(step.sweeps[0].body))
    private = {statement.array for statement in body if isinstance(statement, ir.Declare)}
    if carried.difference(*(reduction.variables for reduction in shared)) or any(
        isinstance(s, ir.Put | ir.Get) or (isinstance(s, ir.Store) and s.array not in private) for s in body
    ):
        raise Refusal("its lanes would take turns at a variable, a stream or a local array", loop.loc)
    return state, shared


def _within_bounds(outliner: Outliner, loop: ir.Loop, body: ir.Body, nest: Nest, device: Device) -> Plan:
    """Rows that have no bound are not buffered, but read again through further ports."""
    names, buffered_from, bound = outliner.scope.names, 0, ""
    while True:
        step = recognise(body, [nest], Vocabulary(names), loop, buffered_from)
        code = Code(names, nest.point.loc)
        frame = frame_of(code, [step], outliner, loop)
        if (d := legality.unbounded_dimension(step, frame, _most_points(step, device))) is None:
            break
        buffered_from, bound = d, legality.bound_wanted(step, d)
        if any(any(tap.offset[:d]) and tap.grid in step.written for tap in step.taps):
            raise Refusal(f"its buffers need a bound, such as a leading `{bound}`", loop.loc)
    if max(Counter(grid.array for grid in step.grids).values()) > _MOST_PORTS:
        advice = f", or a bound such as a leading `{bound}`" * bool(bound)
        raise Refusal(f"it would need over {_MOST_PORTS} ports onto one array{advice}", loop.loc)
    return Plan(step, frame, code, bound)


def _most_points(step: Step, device: Device) -> int:
    """Of one buffer, so that all of them take about half of the device's RAM at most."""
    bits = 1
    for number, grid in enumerate(step.grids):
        reach = [0, *(tap.offset[step.outermost_window] for tap in step.taps if tap.grid == number)]
        bits += grid.array.element.bits * (max(reach) - min(reach))
    return min((device.bram18 * 18 + device.uram * 288) * 1024 // (2 * bits), legality.MAX_BUFFER_POINTS)
