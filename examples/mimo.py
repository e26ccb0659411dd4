"""Sphere decoding beside zero forcing and MMSE. With matplotlib (`headrace[plot]`), mimo.png shows it."""

import time

import numpy as np

from headrace.kernels.mimo import SEARCHES, qam, rayleigh, sphere_decode

ANTENNAS, VECTORS, POINTS = 8, 1000, qam(4)
SNRS = range(0, 15, 2)


def linear(h, y, noise):
    """MMSE, or zero forcing if `noise` is 0. Gives the index of the point nearest to each estimate."""
    adjoint = h.conj().swapaxes(1, 2)
    x = np.linalg.solve(adjoint @ h + noise * np.eye(ANTENNAS), adjoint @ y[..., None])
    return abs(x - POINTS).argmin(-1)


def measure(snr):
    """Each detector's bit error rate, and its microseconds a vector."""
    h, y, sent = rayleigh(VECTORS, ANTENNAS, ANTENNAS, POINTS, snr, seed=snr)
    runs = {search: sphere_decode(h, y, POINTS, search, units=1, clock_mhz=250) for search in SEARCHES}
    found = {"sphere decoder": runs["best-first"].indices}
    assert all(np.array_equal(run.indices, found["sphere decoder"]) for run in runs.values())
    seconds = {f"{search}, one unit, modelled": run.seconds for search, run in runs.items()}
    seconds["host's part of a search, measured"] = runs["best-first"].host_seconds
    for name, noise in ("MMSE", ANTENNAS / 10 ** (snr / 10)), ("zero forcing", 0):
        started = time.process_time()
        found[name] = linear(h, y, noise)
        seconds[f"{name}, NumPy, measured"] = time.process_time() - started
    bits = sent.size * np.log2(len(POINTS))
    errors = {name: np.bitwise_count(indices ^ sent).sum() / bits for name, indices in found.items()}
    return errors, {name: 1e6 * each / VECTORS for name, each in seconds.items()}


def draw(errors, times, path):
    from matplotlib.figure import Figure

    figure = Figure(figsize=(11, 5), layout="constrained")
    figure.suptitle(f"{ANTENNAS} x {ANTENNAS} antennas, {len(POINTS)}-QAM, Rayleigh fading")
    colours = {
        "sphere": "C0",
        "best": "C0",
        "MMSE": "C1",
        "zero": "C2",
        "depth": "C3",
        "level": "C4",
        "host": "C7",
    }
    panels = (errors, "bit error rate"), (times, "microseconds a vector")
    for axes, (rows, label) in zip(figure.subplots(1, 2), panels, strict=True):
        for name in rows[0]:
            colour = next(colour for word, colour in colours.items() if name.startswith(word))
            axes.semilogy(SNRS, [row[name] or np.nan for row in rows], "o-", color=colour, label=name)
        axes.set(xlabel="SNR, dB", ylabel=label)
        axes.grid(which="both", alpha=0.3)
        axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.15), ncols=2, fontsize="small")
    figure.savefig(path)


if __name__ == "__main__":
    errors, times = zip(*map(measure, SNRS), strict=True)
    assert errors[-1]["sphere decoder"] < errors[-1]["MMSE"] < errors[-1]["zero forcing"]
    h, y, _ = rayleigh(VECTORS, ANTENNAS, ANTENNAS, POINTS, 4, seed=0)
    print(sphere_decode(h, y, POINTS, units=1, clock_mhz=250).bottleneck)
    for title, rows in ("Bit error rate", errors), ("Microseconds a vector", times):
        print(f"{title:36}", *(f"{snr:5} dB" for snr in SNRS))
        for name in rows[0]:
            print(f"  {name:34}", *(f"{row[name]:8.2g}" for row in rows))
    try:
        draw(errors, times, "mimo.png")
        print("Wrote mimo.png.")
    except ImportError:
        print("matplotlib is not installed, so there is no plot.")
