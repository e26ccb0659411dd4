"""Keeps in variables the elements that a loop meets again, so that it reads each one once.

for i: y[i] = a * y[i - 1] + x[i]   becomes   t = y[start - 1]; for i: t = a * t + x[i]; y[i] = t
"""

from __future__ import annotations

from collections.abc import Set
from dataclasses import replace

from headrace.ir import nodes as ir
from headrace.ir.affine import Affine
from headrace.ir.build import trip_count
from headrace.ir.walk import statements, substitute
from headrace.passes.code import Code
from headrace.passes.faults import index_check, is_steady
from headrace.passes.indices import gap, stride
from headrace.passes.outlining import substituted
from headrace.passes.rows.normal_form import Access, access_of, accesses

MAX_WINDOW = 32


def with_windows(
    loop: ir.Loop, array: ir.Array, changing: Set[ir.Var], code: Code, *, between_loads: bool = True
) -> ir.Body:
    """The loop, after its first loads. It runs to its end, and the array's accesses in it are apart.

    `changing` holds the variables that the body assigns.
    """
    stores = [s for s, access in accesses(loop.body, array) if isinstance(access, ir.Store)]
    window = _Windows(loop, array, changing, code)
    if len(stores) == 1 and stores[0] in loop.body:
        window.follow(stores[0])
    if between_loads and window.sees_no_stores():
        window.hoist()
        while leader := window.next_leader():
            window.follow(leader)
    return *window.before, window.loop


def lag(leader: Access, follower: Access, loop: ir.Loop) -> int | None:
    """How many iterations ago the leader met the follower's element, where that is constant."""
    step = (stride(leader.indices, loop.counter) or 0) * loop.step
    gaps = [gap(a, b) for a, b in zip(leader.indices, follower.indices, strict=True)]
    if abs(step) != 1 or gaps[-1] is None or any(each != 0 for each in gaps[:-1]):
        return None
    return gaps[-1] * step


def runs_ahead(loop: ir.Loop, load: ir.Stmt, store: ir.Store, changing: Set[ir.Var]) -> bool:
    """Whether the load, in this loop, never sees what the store has written in it."""
    access = access_of(load)
    assert access
    if not all(is_steady(index, changing) for index in (*access.indices, *store.indices)):
        return False
    rows = zip(access.indices[:-1], store.indices[:-1], strict=True)
    if any(gap(a, b) and is_steady(a, {loop.counter, *changing}) for a, b in rows):
        return True
    behind = lag(store, access, loop)
    if behind == 0:
        inner = list(statements(loop.body))
        repeats = any(isinstance(s, ir.Loop) and store in statements(s.body) for s in inner)
        return inner.index(load) < inner.index(store) and not repeats
    return behind is not None and behind < 0


class _Windows:
    def __init__(self, loop: ir.Loop, array: ir.Array, changing: Set[ir.Var], code: Code) -> None:
        self.loop, self.array, self.changing, self.code = loop, array, changing, code
        self.before: list[ir.Stmt] = []
        self.leaders: set[ir.Stmt] = set()
        self.runs = code.op("gt", trip_count(loop), 0)

    def _loads(self) -> list[tuple[ir.Assign, ir.Load]]:
        return [
            (statement, load)
            for statement, load in accesses(self.loop.body, self.array)
            if isinstance(statement, ir.Assign) and isinstance(load, ir.Load) and self._is_plain(load)
        ]

    def _is_plain(self, access: Access) -> bool:
        return all(is_steady(index, self.changing) for index in access.indices)

    def sees_no_stores(self) -> bool:
        found = list(accesses(self.loop.body, self.array))
        return all(
            runs_ahead(self.loop, statement, store, self.changing)
            for statement, load in found
            if isinstance(load, ir.Load)
            for _, store in found
            if isinstance(store, ir.Store)
        )

    def hoist(self) -> None:
        """A load that every iteration repeats is done once."""
        for statement, load in self._loads():
            if statement in self.loop.body and stride(load.indices, self.loop.counter) == 0:
                self.before += self.code.when(self.runs, [statement])
                self.loop = replace(self.loop, body=substituted(self.loop.body, {statement: ()}))

    def next_leader(self) -> ir.Stmt | None:
        """An unconditional load that is ahead of the others of its row."""
        sure = [pair for pair in self._loads() if pair[0] in self.loop.body and pair[0] not in self.leaders]
        for statement, load in sure:
            if all((lag(load, other, self.loop) or 0) >= 0 for _, other in sure):
                return statement
        return None

    def follow(self, leader: ir.Stmt) -> None:
        """Serves the loads behind this unconditional access from the values that it has met."""
        self.leaders.add(leader)
        access, code = access_of(leader), self.code
        assert access
        followers = self._followers(leader, access) if self._is_plain(access) else {}
        if not followers:
            return
        newest = leader.target if isinstance(leader, ir.Assign) else access_value(access)
        ages = range(1, max(followers.values()) + 1)
        held = [newest, *(code.var(f"{self.array.name}_back{age}", newest.type) for age in ages)]
        changes: dict[ir.Stmt, ir.Body] = {}
        for statement, age in followers.items():
            assert isinstance(statement.value, ir.Load)
            index, loc = statement.value.indices[-1], statement.value.loc
            check = (index_check(self.array, -1, index, loc),) if age else ()
            changes[statement] = (*check, replace(statement, value=held[age]))
        first = (leader,) if isinstance(leader, ir.Assign) else ()
        changes.update(dict.fromkeys(first, ()))
        shifts = (code.assign(held[age], held[age - 1]) for age in reversed(ages))
        self.loop = replace(self.loop, body=(*first, *substituted(self.loop.body, changes), *shifts))
        for age in reversed(ages):
            self.before += self._first_load(held[age], access, age)

    def _followers(self, leader: ir.Stmt, access: Access) -> dict[ir.Assign, int]:
        order = {statement: position for position, statement in enumerate(statements(self.loop.body))}
        found = {}
        for statement, load in self._loads():
            age = lag(access, load, self.loop)
            if statement in self.leaders or age is None or not 0 <= age <= MAX_WINDOW:
                continue
            if age or isinstance(access, ir.Load) or order[statement] > order[leader]:
                found[statement] = age
        return found

    def _first_load(self, target: ir.Var, access: Access, age: int) -> ir.Body:
        """No iteration may need this element, so it must not fault."""
        loop, code = self.loop, self.code
        earlier = {loop.counter: code.op("sub", loop.start, age * loop.step)}
        last = Affine.of(substitute(access.indices[-1], earlier)).expr(code.loc)
        indices = (*access.indices[:-1], last)
        exists = code.all(self.runs, *map(code.in_range, indices, self.array.extents))
        load = ir.Assign(target, ir.Load(self.array, indices, access.loc), access.loc)
        return code.assign(target, ir.Const(target.type.wrap(0), target.type)), *code.when(exists, [load])


def access_value(store: Access) -> ir.Var:
    """What a store that stands apart writes."""
    assert isinstance(store, ir.Store) and isinstance(store.value, ir.Var)
    return store.value
