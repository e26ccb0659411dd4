"""Rewrites a function's syntax so that CPython gives annotations and regions their meaning.

Line numbers stay, so tracebacks and `pdb` show the user's source. The new code reaches its support,
`python._Support`, through the free variable `SUPPORT`.
"""

from __future__ import annotations

import ast
import copy
import re
from typing import Any

from headrace.frontend.trees import FunctionNode, local_annotations, own_nodes, positional, task_calls

SUPPORT = "_headrace_"


def _support(method: str, *arguments: ast.expr) -> ast.Call:
    return ast.Call(ast.Attribute(ast.Name(SUPPORT, ast.Load()), method, ast.Load()), list(arguments), [])


def _bound_names(function: FunctionNode) -> set[str]:
    stored = (
        node for node in own_nodes(function) if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)
    )
    return {node.id for node in stored} | {
        node.arg for node in ast.walk(function.args) if isinstance(node, ast.arg)
    }


def _drop_annotations(function: FunctionNode) -> None:
    for parameter in ast.walk(function.args):
        if isinstance(parameter, ast.arg):
            parameter.annotation = None
    if isinstance(function, ast.FunctionDef):
        function.returns = None


class _Rewriter(ast.NodeTransformer):
    def __init__(self, function: FunctionNode, outer: _Rewriter | None) -> None:
        self.visible: set[str] = _bound_names(function) | (outer.visible if outer else set())
        self.annotations = copy.deepcopy(local_annotations(function))  # before their calls are rewritten
        self.returns = getattr(function, "returns", None) if outer else None
        self.regions: list[tuple[str, set[str]]] = []  # each open `with`: its variable, the names it assigns
        self.tasks: set[ast.Call] = set()

    def visit(self, node: ast.AST) -> Any:
        if self.regions and isinstance(node, ast.stmt):
            self.tasks.update(task_calls(node))
        return super().visit(node)

    def visit_FunctionDef(self, node: ast.FunctionDef) -> Any:
        inner = _Rewriter(node, self)
        entry = [
            ast.copy_location(self._reassigned(each.arg, each.annotation), node)
            for each in positional(node)
            if each.annotation
        ]
        node.body = [*entry, *inner.block(node.body)]
        _drop_annotations(node)
        return node

    def block(self, body: list[ast.stmt]) -> list[ast.stmt]:
        module = ast.Module(body, [])
        self.generic_visit(module)
        return module.body

    def visit_Call(self, node: ast.Call) -> Any:
        self.generic_visit(node)
        if node in self.tasks:
            node.func = _support("task", ast.Name(self.regions[-1][0], ast.Load()), node.func)
        else:
            node.func = _support("callee", node.func)
        return node

    def visit_Expr(self, node: ast.Expr) -> Any:
        match node.value:
            case ast.Call(func=ast.Attribute(value=ast.Name(id=name), attr="append")) if self.regions:
                self.regions[-1][1].add(name)
        return self.generic_visit(node)

    def visit_Return(self, node: ast.Return) -> Any:
        self.generic_visit(node)
        if self.returns and node.value:
            node.value = self._converted(node.value, self.returns)
        return node

    def visit_For(self, node: ast.For) -> Any:
        self.generic_visit(node)
        node.body[:0] = self._conversions([node.target], node)
        return node

    def visit_Assign(self, node: ast.Assign | ast.AnnAssign | ast.AugAssign) -> Any:
        has_task = bool(self.regions and task_calls(node))
        self.generic_visit(node)
        if node.value is None:
            return node
        targets = node.targets if isinstance(node, ast.Assign) else [node.target]
        if has_task:
            self._await_results(node, targets)
        return [node, *self._conversions(targets, node)]

    visit_AnnAssign = visit_AugAssign = visit_Assign

    def _await_results(self, node: Any, targets: list[Any]) -> None:
        """Makes the targets take a task's result, which exists only when the region ends."""
        region, names = self.regions[-1]
        for target in targets:
            names.update(_stored_names(target))
            if isinstance(target, ast.Subscript):
                target.value = _support("later", ast.Name(region, ast.Load()), target.value)
        if isinstance(targets[0], ast.Tuple | ast.List):
            node.value = _support("unpack", node.value, ast.Constant(len(targets[0].elts)))

    def visit_With(self, node: ast.With) -> Any:
        name = f"{SUPPORT}region{len(self.regions)}"
        outer = ast.Name(self.regions[-1][0], ast.Load()) if self.regions else ast.Constant(None)
        managers = [self.visit(item.context_expr) for item in node.items]
        if any(item.optional_vars for item in node.items):
            node.body = self.block(node.body)
            return node
        self.regions.append((name, set()))
        node.body = self.block(node.body)
        _, names = self.regions.pop()
        node.items = [ast.withitem(_support("region", outer, *managers), ast.Name(name, ast.Store()))]
        if self.regions:
            self.regions[-1][1].update(names)
        after = [ast.copy_location(self._collected(each), node) for each in sorted(names)]
        return [node, *after]

    def _collected(self, name: str) -> ast.stmt:
        value: ast.expr = _support("collect", ast.Name(name, ast.Load()))
        if name in self.annotations:
            value = self._converted(value, self.annotations[name])
        assignment = ast.Assign([ast.Name(name, ast.Store())], value)
        unassigned = ast.ExceptHandler(ast.Name("NameError", ast.Load()), None, [ast.Pass()])
        return ast.Try([assignment], [unassigned], [], [])

    def _conversions(self, targets: list[Any], at: ast.stmt) -> list[ast.stmt]:
        names = [name for target in targets for name in _stored_names(target) if name in self.annotations]
        return [ast.copy_location(self._reassigned(name, self.annotations[name]), at) for name in names]

    def _converted(self, value: ast.expr, annotation: ast.expr) -> ast.expr:
        # As text, since Python keeps no cell for a name that only the annotation of a local mentions.
        text = str(annotation.value) if isinstance(annotation, ast.Constant) else ast.unparse(annotation)
        names = sorted(self.visible.intersection(re.findall(r"(?<![.\w])\w+", text)))
        scope = ast.Dict(
            [ast.Constant(name) for name in names], [ast.Name(name, ast.Load()) for name in names]
        )
        return ast.copy_location(_support("convert", value, ast.Constant(text), scope), value)

    def _reassigned(self, name: str, annotation: ast.expr) -> ast.stmt:
        return ast.Assign(
            [ast.Name(name, ast.Store())], self._converted(ast.Name(name, ast.Load()), annotation)
        )


def _stored_names(target: ast.expr) -> list[str]:
    names = (node for node in ast.walk(target) if isinstance(node, ast.Name))
    return [node.id for node in names if isinstance(node.ctx, ast.Store)]


def rewritten(function: FunctionNode, free_names: tuple[str, ...]) -> ast.Module:
    """A module with one function, which has the free variables as parameters and holds the new function."""
    node = copy.deepcopy(function)
    rewriter = _Rewriter(node, None)
    inner: ast.stmt
    if isinstance(node, ast.Lambda):
        node.body = rewriter.visit(node.body)
        inner = ast.Expr(node)
    else:
        node.body, node.decorator_list = rewriter.block(node.body), []
        node.name, inner = f"{SUPPORT}function", node
    node.args.defaults, node.args.kw_defaults = [], [None] * len(node.args.kwonlyargs)
    _drop_annotations(node)
    module: Any = ast.parse(f"def outer({', '.join((SUPPORT, *free_names))}): pass")
    module.body[0].body = [ast.copy_location(inner, function)]
    return ast.fix_missing_locations(module)  # type: ignore[no-any-return]
