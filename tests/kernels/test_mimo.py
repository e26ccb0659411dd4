"""The sphere decoder against brute force. Most cases have up to 4 antennas and 4 points, to share builds."""

import itertools
import os

import numpy as np
import pytest

import headrace as hr
from headrace.kernels.mimo import SEARCHES, SearchLimitError, launches, qam, rayleigh, sphere_decode
from tests.agree import assert_agree, needs_compiler

SEARCH = bool(os.environ.get("HEADRACE_SEARCH"))
QPSK = qam(4)
TYPES = np.complex64, np.complex128


def brute_force(h, y, points):
    """Every candidate's indices, and its distance from each vector."""
    candidates = np.array(list(itertools.product(range(len(points)), repeat=h.shape[-1])))
    received = h.astype(complex) @ np.asarray(points, complex)[candidates].T
    return candidates, (abs(y[..., None] - received) ** 2).sum(-2)


def check(h, y, points=QPSK, search=None, *, has_ties=False, **design):
    before = h.copy(), y.copy()
    run = sphere_decode(h, y, points, search, **design)
    candidates, distances = brute_force(h, y, points)
    assert np.array_equal(h, before[0]) and np.array_equal(y, before[1])
    assert np.array_equal(run.value, np.asarray(points)[run.indices])
    if not has_ties:
        assert np.array_equal(run.indices, candidates[distances.argmin(-1)])
    rounding = 1e-13 * distances.max(initial=0) ** 0.5
    assert np.allclose(run.distances**0.5, distances.min(-1) ** 0.5, rtol=0, atol=rounding)
    return run


def link(count, receive=4, transmit=4, points=QPSK, snr=0, dtype=complex):
    h, y, _ = rayleigh(count, receive, transmit, points, snr, seed=1)
    return h.astype(dtype), y.astype(dtype)


@pytest.mark.parametrize("search", SEARCHES)
@pytest.mark.parametrize("shape", [(4, 4), (9, 3), (1, 1), (2, 4)])
def test_each_search_equals_brute_force(search, shape):
    for snr in -10, 4, 30:
        check(*link(100, *shape, snr=snr), search=search)


@pytest.mark.parametrize(
    ("order", "n", "search"),
    [(16, 4, None), (64, 2, "depth-first")]
    + SEARCH * [(256, 2, None), (64, 3, "level-queues"), (4, 8, None)],
)
def test_larger_constellations(order, n, search):
    check(*link(20, n, n, qam(order), snr=8), qam(order), search)


@pytest.mark.parametrize(
    "points",
    [[1], [0], [-1, 1], [0, 1, 3], [2, 1j, 1j, -7, 2, 0.1], 1000 + 500j + QPSK, 1e-9 * QPSK[::-1]],
    ids=repr,
)
def test_any_points_will_do(points):
    run = check(*link(50, points=points, snr=10), points, has_ties=len(set(points)) < len(points))
    assert run.value.dtype == np.asarray(points).dtype


def test_shapes_broadcast():
    h, y = link(6, 5, 3)
    one = check(h[0], y[0])
    assert one.value.shape == (3,) and np.ndim(one.nodes) == np.ndim(one.latencies) == 0
    assert check(h[0], y).value.shape == check(h, y[0]).value.shape == (6, 3)
    grid = check(h[:2, None], y[::-1])
    assert grid.indices.shape == (2, 6, 3) and grid.distances.shape == grid.nodes.shape == (2, 6)
    assert check(h[:0], y[:0]).value.shape == (0, 3)
    assert sphere_decode([[2, 0], [0, 1]], [-3, 1], [-1, 1]).value.tolist() == [-1, 1]


