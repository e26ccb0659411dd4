"""The state of a translation: of the whole kernel, of one IR function, and of one inlined call."""

from __future__ import annotations

import ast
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from types import FunctionType
from typing import TYPE_CHECKING, Any, Literal

from headrace.errors import CompileError, Loc
from headrace.frontend import limits
from headrace.frontend.schedules.schedule import Schedule
from headrace.frontend.schedules.sites import LoopSite
from headrace.frontend.syntax import Syntax
from headrace.frontend.translator.blocks import Block
from headrace.frontend.translator.builder import Builder
from headrace.frontend.translator.scope import Scope
from headrace.frontend.translator.values import Value
from headrace.frontend.trees import FunctionNode
from headrace.frontend.types import Type
from headrace.frontend.watch import Watch
from headrace.ir.names import Names
from headrace.ir.nodes import Function, Var

if TYPE_CHECKING:
    from headrace.frontend.translator.regions import OpenRegion

Env = dict[str, Value]

RESULT = "<result>"
"""The key of an `Env` for the value of a call or of a conditional expression."""


class Unassigned(CompileError):
    """A variable is read that has no value on this path. In a loop, a later attempt may find one."""


class Unreachable(Exception):
    """The expression never gives a value, so nothing after it runs."""


@dataclass(eq=False)
class Edge:
    """A path that arrives where others do. What it must do to join them goes at the end of `tail`."""

    env: Env
    tail: Block


@dataclass(eq=False)
class Escape:
    """A path that skips ahead. It has no `exit` if it leaves by the IR's own Break."""

    kind: Literal["break", "continue", "return"]
    edge: Edge
    exit: Block | None  # where it falls out of, into code that it must then skip


@dataclass(frozen=True)
class Scheduled:
    """A kernel's schedule, which reaches its own loops and those of all that it calls."""

    kernel: FunctionNode
    key: Hashable
    schedule: Schedule = field(compare=False)
    loc: Loc = field(compare=False)


@dataclass(eq=False)
class Frame:
    """One call of a Python function."""

    function: FunctionType  # whose globals and closure it sees
    syntax: Syntax
    scope: Scope
    node: FunctionNode
    caller: Loc | None
    schedules: tuple[Scheduled, ...]  # of the kernels that it is within, the innermost first
    parent: Frame | None = None  # of a nested function or a comprehension
    env: Env = field(default_factory=dict)
    locs: dict[ast.AST, Loc] = field(default_factory=dict)
    returns: Type | None = None
    result_name: str = ""
    first_array: int = 0
    escapes: list[Escape] = field(default_factory=list)
    loops: list[bool] = field(default_factory=list)  # for each open loop, whether it runs at run time
    returned: Var | None = None  # set by a `return` inside such a loop
    region: OpenRegion | None = None
    is_comprehension: bool = False
    fold_until: int | None = None  # while trying to run it wholly at compile time, the step to give up at
    unrolls_short_loops: bool = False

    @property
    def is_folding(self) -> bool:
        return self.fold_until is not None

    def sees_local(self, name: str) -> bool:
        return name in self.env or bool(self.parent and self.parent.sees_local(name))


@dataclass(frozen=True)
class Callee:
    function: FunctionType
    syntax: Syntax
    node: FunctionNode
    defaults: dict[str, Value]
    schedules: tuple[Scheduled, ...]
    parent: Frame | None = None

    @property
    def name(self) -> str:
        return self.node.name if isinstance(self.node, ast.FunctionDef) else "lambda"


@dataclass
class Unit:
    """What the functions of one kernel share."""

    watch: Watch = field(default_factory=Watch)
    # By each function with a loop that the schedule has reached, and then by the loop's target.
    loop_sites: dict[Scheduled, dict[FunctionNode, dict[ast.expr, LoopSite]]] = field(default_factory=dict)
    loops: dict[tuple[str, int, int], LoopSite] = field(default_factory=dict)  # as in `Translation`
    functions: dict[str, Function] = field(default_factory=dict)
    function_names: Names = field(default_factory=lambda: Names(()))
    task_families: dict[Hashable, Any] = field(default_factory=dict)
    task_counts: dict[str, int] = field(default_factory=dict)  # in each function's regions, nested ones too
    open_calls: list[FunctionNode] = field(default_factory=list)
    formulas: dict[Loc, str] = field(default_factory=dict)  # as in `Translation`
    sources: dict[str, tuple[str, ...]] = field(default_factory=dict)  # as in `Translation`
    steps: int = 0
    task_arguments: int = 0


@dataclass
class Context:
    unit: Unit
    code: Builder
    frame: Frame
    name: str = ""  # for whatever the built-in function that is being called makes

    def at(self, node: Any) -> Loc:
        """Makes the node the place of the statements and errors that follow."""
        frame = self.frame
        if node not in frame.locs:
            frame.locs[node] = frame.syntax.loc(node, frame.caller)
        self.code.loc = frame.locs[node]
        return self.code.loc

    def error(self, cause: str, remedy: str = "") -> CompileError:
        return CompileError(cause, self.code.loc, remedy)

    def step(self) -> None:
        self.unit.steps += 1
        if self.unit.steps > limits.STEPS:
            raise self.error(
                f"the kernel expands to more than {limits.STEPS} statements, which is the limit",
                "Use run-time loops over arrays in place of compile-time loops over lists.",
            )

    @contextmanager
    def reporting(self) -> Iterator[None]:
        """Reports what Python raises while it computes a constant as an error at the present place."""
        try:
            yield
        except (CompileError, RecursionError):
            raise
        except Exception as error:
            plain = isinstance(error, TypeError | ValueError)
            raise self.error(str(error) if plain else f"{type(error).__name__}: {error}") from None


class Checkpoint:
    """A point that translation can go back to, in order to try a statement another way."""

    def __init__(self, cx: Context) -> None:
        self._cx, self._mark = cx, cx.code.mark()
        self._block, self._position = cx.code.block, len(cx.code.block.items)
        self._env, self._escapes, self._returned = (
            dict(cx.frame.env),
            len(cx.frame.escapes),
            cx.frame.returned,
        )

    @property
    def has_emitted(self) -> bool:
        return len(self._block.items) > self._position

    def restore(self) -> None:
        code, frame = self._cx.code, self._cx.frame
        code.roll_back(self._mark)
        code.block = self._block
        del self._block.items[self._position :]
        del frame.escapes[self._escapes :]
        frame.env, frame.returned = dict(self._env), self._returned


Handler = Callable[..., Value]
