"""Carries out a schedule: all of it in one process, or one node's part of it on an MPI rank."""

from __future__ import annotations

import threading
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from headrace.cluster.machine import ROOT
from headrace.cluster.schedule import Job, Store, Transfer, Work
from headrace.cluster.team import Team
from headrace.cluster.units import Matrix


def run_in_process(job: Job, inputs: tuple[Matrix, ...]) -> tuple[Matrix, ...]:
    stores = [job.store(node, inputs) for node in range(len(job.machine))]
    for step in job.steps():
        if isinstance(step, Work):
            for node in step.nodes:
                step.action(stores[node])
        else:
            for sender, receiver, size in step.messages():
                message = _packed(step, stores[sender], receiver, size)
                step.deliver(stores[receiver], sender, message if sender == receiver else message.copy())
    return stores[ROOT].results


def _packed(step: Transfer, store: Store, receiver: int, size: int) -> Matrix:
    message = step.packed(store, receiver)
    assert message.size == size, f"{step.label} has {message.size} numbers, and the model timed {size}"
    return message


class _Duty(NamedTuple):
    action: Callable[[], None]
    after: list[threading.Event]  # the last duties that used its buffers
    done: threading.Event


class RankRun:
    """A second thread does the node's work, while the calling one, which alone uses MPI, is its link.

    After a failure anywhere, every rank skips its work and sends its messages empty. So all reach the end at
    once, with no message left waiting, and can then tell each other what happened.
    """

    def __init__(self, job: Job, inputs: tuple[Matrix, ...], team: Team) -> None:
        self._job, self._team, self._store = job, team, Store(team.rank)
        self._work: list[_Duty] = []
        self._transfers: list[_Duty] = []
        self._last_users: dict[str, threading.Event] = {}
        self._attempt(partial(self._open_store, inputs))
        for step in job.steps():
            if isinstance(step, Transfer):
                self._add_transfers(step)
            elif team.rank in step.nodes:
                self._add(self._work, step.buffers, partial(self._attempt, partial(step.action, self._store)))

    def run(self) -> tuple[Matrix, ...]:
        worker = threading.Thread(target=self._do_work, name="headrace work", daemon=True)
        worker.start()
        for duty in self._transfers:
            for event in duty.after:
                self._team.wait_for(event)
            duty.action()
            duty.done.set()
        for duty in self._work[-1:]:
            self._team.wait_for(duty.done)
        worker.join()
        return self._store.results

    def _do_work(self) -> None:
        for duty in self._work:
            for event in duty.after:
                event.wait()
            duty.action()
            duty.done.set()

    def _open_store(self, inputs: tuple[Matrix, ...]) -> None:
        self._store = self._job.store(self._team.rank, inputs)

    def _add(self, lane: list[_Duty], buffers: tuple[str, ...], action: Callable[[], None]) -> None:
        after = [self._last_users[buffer] for buffer in buffers if buffer in self._last_users]
        lane.append(_Duty(action, after, threading.Event()))
        self._last_users.update(dict.fromkeys(buffers, lane[-1].done))

    def _add_transfers(self, step: Transfer) -> None:
        for sender, receiver, size in step.messages():
            if sender == receiver == self._team.rank:
                keep = partial(self._attempt, partial(self._keep, step, size))
                self._add(self._transfers, (step.source, step.target), keep)
            elif sender == self._team.rank:
                self._add(self._transfers, (step.source,), partial(self._send, step, receiver, size))
            elif receiver == self._team.rank:
                self._add(self._transfers, (step.target,), partial(self._receive, step, sender, size))

    def _attempt(self, action: Callable[[], Matrix | None]) -> Any:
        if self._team.has_stopped:
            return None
        try:
            return action()
        except BaseException as error:
            self._team.fail(error)
            return None

    def _keep(self, step: Transfer, size: int) -> None:
        node = self._store.node
        step.deliver(self._store, node, _packed(step, self._store, node, size))

    def _send(self, step: Transfer, receiver: int, size: int) -> None:
        self._team.send(self._attempt(partial(_packed, step, self._store, receiver, size)), size, receiver)

    def _receive(self, step: Transfer, sender: int, size: int) -> None:
        self._store.buffers.pop(step.target, None)
        message = np.empty(size, self._job.machine.dtype)
        self._team.receive(message, sender)
        self._attempt(partial(step.deliver, self._store, sender, message))
