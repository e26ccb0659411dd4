"""Finds a function's syntax tree, and proves that it is the one that Python compiled."""

from __future__ import annotations
import __future__

import ast
import copy
import linecache
import sys
import warnings
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from types import CodeType, FunctionType
from typing import Any
from weakref import WeakKeyDictionary

from headrace.errors import CompileError, Loc
from headrace.frontend.trees import FunctionNode, start_line

_TEXT_AT_DECORATION: WeakKeyDictionary[FunctionType, list[str]] = WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class Syntax:
    node: FunctionNode
    file: str
    lines: tuple[str, ...]

    def loc(self, node: Any, caller: Loc | None = None) -> Loc:
        line = self.lines[node.lineno - 1]
        start = node.col_offset
        end = node.end_col_offset if node.end_lineno == node.lineno else 0
        if not line.isascii():  # the tree counts bytes
            start, end = (len(line.encode()[:at].decode(errors="ignore")) for at in (start, end))
        return Loc(self.file, node.lineno, start, end, caller, line)


_FOUND: WeakKeyDictionary[FunctionType, tuple[CodeType, Syntax]] = WeakKeyDictionary()


def first_line(function: FunctionType) -> Loc:
    return Loc(function.__code__.co_filename, function.__code__.co_firstlineno)


def nested_codes(code: CodeType) -> Iterator[CodeType]:
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield constant
            yield from nested_codes(constant)


def keep_source(function: FunctionType) -> None:
    """Reads the source of a kernel and of its helpers now, before anyone can edit the files."""
    pending, fresh = [function], set()
    while pending:
        function = pending.pop()
        if function in _TEXT_AT_DECORATION:
            continue
        code = function.__code__
        if code.co_filename not in fresh:
            fresh.add(code.co_filename)
            linecache.checkcache(code.co_filename)
        _TEXT_AT_DECORATION[function] = linecache.getlines(code.co_filename, function.__globals__)
        named = (function.__globals__.get(name) for name in code.co_names)
        pending += [value for value in named if isinstance(value, FunctionType)]


def syntax_of(function: FunctionType, caller: Loc | None = None) -> Syntax:
    code = function.__code__
    if function in _FOUND and _FOUND[function][0] is code:
        return _FOUND[function][1]
    has_text = False
    for lines in _texts(function):
        has_text = has_text or bool(lines)
        if node := _matching_node(function, "".join(lines)):
            _FOUND[function] = code, Syntax(node, code.co_filename, tuple(lines))
            return _FOUND[function][1]
    loc = Loc(code.co_filename, code.co_firstlineno, caller=caller)
    if has_text:
        cause = f"the source of `{code.co_name}` has changed since Python loaded it"
        raise CompileError(cause, loc, "Reload the module, or start Python again.")
    cause = f"the source of `{code.co_name}` cannot be found"
    raise CompileError(cause, loc, "Define it with `def` in a file, or in an IPython or Jupyter cell.")


def _texts(function: FunctionType) -> Iterator[list[str]]:
    file = function.__code__.co_filename
    yield _TEXT_AT_DECORATION.get(function, [])
    yield linecache.getlines(file, function.__globals__)
    linecache.checkcache(file)
    yield linecache.getlines(file, function.__globals__)


def _matching_node(function: FunctionType, text: str) -> FunctionNode | None:
    code = function.__code__
    module = parsed(text)
    for statement in module.body:
        if not start_line(statement) <= code.co_firstlineno <= (statement.end_lineno or 0):
            continue
        nodes = [
            node for node in ast.walk(statement) if isinstance(node, FunctionNode) and _is_at(node, code)
        ]
        if nodes and any(code in codes for codes in _compilations(function, text, module, statement)):
            return min(nodes, key=lambda node: _misfit(node, code))
    return None


def _is_at(node: FunctionNode, code: CodeType) -> bool:
    return start_line(node) == code.co_firstlineno and getattr(node, "name", "<lambda>") == code.co_name


def _misfit(node: FunctionNode, code: CodeType) -> tuple[int, int]:
    """Tells lambdas on one line apart: the right one is the innermost whose body holds the instructions."""
    body: Any = node.body if isinstance(node, ast.Lambda) else node
    first, last = (body.lineno, body.col_offset), (body.end_lineno, body.end_col_offset)
    spans = [((line, start), (end_line, end)) for line, end_line, start, end in code.co_positions() if end]
    return sum(not (first <= start and end <= last) for start, end in spans), -node.col_offset


@lru_cache(maxsize=32)
def parsed(text: str) -> ast.Module:
    """Empty if the text is no Python."""
    with suppress(SyntaxError, ValueError), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return ast.parse(text.removeprefix("\ufeff"))
    return ast.Module([], [])


def _compilations(
    function: FunctionType, text: str, module: ast.Module, statement: ast.stmt
) -> Iterator[list[CodeType]]:
    """The code that the text gives, in each way that it may have been loaded."""
    # Which names are imports changes the bytecode. IPython compiles each statement without them.
    alone, whole = ast.Module([statement], []), module
    imports = [each for each in module.body if isinstance(each, ast.Import | ast.ImportFrom)]
    with_imports = ast.Module([*(each for each in imports if each is not statement), statement], [])
    rewriter = sys.modules.get("_pytest.assertion.rewrite")
    loader = function.__globals__.get("__loader__")
    for tree in (with_imports, alone, whole):
        yield _codes(tree, function.__code__)
        if rewriter and "@pytest_ar" in function.__globals__:
            tree = copy.deepcopy(tree)
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                file, config = function.__code__.co_filename, getattr(loader, "config", None)
                rewriter.rewrite_asserts(tree, text.encode(), file, config)
            yield _codes(tree, function.__code__)


def _codes(tree: ast.Module, like: CodeType) -> list[CodeType]:
    flags = like.co_flags & __future__.annotations.compiler_flag | ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
    with suppress(SyntaxError), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return list(nested_codes(compile(tree, like.co_filename, "exec", flags, dont_inherit=True)))
    return []
