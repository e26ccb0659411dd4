"""Kernels for the tests of the report."""

import numpy as np

import headrace as hr
from headrace import f32, i32


@hr.kernel
def dot(x: f32[:], y: f32[:]) -> f32:
    acc = f32(0)
    for i in range(len(x)):
        acc += x[i] * y[i]
    return acc


def load(x, out):
    for i in range(len(x)):
        out.put(x[i])


def forward(source, out, count):
    for _ in range(count):
        out.put(source.get() + 1)


def tire(source, y):
    """Takes a token a cycle for the first half, and one in four after it."""
    half = len(y) // 2
    for i in range(half):
        y[i] = source.get()
    for i in hr.range(half, len(y), ii=4):
        y[i] = source.get()


@hr.kernel
def chain(x: i32[:], y: i32[:], *, stages=1):
    links = [hr.stream(i32) for _ in range(stages + 1)]
    with hr.dataflow():
        load(x, links[0])
        for stage in range(stages):
            forward(links[stage], links[stage + 1], len(x))
        tire(links[stages], y)


@hr.kernel
def passes(x: i32[:], y: i32[:], count: i32):
    for _ in range(count):
        link = hr.stream(i32)
        with hr.dataflow():
            load(x, link)
            tire(link, y)
        x[0] = y[0]


@hr.kernel
def count_down(x: i32[:]):
    for i in range(len(x)):
        while x[i] > 0:
            x[i] -= 1


def ones(size, dtype=np.int32):
    return np.ones(size, dtype), np.ones(size, dtype)


def likes(size, dtype=np.int32):
    return hr.like(size, dtype), hr.like(size, dtype)
