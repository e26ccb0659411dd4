"""Reads a schedule's text."""

from __future__ import annotations

import re
from functools import cache
from typing import Any

import lark

from headrace.frontend.language import LOOP_KEYWORDS
from headrace.frontend.schedules.schedule import FORMAT, Schedule, Size
from headrace.frontend.schedules.values import NO_LITERAL, read

MAX_CHARACTERS = 1 << 18
_FORMS = "`for i: vectorize=8`, `assert len(x) <= 4096` or `set name = 4`"


@cache
def _parser() -> lark.Lark:
    return lark.Lark.open("grammar.lark", rel_to=__file__, parser="lalr")


def parse(text: str) -> Schedule:
    if len(text) > MAX_CHARACTERS:
        raise ValueError(f"a schedule has at most {MAX_CHARACTERS:,} characters, not {len(text):,}")
    # Before the grammar, which a later format may have left behind.
    if (stated := re.search(r"^\W*schedule\s+(\d{1,18})", text, re.MULTILINE)) and int(stated[1]) != FORMAT:
        raise ValueError(f"the schedule has format {stated[1]}, and this Headrace reads format {FORMAT}")
    try:
        statements: list[Any] = _parser().parse(text).children
    except lark.UnexpectedInput as error:
        line = text.split("\n")[max(error.line, 0) - 1].strip()
        raise ValueError(f"line {error.line} of the schedule, {line!r}, is not like {_FORMS}") from None
    loops: dict[str, dict[str, int]] = {}
    bounds: dict[Size, int] = {}
    settings: dict[str, Any] = {}
    for statement in statements:
        first, *rest = statement.children
        if statement.data == "loop":
            for name, value in (annotation.children for annotation in rest):
                _add(loops.setdefault(str(first), {}), _annotation(name), _literal(value), value)
        elif statement.data == "bound":
            _add(bounds, _size(first), int(rest[0]), rest[0])
        elif statement.data == "setting":
            _add(settings, str(first), _literal(rest[0]), first)
    return Schedule(loops, bounds, settings)


def _add(table: dict[Any, Any], key: Any, value: Any, at: lark.Token) -> None:
    if key in table:
        raise ValueError(f"line {at.line} of the schedule gives `{key}` a second time")
    table[key] = value


def _annotation(name: lark.Token) -> str:
    if name not in LOOP_KEYWORDS:
        known = ", ".join(LOOP_KEYWORDS)
        raise ValueError(f"line {name.line} of the schedule: a loop has no annotation `{name}`, only {known}")
    return str(name)


def _size(tree: Any) -> Size:
    name, *axis = tree.children
    return Size(str(name), None if tree.data == "scalar" else int(axis[0]) if axis else 0)


def _literal(token: lark.Token) -> Any:
    text = token.strip()
    try:
        return read(text)
    except NO_LITERAL:
        raise ValueError(
            f"line {token.line} of the schedule: {text!r} is no Python literal or name"
        ) from None
