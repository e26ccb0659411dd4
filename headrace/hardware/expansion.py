"""Runs straight-line statements on symbols, which gives their graph."""

from __future__ import annotations

import itertools
from collections import ChainMap
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field

from headrace.errors import Loc
from headrace.hardware.context import Context, iteration_atom
from headrace.hardware.graph import Condition, Graph, Node, Site
from headrace.hardware.memories import Cell, Memories, State
from headrace.hardware.schedule import Access, Action
from headrace.hardware.values import Values
from headrace.ir import nodes as ir
from headrace.ir.build import TRUE, const, constant_range
from headrace.ir.polynomials import Poly
from headrace.ir.types import BOOL

Changes = Mapping[str | Cell, Node]


@dataclass
class Exits:
    """The ways out of one loop that `Break` statements have opened so far."""

    depth: int  # of the branches outside the loop
    taken: list[tuple[Node, Changes]] = field(default_factory=list)  # when, and the variables then
    any_taken: Node | None = None


class Expansion:
    def __init__(self, context: Context, loops: tuple[ir.Loop, ...] = ()) -> None:
        self.context = context
        self.graph = Graph(loops=loops)
        self.values = Values(context, self.graph)
        self.memories = Memories(self.values)
        self.state: State = ChainMap()
        self.inputs: dict[str, Node] = {}
        self.exits = [Exits(0)]  # the first is that of the loop round all the statements
        self._variables: dict[str, ir.Var] = {}
        self._branches: Condition = ()
        self._declared_depths: dict[str, int] = {}  # how many branches were open round each array's birth
        self._lane = 0

    def body(self, body: Iterable[ir.Stmt]) -> bool:
        """Says whether the end can be reached."""
        for statement in body:
            if isinstance(statement, ir.Declare):
                self.memories.declare(statement.array)
                self._declared_depths[statement.array.name] = len(self._branches)
            elif statement in self.context.real and not self._statement(statement):
                return False
        return True

    def _statement(self, statement: ir.Stmt) -> bool:
        match statement:
            case ir.If():
                return self._if(statement)
            case ir.Break():
                self._break(statement.loc)
                return False
            case ir.Loop():
                self._unrolled(statement)
            case ir.Assign():
                self._assign(statement.target, self.expr(statement.value, statement))
            case ir.Store():
                value = self.expr(statement.value, statement)
                indices = [self.expr(index, statement) for index in statement.indices]
                self.memories.store(self.state, statement.array, indices, value, self._site(statement))
            case ir.Put():
                self._put(statement)
            case ir.Get():
                self._get(statement)
            case ir.Probe():
                action = Action.EMPTY if statement.question == "empty" else Action.FULL
                self._assign(statement.target, self.values.part(self._access(action, statement, []), BOOL))
        return True

    def expr(self, expr: ir.Expr, statement: ir.Stmt) -> Node:
        if isinstance(expr, ir.Var):
            return self.state.get(expr.name) or self._input(expr)
        if isinstance(expr, ir.Const):
            return self.values.constant(expr)
        if isinstance(expr, ir.Load):
            indices = [self.expr(index, statement) for index in expr.indices]
            return self.memories.load(self.state, expr.array, indices, self._site(statement))
        operands = [self.expr(operand, statement) for operand in expr.operands]
        return self.values.operator(expr.name, operands, expr.type, expr.loc)

    def _input(self, variable: ir.Var) -> Node:
        if variable.name not in self.inputs:
            node = self.inputs[variable.name] = self.values.input(variable)
            if loop := self.context.loops.get(variable.name):
                steps = Poly.atom(iteration_atom(loop)).scaled(loop.step)
                node.poly = self.values.poly(self.expr(loop.start, loop)).plus(steps)
                if len(self.graph.loops) > 1 and loop in self.graph.loops:
                    node.unit = self.context.units.merged_counter
        return self.inputs[variable.name]

    def _assign(self, variable: ir.Var, value: Node) -> None:
        self._variables[variable.name] = variable
        self.state[variable.name] = value

    def _site(self, statement: ir.Stmt) -> Site:
        left = tuple((exits.any_taken, False) for exits in self.exits if exits.any_taken)
        return Site(statement, self._lane, self._branches + left)

    # Control

    def _if(self, branch: ir.If) -> bool:
        condition = self.expr(branch.condition, branch)
        if condition.constant:
            return self.body(branch.then if condition.constant.value else branch.otherwise)
        then, otherwise = (
            self._side(branch.then, condition, True),
            self._side(branch.otherwise, condition, False),
        )
        if then is None or otherwise is None:
            self.state.update(then or otherwise or {})
            return not (then is None and otherwise is None)
        self._join(condition, then, otherwise, branch)
        return True

    def _side(self, body: ir.Body, condition: Node, truth: bool) -> Changes | None:
        """What the statements change, or None if they always break."""
        outer_state, outer_branches = self.state, self._branches
        if condition.name == "not":
            condition, truth = condition.operands[0], not truth
        self.state, self._branches = outer_state.new_child(), (*outer_branches, (condition, truth))
        changes = self.state.maps[0] if self.body(body) else None
        self.state, self._branches = outer_state, outer_branches
        return changes

    def _join(self, condition: Node, then: Changes, otherwise: Changes, statement: ir.Stmt) -> None:
        for key, value in {**then, **otherwise}.items():
            if isinstance(key, Cell) and self._declared_depths.get(key.array, 0) > len(self._branches):
                self.state[key] = value  # the other side has no such array, so there is nothing to choose
                continue
            if (
                isinstance(key, Cell)
                and (key in then) != (key in otherwise)
                and self.memories.is_blank(self.state, key)
            ):
                self.state[key] = value  # LLVM folds a choice between a value and an undefined one
                continue
            chosen = then.get(key) or self._old_value(key, statement)
            other = otherwise.get(key) or self._old_value(key, statement)
            if chosen and other:
                self.state[key] = self.values.select(condition, chosen, other, statement.loc)

    def _old_value(self, key: str | Cell, statement: ir.Stmt) -> Node | None:
        if isinstance(key, Cell):
            return self.memories.old_value(self.state, key, self._site(statement))
        return self.state.get(key) or (self._input(self._variables[key]) if key in self._variables else None)

    def _break(self, loc: Loc) -> None:
        exits = self.exits[-1]
        when = self.values.constant(TRUE)
        for value, truth in self._branches[exits.depth :]:
            when = self.values.logic(
                "and", when, value if truth else self.values.logic("not", value, loc=loc), loc=loc
            )
        exits.taken.append((when, {name: self.state[name] for name in self._variables if name in self.state}))
        exits.any_taken = self.values.logic("or", exits.any_taken, when, loc=loc) if exits.any_taken else when

    def _unrolled(self, loop: ir.Loop) -> None:
        counters = constant_range(loop)
        assert counters is not None, "only loops over constant ranges are unrolled"
        outer_state, outer_lane = self.state, self._lane
        self.state, counts = outer_state.new_child(), self.memories.change_counts()
        self.exits.append(Exits(len(self._branches)))
        for position, counter in enumerate(counters):
            self._lane = outer_lane * len(counters) + position
            self.state[loop.counter.name] = self.values.constant(const(counter))
            if not self.body(loop.body):
                break
        changes: Changes = self.state.maps[0]
        self._lane, taken = outer_lane, self.exits.pop().taken
        if taken:
            self.memories.forget_changes(since=counts)
            changes = {key: value for key, value in changes.items() if isinstance(key, str)}
        for when, earlier in reversed(taken):
            self.state = outer_state.new_child()
            self._join(when, earlier, changes, loop)
            changes = self.state.maps[0]
        self.state = outer_state
        self.state.update({key: value for key, value in changes.items() if key != loop.counter.name})

    # Streams

    def _access(self, action: Action, statement: ir.Put | ir.Get | ir.Probe, operands: list[Node]) -> Node:
        site = self._site(statement)
        node = Node("access", self.context.units.fifo, operands, site=site)
        node.guards = [value for value, _ in site.condition]
        node.access = Access(action, statement.stream, 0, statement, site.lane)
        return self.values.add(node)

    def _put(self, put: ir.Put) -> None:
        site = self._site(put)
        operands: list[Node] = []
        for part in put.values:
            if isinstance(part, ir.Array):
                operands += (self.memories.load(self.state, part, at, site) for at in self._elements(part))
            else:
                operands.append(self.expr(part, put))
        if not put.ok:  # its condition drives the signal that stalls the task, so their delays add up
            operands += (value for value, _ in site.condition)
        node = self._access(Action.TRY_PUT if put.ok else Action.PUT, put, operands)
        if put.ok:
            self._assign(put.ok, self.values.part(node, BOOL))

    def _get(self, get: ir.Get) -> None:
        node, site = self._access(Action.TRY_GET if get.ok else Action.GET, get, []), self._site(get)
        for part in (*get.targets, get.ok):
            if isinstance(part, ir.Array):
                for at in self._elements(part):
                    self.memories.store(self.state, part, at, self.values.part(node, part.element), site)
            elif part:
                self._assign(part, self.values.part(node, part.type))

    def _elements(self, vector: ir.Array) -> Iterator[tuple[Node, ...]]:
        axes = [[self.values.constant(const(index)) for index in range(size)] for size in vector.fixed_shape]
        return itertools.product(*axes)
