"""Finds the accesses that a task of their own can make, ahead of the computation or behind it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Set
from dataclasses import dataclass, replace
from itertools import takewhile
from typing import Literal

from headrace.ir import nodes as ir
from headrace.ir.affine import Affine
from headrace.ir.build import TRUE
from headrace.ir.types import Scalar
from headrace.ir.walk import assigned, statements, substitute, variables
from headrace.passes.code import Code
from headrace.passes.faults import is_steady
from headrace.passes.indices import gap, stride
from headrace.passes.rows.normal_form import access_of, is_regular, stays

Order = Literal["shared", "across", "along"]
"""One value serves all the rows; each step visits them one by one; or a row's steps are adjacent."""


@dataclass(frozen=True, eq=False)
class Site:
    statement: ir.Stmt
    target: ir.Array | ir.Stream
    value: ir.Expr  # the variable that a read sets, or what a write gives
    loop: ir.Loop | None  # the inner loop of which each step makes it
    guard: ir.Expr  # steady, and true in a loop
    order: Order
    is_backward: bool = False  # whether its addresses fall from step to step
    edge: Site | None = None  # the access before the loop that travels as a step of it

    @property
    def is_write(self) -> bool:
        return isinstance(self.statement, ir.Store | ir.Put)

    @property
    def element(self) -> Scalar:
        return self.value.type

    def made(self, counters: dict[ir.Var, ir.Expr], value: ir.Var, code: Code) -> ir.Body:
        """The access at these counters, to or from `value`."""
        old, access = self.statement, access_of(self.statement)
        new: ir.Stmt
        if access is None:
            assert isinstance(old, ir.Put | ir.Get)
            new = replace(old, values=(value,)) if isinstance(old, ir.Put) else replace(old, targets=(value,))
        else:
            indices = tuple(substitute(index, counters) for index in access.indices)
            if isinstance(access, ir.Store):
                new = replace(access, indices=indices, value=value)
            else:
                new = ir.Assign(value, replace(access, indices=indices), old.loc)
        return code.when(substitute(self.guard, counters), [new])


def find_sites(outer: ir.Loop, arrays: Set[ir.Array], streams: Set[ir.Stream], code: Code) -> list[Site]:
    """No load of `arrays` sees a store of the loop. Each of `streams` is used in one statement."""
    changing = assigned(outer.body)
    found: list[Site] = []
    for owner in outer.body:
        if isinstance(owner, ir.Loop) and is_regular(owner, changing):
            if outer.counter not in variables(owner.start, owner.stop or owner.start):
                inside = changing - {owner.counter}
                found += filter(None, (_site(s, outer, owner, TRUE, inside) for s in owner.body))
        elif not stays(owner):
            guarded = with_guards(owner, TRUE, changing, code)
            found += filter(None, (_site(s, outer, None, guard, changing) for s, guard in guarded))
    found = [site for site in found if site.target in arrays or (site.target in streams and site.loop)]
    unmoved = _unmovable_writes(outer, found)
    return [site for site in found if not (site.is_write and site.target in unmoved)]


def with_guards(
    statement: ir.Stmt, guard: ir.Expr, changing: Set[ir.Var], code: Code
) -> Iterator[tuple[ir.Stmt, ir.Expr]]:
    """The statements under its steady conditions, each with all of them."""
    if isinstance(statement, ir.If) and is_steady(statement.condition, changing):
        holds = statement.condition
        for condition, side in ((holds, statement.then), (code.op("not", holds), statement.otherwise)):
            for inner in side:
                yield from with_guards(inner, code.all(guard, condition), changing, code)
    else:
        yield statement, guard


def _site(
    statement: ir.Stmt, outer: ir.Loop, loop: ir.Loop | None, guard: ir.Expr, changing: Set[ir.Var]
) -> Site | None:
    if isinstance(statement, ir.Put | ir.Get):
        part, *others = statement.values if isinstance(statement, ir.Put) else statement.targets
        is_scalar = not (others or statement.ok or isinstance(part, ir.Array))
        if is_scalar and not isinstance(part, ir.Array):
            return Site(statement, statement.stream, part, loop, guard, "along")
    access = access_of(statement)
    if access is None or not all(is_steady(index, changing) for index in access.indices):
        return None
    assert isinstance(statement, ir.Assign | ir.Store)
    value = statement.target if isinstance(statement, ir.Assign) else statement.value
    if isinstance(access, ir.Load) and outer.counter not in variables(guard, *access.indices):
        return Site(statement, access.array, value, loop, guard, "shared")
    step = (stride(access.indices, loop.counter) or 0) * loop.step if loop else 0
    return Site(
        statement, access.array, value, loop, guard, "along" if abs(step) == 1 else "across", step == -1
    )


def _unmovable_writes(outer: ir.Loop, sites: list[Site]) -> set[ir.Array | ir.Stream]:
    """One task makes all the stores to an array, and it can follow only one loop."""
    moved = {site.statement for site in sites}
    stores = (s for s in statements(outer.body) if isinstance(s, ir.Store) and s not in moved)
    sweeps = Counter(site.target for site in sites if site.is_write and site.loop)
    return {store.array for store in stores} | {target for target, count in sweeps.items() if count > 1}


def with_edges_joined(sites: list[Site], body: ir.Body) -> list[Site]:
    """Lets an element such as `a[r, 0]` travel with the sweep from `a[r, 1]` that follows it."""
    result = list(sites)
    for sweep in sites:
        if not (sweep.loop and sweep.order == "along" and (access := access_of(sweep.statement))):
            continue
        before = takewhile(lambda s: not stays(s), reversed(body[: body.index(sweep.loop)]))
        near = set(statements(before))
        earlier = {sweep.loop.counter: Affine.of(sweep.loop.start) - Affine({}, sweep.loop.step)}
        for edge in (site for site in result if site.statement in near and site.order == "across"):
            other = access_of(edge.statement)
            is_last = not any(_follows(site, edge, sites) for site in sites if site.statement in near)
            if other and (edge.target, edge.is_write) == (sweep.target, sweep.is_write) and is_last:
                pairs = zip(access.indices, other.indices, strict=True)
                if all(gap(Affine.of(index, earlier), first) == 0 for index, first in pairs):
                    result[result.index(sweep)] = replace(sweep, edge=replace(edge, order="along"))
                    result.remove(edge)
                    break
    return result


def _follows(site: Site, edge: Site, sites: list[Site]) -> bool:
    """Whether it is a later store to the same array, which the edge must not pass."""
    return (
        site.is_write
        and edge.is_write
        and site.target == edge.target
        and sites.index(site) > sites.index(edge)
    )
