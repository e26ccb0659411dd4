"""The tridiagonal solvers against LAPACK, and their C++ against the simulator."""

import dataclasses
import os

import numpy as np
import pytest
from scipy.linalg import solve_banded

import headrace as hr
from headrace.kernels.hosting import launch
from headrace.kernels.tridiagonal import designs, solve
from headrace.kernels.tridiagonal.methods import METHODS
from tests.agree import assert_same_bits, needs_compiler

SEARCH = bool(os.environ.get("HEADRACE_SEARCH"))
CRAMPED = dataclasses.replace(hr.Device.named("u280"), bram18=16, uram=0)  # holds no long system
BOARD = {"estimate": True, "clock_mhz": 250}


def system(shape, dtype=np.float32, seed=0):
    """Diagonally dominant, but only just, so that distant rows still matter."""
    a, b, c, d = np.random.default_rng(seed).uniform(-1, 1, (4, *shape)).astype(dtype)
    a, c = -1 + a / 8, -1 + c / 8
    return a, abs(a) + abs(c) + abs(b) / 64 + 0.01, c, d


def reference(a, b, c, d, axis):
    rows = [np.moveaxis(m, axis, -1).astype(np.float64) for m in (a, b, c, d)]
    x = np.empty(rows[0].shape)
    for at in np.ndindex(x.shape[:-1]):
        a, b, c, d = (m[at] for m in rows)
        x[at] = solve_banded((1, 1), [np.r_[0, c[:-1]], b, np.r_[a[1:], 0]], d)
    return np.moveaxis(x, -1, axis)


def check(shape, axis, method, dtype=np.float32, **design):
    a, b, c, d = given = system(shape, dtype)
    np.moveaxis(a, axis, 0)[0] = np.moveaxis(c, axis, 0)[-1] = np.nan  # which must be ignored
    before = [m.copy() for m in given]
    run, expected = solve(a, b, c, d, axis, method, **design), reference(*given, axis)
    assert (run.value.dtype, run.value.shape) == (dtype, shape)
    np.testing.assert_allclose(run.value, expected, atol=500 * np.finfo(dtype).eps * abs(expected).max())
    np.testing.assert_array_equal(given, before)
    return run


@pytest.mark.parametrize("method", METHODS)
def test_any_length_batch_and_axis(method):
    for shape in (1,), (2,), (3,), (4,), (65,), (33, 7), (2, 129), (3, 17, 5), (2, 9, 70), (40, 1, 2):
        for axis in range(-1, len(shape) - 1):
            check(shape, axis, method, lanes=2)


@pytest.mark.parametrize("method", METHODS)
def test_float64(method):
    check((3, 201), 1, method, np.float64, lanes=1)


@pytest.mark.parametrize("method", ["thomas-thomas", "thomas-pcr", "spike"])
def test_any_tile(method):
    for tile in 3, 4, 7, 64, 1000:
        check((5, 3, 101), 2, method, lanes=2, tile=tile)
        check((101, 70), 0, method, lanes=2, tile=tile)


def test_units_share_either_side_of_the_axis():
    for shape, axis in ((151, 19), 1), ((1, 19), 1), ((19, 333), 0), ((5, 19, 70), 1):
        assert len(check(shape, axis, "thomas", lanes=2, units=2).ports) == 10


def test_tiles_that_meet_on_chip():
    for shape, axis in (
        ((3, 200), 1),
        ((70, 1000), 1),
        ((99, 1), 1),
        ((2, 999), 0),
        ((300, 70), 0),
        ((5, 130, 3), 1),
    ):
        assert check(shape, axis, "thomas-thomas", lanes=2, units=1).report.kernel == "one_pass"
    assert len(check((300, 333), 0, "thomas-thomas", lanes=2, units=2).ports) == 10


def test_thomas_gives_the_textbook_loops_bits():
    a, b, c, d = (m.T.copy() for m in system((70, 67)))
    x = solve(a.T, b.T, c.T, d.T, method="thomas", lanes=2).value
    c[0], d[0] = c[0] / b[0], d[0] / b[0]
    for i in range(1, len(d)):
        pivot = b[i] - a[i] * c[i - 1]
        c[i], d[i] = c[i] / pivot, (d[i] - a[i] * d[i - 1]) / pivot
    for i in range(len(d) - 2, -1, -1):
        d[i] -= c[i] * d[i + 1]
    assert_same_bits(x, d.T)