@pytest.mark.parametrize("precondition", [True, False])
@pytest.mark.parametrize("dtype", TYPES)
def test_near_ties(dtype, precondition):
    """Each y is all but half way between the two candidates that were nearest to it."""
    h, y = link(200, dtype=dtype)
    candidates, distances = brute_force(h, y, QPSK)
    first, second = ((h @ QPSK[candidates[at]][..., None])[..., 0] for at in distances.argsort()[:, :2].T)
    y = ((first + second) / 2 + 1e-12 * (second - first)).astype(dtype)
    run = check(h, y, has_ties=dtype == np.complex64, precondition=precondition)
    assert len(run.runs) == (2 if dtype == np.complex64 else 1)
    assert run.cycles == sum(each.cycles for each in run.runs)


def test_a_poor_first_guess_does_not_blur_small_distances():
    h, _, sent = rayleigh(300, 4, 4, QPSK, 0, seed=3)
    h = h[..., :1] + 1e-9 * h
    assert np.array_equal(sphere_decode(h, (h @ QPSK[sent][..., None])[..., 0], QPSK, units=1).indices, sent)


def test_float32_needs_no_second_run_where_the_winner_is_clear():
    assert len(check(*link(20, snr=20, dtype=np.complex64)).runs) == 1


@pytest.mark.parametrize("dtype", TYPES)
def test_bad_channels(dtype):
    h, y = link(40, dtype=dtype)
    for columns in [1, 1e-2, 1e-4, 1e-7], [1, 0, 1, 0], [0, 0, 0, 0]:
        graded = h * np.array(columns, dtype)
        for vectors in y, 0 * y, graded @ QPSK.astype(dtype):
            check(graded, vectors, has_ties=True)
    for singular in h[..., [0, 0, 1, 1]], h[:, [0, 0, 0, 0]], np.ones_like(h), h[..., :1] + 1e-6 * h:
        check(singular, y, has_ties=True)
        check(singular[:, :2], y[:, :2], has_ties=True, precondition=False)
    check(h, 1e6 * y)
    check(h, 1e-6 * y)


@pytest.mark.parametrize(("dtype", "power"), [(np.complex64, 100), (np.complex128, 900)])
def test_scale_does_not_matter(dtype, power):
    h, y = link(40, dtype=dtype)
    expected = check(h, y).indices
    scales = (2.0 ** np.linspace(-power, power, 40).round()).astype(dtype)[:, None]
    assert np.array_equal(sphere_decode(h * scales[..., None], y * scales, QPSK).indices, expected)
    assert np.array_equal(sphere_decode(h * 2.0**power, y, QPSK / 2.0**power).indices, expected)


@pytest.mark.parametrize("search", ["level-queues", "best-first"])
def test_full_queues_only_change_the_order(search):
    h, y = link(200, 2, 4)
    cramped, roomy = check(h, y, search=search, queue=2, slots=3, units=2), check(h, y, search=search)
    assert (cramped.nodes != roomy.nodes).any()


def test_best_first_visits_the_fewest_nodes():
    h, y = link(200, 3, 4)
    depth_first, level_queues, best_first = (sphere_decode(h, y, QPSK, s).nodes.sum() for s in SEARCHES)
    assert best_first < min(depth_first, level_queues) and depth_first != level_queues


def textbook_nodes(h, y, rank):
    """The nodes that a search of h's plain QR expands, if it takes the open node of least `rank` next.

    It takes a leaf at once, and starts with the radius of the leaf that the nearest children lead to.
    """
    q, r = np.linalg.qr(h)
    root = len(r), 0.0, q.conj().T @ y

    def children(level, distance, z):
        k = level - 1
        return [(k, distance + abs(z[k] - r[k, k] * s) ** 2, z - r[:, k] * s) for s in QPSK]

    leaf = root
    while leaf[0]:
        leaf = min(children(*leaf), key=lambda node: node[1])
    radius, count, last, waiting = leaf[1] * (1 + 1e-9), 0, 0, [root]
    while waiting := [node for node in waiting if node[1] < radius]:
        waiting.sort(key=lambda node: (node[0] > 0, rank(*node[:2], last)))
        last, distance, z = waiting.pop(0)
        if last:
            count, waiting = count + 1, waiting + children(last, distance, z)
        else:
            radius = distance
    return count


