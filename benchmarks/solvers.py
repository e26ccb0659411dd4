"""The tables of docs/solvers.md: `python -m benchmarks.solvers [triangles designs real host gradients]`."""

import numpy as np
from scipy import sparse
from scipy.io import mmread

import headrace as hr
from benchmarks.tables import header, matrix_files, print_tables, row, timed
from headrace.kernels.sparse import cg, cg_system, level_sets, sptrsv
from headrace.kernels.sparse.triangular.lanes import best_shape
from headrace.kernels.sparse.triangular.packing import pack

MHZ = 250

# Rows, nonzeros and levels from the paper's Table 1, and its best milliseconds from Table 6.
TRIANGLES = {
    "bcsstm35": (30_237, 32_645, 6, 1.1),
    "chipcool0": (20_082, 281_150, 534, 8.0),
    "gyro_k": (17_361, 519_260, 2796, 19.9),
    "Goodwin_040": (17_922, 561_677, 739, 11.5),
    "TSOPF_RS_b162_c4": (20_374, 812_749, 114, 11.3),
    "thread": (29_736, 2_249_892, 1446, 25.1),
    "TSOPF_RS_b300_c2": (28_338, 2_943_887, 112, 18.1),
    "nd6k": (18_000, 3_457_658, 5621, 42.2),
    "TSOPF_RS_b2052_c1": (25_626, 6_761_100, 61, 30.6),
}
DESIGNS = {
    "simple": {"unroll": 4},
    "channel": {"unroll": 2},
    "cached": {"unroll": 4},
    "levels": {"unroll": 4, "block_size": 4, "units": 2},
    "wait": {"unroll": 2, "block_size": 4, "units": 4},
    "lanes": {},
}
DEFINITE = ("LFAT5", "1138_bus", "bcsstk13")


