"""Builds the counting program, whose results are the totals of each kind of operation."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import Any, TypeVar

from headrace.errors import Loc
from headrace.ir import nodes as ir
from headrace.ir.build import const, op
from headrace.ir.types import I64
from headrace.ir.walk import bodies, breaks, expressions, statements
from headrace.passes.counting.arithmetic import Kind, Tally, tally
from headrace.passes.counting.flow import Flow, Node, fields, reads
from headrace.passes.counting.folding import Folder
from headrace.passes.editing import Scope

_T = TypeVar("_T")
_PLAIN = ir.Hints(pipeline=False)


class Counting:
    """`unknown` names arguments whose contents are not to be had. Both sides of what they decide count."""

    def __init__(self, source: ir.Program, unknown: Collection[str], *, keeps_all: bool = False) -> None:
        flow, top = Flow(source), source.top
        self.source = source
        hidden = (node for each in top.parameters if each.name in unknown for node in fields(top, each))
        self._swayed = flow.swayed_by(hidden)
        self.tallies: dict[ir.Stmt, Tally] = {}
        self.is_exact = True
        self.unknown_loop: Loc | None = None  # one that bears on the count, and whose trips are unknown
        self.open_branches: set[ir.Stmt] = set()
        self.kinds: dict[str, dict[Kind, None]] = {}  # of each function and its tasks
        roots: list[Node] = []
        for function in source.functions:
            self.kinds[function.name] = {}
            self.tallies.update((each, tally(flow, function, each)) for each in statements(function.body))
            roots += self._steering(function, function.body)
        self.needed = flow.everything() if keeps_all else flow.needed_by(roots)
        for function in source.functions:
            for each in statements(function.body):
                if isinstance(each, ir.Loop) and each in self.needed:
                    self._check_known(function, each)
        self.built: dict[str, ir.Function] = {}

    def program(self) -> ir.Program:
        for function in self.source.functions:
            if function in self.needed or self.kinds[function.name]:
                self.built[function.name] = _Rewriter(self, function).function()
        return ir.Program(tuple(self.built.values()))

    def is_unknown(self, function: ir.Function, *roots: ir.Expr) -> bool:
        return not self._swayed.isdisjoint(reads(function, *roots))

    def _steering(self, function: ir.Function, body: ir.Body) -> Iterator[Node]:
        """What decides how often the body's arithmetic runs. Nothing, if it has none."""
        kinds = self.kinds[function.name]
        for each in body:
            found = self.tallies[each]
            inner = [node for side in bodies(each) for node in self._steering(function, side)]
            launched = [self.source.by_name[task.function] for task in _tasks(each)]
            counted = [callee for callee in launched if self.kinds[callee.name]]
            for callee in counted:
                kinds.update(self.kinds[callee.name])
            kinds.update(dict.fromkeys(_kinds(found)))
            for condition in found.conditions():
                yield from self._known(function, condition)
            if inner:
                yield from (*inner, *self._control(function, each))
            if found or counted:
                yield function

    def _control(self, function: ir.Function, statement: ir.Stmt) -> Iterator[Node]:
        if isinstance(statement, ir.If) and self.is_unknown(function, statement.condition):
            self.open_branches.add(statement)
        yield from self._known(function, *expressions(statement))
        if isinstance(statement, ir.Loop):
            self._check_known(function, statement)
            yield from (leaving for leaving, _ in _exits(statement.body, ()))

    def _check_known(self, function: ir.Function, loop: ir.Loop) -> None:
        conditions = (each for _, around in _exits(loop.body, ()) for each in around)
        if self.is_unknown(function, *expressions(loop), *conditions):
            self.unknown_loop = loop.loc

    def _known(self, function: ir.Function, *roots: ir.Expr) -> list[Node]:
        if self.is_unknown(function, *roots):
            self.is_exact = False
            return []
        return reads(function, *roots)


