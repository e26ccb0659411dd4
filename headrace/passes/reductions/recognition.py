"""The reductions that a loop carries, and the loop with one of them taken out."""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from headrace.errors import Loc
from headrace.ir import nodes as ir
from headrace.ir.build import TRUE
from headrace.ir.liveness import exposed, live_after
from headrace.ir.walk import (
    assigned,
    expressions,
    statements,
    targets,
    variables,
)
from headrace.passes.editing import Scope
from headrace.passes.reductions.algebra import Algebra, Selection, Values, Writer
from headrace.passes.reductions.matching import algebras, contribution
from headrace.passes.reductions.tracing import NotAReduction, Trace, spell
from headrace.passes.renaming import renamed

Fresh = Callable[[str], str]


@dataclass(frozen=True)
class Reduction:
    """Variables that each iteration only folds something into, in inner loops and under conditions too.

    Nothing else that becomes hardware reads their running values, and any `Break` comes before the updates.
    """

    variables: tuple[ir.Var, ...]  # one; a complex pair; or an extreme, then what is set along with it
    algebra: Algebra
    is_conditional: bool
    is_watched: bool  # a check or a print needs the running values, so the iterations must stay in order
    loc: Loc  # of an update

    @property
    def is_exact(self) -> bool:
        """Whether regrouping keeps every bit. Otherwise it needs `reassociate`."""
        return self.algebra.is_exact


class Separated(NamedTuple):
    before: ir.Body  # goes before the loop
    loop: ir.Loop  # no longer touches the variables; `remove_dead_code` drops what is left of their updates
    partial: Values  # constants and variables


def reductions(function: ir.Function, loop: ir.Loop) -> list[Reduction]:
    cyclic = feeds_itself(loop)
    later = read_later(function, loop) if cyclic else frozenset()
    state = [variable for variable in _written(loop) if variable in exposed(loop) or variable in later]
    found: list[Reduction] = []
    for seed, reach in cyclic.items():
        group = (seed, *(variable for variable in state if variable in reach and variable != seed))
        if not any(seed in other.variables for other in found) and (reduction := _recognise(loop, group)):
            found.append(reduction)
    return found


def feeds_itself(loop: ir.Loop) -> dict[ir.Var, set[ir.Var]]:
    """The variables that may depend on their own earlier values, each with all that it may affect."""
    carried = [variable for variable in _written(loop) if variable in exposed(loop)]
    affects = _influence(loop.body) if carried else {}
    return {seed: reach for seed in carried if seed in (reach := _reach(affects, seed))}


def separate(loop: ir.Loop, reduction: Reduction, scope: Scope) -> Separated:
    """At the end of each iteration, `partial` is that iteration's contribution."""
    return _separate(loop, reduction.variables, reduction.algebra, scope.names.fresh)


def writer(fresh: Fresh, stem: str, loc: Loc, code: list[ir.Stmt]) -> Writer:
    """For an algebra's methods. It appends to `code`."""

    def name(value: ir.Expr) -> ir.Expr:
        if isinstance(value, ir.Const | ir.Var):
            return value
        variable = ir.Var(fresh(stem), value.type)
        code.append(ir.Assign(variable, value, loc))
        return variable

    return Writer(name, loc)


def assign_all(targets: Sequence[ir.Var], values: Values, loc: Loc) -> list[ir.Stmt]:
    """In turn, so no value may read an earlier target."""
    return [ir.Assign(t, value, loc) for t, value in zip(targets, values, strict=True) if t != value]


def read_later(function: ir.Function, loop: ir.Loop) -> frozenset[ir.Var]:
    """`loop` may be a rewritten one, with the counter of one of the function's own."""
    same = (live for other, live in live_after(function).items() if other.counter == loop.counter)
    return next(same, frozenset(assigned(loop.body)))


def _written(loop: ir.Loop) -> list[ir.Var]:
    return list(dict.fromkeys(target for statement in statements(loop.body) for target in targets(statement)))


