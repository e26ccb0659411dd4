"""Stencils against their targets, and the latency model's error: `python -m benchmarks.stencil`.

Device figures are modelled, for a U280 at 250 MHz. First calls and simulation rates use processor time.
"""

import math
from functools import partial

import numpy as np

import headrace as hr
from benchmarks.measuring import shown
from benchmarks.tables import AREA, BOARD, area, header, print_tables, row, timed
from headrace.kernels import stencil

WEIGHTS = [0.79, 0.01, 0.02, 0.03, 0.04, 0.05, 0.06]


def jacobi3d(u, steps, **settings):
    return stencil.jacobi3d(u, WEIGHTS, steps, **settings)


JOBS = [  # name, function, shape, steps, target, the release's peak
    ("Poisson 4000²", stencil.poisson2d, (4000, 4000), 6000, 720, 480),
    ("The same, reassociated", partial(stencil.poisson2d, reassociate=True), (4000, 4000), 6000, 720, 480),
    ("Jacobi 300³", jacobi3d, (300, 300, 300), 29_000, 260, 216),
    ("Poisson 100 x 200", stencil.poisson2d, (100, 200), 60_000, "", 480),
    ("1,000 of those", stencil.poisson2d, (1000, 100, 200), 60_000, "", 480),
    ("Poisson 20,000²", stencil.poisson2d, (20_000, 20_000), 6000, "", 480),
    ("Jacobi 100 x 1800²", jacobi3d, (100, 1800, 1800), 120, "", 192),
    ("RTM, 40 of 50³", stencil.rtm_forward, (40, 6, 50, 50, 50), 1800, "", 3),
    ("RTM 300³", stencil.rtm_forward, (6, 300, 300, 300), 200, "", ""),
]


def updates(function, shape, steps):
    """Of interior points only."""
    if function is stencil.rtm_forward:
        return math.prod(shape) // 6 * steps
    dims = 3 if function is jacobi3d else 2
    return math.prod(shape[:-dims]) * math.prod(size - 2 for size in shape[-dims:]) * steps


def targets():
    rates = "Updates a cycle", "Target", "Release's peak"
    header("Job", *rates, "V x p", "Tile", AREA, "Model's error", "First estimate")
    for name, function, shape, steps, target, peak in JOBS:
        run, seconds = timed(function, hr.like(shape, np.float32), steps, **BOARD)
        design, rate = run.design, f"{updates(function, shape, steps) / run.cycles:.3g}"
        tile = f"{design.rows} x " * (design.rows > 1) + str(design.columns) if design.is_tiled else ""
        error = f"{100 * (run.model_cycles / run.cycles - 1):+.1f} %"
        size = f"{design.lanes} x {design.chain}"
        row(name, rate, target, peak, size, tile, area(run), error, shown(seconds))


def host():
    u = np.random.default_rng(0).random((400, 400), np.float32)
    first, again = (timed(stencil.poisson2d, u, 100)[1] for _ in range(2))
    rate = u.size * 100 / again / 1e6
    print(f"\nPoisson 400², 100 steps: first call {shown(first)}, then {rate:.0f} million updates a second")


if __name__ == "__main__":
    print_tables(targets, host)