RANKS = {
    "depth-first": lambda level, distance, last: (level, distance),
    "level-queues": lambda level, distance, last: (level >= last, -level, distance),
    "best-first": lambda level, distance, last: distance,
}


@pytest.mark.parametrize("search", SEARCHES)
def test_each_search_visits_the_textbooks_nodes(search):
    h, y = link(200)
    plain = check(h, y, search=search, precondition=False)
    assert plain.nodes.tolist() == [textbook_nodes(*each, RANKS[search]) for each in zip(h, y, strict=True)]
    assert check(h, y, search=search).nodes.sum() < 0.8 * plain.nodes.sum()


def test_latencies_agree_with_the_simulator():
    h, y = link(30, 2, 4)
    run = sphere_decode(h, y, QPSK)
    assert 0.8 * run.seconds < run.latencies.max() <= run.seconds
    assert np.corrcoef(run.nodes, run.latencies)[0, 1] > 0.8 and run.host_seconds > 0


def test_each_latency_is_close_to_that_of_the_vector_alone():
    h, y = link(12, 1, 4)
    together = sphere_decode(h, y, QPSK, slots=1)
    idle = sphere_decode(h[:0], y[:0], QPSK, slots=1).seconds
    alone = [sphere_decode(*each, QPSK, slots=1).seconds - idle for each in zip(h, y, strict=True)]
    assert np.allclose(together.latencies, alone, rtol=0.1, atol=0)
    assert np.isclose(together.latencies.sum(), together.seconds, rtol=0.02, atol=0)


def test_the_target():
    h, y, sent = rayleigh(1000, 15, 15, QPSK, 4, seed=2)
    run = sphere_decode(h, y, QPSK, clock_mhz=250)
    assert run.seconds < 0.005 and run.latencies.mean() < 0.0005 and len(run.ports) <= 32
    used, room = run.report.resources, hr.Device.named("u280").room
    assert all(getattr(used, kind) <= getattr(room, kind) for kind in ("lut", "dsp", "bram18", "uram"))
    assert (run.distances <= (abs(y - np.einsum("prt,pt->pr", h, QPSK[sent])) ** 2).sum(1) + 1e-9).all()
    for p in [*range(5), run.nodes.argmax()]:
        assert np.isclose(run.distances[p], textbook_distance(h[p], y[p], 1.001 * run.distances[p]))


def textbook_distance(h, y, radius):
    """The least distance within `radius`, by plain QR and recursion."""
    q, r = np.linalg.qr(h)

    def descend(k, z, distance):
        if k < 0:
            return distance
        children = distance + abs(z[k] - r[k, k] * QPSK) ** 2
        inside = [
            descend(k - 1, z - r[:, k] * s, d) for s, d in zip(QPSK, children, strict=True) if d < radius
        ]
        return min(inside, default=np.inf)

    return descend(len(r) - 1, q.conj().T @ y, 0)


def test_too_many_nodes_are_an_error_that_names_the_vector():
    h, y = link(50, 1, 4)
    most = sphere_decode(h, y, QPSK).nodes.max()
    check(h, y, max_nodes=most)
    with pytest.raises(SearchLimitError, match=rf"vector \[\d+\] passed max_nodes={most - 1}"):
        sphere_decode(h, y, QPSK, max_nodes=most - 1)


def test_a_hopeless_batch_is_refused():
    with pytest.raises(SearchLimitError, match=r"among 4\^15 candidates"):
        sphere_decode(np.ones((15, 15)), link(300, 15, 15)[1], QPSK, max_nodes=100_000, clock_mhz=250)


