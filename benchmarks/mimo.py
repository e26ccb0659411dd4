"""The sphere decoder against its target: `python -m benchmarks.mimo`.

Device figures are modelled, for a U280 at 250 MHz. Host times are this host's processor time.
"""

import numpy as np

from benchmarks.measuring import shown
from benchmarks.tables import AREA, area, empty_cache, header, print_tables, row, timed, verdict
from headrace.kernels.mimo import SEARCHES, qam, rayleigh, sphere_decode

FIGURES = "Batch", "Latency: mean / 99 % / worst", "Nodes: mean / 99 % / worst"


def decode(count, n, order, snr, search=None, dtype=np.complex64, **design):
    """The run, and the processor time that it took."""
    h, y, _ = rayleigh(count, n, n, qam(order), snr, seed=0)
    return timed(sphere_decode, h.astype(dtype), y.astype(dtype), qam(order), search, clock_mhz=250, **design)


def spread(values, show):
    return " / ".join(map(show, (values.mean(), np.percentile(values, 99), values.max())))


def figures(run):
    return shown(run.seconds), spread(run.latencies, shown), spread(run.nodes, "{:,.0f}".format)


def target_met(run):
    return verdict(min(0.150 / run.seconds, 0.005 / run.latencies.mean()), 1)


def target():
    header("1,000 of 15 x 15, 4-QAM, 4 dB", *FIGURES, "Target", "Units", AREA, "First call", "Next call")
    for search, dtype in *((search, np.complex64) for search in SEARCHES), (SEARCHES[-1], np.complex128):
        (_, first), (run, again) = (decode(1000, 15, 4, 4, search, dtype) for _ in range(2))
        label, units = f"{search}, {np.dtype(dtype).name}", len(run.ports) // 3
        row(label, *figures(run), target_met(run), units, area(run), shown(first), shown(again))
    print(f"\nPreparing the batch on the host takes {shown(run.host_seconds)}.")


def plain_qr():
    header("The same in complex64, with `precondition=False`", *FIGURES, "Target", "Host's part")
    for search in SEARCHES:
        run, _ = decode(1000, 15, 4, 4, search, precondition=False)
        row(search, *figures(run), target_met(run), shown(run.host_seconds))


def other_links():
    header("1,000 in complex64, best-first", *FIGURES, "Again in float64", "Nodes simulated a second")
    for n, order, snr in (15, 4, 12), (15, 4, 20), (20, 4, 4), (10, 16, 16), (20, 16, 20), (20, 64, 28):
        decode(1000, n, order, snr)
        run, seconds = decode(1000, n, order, snr)
        again = shown(run.runs[1].seconds) if len(run.runs) > 1 else ""
        label = f"{n} x {n}, {order}-QAM, {snr} dB"
        row(label, *figures(run), again, f"{run.nodes.sum() / seconds / 1e6:.2f} M")


if __name__ == "__main__":
    with empty_cache():
        print_tables(target, plain_qr, other_links)
