"""What each rank runs for test_mpi.py: the scenarios that the command line names."""

import os
import signal
import sys
import time
import tracemalloc
from contextlib import contextmanager, suppress
from unittest import mock

import numpy as np

import headrace as hr
from headrace import cluster
from headrace.cluster import team
from headrace.cluster.units import ProcessorUnit
from tests.cluster.clusters import SHAPES, assert_close, check_against_scipy, matrix, nodes_of

if sys.argv[1:] == ["failure_before_mpi_starts"] and os.environ["PMI_RANK"] == "0":
    raise FileNotFoundError("no matrix")
if sys.argv[1:] == ["exit_after_the_users_mpi_starts"]:
    import mpi4py.MPI  # noqa: F401
if sys.argv[1].startswith("exit_") and "mpi_starts" in sys.argv[1] and os.environ["PMI_RANK"] == "1":
    sys.exit("no matrix")
with suppress(SystemExit):
    sys.exit("one that is caught ends nothing")

RANK = cluster.rank()
PROCESSORS = nodes_of("P" * int(os.environ["PMI_SIZE"]))


@contextmanager
def raises(kind, text):
    try:
        yield
    except kind as error:
        assert text in str(error), error
    else:
        raise AssertionError(f"rank {RANK} did not raise {kind}")


def on_root(rows, columns):
    return None if RANK else matrix(rows, columns)


def failing_on(rank, effect):
    effect = effect if rank == RANK else ProcessorUnit().add_product
    return mock.patch.object(ProcessorUnit, "add_product", side_effect=effect)


def results():
    for dtype in (np.float32, np.float64):
        for shape in SHAPES:
            check_against_scipy(nodes_of("PHPFPP"), *shape, dtype)
    check_against_scipy(nodes_of("PHPFPP"), 90, 90, None, np.float64)


def same_as_one_process():
    a, nodes = matrix(53, 53), nodes_of("PHPFPP")
    a[:, 30] = 0
    run, plan = (
        cluster.lu(a, nodes, block=4),
        cluster.lu(hr.like(a.shape, a.dtype), nodes, block=4, estimate=True),
    )
    assert list(run.timeline) == list(plan.timeline)
    if RANK == 0:
        assert run.info == 31 and (run.value[0] == cluster.lu(a, nodes, block=4, comm=False).value[0]).all()


def messages_are_the_timeline():
    seen = []
    send, receive = team.Team.send, team.Team.receive
    nodes = nodes_of("PPPPPP", link_gb_per_s=8e-9, latency_us=0)  # a number a second
    with (
        mock.patch.object(
            team.Team, "send", lambda t, m, n, to: (seen.append((to, m.size)), send(t, m, n, to))
        ),
        mock.patch.object(
            team.Team, "receive", lambda t, m, by: (seen.append((by, m.size)), receive(t, m, by))
        ),
    ):
        runs = check_against_scipy(nodes, 53, 53, 4, np.float64)
    spans = [span for run in runs for span in run.timeline.spans(RANK) if span.lane == "link"]
    assert seen == [(span.peer, round(span.end - span.start)) for span in spans]


def long_messages():
    with mock.patch.object(team, "_PIECE", 100):
        check_against_scipy(PROCESSORS, 53, 53, 4, np.float64)


def only_the_root_holds_the_matrix():
    check_against_scipy(PROCESSORS, 53, 53, 4, np.float64)  # so that imports do not count
    a = on_root(768, 768)
    tracemalloc.start()
    cluster.lu(a, PROCESSORS, block=32), cluster.matmul(a, a, PROCESSORS, block=32)
    share = tracemalloc.get_traced_memory()[1] / (768 * 768 * 8)
    tracemalloc.stop()
    assert share > 1 if RANK == 0 else 1 / 6 < share < 0.7, share


def idle_ranks_sleep():
    cluster.lu(on_root(1, 1), PROCESSORS)
    started = time.process_time()
    time.sleep(0 if RANK else 1.5)
    cluster.lu(on_root(1, 1), PROCESSORS)
    assert time.process_time() - started < 0.25


def wrong_rank_count():
    with raises(ValueError, "5 nodes and 6 MPI ranks"):
        cluster.lu(on_root(9, 9), PROCESSORS[:5])


def bad_input():
    with raises(cluster.RankError if RANK else ValueError, "b must have as many rows"):
        cluster.matmul(on_root(9, 9), on_root(8, 9), PROCESSORS)


def unlike_calls():
    with raises(ValueError, "all must make the same call"):
        cluster.lu(None, PROCESSORS) if RANK == 2 else cluster.matmul(*[on_root(9, 9)] * 2, PROCESSORS)


def failures_reach_every_rank():
    a = on_root(60, 60)
    for rank in (0, 3):
        for operation, arguments in ((cluster.matmul, (a, a)), (cluster.lu, (a,))):
            kind = OverflowError if rank == RANK else cluster.RankError
            with failing_on(rank, OverflowError("too hot")), raises(kind, "too hot"):
                operation(*arguments, PROCESSORS, block=4)
    check_against_scipy(PROCESSORS, 53, 53, 4, np.float64)  # and leave no message behind


def the_roots_arguments_hold():
    a = matrix(20 + RANK, 20)
    run = cluster.matmul(a, a.T, nodes_of("PPPPPP", link_gb_per_s=1 + RANK), block=3 + RANK)
    assert run.block == 3 and run.shares[0].node.link_gb_per_s == 1
    if RANK == 0:
        assert_close(run.value, a @ a.T)


def own_communicator():
    from mpi4py import MPI

    half, a = MPI.COMM_WORLD.Split(RANK % 2), matrix(20, 20 + RANK % 2)
    run = cluster.matmul(a, a.T, PROCESSORS[:3], block=3, comm=half)
    if half.rank == 0:
        assert_close(run.value, a @ a.T)
    half.Free()


def uncaught_failure():
    with failing_on(1, OverflowError("too hot")):
        cluster.lu(on_root(60, 60), PROCESSORS, block=4)


def uncaught_bad_input():
    cluster.lu("no matrix", PROCESSORS)


def failure_before_the_call():
    cluster.lu(None if RANK else 1 / 0, PROCESSORS)


def exit_before_the_call():
    cluster.lu(sys.exit() if RANK == 1 else on_root(9, 9), PROCESSORS)


def exit_from_own_communicator():
    from mpi4py import MPI

    own = MPI.COMM_WORLD.Dup()
    cluster.lu(on_root(9, 9), PROCESSORS, comm=own)
    cluster.lu(sys.exit() if RANK == 1 else on_root(9, 9), PROCESSORS, comm=own)


def exit_while_the_others_wait_elsewhere():
    from mpi4py import MPI

    sys.exit("no matrix") if RANK else MPI.COMM_WORLD.Barrier()


def killed():
    with failing_on(1, lambda *_: os.kill(os.getpid(), signal.SIGKILL)):
        cluster.lu(on_root(60, 60), PROCESSORS, block=4)


for scenario in sys.argv[1:]:
    globals()[scenario]()
    os.write(1, f"<{scenario} passed>\n".encode())
