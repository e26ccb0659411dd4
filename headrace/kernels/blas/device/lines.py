"""Multiplies a stream of lines by a vector, a word a cycle. Products and solves share it."""

import headrace as hr
from headrace import i32
from headrace.kernels.blas.device.storage import PAUSE, is_diagonal, place
from headrace.kernels.blas.device.vectors import words_of
from headrace.kernels.device import running_sum, sum_registers, tree_sum


def least_pieces(spacing, lanes, units):
    """The pieces that a line must take, if updates of one element are to be `spacing` cycles apart.

    The unit's next line may start `units` elements further on, and at another place in its word.
    """
    return spacing + words_of(units, lanes) + 1


def clear(sums, n):
    for w in range(words_of(n, sums.shape[1])):
        sums[w] = 0


def multiply(pieces, words, x, dots, sums, spacing):
    """Up to the next mark: dots[j] = line j . x, and sums += line j * x[j]. Either may be None.

    With both, the matrix is symmetric, and its diagonal counts once.
    """
    lanes = x.shape[1]
    terms = hr.zeros(lanes, x.dtype, partition=hr.complete())
    registers = sum_registers(x.dtype)
    position = i32(0)
    for _ in hr.loop(ii=1, distance={"sums": spacing}):
        piece, word = pieces.get(), words.get()
        if piece.kind == PAUSE:
            break
        j = piece.line
        if sums is not None:
            factor = x[j // lanes, j % lanes]
            for lane in range(lanes):
                row, is_live = place(piece, lane, lanes)
                if is_live and (dots is None or not is_diagonal(piece, lane, lanes)):
                    sums[row, lane] += word[lane] * factor
        if dots is not None:
            for lane in range(lanes):
                row, is_live = place(piece, lane, lanes)
                terms[lane] = word[lane] * x[row, lane] if is_live else 0
            total = running_sum(terms.sum(), position, registers)
            if piece.is_last:
                dots[j // lanes, j % lanes] = total
            position = 0 if piece.is_last else position + 1


def add_up(shares):
    """The sum of a word from each stream, by a tree."""
    if len(shares) == 1:
        return shares[0].get()
    return tree_sum([share.get() for share in shares])
