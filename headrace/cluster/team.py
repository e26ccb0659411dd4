"""Messages and failures among MPI ranks. No wait here spins, as MPI's own would."""

from __future__ import annotations

import pickle
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from headrace.cluster.units import Matrix
from headrace.errors import HeadraceError

_DATA, _ALARM = 0, 1  # tags
_PIECE = 1 << 27  # numbers in one MPI message, whose count of bytes may have to fit an int
_FIRST_NAP, _LONGEST_NAP = 2e-5, 5e-3  # seconds
_GONE = -1  # for the size of a word, from a rank that will make no more calls
_TESTS_A_NAP = 8  # MPI moves a message along only while it is tested


class RankError(HeadraceError):
    """Another rank has failed. That rank raises the error itself."""


class _Failure(NamedTuple):
    text: str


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
        self._sizes = np.zeros(self.size, np.int64)  # of each rank's word
        self._comm, request = comm.Idup()
        _nap_until(request.Test)

    def free(self) -> None:
        leave([self])
        self._comm.Free()

    def fail(self, error: BaseException) -> None:
        """Any thread may call this. The link's raises the alarm."""
        self._error, self.has_stopped = self._error or error, True

    def agree(self, word: Any = None) -> list[Any]:
        """Gives every rank's `word`, once all have come. If any has failed, all raise."""
        error, alarms = self._error, self._alarms
        if error:
            word = _Failure("".join(traceback.format_exception_only(error)).strip())
        with self.aborting():
            answers = [] if self._exited else self._exchange((word, alarms is not None))
        if self._exited:
            self._error = None
            raise error or self._exited
        words, alarmed = zip(*answers, strict=True)
        with self.aborting():
            heard = [
                self._comm.Irecv(bytearray(), other, _ALARM) for other in self._others() if alarmed[other]
            ]
            _nap_until(lambda: self._mpi.Request.Testall([*heard, *(alarms or ())]))
        self._error, self._alarms, self.has_stopped = None, None, False
        if error:
            raise error
        for other, answer in enumerate(words):
            if isinstance(answer, _Failure):
                raise RankError(f"rank {other} failed with {answer.text}")
        return list(words)

    def say_goodbye(self) -> Callable[[], bool]:
        """Answers the next call that the others make. Gives a test of whether they have heard."""
        if self._exited or self._mpi.Is_finalized():
            return lambda: True
        self._exited = RankError("this rank has left the others")
        return self._share_size(_GONE)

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

    def _share_size(self, size: int) -> Callable[[], bool]:
        self._sizes[self.rank] = size
        is_done: Callable[[], bool] = self._comm.Iallgather(self._mpi.IN_PLACE, self._sizes).Test
        return is_done

    def _exchange(self, word: Any) -> list[Any]:
        """Gives no words if a rank has gone."""
        own, sizes = pickle.dumps(word), self._sizes
        _nap_until(self._share_size(len(own)))
        if _GONE in sizes:
            self._exited = RankError(f"rank {sizes.argmin()} has exited without making this call")
            return []
        joined = np.empty(sizes.sum(), np.uint8)
        _nap_until(self._comm.Iallgatherv(own, (joined, sizes.tolist())).Test)
        return [pickle.loads(each.tobytes()) for each in np.split(joined, np.cumsum(sizes)[:-1])]


def leave(teams: Iterable[Team]) -> None:
    """So that no rank waits for this one. It tells all its teams at once, as any may make the next call."""
    for has_heard in [team.say_goodbye() for team in teams]:
        _nap_until(has_heard)


def _nap_until(is_done: Callable[[], bool], meanwhile: Callable[[], None] = lambda: None) -> None:
    nap = _FIRST_NAP
    while not any(is_done() for _ in range(_TESTS_A_NAP)):
        meanwhile()
        time.sleep(nap)
        nap = min(nap * 1.25, _LONGEST_NAP)
