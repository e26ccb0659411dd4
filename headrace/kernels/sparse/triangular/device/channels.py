"""The published solves with a memory task and a compute task: "channel" and "cached".

The matrix is stored as in `rows`. `places[k]` is twice a group's place in its row, plus 1 for the last.
"""

import headrace as hr
from headrace import f32, i32
from headrace.kernels.device import running_sum, sum_registers
from headrace.kernels.sparse.triangular.device.rows import gather

BATCH = 512
"""The most rows of a level that are under way at once."""


def move(matrix, b, x, counts, groups, sums):
    """Does every access to memory. A batch is solved and stored before the next is read."""
    batch_starts, order, starts, places, columns, values, diagonal = matrix
    first, low = i32(0), i32(0)
    for stop in batch_starts[1:]:
        high = starts[stop]
        counts.put(high - low)
        for k in range(low, high):
            groups[0].put(places[k])
            groups[1].put(values[k])
            groups[2].put(gather(columns[k].copy(), x))
        for position in hr.range(first, stop, independent=True):
            row = order[position]
            x[row] = (b[row] - sums.get()) / diagonal[position]
        first, low = stop, high


def move_cached(matrix, b, x, counts, groups, sums, capacity, storage):
    known = hr.empty(capacity, x.dtype, storage=storage)
    for row in range(len(x)):
        known[row] = b[row]
    move(matrix, known, known, counts, groups, sums)
    for row in range(len(x)):
        x[row] = known[row]


def compute(batches, counts, groups, sums, dtype):
    registers = sum_registers(dtype)
    for _ in range(batches):
        for _ in hr.range(counts.get(), ii=1):
            place, values, known = [stream.get() for stream in groups]
            total = running_sum((values * known).sum(), place >> 1, registers)
            if place & 1:
                sums.put(total)


@hr.kernel
def sptrsv_channel(
    batch_starts: i32[:],
    order: i32[:],
    starts: i32[:],
    places: i32[:],
    columns: "i32[:, unroll]",
    values: "element[:, unroll]",
    diagonal: "element[:]",
    b: "element[:]",
    x: "element[:]",
    *,
    element=f32,
    unroll=1,
    capacity=0,
    storage=None,
):
    """With a `capacity`, so many unknowns stay on chip until the end. With 0, x is off chip."""
    assert capacity == 0 or len(x) <= capacity
    matrix = batch_starts, order, starts, places, columns, values, diagonal
    counts, sums = hr.stream(i32), hr.stream(element, depth=BATCH)
    groups = [hr.stream(token, depth=16) for token in (i32, element[unroll], element[unroll])]
    with hr.dataflow():
        if capacity:
            move_cached(matrix, b, x, counts, groups, sums, capacity, storage)
        else:
            move(matrix, b, x, counts, groups, sums)
        compute(len(batch_starts) - 1, counts, groups, sums, element)
