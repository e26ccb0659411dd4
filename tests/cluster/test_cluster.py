import os
import subprocess
import sys
from itertools import pairwise

import numpy as np
import pytest
import scipy.linalg

import headrace as hr
from benchmarks.cluster import SETTINGS, papers, plan
from headrace import cluster
from headrace.cluster import Fpga, Node, Processor
from headrace.kernels import blas, lapack
from tests.cluster.clusters import PARTS, SHAPES, assert_close, check_against_scipy, matrix, nodes_of


def like(rows, columns=None):
    return hr.like((rows, columns or rows), np.float64)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("kinds", ["HPFFFF", "FFHHPP", "P", "FFF"])
def test_results_are_scipys(kinds, dtype):
    for shape in [*SHAPES, (70, 70, None)]:
        for run in check_against_scipy(nodes_of(kinds), *shape, dtype):
            assert 0 <= run.capacity_used <= 1 and 0 <= run.communication_hidden <= 1
            assert "nodes" in str(run) and "modelled" in str(run.timeline)


def test_integers_lists_and_any_order_are_taken():
    a = np.arange(30).reshape(5, 6)
    assert_close(cluster.matmul(a[::-1].T, a.tolist(), nodes_of("PF"), block=2).value, a[::-1].T @ a * 1.0)


def test_the_factors_suit_lu_solve():
    a, b = matrix(40, 40), matrix(40, 2)
    assert np.allclose(a @ scipy.linalg.lu_solve(cluster.lu(a, nodes_of("HPF")).value, b), b)


@pytest.mark.parametrize("kinds", ["FPH", "FF"])
@pytest.mark.parametrize("zero", [0, 9, 19])
def test_a_singular_matrix_is_treated_as_by_getrf(zero, kinds):
    a = matrix(20, 20)
    a[:, [zero, 19]] = 0
    run, (lu, piv, info) = cluster.lu(a, nodes_of(kinds), block=3), lapack.getrf(a).value
    assert run.info == info == zero + 1 and run.value[1].tolist() == piv.tolist()
    assert_close(run.value[0], lu)


def test_an_fpga_solves_accurately_with_a_triangle_whose_inverse_is_huge():
    lower = np.eye(96) - 0.99 * np.tri(96, k=-1)
    lower[48:] = np.eye(96)[48:]
    a = lower @ (np.triu(matrix(96, 96)) + 10 * np.eye(96))
    nodes = [Node(Processor(0.001)), Node(fpga=Fpga(2))]
    lu, piv = cluster.lu(a, nodes, block=48).value
    assert piv.tolist() == list(range(96))
    assert_close((np.tril(lu, -1) + np.eye(96)) @ np.triu(lu), a)


@pytest.mark.parametrize("kinds", ["PFF", "FF"])
def test_hard_matrices_have_small_residuals(kinds):
    scales = np.logspace(-12, 12, 40)[np.random.default_rng(0).permutation(40)]
    growing = np.eye(40) - np.tri(40, k=-1) + np.triu(matrix(40, 40), 1) / 10
    scaled = matrix(40, 40) * scales, matrix(40, 40) * scales[:, None]
    for a in (scipy.linalg.hilbert(40), np.vander(np.linspace(0, 1, 40)), growing, *scaled):
        lu, piv = cluster.lu(a, nodes_of(kinds), block=16).value
        lower, upper = np.tril(lu, -1) + np.eye(40), np.triu(lu)
        for row, other in enumerate(piv):
            a[[row, other]] = a[[other, row]]
        assert (abs(a - lower @ upper) <= 1e-14 * (abs(lower) @ abs(upper)).max(axis=0)).all()


def test_an_fpgas_panel_is_timed_as_getrf():
    run = cluster.lu(like(64, 16), [Node(fpga=Fpga(1000))], block=16, estimate=True)
    (panel,) = (span for span in run.timeline if span.label == "panel")
    seconds = lapack.getrf(like(64, 16), estimate=True).seconds
    assert panel.lane == "fpga" and seconds < panel.end - panel.start < 1.5 * seconds  # with the inverse


def test_narrow_updates_lower_the_share_used_and_not_the_capacity():
    narrow, wide = (
        cluster.matmul(like(96), like(96), [Node(fpga=Fpga())], block=block, estimate=True)
        for block in (1, 96)
    )
    assert narrow.capacity_gflops == wide.capacity_gflops and narrow.capacity_used < wide.capacity_used / 2


