"""The edits of a kernel's source that a schedule stands for."""

from __future__ import annotations

import ast
import builtins
import difflib
import os
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from types import FunctionType
from typing import Any, NamedTuple

from headrace.frontend import language
from headrace.frontend.schedules.schedule import Schedule, keywords, spelled
from headrace.frontend.schedules.sites import LoopSite
from headrace.frontend.syntax import syntax_of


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
            *_defaults(syntax.node, schedule),
        )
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
    defaults = kernel.__kwdefaults__ or {}
    for name, value in schedule.settings.items():
        if name not in defaults or not spelled(value):
            lines.append(f"and configure({name}={spelled(value) or repr(value)})")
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
    line = min(part.lineno for part in (first, *getattr(first, "decorator_list", ())))
    indent = lines[line - 1][: len(lines[line - 1]) - len(lines[line - 1].lstrip())]
    if schedule.bounds:
        test = " and ".join(f"{size} <= {most}" for size, most in schedule.bounds.items())
        is_own_line = first.col_offset == len(indent)
        at = line, first.col_offset
        yield _Edit(at, at, f"assert {test}\n{indent}" if is_own_line else f"assert {test}; ")


def _defaults(node: ast.FunctionDef, schedule: Schedule) -> Iterator[_Edit]:
    for parameter, default in zip(node.args.kwonlyargs, node.args.kw_defaults, strict=True):
        if (
            default
            and parameter.arg in schedule.settings
            and (text := spelled(schedule.settings[parameter.arg]))
        ):
            yield _Edit(_start(default), _end(default), text)


def _annotate(site: LoopSite, annotations: Mapping[str, int]) -> Iterator[_Edit]:
    iterable, names = site.iterable, site.function.__globals__
    package = next((name for name, value in names.items() if value is sys.modules["headrace"]), "hr")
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
