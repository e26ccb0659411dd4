"""The tables of docs/spmv.md: `python -m benchmarks.spmv [targets designs real largest]`."""

import resource

import numpy as np
from scipy import sparse

from benchmarks.tables import AREA, area, header, matrix_files, print_tables, row, timed
from headrace.cli.spmv_job import count_wrong_rows
from headrace.kernels.sparse import pack, read_matrix, spmv

MHZ = 250

DESIGNS = [
    ("work_items", {"block": 1, "units": 1, "unroll": 1, "lanes": 1}),
    ("work_items", {"block": 16, "units": 1, "unroll": 1, "lanes": 1}),
    ("work_items", {"block": 16, "units": 2, "unroll": 1, "lanes": 1}),
    ("work_items", {"block": 16, "units": 2, "unroll": 4, "lanes": 1}),
    ("work_items", {"block": 64, "units": 2, "unroll": 4, "lanes": 4}),
    ("streaming", {"units": 1}),
    ("streaming", {"units": 4}),
    *((f"oops{step}", {}) for step in range(1, 5)),
    ("csr", {}),
    ("channels", {}),
]


def with_lengths(lengths, dtype):
    """Square, with uniformly random columns. Short rows may lose a duplicate."""
    random, size = np.random.default_rng(0), len(lengths)
    indptr = np.cumsum([0, *lengths], dtype=np.int32)
    columns = random.integers(0, size, indptr[-1], np.int32)
    for long in np.flatnonzero(lengths >= 100):
        columns[indptr[long] : indptr[long + 1]] = random.choice(size, lengths[long], replace=False)
    a = sparse.csr_array((random.random(len(columns), dtype), columns, indptr), shape=(size, size))
    a.sum_duplicates()
    return a


def power_law(rows, nnz, exponent):
    """Pareto row lengths, none longer than a whole row."""
    weights, scale = np.random.default_rng(1).pareto(exponent, rows) + 1, 1.0
    for _ in range(20):
        lengths = np.minimum(np.round(scale * weights), rows).astype(int)
        scale *= (nnz / lengths.sum()) ** 0.5
    return with_lengths(lengths, np.float32)


def banded(rows, per_row, reach):
    """Random diagonals. Rows near the edges repeat the nearest full row's columns."""
    random = np.random.default_rng(0)
    offsets = np.sort(random.choice(reach, per_row, replace=False)).astype(np.int32)
    columns = np.clip(np.arange(rows, dtype=np.int32) - reach // 2, 0, rows - reach)[:, None] + offsets
    indptr = np.arange(rows + 1, dtype=np.int32) * per_row
    return sparse.csr_array((random.random(columns.size), columns.ravel(), indptr), shape=(rows, rows))


def checked(a, *design, packed=None, **settings):
    x = np.random.default_rng(2).uniform(-1, 1, a.shape[1]).astype(a.dtype)
    run, seconds = timed(spmv, packed or a, x, *design, clock_mhz=MHZ, **settings)
    assert count_wrong_rows(a, x, run.value) == 0
    return run, seconds


def gflops(a, run):
    return f"{2 * a.nnz / run.seconds / 1e9:.3g}"


def targets():
    jobs = {
        "float32, 400 a row": (lambda: with_lengths(np.full(30_000, 400), np.float32), 61),
        "float64, 400 a row": (lambda: with_lengths(np.full(30_000, 400), np.float64), 39),
        "float32, power law 1.5": (lambda: power_law(200_000, 4_000_000, 1.5), 37),
        "float32, power law 1.2": (lambda: power_law(1_000_000, 10_000_000, 1.2), 37),
        "float32, power law 1.1, trans5's size": (lambda: power_law(116_835, 749_800, 1.1), 37),
    }
    times = "Packing, first and again", "Product, first and again"
    header("Matrix", "Rows", "Nonzeros", "Longest row", "GFLOP/s", "Target", AREA, *times)
    for name, (make, target) in jobs.items():
        a = make()
        (_, cold), (packed, warm) = (timed(pack, a, clock_mhz=MHZ) for _ in range(2))
        (_, first), (run, again) = (checked(a, packed=packed) for _ in range(2))
        sizes = (f"{size:,}" for size in (a.shape[0], a.nnz, np.diff(a.indptr).max()))
        speed = f"{first:.1f} s, {again:.2f} s ({a.nnz / again / 1e6:.0f} M nonzeros/s)"
        row(name, *sizes, gflops(a, run), target, area(run), f"{cold:.2f} s, {warm:.2f} s", speed)


def designs():
    a = with_lengths(np.full(20_000, 44), np.float64)
    header("Design", "Parameters", "GFLOP/s", "Over the line above", AREA, "First call")
    previous = None
    for design, settings in DESIGNS:
        run, seconds = checked(a, design, **settings)
        stated = ", ".join(f"{name}={value}" for name, value in settings.items())
        gain, previous = f"{previous.cycles / run.cycles:.2f}x" if previous else "", run
        row(design, stated, gflops(a, run), gain, area(run), f"{seconds:.1f} s")


def real():
    header("Matrix", "Rows", "Nonzeros", "`csr` cycles", "GFLOP/s", "`channels` cycles", "GFLOP/s")
    for path in matrix_files():
        a = read_matrix(path)
        if a.dtype.kind != "c":
            a = a.astype(np.float64)
            runs = (checked(a, design)[0] for design in ("csr", "channels"))
            rates = (cell for run in runs for cell in (f"{run.cycles:,}", gflops(a, run)))
            row(path.name.split(".")[0], f"{a.shape[0]:,}", f"{a.nnz:,}", *rates)


def largest():
    """The size of OOPS's CUBE_5M. It needs about 8 GB, so it runs only when it is named."""
    a = banded(5_317_443, 42, 200_000)
    x = np.random.default_rng(2).random(a.shape[1])
    packed, packing = timed(pack, a, clock_mhz=MHZ)
    run, simulating = timed(spmv, packed, x)
    assert np.allclose(run.value, a @ x, rtol=1e-12)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    header("Nonzeros", "Modelled time", "GFLOP/s", "Packing", "Simulating", "Peak memory")
    times = f"{packing:.0f} s", f"{simulating:.0f} s", f"{peak:.1f} GiB"
    row(f"{a.nnz:,}", f"{run.seconds * 1e3:.1f} ms", gflops(a, run), *times)


if __name__ == "__main__":
    print_tables(targets, designs, real, if_named=[largest])