@pytest.mark.parametrize(("method", "kernel"), [("thomas", "long_thomas"), ("pcr", "pcr_level")])
def test_systems_that_the_chip_cannot_hold(method, kernel):
    for shape in (3, 601), (2, 601, 3):
        run = check(shape, 1, method, device=CRAMPED, lanes=2)
        assert run.runs[-1].report.kernel == kernel
        a, b, c, d = system(shape)
        b[1, 0] = 0
        with pytest.raises(np.linalg.LinAlgError, match="zero pivot"):
            solve(a, b, c, d, 1, method, device=CRAMPED, lanes=2)


@pytest.mark.parametrize("method", METHODS)
def test_a_zero_pivot_names_its_system(method):
    for row in range(12):  # wherever two rows are alike, the diagonal itself shows no zero
        a, b, c, d = np.zeros((4, 3, 13), np.float32)
        b[:] = d[:] = a[2, row + 1] = c[2, row] = 1
        with pytest.raises(np.linalg.LinAlgError, match=r"zero pivot in system \[2, :\]"):
            solve(a, b, c, d, method=method, lanes=2)


def laplacian(conductances, dtype=np.float32):
    """Its a, b and c. An end whose conductance is zero is Neumann's, and any other Dirichlet's."""
    k = conductances.astype(dtype)
    return -k[:-1], k[:-1] + k[1:], -k[1:]


@pytest.mark.parametrize("method", METHODS)
def test_a_singular_matrix_is_an_error_though_its_pivots_round_off_zero(method):
    generator = np.random.default_rng(1)
    for n in 7, 100, 250:
        for inside in np.ones(n - 1), generator.uniform(0.5, 2, n - 1):
            a, b, c = laplacian(np.r_[0, inside, 0])
            scales = np.float32(2) ** generator.integers(-8, 8, n).astype(np.float32)
            for d in np.ones(n), np.r_[1, np.zeros(n - 2), -1]:  # no solution, and many
                for rows in (a, b, c), (a * np.roll(scales, 1), b * scales, c * np.roll(scales, -1)):
                    with pytest.raises(np.linalg.LinAlgError, match=r"zero pivot.* in system \[1, :\]"):
                        b_of_two = np.stack([2 * rows[1], rows[1]])
                        solve(rows[0], b_of_two, rows[2], np.float32(d), method=method, lanes=2)


@pytest.mark.parametrize("method", METHODS)
def test_pivots_that_cancel_give_an_error_or_the_right_x(method):
    errors = 0
    for row in range(23):
        a, b, c, d = system((24,))
        b += 2
        a[row], b[row], c[row], a[row + 1] = 0.7, 1e-7, 1.3, 0.9
        assert np.linalg.cond(np.diag(b) + np.diag(a[1:], -1) + np.diag(c[:-1], 1)) < 200
        try:
            x = solve(a, b, c, d, method=method, lanes=2).value
        except np.linalg.LinAlgError:
            errors += 1
        else:
            np.testing.assert_allclose(x, reference(a, b, c, d, 0), atol=0.01 * abs(x).max())
    assert 0 < errors < 23 or method == "pcr"


@pytest.mark.parametrize("method", METHODS)
def test_bad_scaling_and_conditioning_are_no_error(method):
    generator, n = np.random.default_rng(2), 10**6 if SEARCH else 250
    for last in 0, 1:
        a, b, c = laplacian(np.r_[generator.uniform(0.5, 2, n), last], np.float64)
        rows, columns = 10 ** generator.uniform(-60, 60, (2, n))
        x = generator.uniform(1, 2, n)
        d = b * x + np.r_[0, a[1:] * x[:-1]] + np.r_[c[:-1] * x[1:], 0]
        for s in np.ones(n), columns:
            scaled = (rows * m for m in (a * np.roll(s, 1), b * s, c * np.roll(s, -1), d))
            found = solve(*scaled, method=method, lanes=1).value
            np.testing.assert_allclose(found * s, x, rtol=1e-14 * n**2)


def test_an_irreducibly_dominant_matrix_is_regular_however_ill_conditioned():
    n, i = 10_000, np.arange(1, 10_001)
    x = solve(*laplacian(np.r_[np.ones(n), 0]), 1, method="pcr", lanes=2).value
    np.testing.assert_allclose(x, i * (n + 0.5 - i / 2), rtol=1e-3)


@pytest.mark.parametrize("method", METHODS)
def test_a_nan_stays_in_its_system(method):
    a, b, c, d = system((5, 40))
    clean = solve(a, b, c, d, method=method, lanes=2).value
    b[2, 0] = b[2, -1] = np.nan
    x = solve(a, b, c, d, method=method, lanes=2).value
    assert np.isnan(x[2]).all()
    np.testing.assert_array_equal(np.delete(x, 2, 0), np.delete(clean, 2, 0))


