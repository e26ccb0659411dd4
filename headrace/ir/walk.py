"""Traversal and rewriting of the IR."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace

from headrace.ir.build import op
from headrace.ir.nodes import (
    Array,
    Assign,
    Body,
    Break,
    Check,
    Declare,
    Expr,
    Function,
    Get,
    If,
    Load,
    Loop,
    Op,
    Print,
    Probe,
    Program,
    Put,
    Region,
    Stmt,
    Store,
    Var,
)


def bodies(statement: Stmt) -> tuple[Body, ...]:
    if isinstance(statement, If):
        return statement.then, statement.otherwise
    return (statement.body,) if isinstance(statement, Loop) else ()


def statements(body: Iterable[Stmt]) -> Iterator[Stmt]:
    """Every statement, nested ones too, in source order."""
    for statement in body:
        yield statement
        for inner in bodies(statement):
            yield from statements(inner)


def expressions(statement: Stmt) -> tuple[Expr, ...]:
    """What the statement itself evaluates, without its bodies."""
    match statement:
        case Assign():
            return (statement.value,)
        case Store():
            return (statement.value, *statement.indices)
        case If():
            return (statement.condition,)
        case Loop():
            return (statement.start,) if statement.stop is None else (statement.start, statement.stop)
        case Put():
            return tuple(value for value in statement.values if not isinstance(value, Array))
        case Check():
            return (statement.condition, *statement.values)
        case Print():
            return statement.values
        case Region():
            return tuple(arg for task in statement.tasks for arg in task.arguments if isinstance(arg, Var))
    return ()


def operands(expr: Expr) -> tuple[Expr, ...]:
    if isinstance(expr, Op):
        return expr.operands
    return expr.indices if isinstance(expr, Load) else ()


def subexpressions(*roots: Expr) -> Iterator[Expr]:
    """Each expression before its operands."""
    pending = list(reversed(roots))
    while pending:
        expr = pending.pop()
        yield expr
        pending.extend(reversed(operands(expr)))


def variables(*roots: Expr) -> set[Var]:
    """Written out, since nearly every pass asks this of nearly every statement."""
    found, parts = set(), list(roots)
    for expr in parts:
        if isinstance(expr, Var):
            found.add(expr)
        elif isinstance(expr, Op):
            parts += expr.operands
        elif isinstance(expr, Load):
            parts += expr.indices
    return found


def loads(*roots: Expr) -> list[Load]:
    return [expr for expr in subexpressions(*roots) if isinstance(expr, Load)]


def targets(statement: Stmt) -> tuple[Var, ...]:
    """The variables that the statement itself assigns."""
    match statement:
        case Assign() | Probe():
            return (statement.target,)
        case Loop():
            return (statement.counter,)
        case Put():
            return (statement.ok,) if statement.ok else ()
        case Get():
            return tuple(target for target in (*statement.targets, statement.ok) if isinstance(target, Var))
        case Region():
            return tuple(result for task in statement.tasks for result in task.results)
    return ()


def assigned(body: Iterable[Stmt]) -> set[Var]:
    return {target for statement in statements(body) for target in targets(statement)}


def breaks(body: Iterable[Stmt]) -> bool:
    """Whether the body may leave the loop that holds it."""
    return any(
        isinstance(statement, Break)
        or (isinstance(statement, If) and (breaks(statement.then) or breaks(statement.otherwise)))
        for statement in body
    )


def local_arrays(function: Function) -> list[Array]:
    """The arrays that live in this function: the declared ones and its regions' buffers."""
    found: dict[Array, None] = {}
    for statement in statements(function.body):
        if isinstance(statement, Declare):
            found[statement.array] = None
        elif isinstance(statement, Region):
            found.update(dict.fromkeys(statement.buffers))
    return [array for array in found if array not in function.parameters]


def map_expr(expr: Expr, change: Callable[[Expr], Expr]) -> Expr:
    """Applies `change` from the leaves up, folding what becomes constant."""
    old = operands(expr)
    new = tuple(map_expr(operand, change) for operand in old)
    if any(a is not b for a, b in zip(old, new, strict=True)):
        if isinstance(expr, Op):
            expr = op(expr.name, *new, loc=expr.loc, result=expr.type)
        elif isinstance(expr, Load):
            expr = Load(expr.array, new, expr.loc)
    return change(expr)


def substitute(expr: Expr, values: Mapping[Var, Expr]) -> Expr:
    return map_expr(expr, lambda inner: values.get(inner, inner) if isinstance(inner, Var) else inner)


def with_expressions(statement: Stmt, change: Callable[[Expr], Expr]) -> Stmt:
    """The statement with `change` applied to each of its own expressions. A region's arguments stay."""
    match statement:
        case Assign():
            return replace(statement, value=change(statement.value))
        case Store():
            value = change(statement.value)
            return replace(statement, value=value, indices=tuple(map(change, statement.indices)))
        case If():
            return replace(statement, condition=change(statement.condition))
        case Loop():
            stop = statement.stop and change(statement.stop)
            return replace(statement, start=change(statement.start), stop=stop)
        case Put():
            values = tuple(value if isinstance(value, Array) else change(value) for value in statement.values)
            return replace(statement, values=values)
        case Check():
            condition = change(statement.condition)
            return replace(statement, condition=condition, values=tuple(map(change, statement.values)))
        case Print():
            return replace(statement, values=tuple(map(change, statement.values)))
    return statement


def with_bodies(statement: Stmt, change: Callable[[Body], Body]) -> Stmt:
    if isinstance(statement, If):
        return replace(statement, then=change(statement.then), otherwise=change(statement.otherwise))
    return replace(statement, body=change(statement.body)) if isinstance(statement, Loop) else statement


def rewrite(body: Body, change: Callable[[Stmt], Iterable[Stmt]]) -> Body:
    """Replaces each statement by those that `change` gives for it, inner statements first."""
    return tuple(
        new
        for statement in body
        for new in change(with_bodies(statement, lambda inner: rewrite(inner, change)))
    )


def map_functions(program: Program, change: Callable[[Function], Function]) -> Program:
    return Program(tuple(map(change, program.functions)))
