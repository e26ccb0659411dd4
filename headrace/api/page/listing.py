"""The source of a design's functions, with what the scheduler and the passes say beside each loop."""

from __future__ import annotations

import ast
import keyword
import os
import re
import textwrap
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from headrace.api.report import Report
from headrace.errors import Loc
from headrace.frontend.syntax import parsed
from headrace.frontend.translation import Translation
from headrace.frontend.trees import start_line
from headrace.hardware.report import LoopReport
from headrace.passes.remarks import Remark

_TOKEN = re.compile(
    r"(?P<comment>#.*)"
    r"|(?P<string>(?s:\"\"\".*?\"\"\"|'''.*?''')|\"(?:\\.|[^\"\\\n])*\"|'(?:\\.|[^'\\\n])*')"
    rf"|(?P<keyword>\b(?:{'|'.join(keyword.kwlist)})\b)"
    r"|(?P<number>\b\d[\w.]*)"
    r"|(?P<plain>\w+|(?s:.))"
)
Piece = tuple[str, str]
"""A kind of token, and its text."""


@dataclass
class Line:
    number: int
    pieces: list[Piece] = field(default_factory=list)
    loops: list[LoopReport] = field(default_factory=list)  # its copies that differ, slowest first
    remarks: list[Remark] = field(default_factory=list)

    @property
    def is_marked(self) -> bool:
        return bool(self.loops or self.remarks)


@dataclass(frozen=True)
class Listing:
    file: str
    excerpts: list[list[Line]]

    @property
    def name(self) -> str:
        return os.path.basename(self.file)

    @property
    def loops(self) -> list[LoopReport]:
        return [line.loops[0] for excerpt in self.excerpts for line in excerpt if line.loops]


def listings(report: Report, translation: Translation) -> list[Listing]:
    """One for each file, the kernel's first."""
    marked: dict[str, dict[int, Line]] = defaultdict(dict)

    def line_at(place: Loc | LoopReport | Remark) -> Line:
        return marked[place.file].setdefault(place.line, Line(place.line))

    for function in reversed(translation.program.functions):
        line_at(function.loc)
    for loop in sorted(report.loops, key=lambda loop: (-(loop.ii or 0), -(loop.depth or 0))):
        copies = line_at(loop).loops
        if not any(each.ii == loop.ii and (loop.ii == 1 or each.limit == loop.limit) for each in copies):
            copies.append(loop)
    for remark in report.remarks:
        line_at(remark).remarks.append(remark)
    sources = translation.sources
    return [Listing(file, list(_excerpts(sources.get(file, ()), lines))) for file, lines in marked.items()]


def _excerpts(text: Sequence[str], marked: dict[int, Line]) -> Iterator[list[Line]]:
    """The innermost function round each marked line, or that line alone if there is none."""
    definitions = _definitions("".join(text))
    spans = {
        min((span for span in definitions if number in span), key=len, default=range(number, number + 1))
        for number in marked
    }
    shown = 0
    for span in sorted(spans, key=lambda span: (span.start, -span.stop)):
        if span.stop > shown:
            shown = span.stop
            lines = [marked.get(number) or Line(number) for number in span]
            _highlight(textwrap.dedent("".join(text[max(span.start - 1, 0) : span.stop - 1])), lines)
            yield lines


def _definitions(text: str) -> list[range]:
    return [
        range(start_line(node), (node.end_lineno or 0) + 1)
        for node in ast.walk(parsed(text))
        if isinstance(node, ast.FunctionDef)
    ]


def _highlight(code: str, lines: list[Line]) -> None:
    row = 0
    for token in _TOKEN.finditer(code.removesuffix("\n")):
        kind = token.lastgroup or "plain"
        for breaks, text in enumerate(token[0].split("\n")):
            row += breaks > 0
            pieces = lines[row].pieces
            pieces.append((kind, pieces.pop()[1] + text if pieces and pieces[-1][0] == kind else text))
