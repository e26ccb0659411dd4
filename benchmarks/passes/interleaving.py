"""Batches of recurrences as plain loops. Work is counted in steps."""

import numpy as np

import headrace as hr
from headrace import f32


@hr.kernel(memory="cosim")
def iir(x: f32[:, :], poles: f32[:], y: f32[:, :], *, turns=16, lanes=1):
    for r in hr.range(len(x), interleave=turns, vectorize=lanes):
        state = f32(0)
        for i in range(x.shape[1]):
            state = poles[r] * state + x[r, i]
            y[r, i] = state


@hr.kernel(memory="cosim")
def thomas(a, b, c, d, x, *, turns=32, lanes=1, units=1):
    n = a.shape[1]
    assert n <= 256
    for s in hr.range(len(a), interleave=turns, vectorize=lanes, replicate=units):
        cp, dp = hr.empty(n, a.dtype), hr.empty(n, a.dtype)
        cp[0] = c[s, 0] / b[s, 0]
        dp[0] = d[s, 0] / b[s, 0]
        for i in range(1, n):
            m = b[s, i] - a[s, i] * cp[i - 1]
            cp[i] = c[s, i] / m
            dp[i] = (d[s, i] - a[s, i] * dp[i - 1]) / m
        x[s, n - 1] = dp[n - 1]
        for i in range(n - 2, -1, -1):
            x[s, i] = dp[i] - cp[i] * x[s, i + 1]


@hr.kernel(memory="cosim")
def gemv(m: f32[:, :], x: f32[:], y: f32[:]):
    for r in range(len(m)):
        acc = f32(0)
        for c in range(m.shape[1]):
            acc += m[r, c] * x[c]
        y[r] = acc


def _random(*shapes, dtype=np.float32):
    generator = np.random.default_rng(0)
    return [generator.random(shape, dtype=dtype) for shape in shapes]


def _iir(lanes):
    shape = 503 * lanes, 1009
    return iir.configure(lanes=lanes), _random(shape, shape[0], shape), np.prod(shape), 0.85 * lanes


def _thomas(turns, lanes, dtype):
    shape = 53 * turns * lanes - 1, 251
    a, b, c, d, x = _random(*[shape] * 5, dtype=dtype)
    return thomas.configure(turns=turns, lanes=lanes), (a, b + 4, c, d, x), a.size, 0.85 * lanes


CASES = {
    "IIR filters": lambda: _iir(1),
    "IIR filters, 8 lanes": lambda: _iir(8),
    "Thomas f32": lambda: _thomas(32, 1, np.float32),
    "Thomas f64": lambda: _thomas(64, 1, np.float64),
    "Thomas f32, 4 lanes": lambda: _thomas(32, 4, np.float32),
    "gemv, same bits": lambda: (gemv, _random((503, 2003), 2003, 503), 503 * 2003, 0.85),
}
