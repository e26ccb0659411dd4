"""Concurrent tasks under CPython.

Each task has a thread, but only one runs at a time, until it ends or waits for a token. So a run is
repeatable, a debugger sees one task at once, and a deadlock shows as nobody being able to go on.
"""

from __future__ import annotations

import contextvars
import threading
from collections import defaultdict, deque
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from headrace.errors import DeadlockError, Loc

_here = threading.local()


class _Abandoned(BaseException):
    """Unwinds a task whose run has failed elsewhere."""


def current() -> Thread | None:
    """None outside any region."""
    return getattr(_here, "thread", None)


def give_way(is_idle: bool = False) -> None:
    if thread := current():
        thread.run.idle_polls += is_idle
        thread.wake()
        thread.wait(None)


class _Run:
    """What the threads of one outermost region share."""

    def __init__(self) -> None:
        self.ready: deque[Thread] = deque()
        self.alive: dict[Thread, None] = {}
        self.held: dict[Thread, None] = {}  # tasks that wait for the writer of a buffer
        self.idle_polls = 0
        self.failure: BaseException | None = None

    def release(self, thread: Thread) -> None:
        if thread in self.held:
            del self.held[thread]
            thread.wake()

    def pass_turn(self) -> None:
        # A task may share an array with an earlier one that never writes it, and that needs its tokens.
        if self.held and (not self.ready or self.idle_polls > 2 * len(self.alive)):
            self.idle_polls = 0
            self.release(next(iter(self.held)))
        if not self.ready and not self.failure:
            waits = [(f"`{thread.name}` waits here", thread.loc) for thread in self.alive if thread.loc]
            cause = "deadlock: every task that has not ended waits for a token"
            self.failure = DeadlockError(cause, waits[0][1] if waits else None, notes=waits[:16])
        if self.failure:
            self.abandon()
        else:
            self.ready.popleft().resume()

    def abandon(self) -> None:
        for thread in list(self.alive):
            thread.turn.release()


class Thread:
    def __init__(self, run: _Run, name: str, body: Callable[[], None] | None = None) -> None:
        self.run, self.name, self.body = run, name, body
        self.loc: Loc | None = None
        self.turn = threading.Semaphore(0)
        self.context = contextvars.copy_context()  # carries np.errstate
        run.alive[self] = None

    def wake(self) -> None:
        self.run.ready.append(self)

    def resume(self) -> None:
        if self.body is None:
            self.turn.release()
            return
        body, self.body = self.body, None
        threading.Thread(
            target=self.context.run, args=(self._main, body), name=self.name, daemon=True
        ).start()

    def wait(self, loc: Loc | None) -> None:
        self.loc = loc
        self.run.pass_turn()
        self.turn.acquire()
        self.loc = None
        if self.run.failure:
            raise _Abandoned

    def _main(self, body: Callable[[], None]) -> None:
        _here.thread = self
        try:
            body()
            del self.run.alive[self]
            self.run.pass_turn()
        except _Abandoned:
            pass
        except BaseException as error:
            self.run.failure = self.run.failure or error
            self.run.abandon()


class Task(NamedTuple):
    name: str
    call: Callable[[], Any]
    after: set[int]  # the earlier tasks that may fill a buffer for it


def run_tasks(tasks: list[Task]) -> list[Any]:
    """Runs calls concurrently, and gives their results."""
    if parent := current():
        return _run_under(parent, tasks)
    run = _Run()
    _here.thread = Thread(run, "kernel")
    try:
        return _run_under(_here.thread, tasks)
    except _Abandoned:
        pass
    except BaseException as error:  # Ctrl-C
        run.failure = error
        run.abandon()
    finally:
        _here.thread = None
    assert run.failure
    raise run.failure


def _run_under(parent: Thread, tasks: list[Task]) -> list[Any]:
    run, results = parent.run, dict[int, Any]()
    followers: dict[int, list[int]] = defaultdict(list)

    def body(at: int) -> None:
        results[at] = tasks[at].call()
        for follower in followers[at]:
            if tasks[follower].after <= results.keys():
                run.release(threads[follower])
        if len(results) == len(tasks):
            parent.wake()

    threads = [Thread(run, task.name, partial(body, at)) for at, task in enumerate(tasks)]
    for at, task in enumerate(tasks):
        for earlier in task.after:
            followers[earlier].append(at)
        if task.after:
            run.held[threads[at]] = None
        else:
            threads[at].wake()
    if tasks:
        parent.wait(None)
    return [results[at] for at in range(len(tasks))]
