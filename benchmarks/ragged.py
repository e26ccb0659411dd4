"""The textbook sparse product with two annotations, beside the library: `python -m benchmarks.ragged`."""

import numpy as np

import headrace as hr
from benchmarks.spmv import with_lengths
from benchmarks.tables import MATRICES
from headrace import f32, i32
from headrace.kernels import sparse

BOARD = {"device": "u280", "clock_mhz": 250, "memory": "board"}
UNIFORM = [
    (20_000, 5),
    (60_000, 5),
    (200_000, 5),
    (10_000, 20),
    (50_000, 20),
    (120_000, 20),
    (400_000, 10),
    (30_000, 100),
]
REAL = ["nasa4704", "bcsstk13", "rajat01", "Pd", "west0479"]


@hr.kernel(reassociate=True, **BOARD)
def textbook(ptr: i32[:], col: i32[:], val: f32[:], x: f32[:], y: f32[:], *, units=10, lanes=16, most=65536):
    assert len(x) <= most
    for r in hr.range(len(y), replicate=units):
        acc = f32(0)
        for k in hr.range(ptr[r], ptr[r + 1], vectorize=lanes):
            acc += val[k] * x[col[k]]
        y[r] = acc


def matrices():
    random = np.random.default_rng(0)
    for rows, mean in UNIFORM:
        yield f"{rows:,} rows of about {mean}", with_lengths(random.poisson(mean, rows), np.float32)
    lengths = np.minimum(7 * (1 + random.pareto(1.5, 50_000)), 50_000).astype(int)
    yield "50,000 rows, power law 1.5", with_lengths(lengths, np.float32)
    for name in REAL if MATRICES.exists() else ():
        yield name, sparse.read_matrix(MATRICES / f"{name}.mtx.gz").astype(np.float32)


def main():
    print("| Matrix | Entries | Library's cycles | Textbook's cycles | Share of the library's rate |")
    print("|---|---:|---:|---:|---:|")
    for name, a in matrices():
        x, y = np.ones(a.shape[1], np.float32), np.zeros(a.shape[0], np.float32)
        kernel = textbook.configure(most=max(1 << (len(x) - 1).bit_length(), 65536))
        run = kernel.simulate(a.indptr.astype(np.int32), a.indices.astype(np.int32), a.data, x, y)
        assert np.allclose(y, a @ x, rtol=1e-3, atol=1e-5 * abs(a).max())
        library = sparse.spmv(a, x, estimate=True, **BOARD).cycles
        print(
            f"| {name} | {a.nnz:,} | {library:,} | {run.cycles:,} | {library / run.cycles:.0%} |", flush=True
        )


if __name__ == "__main__":
    main()
