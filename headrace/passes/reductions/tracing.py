"""Follows some variables through one iteration, to give their last values in terms of their first."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace

from headrace.errors import Loc
from headrace.ir import nodes as ir
from headrace.ir.build import FALSE, TRUE, const, op
from headrace.ir.operators import OPERATORS
from headrace.ir.types import BOOL
from headrace.ir.walk import (
    assigned,
    breaks,
    expressions,
    loads,
    operands,
    statements,
    targets,
    variables,
    with_expressions,
)
from headrace.passes.faults import may_fault
from headrace.passes.reductions.algebra import Writer
from headrace.passes.reductions.logic import both, either, negated

MAX_CONDITIONS = 8
"""That one decision may rest on. All their combinations are tried."""

_CONNECTIVES = ("and", "or", "xor", "not", "select")


class NotAReduction(Exception):
    pass


class Trace:
    """Values are constants and symbols. A symbol is a variable's first value, an operator applied to other
    values, or a snapshot, which the traced body takes of something that does not depend on the variables.
    """

    def __init__(self, loop: ir.Loop, followed: Sequence[ir.Var], fresh: Callable[[str], str]) -> None:
        self.followed, self.fresh, self.loc = followed, fresh, loop.loc
        self.changing = Counter(target for each in statements(loop.body) for target in targets(each))
        self.values: dict[ir.Var, ir.Expr] = {variable: variable for variable in followed}
        self.dependent: set[ir.Expr] = set(followed)
        self.definitions: dict[ir.Expr, ir.Op] = {}
        self.symbols: dict[ir.Expr, ir.Var] = {}
        self.snapshots: dict[ir.Expr, tuple[ir.Expr, ir.Expr]] = {}  # each with when it was taken
        self.taken: list[ir.Var] = []
        self.path: ir.Expr = TRUE
        self.sure: tuple[list[ir.Stmt], ir.Expr] | None = (
            None  # the last place that no dependent branch hides
        )
        self.is_watched = False  # whether a check or a print depends on the variables

    @property
    def writer(self) -> Writer:
        return Writer(self.name, self.loc)

    def name(self, expr: ir.Expr) -> ir.Expr:
        """The symbol for an expression over values."""
        if not isinstance(expr, ir.Op):
            return expr
        expr = replace(expr, operands=tuple(map(self.name, expr.operands)))
        if expr not in self.symbols:
            symbol = self.symbols[expr] = ir.Var(f"%{len(self.symbols)}", expr.type)
            self.definitions[symbol] = expr
            if not self.dependent.isdisjoint(expr.operands):
                self.dependent.add(symbol)
        return self.symbols[expr]

    def body(self, body: ir.Body) -> list[ir.Stmt]:
        """The same code, which also takes the snapshots."""
        out: list[ir.Stmt] = []
        for statement in body:
            self.statement(statement, out)
        return out

    def statement(self, statement: ir.Stmt, out: list[ir.Stmt]) -> None:
        is_affected = bool(self.sure) or self.reads_followed(*expressions(statement))
        if breaks([statement]) and any(self.values[variable] != variable for variable in self.followed):
            raise NotAReduction
        match statement:
            case ir.If():
                self.branch(statement, out)
            case ir.Assign() if is_affected or statement.target in self.followed:
                self.loc = statement.loc
                value = self.value(statement.value, out)
                out.append(with_expressions(statement, self.with_snapshots))
                self.forget(statement)
                self.values[statement.target] = value
            case ir.Check() | ir.Print():
                self.is_watched |= is_affected
                out.append(statement)
            case _ if is_affected or not set(targets(statement)).isdisjoint(self.followed):
                raise NotAReduction
            case ir.Loop():
                self.loop(statement, out)
            case _:
                out.append(statement)
                if self.path == TRUE:  # what is set only here lasts to the end, and needs no snapshot
                    self.changing -= Counter(t for t in targets(statement) if self.changing[t] == 1)
                self.forget(statement)
                if isinstance(statement, ir.Assign) and _is_telling(statement):
                    self.snapshots[statement.target] = self.value(statement.value, out), self.path

    def loop(self, loop: ir.Loop, out: list[ir.Stmt]) -> None:
        if self.touches(loop):
            raise NotAReduction
        out.append(loop)
        self.forget(loop)

    def touches(self, loop: ir.Loop) -> bool:
        reads = (expr for inner in statements(loop.body) for expr in expressions(inner))
        return self.reads_followed(*reads, *assigned(loop.body))

    def reads_followed(self, *roots: ir.Expr) -> bool:
        return not variables(*roots).isdisjoint(self.values)

    def forget(self, statement: ir.Stmt) -> None:
        changed = assigned([statement])
        stores = any(
            isinstance(s, ir.Store | ir.Get | ir.Declare | ir.Region) for s in statements([statement])
        )
        for expr in list(self.snapshots):
            if not changed.isdisjoint(variables(expr)) or (stores and loads(expr)):
                del self.snapshots[expr]
        for variable in changed.difference(self.followed):
            self.values.pop(variable, None)

    def branch(self, branch: ir.If, out: list[ir.Stmt]) -> None:
        inside = [expr for inner in statements([branch]) for expr in (*expressions(inner), *targets(inner))]
        if not (self.sure or self.reads_followed(*inside)):
            out.append(branch)
            return self.forget(branch)
        condition = self.value(branch.condition, out)
        branch = replace(branch, condition=self.with_snapshots(branch.condition))
        before, path, sure = self.values, self.path, self.sure
        if condition in self.dependent:
            self.sure = sure or (out, path)
        sides = []
        for body, holds in ((branch.then, condition), (branch.otherwise, negated(condition, branch.loc))):
            self.values, self.path = dict(before), self.name(both(path, holds, branch.loc))
            sides.append((self.body(body), self.values, self.path, dict(self.snapshots)))
        joined = list(dict.fromkeys(variable for _, values, _, _ in sides for variable in values))
        ends, known = [], self.snapshots
        for code, self.values, self.path, self.snapshots in sides:
            ends.append([self.value(variable, code) for variable in joined])
        self.snapshots = known
        self.path, self.sure = path, sure
        chosen = (self.writer.choose(condition, a, b) for a, b in zip(*ends, strict=True))
        self.values = dict(zip(joined, chosen, strict=True))
        return out.append(replace(branch, then=tuple(sides[0][0]), otherwise=tuple(sides[1][0])))

    def value(self, expr: ir.Expr, out: list[ir.Stmt]) -> ir.Expr:
        if isinstance(expr, ir.Const):
            return expr
        if isinstance(expr, ir.Var):
            if expr in self.values or self.is_known(expr):
                return self.values.get(expr) or self.snapshots[expr][0]
            return self.snapshot(expr, out) if expr in self.changing else expr
        if isinstance(expr, ir.Op) and not may_fault(expr):
            parts = (self.value(part, out) for part in expr.operands)
            return self.name(op(expr.name, *parts, loc=expr.loc, result=expr.type))
        if self.reads_followed(expr):
            raise NotAReduction
        if self.is_known(expr):
            return self.snapshots[expr][0]
        if self.sure:  # it can come before the dependent branch only if every way through evaluates it
            _, when = self.snapshots.get(expr, (None, FALSE))
            if not self.implies(self.sure[1], self.name(either(when, self.path, self.loc))):
                raise NotAReduction
        return self.snapshot(expr, out)

    def is_known(self, expr: ir.Expr) -> bool:
        return expr in self.snapshots and self.implies(self.path, self.snapshots[expr][1])

    def implies(self, given: ir.Expr, claim: ir.Expr) -> bool:
        if claim in (TRUE, given):
            return True
        cases = every_case(self.conditions(given, claim))
        return all(self.holds(claim, case) or not self.holds(given, case) for case in cases)

    def snapshot(self, expr: ir.Var | ir.Op | ir.Load, out: list[ir.Stmt]) -> ir.Var:
        code, when = self.sure or (out, self.path)
        variable, _ = self.snapshots.get(expr, (None, FALSE))
        if (
            not isinstance(variable, ir.Var) or variable not in self.taken
        ):  # or another path has the same value
            stem = expr.array.name if isinstance(expr, ir.Load) else expr.name
            variable = ir.Var(self.fresh(f"{stem}_value"), expr.type)
            self.taken += [variable] if when != TRUE else []
        code.append(ir.Assign(variable, expr, self.loc))
        self.snapshots[expr] = variable, when
        return variable

    def with_snapshots(self, expr: ir.Expr) -> ir.Expr:
        """So that what is left of the old statements loads nothing."""
        if not isinstance(expr, ir.Var) and self.is_known(expr):
            return self.snapshots[expr][0]
        if isinstance(expr, ir.Op):
            return replace(expr, operands=tuple(map(self.with_snapshots, expr.operands)))
        return expr

    def clearing(self) -> list[ir.Stmt]:
        """Goes first, so that a snapshot under a condition carries nothing between iterations."""
        return [ir.Assign(variable, const(0, variable.type), self.loc) for variable in self.taken]

    def connective(self, value: ir.Expr) -> ir.Op | None:
        found = self.definitions.get(value)
        return found if found and found.type == BOOL and found.name in _CONNECTIVES else None

    def conditions(self, *roots: ir.Expr) -> list[ir.Expr]:
        """The comparisons and flags that the values are logical functions of."""
        seen: dict[ir.Expr, None] = {}
        pending = list(roots)
        while pending:
            value = pending.pop()
            if value not in seen and not isinstance(value, ir.Const):
                seen[value] = None
                pending += operands(self.connective(value) or value)
        return [value for value in seen if not self.connective(value)]

    def holds(self, value: ir.Expr, case: dict[ir.Expr, bool]) -> bool:
        """`case` gives each of the value's conditions, and remembers what follows from them."""
        if isinstance(value, ir.Const):
            return bool(value.value)
        if value not in case:
            found = self.definitions[value]
            parts = [self.holds(part, case) for part in found.operands]
            case[value] = bool(OPERATORS[found.name].fold(parts, BOOL, BOOL))
        return case[value]