@pytest.mark.parametrize(
    ("change", "error", "text"),
    [
        ({"h": [[1, np.nan], [0, 1]]}, ValueError, r"h\[0, 1\] is nan"),
        ({"y": [1, np.inf]}, ValueError, r"y\[1\] is inf"),
        ({"constellation": [1, np.nan]}, ValueError, "constellation must be finite"),
        ({"constellation": 16}, ValueError, r"list of points, such as qam\(16\)"),
        ({"y": np.array(["1", "1e400"], np.longdouble)}, ValueError, r"finite in float64, and y\[1\]"),
        ({"precondition": "no"}, ValueError, "precondition must be one of"),
        ({"constellation": []}, ValueError, "list of points"),
        ({"constellation": "qpsk"}, TypeError, "constellation must hold numbers"),
        ({"constellation": np.arange(257)}, ValueError, "up to 256 points"),
        ({"h": np.ones((2, 33))}, ValueError, "1 to 32 columns"),
        ({"h": np.ones(2)}, ValueError, "h must have 2 or more dimensions"),
        ({"h": hr.like((2, 2), np.complex64)}, TypeError, "h must be an array with values"),
        ({"y": np.ones(3)}, ValueError, "each of the 2 rows of h"),
        ({"h": np.ones((3, 2, 2)), "y": np.ones((4, 2))}, ValueError, "do not broadcast"),
        ({"search": "k-best"}, ValueError, "search must be one of"),
        ({"queue": 0}, ValueError, "queue must be 1 or more"),
        ({"lanes": 4}, TypeError, "takes queue, .* and not lanes"),
        ({"max_nodes": 1.5}, TypeError, "max_nodes must be a whole number"),
    ],
)
def test_bad_arguments_are_named(change, error, text):
    with pytest.raises(error, match=text):
        sphere_decode(**{"h": np.eye(2), "y": np.ones(2), "constellation": QPSK, **change})


def test_the_estimate_has_the_runs_cycles_and_the_run_emits(tmp_path):
    h, y = link(10)
    run, estimate = sphere_decode(h, y, QPSK), sphere_decode(h, y, QPSK, estimate=True)
    assert estimate.value is None and estimate.cycles == run.cycles
    assert "sphere_decoder" in run.emit(tmp_path).read_text()


@needs_compiler
@pytest.mark.parametrize(
    ("search", "dtype"), [("best-first", np.complex64)] + SEARCH * [(s, np.complex128) for s in SEARCHES]
)
def test_cpython_and_the_cpp_agree(search, dtype, monkeypatch):
    def all_ways(kernel, *arguments):
        assert_agree(kernel, *arguments)
        return kernel.simulate(*arguments)

    monkeypatch.setattr(launches, "launch", all_ways)
    check(*link(40, 3, 4, dtype=dtype), search=search)


@pytest.mark.parametrize("points", [QPSK, np.array([-100, 100], np.int8)])
def test_rayleigh_has_the_snr_at_each_receive_antenna(points):
    h, y, sent = rayleigh(4000, 3, 5, points, 4, seed=0)
    signal = np.einsum("prt,pt->pr", h, points[sent])
    assert np.isclose(np.mean(abs(h) ** 2), 1, rtol=0.03)
    assert np.isclose(np.mean(abs(signal) ** 2) / np.mean(abs(y - signal) ** 2), 10**0.4, rtol=0.05)


@pytest.mark.parametrize(
    ("points", "snr_db", "text"),
    [(16, 4, "constellation"), ([], 4, "constellation"), (QPSK, "4", "snr_db"), (QPSK, np.nan, "snr_db")],
)
def test_rayleigh_names_bad_arguments(points, snr_db, text):
    with pytest.raises((TypeError, ValueError), match=text):
        rayleigh(1, 2, 2, points, snr_db)


def test_qam_has_unit_energy_and_gray_labels():
    for order in 4, 16, 64:
        points = qam(order)
        gaps = abs(points[:, None] - points)
        first, second = np.nonzero(np.isclose(gaps, gaps[gaps > 0].min()))
        assert np.isclose(np.mean(abs(points) ** 2), 1) and (np.bitwise_count(first ^ second) == 1).all()
    with pytest.raises(ValueError, match="power of 4"):
        qam(8)
