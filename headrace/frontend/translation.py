"""A translated kernel: its IR, and how the user's arguments map onto the IR's parameters."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from headrace.errors import Loc
from headrace.frontend.schedules.sites import LoopSite
from headrace.frontend.types import Type
from headrace.frontend.watch import Watch
from headrace.ir.nodes import Array, Expr, Program, Symbol


@dataclass(frozen=True)
class Parameter:
    name: str
    type: Type
    symbols: tuple[Symbol, ...]  # in order, one for each array, stream and scalar part; dimensions are apart


@dataclass(frozen=True)
class Scratch:
    array: Array
    sizes: tuple[Expr, ...]  # of the kernel's other parameters


@dataclass(frozen=True, eq=False)
class Translation:
    program: Program
    parameters: tuple[Parameter, ...]
    scratch: tuple[Scratch, ...]
    written: frozenset[str]  # the IR names of the arrays that it stores to, and streams that it puts to
    result: Type | None
    watch: Watch
    loops: Mapping[tuple[str, int, int], LoopSite]  # by the file, line and column of each in the IR
    formulas: Mapping[Loc, str]  # the operations that are expanded, and so may round otherwise than NumPy's
    sources: Mapping[str, Sequence[str]]  # the lines of each file, as they were compiled

    def is_current(self) -> bool:
        """Whether every global, closure variable and table that went into the program is still as it was."""
        return self.watch.unchanged()
