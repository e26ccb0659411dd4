"""ADI and local volatility against their targets, and against a real board: `python -m benchmarks.pde`.

Our device figures are modelled, for a U280. The published ones were measured by Kamalakkannan, Mudalige,
Reguly and Fahmy (ICS 2022), and are read from their charts to about 2 %. Host times are processor time.
"""

import math
import statistics
from dataclasses import replace
from typing import NamedTuple

import numpy as np

import headrace as hr
from benchmarks.measuring import shown
from benchmarks.tables import AREA, area, header, print_tables, row, timed, verdict
from headrace.kernels.pde import adi_design, adi_heat, local_volatility


class Build(NamedTuple):
    name: str
    dtype: type
    steps: int
    design: dict
    meshes: list
    measured: dict  # for each batch, the seconds of each mesh
    target: float  # G point-steps a second, on the largest case


U280 = hr.Device.named("u280")
# The host of the 3-D float32 build puts the four arrays of a unit's x and y sweeps in two banks.
# With 12 banks for 6 units, ours pair up in the same way. The float64 build has a bank for each array.
PAIRED_BANKS = replace(U280, memories=(replace(U280.memories[0], banks=12),))
SQUARES = [(n, n) for n in range(32, 129, 16)]
BOXES = [(32, 32, 32), (32, 32, 80), (48, 48, 48), (64, 64, 80), (80, 80, 80), (96, 96, 96)]
BUILDS = [
    Build("2-D f32", np.float32, 120, {"lanes": 8, "chain": 3, "units": 3, "old_values": "hbm"}, SQUARES, {
        1500: [0.0117, 0.0241, 0.0453, 0.0620, 0.0876, 0.120, 0.157],
        3000: [0.0210, 0.0444, 0.0850, 0.119, 0.170, 0.230, 0.303],
    }, 39),
    Build("2-D f64", np.float64, 120, {"lanes": 4, "chain": 2, "units": 3, "old_values": "hbm"}, SQUARES, {
        1500: [0.0328, 0.0702, 0.124, 0.183, 0.260, 0.350, 0.456],
        3000: [0.0598, 0.132, 0.235, 0.353, 0.504, 0.677, 0.892],
    }, 1.5 * 6.6),
    Build("3-D f32", np.float32, 100, {"lanes": 8, "units": 6, "device": PAIRED_BANKS}, BOXES, {
        24: [0.0144, 0.0311, 0.0370, 0.0970, 0.146, 0.247],
        72: [0.0356, 0.0730, 0.0941, 0.268, 0.419, 0.711],
    }, 1.5 * 9.0),
    Build("3-D f64", np.float64, 100, {"lanes": 4, "units": 3}, BOXES, {
        24: [0.0315, 0.0708, 0.0876, 0.242, 0.374, 0.628],
        72: [0.0793, 0.180, 0.239, 0.687, 1.08, 1.84],
    }, 1.5 * 3.5),
    # Their 8 lanes serve the two axes in turn, which is the rate of 4 lanes on each.
    Build("tiled f32", np.float32, 100, {"lanes": 4, "units": 6, "tiled": True},
          [(n, n) for n in range(256, 897, 128)], {
        12: [0.0168, 0.0332, 0.0520, 0.0796, 0.111, 0.150],
        60: [0.0618, 0.135, 0.231, 0.362, 0.516, 0.701],
        180: [0.176, 0.388, 0.679, 1.07, 1.53, 2.08],
    }, 1.5 * 6.9),
]  # fmt: skip
HESTON = {"variance": 0.04, "kappa": 1.5, "eta": 0.04, "xi": 0.3, "rho": -0.9, "rate": 0.025}
OPTION_SECONDS = {
    ((40, 20), 11): {30: 0.0017, 300: 0.0047, 3000: 0.0335},
    ((100, 50), 104): {30: 0.0531, 300: 0.2372, 3000: 2.0776},
}


def sides(mesh):
    return " x ".join(map(str, mesh))


