"""The stencil library gives the bits of plain NumPy sweeps, in every design."""

import copy
import os
import random

import numpy as np
import pytest

import headrace as hr
from benchmarks.stencil import JOBS, updates
from headrace.kernels import stencil
from headrace.kernels.stencil import models
from headrace.kernels.stencil.designs import RESOURCES
from headrace.kernels.stencil.device.points import poisson
from headrace.kernels.stencil.layout import Cut
from tests.agree import assert_same_bits, needs_compiler

WEIGHTS = [0.79, 0.01, 0.02, 0.03, 0.04, 0.05, 0.06]
STRIPED = {"lanes": 6, "banks": 3, "chain": 3, "dies": 2, "tile": 48}
RTM_TILES = {"lanes": 2, "chain": 1, "tile": 70}
searches = pytest.mark.skipif(not os.environ.get("HEADRACE_SEARCH"), reason="set HEADRACE_SEARCH to run it")


def mesh(*shape, dtype=np.float32):
    return np.random.default_rng(sum(shape)).standard_normal(shape).astype(dtype)


def shifted(u, radius, offset):
    sizes = u.shape[-len(offset) :]
    return u[(..., *(slice(radius + by, n - radius + by) for by, n in zip(offset, sizes, strict=True)))]


def plain(point, u, steps, dims, radius=1):
    u = u.copy()
    for _ in range(steps if min(u.shape[-dims:]) > 2 * radius else 0):
        shifted(u, radius, (0,) * dims)[...] = point(lambda *offset: shifted(u, radius, offset))
    return u


def plain_jacobi(u, steps):
    offsets = (0, 0, 0), (-1, 0, 0), (1, 0, 0), (0, -1, 0), (0, 1, 0), (0, 0, -1), (0, 0, 1)
    return plain(lambda at: sum(w * at(*by) for w, by in zip(WEIGHTS, offsets, strict=True)), u, steps, 3)


def test_poisson_is_the_textbook_loop():
    u = mesh(7, 9)
    expected, before = u.copy(), u.copy()
    for _ in range(5):
        old = expected.copy()
        for i, j in np.ndindex(5, 7):
            around = old[i + 1, j] + old[i + 1, j + 2] + old[i, j + 1] + old[i + 2, j + 1]
            expected[i + 1, j + 1] = old[i + 1, j + 1] / 2 + around / 8
    assert_same_bits(stencil.poisson2d(u, 5).value, expected)
    assert_same_bits(u, before)


@pytest.mark.parametrize(
    "shape", [(0, 5), (5, 0), (1, 1), (2, 9), (9, 2), (3, 3), (31, 77), (0, 4, 4), (5, 8, 13)]
)
def test_poisson_at_any_size(shape):
    u = mesh(*shape)
    for steps in (0, 1, 4, 7):
        assert_same_bits(stencil.poisson2d(u, steps).value, plain(poisson, u, steps, 2))


@pytest.mark.parametrize("shape", [(5, 49), (4, 50), (6, 51), (2, 7, 131), (3, 1000)])
def test_tiles_in_stripes_on_two_dies(shape):
    u = mesh(*shape, dtype=np.float64)
    for steps in (2, 3, 10):
        run = stencil.poisson2d(u, steps, **STRIPED)
        assert run.design.is_tiled
        assert_same_bits(run.value, plain(poisson, u, steps, 2))


@pytest.mark.parametrize("shape", [(5, 19, 25), (2, 4, 41, 60), (6, 7, 50), (4, 33, 5)])
def test_jacobi_in_tiles(shape):
    u = mesh(*shape)
    run = stencil.jacobi3d(u, WEIGHTS, 7, lanes=4, banks=2, chain=2, tile=(16, 24))
    assert_same_bits(run.value, plain_jacobi(u, 7))


def test_jacobi_with_two_floats_in_a_uram_word():
    u = mesh(4, 100, 101)
    run = stencil.jacobi3d(u, WEIGHTS, 5)
    assert_same_bits(run.value, plain_jacobi(u, 5))
    assert run.report.resources.uram == 4 * 2 * 2  # stages, planes, and pairs of lanes


def test_reassociated_poisson_adds_by_diagonals():
    def by_diagonals(at):
        return at(0, 0) / 2 + ((at(0, -1) + at(-1, 0)) + (at(1, 0) + at(0, 1))) / 8

    for u in (mesh(2, 9, 21), mesh(3, 3), mesh(4, 8)):
        run = stencil.poisson2d(u, 5, reassociate=True, lanes=4, banks=2, chain=2)
        assert_same_bits(run.value, plain(by_diagonals, u, 5, 2))


