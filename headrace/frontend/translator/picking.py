"""Tasks that take a whole list of streams and pick their own, as `links[p + 1]` does in `pe(p, links)`.

Each pick becomes a parameter, as if the caller had passed that stream. Such tasks then share a function,
and a call costs the same however long the list is.
"""

from __future__ import annotations

import ast
import copy
from dataclasses import replace
from functools import lru_cache

from headrace.errors import CompileError
from headrace.frontend.translator import expressions, inlining
from headrace.frontend.translator.context import Callee, Checkpoint, Context, Env
from headrace.frontend.translator.scope import read_names, scope_of, stored_names
from headrace.frontend.translator.values import Fifo, Value
from headrace.frontend.trees import FunctionNode

_PLAIN_INDEX = (ast.Name, ast.Constant, ast.BinOp, ast.UnaryOp, ast.operator, ast.unaryop, ast.Load)


def with_own_streams(cx: Context, callee: Callee, arguments: Env) -> tuple[Callee, Env]:
    """The same call without its lists of streams, or unchanged where it needs them."""
    lists = frozenset(name for name, value in arguments.items() if _is_list_of_streams(value))
    if not lists or callee.parent or not isinstance(callee.node, ast.FunctionDef):
        return callee, arguments
    integers = frozenset(name for name, value in arguments.items() if type(value) is int)
    node, picks, unused = _rewritten(callee.node, lists, integers)
    frame, checkpoint = inlining.new_frame(callee, cx.code.loc), Checkpoint(cx)
    frame.env, loc = dict(arguments), cx.code.loc
    try:
        picked = {name: expressions.evaluate(replace(cx, frame=frame), pick) for name, pick in picks.items()}
    except CompileError:  # it may stand in a branch that this task never takes
        picked = {}
    checkpoint.restore()
    cx.code.loc = loc
    if not picked or not all(isinstance(each, Fifo) or _is_list_of_streams(each) for each in picked.values()):
        return callee, arguments
    kept = {name: value for name, value in arguments.items() if name not in unused}
    return replace(callee, node=node), kept | picked


def _is_list_of_streams(value: Value) -> bool:
    if not isinstance(value, list | tuple) or not value:
        return False
    return isinstance(value[0], Fifo) or _is_list_of_streams(value[0])


@lru_cache(maxsize=1024)
def _rewritten(
    function: FunctionNode, lists: frozenset[str], integers: frozenset[str]
) -> tuple[FunctionNode, dict[str, ast.expr], frozenset[str]]:
    """The function with a name in place of each pick, those picks, and the lists that it no longer reads."""
    steady = _steady_parameters(function)
    inner = frozenset(each.arg for each in ast.walk(function) if isinstance(each, ast.arg))
    unknown = (scope_of(function).locals | stored_names(function) | inner) - (integers & steady)
    picker = _Picker(lists & steady, unknown, read_names(function) | unknown | steady)
    node = picker.visit(copy.deepcopy(function))
    node.args.args += [ast.arg(name) for name in picker.picks]
    return node, picker.picks, (lists & steady) - read_names(node)


def _steady_parameters(function: FunctionNode) -> frozenset[str]:
    """Those that hold what the caller passed throughout: never converted, assigned or hidden."""
    every = [each for each in ast.walk(function) if isinstance(each, ast.arg)]
    names = [each.arg for each in every]
    plain = (each for each in every if not each.annotation or getattr(each.annotation, "id", "") == "int")
    return frozenset(each.arg for each in plain if names.count(each.arg) == 1) - stored_names(function)


class _Picker(ast.NodeTransformer):
    def __init__(self, lists: frozenset[str], unknown: frozenset[str], taken: frozenset[str]) -> None:
        self._lists, self._unknown, self._taken = lists, unknown, taken
        self._names: dict[str, str] = {}
        self.picks: dict[str, ast.expr] = {}

    def visit_Subscript(self, node: ast.Subscript) -> ast.AST:
        stem = self._list_of(node)
        if stem is None:
            return self.generic_visit(node)
        text = ast.dump(node)
        if text not in self._names:
            name = f"{stem}_{len(self.picks)}"
            while name in self._taken:
                name += "_"
            self._names[text], self.picks[name] = name, node
        return ast.copy_location(ast.Name(self._names[text], ast.Load()), node)

    def _list_of(self, node: ast.expr) -> str | None:
        """The list that the expression picks from, if all its indices are known at the call."""
        while isinstance(node, ast.Subscript) and isinstance(node.ctx, ast.Load):
            is_plain = all(isinstance(part, _PLAIN_INDEX) for part in ast.walk(node.slice))
            if not is_plain or read_names(node.slice) & self._unknown:
                return None
            node = node.value
        return node.id if isinstance(node, ast.Name) and node.id in self._lists else None
