"""Sparse triangular solves, against SciPy and the emitted C++."""

import numpy as np
import pytest
from scipy import sparse
from scipy.io import mmread

import headrace as hr
from headrace.kernels.sparse import level_sets, sptrsv
from headrace.kernels.sparse.triangular import lanes, published
from tests.agree import assert_agree, needs_compiler
from tests.shared_data import matrix_files

DESIGNS = {
    "simple": {"unroll": 2},
    "channel": {"unroll": 2},
    "cached": {"unroll": 3},
    "levels": {"unroll": 2, "block_size": 4, "units": 2},
    "wait": {"units": 3},
    "lanes": {"banks": 4, "copies": 2},
}
each_design = pytest.mark.parametrize("design", DESIGNS)


def solve(matrix, b, design="lanes", **settings):
    return sptrsv(matrix, b, design=design, **DESIGNS[design], **settings)


def triangle(n, density, dtype=np.float64):
    random = np.random.default_rng(n)
    strict = sparse.tril(sparse.random_array((n, n), density=density, rng=random), -1) / (1 + n * density)
    return sparse.csr_array(strict + sparse.diags_array(random.uniform(1, 2, n), shape=(n, n)), dtype=dtype)


def assert_solves(matrix, x, b):
    """The residual is small in every row, beside that row's terms."""
    matrix = sparse.csr_array(matrix, dtype=np.float64)
    assert np.all(abs(matrix @ x - b) <= 30 * np.finfo(x.dtype).eps * (abs(matrix) @ abs(x) + abs(b)))


def arrow(n):
    matrix = sparse.eye_array(n).tolil()
    matrix[n - 1, :] = matrix[:, [0]] = 1
    return matrix


SHAPES = [
    triangle(1, 0),
    triangle(1301, 0),
    triangle(1500, 0.0005),
    triangle(301, 0.1),
    triangle(70, 1),
    sparse.diags_array([2.0, -1.0], offsets=[0, -1], shape=(200, 200)),
    arrow(700),
]


@each_design
def test_every_design_solves_wide_deep_and_uneven_triangles(design):
    for matrix in SHAPES:
        b = np.random.default_rng(0).normal(size=matrix.shape[0])
        for lower, side in ((True, matrix), (False, matrix.T)):
            assert_solves(side, solve(side, b, design, lower=lower).value, b)
    assert solve(sparse.csr_array((0, 0)), np.zeros(0), design).value.shape == (0,)


