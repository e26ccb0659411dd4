"""Finds the MPI ranks. MPI starts only under a launcher, or if the user has started it."""

from __future__ import annotations

import atexit
import functools
import multiprocessing
import os
import signal
import sys
from typing import Any

from headrace.cluster.exits import watch_for_failure
from headrace.cluster.team import Team, leave
from headrace.errors import ToolError

_LAUNCHERS_SET = "PMI_RANK", "PMI_ID", "PMIX_RANK", "OMPI_COMM_WORLD_RANK"
_SECONDS_TO_START = 5
_teams: list[Team] = []


def rank() -> int:
    """This process's number under `mpiexec`, and otherwise 0. Rank 0 is the root."""
    return _world().rank if _is_launched() else 0


def team_for(comm: Any) -> Team | None:
    """The ranks that an entry point's `comm` stands for, or None for one process."""
    if comm is False or (comm is None and not _is_launched()):
        return None
    if comm is None:
        return _world()
    mpi = sys.modules.get("mpi4py.MPI")
    if mpi is None or not isinstance(comm, mpi.Intracomm) or comm == mpi.COMM_NULL:
        raise TypeError(f"comm must be an mpi4py communicator, None or False, not {comm!r}")
    return _team_of(comm)


def _is_launched() -> bool:
    """A rank's `multiprocessing` workers inherit the launcher's variables, but are no ranks."""
    return any(name in os.environ for name in _LAUNCHERS_SET) and not multiprocessing.parent_process()


def _mpi() -> Any:
    try:
        from mpi4py import MPI
    except (ImportError, RuntimeError) as error:
        cause = f"this process is an MPI rank, but mpi4py does not load: {error}"
        raise ToolError(cause, remedy="Install headrace[mpi], or pass comm=False.") from error
    return MPI


def _world() -> Team:
    return _team_of(_mpi().COMM_WORLD)


@functools.cache
def _team_key() -> Any:
    atexit.register(leave, _teams)
    return _mpi().Comm.Create_keyval(delete_fn=_free_team)


def _team_of(comm: Any) -> Team:
    """Kept with the communicator, and freed with it."""
    if comm.Get_attr(_team_key()) is None:
        _teams.append(Team(_mpi(), comm))
        comm.Set_attr(_team_key(), _teams[-1])
    team: Team = comm.Get_attr(_team_key())
    return team


def _free_team(comm: Any, key: Any, team: Team) -> None:
    _teams.remove(team)
    team.free()


def _end_all_ranks(status: int) -> None:
    """A plain exit would leave the others waiting for this rank, or this one waiting for them."""
    if not _is_launched():  # a worker has the hooks too
        return
    sys.stdout.flush()
    sys.stderr.flush()
    if "mpi4py.MPI" not in sys.modules:
        # Only MPI can pass on the status, but it starts only with all the ranks, which may never come.
        # Until it has, a launcher heeds nothing but a death by signal.
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.alarm(_SECONDS_TO_START)
    try:
        mpi = _mpi()
    except ToolError:
        signal.alarm(0)
        return  # nor can any other rank be waiting
    if not mpi.Is_initialized():
        signal.raise_signal(signal.SIGKILL)
    if not mpi.Is_finalized():
        from mpi4py.run import set_abort_status

        signal.alarm(0)
        set_abort_status(status)
        atexit.unregister(leave)


if _is_launched():
    # Last in, so it runs before `leave`, and by then Python has printed the cause.
    watch_for_failure(lambda status: atexit.register(_end_all_ranks, status))