@pytest.mark.parametrize("operation", ["matmul", "lu"])
def test_the_figures_follow_from_the_spans(operation):
    run = plan(operation, 200, nodes_of("FHP", link_gb_per_s=0.5))
    rates, done, hidden, linked = {"processor": 4e9, "fpga": 2e9}, 0, 0, 0
    for node in range(3):
        spans = run.timeline.spans(node)
        work = {}  # a hybrid node's two units start together
        for span in (span for span in spans if span.lane != "link"):
            done += (span.end - span.start) * rates[span.lane]
            work[span.start] = max(span.end, work.get(span.start, 0))
        for span in (span for span in spans if span.lane == "link"):
            linked += span.end - span.start
            hidden += sum(max(min(end, span.end) - max(start, span.start), 0) for start, end in work.items())
    flops, seconds = 200**3 * (2 if operation == "matmul" else 2 / 3), max(s.end for s in run.timeline)
    assert 0.999999 * flops < done < 1.1 * flops
    assert (run.capacity_used, run.communication_hidden) == pytest.approx(
        (flops / seconds / 12e9, hidden / linked)
    )


def test_fpgas_run_the_librarys_gemm_in_one_design(monkeypatch):
    calls, gemm = [], blas.gemm
    monkeypatch.setattr(blas, "gemm", lambda *a, **k: calls.append((a[2].shape, k)) or gemm(*a, **k))
    cluster.matmul(matrix(12, 12), matrix(12, 12), nodes_of("PH"), block=8)
    assert [shape for shape, _ in calls] == [(8, 2), (4, 2)] and calls[0][1] == calls[1][1]


def test_an_fpgas_rate_is_its_estimate_unless_given():
    seconds = blas.gemm(1, like(32, 8), like(8, 16), 1, like(32, 16), estimate=True).seconds
    run = cluster.matmul(like(32), like(32), [Node(fpga=Fpga()), Node(fpga=Fpga(7))], block=8, estimate=True)
    assert [share.gflops for share in run.shares] == pytest.approx([2 * 32 * 8 * 16 / seconds / 1e9, 7])


def test_a_product_is_dealt_in_proportion_to_rate():
    run = cluster.matmul(like(1200), like(1200), nodes_of("HPF"), estimate=True)
    assert run.value is None and run.owners.tolist() == [0] * 600 + [1] * 400 + [2] * 200


def test_lu_stays_in_proportion_as_it_goes():
    owners = cluster.lu(like(1200), nodes_of("HPF"), block=10, estimate=True).owners[::10]
    for done in range(100):
        assert np.bincount(owners[done:]) == pytest.approx((120 - done) * np.array([3, 2, 1]) / 6, abs=1.5)


@pytest.mark.parametrize("operation", ["matmul", "lu"])
def test_memory_bounds_a_share(operation):
    small, none = Node(Processor(40), memory_gb=0.004), Node(Processor(40), memory_gb=1e-6)
    _, bounded, left_out = plan(operation, 1000, [*nodes_of("P"), small, none]).shares
    assert 0.0038 < bounded.memory_gb <= 0.004 and left_out[2:] == (0, 0, 0, 0)
    with pytest.raises(ValueError, match=r"hold only \d+ of the 1,000 columns"):
        plan(operation, 1000, [small, none])
    with pytest.raises(ValueError, match="the root's memory"):
        plan(operation, 1000, [none, small])


def test_random_clusters_keep_to_their_memories_and_give_scipys_results():
    rng, solved = np.random.default_rng(0), 0
    for _ in range(60):
        memories = rng.choice([2e-6, 1e-5, 2e-5, 1], rng.integers(1, 8))
        nodes = [
            Node(*PARTS[rng.choice(list("PPHF"))], memory_gb=each, link_gb_per_s=rng.uniform(1, 9))
            for each in memories
        ]
        try:
            runs = check_against_scipy(nodes, *rng.integers(1, 40, 2), rng.integers(2, 9), np.float64)
        except ValueError as error:
            assert "memor" in str(error)
        else:
            solved += 1
            assert all(share.memory_gb <= share.node.memory_gb for run in runs for share in run.shares)
    assert solved > 30


def test_a_lone_fpga_has_its_boards_memory():
    assert Node(fpga=Fpga(device="u50")).memory_bytes == 8 << 30


def test_a_timeline_worked_out_by_hand():
    """A link moves a number a second, and node 1 does 1 FLOP/s. The root is too slow to be given any."""
    nodes = [Node(Processor(gflops), link_gb_per_s=8e-9, latency_us=0) for gflops in (1e-15, 1e-9)]
    run = cluster.matmul(like(3, 2), like(2, 2), nodes, block=1, estimate=True)
    spans = sorted((round(span.start), round(span.end), span.label) for span in run.timeline.spans(1))
    assert spans == [
        *[(0, 2, "stripe of b"), (2, 5, "stripe of a"), (5, 7, "stripe of b"), (5, 17, "update")],
        *[(7, 10, "stripe of a"), (17, 29, "update"), (29, 35, "result")],
    ]
    assert (run.seconds, run.capacity_used) == pytest.approx((35, 24 / 35), rel=1e-5)
    assert run.communication_hidden == pytest.approx(5 / 32)


