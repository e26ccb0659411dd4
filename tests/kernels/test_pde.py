"""ADI against SciPy and an analytic decay, and local volatility against closed forms."""

import os

import numpy as np
import pytest
from scipy.linalg import solve_banded
from scipy.stats import norm

import headrace as hr
from headrace.kernels import hosting
from headrace.kernels.pde import adi_design, adi_heat, local_volatility
from tests.agree import assert_same_bits, needs_compiler

HESTON = {"variance": 0.04, "kappa": 1.5, "eta": 0.04, "xi": 0.3, "rho": -0.9, "rate": 0.025}
FORMS = {  # the dimensions, the type and the design
    "chained": (2, np.float32, {"chain": 2, "units": 2}),
    "tiled": (2, np.float64, {"tiled": True}),
    "3-D": (3, np.float32, {}),
}
searching = pytest.mark.skipif(not os.environ.get("HEADRACE_SEARCH"), reason="set HEADRACE_SEARCH")


def solved(d, axis, lam):
    lines = np.moveaxis(d, axis, 0)
    bands = np.outer([-lam / 2, 1 + lam, -lam / 2], np.ones(len(lines)))
    bands[1, [0, -1]], bands[0, 1], bands[2, -2] = 1, 0, 0
    return np.moveaxis(
        solve_banded((1, 1), bands, lines.reshape(len(lines), -1)).reshape(lines.shape), 0, axis
    )


def textbook(u, steps, dims, lam):
    u, axes, inner = u.astype(float), range(-1, -dims - 1, -1), (..., *[slice(1, -1)] * dims)
    for _ in range(steps):
        d = np.zeros_like(u)
        d[inner] = lam * sum(np.roll(u, 1, axis) - 2 * u + np.roll(u, -1, axis) for axis in axes)[inner]
        for axis in axes:
            d = solved(d, axis, lam)
        u += d
    return u


def check_heat(shape, steps, dims, dtype, design):
    u = np.random.default_rng(0).random(shape).astype(dtype)
    u.flags.writeable = False
    run = adi_heat(u, steps, dims, lam=0.7, **design)
    assert run.value.dtype == dtype
    np.testing.assert_allclose(
        run.value, textbook(u, steps, dims, 0.7), atol=20 * np.finfo(dtype).eps, rtol=0
    )
    return run


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    ("batch", "sides", "steps"), [((5,), (7, 13, 21), 3), ((), (3, 3, 3), 2), ((2,), (4, 30, 8), 0)]
)
def test_heat_agrees_with_scipy(form, batch, sides, steps):
    dims, dtype, design = FORMS[form]
    check_heat((*batch, *sides[-dims:]), steps, dims, dtype, design)


@searching
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    ("shape", "dims", "design"),
    [
        ((7, 100, 90), 2, {"lanes": 8, "chain": 3, "old_values": "hbm"}),
        ((40, 33, 35), 2, {"lanes": 16, "chain": 2}),
        ((3, 300, 530), 2, {"lanes": 8, "units": 2}),
        ((3, 20, 50, 40), 3, {"lanes": 4, "units": 2}),
        ((2, 20, 20), 2, {"device": "pynq-z2"}),
    ],
)
def test_wider_designs_agree_with_scipy(shape, dims, design, dtype):
    check_heat(shape, 5, dims, dtype, design)


@pytest.mark.parametrize("form", FORMS)
def test_a_sine_decays_as_the_heat_equation_says(form):
    dims, dtype, design = FORMS[form]
    n, steps = 25, 20
    u = np.prod(np.sin(np.pi * np.indices([n] * dims) / (n - 1)), axis=0).astype(dtype)
    decay = np.exp(-dims * np.pi**2 * steps / (n - 1) ** 2)
    np.testing.assert_allclose(adi_heat(u, steps, dims, **design).value, decay * u, atol=1e-3)


@pytest.mark.parametrize("form", FORMS)
def test_a_nan_stays_in_its_own_mesh_and_no_mesh_is_no_work(form):
    dims, dtype, design = FORMS[form]
    u = np.ones((5, *[6] * dims), dtype)
    u[1] = np.nan
    assert (adi_heat(u, 3, dims, **design).value[[0, 2, 3, 4]] == 1).all()
    assert adi_heat(u[:0], 3, dims, **design).value.shape == u[:0].shape


def test_the_estimate_has_the_runs_cycles_and_the_run_emits(tmp_path):
    run = check_heat((5, 13, 21), 3, *FORMS["chained"])
    estimate = adi_heat(hr.like((5, 13, 21), np.float32), 3, estimate=True, **FORMS["chained"][2])
    assert estimate.cycles == run.cycles
    assert "adi_chained" in run.emit(tmp_path).read_text()


def test_old_values_leave_the_chip_only_where_it_has_no_room():
    u = hr.like((3000, 128, 128), np.float32)
    assert adi_design(u, 120).waiting == "uram"
    assert adi_design(hr.like((300, 256, 256), np.float32), 120, chain=4, units=2).waiting == "hbm"
    design = adi_design(hr.like((3000, 128, 128), np.float32), 120, old_values="hbm")
    assert 8 < design.chain * design.units and design.units * (2 + 2 * design.chain) <= 32  # a bank a port
    assert adi_design(hr.like((9, 900, 900), np.float32), 9).tiled


@searching
def test_the_default_design_meets_its_target():
    u = hr.like((3000, 128, 128), np.float32)
    design = adi_design(u, 120)
    run = adi_heat(u, design.chain, chain=design.chain, units=design.units, estimate=True, clock_mhz=250)
    assert 3000 * 128 * 128 * design.chain / run.seconds > 39e9
    assert run.report.fits and run.report.resources.lut < 0.7 * run.report.available.lut


