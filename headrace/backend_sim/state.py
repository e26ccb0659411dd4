"""The memory that Python, the generated code and the engine share. Every field is 64 bits.

A field that a comment gives a type is the address of one, and `[T]` is the address of an array.
"""

from __future__ import annotations

import ctypes
import enum
import inspect
from typing import TypeVar

WORD = 8
NEVER = 1 << 62
MAX_CYCLES = 1 << 56  # years at any clock, and far from where a count would wrap
LONG_AGO = -(1 << 40)
PAGE_BYTES = 4096  # no AXI burst crosses a page
BANK_TICKS = 16  # a bank's time is counted in these parts of a cycle
RATE_BITS = 16  # binary places of a bank's ticks for each byte
JUMP_LEVELS = 5
MARK_WORDS = 4  # that a level keeps for each process and channel

# A trace record is `count` iterations, each issued `delay` slots after the one before, then a mask
# of the sites that each one uses. A negative count announces a burst instead: see `engine.trace`.
DELAY, COUNT, MASK = 0, 1, 2
ENTRY_WORDS = 3  # of an entry in a `Queue`

_S = TypeVar("_S", bound=ctypes.Structure)


def _struct(kind: type[_S]) -> type[_S]:
    kind._fields_ = [(name, ctypes.c_int64) for name in inspect.get_annotations(kind)]
    return kind


def offset(kind: type[ctypes.Structure], name: str) -> int:
    return int(getattr(kind, name).offset)


def address(struct: ctypes.Structure, name: str = "") -> int:
    return ctypes.addressof(struct) + (offset(type(struct), name) if name else 0)


class Kind(enum.IntEnum):
    """What the engine does when a site's slot happens."""

    NOTHING = 0
    GET = 1
    PUT = 2
    READ_REQUEST = 3
    READ = 4
    WRITE_REQUEST = 5
    WRITE = 6
    WRITE_RESPONSE = 7
    FINISH = 8


class Yield(enum.IntEnum):
    """Why a task's code returned."""

    WAIT = 0  # until the word at `Process.watched` reaches `Process.wanted`
    PAUSE = 1  # until no other task can run
    LAUNCH = 2
    FINISH = 3
    PRINT = 4
    FAULT = 5


class Event(enum.IntEnum):
    """Why the driver, or the engine under it, returned."""

    DONE = 0
    BREATHER = 1  # a slice of work is spent
    STUCK = 2  # for want of values, or of room for them
    DEADLOCK = 3
    TIME_UP = 4
    PRINT = 5
    FAULT = 6
    LEFTOVER = 7
    JUMPED = 8  # the driver alone sees this


@_struct
class Buffer(ctypes.Structure):
    """A stream's values: a ring of tokens."""

    data: int
    mask: int
    head: int  # tokens got
    tail: int  # tokens put


@_struct
class Queue(ctypes.Structure):
    data: int
    mask: int
    head: int
    tail: int


@_struct
class Fifo(ctypes.Structure):
    """A stream's timing, or a handshake between tasks."""

    get_ready: int  # the first cycle in which a get may happen
    put_ready: int
    depth: int
    latency: int
    puts: int
    gets: int
    last_get: int
    put_times: int  # [cycle] of the newest tokens
    mask: int
    peak: int
    tokens: int  # `puts`, and those that jumps passed over


@_struct
class Bank(ctypes.Structure):
    free: int  # the tick at which it has served all that it was asked
    ticks_per_byte: int
    least_ticks: int


@_struct
class Channel(ctypes.Structure):
    """One direction of an AXI bundle."""

    ready: int  # the first cycle for the next read or write
    response_ready: int
    writes: int  # whether it is the write direction
    latency: int
    beat_bits: int  # log2 of a beat's bytes
    burst_beats: int
    longest_burst: int  # bytes
    outstanding: int
    bank: int  # Bank, or 0 for ideal memory
    requests: int  # Queue of (cycle, bytes not yet in a burst, bytes to the page's end or 0)
    flight: int  # Queue of read bursts (first cycle, bytes), or of write responses (cycle)
    left: int  # bytes of the present burst
    moved: int  # bytes in all
    # The rest is for writes only.
    burst_bytes: int
    requested: int  # the cycle of the present burst's request
    is_last: int  # whether the present burst ends its request
    beats: int  # in finished bursts
    departures: int  # [cycle] of the last 2 * burst_beats beats
    bursts: int
    endings: int  # [cycle] at which each of the last `outstanding` bursts was out
    bus_free: int


