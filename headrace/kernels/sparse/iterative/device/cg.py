"""Conjugate gradients as one kernel. An iteration is three sweeps, each of which waits for a dot product.

step:      q, r --> step_residual --> precondition --> dot    p, x --> step_solution
                                 '--> dot
turn:      r, p --> p
multiply:  p --> feed --> unit --> unit ... --> collect --> dot
"""

import math
from typing import Annotated

import headrace as hr
from headrace import f64, i32, u32, u64
from headrace.kernels.device import read_all
from headrace.kernels.sparse.device import channels
from headrace.kernels.sparse.device.channels import FEED, WORD, Build, Job, lanes_of
from headrace.kernels.sparse.iterative.device import vectors
from headrace.kernels.sparse.iterative.device.vectors import WIDTH

CONVERGED, OUT_OF_ITERATIONS, BROKE_DOWN = range(3)

VECTOR = hr.axi(burst=64)


def feed(count, jobs, p, blocks):
    for _ in range(count):
        job = jobs.get()
        for b in range(job.blocks):
            blocks.put(hr.bitcast(p[job.first_block + b].copy(), u64[WIDTH * p.dtype.itemsize // 8]))


def collect(rows, n, count, words, element):
    """Takes the units' sums in turn, and cuts them into words."""
    units, lanes = len(rows), lanes_of(element.dtype.itemsize)
    line = hr.zeros(WIDTH + lanes, element, partition=hr.complete())
    word = hr.zeros(WIDTH, element, partition=hr.complete())
    tokens = (n + units * lanes - 1) // (units * lanes) * units
    unit, held, left = i32(0), i32(0), count
    for step in hr.range(max(tokens, (count * WIDTH + lanes - 1) // lanes), ii=1):
        line[:WIDTH] = line[lanes:].copy()
        line[WIDTH:] = 0
        if step < tokens:
            line[WIDTH:] = rows[unit].get()
        if held >= WIDTH - lanes and left > 0:
            for lane in range(WIDTH):
                word[lane] = line[WIDTH - held + lane]
            words.put(word)
            left -= 1
        held = held + (lanes - WIDTH) if held >= WIDTH - lanes else held + lanes
        unit = i32(0) if unit == units - 1 else unit + 1


def keep(words, q, onward):
    for w in range(len(q)):
        word = words.get()
        q[w] = word
        onward.put(word)


def multiply(plan, words, positions, long_rows, totals, n, p, q, build):
    """q = A p. Gives p . q."""
    element, units, count = build.element, len(words), len(plan)
    lanes = lanes_of(element.dtype.itemsize)
    requests, jobs = hr.stream(Job, depth=4), [*(hr.stream(Job, depth=4) for _ in words), None]
    blocks = [*(hr.stream(u64[FEED * build.feeds], depth=4) for _ in words), None]
    pieces = [None, *(hr.stream(element, depth=32) for _ in words)]
    packed, rows = [hr.stream(u32[WORD]) for _ in words], [hr.stream(element[lanes], depth=4) for _ in words]
    products, kept, directions = [hr.stream(element[WIDTH], depth=4) for _ in range(3)]
    with hr.dataflow():
        channels.deal_jobs(plan, [jobs[0], requests])
        feed(count, requests, p, blocks[0])
        for u in range(units):
            read_all(words[u], packed[u])
            onward = jobs[u + 1], blocks[u + 1], pieces[u + 1]
            channels.unit(count, jobs[u], blocks[u], pieces[u], packed[u], rows[u], *onward, build)
        channels.sum_long_rows(pieces[units], positions, totals)
        collect(rows, n, len(q), products, element)
        keep(products, q, kept)
        read_all(p, directions)
        curvature = vectors.dot(len(q), kept, directions, q.dtype)
    for k in range(len(long_rows)):  # which have zeros in q so far
        row, total = long_rows[k, 0], totals[long_rows[k, 1]]
        q[row // WIDTH, row % WIDTH] = total
        curvature += total * p[row // WIDTH, row % WIDTH]
    return curvature


def step(alpha, p, q, inverse, x, r, element):
    """Moves x and r. Gives r . r, and r . z for the preconditioned z."""
    residuals = [hr.stream(element[WIDTH], depth=32) for _ in range(1 if inverse is None else 3)]
    if inverse is not None:
        z = hr.stream(element[WIDTH], depth=4)
    with hr.dataflow():
        vectors.step_solution(alpha, p, x)
        vectors.step_residual(alpha, q, r, residuals)
        square = vectors.dot(len(r), residuals[0], None, r.dtype)
        if inverse is not None:
            vectors.precondition(inverse, residuals[1], z)
            weighted = vectors.dot(len(r), residuals[2], z, r.dtype)
    return square, square if inverse is None else weighted


@hr.kernel
def conjugate_gradients(
    plan: i32[:, 8],
    words: Annotated[hr.Ports[u32[:, WORD]], hr.axi(burst=64, outstanding=4)],
    positions: i32[:],
    long_rows: i32[:, 2],
    n: int,
    diagonal: "Annotated[element[:, WIDTH], VECTOR]",
    b: "Annotated[element[:, WIDTH], VECTOR]",
    rtol: "element",
    maxiter: int,
    x: "Annotated[element[:, WIDTH], VECTOR]",
    *,
    element=f64,
    preconditioned=True,
    capacity=32768,
    vector_storage=None,
    window=32768,
    depth=2048,
    spacing=12,
    storage="uram",
):
    """Solves A x = b, for the arrays of a `Packed`. Gives how it ended, and after how many iterations.

    `long_rows` pairs each with its last piece. Vectors of `capacity` elements stay on chip, in
    `vector_storage`. With 0 they are in memory, at any length. The rest are as in `spmv_channels`.
    """
    assert capacity == 0 or len(b) * WIDTH <= capacity
    build = Build(element, WIDTH * element.dtype.itemsize // (8 * FEED), window, depth, spacing, storage)

    def vector():
        if capacity:
            return hr.empty((capacity // WIDTH, WIDTH), element, hr.complete(1), vector_storage)[: len(b)]
        return hr.scratch((len(b), WIDTH), element)

    solution, r, p, q = vector() if capacity else x, vector(), vector(), vector()
    inverse = vector() if preconditioned else None
    totals = hr.scratch(len(positions), element)
    vectors.start(b, diagonal, solution, r, p, q, inverse)
    alpha, rho, goal, status, iterations = element(0), element(1), element(0), CONVERGED, 0
    for _ in hr.loop(pipeline=False):
        square, weighted = step(alpha, p, q, inverse, solution, r, element)
        if iterations == 0:
            goal = rtol * rtol * square
        if square <= goal:
            break
        if iterations == maxiter:
            status = OUT_OF_ITERATIONS
            break
        vectors.turn(weighted / rho, r, inverse, p)
        curvature = multiply(plan, words, positions, long_rows, totals, n, p, q, build)
        alpha, rho = weighted / curvature, weighted
        if not 0 < alpha < math.inf:
            status = BROKE_DOWN
            break
        iterations += 1
    if capacity:
        for w in range(len(x)):
            x[w] = solution[w]
    return status, iterations
