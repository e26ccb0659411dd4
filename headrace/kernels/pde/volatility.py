"""European options under stochastic local volatility: the host's side."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

import headrace as hr
from headrace.api.frames import warn
from headrace.frontend.language import Like
from headrace.kernels import hosting
from headrace.kernels.pde import grids
from headrace.kernels.pde.choosing import LARGE_JOB, most_volatility_units
from headrace.kernels.pde.designs import VOLATILITY_LINES, VolatilityDesign, storage_for
from headrace.kernels.pde.device.volatility import Layout, hundsdorfer_verwer
from headrace.kernels.pde.grids import Floats
from headrace.kernels.sizing import pieces, power_above

LONGEST_SIDE, MOST_UNITS = 1024, 32
_FULLY_DAMPED = 10  # the kappa T from which `_damping` has its whole strength
_TOLERATED = 0.01  # how far a price may lie outside its bounds, as a share of the spot or the strike
_VARIANCES = 0, grids.HIGHEST_VARIANCE, f"from 0 to {grids.HIGHEST_VARIANCE:g}"
_RANGES = {
    "strike": (np.finfo(float).tiny, np.inf, "above 0"),
    "variance": _VARIANCES,
    "eta": _VARIANCES,
    "rho": (-1, 1, "from -1 to 1"),
    "rate": (-np.inf, np.inf, "real"),
    "leverage": (-np.inf, np.inf, "real"),
}


class Priced(NamedTuple):
    """`surface[..., j, i]` is an option's value at `variances[j]`, and at its strike times `moneyness[i]`."""

    price: Floats
    surface: Floats
    moneyness: Floats
    variances: Floats


def local_volatility(
    spot: Any,
    strike: Any,
    maturity: Any,
    *,
    variance: Any,
    kappa: Any,
    eta: Any,
    xi: Any,
    rho: Any,
    rate: Any = 0.0,
    leverage: Any = 1.0,
    put: bool = False,
    mesh: tuple[int, int] = (100, 50),
    steps: int = 100,
    units: int | None = None,
    estimate: bool = False,
    **settings: Any,
) -> hr.Run:
    """Prices calls or puts. The value is a `Priced`, and the model's numbers broadcast to a batch.

    The variance starts at `variance`, reverts to `eta` at the rate `kappa`, has the volatility `xi` and the
    correlation `rho` with the price. `leverage` is one more such number, or a function L(S, t) of arrays.
    `mesh` has the points along the price and along the variance.
    """
    estimate = hosting.flag("estimate", estimate)
    shape, model = _batch(
        estimate, spot=spot, strike=strike, maturity=maturity, variance=variance,
        kappa=kappa, eta=eta, xi=xi, rho=rho, rate=rate, leverage=1 if callable(leverage) else leverage,
    )  # fmt: skip
    if np.array(mesh, object).shape != (2,):
        raise ValueError(f"mesh must be the points along the price and along the variance, not {mesh!r}")
    prices, variances = (hosting.whole("each side of mesh", side, 4, LONGEST_SIDE) for side in mesh)
    steps, sign = hosting.whole("steps", steps, 1, 1 << 20), -1 if hosting.flag("put", put) else 1
    if not isinstance(strike, Like) and np.any(model["spot"] / grids.HIGHEST_PRICE > model["strike"]):
        raise ValueError(f"spot must be at most {grids.HIGHEST_PRICE:g} times strike, where the grid ends")
    s, v, batch = grids.price_grid(prices), grids.variance_grid(variances), len(model["spot"])
    design, layout = _plan(prices, variances, batch, steps, units, hosting.device_of(settings))

    each = int(layout.groups) * int(layout.options)
    shares = np.minimum(np.arange(design.units * each), batch - 1).reshape(design.units, each)  # padded
    models, levers = _model_table(model, steps), _leverage(leverage, s, model, steps)
    points = each * variances * prices, 1
    arrays = [[hosting.blank(points, np.dtype(float), estimate) for _ in shares] for _ in range(2)]
    if not estimate:
        for array in arrays[0]:
            np.asarray(array).reshape(-1, prices)[:] = np.maximum(sign * (s - 1), 0)
    run = hosting.launch(
        hosting.configured(hundsdorfer_verwer, design=design, **settings),
        *arrays,
        [models[share] for share in shares],
        [levers[share] if len(levers) > 1 else levers for share in shares],
        *_grid_tables(s, v),
        layout,
        steps,
        estimate=estimate,
    )
    if estimate:
        return run
    groups = np.asarray(arrays[steps % 2]).reshape(-1, variances, int(layout.options), prices)
    surface = groups.swapaxes(1, 2).reshape(-1, variances, prices)[:batch] * model["strike"][:, None, None]
    price = _price(surface, s, v, sign, model)
    return run.with_value(Priced(price.reshape(shape)[()], surface.reshape(*shape, variances, prices), s, v))


def _batch(estimate: bool, **numbers: Any) -> tuple[tuple[int, ...], dict[str, Floats]]:
    """The shape that the numbers broadcast to, and each of them, flat."""
    arrays = {name: _checked(name, value, estimate) for name, value in numbers.items()}
    try:
        shape = np.broadcast_shapes(*(array.shape for array in arrays.values()))
    except ValueError:
        shapes = ", ".join(f"{name} {array.shape}" for name, array in arrays.items() if array.ndim)
        raise ValueError(f"these shapes do not broadcast: {shapes}") from None
    return shape, {name: np.broadcast_to(array, shape).ravel() for name, array in arrays.items()}


