"""Results as text for a terminal and as HTML for a notebook."""

from __future__ import annotations

import html
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any


@dataclass(frozen=True)
class Table:
    """The first column names each row, and the others hold figures."""

    header: tuple[str, ...]
    rows: Sequence[tuple[object, ...]]
    max_rows: int = 24

    def text(self) -> str:
        cells = [self.header, *self._cells()]
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        return "\n".join(
            "  ".join([name.ljust(widths[0]), *map(str.rjust, figures, widths[1:])]).rstrip()
            for name, *figures in cells
        )

    def html(self) -> str:
        rows = [_html_row("th", self.header), *(_html_row("td", row) for row in self._cells())]
        return f"<table>{''.join(rows)}</table>"

    def _cells(self) -> list[tuple[str, ...]]:
        cells = [tuple(map(_cell, row)) for row in self.rows[: self.max_rows]]
        if len(self.rows) > self.max_rows:
            cells.append((f"and {len(self.rows) - self.max_rows:,} more", *[""] * (len(self.header) - 1)))
        return cells


Part = str | Table


class Displayed:
    """Prints, and shows in IPython and Jupyter, as its `_parts`."""

    __slots__ = ()

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        # IPython prefers a class's own `__repr__`, such as a dataclass's, to a printer that it inherits.
        cls._repr_pretty_ = cls._repr_pretty_  # type: ignore[method-assign]

    def _parts(self) -> list[Part]:
        return [repr(self)]

    def __str__(self) -> str:
        return "\n\n".join(part if isinstance(part, str) else part.text() for part in self._filled_parts())

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(str(self))

    def _repr_html_(self) -> str:
        return "".join(
            _paragraph(part) if isinstance(part, str) else part.html() for part in self._filled_parts()
        )

    def _filled_parts(self) -> list[Part]:
        return [part for part in self._parts() if isinstance(part, str) or part.rows]


def shown_fields(record: Any) -> dict[str, Any]:
    """Those of a dataclass that its `repr` has."""
    return {field.name: getattr(record, field.name) for field in fields(record) if field.repr}


def duration(seconds: float) -> str:
    units = ((1.0, "s"), (1e-3, "ms"), (1e-6, "us"))
    scale, unit = next((entry for entry in units if seconds >= entry[0]), (1e-9, "ns"))
    return f"{seconds / scale:.4g} {unit}"


def scaled(value: float, unit: str) -> str:
    """With an SI prefix, as in `4.2 GB/s`."""
    if value == math.inf:
        return "no limit"
    steps = min(max(math.floor(math.log10(value) / 3), -3), 4) if value > 0 else 0
    return f"{value / 1000**steps:.4g} {'num kMGT'[steps + 3].strip()}{unit}"


def _cell(value: object) -> str:
    return f"{value:,}" if isinstance(value, int) else str(value)


def _paragraph(text: str) -> str:
    """Keeps its lines, and sets what is in backticks as code."""
    marked = re.sub(r"`([^`\n]+)`", r"<code>\1</code>", html.escape(text))
    return f'<p style="white-space: pre-wrap">{marked}</p>'


def _html_row(tag: str, cells: Sequence[str]) -> str:
    return "<tr>" + "".join(f"<{tag}>{html.escape(cell)}</{tag}>" for cell in cells) + "</tr>"
