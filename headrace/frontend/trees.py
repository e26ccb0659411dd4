"""Questions about a function's syntax tree, which the compiler and CPython's version must answer alike."""

from __future__ import annotations

import ast
from typing import Any

FunctionNode = ast.FunctionDef | ast.Lambda


def start_line(node: Any) -> int:
    """Of a statement or a lambda, with its decorators."""
    return int(min(part.lineno for part in (node, *getattr(node, "decorator_list", ()))))


def positional(function: FunctionNode) -> list[ast.arg]:
    return [*function.args.posonlyargs, *function.args.args]


def own_nodes(function: FunctionNode) -> list[ast.AST]:
    """The nodes of a function's body, without the insides of nested functions and comprehensions."""
    found: list[ast.AST] = [function.body] if isinstance(function, ast.Lambda) else list(function.body)
    for node in found:
        if not isinstance(node, FunctionNode | ast.ListComp | ast.GeneratorExp):
            found.extend(ast.iter_child_nodes(node))
    return found


def local_annotations(function: FunctionNode) -> dict[str, ast.expr]:
    """The first annotation of each annotated local."""
    found = [node for node in own_nodes(function) if isinstance(node, ast.AnnAssign)]
    found.sort(key=lambda node: -node.lineno)
    return {node.target.id: node.annotation for node in found if isinstance(node.target, ast.Name)}


def task_calls(statement: ast.stmt) -> list[ast.Call]:
    """The calls that are tasks if the statement stands in a region and they call a user's function."""
    if not isinstance(statement, ast.Expr | ast.Assign | ast.AnnAssign):
        return []
    found, pending = [], [statement.value]
    while pending:
        match pending.pop():
            case ast.Call(func=ast.Attribute(attr="append"), args=[item]):
                pending.append(item)
            case ast.Call() as call:
                found.append(call)
            case ast.ListComp(elt=item):
                pending.append(item)
            case ast.Tuple(elts=items) | ast.List(elts=items):
                pending.extend(items)
    return found