def _checked(name: str, value: Any, estimate: bool) -> Floats:
    given = hosting.real_array(name, value)
    hosting.check_contents(name, given, estimate)
    if isinstance(given, Like):
        return np.broadcast_to(0.0 if name == "spot" else 1.0, given.shape)
    array = np.asarray(given, float)
    least, most, wanted = _RANGES.get(name, (0, np.inf, "0 or more"))
    if not np.all(np.isfinite(array) & (least <= array) & (array <= most)):
        raise ValueError(f"{name} must be finite, and {wanted}")
    return array


def _grid_tables(s: Floats, v: Floats) -> tuple[Floats, Floats]:
    """What the kernel needs to know of each price, and of each variance."""
    slope, curvature = grids.derivatives(s)
    return (
        np.hstack([s[:, None] * slope, s[:, None] ** 2 * curvature]),
        np.hstack([v[:, None], *grids.derivatives(v), grids.squared_gaps(v)[:, None]]),
    )


def _model_table(model: dict[str, Floats], steps: int) -> Floats:
    """A row for each option."""
    columns = [model[name] for name in ("kappa", "eta", "xi", "rho", "rate")]
    dt = model["maturity"] / steps
    return np.stack([*columns, dt, dt * _damping(model)], axis=1)


def _damping(model: dict[str, Floats]) -> Floats:
    """The least diffusion along v, over the gap squared.

    With too little, central differences of the mean reversion let a sawtooth grow as exp(kappa t).
    """
    return model["kappa"] * np.minimum(model["kappa"] * model["maturity"] / _FULLY_DAMPED, 1)


def _shared(column: Floats) -> Floats:
    """Along the first of three axes. A number that all options share is there once."""
    return (column[:1] if np.all(column == column[:1]) else column)[:, None, None]


def _leverage(leverage: Any, s: Floats, model: dict[str, Floats], steps: int) -> Floats:
    """By option, step and price, at the middle of each step. The first two axes may have a length of 1."""
    if callable(leverage):
        ahead = 1 - (np.arange(steps)[:, None] + 0.5) / steps  # the steps run back from maturity
        leverage = leverage(_shared(model["strike"]) * s, _shared(model["maturity"]) * ahead)
    else:
        leverage = _shared(model["leverage"])
    table = np.array(hosting.real_array("leverage", leverage), float, ndmin=3)
    full = len(model["strike"]), steps, len(s)
    if table.ndim > 3 or any(has not in (1, needs) for has, needs in zip(table.shape, full, strict=True)):
        raise ValueError(f"leverage must give an array that broadcasts to {full}, not one of {table.shape}")
    if not np.isfinite(table).all():
        raise ValueError("leverage must be finite on the whole grid, which starts at S = 0")
    return np.ascontiguousarray(np.broadcast_to(table, (*table.shape[:2], len(s))))


def _plan(
    prices: int, variances: int, batch: int, steps: int, units: Any, device: hr.Device
) -> tuple[VolatilityDesign, Layout]:
    options = pieces(VOLATILITY_LINES, min(prices, variances))
    points = options * prices * variances
    capacity = pieces(points, 2048) * 2048 if points > 4096 else 4096
    design = VolatilityDesign(
        storage=storage_for(capacity, device),
        capacity=capacity,
        variances=power_above(variances, 128),
        width=power_above(options * prices, 256),
        lines=power_above(options * variances, 256),
    )
    if units is None:
        is_large = batch * prices * variances * steps >= LARGE_JOB
        units = min(most_volatility_units(design, device), pieces(batch, options)) if is_large else 1
    design = replace(design, units=hosting.whole("units", units, 1, MOST_UNITS))
    groups = pieces(batch, design.units * options)
    if groups * points >= 1 << 30:
        raise ValueError(f"the batch is too large: a unit takes under 2^30 points, not {groups * points:,}")
    return design, Layout(*map(hr.i32, (prices, variances, options, groups)))


def _price(surface: Floats, s: Floats, v: Floats, sign: int, model: dict[str, Floats]) -> Floats:
    if not np.isfinite(surface).all():
        raise FloatingPointError(
            "the scheme overflowed or met a zero pivot; check the model, or take more steps"
        )
    payoff = np.maximum(sign * (model["spot"] - model["strike"]), 0)  # no cubic follows its kink
    price = np.where(model["maturity"] > 0, _interpolated(surface, s, v, model), payoff)
    _warn_of_arbitrage(price, sign, model)
    return price


def _interpolated(surface: Floats, s: Floats, v: Floats, model: dict[str, Floats]) -> Floats:
    columns, by_s = grids.cubic_weights(s, model["spot"] / model["strike"])
    rows, by_v = grids.cubic_weights(v, model["variance"])
    patches = surface[np.arange(len(surface))[:, None, None], rows[:, :, None], columns[:, None, :]]
    price: Floats = np.einsum("bj,bji,bi->b", by_v, patches, by_s)
    return price


def _warn_of_arbitrage(price: Floats, sign: int, model: dict[str, Floats]) -> None:
    """Whatever the volatility, an option is worth between its forward payoff and what it can deliver."""
    spot, strike = model["spot"], model["strike"]
    with np.errstate(over="ignore"):
        present = strike * np.exp(-model["rate"] * model["maturity"])
    least, most = np.maximum(sign * (spot - present), 0), spot if sign > 0 else present
    is_wrong = abs(price - np.clip(price, least, most)) > _TOLERATED * np.maximum(spot, strike)
    if is_wrong.any():
        k = is_wrong.argmax()
        warn(
            f"the price {price[k]:.6g} of option {k} is not between its bounds, {least[k]:.6g} and "
            f"{most[k]:.6g}; take a finer mesh and more steps",
            RuntimeWarning,
        )