def layered(rows, nnz, levels, reach=None, dtype=np.float32, seed=0):
    """A lower triangle with these figures. A row draws on all earlier levels, or their last `reach` rows."""
    random = np.random.default_rng(seed)
    entries = nnz - rows
    first = max(rows - entries, rows // levels)  # a later level's rows need an entry each
    edges = np.concatenate(([0], np.linspace(first, rows, levels).astype(int)))
    level = np.repeat(np.arange(levels), np.diff(edges))[first:]
    room = np.minimum(edges[level], reach or rows)
    lengths = np.ones(rows - first, int)
    while spare := entries - lengths.sum():
        free = np.flatnonzero(lengths < room)
        lengths = np.minimum(lengths + np.bincount(random.choice(free, spare), minlength=len(room)), room)
    columns = []
    for at, length, span in zip(level, lengths, room, strict=True):
        chosen = edges[at] - 1 - random.choice(span, length, replace=False)
        if chosen.max() < edges[at - 1]:
            chosen[0] = random.integers(edges[at - 1], edges[at])
        columns.append(np.sort(chosen))
    values = random.uniform(-1, 1, entries) / np.repeat(lengths, lengths)
    starts = np.concatenate((np.zeros(first + 1, int), np.cumsum(lengths)))
    strict = sparse.csr_array((values, np.concatenate(columns), starts), shape=(rows, rows))
    return (strict + sparse.diags_array(random.uniform(1, 2, rows))).astype(dtype)


def definite(rows, nnz):
    """A banded, positive definite matrix with these figures."""
    strict = sparse.tril(layered(rows, (nnz + rows) // 2, rows // 6, reach=1000, dtype=np.float64), -1)
    both = -abs(strict + strict.T)
    return sparse.csr_array(both + sparse.diags_array(-1.01 * both.sum(axis=1)))


def solved(matrix, sets, **settings):
    b = np.ones(sets.rows, matrix.dtype)
    run, seconds = timed(sptrsv, sets, b, clock_mhz=MHZ, **settings)
    assert np.all(abs(matrix @ run.value - b) <= 1e-5 * (abs(matrix) @ abs(run.value)))
    return run, seconds


def resources(run):
    used = run.report.resources
    return f"{used.lut / 1000:.0f}k, {used.dsp}, {used.bram18}, {used.uram}", len(run.ports)


RESOURCES = "LUT, DSP, BRAM18, URAM", "Ports"
HOST = "First call, s", "Simulated, M nonzeros/s"


def triangles():
    header(
        "Sized as",
        "Nonzeros",
        "Levels",
        "Paper, ms",
        "Target, ms",
        "Ours, ms",
        "Banded, ms",
        "Cycles",
        *RESOURCES,
        *HOST,
    )
    for name, (rows, nnz, levels, published) in TRIANGLES.items():
        matrix, banded = layered(rows, nnz, levels), layered(rows, nnz, levels, reach=2 * nnz // rows + 2)
        sets = level_sets(matrix)
        assert (sets.nnz, sets.count) == (nnz, levels)
        (run, first), (_, again) = solved(matrix, sets), solved(matrix, sets)
        times = published / 25, run.seconds * 1e3, solved(banded, level_sets(banded))[0].seconds * 1e3
        sizes, host = (name, f"{nnz:,}", f"{levels:,}"), (f"{first:.1f}", f"{nnz / again / 1e6:.0f}")
        row(*sizes, published, *(f"{ms:.3f}" for ms in times), f"{run.cycles:,}", *resources(run), *host)


def designs():
    header("Sized as", *(f"`{design}`" for design in DESIGNS))
    for name in ("bcsstm35", "chipcool0", "gyro_k", "TSOPF_RS_b162_c4"):
        matrix = layered(*TRIANGLES[name][:3])
        sets = level_sets(matrix)
        runs = (solved(matrix, sets, design=design, **sizes)[0] for design, sizes in DESIGNS.items())
        row(name, *(f"{run.seconds * 1e3:.3g}" for run in runs))


def cg_row(name, matrix, **settings):
    system, b = cg_system(matrix, clock_mhz=MHZ), matrix @ np.cos(np.arange(matrix.shape[0]))
    _, first = timed(cg, system, b, rtol=0.5, clock_mhz=MHZ, **settings)
    run, again = timed(cg, system, b, rtol=1e-8, clock_mhz=MHZ, **settings)
    count = run.value.iterations
    rates = f"{run.seconds / count * 1e3:.4f}", f"{2 * matrix.nnz * count / run.seconds / 1e9:.2f}"
    host = f"{first:.1f}", f"{matrix.nnz * count / again / 1e6:.0f}"
    row(name, f"{matrix.nnz:,}", f"{count:,}", *rates, *resources(run), *host)


def gradients():
    header("Matrix", "Nonzeros", "Iterations", "ms each", "GFLOP/s", *RESOURCES, *HOST)
    matrix = definite(17_361, 1_021_159)
    cg_row("sized as gyro_k", matrix)
    cg_row("the same, `on_chip=False`", matrix, on_chip=False)
    for name, matrix in real_matrices():
        if name in DEFINITE:
            cg_row(name, matrix)


def real_matrices():
    """Those that are square, sparse and real."""
    for path in matrix_files():
        matrix = mmread(path)
        if sparse.issparse(matrix) and matrix.shape[0] == matrix.shape[1] and matrix.dtype.kind != "c":
            yield path.name.removesuffix(".mtx.gz"), sparse.csr_array(matrix, dtype=np.float64)


def real():
    header("Matrix", "Nonzeros", "Levels", "Cycles", "µs", "GFLOP/s")
    for name, whole in real_matrices():
        strict = sparse.tril(whole, -1)
        matrix = (strict + sparse.diags_array(1 + abs(strict).sum(axis=1))).astype(np.float32)
        sets = level_sets(matrix)
        run, _ = solved(matrix, sets)
        rates = f"{run.seconds * 1e6:.1f}", f"{2 * sets.nnz / run.seconds / 1e9:.2f}"
        row(name, f"{sets.nnz:,}", sets.count, f"{run.cycles:,}", *rates)


def prepared(matrix):
    sets, analysis = timed(level_sets, matrix)
    shape, choosing = timed(best_shape, sets, matrix.dtype, hr.Device.named("u280"))
    return analysis, choosing + timed(pack, sets, shape, matrix.dtype, np.dtype(np.int16), 48, 9)[1]


def host():
    header("10 M nonzeros in", "Levels", "Analysis, s", "Packing, s")
    for rows, levels in ((30_000, 100), (500_000, 100), (500_000, 100_000)):
        matrix = layered(rows, 10_000_000, levels)
        analysis, packing = np.median([prepared(matrix) for _ in range(3)], axis=0)
        row(f"{rows:,} rows", f"{levels:,}", f"{analysis:.2f}", f"{packing:.2f}")


if __name__ == "__main__":
    print_tables(triangles, designs, real, host, gradients)