class _Rewriter:
    def __init__(self, counting: Counting, function: ir.Function) -> None:
        self._counting, self._function, self._needed = counting, function, counting.needed
        self._scope = Scope(function)
        self._totals = {kind: self._fresh() for kind in counting.kinds[function.name]}
        tasks = ir.Program(tuple(counting.built.values()))
        self._folder = Folder(tasks, self._scope, tuple(self._totals.values()))

    def function(self) -> ir.Function:
        old = self._function
        parameters = tuple(map(self._narrowed, self._kept(old, old.parameters, old.parameters)))
        results = (*self._kept(old, old.results, old.results), *self._totals.values())
        return replace(old, parameters=parameters, results=results, body=self._body(old.body))

    def _body(self, body: ir.Body) -> ir.Body:
        return tuple(
            new
            for each in body
            for new in (*self._count(self._counting.tallies[each], each.loc), *self._statement(each))
        )

    def _statement(self, old: ir.Stmt) -> ir.Body:
        match old:
            case ir.If():
                then, otherwise = self._body(old.then), self._body(old.otherwise)
                if old in self._counting.open_branches and not breaks((*then, *otherwise)):
                    return (*then, *otherwise)
                return (replace(old, then=then, otherwise=otherwise),) if then or otherwise else ()
            case ir.Loop():
                body = self._body(old.body)
                return self._folder.fold(replace(old, body=body, hints=_PLAIN)) if body else ()
            case ir.Region():
                return self._region(old)
        if old not in self._needed or isinstance(old, ir.Check | ir.Print):
            return ()
        match old:
            case ir.Put():
                values = self._fields(old.stream, old.values)
                return (replace(old, stream=self._narrowed(old.stream), values=values),)
            case ir.Get():
                parts = self._fields(old.stream, old.targets)
                return (replace(old, stream=self._narrowed(old.stream), targets=parts),)
            case ir.Probe():
                return (replace(old, stream=self._narrowed(old.stream)),)
        return (old,)

    def _count(self, found: Tally, loc: Loc) -> ir.Body:
        result: list[ir.Stmt] = [self._add(kind, const(count), loc) for kind, count in found.always.items()]
        for condition, *sides in found.choices:
            then, otherwise = (self._count(side, loc) for side in sides)
            is_open = self._counting.is_unknown(self._function, condition)
            result += (*then, *otherwise) if is_open else (ir.If(condition, then, otherwise, loc),)
        return tuple(result)

    def _region(self, region: ir.Region) -> ir.Body:
        tasks, sums = [], list[ir.Stmt]()
        for task in (each for each in region.tasks if each.function in self._counting.built):
            callee = self._counting.source.by_name[task.function]
            counts = {kind: self._fresh() for kind in self._counting.kinds[task.function]}
            arguments = tuple(map(self._narrowed, self._kept(callee, callee.parameters, task.arguments)))
            results = (*self._kept(callee, callee.results, task.results), *counts.values())
            tasks.append(replace(task, arguments=arguments, results=results, die=None))
            sums += (self._add(kind, count, region.loc) for kind, count in counts.items())
        streams = tuple(map(self._narrowed, self._kept(self._function, region.streams, region.streams)))
        return (replace(region, tasks=tuple(tasks), streams=streams), *sums) if tasks else ()

    def _kept(self, function: ir.Function, keys: Sequence[ir.Symbol], items: Sequence[_T]) -> list[_T]:
        return [item for key, item in zip(keys, items, strict=True) if (function, key.name) in self._needed]

    def _fields(self, stream: ir.Stream, items: Sequence[_T]) -> tuple[_T, ...]:
        nodes = fields(self._function, stream)
        return tuple(item for node, item in zip(nodes, items, strict=True) if node in self._needed)

    def _narrowed(self, symbol: Any) -> Any:
        if isinstance(symbol, ir.Stream):
            return replace(symbol, token=self._fields(symbol, symbol.token), storage=None)
        return symbol

    def _add(self, kind: Kind, count: ir.Expr, loc: Loc) -> ir.Stmt:
        return ir.Assign(self._totals[kind], op("add", self._totals[kind], count, loc=loc), loc)

    def _fresh(self) -> ir.Var:
        return ir.Var(self._scope.names.fresh("count"), I64)


def _tasks(statement: ir.Stmt) -> tuple[ir.Task, ...]:
    return statement.tasks if isinstance(statement, ir.Region) else ()


def _kinds(found: Tally) -> Iterator[Kind]:
    yield from found.always
    for _, then, otherwise in found.choices:
        yield from (*_kinds(then), *_kinds(otherwise))


def _exits(body: ir.Body, conditions: tuple[ir.Expr, ...]) -> Iterator[tuple[ir.Stmt, tuple[ir.Expr, ...]]]:
    """The breaks of the loop with this body, each with the conditions round it."""
    for each in body:
        if isinstance(each, ir.Break):
            yield each, conditions
        elif isinstance(each, ir.If):
            yield from _exits(each.then + each.otherwise, (*conditions, each.condition))
