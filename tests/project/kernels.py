"""Kernels that ask something of the host program or the link file, with their arguments."""

from typing import Annotated

import numpy as np

import headrace as hr
from headrace import f16, f32, f64, i8, i16, i32, i64, u8


def load(x, out):
    for v in x:
        out.put(v)


def store(source, y):
    for i in range(len(y)):
        y[i] = source.get()


def total(x):
    acc = i32(0)
    for v in x:
        acc += v
    return acc


def largest(x):
    best = i32(0)
    for v in x:
        best = max(best, v)
    return best


def mixed(
    flag: bool, small: i8, x: i32[:], scale: f64, parts: hr.Ports[i16[:], 2], y: f32[:, :], none: u8[:]
):
    """Scalars of every size, two ports onto `x`, scratch memory, a partial write and two results."""
    assert len(parts[0]) == len(parts[1])
    work = hr.scratch(2 * len(x), i32)
    with hr.dataflow():
        s = total(x)
        m = largest(x)
    for i in range(len(x)):
        work[2 * i] = x[i] * small + len(none)
    for i in range(len(x)):
        y[1, i] = f32(work[2 * i] + work[2 * i + 1] + parts[0][i] - parts[1][i])
    return f64(s) * scale if flag else scale, i64(m) << 33


def units(x: f32[:], weights: f32[:], y: f32[:], z: i8[:]):
    """Parts and copies for three compute units, and wide ports whose last word is ragged."""
    for i in hr.range(len(x), replicate=3, vectorize=4):
        y[i] += x[i] * weights[0]
    for i in hr.range(len(z), vectorize=64):
        z[i] += 1


def banked(u: i32[:, :], v: i32[:, :], x: i32[:, :]):
    """Stripes of two meshes, and a result in a bank of its own for each of two compute units."""
    assert u.shape[1] <= 128
    for _ in hr.range(3, chain=2):
        for i in range(1, len(u)):
            for j in hr.range(u.shape[1], vectorize=8):
                v[i, j] = u[i, j] - u[i - 1, j]
        u, v = v, u
    for s in hr.range(len(x), interleave=2, vectorize=16, replicate=2):
        for i in range(1, x.shape[1]):
            x[s, i] += x[s, i - 1]


def streams(pairs: hr.Stream[tuple[i8, f64]], sums: hr.Stream[f64[2, 2]], counts: hr.Stream[i16], n: i32):
    for i in range(n):
        k, v = pairs.get()
        block = hr.zeros((2, 2), f64)
        block[0, 1], block[1, 0] = v, v + k
        sums.put(block)
        if k > 0:
            counts.put(i16(k))


Narrow, Wide = hr.Int(12), hr.Int(100)


def numbers(x: Wide[:], y: Narrow[:], step: Narrow, far: Wide, halves: f16[:], by: f16):
    for i in range(len(x)):
        x[i] = x[i] * far
        y[i] = y[i] + step
    for i in range(len(halves)):
        halves[i] *= by
    return y[0], x[0], np.exp(by)


def relay(source, out, n):
    for _ in range(n):
        out.put(source.get() * f32(3))


def placed(x: f32[:], y: f32[:], *, dies=(0, 2, 2)):
    links = [hr.stream(f32) for _ in range(len(dies) + 1)]
    with hr.dataflow():
        load(x, links[0])
        for p in range(len(dies)):
            with hr.die(dies[p]):
                relay(links[p], links[p + 1], len(x))
        store(links[len(dies)], y)


def copy(x: f32[:], y: f32[:]):
    for i in range(len(x)):
        y[i] = x[i]


def pinned(x: Annotated[f32[:], hr.axi(bank="HBM[1]")], y: f32[:]):
    copy(x, y)


def send(x, deep, sums):
    acc = i32(0)
    for v in x:
        deep.put(v)
        acc += v
    sums.put(acc)


def subtract(deep, sums, y):
    whole = sums.get()
    for i in range(len(y)):
        y[i] = deep.get() - whole


def centred(x: i32[:], y: i32[:]):
    """The off-chip stream must hold all of `x` before any of it is read."""
    deep, sums = hr.stream(i32, depth=1500, storage="hbm"), hr.stream(i32)
    with hr.dataflow():
        send(x, deep, sums)
        subtract(deep, sums, y)


def ramp(n, dtype):
    return (np.arange(n) * 7 % 23 - 5).astype(dtype)


CASES = {
    mixed: lambda: (
        *(True, -3, ramp(9, np.int32), 0.25, [ramp(9, np.int16), -ramp(9, np.int16)]),
        *(np.ones((3, 11), np.float32), np.zeros(0, np.uint8)),
    ),
    units: lambda: (ramp(37, np.float32), ramp(2, np.float32), ramp(41, np.float32), ramp(67, np.int8)),
    banked: lambda: (
        *(ramp(5151, np.int32).reshape(51, 101) ** k for k in (1, 2)),
        ramp(350, np.int32).reshape(50, 7),
    ),
    centred: lambda: (ramp(1400, np.int32), np.zeros(1400, np.int32)),
    numbers: lambda: (
        *(Wide.array([3, -(1 << 40)]), ramp(2, np.int16), -2000, -(1 << 50)),
        *(np.float16([np.nan, -1.5, 6e-8, 6e4, 0.1]), np.float16(3)),
    ),
    streams: lambda: ([(k - 2, k / 8) for k in range(7)], [], [], 7),
}
