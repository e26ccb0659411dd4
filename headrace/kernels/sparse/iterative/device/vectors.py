"""The vector steps of conjugate gradients. A vector is an array of words, padded with zeros."""

import headrace as hr
from headrace import f64
from headrace.kernels.device import running_sum, sum_registers

WIDTH = 8
"""The elements of a word."""


def dot(count, left, right, dtype):
    """With no `right`, the sum of the squares."""
    registers = sum_registers(dtype)
    total = dtype.type(0)
    for w in hr.range(count, ii=1):
        word = left.get()
        total = running_sum((word * (word if right is None else right.get())).sum(), w, registers)
    return total


def start(b, diagonal, x, r, p, q, inverse):
    """From x = 0. The first step goes a length of 0 along p = 0."""
    for w in range(len(b)):
        x[w] = p[w] = q[w] = 0
        r[w] = b[w]
        if inverse is not None:
            inverse[w] = 1 / diagonal[w]


def step_residual(alpha, q, r, takers):
    for w in range(len(r)):
        word = r[w] - alpha * q[w]
        r[w] = word
        for taker in takers:
            taker.put(word)


def step_solution(alpha, p, x):
    for w in range(len(x)):
        x[w] += alpha * p[w]


def precondition(inverse, residuals, out):
    for w in range(len(inverse)):
        out.put(residuals.get() * inverse[w])


def turn(beta, r, inverse, p):
    """The next direction. It costs less to precondition r again than to keep the result."""
    for w in range(len(p)):
        p[w] = (r[w] if inverse is None else r[w] * inverse[w]) + beta * p[w]


@hr.kernel
def jacobi_apply(diagonal: "element[:]", r: "element[:]", z: "element[:]", *, element=f64, lanes=WIDTH):
    """z = r / diagonal."""
    assert len(diagonal) == len(r) == len(z)
    for i in hr.range(len(z), vectorize=lanes):
        z[i] = r[i] / diagonal[i]
