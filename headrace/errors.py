"""The errors that users see, and the source locations that they point at."""

from __future__ import annotations

import linecache
from collections.abc import Iterable
from dataclasses import dataclass, field


@dataclass(frozen=True, slots=True)
class Loc:
    """A span of one line of the user's source. Columns count characters from 0."""

    file: str
    line: int
    column: int = 0
    end_column: int = 0
    caller: Loc | None = None  # the call through which a helper was reached
    source: str = field(default="", compare=False, repr=False)  # the line as it was compiled

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"

    @property
    def text(self) -> str:
        return (self.source or linecache.getline(self.file, self.line)).rstrip()

    def excerpt(self) -> str:
        """The source line with a caret under the span, or nothing if the source is gone."""
        text = self.text
        code = text.lstrip()
        if not code:
            return ""
        indent = len(text) - len(code)
        start = max(self.column, indent)
        end = min(self.end_column, len(text)) if self.end_column > start else len(text)
        return f"\n    {code}\n    {' ' * (start - indent)}{'^' * max(end - start, 1)}"


Note = tuple[str, Loc]
"""Another place that takes part in an error, and what happens there."""


def describe(cause: str, loc: Loc | None, remedy: str = "", notes: Iterable[Note] = ()) -> str:
    lines = [f"{loc}: {cause}{loc.excerpt()}" if loc else cause]
    caller = loc.caller if loc else None
    while caller:
        lines.append(f"{caller}: called from here{caller.excerpt()}")
        caller = caller.caller
    lines += [f"{where}: {what}{where.excerpt()}" for what, where in notes]
    if remedy:
        lines.append(remedy)
    return "\n".join(lines)


class HeadraceError(Exception):
    """A fault in the user's program: where it is, its cause, and the remedy."""

    def __init__(
        self, cause: str, loc: Loc | None = None, remedy: str = "", notes: Iterable[Note] = ()
    ) -> None:
        self.cause, self.loc, self.remedy, self.notes = cause, loc, remedy, tuple(notes)
        self._text = describe(cause, loc, remedy, self.notes)
        super().__init__(cause)

    def __str__(self) -> str:
        return self._text


class CompileError(HeadraceError):
    """The kernel is outside the language, or cannot become hardware."""


class SimulationError(HeadraceError):
    """The kernel went wrong on these arguments."""


class DeadlockError(SimulationError):
    """Tasks wait for each other, and none can go on."""


class ToolError(HeadraceError):
    """An outside tool, such as the C++ compiler, is missing or has failed."""


class ScheduleWarning(UserWarning):
    """A loop misses the II that it asks for."""
