"""What several passes need in order to write code."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping
from dataclasses import replace
from functools import cached_property
from typing import TypeVar

from headrace.errors import Loc
from headrace.ir import nodes as ir
from headrace.ir.build import const
from headrace.ir.effects import regions
from headrace.ir.names import Names, mentions, symbols
from headrace.ir.types import I64, Memory, OffChip, OnChip
from headrace.ir.walk import map_expr, rewrite, statements, with_expressions

_S = TypeVar("_S")


class Scope:
    """Makes new variables and statements for one function."""

    def __init__(self, function: ir.Function) -> None:
        self._function = function

    @cached_property
    def names(self) -> Names:
        return Names(symbols(self._function))

    def bind(self, value: ir.Expr, stem: str, loc: Loc, before: list[ir.Stmt]) -> ir.Expr:
        """Something that may be repeated or dropped in place of `value`, once `before` has run."""
        if isinstance(value, ir.Const | ir.Var):
            return value
        variable = ir.Var(self.names.fresh(stem), value.type)
        before.append(ir.Assign(variable, value, loc))
        return variable

    def fill(self, array: ir.Array, value: Callable[[tuple[ir.Expr, ...]], ir.Expr], loc: Loc) -> ir.Stmt:
        """Stores `value(indices)` in each element of an on-chip array, into registers all at once."""
        assert isinstance(array.memory, OnChip)
        registers = {part.dim for part in array.memory.partitions if part.kind == "complete"}
        counters = tuple(ir.Var(self.names.fresh("element"), I64) for _ in array.shape)
        nest: ir.Stmt = ir.Store(array, counters, value(counters), loc)
        for dim in sorted(range(len(counters)), key=lambda dim: (dim not in registers, -dim)):
            hints = ir.Hints(unroll="full" if dim in registers else 1)
            nest = ir.Loop(counters[dim], const(0), array.extents[dim], 1, (nest,), hints, loc)
        return nest

    def copy(self, source: ir.Array, target: ir.Array, loc: Loc) -> ir.Stmt:
        return self.fill(target, lambda indices: ir.Load(source, indices, loc), loc)


def ports(function: ir.Function) -> list[ir.Array]:
    return [p for p in function.parameters if isinstance(p, ir.Array) and isinstance(p.memory, OffChip)]


def off_chip_arrays(loop: ir.Loop) -> list[ir.Array]:
    named = dict.fromkeys(symbol for statement in statements(loop.body) for symbol in mentions(statement))
    return [array for array in named if isinstance(array, ir.Array) and isinstance(array.memory, OffChip)]


def map_regions(function: ir.Function, change: Callable[[ir.Region], ir.Region]) -> ir.Function:
    """The function with `change` applied to each region; the same object if none changes."""
    changed = {region: change(region) for region in regions(function)}
    if all(old is new for old, new in changed.items()):
        return function
    body = rewrite(function.body, lambda s: [changed[s] if isinstance(s, ir.Region) else s])
    return replace(function, body=body)


def with_memories(function: ir.Function, memories: Mapping[str, Memory]) -> ir.Function:
    """The function with the named arrays kept in other memories. The tasks that it runs are left alone."""

    def moved(symbol: _S) -> _S:
        if isinstance(symbol, ir.Array) and symbol.name in memories:
            return replace(symbol, memory=memories[symbol.name])
        return symbol

    def load(expr: ir.Expr) -> ir.Expr:
        return replace(expr, array=moved(expr.array)) if isinstance(expr, ir.Load) else expr

    def move(statement: ir.Stmt) -> ir.Body:
        match statement := with_expressions(statement, lambda expr: map_expr(expr, load)):
            case ir.Store() | ir.Declare():
                return (replace(statement, array=moved(statement.array)),)
            case ir.Put():
                return (replace(statement, values=tuple(map(moved, statement.values))),)
            case ir.Get():
                return (replace(statement, targets=tuple(map(moved, statement.targets))),)
            case ir.Region():
                tasks = (
                    replace(task, arguments=tuple(map(moved, task.arguments))) for task in statement.tasks
                )
                return (replace(statement, tasks=tuple(tasks), buffers=tuple(map(moved, statement.buffers))),)
        return (statement,)

    if not memories:
        return function
    return replace(
        function, parameters=tuple(map(moved, function.parameters)), body=rewrite(function.body, move)
    )


class Editor:
    """A program whose functions are being replaced, or varied for some of their callers only."""

    def __init__(self, program: ir.Program) -> None:
        self.functions = dict(program.by_name)
        self._top = program.top.name
        self._names = Names(self.functions)
        self._variants: dict[tuple[str, Hashable], str] = {}
        self._origins = {name: name for name in self.functions}

    def snapshot(self) -> ir.Program:
        """All functions as they stand, in no order, for analyses that look up callees."""
        return ir.Program(tuple(self.functions.values()))

    def add(self, function: ir.Function) -> str:
        """Takes in a new function, and gives the name that it now has."""
        name = self._names.fresh(function.name)
        self.functions[name], self._origins[name] = replace(function, name=name), name
        return name

    def variant(self, name: str, key: Hashable, change: Callable[[ir.Function], ir.Function]) -> str:
        """The name of a changed copy of a function. Callers that give the same `key` share it."""
        if (name, key) not in self._variants:
            function = self.functions[name]
            unshared = replace(function, body=rewrite(function.body, lambda statement: [replace(statement)]))
            new = self._variants[name, key] = self._names.fresh(self._origins[name])
            self._origins[new] = self._origins[name]
            self.functions[new] = replace(change(unshared), name=new)
        return self._variants[name, key]

    def finish(self) -> ir.Program:
        """The functions still in use. A variant takes the name of an original that has gone."""
        used: dict[str, str] = {}
        self._visit(self._top, used)
        heirs = {origin: name for name, origin in reversed(used.items()) if origin not in used}
        renames = {name: origin for origin, name in heirs.items()}
        return ir.Program(tuple(_renamed(self.functions[name], renames) for name in used))

    def _visit(self, name: str, used: dict[str, str]) -> None:
        if name not in used:
            for region in regions(self.functions[name]):
                for task in region.tasks:
                    self._visit(task.function, used)
            used[name] = self._origins[name]


def _renamed(function: ir.Function, renames: dict[str, str]) -> ir.Function:
    def calls(region: ir.Region) -> ir.Region:
        if not any(task.function in renames for task in region.tasks):
            return region
        tasks = (replace(task, function=renames.get(task.function, task.function)) for task in region.tasks)
        return replace(region, tasks=tuple(tasks))

    function = map_regions(function, calls)
    return replace(function, name=renames[function.name]) if function.name in renames else function