@pytest.mark.parametrize("operation", ["matmul", "lu"])
def test_a_lane_does_one_thing_at_a_time_and_only_what_it_can(operation):
    spans = list(plan(operation, 1000, nodes_of("FHPF")).timeline)
    lanes = {(span.node, span.lane) for span in spans}
    assert {lane for lane in lanes if lane[1] != "link"} == {
        *[(0, "fpga"), (1, "fpga"), (3, "fpga"), (1, "processor"), (2, "processor")]
    }
    for lane in lanes:
        assert all(a.end <= b.start + 1e-12 for a, b in pairwise(s for s in spans if s[:2] == lane))
    assert not any(span.lane == "fpga" and span.label == "panel" for span in spans)


def test_a_slow_link_is_the_bottleneck():
    run = plan("matmul", 2000, nodes_of("PP", link_gb_per_s=0.001))
    assert "the link" in run.bottleneck and run.bottleneck in str(run) and run.capacity_used < 0.1


@pytest.mark.parametrize("kinds", SETTINGS.values())
@pytest.mark.parametrize(("operation", "used", "hidden"), [("matmul", 0.9, 0.7), ("lu", 0.85, 0.6)])
def test_the_papers_settings(kinds, operation, used, hidden):
    run = plan(operation, 12_000, papers(kinds))
    assert used <= run.capacity_used < 1 and run.communication_hidden >= hidden


@pytest.mark.parametrize("operation", ["matmul", "lu"])
def test_a_thousand_nodes_are_planned(operation):
    matrices = [like(1 << 18)] * (2 if operation == "matmul" else 1)
    run = getattr(cluster, operation)(*matrices, papers("HPFF" * 250), block=512, estimate=True)
    assert sum(share.columns for share in run.shares) == 1 << 18 and 0.05 < run.capacity_used < 1
    assert len(str(run).splitlines()) < 40 and len(str(run.timeline).splitlines()) < 40


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Node(), "a processor, an FPGA or both"),
        (lambda: Node(4), "processor must be a cluster.Processor"),
        (lambda: Processor(0), "gflops must be above 0"),
        (lambda: Fpga("u280"), "gflops must be a number"),
        (lambda: nodes_of("P", link_gb_per_s=float("nan")), "link_gb_per_s must be above 0"),
        (lambda: cluster.lu(np.eye(2), []), "nodes is empty"),
        (lambda: cluster.lu(np.eye(2), [Processor(1)]), r"nodes\[0\] must be"),
        (lambda: Fpga(2, trans_a=1), "Fpga takes device, .* and not trans_a"),
        (lambda: cluster.lu(None, nodes_of("P"), estimate=True), "a is None"),
        (lambda: cluster.lu(np.ones(2), nodes_of("P")), "a must be 2-dimensional"),
        (lambda: cluster.lu(1j * np.eye(2), nodes_of("P")), "a must hold real numbers"),
        (lambda: cluster.lu(like(2), nodes_of("P")), "pass estimate=True"),
        (lambda: cluster.lu(np.eye(2), nodes_of("P"), block=0), "block must be 1 or more"),
        (lambda: cluster.lu(like(10**6), nodes_of("P"), block=1, estimate=True), "use 62 or more"),
        (lambda: cluster.lu(np.eye(2), nodes_of("P"), comm="world"), "comm must be"),
        (lambda: cluster.matmul(np.eye(2), np.eye(3), nodes_of("P")), "b must have as many rows"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()


def test_mpi_is_not_touched_without_a_launcher():
    script = (
        "import sys; from headrace import cluster as c; nodes = [c.Node(c.Processor(1))] * 2\n"
        "assert c.rank() == 0 and c.matmul([[2]], [[3]], nodes).value == 6 and c.lu([[2]], nodes).info == 0\n"
        "assert 'mpi4py' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_rank_without_mpi4py_says_what_to_install(monkeypatch):
    monkeypatch.setitem(os.environ, "PMI_RANK", "0")
    monkeypatch.setitem(sys.modules, "mpi4py", None)
    with pytest.raises(hr.ToolError, match=r"headrace\[mpi\]"):
        cluster.lu(np.eye(2), nodes_of("P"))