def modelled(build, mesh, batch, **settings):
    return adi_heat(hr.like((batch, *mesh), build.dtype), build.steps, len(mesh), estimate=True, **settings)


def targets():
    header("Job", "Lanes x chain x units", "G point-steps/s, modelled", "Target", "Published, measured", AREA)
    for build in BUILDS:
        mesh, batch = build.meshes[-1], max(build.measured)
        design = adi_design(hr.like((batch, *mesh), build.dtype), build.steps, len(mesh))
        run = modelled(build, mesh, batch, clock_mhz=250)
        work, seconds = batch * math.prod(mesh) * build.steps / 1e9, run.seconds
        row(
            f"{build.name}, {sides(mesh)}, batch {batch}",
            sides((design.lanes, design.chain, design.units)),
            f"{work / seconds:.1f}",
            f"{build.target:.4g}, {verdict(work / seconds, build.target)}",
            f"{work / build.measured[batch][-1]:.1f}",
            area(run),
        )


def board():
    errors = {}
    for build in BUILDS:
        header(f"{build.name}: predicted / measured ms", *map(sides, build.meshes))
        for batch, times in build.measured.items():
            ours = [
                modelled(build, mesh, batch, clock_mhz=290, **build.design).seconds for mesh in build.meshes
            ]
            pairs = list(zip(ours, times, strict=True))
            errors.setdefault(build.name, []).extend(a / b - 1 for a, b in pairs)
            row(f"batch {batch}", *(f"{1e3 * a:.1f} / {1e3 * b:g} ({a / b - 1:+.0%})" for a, b in pairs))
    header("Build", "Within 10 %", "Median error", "Worst")
    for name, found in (*errors.items(), ("all", [error for each in errors.values() for error in each])):
        sizes = np.abs(found)
        row(name, f"{sum(sizes <= 0.1)} of {len(sizes)}", f"{statistics.median(sizes):.1%}",
            f"{max(found, key=abs):+.0%}")  # fmt: skip


def options():
    header("Mesh", "Steps", "Price", "Error")
    for mesh, steps in (*OPTION_SECONDS, ((200, 100), 200)):
        price = local_volatility(100, 100, 1, **HESTON, mesh=mesh, steps=steps).value.price
        row(sides(mesh), steps, f"{price:.6f}", f"{price - 8.894869:+.4f}")
    header("Modelled / measured ms", "Batch 30", "Batch 300", "Batch 3000", AREA)
    for (mesh, steps), measured in OPTION_SECONDS.items():
        cells = []  # each step reads its own leverage, so the simulator cannot skip any: one stands for all
        for batch, seconds in measured.items():
            design = {"mesh": mesh, "steps": 1, "units": 3, "clock_mhz": 250}
            run = local_volatility(np.full(batch, 100), 100, 1, **HESTON, **design, estimate=True)
            cells.append(f"{1e3 * run.seconds * steps:.1f} / {1e3 * seconds:g}")
        row(f"{sides(mesh)}, {steps} steps", *cells, area(run))


def host():
    header("Job", "First call", "M point-steps simulated a second of CPU")
    squares, cubes = np.ones((100, 32, 32), np.float32), np.ones((4, 32, 32, 32), np.float32)
    jobs = {
        "2-D f32": (squares.size, lambda steps: adi_heat(squares, steps)),
        "3-D f32": (cubes.size, lambda steps: adi_heat(cubes, steps, 3)),
        "local volatility": (
            30 * 800,
            lambda steps: local_volatility(np.full(30, 100), 100, 1, **HESTON, mesh=(40, 20), steps=steps),
        ),
    }
    for name, (points, job) in jobs.items():
        _, first = timed(job, 1)
        job(50)  # long enough for the optimised code to take over
        row(name, shown(first), f"{51 * points / timed(job, 51)[1] / 1e6:.1f}")


if __name__ == "__main__":
    print_tables(host, targets, board, options)
