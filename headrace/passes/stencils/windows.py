"""Finds the grids that nests read and write, and the offsets at which they do."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence, Set
from dataclasses import dataclass, field, replace

from headrace.errors import Loc
from headrace.hardware.addresses import is_off_chip
from headrace.ir import nodes as ir
from headrace.ir.affine import Affine
from headrace.ir.build import const
from headrace.ir.names import Names
from headrace.ir.types import I64, Scalar
from headrace.ir.walk import (
    assigned,
    expressions,
    loads,
    map_expr,
    statements,
    substitute,
    variables,
    with_expressions,
)
from headrace.passes.faults import is_harmless
from headrace.passes.stencils.checks import check_index, check_sweep
from headrace.passes.stencils.code import Code, canonical
from headrace.passes.stencils.model import Grid, Offset, Refusal, Span, Step, Sweep, Tap, Touch
from headrace.passes.stencils.nests import Nest, stored_arrays, without_points

_NEAR = 16  # further from the point, a grid gets an origin of its own, or it would wait long for the others
_FARTHEST = 1024  # elements further apart than this are read through two ports


@dataclass
class Vocabulary:
    """The same key gives the same variable, so that steps which differ only in their arrays read alike."""

    names: Names
    made: set[ir.Var] = field(default_factory=set)
    _known: dict[Hashable, ir.Var] = field(default_factory=dict)

    def variable(self, key: Hashable, stem: str, scalar: Scalar) -> ir.Var:
        if (key, scalar) not in self._known:
            self._known[key, scalar] = ir.Var(self.names.fresh(stem), scalar)
            self.made.add(self._known[key, scalar])
        return self._known[key, scalar]


def recognise(
    body: ir.Body, nests: Sequence[Nest], words: Vocabulary, whole: ir.Loop, buffered_from: int = 0
) -> Step:
    """`body` is the `whole` loop, or one of the bodies that it chooses between.

    Offsets in the dimensions before `buffered_from` make grids of their own, and so need no buffer.
    """
    first = nests[0]
    for nest in nests:
        if len(nest.loops) != len(first.loops):
            why = f"this sweep has {len(nest.loops)} loops, and the first has {len(first.loops)}"
            remedy = "Sweep the whole mesh, and treat its edges under a condition."
            raise Refusal(why, nest.point.loc, remedy, [("the first sweep", first.point.loc)])
    position = tuple(words.variable(d, f"{loop.counter.name}_at", I64) for d, loop in enumerate(first.loops))
    step = Step(position, [], [], {}, without_points(body, {nest.point for nest in nests}))
    changing, stored = assigned([whole]) | set(position), stored_arrays([whole])
    reader = _Reader(step, words, changing, stored, buffered_from)
    for nest in nests:
        reader.add(nest)
    reader.check_aliases()
    _check_shared_loops(step, nests)
    code = Code(words.names, first.point.loc)
    for sweep in step.sweeps:
        check_sweep(code, step, sweep)
    step.rest += tuple(code.body)
    return step


class _Reader:
    def __init__(
        self, step: Step, words: Vocabulary, changing: Set[ir.Var], stored: Set[ir.Array], buffered_from: int
    ) -> None:
        self.step, self.words, self.changing, self.stored = step, words, changing, stored
        self.buffered_from = buffered_from
        self.sites: dict[int, Loc] = {}  # each grid's first access

    def add(self, nest: Nest) -> None:
        self.code = code = Code(self.words.names, nest.point.loc)
        shifts = self._shifts(nest)
        loops = list(zip(nest.loops, shifts, strict=True))
        box = tuple(Span(code.add(loop.start, by), code.add(loop.stop or 0, by)) for loop, by in loops)
        self.sweep = Sweep(box, nest.point)
        self.step.sweeps.append(self.sweep)
        self.counters = {
            loop.counter: code.sub(at, by) for (loop, by), at in zip(loops, self.step.position, strict=True)
        }
        self.writes: dict[int, Loc] = {}
        self.behind: dict[int, Loc] = {}  # reads of points that the sweep has passed
        self._body(nest.prelude, is_certain=False)
        self._body(nest.body, is_certain=True)
        self.sweep.body = tuple(code.body)
        for grid in self.behind.keys() & self.writes.keys():
            why = f"a point reads the new value of an earlier one in `{self.step.grids[grid].array.name}`"
            notes = [("it is written here", self.writes[grid])]
            raise Refusal(why, self.behind[grid], "Write the new values to a second array.", notes)

    def _shifts(self, nest: Nest) -> list[ir.Expr]:
        """What to add to each counter, so that the first store, or else load, falls on the point."""
        counters = [loop.counter for loop in nest.loops]
        for array, indices in _elements(nest.body):
            if grid := self._grid(array, indices, counters):
                known = next((g for g in self.step.grids if self._offset(grid, g) is not None), None)
                bases = known.origin if known else [const(0)] * len(counters)
                return [self.code.sub(at, base) for at, base in zip(grid.origin, bases, strict=True)]
        return [const(0)] * len(counters)

    def _grid(self, array: ir.Array, indices: Sequence[ir.Expr], along: Sequence[ir.Var]) -> Grid | None:
        """The grid on whose point the element lies, if its last indices go with the variables."""
        count = len(indices) - len(along)
        if count < 0 or not is_off_chip(array):
            return None
        bases = [Affine()] * count + [Affine.of(variable) for variable in along]
        parts = [
            canonical(Affine.of(i) - base, self.code.loc) for i, base in zip(indices, bases, strict=True)
        ]
        return Grid(array, tuple(parts[:count]), tuple(parts[count:])) if self._is_steady(parts) else None

    def _is_steady(self, indices: Sequence[ir.Expr]) -> bool:
        """A variable that stands for a load, as in `w[index[i]]`, has no value before the sweep."""
        used = variables(*indices)
        is_known = used.isdisjoint(self.changing) and used.isdisjoint(self.words.made)
        return is_known and all(map(is_harmless, indices))

    def _tap(self, own: Grid, loc: Loc) -> Tap:
        """The access as an offset in a grid that is known already, or else in a new one."""
        for number, grid in enumerate(self.step.grids):
            if (offset := self._offset(own, grid)) is not None:
                return Tap(number, offset)
        near = (
            d >= self.buffered_from and isinstance(at, ir.Const) and abs(at.value) <= _NEAR
            for d, at in enumerate(own.origin)
        )
        origin = tuple(const(0) if is_near else at for is_near, at in zip(near, own.origin, strict=True))
        self._add_grid(replace(own, origin=origin), loc)
        return self._tap(own, loc)

    def _add_grid(self, grid: Grid, loc: Loc) -> None:
        self.sites[len(self.step.grids)] = loc
        self.step.grids.append(grid)

    def _offset(self, own: Grid, grid: Grid) -> Offset | None:
        if (own.array, own.fixed) != (grid.array, grid.fixed):
            return None
        gaps = [Affine.of(a) - Affine.of(b) for a, b in zip(own.origin, grid.origin, strict=True)]
        offset = tuple(gap.constant for gap in gaps)
        is_apart = any(offset[: self.buffered_from]) or any(abs(by) > _FARTHEST for by in offset)
        return None if is_apart or any(gap.terms for gap in gaps) else offset

    def _body(self, body: ir.Body, *, is_certain: bool) -> None:
        code = self.code
        for old in body:
            self.is_certain = is_certain
            new = with_expressions(old, lambda expr: map_expr(substitute(expr, self.counters), self._load))
            if isinstance(new, ir.If):
                new = self._branch(new)
            elif isinstance(new, ir.Store) and is_off_chip(new.array):
                new = self._store(new)
            elif isinstance(new, ir.Region | ir.Probe):
                raise Refusal("a point does more than compute", new.loc, notable=False)
            code.body.append(replace(new))

    def _branch(self, branch: ir.If) -> ir.If:
        """What both sides do is as sure as the branch itself."""
        sweep, sides = self.sweep, []
        touches, overwrites = sweep.touches, sweep.overwrites
        for body in (branch.then, branch.otherwise):
            sweep.touches, sweep.overwrites = [], set(overwrites)
            with self.code.into([]) as block:
                self._body(body, is_certain=False)
            sides.append((tuple(block), sweep.touches, sweep.overwrites))
        (then, touched, written), (otherwise, also_touched, also_written) = sides
        common = {touch.tap for touch in also_touched}
        sweep.touches = touches + [touch for touch in touched if touch.tap in common]
        sweep.overwrites = written & also_written
        return replace(branch, then=then, otherwise=otherwise)

    def _load(self, expr: ir.Expr) -> ir.Expr:
        if not isinstance(expr, ir.Load):
            return expr
        array = expr.array
        if own := self._grid(array, expr.indices, self.step.position):
            return self._read(self._accessed(own, expr.indices, expr.loc), expr.loc)
        if is_off_chip(array) and array in self.stored:
            why = f"`{array.name}` is written, and here it is not read at a constant offset"
            raise Refusal(why, expr.loc, notable=False)
        return self._constant(expr) if is_off_chip(array) and self._is_steady(expr.indices) else expr

    def _accessed(self, own: Grid, indices: Sequence[ir.Expr], loc: Loc) -> Tap:
        tap = self._tap(own, loc)
        self.sweep.touches.append(Touch(tap, loc))
        if not self.is_certain:
            self._check(own.array, indices, loc)
        return tap

    def _check(self, array: ir.Array, indices: Sequence[ir.Expr], loc: Loc) -> None:
        for axis, index in enumerate(indices):
            check_index(self.code, array, axis, index, index, loc)

    def _read(self, tap: Tap, loc: Loc) -> ir.Var:
        if not any(tap.offset) and tap.grid in self.sweep.outputs:
            if tap.grid not in self.sweep.overwrites:
                self.sweep.taps[tap] = self._name(tap)
            return self.sweep.outputs[tap.grid]
        lengths = (self.code.sub(stop, start) for start, stop in self.sweep.box)
        is_beside = any(by and length == const(1) for by, length in zip(tap.offset, lengths, strict=True))
        if tap.offset < (0,) * self.step.rank and not is_beside:
            self.behind.setdefault(tap.grid, loc)
        return self.sweep.taps.setdefault(tap, self._name(tap))

    def _name(self, tap: Tap) -> ir.Var:
        array = self.step.grids[tap.grid].array
        place = "_".join(f"m{-by}" if by < 0 else f"p{by}" if by else "0" for by in tap.offset)
        return self.words.variable(tap, f"{array.name}_{place}", array.element)

    def _constant(self, load: ir.Load) -> ir.Var:
        variable = self.words.variable(load, f"{load.array.name}_value", load.type)
        self.step.constants[variable] = load
        if self.is_certain:
            self.sweep.needs.append(load)
        else:
            self._check(load.array, load.indices, load.loc)
        return variable

    def _store(self, store: ir.Store) -> ir.Stmt:
        name = store.array.name
        own = self._grid(store.array, store.indices, self.step.position)
        if own is None:
            why = f"the last indices of `{name}` are not the sweep's counters, in order, plus constants"
            raise Refusal(why, store.loc, notable=False)
        if all(self._offset(own, grid) is None for grid in self.step.grids):
            self._add_grid(own, store.loc)
        tap = self._accessed(own, store.indices, store.loc)
        if any(tap.offset):
            why = f"`{name}` is written at another offset than the sweep's first store"
            raise Refusal(why, store.loc, "Write it in a sweep of its own.", notable=False)
        self.writes.setdefault(tap.grid, store.loc)
        self.sweep.overwrites.add(tap.grid)
        output = self.words.variable(("output", tap.grid), f"{name}_new", store.array.element)
        return ir.Assign(self.sweep.outputs.setdefault(tap.grid, output), store.value, store.loc)

    def check_aliases(self) -> None:
        grids, written = self.step.grids, self.step.written
        for number in written:
            for other, grid in enumerate(grids):
                is_rival = other != number and grid.array == grids[number].array
                if is_rival and not _are_apart(grid, grids[number]):
                    why = (
                        f"`{grid.array.name}` is written in one place and used in another, at no small offset"
                    )
                    notes = [("the other access", self.sites[number])]
                    raise Refusal(why, self.sites[other], "Use a separate array.", notes, notable=False)


def _elements(body: ir.Body) -> Iterator[tuple[ir.Array, tuple[ir.Expr, ...]]]:
    yield from ((s.array, s.indices) for s in statements(body) if isinstance(s, ir.Store))
    for statement in statements(body):
        yield from ((load.array, load.indices) for load in loads(*expressions(statement)))


def _are_apart(a: Grid, b: Grid) -> bool:
    gaps = (Affine.of(one) - Affine.of(other) for one, other in zip(a.fixed, b.fixed, strict=True))
    return any(gap.constant and not gap.terms for gap in gaps)


def _check_shared_loops(step: Step, nests: Sequence[Nest]) -> None:
    """Sweeps that take turns in one loop may run one after the other only if its iterations stay apart."""
    for d in range(step.rank):
        for loop in dict.fromkeys(nest.loops[d] for nest in nests):
            sweeps = [sweep for sweep, nest in zip(step.sweeps, nests, strict=True) if loop in nest.loops]
            written = {grid for sweep in sweeps for grid in sweep.outputs}
            crosses = any(tap.offset[d] and tap.grid in written for sweep in sweeps for tap in sweep.taps)
            if len(sweeps) > 1 and (crosses or len({sweep.box[d] for sweep in sweeps}) > 1):
                why = "the sweeps in this loop pass values from one of its iterations to another"
                raise Refusal(why, loop.loc, "Give each sweep loops of its own.")
