"""What the syntax of a function says about its variables: which are local, and where each is live."""

from __future__ import annotations

import ast
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache

from headrace.frontend.trees import FunctionNode, local_annotations, own_nodes

Names = frozenset[str]


def read_names(*nodes: ast.AST | None) -> Names:
    every = (part for node in nodes if node for part in ast.walk(node))
    return frozenset(
        part.id for part in every if isinstance(part, ast.Name) and isinstance(part.ctx, ast.Load)
    )


def _bound(nodes: Iterable[ast.AST]) -> list[str]:
    return [
        node.id if isinstance(node, ast.Name) else node.name
        for node in nodes
        if isinstance(node, ast.FunctionDef)
        or (isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store))
    ]


@lru_cache(maxsize=4096)
def stored_names(node: ast.AST) -> Names:
    return frozenset(_bound(ast.walk(node)))


@lru_cache(maxsize=4096)
def mentioned_names(node: ast.AST) -> Names:
    return read_names(node) | stored_names(node) if isinstance(node, ast.AugAssign) else read_names(node)


def parameter_names(node: FunctionNode) -> list[str]:
    given = node.args
    every = (*given.posonlyargs, *given.args, given.vararg, *given.kwonlyargs, given.kwarg)
    return [parameter.arg for parameter in every if parameter]


class Scope:
    def __init__(self, function: FunctionNode) -> None:
        nodes = own_nodes(function)
        assignments = Counter([*parameter_names(function), *_bound(nodes)])
        self.locals = frozenset(assignments)
        self.assigned_once = frozenset(name for name, count in assignments.items() if count == 1)
        self.annotations = local_annotations(function)
        self.changed_in_place = frozenset().union(*map(_changed_in_place, nodes))
        self.yields = next((node for node in nodes if isinstance(node, ast.Yield | ast.YieldFrom)), None)
        # An inner function or an annotation may read these at any time.
        inner = (node for node in nodes if isinstance(node, FunctionNode))
        self.always_live = read_names(*inner, *self.annotations.values()) & self.locals
        self.live_after: dict[ast.stmt, Names] = {}
        self.live_at_head: dict[ast.stmt, Names] = {}
        if isinstance(function, ast.FunctionDef):
            self._block(function.body, frozenset(), (frozenset(), frozenset()), record=True)

    def _block(self, body: list[ast.stmt], live: Names, exits: tuple[Names, Names], record: bool) -> Names:
        """What is live before the statements. `exits` is what is live after `break` and after `continue`."""
        for statement in reversed(body):
            if record:
                self.live_after[statement] = live | self.always_live
            live = self._statement(statement, live, exits, record)
        return live

    def _statement(self, node: ast.stmt, live: Names, exits: tuple[Names, Names], record: bool) -> Names:
        match node:
            case ast.If():
                arms = (self._block(arm, live, exits, record) for arm in (node.body, node.orelse))
                return read_names(node.test).union(*arms)
            case ast.For() | ast.While():
                return self._loop(node, live, record)
            case ast.With():
                return read_names(*node.items) | self._block(node.body, live, exits, record)
            case ast.Break() | ast.Continue():
                return exits[isinstance(node, ast.Continue)]
            case ast.Return():
                return read_names(node)
            case ast.Assign(targets=targets):
                return live.difference(*map(_plain_targets, targets)) | read_names(node)
            case ast.AnnAssign(value=ast.expr()):
                return (live - _plain_targets(node.target)) | read_names(node)
            case ast.FunctionDef():
                return (live - {node.name}) | read_names(node)
        return live | mentioned_names(node)

    def _loop(self, node: ast.For | ast.While, after: Names, record: bool) -> Names:
        head = self._block(node.body, frozenset(), (after, frozenset()), record=False)
        if isinstance(node, ast.For):
            head = (head - _plain_targets(node.target)) | read_names(node.target) | after
        else:
            is_endless = isinstance(node.test, ast.Constant) and node.test.value
            head |= read_names(node.test) | (frozenset() if is_endless else after)
        if record:
            self.live_at_head[node] = head | self.always_live
            self._block(node.body, head, (after, head), record)
        return head | read_names(node.iter) if isinstance(node, ast.For) else head


def _changed_in_place(node: ast.AST) -> Names:
    if isinstance(node, ast.AugAssign) and isinstance(node.target, ast.Name):
        return frozenset([node.target.id])
    is_store = isinstance(node, ast.Subscript) and isinstance(node.ctx, ast.Store)
    while isinstance(node, ast.Subscript):
        node = node.value
    return frozenset([node.id] if is_store and isinstance(node, ast.Name) else [])


def _plain_targets(target: ast.expr) -> Names:
    if isinstance(target, ast.Tuple | ast.List):
        return frozenset().union(*map(_plain_targets, target.elts))
    return frozenset([target.id] if isinstance(target, ast.Name) else [])


scope_of = lru_cache(maxsize=1024)(Scope)
