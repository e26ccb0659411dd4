"""Undoes the front end's lowering of `u, v = v, u`: a variable that selects one of several copies of a body.

Each copy is recognised as a step. They do the same to other arrays, so one stage can stand for them all.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from headrace.ir import nodes as ir
from headrace.ir.build import const
from headrace.ir.intervals import Interval
from headrace.ir.liveness import exposed
from headrace.ir.ranges import ranges
from headrace.ir.types import I64
from headrace.ir.walk import (
    assigned,
    bodies,
    expressions,
    rewrite,
    statements,
    substitute,
    targets,
    variables,
    with_expressions,
)
from headrace.passes.outlining import Outliner, path_to
from headrace.passes.renaming import by_name
from headrace.passes.stencils.code import Code
from headrace.passes.stencils.edges import of_one_rank
from headrace.passes.stencils.folding import Folder, Known
from headrace.passes.stencils.model import Refusal, Span, Step, Sweep
from headrace.passes.stencils.nests import LARGEST_WINDOW, find_nests
from headrace.passes.stencils.windows import Vocabulary, recognise

_STATES = Interval(0, 7)
SHAPE = "The body must be constant-offset sweeps over off-chip arrays, and then a copy back or `u, v = v, u`."


@dataclass(frozen=True)
class Rotation:
    steps: list[Step]  # each follows the one before it, and the first the last
    selector: ir.Var | None
    values: list[int]  # of the selector, for each step

    @property
    def successors(self) -> list[int]:
        """For each grid of a step, its number in the step before."""
        return self.successors_after(0)

    def successors_after(self, state: int) -> list[int]:
        following = self.steps[(state + 1) % len(self.steps)]
        return [self.steps[state].grids.index(grid) for grid in following.grids]

    def is_read(self, grid: int) -> bool:
        """Whether a step needs what the one before left in the grid of this number."""
        boxes = {tuple(sweep.box for sweep in step.sweeps) for step in self.steps}
        return self.successors[grid] != grid or len(boxes) > 1 or self.steps[0].is_read(grid)

    def state(self, code: Code) -> ir.Expr:
        """Which step the selector chooses now."""
        order = [self.values.index(value) for value in range(len(self.values))]
        return code.pick(self.selector or const(0), order)


def find_rotation(outliner: Outliner, loop: ir.Loop) -> Rotation:
    selector, count = _selector(outliner, loop)
    words, folder = Vocabulary(outliner.scope.names), Folder.of((loop,))
    steps: list[Step] = []
    values: list[int] = []
    value, entry = 0, _at_entry(outliner.function, loop)
    while value not in values:
        known: Known = entry | ({selector: const(value)} if selector else {})
        body = folder.body(loop.body, known)
        _check_unchanged(loop, selector, entry, known)
        nests = find_nests(body, loop, LARGEST_WINDOW[True])
        if not nests:
            raise Refusal("it holds no sweep", loop.loc)
        nests = of_one_rank(nests, assigned([loop]), Code(outliner.scope.names, loop.loc))
        steps.append(recognise(body, nests, words, loop))
        values.append(value)
        following = known.get(selector) if selector else const(0)
        if not isinstance(following, ir.Const) or not 0 <= following.value < count:
            raise Refusal("it does not swap its arrays in the same way in every step", loop.loc)
        value = int(following.value)
    rotation = Rotation(steps, selector, values)
    if value or len(values) != count or not _is_one_step(rotation):
        raise Refusal("its steps do not do the same to arrays that take turns", loop.loc)
    return rotation


def _selector(outliner: Outliner, loop: ir.Loop) -> tuple[ir.Var | None, int]:
    """The variable that passes from step to step and chooses between bodies, and how many values it takes."""
    carried, bounds = _carried(loop), ranges(outliner.program, outliner.function)
    tested = variables(*(statement.condition for statement in loop.body if isinstance(statement, ir.If)))
    for variable in carried:
        if variable in tested and variable.type == I64 and bounds.of(variable).within(_STATES):
            return variable, bounds.of(variable).high + 1
    return None, 1


def _carried(loop: ir.Loop) -> list[ir.Var]:
    return by_name(exposed(loop) & assigned(loop.body))


def _at_entry(function: ir.Function, loop: ir.Loop) -> Known:
    """Swapped views carry their offsets, which stay as they were before the loop if they are equal."""
    body, position = path_to(function.body, loop)[-1]
    known: Known = {}
    Folder.of(function.body).body(body[:position], known)
    return {variable: known[variable] for variable in _carried(loop) if variable in known}


def _check_unchanged(loop: ir.Loop, selector: ir.Var | None, entry: Known, end: Known) -> None:
    for variable in _carried(loop):
        if variable != selector and (variable not in entry or end.get(variable) != entry[variable]):
            site = next(statement for statement in statements(loop.body) if variable in targets(statement))
            raise Refusal(f"`{variable.name}` carries a value from one step to the next", site.loc)


def _is_one_step(rotation: Rotation) -> bool:
    first = rotation.steps[0]

    def outline(step: Step) -> object:
        sweeps = [(sweep.taps, sweep.outputs, sweep.overwrites) for sweep in step.sweeps]
        return set(step.grids), step.position, sweeps, step.lanes

    return all(outline(step) == outline(first) for step in rotation.steps) and all(
        rotation.successors_after(state) == rotation.successors for state in range(len(rotation.steps))
    )


def merged(code: Code, steps: Sequence[Step], state: ir.Expr, words: Vocabulary) -> Step:
    """One step that does what `steps[state]` does. The choices of bounds go into `code`."""
    sweeps = []
    for alike in zip(*(step.sweeps for step in steps), strict=True):
        spans = zip(*(sweep.box for sweep in alike), strict=True)
        box = tuple(Span(*(code.pick(state, ends) for ends in zip(*each, strict=True))) for each in spans)
        body = _merged_bodies(code, state, [_with_common_names(sweep, words) for sweep in alike])
        sweeps.append(replace(alike[0], box=box, body=body))
    return replace(steps[0], sweeps=sweeps)


def _with_common_names(sweep: Sweep, words: Vocabulary) -> ir.Body:
    """The front end gives each copy of a body temporaries of its own."""
    own = dict.fromkeys(
        t for s in statements(sweep.body) for t in targets(s) if t not in sweep.outputs.values()
    )
    names = {old: words.variable(("local", at), old.name, old.type) for at, old in enumerate(own)}

    def renamed(statement: ir.Stmt) -> ir.Body:
        new = with_expressions(statement, lambda expr: substitute(expr, names))
        return (
            replace(new, target=names.get(new.target, new.target)) if isinstance(new, ir.Assign) else new,
        )

    return rewrite(sweep.body, renamed)


def _merged_bodies(code: Code, state: ir.Expr, options: Sequence[ir.Body]) -> ir.Body:
    if len(set(map(len, options))) > 1:
        return by_state(code, state, options)
    result: list[ir.Stmt] = []
    for alike in zip(*options, strict=True):
        first = alike[0]
        if len(set(map(_heading, alike))) > 1:
            result += by_state(code, state, [(statement,) for statement in alike])
        elif isinstance(first, ir.If):
            then, otherwise = (
                _merged_bodies(code, state, sides) for sides in zip(*map(bodies, alike), strict=True)
            )
            result.append(replace(first, then=then, otherwise=otherwise))
        else:
            result.append(first)
    return tuple(result)


def _heading(statement: ir.Stmt) -> object:
    details = getattr(statement, "array", None), getattr(statement, "message", None)
    return type(statement), expressions(statement), targets(statement), details


def by_state(code: Code, state: ir.Expr, options: Sequence[ir.Body]) -> ir.Body:
    *others, body = options
    for value, option in reversed(list(enumerate(others))):
        body = (ir.If(code.op("eq", state, value), option, body, code.loc),)
    return body