@needs_compiler
@each_design
def test_the_cpp_and_cpython_agree_with_the_simulator(design, monkeypatch):
    launches = []
    for module in (lanes, published):
        monkeypatch.setattr(module, "launch", lambda *given, estimate: keep(*given))

    def keep(kernel, *arguments):
        launches.append((kernel, *arguments[:-1], arguments[-1].copy()))
        return kernel.simulate(*arguments)

    solve(triangle(45, 0.3), np.arange(45.0), design)
    assert_agree(*launches[len(launches) // 2])


@pytest.mark.parametrize("path", matrix_files())
def test_the_triangles_of_real_matrices(path):
    matrix = sparse.coo_array(mmread(path)).real
    n = min(matrix.shape)
    strict = sparse.tril(matrix.tocsr()[:n, :n], -1)
    matrix, b = strict + sparse.diags_array(1.0 + abs(strict).sum(axis=1)), np.cos(np.arange(n))
    assert_solves(matrix, solve(matrix, b).value, b)


def test_partial_sums_hide_the_adder():
    matrix, b = np.tri(300), np.ones(300)
    one, eight = (sptrsv(matrix, b, design="wait", units=1, block_size=n, estimate=True) for n in (1, 8))
    assert one.cycles > 3 * eight.cycles


def test_levels_are_the_longest_chains():
    matrix = np.eye(5)
    matrix[[1, 3, 3, 4], [0, 1, 2, 2]] = 1
    sets = level_sets(matrix)
    assert (sets.levels.tolist(), sets.order.tolist(), sets.count) == ([0, 1, 0, 2, 1], [0, 2, 1, 4, 3], 3)
    assert level_sets(matrix.T, lower=False).levels.tolist() == [2, 1, 1, 0, 0]


def test_level_sets_are_reused_and_own_their_data():
    matrix, b = triangle(301, 0.1), np.ones(301)
    sets, original = level_sets(matrix), matrix.copy()
    matrix.data[:] = 7
    first, spent = solve(sets, b), sets.seconds
    assert_solves(original, solve(sets, 2 * b).value, 2 * b)
    estimate = solve(sets, hr.like(301, np.float64), estimate=True)
    assert (estimate.value, estimate.cycles, sets.seconds) == (None, first.cycles, spent)
    assert np.all(b == 1)


def test_untidy_input_and_a_unit_diagonal():
    rows, columns = np.array([[2, 1, 2, 0, 1, 2], [0, 0, 0, 2, 1, 1]], np.int64)
    matrix = sparse.coo_array(([1, 3, 1, 0, 9, 0], (rows, columns)), shape=(3, 3))
    assert solve(matrix, [1, 1, 1], unit_diagonal=True).value.tolist() == [1, -2, -1]


def test_an_infinity_reaches_only_the_rows_that_need_it():
    matrix = np.eye(4)
    matrix[[2, 3], [0, 1]] = 1
    assert solve(matrix, [np.inf, 1, 1, 3]).value.tolist() == [np.inf, 1, -np.inf, 2]


def test_a_schedule_far_longer_than_its_ring():
    matrix = sparse.diags_array([2.0, -1.0, 0.5], offsets=[0, -1, -5], shape=(9000, 9000))
    matrix = sparse.block_diag([matrix, triangle(301, 0.1), arrow(700)])
    assert_solves(matrix, solve(matrix, np.ones(10_001)).value, np.ones(10_001))


def test_the_default_gives_a_chain_few_lanes_and_a_wide_level_many():
    wide = sparse.block_array([[sparse.eye_array(64), None], [np.ones((900, 64)), sparse.eye_array(900)]])
    device, dtype = hr.Device.named("u280"), np.dtype(np.float32)
    assert lanes.best_shape(level_sets(SHAPES[5]), dtype, device).lanes == 2
    assert lanes.best_shape(level_sets(wide), dtype, device).lanes >= 32
    matrix, b = triangle(301, 0.1, np.float32), np.ones(301, np.float32)
    run = sptrsv(matrix, b, clock_mhz=250)
    assert run.value.dtype == np.float32 and all(loop.ii in (1, None) for loop in run.report.loops)
    assert_solves(matrix, run.value, b)


def test_the_default_keeps_x_off_a_chip_that_it_does_not_fit():
    matrix, b = 2 * sparse.eye_array(70_000), np.ones(70_000)
    run = sptrsv(matrix, b, device="pynq-z2")
    assert run.report.kernel == "sptrsv_channel" and np.all(run.value == 0.5)
    with pytest.raises(ValueError, match="cannot hold 70,000 rows"):
        sptrsv(matrix, b, design="cached", device="pynq-z2")


def test_each_level_pays_for_its_launch():
    free, paid = (solve(SHAPES[5], np.ones(200), "levels", launch_us=us).seconds for us in (0, 10))
    assert paid - free == pytest.approx(200 * 10e-6)


@pytest.mark.parametrize(
    ("matrix", "settings", "message"),
    [
        ([[1, 0], [1, 0]], {}, "row 1 has no diagonal entry"),
        (sparse.csr_array(([0, 1], [0, 1], [0, 1, 2])), {}, "row 0 has a zero on the diagonal"),
        ([[1, 2], [0, 1]], {}, "row 0 has an entry above the diagonal, in column 1"),
        ([[1, 0], [2, 1]], {"lower": False}, "row 1 has an entry below the diagonal, in column 0"),
        (np.ones((2, 3)), {}, "must be square"),
        (np.eye(3), {}, r"b must have shape \(3,\)"),
        (1j * np.eye(2), {}, "real numbers"),
        (np.eye(2), {"design": "quick"}, "design must be one of"),
        (np.eye(2), {"design": "simple", "units": 2}, "not units"),
        (np.eye(2), {"design": "wait", "units": 0}, "units must be 1 or more"),
        (np.eye(2), {"design": "levels", "launch_us": -1}, "launch_us must be"),
        (np.eye(2), {"banks": 3}, "power of two"),
    ],
)
def test_bad_input_is_named(matrix, settings, message):
    with pytest.raises((TypeError, ValueError), match=message):
        sptrsv(matrix, np.ones(2), **settings)