def test_overflow_is_an_error():
    with pytest.raises(np.linalg.LinAlgError, match="overflowed"):
        solve(0, np.float32([1e-30]), 0, np.float32([1e30]), lanes=2)


def test_coefficients_broadcast_and_meshes_may_be_empty():
    d = system((6, 10))[3][::2]
    full = [np.full(d.shape, value, np.float32) for value in (-1, 2.5, -1)]
    assert_same_bits(solve(-1, 2.5, full[2][0], d, lanes=2).value, solve(*full, d, lanes=2).value)
    assert solve(1, 4, 1, np.ones((0, 5))).value.shape == (0, 5)


@pytest.mark.parametrize(
    ("changes", "error", "text"),
    [
        ({"d": np.ones(5)}, ValueError, "broadcast"),
        ({"b": np.ones(4, complex)}, TypeError, "b must hold real"),
        ({"a": hr.like(4, np.float64)}, TypeError, "a is an hr.like"),
        ({"axis": 1}, ValueError, "axis"),
        ({"method": "lu"}, ValueError, "method must be one of"),
        ({"lanes": 3}, ValueError, "power of two"),
        ({"tile": 2}, ValueError, "tile must be 3"),
        ({"tile": 8, "method": "thomas"}, ValueError, "tile does not apply"),
        ({"estimate": "no"}, ValueError, "estimate must be"),
        ({"units": 2, "method": "spike"}, ValueError, "units must be 1"),
        ({"units": 2, "method": "thomas-thomas", "tile": 8}, ValueError, "units need whole systems"),
    ],
)
def test_a_bad_argument_is_named(changes, error, text):
    with pytest.raises(error, match=text):
        solve(**{**dict.fromkeys("abcd", np.ones(4)), **changes})


def test_modelled_rates():
    mesh = hr.like((256, 256, 256), np.float32)
    for axis in 1, 2:
        run = solve(mesh, mesh, mesh, mesh, axis, lanes=2, **BOARD)
        assert 256**3 / run.cycles > 0.9 * 2 * len(run.ports) / 5
    run = solve(mesh, mesh, mesh, mesh, 0, **BOARD)
    assert 256**3 / run.cycles > 70 and run.report.fits
    mesh = hr.like((4096, 4096), np.float32)
    run = solve(mesh, mesh, mesh, mesh, 1, **BOARD)
    assert 4096**2 / run.cycles > 70 and run.report.fits


@needs_compiler
@pytest.mark.parametrize(
    ("shape", "method", "options"),
    [((5, 9, 1), "thomas-pcr", {}), ((3, 9, 70), "spike", {}), ((3, 9, 3), "thomas", {})]
    + [((3, 70, 1), "thomas-thomas", {"units": 1})]
    + SEARCH * [((2, 601, inner), m, {"device": CRAMPED}) for inner in (1, 3) for m in ("thomas", "pcr")],
)
def test_the_cpp_agrees(shape, method, options, monkeypatch):
    def both_ways(kernel, *arguments, estimate):
        copies = [[m.copy() for m in a] if isinstance(a, list) else _copied(a) for a in arguments]
        run = launch(kernel, *arguments)
        assert_same_bits((kernel.csim(*copies), copies), (run.value, arguments))
        return run

    monkeypatch.setattr(designs, "launch", both_ways)
    check(shape, 1, method, lanes=2, **options)


def _copied(argument):
    return argument.copy() if isinstance(argument, np.ndarray) else argument


def test_a_run_emits_each_of_its_kernels(tmp_path):
    solve(*system((3, 40)), method="thomas-thomas", lanes=2, tile=8).emit(tmp_path)
    written = {path.stem for path in tmp_path.rglob("*.cpp")}
    assert {"reduce_tiles", "end_rows", "batched_thomas", "fill_rows"} <= written


@pytest.mark.skipif(not SEARCH, reason="set HEADRACE_SEARCH for a longer search")
@pytest.mark.parametrize("seed", range(60))
def test_random_meshes(seed):
    generator = np.random.default_rng(seed)
    shape = tuple(int(n) for n in np.exp(generator.uniform(0, 6.5 - seed % 3, 1 + seed % 3)))
    dtype, lanes = (np.float32, np.float64)[seed % 2], (None, 4, 16)[generator.integers(3)]
    for method in METHODS:
        check(shape, int(generator.integers(len(shape))), method, dtype, lanes=lanes)