def test_a_leverage_of_one_converges_to_heston():
    coarse, fine = (
        local_volatility(100, 100, 1, **HESTON, mesh=mesh, steps=steps).value.price
        for mesh, steps in [((40, 20), 11), ((72, 36), 40)]
    )
    assert coarse == pytest.approx(8.8705, abs=1e-4)  # an independent run of the same scheme
    assert abs(fine - 8.894869) < 0.6 * abs(coarse - 8.894869)


@searching
def test_a_fine_mesh_is_close_to_heston():
    run = local_volatility(100, 100, 1, **HESTON, mesh=(200, 100), steps=200)
    assert run.value.price == pytest.approx(8.894869, abs=0.0015)


def test_a_batch_with_a_leverage_gives_black_scholes_where_the_variance_is_constant():
    strike, maturity = np.linspace(90, 110, 5), np.array([[0.5], [1.5]])
    model = {**HESTON, "xi": 0, "leverage": lambda s, t: np.sqrt(1 + t), "mesh": (60, 30), "steps": 20}
    call, put = (local_volatility(100, strike, maturity, put=put, **model).value for put in (False, True))
    spread, present = np.sqrt(0.04 * (maturity + maturity**2 / 2)), strike * np.exp(-0.025 * maturity)
    d = np.log(100 / present) / spread + spread / 2
    np.testing.assert_allclose(call.price, 100 * norm.cdf(d) - present * norm.cdf(d - spread), atol=0.03)
    np.testing.assert_allclose(call.price - put.price, 100 - present, atol=1e-3)
    assert call.surface.shape == (2, 5, 30, 60)


def test_the_leverage_sees_the_price_and_the_calendar():
    """L = 100 / S is Bachelier's model. A late start of the volatility leaves the price to drift first."""
    model = {**HESTON, "xi": 0, "rate": 0.1, "mesh": (60, 30), "steps": 20}
    run = local_volatility(100, 110, 1, leverage=lambda s, t: (t > 0.5) * 100 / np.maximum(s, 10), **model)
    spread, gain = 20 * np.sqrt(np.expm1(0.1) / 0.2), 100 * np.exp(0.1) - 110
    expected = np.exp(-0.1) * (gain * norm.cdf(gain / spread) + spread * norm.pdf(gain / spread))
    assert run.value.price == pytest.approx(expected, abs=0.04)


@needs_compiler
@pytest.mark.parametrize("form", ["chained", pytest.param("tiled", marks=searching), "3-D", "volatility"])
def test_the_cpp_gives_the_simulators_bits(form, monkeypatch):
    def call():
        if form == "volatility":
            return local_volatility(100, [95, 105], 1, **HESTON, mesh=(12, 8), steps=2).value.surface
        dims, dtype, design = FORMS[form]
        return adi_heat(np.random.default_rng(1).random((3, *[7] * dims), dtype), 3, dims, **design).value

    def launch_cpp(kernel, *arguments, estimate):
        run = kernel.estimate(*arguments)
        kernel.csim(*arguments)
        return run

    simulated = call()
    monkeypatch.setattr(hosting, "launch", launch_cpp)
    assert_same_bits(call(), simulated)


@pytest.mark.parametrize("shape", [(1, 1), (2, 5), (4, 5, 2), (0, 4), (3, 2, 4, 4)])
def test_a_mesh_that_is_all_boundary_comes_back_unchanged(shape):
    dims, dtype, design = FORMS["3-D" if len(shape) == 4 else "chained"]
    u = np.random.default_rng(0).random(shape).astype(dtype)
    run = adi_heat(u, 3, dims, **design)
    np.testing.assert_array_equal(run.value, u, strict=True)
    assert run.value is not u
    assert run.cycles == adi_heat(hr.like(shape, dtype), 3, dims, estimate=True, **design).cycles


def test_heat_takes_narrow_numpy_integers():
    check_heat((4, 5), np.uint8(3), *FORMS["chained"])
    assert adi_heat(np.ones((4, 5), np.float32), 1, np.uint8(2), **FORMS["chained"][2]).value.all()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"u": np.ones(5)}, "u must be 2 or 3-dimensional"),
        ({"u": np.ones((3, 65537))}, "each side of u"),
        ({"estimate": "no"}, "estimate must be"),
        ({"u": np.ones((5, 5), complex)}, "u must hold real"),
        ({"u": hr.like((5, 5), np.float32)}, "pass estimate=True"),
        ({"steps": -1}, "steps must be"),
        ({"dims": 4}, "dims must be"),
        ({"lam": -1}, "lam must be"),
        ({"lanes": 3}, "lanes must be"),
        ({"tiled": True, "chain": 2}, "this design is tiled"),
        ({"old_values": "ddr"}, "old_values must be"),
    ],
)
def test_heat_names_a_bad_argument(changes, message):
    with pytest.raises((TypeError, ValueError), match=message):
        adi_heat(**{"u": np.ones((5, 5)), "steps": 1, **changes})


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"estimate": "no"}, "estimate must be"),
        ({"rho": 2}, "rho must be"),
        ({"strike": 0}, "strike must be"),
        ({"spot": 900}, "where the grid ends"),
        ({"spot": [1, 2], "xi": [1, 2, 3]}, "do not broadcast"),
        ({"mesh": (3, 20)}, "each side of mesh"),
        ({"leverage": lambda s, t: np.ones(7)}, "leverage must give"),
        ({"leverage": np.nan}, "leverage must be finite"),
    ],
)
def test_volatility_names_a_bad_argument(changes, message):
    with pytest.raises((TypeError, ValueError), match=message):
        local_volatility(**{"spot": 100, "strike": 100, "maturity": 1, **HESTON, **changes})
