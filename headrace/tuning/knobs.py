"""What a search may turn: an annotation, on one loop or on several that are alike."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Iterator
from dataclasses import dataclass, field

from headrace.frontend.schedules.schedule import Schedule
from headrace.frontend.translation import Translation
from headrace.hardware.target import Target
from headrace.hardware.units import units_for
from headrace.ir import nodes as ir
from headrace.ir.build import constant_range
from headrace.ir.walk import bodies, breaks, statements, variables
from headrace.passes.interleave.recurrences import THROUGH_RAM, recurrence

_SHORT = 64  # iterations of a loop that may be written out
_POWERS = (2, 4, 8, 16, 32, 64, 128, 256)
_LADDERS = {
    "vectorize": _POWERS,
    "interleave": (8, 12, 16, 24, 28, 32, 48, 64, 128),
    "replicate": tuple(range(2, 65)),
    "chain": tuple(range(2, 513)),
    "unroll": _POWERS[:6],
    "ii": (1, 2, 4, 8, 16),
}


@dataclass(frozen=True)
class Knob:
    annotation: str
    loops: tuple[str, ...]
    first: int  # the value to try first
    hope: float  # the gain that it may bring
    beside: tuple[tuple[str, int], ...] = ()  # an annotation without which it is no use
    nested: tuple[str, ...] = ()  # the loops inside these, and round them

    @property
    def ladder(self) -> tuple[int, ...]:
        return _LADDERS[self.annotation]

    @property
    def adds_lanes(self) -> bool:
        """Whether both the hardware and its rate grow with it."""
        return self.annotation not in ("interleave", "ii")

    @property
    def lifts_the_roof(self) -> bool:
        """Whether it can pass the bandwidth of the banks in use, by using more or by moving less."""
        return self.annotation in ("replicate", "chain")

    def is_part_of(self, other: Knob) -> bool:
        return self.annotation == other.annotation and set(self.loops) < set(other.loops)

    def clashes(self, schedule: Schedule) -> bool:
        """With an annotation of its nest that does the same, or that the passes refuse beside it."""
        own = {name for loop in self.loops for name in schedule.loops.get(loop, ())}
        near = {name for loop in self.nested for name in schedule.loops.get(loop, ())}
        kinds = {self.annotation, *(name for name, _ in self.beside)}
        every = kinds | own | near
        is_chain_spoilt = "chain" in every and bool(every - {"chain", "vectorize"})
        return (
            is_chain_spoilt or self.annotation in near - {"unroll"} or {"unroll", "vectorize"} <= kinds | own
        )

    def value(self, schedule: Schedule) -> int | None:
        """0 if it is off, and None if its loops differ."""
        values = {schedule.loops.get(loop, {}).get(self.annotation, 0) for loop in self.loops}
        return values.pop() if len(values) == 1 else None

    def at_most(self, value: float) -> int:
        return max((rung for rung in self.ladder if rung <= value), default=0)

    def above(self, value: int) -> int:
        return next((rung for rung in self.ladder if rung > value), self.ladder[-1])

    def turned(self, schedule: Schedule, value: int) -> Schedule:
        for annotation, wanted in self.beside if value else ():
            lacking = [loop for loop in self.loops if annotation not in schedule.loops.get(loop, {})]
            schedule = schedule.annotated(lacking, annotation, wanted)
        return schedule.annotated(self.loops, self.annotation, value or None)


def lanes_of(schedule: Schedule) -> int:
    """About how many copies of a loop's body it asks for."""
    kinds = ("vectorize", "replicate", "chain", "unroll")
    return math.prod(
        max((schedule.factor(loop, kind) for loop in schedule.loops), default=1) for kind in kinds
    )


@dataclass(eq=False)
class _Loop:
    name: str | None  # None if no schedule can annotate it
    loop: ir.Loop
    inner: list[_Loop] = field(default_factory=list)

    @property
    def is_short(self) -> bool:
        values = constant_range(self.loop)
        return values is not None and len(values) <= _SHORT and all(each.is_short for each in self.inner)

    @property
    def is_innermost(self) -> bool:
        """But for loops that would be written out, if it is no short one itself."""
        return not self.inner or (not self.is_short and all(each.is_short for each in self.inner))

    def family(self) -> Iterator[_Loop]:
        yield self
        for each in self.inner:
            yield from each.family()


