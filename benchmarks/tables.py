"""What the library's benchmarks share: Markdown tables, shares of the device, and processor time."""

import os
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

import headrace as hr

BOARD = {"clock_mhz": 250, "estimate": True}
BANK = hr.Device.named("u280").memories[0].gb_per_s * 1e9  # bytes a second
MATRICES = Path(__file__).resolve().parents[2] / "shared" / "data" / "matrices"
AREA = "LUT / DSP / BRAM / URAM, %"


def row(*cells):
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def header(*cells):
    print()
    row(*cells)
    print("|---" * len(cells) + "|")


def verdict(figure, target):
    return "met" if figure >= target else "missed"


def area(*runs):
    """The cell under `AREA`, for the runs' kernels together."""
    reports = {run.report.kernel: run.report for run in runs}.values()

    def percent(kind):
        used = sum(getattr(report.resources, kind) for report in reports)
        return f"{100 * used / getattr(runs[0].report.available, kind):.0f}"

    return " / ".join(map(percent, ("lut", "dsp", "bram18", "uram")))


def matrix_files():
    if not MATRICES.is_dir():
        print(f"The real matrices are left out, since there is no {MATRICES}", file=sys.stderr)
    return sorted(MATRICES.glob("*.mtx.gz"))


def timed(work, *arguments, **settings):
    """The result, and the processor's seconds."""
    started = time.process_time()
    return work(*arguments, **settings), time.process_time() - started


@hr.kernel
def _clear(x: hr.f32[:]):
    x[0] = 0


@contextmanager
def empty_cache():
    """So that first calls compile. The timing engine, which the cache holds too, is loaded beforehand."""
    _clear.estimate(hr.like(1, hr.f32))
    with tempfile.TemporaryDirectory() as folder, mock.patch.dict(os.environ, HEADRACE_CACHE=folder):
        yield


def print_tables(*tables, if_named=()):
    """Calls the functions that the command line names, or else all of `tables`."""
    known = {table.__name__: table for table in (*tables, *if_named)}
    for name in set(sys.argv[1:]) - known.keys():
        sys.exit(f"there is no table {name!r}: choose from {', '.join(known)}")
    for table in [known[name] for name in sys.argv[1:]] or tables:
        table()