def test_an_estimate_has_the_cycles_of_a_simulation():
    u = mesh(5, 131, dtype=np.float64)
    run, estimate = (stencil.poisson2d(u, 20, estimate=flag, **STRIPED) for flag in (False, True))
    assert estimate.value is None and estimate.cycles == run.cycles
    assert estimate.streams.keys() == run.streams.keys()
    assert all(use.tokens == estimate.streams[name].tokens for name, use in run.streams.items())


@needs_compiler
@pytest.mark.parametrize(
    "call",
    [
        lambda: stencil.jacobi3d(mesh(4, 100, 101), WEIGHTS, 5),
        pytest.param(lambda: stencil.poisson2d(mesh(5, 131, dtype=np.float64), 7, **STRIPED), marks=searches),
        pytest.param(lambda: stencil.rtm_forward(mesh(6, 5, 6, 7), 3), marks=searches),
        pytest.param(lambda: stencil.rtm_forward(mesh(6, 2, 65, 67), 2, **RTM_TILES), marks=searches),
    ],
)
def test_the_cpp_agrees(call, monkeypatch):
    simulate, checked = hr.Kernel.simulate, []

    def both(kernel, *arguments):
        copies = copy.deepcopy(arguments)
        run = simulate(kernel, *arguments)
        kernel.csim(*copies)
        assert_same_bits(copies[0], arguments[0])
        checked.append(kernel)
        return run

    monkeypatch.setattr(hr.Kernel, "simulate", both)
    call()
    assert checked


@searches
@pytest.mark.parametrize("job", JOBS[:3], ids=lambda job: job[0])
def test_targets(job):
    _, function, shape, steps, target, _ = job
    run = function(hr.like(shape, np.float32), steps, clock_mhz=250, estimate=True)
    assert updates(function, shape, steps) / run.cycles >= target
    used, available = run.report.resources, run.report.available
    assert all(
        getattr(used, kind) <= (0.7 if kind == "lut" else 0.8) * getattr(available, kind)
        for kind in RESOURCES
    )


def skewed(at, w):
    total = w[0, 0] * at(-3, 2) - at(1, -3) * at(0, 0)
    for dx in range(-2, 3):
        total += w[1, 1] * at(2, dx)
    return np.minimum(total, at(0, 3))


def test_a_point_function_of_radius_three():
    u, w = mesh(2, 12, 29), mesh(2, 2)
    run = stencil.apply(skewed, u, 3, radius=3, dims=2, weights=w, lanes=2, banks=2, chain=2)
    assert_same_bits(run.value, plain(lambda at: skewed(at, w), u, 3, 2, radius=3))


def plain_rtm(y, steps, rho, mu, dt=0.1, h=0.005):
    def derivative(f, axis):
        f, unit = np.pad(f, 4), np.eye(3, dtype=int)[axis]
        weights = enumerate((4 / 5, -1 / 5, 4 / 105, -1 / 280), 1)
        return sum(w * (shifted(f, 4, j * unit) - shifted(f, 4, -j * unit)) for j, w in weights) * (1 / h)

    def change(y):
        rates = np.empty_like(y)
        for f, axis in enumerate((2, 1, 0)):
            i, n = np.indices(y.shape[1:])[axis], y.shape[1 + axis]
            depth = np.where(i >= n - 14, i - (n - 14), np.where(i <= 14, 14 - i, 0)).astype(y.dtype)
            sigma = mu / rho * depth / 10
            rates[f] = derivative(y[3 + f], axis) / rho - sigma * y[f]
            rates[3 + f] = mu * derivative(y[0] + y[1] + y[2], axis) - sigma * y[3 + f]
        return dt * rates

    for _ in range(steps):
        k1 = change(y)
        k2 = change(y + k1 / 2)
        k3 = change(y + k2 / 2)
        y = y + 1 / 6 * k1 + 1 / 3 * k2 + 1 / 3 * k3 + 1 / 6 * change(y + k3)
    return y


