"""The edits of a kernel's source that a schedule stands for."""

from __future__ import annotations

import ast
import builtins
import contextlib
import difflib
import os
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from types import FunctionType
from typing import Any, NamedTuple

from headrace.frontend import language
from headrace.frontend.schedules.schedule import Schedule, keywords
from headrace.frontend.schedules.sites import LoopSite
from headrace.frontend.schedules.values import PACKAGES, spelled
from headrace.frontend.syntax import syntax_of
from headrace.frontend.trees import start_line


class _Edit(NamedTuple):
    """Text for the span from one (line, byte) to another."""

    start: tuple[int, int]
    end: tuple[int, int]
    text: str


def edited_sources(
    kernel: FunctionType, sites: Iterable[LoopSite], schedule: Schedule
) -> dict[str, tuple[list[str], list[str]]]:
    """The lines of each file that changes, before and after."""
    syntax = syntax_of(kernel)
    texts, edits = {syntax.file: syntax.lines}, defaultdict[str, list[_Edit]](list)
    if isinstance(syntax.node, ast.FunctionDef):
        edits[syntax.file] += (
            *_asserts(syntax.node, syntax.lines, schedule),
            *_defaults(syntax.node, _new_defaults(kernel, schedule)),
        )
        for text in _new_defaults(kernel, schedule).values():
            edits[syntax.file] += _imports(text.partition(".")[0], kernel, syntax.lines)
    for site in sites:
        if site.name in schedule.loops:
            texts[site.syntax.file] = site.syntax.lines
            edits[site.syntax.file] += _annotate(site, schedule.loops[site.name])
    return {file: (list(texts[file]), _applied(texts[file], own)) for file, own in edits.items() if own}


def source_edits(kernel: FunctionType, sites: Iterable[LoopSite], schedule: Schedule) -> str:
    """As a unified diff, and then the settings that are no default in the source."""
    lines: list[str] = []
    for file, (old, new) in edited_sources(kernel, sites, schedule).items():
        name = os.path.basename(file)
        diff = difflib.unified_diff(old, new, name, name, n=1)
        lines += (line.rstrip("\r\n") for line in diff)
    for name, value in schedule.settings.items():
        if name not in _new_defaults(kernel, schedule):
            lines.append(f"and configure({name}={spelled(value, kernel.__globals__) or repr(value)})")
    return "\n".join(lines)


def _start(node: ast.AST) -> tuple[int, int]:
    assert isinstance(node, ast.expr | ast.stmt | ast.keyword)
    return node.lineno, node.col_offset


def _end(node: ast.AST) -> tuple[int, int]:
    assert isinstance(node, ast.expr | ast.stmt | ast.keyword) and node.end_lineno
    return node.end_lineno, node.end_col_offset or 0


def _asserts(node: ast.FunctionDef, lines: tuple[str, ...], schedule: Schedule) -> Iterator[_Edit]:
    has_docstring = ast.get_docstring(node) is not None and len(node.body) > 1
    first = node.body[has_docstring]
    line = start_line(first)
    indent = lines[line - 1][: len(lines[line - 1]) - len(lines[line - 1].lstrip())]
    if schedule.bounds:
        test = " and ".join(f"{size} <= {most}" for size, most in schedule.bounds.items())
        is_own_line = first.col_offset == len(indent)
        at = line, first.col_offset
        yield _Edit(at, at, f"assert {test}\n{indent}" if is_own_line else f"assert {test}; ")


def _new_defaults(kernel: FunctionType, schedule: Schedule) -> dict[str, str]:
    """The text of each setting that can stand as a parameter's default."""
    own = (name for name in kernel.__kwdefaults__ or () if name in schedule.settings)
    return {name: text for name in own if (text := spelled(schedule.settings[name], kernel.__globals__))}


def _defaults(node: ast.FunctionDef, texts: Mapping[str, str]) -> Iterator[_Edit]:
    for parameter, default in zip(node.args.kwonlyargs, node.args.kw_defaults, strict=True):
        if default and parameter.arg in texts:
            yield _Edit(_start(default), _end(default), texts[parameter.arg])


def _imports(name: str, function: FunctionType, lines: tuple[str, ...]) -> Iterator[_Edit]:
    """Of a package that an edit names and the module lacks, after any docstring and `__future__` import."""
    if name in PACKAGES and name not in function.__globals__:
        line = 1
        with contextlib.suppress(SyntaxError, StopIteration):  # a notebook's cell need not be Python
            first = next(each for each in ast.parse("".join(lines)).body if not _must_lead(each))
            line = start_line(first)
        yield _Edit((line, 0), (line, 0), f"import {PACKAGES[name]} as {name}\n")


def _must_lead(statement: ast.stmt) -> bool:
    is_docstring = isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)
    return is_docstring or getattr(statement, "module", None) == "__future__"


def _annotate(site: LoopSite, annotations: Mapping[str, int]) -> Iterator[_Edit]:
    iterable, names = site.iterable, site.function.__globals__
    package = next((name for name, value in names.items() if value is sys.modules["headrace"]), "hr")
    yield from _imports(package, site.function, site.syntax.lines)
    called = _meaning(iterable.func, names) if isinstance(iterable, ast.Call) else None
    if not isinstance(iterable, ast.Call) or not any(
        called is each for each in (builtins.range, language.range, language.loop)
    ):
        is_bare_tuple = isinstance(iterable, ast.Tuple)
        yield _Edit(_start(iterable), _start(iterable), f"{package}.loop(" + "(" * is_bare_tuple)
        yield _Edit(_end(iterable), _end(iterable), ")" * is_bare_tuple + f", {keywords(annotations)})")
        return
    if called is builtins.range:
        yield _Edit(_start(iterable.func), _end(iterable.func), f"{package}.range")
    added = dict(annotations)
    for keyword in iterable.keywords:
        if keyword.arg in added:
            yield _Edit(_start(keyword.value), _end(keyword.value), str(added.pop(keyword.arg)))
    if added:
        given = [*iterable.args, *iterable.keywords]
        line, column = _end(iterable)
        at = max(map(_end, given)) if given and not _is_bracketed(site, given) else (line, column - 1)
        yield _Edit(at, at, ", " * bool(given) + keywords(added))


def _is_bracketed(site: LoopSite, given: list[Any]) -> bool:
    """Whether the last argument stands in brackets, which are no part of its span."""
    (line, column), (end_line, end) = max(map(_end, given)), _end(site.iterable)
    rest = site.syntax.lines[line - 1].encode()[column : end - 1 if line == end_line else None]
    return rest.lstrip().startswith(b")")


def _meaning(node: ast.expr, names: Mapping[str, Any]) -> Any:
    if isinstance(node, ast.Attribute):
        return getattr(_meaning(node.value, names), node.attr, None)
    return names.get(node.id, getattr(builtins, node.id, None)) if isinstance(node, ast.Name) else None


def _applied(lines: tuple[str, ...], edits: list[_Edit]) -> list[str]:
    encoded = [line.encode() for line in lines]  # the tree counts bytes
    for (line, start), (end_line, end), text in sorted(set(edits), reverse=True):
        encoded[line - 1 : end_line] = [
            encoded[line - 1][:start] + text.encode() + encoded[end_line - 1][end:]
        ]
    return b"".join(encoded).decode().splitlines(keepends=True)