@_struct
class Site(ctypes.Structure):
    """One access of one task."""

    ready: int  # the word that says from which cycle it may happen
    kind: int
    target: int  # Fifo or Channel
    stage: int
    size: int
    bubble: int  # the II, for a get that gates a draining pipeline
    announced: int  # Queue of a burst request's (bytes, bytes to the page's end or 0), or 0
    stalled: int  # cycles


@_struct
class Process(ctypes.Structure):
    """One task of the flattened design."""

    # Values.
    code: int  # the word that holds the address of its function
    frame: int  # its variables and local arrays
    resume: int
    watched: int
    wanted: int
    paused: int
    fuel: int
    detail: int  # the number of the fault, the print or the region
    permits: int  # launches, and ends of the tasks that must come first
    permits_per_run: int
    runs: int
    successors: int  # [Process], up to a 0
    group: int  # Group that it is in
    groups: int  # [Group] that it launches
    children_done: int
    stops: int  # that the kernel has reached: one before and one after each part that repeats
    stops_passed: int  # it waits at any later one, for `repeats`
    skips: int  # whether it leaves the next part out
    # The trace, and the iteration that follows its last record.
    is_tracing: int
    words: int  # of a mask
    records: int
    record_mask: int
    written: int
    room: int  # records that may wait for the engine
    open_delay: int
    open_mask: int  # [mask]
    horizon: int  # the stage from which the open iteration may have more accesses
    question: int  # one more than the number of the site that awaits an answer
    answers: int
    answer: int
    # Time.
    wake: int  # the word that says when to look at it again
    due: int
    blocker: int  # Site
    sites: int  # [Site]
    site_count: int
    stage_zero: int  # [mask]
    gates: int  # [mask]
    handshakes: int  # [mask] of the sites whose slots take no time
    future: int  # [mask] for each slot in flight
    future_mask: int
    slot: int
    last_busy: int  # the last slot in `future` that holds an access
    issue: int  # the slot of the latest iteration
    next_issue: int
    entering: int  # [mask] of the next iteration
    limit: int  # the first slot of which not all is known
    read: int  # records finished
    used: int  # iterations of the next record
    opened: int  # whether the open iteration has been issued
    scattered: int  # [mask] of the open iteration's accesses that are in `future`


@_struct
class Group(ctypes.Structure):
    """The tasks of a region."""

    parent: int  # Process
    tasks: int  # [Process], up to a 0
    buffers: int  # [Buffer], up to a 0
    running: int


@_struct
class Level(ctypes.Structure):
    """A search for a period: a remembered state, against which later ones are compared."""

    signature: int
    time: int
    age: int
    window: int  # the age at which the state is replaced
    is_set: int
    misses: int
    exact: int  # [word] that must repeat
    marks: int  # [word] that move on in each period
    totals: int  # [word]: the statistics


@_struct
class Machine(ctypes.Structure):
    processes: int  # [Process]; the kernel is first
    process_count: int
    fifos: int  # [Fifo]
    fifo_count: int
    channels: int  # [Channel]
    channel_count: int
    totals: int  # [address] of every statistic
    total_count: int
    levels: int  # [Level]
    scratch: int  # [word], as long as a level's `exact`
    timed: int
    keeps_trace: int
    jumps: int
    now: int
    skipped: int  # cycles that jumps passed over; the true time is `now + skipped`
    until: int
    finished: int
    signature: int
    changed_record: int  # whether a task did in the last cycle
    awaits_change: int
    landed: int  # one more than the level of the jump that was the last thing to happen, or 0
    culprit: int  # the Process, or the Buffer, that an event concerns
    work: int  # fuel spent in the last call of the driver
    slice: int  # the fuel after which it returns