@searches
@pytest.mark.parametrize(("dtype", "lanes", "chain"), [(np.float32, 1, None), (np.float64, 2, 2)])
def test_rtm(dtype, lanes, chain):
    y = mesh(2, 6, 31, 5, 7, dtype=dtype)
    rho, mu = 1000 + 50 * mesh(31, 5, 7, dtype=dtype), dtype(0.5)
    run = stencil.rtm_forward(y, 3, rho=rho, mu=mu, lanes=lanes, chain=chain)
    assert_same_bits(run.value, np.stack([plain_rtm(each, 3, rho, mu) for each in y]))


@pytest.mark.parametrize("shape", [(2, 6, 31, 66, 3), (6, 3, 2, 140), (6, 2, 101, 67)])
def test_rtm_in_tiles(shape):
    y, rho, mu = mesh(*shape), 2 + abs(mesh(*shape[-3:])), np.float32(0.5)
    run = stencil.rtm_forward(y, 3, rho=rho, mu=mu, **RTM_TILES)
    assert run.design.is_tiled
    expected = [plain_rtm(each, 3, rho, mu) for each in y.reshape(-1, *shape[-4:])]
    assert_same_bits(run.value, np.reshape(expected, shape))


def test_each_halo_comes_from_points_that_a_neighbour_has_right():
    rng = random.Random(1)
    for _ in range(2000):
        halo, unit = rng.randrange(12), rng.randrange(1, 9)
        most = Cut.least_size(halo, unit) + rng.randrange(20)
        cut = Cut.of(most + 1 + rng.randrange(rng.choice((9, 500))), most, halo, unit)
        seams, (last, _) = cut.seams, [*cut.tiles()][-1]
        assert cut.size <= most and last.stop == cut.length
        for step in {seams.step, seams.step + bool(seams.longer)}:
            assert halo <= min(step, seams.after - step) * unit
            assert max(step + seams.before, seams.end - step) * unit <= cut.size - halo


def test_the_models_give_the_published_designs():
    assert models.chain_by_logic(8490, 8, models.dsps_per_point(4, 2)) == 68
    assert models.chain_by_logic(8490, 8, models.dsps_per_point(6, 7)) == 28
    assert round(models.useful_share([8192], 60), 3) == 0.985
    assert round(models.useful_share([768, 768], 3), 3) == 0.984
    assert models.cycles((100, 200), 600, 8, 60, batch=10) == 10 * 25 * 1060
    assert models.chain_by_ram(1 << 20, (128, 128), 4) == 8
    assert stencil.choose(stencil.Work((600, 2000, 2000), 120, dsps=33)).is_tiled


def test_a_batch_fills_the_pipeline_once():
    one, many = (stencil.poisson2d(hr.like((n, 20, 64), hr.f32), 8, estimate=True) for n in (1, 400))
    assert many.cycles < 0.5 * 400 * one.cycles
    assert many.model_cycles == pytest.approx(many.cycles, rel=0.05)


@pytest.mark.parametrize(
    ("call", "error", "text"),
    [
        (lambda u: stencil.poisson2d(u[0], 1), ValueError, "u must be 2 or 3"),
        (lambda u: stencil.poisson2d(u, -1), ValueError, "steps"),
        (lambda u: stencil.poisson2d(u * 1j, 1), TypeError, "u must hold real"),
        (lambda u: stencil.poisson2d(u, 1, lanes=17), ValueError, "lanes"),
        (lambda u: stencil.poisson2d(u, 1, dies=4), ValueError, "dies"),
        (lambda u: stencil.poisson2d(u, 1, tile=8), ValueError, "tile"),
        (lambda u: stencil.poisson2d(u, 1, width=8), TypeError, "width"),
        (lambda u: stencil.jacobi3d(u[None], [1, 2], 1), ValueError, "weights"),
        (lambda u: stencil.apply(lambda at: at(2, 0), u), hr.HeadraceError, "larger than the radius"),
        (lambda u: stencil.apply(lambda at: at(0, 0, 1), u), hr.HeadraceError, "one offset for each"),
        (lambda u: stencil.poisson2d(u, 1, estimate="no"), ValueError, "estimate must be"),
        (lambda u: stencil.rtm_forward(u[None, None], 1), ValueError, "fields"),
        (lambda u: stencil.rtm_forward(np.zeros((6, 2, 2, 2)), 1, rho=u), ValueError, "rho"),
        (lambda u: stencil.rtm_forward(mesh(6, 2, 99, 2), 1, tile=64), ValueError, "tile"),
    ],
)
def test_bad_arguments(call, error, text):
    with pytest.raises(error, match=text):
        call(mesh(5, 40))