def _influence(body: ir.Body) -> dict[ir.Var, set[ir.Var]]:
    affects: dict[ir.Var, set[ir.Var]] = defaultdict(set)
    for statement in statements(body):
        if read := variables(*expressions(statement)):
            changed = assigned([statement])
            for variable in read:
                affects[variable] |= changed
    return affects


def _reach(affects: dict[ir.Var, set[ir.Var]], seed: ir.Var) -> set[ir.Var]:
    found: set[ir.Var] = set()
    pending = [seed]
    while pending:
        new = affects[pending.pop()] - found
        found |= new
        pending += new
    return found


def _recognise(loop: ir.Loop, group: tuple[ir.Var, ...]) -> Reduction | None:
    numbers = itertools.count()
    updates = [s for s in statements(loop.body) if group[0] in targets(s)]
    for algebra in algebras(group):
        trace = _NestTrace(loop, group, algebra, lambda stem: f"?{next(numbers)}")
        try:
            trace.body(loop.body)
            partial = contribution(trace, group, algebra)
        except (NotAReduction, RecursionError):
            continue
        if isinstance(algebra, Selection) and partial[0] == partial[1]:
            return None  # nothing is compared
        is_conditional = any(update not in loop.body for update in updates)
        return Reduction(group, algebra, is_conditional, trace.is_watched, updates[0].loc)
    return None


class _NestTrace(Trace):
    """An inner loop may carry the same reduction. It then accumulates apart, and counts as one update."""

    def __init__(self, loop: ir.Loop, group: tuple[ir.Var, ...], algebra: Algebra, fresh: Fresh) -> None:
        super().__init__(loop, group, fresh)
        self.group, self.algebra = group, algebra

    def loop(self, loop: ir.Loop, out: list[ir.Stmt]) -> None:
        if not self.touches(loop):
            return super().loop(loop, out)
        inherited = exposed(loop).intersection(self.values).difference(self.group)
        inner = _separate(loop, self.group, self.algebra, self.fresh)
        if inherited or inner.before:
            raise NotAReduction
        inner = _accumulated(inner, self.group, self.algebra, self.fresh)
        out += [*inner.before, inner.loop]
        self.forget(loop)
        if self.path != TRUE:
            self.taken += [value for value in inner.partial if isinstance(value, ir.Var)]
        values = self.algebra.apply(tuple(self.values[v] for v in self.group), inner.partial, self.writer)
        return self.values.update(zip(self.group, values, strict=True))


def _separate(loop: ir.Loop, group: tuple[ir.Var, ...], algebra: Algebra, fresh: Fresh) -> Separated:
    trace = _NestTrace(loop, group, algebra, fresh)
    body = trace.body(loop.body)
    code, partial = spell(trace, contribution(trace, group, algebra), f"{group[0].name}_term", trace.loc)
    # The old updates stay, on other variables, for any check that watches them.
    shadows = {variable: ir.Var(fresh(f"{variable.name}_so_far"), variable.type) for variable in group}

    before = assign_all(list(shadows.values()), group, loop.loc) if trace.is_watched else []
    loop = replace(loop, body=renamed((*trace.clearing(), *body, *code), shadows))
    return Separated(tuple(before), loop, tuple(partial))


def _accumulated(each: Separated, group: tuple[ir.Var, ...], algebra: Algebra, fresh: Fresh) -> Separated:
    stem, loc = f"{group[0].name}_part", each.loop.loc
    # What every iteration leaves empty needs no variable.
    totals = tuple(
        empty if part == empty else ir.Var(fresh(stem), part.type)
        for part, empty in zip(each.partial, algebra.empty, strict=True)
    )
    code: list[ir.Stmt] = []
    merged = algebra.merge(totals, each.partial, writer(fresh, stem, loc, code))
    before = list(each.before)
    for total, empty, value in zip(totals, algebra.empty, merged, strict=True):
        if isinstance(total, ir.Var):
            before.append(ir.Assign(total, empty, loc))
            code.append(ir.Assign(total, value, loc))
    return Separated(tuple(before), replace(each.loop, body=(*each.loop.body, *code)), totals)