def every_case(conditions: Sequence[ir.Expr]) -> Iterator[dict[ir.Expr, bool]]:
    if len(conditions) > MAX_CONDITIONS:
        raise NotAReduction
    for outcomes in itertools.product((False, True), repeat=len(conditions)):
        yield dict(zip(conditions, outcomes, strict=True))


def _is_telling(assign: ir.Assign) -> bool:
    """Whether it sets a flag to a constant or to a test for a NaN, which matching needs to see through."""
    parts = operands(assign.value)
    is_nan_test = len(parts) == 2 and parts[0] == parts[1] and isinstance(parts[0], ir.Var)
    is_flag = assign.target.type == BOOL and assign.target not in parts
    return is_flag and (isinstance(assign.value, ir.Const) or is_nan_test)


def spell(
    trace: Trace, values: Sequence[ir.Expr], stem: str, loc: Loc
) -> tuple[list[ir.Stmt], list[ir.Expr]]:
    """Code that computes symbols from the snapshots, and expressions for them once it has run."""
    uses = dict.fromkeys(values, 2)
    for symbol, definition in reversed(trace.definitions.items()):
        for part in definition.operands if symbol in uses else ():
            uses[part] = uses.get(part, 0) + 1
    code: list[ir.Stmt] = []
    spelled: dict[ir.Expr, ir.Expr] = {}
    for symbol, definition in trace.definitions.items():
        if symbol in uses:
            spelled[symbol] = _substituted(definition, spelled)
            if uses[symbol] > 1:
                variable = ir.Var(trace.fresh(stem), symbol.type)
                code.append(ir.Assign(variable, spelled[symbol], loc))
                spelled[symbol] = variable
    return code, [spelled.get(value, value) for value in values]


def _substituted(definition: ir.Op, spelled: Mapping[ir.Expr, ir.Expr]) -> ir.Expr:
    return replace(definition, operands=tuple(spelled.get(part, part) for part in definition.operands))
