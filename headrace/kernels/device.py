"""Device code that the topics share."""

import numpy as np

import headrace as hr
from headrace import i32, u32, u64

SUM_LEVELS = 4
"""A running sum keeps II=1 while the adder's latency is under 2**SUM_LEVELS cycles."""


def read_all(array, out):
    """It asks for no II, since a narrow port takes several cycles for a word."""
    for i in range(len(array)):
        out.put(array[i])


def following(index, count):
    return i32(0) if index == count - 1 else index + 1


def advance(outer, inner, count):
    """The next indices of two nested loops, of which the inner has `count` iterations."""
    return (outer + 1, i32(0)) if inner == count - 1 else (outer, inner + 1)


def word_memory(shape, element, lanes, storage=None):
    """A word for each index of `shape`, with a bank for each lane."""
    return hr.empty((*shape, lanes), element, partition=hr.complete(len(shape)), storage=storage)


def packed_memory(shape, element, count, storage):
    """For tokens of `count` elements, in the 64-bit cells that fill a URAM's word."""
    size = count * np.dtype(element).itemsize
    cell, cells = (u64, size // 8) if size % 8 == 0 else (u32, size // 4)
    return word_memory(shape, cell, cells, storage)


def packed(token, memory):
    cell = u64 if memory.dtype.itemsize == 8 else u32
    return hr.bitcast(token, cell[memory.shape[-1]])


def push(line, value):
    for i in hr.range(len(line) - 1, 0, -1, unroll=True):
        line[i] = line[i - 1]
    line[0] = value


def tree_sum(terms):
    """Adds up a list of numbers or of words, in pairs."""
    level = terms
    for _ in range((len(terms) - 1).bit_length()):
        level = [level[k] + level[k + 1] if k + 1 < len(level) else level[k] for k in range(0, len(level), 2)]
    return level[0]


def sum_registers(dtype, levels=SUM_LEVELS):
    """What `running_sum` remembers."""
    partials = hr.zeros((levels, 1 << levels - 1), dtype, partition=hr.complete())
    totals = hr.zeros(1 << levels, dtype, partition=hr.complete())
    return partials, totals


def running_sum(term, position, registers):
    """The sum of a row's terms so far, of which this is number `position`, with no short recurrence.

    Level l adds the partial sum of 2**l terms ago, so that the levels together sum the row's latest
    len(totals) terms. Adding the total of that many terms ago completes it.
    """
    partials, totals = registers
    for level in range(len(partials)):
        earlier = partials[level, (1 << level) - 1]
        push(partials[level], term)
        term += earlier if position >= 1 << level else 0
    term += totals[-1] if position >= len(totals) else 0
    push(totals, term)
    return term


def rotate(word, by):
    """Moves each lane up by `by`, with one level of multiplexers for each of its bits."""
    lanes = len(word)
    for bit in range((lanes - 1).bit_length()):
        before = word.copy()
        for lane in range(lanes):
            word[lane] = before[(lane - (1 << bit)) % lanes] if (by >> bit) & 1 else before[lane]
