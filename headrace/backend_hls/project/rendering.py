"""Fills the templates, and quotes text for the languages that they are in."""

from __future__ import annotations

import shlex
from functools import cache
from pathlib import Path

import jinja2

from headrace import cache as disk
from headrace.backend_hls.text import MARK, one_line, string_literal

_TEMPLATES = Path(__file__).with_name("templates")


def render(template: str, **values: object) -> str:
    return _template(template).render(mark=MARK, **values)


def tcl_word(text: str) -> str:
    """One word in which Tcl substitutes nothing, whatever the encoding in which it reads the script."""
    units = text.encode("utf-16-be", errors="replace")
    characters = (chr(int.from_bytes(units[at : at + 2])) for at in range(0, len(units), 2))
    plain = (
        c if c.isascii() and (c.isalnum() or c in " _-+=.,/%:") else f"\\u{ord(c):04x}" for c in characters
    )
    return f'"{"".join(plain)}"'


def make_word(text: str) -> str:
    """One word of a shell command, as the value of a variable of `make`."""
    return shlex.quote(one_line(text)).replace("$", "$$").replace("#", "'$(HASH)'")


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True, keep_trailing_newline=True
    )
    environment.filters.update(tcl=tcl_word, make=make_word, line=one_line, literal=string_literal)
    return environment


@cache
def _template(name: str) -> jinja2.Template:
    """Parsing the templates takes longer than compiling a small kernel, so their Python is kept."""
    environment, text = _environment(), (_TEMPLATES / f"{name}.j2").read_text(encoding="utf-8")
    key = "\0".join((jinja2.__version__, Path(__file__).read_text(encoding="utf-8"), text))
    python = disk.cached("templates", key, lambda: environment.compile(text, name, raw=True).encode())
    return jinja2.Template.from_code(environment, compile(python, name, "exec"), environment.globals)
