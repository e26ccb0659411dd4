"""Messages and failures among MPI ranks. No wait here spins, as MPI's own would."""

from __future__ import annotations

import pickle
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from headrace.cluster.units import Matrix
from headrace.errors import HeadraceError

_DATA, _ALARM = 0, 1  # tags
_PIECE = 1 << 27  # numbers in one MPI message, whose count of bytes may have to fit an int
_FIRST_NAP, _LONGEST_NAP = 2e-5, 5e-3  # seconds
_TESTS_A_NAP = 8  # MPI moves a message along only while it is tested


class RankError(HeadraceError):
    """Another rank has failed. That rank raises the error itself."""


class _Failure(NamedTuple):
    text: str
    has_exited: bool = False


class Team:
    """The ranks of a communicator, on a copy of it, so that the user's messages and ours never meet."""

    def __init__(self, mpi: Any, comm: Any) -> None:
        self._mpi = mpi
        self.rank: int = comm.rank
        self.size: int = comm.size
        self.has_stopped = False  # a rank is known to have failed in this call
        self._error: BaseException | None = None
        self._alarms: list[Any] | None = None  # the requests that tell the others of `_error`
        self._exited: RankError | None = None
        self._comm, request = comm.Idup()
        _nap_until(request.Test)

    def free(self) -> None:
        self._comm.Free()

    def fail(self, error: BaseException) -> None:
        """Any thread may call this. The link's raises the alarm."""
        self._error, self.has_stopped = self._error or error, True

    def agree(self, word: Any = None) -> list[Any]:
        """Gives every rank's `word`, once all have come. If any has failed, all raise."""
        if self._exited:
            raise self._exited
        error, alarms = self._error, self._alarms
        if error:
            word = _Failure("".join(traceback.format_exception_only(error)).strip())
        with self.aborting():
            words, alarmed = zip(*self._exchange((word, alarms is not None)), strict=True)
            heard = [
                self._comm.Irecv(bytearray(), other, _ALARM) for other in self._others() if alarmed[other]
            ]
            _nap_until(lambda: self._mpi.Request.Testall([*heard, *(alarms or ())]))
        self._error, self._alarms, self.has_stopped = None, None, False
        failures = [(other, word) for other, word in enumerate(words) if isinstance(word, _Failure)]
        for other, failure in failures:
            if failure.has_exited:
                self._exited = RankError(f"rank {other} {failure.text}")
        if cause := error or self._exited:
            raise cause
        if failures:
            raise RankError(f"rank {failures[0][0]} failed with {failures[0][1].text}")
        return list(words)

    def leave(self) -> None:
        """At exit, answers the next call that the others make, so that they do not wait for this rank."""
        if not self._exited and not self._mpi.Is_finalized():
            self._exchange((_Failure("has exited without making this call", has_exited=True), False))

    @contextmanager
    def aborting(self) -> Iterator[None]:
        """For code that the other ranks cannot do without, so that an error in it must end them all."""
        try:
            yield
        except BaseException:
            traceback.print_exc()
            sys.stderr.flush()
            self._comm.Abort(1)

    def wait_for(self, event: threading.Event) -> None:
        while not event.wait(_LONGEST_NAP):
            self._mind_alarms()

    def send(self, message: Matrix | None, size: int, receiver: int) -> None:
        """None stands for a message that a failure has left unmade."""
        numbers = np.empty(0) if message is None else message
        for start in range(0, size, _PIECE):
            self._complete(self._comm.Issend(numbers[start : start + _PIECE].view(np.uint8), receiver, _DATA))

    def receive(self, message: Matrix, sender: int) -> None:
        for start in range(0, len(message), _PIECE):
            piece = message[start : start + _PIECE].view(np.uint8)
            if self._complete(self._comm.Irecv(piece, sender, _DATA)).Get_count() != len(piece):
                self.has_stopped = True

    def _complete(self, request: Any) -> Any:
        status = self._mpi.Status()
        self._mind_alarms()
        _nap_until(lambda: request.Test(status), self._mind_alarms)
        return status

    def _mind_alarms(self) -> None:
        if self._error and self._alarms is None:
            self._alarms = [self._comm.Isend(b"", other, _ALARM) for other in self._others()]
        if self._comm.Iprobe(tag=_ALARM):
            self.has_stopped = True

    def _others(self) -> Iterator[int]:
        return (other for other in range(self.size) if other != self.rank)

    def _exchange(self, word: Any) -> list[Any]:
        own, sizes = pickle.dumps(word), np.zeros(self.size, np.int64)
        size = np.array([len(own)], np.int64)
        _nap_until(self._comm.Iallgather(size, sizes).Test)
        joined = np.empty(sizes.sum(), np.uint8)
        _nap_until(self._comm.Iallgatherv(own, (joined, sizes.tolist())).Test)
        return [pickle.loads(each.tobytes()) for each in np.split(joined, np.cumsum(sizes)[:-1])]


def _nap_until(is_done: Callable[[], bool], meanwhile: Callable[[], None] = lambda: None) -> None:
    nap = _FIRST_NAP
    while not any(is_done() for _ in range(_TESTS_A_NAP)):
        meanwhile()
        time.sleep(nap)
        nap = min(nap * 1.25, _LONGEST_NAP)
