"""The published solves that are plain loops over rows: "simple" and "levels".

Rows are stored level by level. Row `order[p]` has the groups from `starts[p]` to `starts[p + 1]`, each of
`unroll` entries off the diagonal. A row has at least one group, and column BLANK pads its last.
"""

import headrace as hr
from headrace import f32, i32
from headrace.kernels.device import push
from headrace.kernels.sparse.triangular.device.lanes import BLANK


def gather(columns, x):
    known = hr.zeros(len(columns), x.dtype, partition=hr.complete())
    for lane in hr.range(len(columns), unroll=True):
        known[lane] = x[columns[lane]] if columns[lane] != BLANK else 0
    return known


def row_sum(count, dtype, block_size, term):
    """The sum of term(0) to term(count - 1). Work items take turns, and each has a partial sum."""
    partials = hr.zeros(block_size, dtype, partition=hr.complete())
    for k in range(count):
        push(partials, partials[-1] + term(k))
    return partials.sum()


def solve_row(position, order, starts, columns, values, diagonal, b, x, block_size):
    row, first = order[position], starts[position]

    def term(k):
        return (values[first + k] * gather(columns[first + k].copy(), x)).sum()

    total = row_sum(starts[position + 1] - first, x.dtype, block_size, term)
    x[row] = (b[row] - total) / diagonal[position]


@hr.kernel
def sptrsv_simple(
    level_starts: i32[:],
    order: i32[:],
    starts: i32[:],
    columns: "i32[:, unroll]",
    values: "element[:, unroll]",
    diagonal: "element[:]",
    b: "element[:]",
    x: "element[:]",
    *,
    element=f32,
    unroll=1,
):
    """Three nested loops, with x off chip."""
    for level in range(len(level_starts) - 1):
        for position in range(level_starts[level], level_starts[level + 1]):
            solve_row(position, order, starts, columns, values, diagonal, b, x, 1)


@hr.kernel
def sptrsv_level(
    first: i32,
    stop: i32,
    order: i32[:],
    starts: i32[:],
    columns: "i32[:, unroll]",
    values: "element[:, unroll]",
    diagonal: "element[:]",
    b: "element[:]",
    x: "element[:]",
    *,
    element=f32,
    unroll=1,
    block_size=1,
    units=1,
):
    """Solves one level. The host launches it for each."""
    for position in hr.range(first, stop, replicate=units, independent=True):
        solve_row(position, order, starts, columns, values, diagonal, b, x, block_size)
