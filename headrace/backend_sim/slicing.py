"""For an estimate: finds the values that steer timing, so that all others can be left out."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterable
from dataclasses import dataclass

from headrace.hardware.schedule import Block, Branch, Design, Launch, Pipeline, Repeat, Step, all_steps
from headrace.ir.graph import buffer_name
from headrace.ir.nodes import (
    Array,
    Assign,
    Body,
    Break,
    Check,
    Const,
    Declare,
    Expr,
    Function,
    Get,
    If,
    Loop,
    Probe,
    Put,
    Region,
    Stmt,
    Store,
    Stream,
    Symbol,
    Task,
)
from headrace.ir.walk import bodies, expressions, loads, statements, variables


@dataclass(frozen=True)
class Cut:
    """What one function leaves out."""

    statements: frozenset[Stmt] = frozenset()
    fields: frozenset[tuple[str, str]] = frozenset()  # of tokens, by stream


class Slice:
    """Walks back from the loops, the conditions round accesses and the bursts, through tasks and streams."""

    def __init__(self, design: Design) -> None:
        self._program = design.program
        self._needs: dict[Hashable, list[Hashable]] = defaultdict(list)
        self._around: dict[Stmt, Stmt] = {}
        roots: list[Hashable] = []
        for function, steps in design.steps.items():
            self._connect(function, function.body, None, None)
            roots += (root for step in all_steps(steps) for root in self._roots(function, step))
            roots += (each for each in statements(function.body) if _polls(each))
        top = self._program.top
        roots += (each for each in top.body if isinstance(each, Check) and _is_on_parameters(each, top))
        self._needed: set[Hashable] = set()
        while roots:
            node = roots.pop()
            if node not in self._needed:
                self._needed.add(node)
                roots += self._needs[node]

    def steers(self, function: Function, symbol: Symbol) -> bool:
        nodes = _nodes(function, symbol)
        return not self._needed.isdisjoint(nodes[1:] or nodes)

    def cut(self, function: Function) -> Cut:
        found = list(statements(function.body))
        streams = {each.stream for each in found if isinstance(each, Put | Get)}
        fields = {(stream.name, field.name) for stream in streams for field in stream.token}
        return Cut(
            frozenset(found) - self._needed,
            frozenset(field for field in fields if (function, *field) not in self._needed),
        )

    def _roots(self, function: Function, step: Step) -> Iterable[Hashable]:
        match step:
            case Repeat():
                yield step.loop
            case Branch():
                yield step.statement
            case Launch():
                yield step.region
            case Pipeline():
                yield from step.loops
        for access in step.accesses if isinstance(step, Block | Pipeline) else ():
            if access.statement in self._around:
                yield self._around[access.statement]
            if access.burst:
                yield from _read_by(function, access.burst.first, access.burst.count)

    def _connect(self, function: Function, body: Body, around: Stmt | None, loop: Loop | None) -> None:
        needs = self._needs
        for statement in body:
            if around:
                self._around[statement] = around
                needs[statement].append(around)
            if not isinstance(statement, Put | Region):
                needs[statement] += _read_by(function, *expressions(statement))
            match statement:
                case Assign() | Probe():
                    needs[function, statement.target.name].append(statement)
                case Store() | Declare():
                    needs[statement] += _read_by(function, *statement.array.extents)
                    needs[function, buffer_name(statement.array)].append(statement)
                case Break():
                    needs[loop].append(statement)
                case Region():
                    for task in statement.tasks:
                        self._connect_task(function, task)
                case If() | Loop():
                    for inner in bodies(statement):
                        self._connect(
                            function, inner, statement, statement if isinstance(statement, Loop) else loop
                        )
            if isinstance(statement, Put | Get | Probe):
                self._connect_transfer(function, statement)

    def _connect_transfer(self, function: Function, statement: Put | Get | Probe) -> None:
        stream, *fields = _nodes(function, statement.stream)
        self._join(stream, statement)
        if isinstance(statement, Probe):
            return
        parts = statement.values if isinstance(statement, Put) else statement.targets
        for field, part in zip(fields, parts, strict=True):
            self._needs[field].append(stream)
            held = _nodes(function, part) if isinstance(part, Array) else _read_by(function, part)
            if isinstance(statement, Put):
                self._needs[field] += held
            else:
                self._join(field, held[0])

    def _connect_task(self, caller: Function, task: Task) -> None:
        callee = self._program.by_name[task.function]
        for parameter, argument in zip(callee.parameters, task.arguments, strict=True):
            if isinstance(argument, Array | Stream):
                for inner, outer in zip(_nodes(callee, parameter), _nodes(caller, argument), strict=True):
                    self._join(inner, outer)
            elif not isinstance(argument, Const):
                self._needs[callee, parameter.name].append((caller, argument.name))
        for inner_result, outer_result in zip(callee.results, task.results, strict=True):
            self._needs[caller, outer_result.name].append((callee, inner_result.name))

    def _join(self, one: Hashable, other: Hashable) -> None:
        self._needs[one].append(other)
        self._needs[other].append(one)


def _nodes(function: Function, symbol: Symbol) -> list[Hashable]:
    """A symbol's node, and for a stream one for each field, since often only a flag steers."""
    if isinstance(symbol, Stream):
        return [(function, symbol.name), *((function, symbol.name, field.name) for field in symbol.token)]
    return [(function, buffer_name(symbol) if isinstance(symbol, Array) else symbol.name)]


def _read_by(function: Function, *roots: Expr) -> list[Hashable]:
    """A load reads its array's sizes too, to find and check the place."""
    arrays = [load.array for load in loads(*roots)]
    symbols: list[Symbol] = [*variables(*roots, *(size for a in arrays for size in a.extents)), *arrays]
    return [node for symbol in symbols for node in _nodes(function, symbol)]


def _polls(statement: Stmt) -> bool:
    return isinstance(statement, Probe) or (isinstance(statement, Put | Get) and statement.ok is not None)


def _is_on_parameters(check: Check, function: Function) -> bool:
    parts = expressions(check)
    return not loads(*parts) and variables(*parts) <= set(function.parameters)
