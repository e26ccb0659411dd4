"""Takes loops apart into rectangular nests over a mesh, each with the code for one point."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Set
from dataclasses import dataclass, replace

from headrace.hardware.addresses import is_off_chip
from headrace.ir import nodes as ir
from headrace.ir.build import constant_range
from headrace.ir.liveness import exposed
from headrace.ir.walk import assigned, breaks, expressions, loads, statements, variables
from headrace.passes.faults import is_harmless
from headrace.passes.stencils.folding import Folder
from headrace.passes.stencils.model import Refusal

LARGEST_WINDOW = {False: 128, True: 2048}
"""How many iterations of the loops over a window are written out: unasked, and for an annotation."""


@dataclass(frozen=True)
class Nest:
    loops: tuple[ir.Loop, ...]
    prelude: ir.Body  # the assignments that stand between the headers, which each point may repeat
    body: ir.Body  # with the loops over its window written out
    point: ir.Loop  # the innermost in the source


def find_nests(body: ir.Body, whole: ir.Loop, largest_window: int) -> list[Nest]:
    """`body` has been through a `Folder`. No bound may depend on what the `whole` loop assigns."""
    nests = list(_Search(assigned([whole]), largest_window).nests(body, (), ()))
    points = {nest.point for nest in nests}
    _check_surroundings(body, points, stored_arrays([whole]))
    return nests


@dataclass(frozen=True)
class _Search:
    changing: Set[ir.Var]
    largest_window: int

    def nests(self, body: ir.Body, loops: tuple[ir.Loop, ...], prelude: ir.Body) -> Iterator[Nest]:
        for statement in body:
            if not isinstance(statement, ir.Loop):
                prelude += _assignments(statement)
                continue
            is_point = self._is_point(statement.body)
            self._check_header(statement, is_point)
            if is_point:
                folder = Folder(self.changing - {loop.counter for loop in (*loops, statement)}, unrolls=True)
                yield Nest((*loops, statement), prelude, folder.body(statement.body, {}), statement)
            else:
                yield from self.nests(statement.body, (*loops, statement), prelude)

    def _is_point(self, body: ir.Body) -> bool:
        """Whether every loop in the body runs over a small window, and not over the mesh."""
        stores = (s for s in statements(body) if isinstance(s, ir.Store) and is_off_chip(s.array))
        moving = variables(*(index for store in stores for index in store.indices))
        for loop in (s for s in statements(body) if isinstance(s, ir.Loop)):
            is_plain = (
                replace(loop.hints, unroll=1, flatten=None) == ir.Hints() or loop.hints.unroll == "full"
            )
            if constant_range(loop) is None or loop.counter in moving or breaks(loop.body) or not is_plain:
                return False
        return _copies(body) <= self.largest_window

    def _check_header(self, loop: ir.Loop, is_point: bool) -> None:
        if loop.stop is None or breaks(loop.body):
            raise Refusal("this loop may end early", loop.loc, "Sweep the whole mesh.", notable=False)
        if loop.step != 1:
            raise Refusal("this loop does not count up by one", loop.loc, notable=False)
        bounds = expressions(loop)
        if not variables(*bounds).isdisjoint(self.changing) or not all(map(is_harmless, bounds)):
            remedy = "Compute the bounds before the outer loop."
            raise Refusal("the bounds of this loop change", loop.loc, remedy, notable=False)
        hints = replace(loop.hints, flatten=None, distances=())
        if is_point and hints.pipeline is not False:
            hints = replace(hints, pipeline=None, ii=None, vectorize=1)
        if hints != ir.Hints():
            remedy = "A sweep takes only `vectorize` and `ii`, on its innermost loop."
            raise Refusal("this loop has another annotation", loop.loc, remedy, notable=False)


def _copies(body: ir.Body) -> int:
    """The most times that a statement is written out."""
    counts = [1]
    for statement in body:
        if isinstance(statement, ir.Loop):
            counts.append(len(constant_range(statement) or ()) * _copies(statement.body))
        elif isinstance(statement, ir.If):
            counts.append(_copies(statement.then + statement.otherwise))
    return max(counts)


def _assignments(statement: ir.Stmt) -> ir.Body:
    if isinstance(statement, ir.If):
        then, otherwise = (
            tuple(new for old in side for new in _assignments(old))
            for side in (statement.then, statement.otherwise)
        )
        return (replace(statement, then=then, otherwise=otherwise),)
    if not isinstance(statement, ir.Assign | ir.Check):
        why = "this statement is not part of a sweep over the whole mesh"
        raise Refusal(why, statement.loc, "Move it into a sweep, under a condition.", notable=False)
    return (statement,) if isinstance(statement, ir.Assign) else ()


def _surroundings(body: ir.Body, points: Set[ir.Loop]) -> Iterator[ir.Stmt]:
    for statement in body:
        if not isinstance(statement, ir.Loop):
            yield from statements([statement])
        elif statement not in points:
            yield statement
            yield from _surroundings(statement.body, points)


def _check_surroundings(body: ir.Body, points: Set[ir.Loop], written: Set[ir.Array]) -> None:
    """What stands round the points runs apart from them, so it may not see their work, or carry its own."""
    around = list(_surroundings(body, points))
    inside = assigned(points)
    own = {statement.target for statement in around if isinstance(statement, ir.Assign)}
    for statement in around:
        used = variables(*expressions(statement))
        clashes: set[ir.Var | ir.Array] = {*(used & inside)}
        clashes |= {load.array for load in loads(*expressions(statement))} & written
        if isinstance(statement, ir.Loop):
            clashes |= exposed(statement) & own & assigned(statement.body)
        elif isinstance(statement, ir.Assign) and statement.target in inside:
            clashes.add(statement.target)
        if clashes:
            name = min(symbol.name for symbol in clashes)
            why = f"`{name}` carries a value from one part of the mesh to the next"
            raise Refusal(why, statement.loc, notable=False)


def stored_arrays(body: Iterable[ir.Stmt]) -> set[ir.Array]:
    found = set()
    for statement in statements(body):
        if isinstance(statement, ir.Store | ir.Declare):
            found.add(statement.array)
        elif isinstance(statement, ir.Get):
            found.update(part for part in statement.targets if isinstance(part, ir.Array))
    return found


def without_points(body: ir.Body, points: Set[ir.Loop]) -> ir.Body:
    """What stands round the points, less the loops that then have nothing to do."""
    kept: list[ir.Stmt] = []
    for statement in body:
        if not isinstance(statement, ir.Loop):
            kept.append(statement)
        elif statement not in points and (inner := without_points(statement.body, points)):
            kept.append(replace(statement, body=inner, hints=ir.Hints()))
    return tuple(kept)
