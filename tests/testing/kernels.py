"""Kernels that the tests of the assertions share, so that each compiles once."""

import numpy as np

import headrace as hr
from headrace import f32, i32


@hr.kernel
def total(x):
    acc = f32(0)
    for i in range(len(x)):
        acc += x[i]
    return acc


reordered = total.configure(reassociate=True)


def produce(x, link):
    for value in x:
        link.put(value)


def consume(link, y, pace):
    for i in hr.range(len(y), ii=pace):
        y[i] = link.get() + 1


@hr.kernel
def relay(x: i32[:], y: i32[:], *, pace=1, depth=8):
    link = hr.stream(i32, depth=depth)
    with hr.dataflow():
        produce(x, link)
        consume(link, y, pace)


slow_relay = relay.configure(pace=3, depth=2)


def noise(count, dtype=np.float32):
    return np.random.default_rng(0).standard_normal(count).astype(dtype)


def ramps(count=200):
    return np.arange(count, dtype=np.int32), np.zeros(count, np.int32)


def line_of(function, offset):
    return getattr(function, "function", function).__code__.co_firstlineno + offset
