"""Local volatility against dense matrices, Heston's integral and simulated paths."""

import numpy as np
import pytest
from scipy.integrate import quad

import headrace as hr
from headrace.kernels.pde import local_volatility

HESTON = {"variance": 0.04, "kappa": 1.5, "eta": 0.04, "xi": 0.3, "rho": -0.9, "rate": 0.025}
SMALL = {**HESTON, "mesh": (30, 12), "steps": 4}


def skew(s, t):
    return 0.5 + np.exp(-s / 100) + 0.3 * t


def heston_call(maturity, variance, kappa, eta, xi, rho, rate):
    """Lewis's integral, for a spot and a strike of 100."""

    def integrand(u):
        b = kappa - rho * xi * (1j * u + 0.5)
        d = np.sqrt(b**2 + xi**2 * (u**2 + 0.25))
        g, decay = (b - d) / (b + d), np.exp(-d * maturity)
        mean = kappa * eta * ((b - d) * maturity - 2 * np.log((1 - g * decay) / (1 - g)))
        exponent = (mean + variance * (b - d) * (1 - decay) / (1 - g * decay)) / xi**2
        return np.exp(exponent + 1j * u * rate * maturity).real / (u**2 + 0.25)

    return 100 - 100 * np.exp(-rate * maturity / 2) / np.pi * quad(integrand, 0, np.inf)[0]


def differences(x):
    """As matrices: the first derivative, the second, and the first without its one-sided edges."""
    inner, second = np.zeros((2, len(x), len(x)))
    for i in range(1, len(x) - 1):
        near = slice(i - 1, i + 2)
        fit = np.linalg.inv(np.vander(x[near] - x[i], increasing=True))
        inner[i, near], second[i, near] = fit[1], 2 * fit[2]
    first = inner.copy()
    first[0, :2], first[-1, -2:] = np.outer(1 / np.diff(x)[[0, -1]], [-1, 1])
    return first, second, inner


def dense_put(s, v, strike, maturity, steps, variance, kappa, eta, xi, rho, rate):
    (ds, dss, inner_s), (dv, dvv, inner_v) = differences(s), differences(v)
    u, dt = np.tile(np.maximum(strike - s, 0), len(v)), maturity / steps
    one, implicit = np.eye(len(u)), dt * (0.5 + 3**0.5 / 6)
    s, v = s[:, None], v[:, None]
    along_v = np.kron(xi**2 * v / 2 * dvv + kappa * (eta - v) * dv, np.eye(len(s))) - rate / 2 * one

    def swept(y, w):
        for part in (along_s, along_v):
            y = np.linalg.solve(one - implicit * part, y - implicit * part @ w)
        return y

    for step in range(steps):
        local = s * skew(s, maturity - (step + 0.5) * dt)
        along_s = np.kron(np.diagflat(v), local**2 / 2 * dss)
        along_s += np.kron(np.eye(len(v)), rate * s * ds) - rate / 2 * one
        whole = rho * xi * np.kron(v * inner_v, local * inner_s) + along_s + along_v
        start = u + dt * whole @ u
        predicted = swept(start, u)
        u = swept(start + dt / 2 * whole @ (predicted - u), predicted)
    return u.reshape(len(v), len(s))


@pytest.mark.parametrize("steps", [1, 2, 3])
def test_the_surface_is_the_textbook_schemes(steps):
    strike, maturity, model = np.linspace(80, 120, 11), np.linspace(0.1, 0.5, 11), {**HESTON, "xi": 1}
    found = local_volatility(
        100, strike, maturity, **model, leverage=skew, put=True, mesh=(17, 9), steps=steps
    ).value
    for k in (0, 5, 10):
        grids = strike[k] * found.moneyness, found.variances
        expected = dense_put(*grids, strike[k], maturity[k], steps, **model)
        np.testing.assert_allclose(found.surface[k], expected, atol=1e-9)


def test_a_skewed_leverage_agrees_with_simulated_paths():
    rng, dt, paths = np.random.default_rng(0), 1 / 100, 40_000
    s, v = np.full(paths, 100.0), np.full(paths, 0.04)
    for t in (np.arange(100) + 0.5) * dt:
        one, other = rng.standard_normal((2, paths))
        spread = np.sqrt(np.maximum(v, 0) * dt)
        local = skew(s, t) * spread
        s *= np.exp(0.025 * dt - local**2 / 2 + local * one)
        v += 1.5 * (0.04 * dt - spread**2) + 0.3 * spread * (-0.9 * one + np.sqrt(0.19) * other)
    strike = np.array([70, 100, 130])
    paid = np.exp(-0.025) * np.maximum(strike[:, None] - s, 0)
    run = local_volatility(100, strike, 1, **HESTON, leverage=skew, put=True, mesh=(60, 30), steps=20)
    assert np.all(abs(run.value.price - paid.mean(1)) < 3 * paid.std(1) / np.sqrt(paths))


@pytest.mark.parametrize(
    ("maturity", "kappa", "eta", "xi"), [(10, 3, 0.12, 0.04), (10, 10, 0.09, 0.01), (1, 20, 1, 0.01)]
)
def test_a_strong_mean_reversion_is_stable(maturity, kappa, eta, xi):
    model = {**HESTON, "kappa": kappa, "eta": eta, "xi": xi}
    price = local_volatility(100, 100, maturity, **model, mesh=(40, 20), steps=20).value.price
    assert price == pytest.approx(heston_call(maturity, **model), rel=0.01)


def test_an_expired_option_is_worth_its_payoff():
    call, put = (local_volatility([0, 97, 100, 103], 100, 0, **SMALL, put=put) for put in (False, True))
    assert call.value.price.tolist() == [0, 0, 0, 3]
    assert put.value.price.tolist() == [100, 3, 0, 0]


def test_an_impossible_price_warns():
    with pytest.warns(RuntimeWarning, match="option 1 is not between its bounds, 0 and 100"):
        local_volatility(100, 100, 1, **{**SMALL, "rate": [0, -9]})


def test_each_option_may_have_its_own_leverage():
    each = [local_volatility(100, 100, 1, **SMALL, leverage=level).value.price for level in (0.5, 2)]
    assert local_volatility(100, 100, 1, **SMALL, leverage=[0.5, 2]).value.price.tolist() == each


def test_options_with_one_strike_and_maturity_share_a_table_of_the_leverage():
    def leverage(s, t):
        assert s.shape == (1, 1, 30) and t.shape == (1, 4, 1)
        return skew(s, t)

    batch = local_volatility(np.linspace(50, 100, 9), 100, 1, **SMALL, leverage=leverage).value.price
    assert batch[-1] == local_volatility(100, 100, 1, **SMALL, leverage=skew).value.price


@pytest.mark.parametrize("name", ["spot", "strike", "maturity"])
def test_an_estimate_takes_shapes_and_has_the_runs_cycles(name):
    numbers = {"spot": 100, "strike": 100, "maturity": 1, **SMALL}
    run = local_volatility(**{**numbers, name: np.full(13, numbers[name])})
    numbers[name] = hr.like((13,), np.float64)
    assert local_volatility(**numbers, estimate=True).cycles == run.cycles
    with pytest.raises(TypeError, match=f"{name} is an hr.like.*estimate=True"):
        local_volatility(**numbers)


@pytest.mark.parametrize(("name", "value"), [("eta", 6), ("mesh", (9, (4, 5))), ("leverage", None)])
def test_a_bad_argument_is_named(name, value):
    with pytest.raises((TypeError, ValueError), match=f"{name} must"):
        local_volatility(100, 100, 1, **{**SMALL, name: value})
