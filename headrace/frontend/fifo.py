"""Streams under CPython."""

from __future__ import annotations

import itertools
import sys
from collections import deque
from typing import Any

from headrace.errors import DeadlockError, Loc, SimulationError
from headrace.frontend.threads import Thread, current, give_way
from headrace.frontend.tokens import put_together
from headrace.frontend.types import StreamType, Type, convert, value_type

_PUTS_A_TURN = 4096  # lets a reader stop a writer that would go on for ever


def callers_line() -> Loc:
    """Where the function that asks was called."""
    frame = sys._getframe(2)
    return Loc(frame.f_code.co_filename, frame.f_lineno)


class Stream:
    """A FIFO, unbounded under CPython. As an annotation, `Stream[f32]` is an AXI4-Stream port."""

    def __init__(self, token: Type, loc: Loc | None = None) -> None:
        self.token, self.loc = token, loc
        self.tokens: deque[Any] = deque()
        self.is_owned = False  # by a region that is running
        self._reader: Thread | None = None

    def __class_getitem__(cls, token: Any) -> StreamType:
        return StreamType(value_type(token))

    def put(self, value: Any) -> None:
        if thread := current():
            thread.run.idle_polls = 0
        self.tokens.append(convert(value, self.token, copy=True))
        if self._reader:
            self._reader.wake()
            self._reader = None
        if len(self.tokens) % _PUTS_A_TURN == 0:
            give_way()

    def get(self) -> Any:
        while not self.tokens:
            thread = current()
            if thread is None:
                remedy = "Tasks run concurrently only in a kernel: use `hr.kernel(function).python(...)`."
                raise DeadlockError("this stream is empty, and nothing can fill it", callers_line(), remedy)
            self._reader = thread
            thread.wait(callers_line())
        return self.tokens.popleft()

    def try_put(self, value: Any) -> bool:
        self.put(value)
        give_way()
        return True

    def try_get(self) -> tuple[bool, Any]:
        if self.empty():
            return False, put_together(itertools.repeat(0), self.token)
        return True, self.tokens.popleft()

    def empty(self) -> bool:
        if not self.tokens:
            give_way(is_idle=True)
        return not self.tokens

    def full(self) -> bool:
        return False


def check_drained(stream: Stream) -> None:
    if stream.tokens:
        cause = f"{len(stream.tokens)} tokens are left in this stream when its region ends"
        raise SimulationError(cause, stream.loc, "Make the reader take as many as the writer puts.")
