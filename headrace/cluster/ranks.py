"""Finds the MPI ranks. MPI starts only under a launcher, or if the user has started it."""

from __future__ import annotations

import atexit
import functools
import os
import signal
import sys
from typing import Any

from headrace.cluster.team import Team
from headrace.errors import ToolError

_LAUNCHERS_SET = "PMI_RANK", "PMI_ID", "PMIX_RANK", "OMPI_COMM_WORLD_RANK"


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
    return _world() if comm == mpi.COMM_WORLD else _team_of(comm)


def _is_launched() -> bool:
    return any(name in os.environ for name in _LAUNCHERS_SET)


def _mpi() -> Any:
    try:
        from mpi4py import MPI
    except (ImportError, RuntimeError) as error:
        cause = f"this process is an MPI rank, but mpi4py does not load: {error}"
        raise ToolError(cause, remedy="Install headrace[mpi], or pass comm=False.") from error
    return MPI


@functools.cache
def _world() -> Team:
    team = _team_of(_mpi().COMM_WORLD)
    atexit.register(team.leave)
    return team


@functools.cache
def _team_key() -> Any:
    return _mpi().Comm.Create_keyval(delete_fn=lambda comm, key, team: team.free())


def _team_of(comm: Any) -> Team:
    """Kept with the communicator, and freed with it."""
    if comm.Get_attr(_team_key()) is None:
        comm.Set_attr(_team_key(), Team(_mpi(), comm))
    team: Team = comm.Get_attr(_team_key())
    return team


def _end_all_ranks() -> None:
    """A plain exit would leave the others waiting for this rank, or this one waiting for them."""
    sys.stdout.flush()
    sys.stderr.flush()
    mpi = sys.modules.get("mpi4py.MPI")
    if mpi is None or not mpi.Is_initialized():
        signal.raise_signal(signal.SIGKILL)  # until MPI starts, a launcher heeds only a death by signal
    else:
        from mpi4py.run import set_abort_status

        set_abort_status(1)
        if _world.cache_info().currsize:
            atexit.unregister(_world().leave)


def _watch_for_uncaught_errors() -> None:
    show = sys.excepthook

    def show_and_end(*error: Any) -> None:
        show(*error)
        if not hasattr(sys, "ps1"):  # an interactive session goes on
            _end_all_ranks()

    sys.excepthook = show_and_end


if _is_launched():
    _watch_for_uncaught_errors()
