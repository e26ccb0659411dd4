"""A scheduled design: what the report, the simulator and the emitter all read.

A function is a sequence of steps, and each step starts in the cycle after the one before it ends.
Overheads, such as entering a loop, are blocks with no statements. Together the steps hold each of
the function's statements once, in order. A function takes at least one cycle.
"""

from __future__ import annotations

import enum
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from headrace.hardware.area import Resources
from headrace.hardware.fifos import fifo_latency
from headrace.hardware.target import Target
from headrace.ir.nodes import Array, Body, Expr, Function, If, Loop, Program, Region, Stmt, Stream, Task


class Action(enum.Enum):
    """What a task does that others can see or delay."""

    GET = enum.auto()
    PUT = enum.auto()
    TRY_GET = enum.auto()
    TRY_PUT = enum.auto()
    EMPTY = enum.auto()
    FULL = enum.auto()
    READ_REQUEST = enum.auto()
    READ = enum.auto()
    WRITE_REQUEST = enum.auto()
    WRITE = enum.auto()
    WRITE_RESPONSE = enum.auto()


@dataclass(frozen=True)
class Burst:
    """The elements of one long request, in primitive operators that load nothing."""

    first: Expr  # counted from the array's start
    count: Expr  # 0 or more


@dataclass(frozen=True)
class Access:
    """One use of a stream or an AXI port, at a stage of its block or of an iteration.

    `statement` says when it happens. None: every time. A stream statement, or one that loads or stores:
    when that runs in lane `lane`, which numbers the iterations of the unrolled loops round it within the
    block, in order. Stream accesses always name their statement. A pipeline's innermost loop: a request
    in its first iteration, a response in its last.

    A request without `burst` asks for `size` bytes. With one, a block evaluates it after its statements,
    and a pipeline on entering its innermost loop. Each direction of a bundle moves data in the order of
    its requests, and a stream or a direction is used at most once a cycle.
    """

    action: Action
    target: Stream | Array
    stage: int
    statement: Stmt | None = None
    lane: int = 0
    size: int = 0  # bytes that a READ or WRITE moves, at most one beat
    burst: Burst | None = None  # also on the response to that request


@dataclass(frozen=True, eq=False)
class Block:
    """Statements with a fixed latency: any loop in them is unrolled, and a `Break` saves no time."""

    statements: Body
    cycles: int  # more than any access's stage; may be 0
    accesses: tuple[Access, ...] = ()


@dataclass(frozen=True, eq=False)
class Pipeline:
    """A pipelined loop. N iterations, one that breaks included, take (N - 1) * ii + depth cycles.

    `loops` is the flattened nest, outermost first. Beside the next loop, an outer body holds only
    statements that take no time. A pipeline that `drains` lets started iterations finish while the gets
    in stage 0 are starved; otherwise any stall freezes it whole.
    """

    loops: tuple[Loop, ...]
    ii: int
    depth: int  # more than any access's stage
    accesses: tuple[Access, ...]
    drains: bool
    limit: str  # what holds the II there, and how to lift it


@dataclass(frozen=True, eq=False)
class Repeat:
    """A loop that runs its steps once an iteration.

    If it `overlaps`, they hold one `Launch` and no access, and each task goes on to the next iteration
    as soon as its buffers allow.
    """

    loop: Loop
    steps: Steps
    overlaps: bool = False


@dataclass(frozen=True, eq=False)
class Branch:
    """An `If` that takes the time of the side that runs. Its condition reads no off-chip memory."""

    statement: If
    then: Steps
    otherwise: Steps


@dataclass(frozen=True, eq=False)
class Launch:
    """A region. Tasks start in its first cycle, or one later, and it ends with the last of them."""

    region: Region
    depths: dict[Stream, int]  # of each stream that it owns
    late: frozenset[Task] = frozenset()  # those that wait a cycle for a start token
    crossings: dict[Stream, int] = field(default_factory=dict)  # extra cycles, between dies or in a busy ring

    def latency(self, stream: Stream, depth: int | None = None) -> int:
        """The cycles from a put until its token can be got, at the stream's own depth or at another."""
        return fifo_latency(stream, depth or self.depths[stream]) + self.crossings.get(stream, 0)


Step = Block | Pipeline | Repeat | Branch | Launch
Steps = tuple[Step, ...]


@dataclass(frozen=True, eq=False)
class Design:
    program: Program
    target: Target
    steps: dict[Function, Steps] = field(repr=False)
    logic: dict[Function, Resources] = field(repr=False, default_factory=dict)  # without storage and tasks
    # The most reads, or writes, that a bank of each array serves in a cycle. Past two, it is copied.
    ram_ports: dict[Function, Counter[str]] = field(repr=False, default_factory=dict)
    # The operators whose stages no Vitis report shows at this clock, with the stages assumed.
    extrapolated: set[tuple[str, int]] = field(repr=False, default_factory=set)


def all_steps(steps: Steps) -> Iterator[Step]:
    """Every step, nested ones too, in source order."""
    for step in steps:
        yield step
        if isinstance(step, Repeat):
            yield from all_steps(step.steps)
        elif isinstance(step, Branch):
            yield from all_steps(step.then + step.otherwise)