def knobs_of(translation: Translation, target: Target, schedule: Schedule, saves_area: bool) -> list[Knob]:
    """An annotation that the source itself has is left as it is."""
    nests = [
        nest for function in translation.program.functions for nest in _nests(function.body, translation)
    ]
    lanes = _word_lanes(translation.program.top)
    found: dict[tuple[str, tuple[str, ...]], Knob] = {}
    for knob in _knobs(nests, target, lanes, saves_area):
        loops = [each for nest in nests for each in nest.family() if each.name in knob.loops]
        is_free = all(
            getattr(each.loop.hints, knob.annotation) == getattr(ir.Hints(), knob.annotation)
            or knob.annotation in schedule.loops.get(each.name or "", {})
            for each in loops
        )
        if loops and is_free:
            around = (
                each for nest in nests for each in nest.family() if any(one in each.family() for one in loops)
            )
            nested = {each.name for each in (*around, *(inner for one in loops for inner in one.family()))}
            names = tuple(sorted(name for name in nested if name and name not in knob.loops))
            found.setdefault((knob.annotation, knob.loops), dataclasses.replace(knob, nested=names))
    return list(found.values())


def _knobs(nests: list[_Loop], target: Target, lanes: int, saves_area: bool) -> Iterator[Knob]:
    every = [each for nest in nests for each in nest.family()]
    for group, weight in _groups([_innermost(nest) for nest in nests]):
        yield Knob("vectorize", group, lanes, weight * lanes)
        if saves_area:
            yield Knob("ii", group, 2, 1)
    outermost = [[nest] for nest in nests]
    next_inside = [[each for each in nest.inner if each.inner] for nest in nests]
    for group, weight in (*_groups(outermost), *_groups(next_inside)):
        yield Knob("replicate", group, 4, weight * 4)
    for each in every:
        names = _names([each])
        if each.inner and not _indexes(each.loop):
            yield Knob("chain", names, 8, 10)
        if any(inner.is_innermost for inner in each.inner):
            turns = _turns(each, target)
            yield Knob("interleave", names, turns, 3)
            yield Knob("vectorize", names, lanes, lanes / 2, beside=(("interleave", turns),))
            yield Knob("unroll", names, 2, 1.5)
        if each.inner and all(inner.is_short for inner in each.inner):
            yield Knob("ii", names, 1, 4)
        if not each.inner:
            yield Knob("unroll", names, 4, 1.5)


def _turns(outer: _Loop, target: Target) -> int:
    """Enough to hide the longest recurrence of its inner loops."""
    stages = max(recurrence(each.loop, units_for(target), set()) for each in outer.inner) + THROUGH_RAM
    return next((rung for rung in _LADDERS["interleave"] if rung >= stages), _LADDERS["interleave"][-1])


def _groups(by_nest: list[list[_Loop]]) -> Iterator[tuple[tuple[str, ...], float]]:
    """All these loops, those of each nest, and each alone, with the share of the whole gain to hope for."""
    yield _names([each for loops in by_nest for each in loops]), 1.0
    yield from ((_names(loops), 0.5) for loops in by_nest)
    yield from ((_names([each]), 0.4) for loops in by_nest for each in loops)


def _names(loops: list[_Loop]) -> tuple[str, ...]:
    counted = (each for each in loops if each.loop.stop is not None and not breaks(each.loop.body))
    return tuple(dict.fromkeys(each.name for each in counted if each.name))


def _innermost(loop: _Loop) -> list[_Loop]:
    return [loop] if loop.is_innermost else [found for each in loop.inner for found in _innermost(each)]


def _nests(body: ir.Body, translation: Translation) -> list[_Loop]:
    found = []
    for statement in body:
        inner = [nest for part in bodies(statement) for nest in _nests(part, translation)]
        if isinstance(statement, ir.Loop) and statement.hints.unroll != "full":
            loc = statement.loc
            site = translation.loops.get((loc.file, loc.line, loc.column))
            inner = [_Loop(site.name if site else None, statement, inner)]
        found += inner
    return found


def _indexes(loop: ir.Loop) -> bool:
    """Whether its counter is an index of a store, as that of a loop over time steps is not."""
    stores = (each for each in statements(loop.body) if isinstance(each, ir.Store))
    return any(loop.counter in variables(*store.indices) for store in stores)


def _word_lanes(top: ir.Function) -> int:
    """How many of the widest elements a 512-bit word holds, up to 16."""
    widest = max((each.element.bytes for each in top.parameters if isinstance(each, ir.Array)), default=4)
    return min(max(64 // widest, 2), 16)
