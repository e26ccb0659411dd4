"""Real runs on local MPI ranks, whose side of each test is in on_ranks.py."""

import importlib.util
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

# MPICH's launcher for one machine opens no port, and its ranks talk through shared memory.
MPIEXEC = shutil.which(
    "mpiexec.gforker", path=f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
)
LOCAL = {"MPIR_CVAR_CH4_NETMOD": "ucx", "UCX_TLS": "self,sm", "OPENBLAS_NUM_THREADS": "1"}
SCENARIOS = (
    *("results", "same_as_one_process", "messages_are_the_timeline", "long_messages"),
    *("only_the_root_holds_the_matrix", "idle_ranks_sleep", "wrong_rank_count", "bad_input", "unlike_calls"),
    *("failures_reach_every_rank", "the_roots_arguments_hold", "own_communicator"),
)

pytestmark = pytest.mark.skipif(
    not (MPIEXEC and importlib.util.find_spec("mpi4py")) and not os.environ.get("HEADRACE_REQUIRE_MPI"),
    reason="needs mpi4py and MPICH: pip install '.[mpi]'",
)


def launch(ranks, *scenarios):
    command = [MPIEXEC, "-n", str(ranks), sys.executable, "-m", "tests.cluster.on_ranks", *scenarios]
    environment = os.environ | LOCAL | {"MPIEXEC_TIMEOUT": "310"}  # so that a hang leaves no rank behind
    root = Path(__file__).parents[2]
    return subprocess.run(command, cwd=root, env=environment, capture_output=True, text=True, timeout=300)


def test_six_ranks():
    done = launch(6, *SCENARIOS)
    assert done.returncode == 0, done.stderr
    assert {name: done.stdout.count(f"<{name} passed>") for name in SCENARIOS} == dict.fromkeys(SCENARIOS, 6)


@pytest.mark.parametrize(
    ("ranks", "scenario", "message"),
    [
        (6, "uncaught_failure", "OverflowError: too hot"),
        (2, "uncaught_bad_input", "a must hold real numbers"),
        (2, "failure_before_mpi_starts", "FileNotFoundError"),
        (2, "failure_before_the_call", "ZeroDivisionError"),
        (2, "exit_before_the_call", "rank 1 has exited without making this call"),
        (2, "exit_from_own_communicator", "rank 1 has exited without making this call"),
        (2, "exit_before_mpi_starts", "no matrix"),
        (2, "exit_after_the_users_mpi_starts", "no matrix"),
        (2, "exit_while_the_others_wait_elsewhere", "no matrix"),
        (2, "killed", "Killed"),
    ],
)
def test_a_rank_that_fails_ends_the_run(ranks, scenario, message):
    done = launch(ranks, scenario)
    output = done.stdout + done.stderr
    assert message in output and "passed>" not in output
    assert done.returncode != 0 or "signaled with Killed" in output  # for which this launcher may give 0
