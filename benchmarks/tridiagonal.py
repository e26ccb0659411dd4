"""The tridiagonal solvers against their targets: `python -m benchmarks.tridiagonal`.

Device figures are modelled, for a U280 at 250 MHz. First calls and simulation rates use processor time.
"""

import math

import numpy as np

import headrace as hr
from benchmarks.measuring import shown
from benchmarks.tables import AREA, BANK, BOARD, area, empty_cache, header, print_tables, row, timed, verdict
from headrace.kernels.tridiagonal import solve
from headrace.kernels.tridiagonal.methods import METHODS


def estimate(shape, axis=-1, method=None, dtype=np.float32, **design):
    """The run, and its unknowns a cycle."""
    mesh = hr.like(shape, dtype)
    run = solve(mesh, mesh, mesh, mesh, axis, method, **design, **BOARD)
    return run, math.prod(shape) / run.cycles


def share_of_banks(run, shape, dtype):
    """Four meshes in and one out, without their padding."""
    return 5 * math.prod(shape) * np.dtype(dtype).itemsize / run.seconds / (BANK * len(run.ports))


def targets():
    shape = 200_000, 256
    header("200,000 systems of 256", "Unknowns a cycle", "A lane", "Of the banks", "For PCR's DSPs", AREA)
    for dtype, widest in (np.float32, 16), (np.float64, 8):
        name = np.dtype(dtype).name
        pcr, pcr_rate = estimate(shape, method="pcr", dtype=dtype)
        for lanes in widest // 2, widest:
            run, rate = estimate(shape, dtype=dtype, lanes=lanes)
            units, share = len(run.ports) // 5, share_of_banks(run, shape, dtype)
            each, gain = rate / units / lanes, rate / run.report.resources.dsp
            gain /= pcr_rate / pcr.report.resources.dsp
            figures = f"{each:.2f}", f"{share:.0%}, {verdict(max(each, share), 0.9)}"
            label = f"Thomas, {name}, {units} units of {lanes} lanes"
            row(label, f"{rate:.1f}", *figures, f"{gain:.1f}x, {verdict(gain, 10)}", area(run))
        row(f"PCR, {name}, {widest} lanes", f"{pcr_rate:.2f}", "", "", "1x", area(pcr))


def axes():
    header("Mesh, float32", "Unknowns a cycle along each axis", "Of the banks")
    cubes = [(side,) * 3 for side in (512, 256, 250, 100, 64)]
    for shape in *cubes, (200, 32, 32, 32), (100, 128, 128), (4096, 4096), (1024, 1024), (2000, 500):
        runs, rates = zip(*(estimate(shape, axis) for axis in range(len(shape))), strict=True)
        shares = (f"{share_of_banks(run, shape, np.float32):.0%}" for run in runs)
        row(" x ".join(map(str, shape)), " / ".join(f"{rate:.0f}" for rate in rates), " / ".join(shares))


def long_systems():
    header("Cycles", *METHODS)
    for shape, dtype in ((1, 1024), np.float64), ((1, 10**6), np.float32), ((64, 65536), np.float32):
        cycles = (f"{estimate(shape, -1, method, dtype)[0].cycles:,}" for method in METHODS)
        row(f"{shape[0]} of {shape[1]:,}, {np.dtype(dtype).name}", *cycles)


def host_times():
    header("Method", "First call, 8 x 100", "Next call", "Unknowns simulated a second")
    for method in METHODS:

        def call(*shape, method=method):
            d = np.ones(shape, np.float32)
            return timed(solve, -1, 4, -1, d, method=method, units=1)[1]

        first, again = call(8, 100), call(9, 100)
        *_, seconds = (call(4000 + more, 256) for more in range(3))  # until the code is optimised
        row(method, shown(first), shown(again), f"{4002 * 256 / seconds / 1e6:.1f} M")


if __name__ == "__main__":
    with empty_cache():
        print_tables(host_times, targets, axes, long_systems)
