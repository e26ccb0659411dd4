"""The two kernels of a blocked LU factorisation, which share one matrix in place."""

from typing import Annotated, NamedTuple

import headrace as hr
from headrace import f32, i32
from headrace.kernels.blas.cores import SMALL
from headrace.kernels.blas.device.gemm.kernels import multiply
from headrace.kernels.blas.device.gemm.tiles import Form, Job, pieces


class Block(NamedTuple):
    """A part of the matrix, by its first row and column and those after its last."""

    top: int = 0
    bottom: int = 0
    left: int = 0
    right: int = 0


def update_block(lu, bounds, core):
    """Takes the finished columns' and rows' terms from a block. One right of the diagonal then becomes U."""
    top, bottom, left, right = bounds
    done = min(top, left)
    job = Job(i32(bottom - top), i32(right - left), i32(done), Form(), Form())
    edge = bottom if left > top else top
    block, diagonal = lu[top:bottom, left:right], lu[top:edge, top:edge]
    operands = lu[top:bottom, :done], lu[:done, left:right]
    multiply(job, -1, *operands, 1, block, block, core, diagonal, Form(lower=True, unit=True))


def find_pivot(panel, j, rows, side):
    largest, row = panel.dtype.type(-1), j
    for i in hr.range(j, rows, vectorize=side):
        size = abs(panel[i, j])
        if size > largest:
            largest, row = size, i
    return row


def eliminate(panel, column, row, j, rows, columns, side):
    """Takes column x row from the part below and right of [j, j], a square of `side` in each cycle."""
    for down in range((j + 1) // side, pieces(rows, side)):
        for across in hr.range((j + 1) // side, pieces(columns, side), ii=1):
            for di in range(side):
                for dc in range(side):
                    i, c = down * side + di, across * side + dc
                    if j < i < rows and j < c < columns:
                        panel[i, c] -= column[i] * row[c]


def exchange(panel, j, p, row, columns, side):
    """Leaves the new row j in `row` too."""
    for c in hr.range(columns, vectorize=side):
        row[c] = panel[p, c]
        panel[p, c] = panel[j, c]
    for c in hr.range(columns, vectorize=side):
        panel[j, c] = row[c]


def factor(panel, swaps, rows, columns, pivots, side):
    """Gives the first zero pivot's column, or -1.

    The rows go back to where they came from, so that `swap_rows` can then move each in one piece.
    """
    row = hr.zeros(panel.shape[1], panel.dtype, partition=hr.cyclic(side))
    column = hr.zeros(len(panel), panel.dtype, partition=hr.cyclic(side))
    first_zero = -1
    for j in range(columns):
        p = find_pivot(panel, j, rows, side) if pivots else j
        swaps[j] = p
        exchange(panel, j, p, row, columns, side)
        if row[j] == 0 and first_zero < 0:
            first_zero = j
        divisor = 1 if row[j] == 0 else row[j]
        for i in hr.range(j + 1, rows, vectorize=side):
            column[i] = panel[i, j] = panel[i, j] / divisor
        eliminate(panel, column, row, j, rows, columns, side)
    for j in range(columns - 1, -1, -1):
        exchange(panel, j, swaps[j], row, columns, side)
    return first_zero


@hr.kernel
def update_and_factor(
    lu: "core.element[:, :]",
    piv: i32[:],
    block: Block,
    start: int,
    end: int,
    pivots: bool,
    *,
    core=SMALL,
    capacity=256,
    width=16,
    storage=None,
):
    """Updates `block`, and meanwhile factors the columns from `start` up to `end` on chip.

    The block must lie above that panel, and either may be empty. Gives LAPACK's `info`.
    """
    rows, columns, side = len(lu) - start if end > start else 0, end - start, core.word
    assert columns <= rows <= capacity and columns <= width
    shape = pieces(capacity, side) * side, pieces(width, side) * side
    panel = hr.empty(shape, lu.dtype, partition=(hr.cyclic(side, 0), hr.cyclic(side, 1)), storage=storage)
    swaps = hr.empty(width, i32)
    for i in range(rows):
        for c in hr.range(columns, vectorize=side):
            panel[i, c] = lu[start + i, start + c]
    with hr.dataflow():
        update_block(lu, block, core)
        first_zero = factor(panel, swaps, rows, columns, pivots, side)
    for i in range(rows):
        for c in hr.range(columns, vectorize=side):
            lu[start + i, start + c] = panel[i, c]
    for j in range(columns):
        piv[start + j] = start + swaps[j]
    return 0 if first_zero < 0 else start + first_zero + 1


def swap_columns(a, piv, start, end, undoes, first, last, word):
    """Makes the swaps in the columns from `first` up to `last`."""
    held = hr.empty((2, 256 * word), a.dtype, partition=hr.cyclic(word, 1))
    for step in range(start, end):
        i = start + end - 1 - step if undoes else step
        p = int(piv[i])
        for left in range(first, last if p != i else first, held.shape[1]):
            columns = min(held.shape[1], last - left)
            for r in range(2):
                for c in hr.range(columns, vectorize=word):
                    held[r, c] = a[i + r * (p - i), left + c]
            for r in range(2):
                for c in hr.range(columns, vectorize=word):
                    a[p + r * (i - p), left + c] = held[r, c]


@hr.kernel
def swap_rows(
    a: "Annotated[element[:, :], hr.axi(bank=0 if units > 1 else None)]",
    piv: i32[:],
    start: int,
    end: int,
    undoes: bool,
    *,
    element=f32,
    word=4,
    units=1,
):
    """Swaps row i with row piv[i], for i from `start` up to `end`, or in the opposite order.

    The units take a share of the columns each, so that one uses the bank while another waits for it.
    Their shares alternate in memory, so they cannot have a bank each.
    """
    share = pieces(a.shape[1], units * word) * word
    for unit in hr.range(units, replicate=units, independent=True):
        swap_columns(a, piv, start, end, undoes, unit * share, min(unit * share + share, a.shape[1]), word)
