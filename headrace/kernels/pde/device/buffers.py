"""Buffers that change the order of a stream, or hold it back."""

from typing import NamedTuple

import headrace as hr
from headrace import i32
from headrace.kernels.device import following, packed, packed_memory, word_memory


class Walk(NamedTuple):
    """Three nested loops over a buffer. The outermost runs until the buffer is empty."""

    start: i32
    outer_stride: i32
    middle_stride: i32
    inner_stride: i32
    middle_count: i32
    inner_count: i32


def walk(start, outer_stride, middle, inner):
    """`middle` and `inner` are each a count and a stride."""
    return Walk(i32(start), i32(outer_stride), i32(middle[1]), i32(inner[1]), i32(middle[0]), i32(inner[0]))


def transposed(rows, columns):
    return walk(0, 1, (1, 0), (rows, columns))


def upside_down(rows, columns):
    return walk((rows - 1) * columns, -columns, (1, 0), (columns, 1))


def turned(rows, columns):
    """Transposes a matrix that arrives upside down."""
    return walk((rows - 1) * columns, 1, (1, 0), (rows, -columns))


def fill(source, buffer, size):
    for at in hr.range(size, ii=1):
        buffer[at] = packed(source.get(), buffer)


def drain(buffer, out, size, order, word):
    at = line_start = plane_start = order.start
    inner = middle = i32(0)
    for _ in hr.range(size, ii=1):
        out.put(hr.bitcast(buffer[at], word))
        at += order.inner_stride
        inner = following(inner, order.inner_count)
        if inner == 0:
            line_start += order.middle_stride
            middle = following(middle, order.middle_count)
            if middle == 0:
                plane_start += order.outer_stride
                line_start = plane_start
            at = line_start


def reorder(source, out, groups, size, order, element, lanes, capacity, storage):
    """Passes on each group of `size` words in a new order, while the next group arrives."""
    for _ in range(groups):
        buffer = packed_memory((capacity,), element, lanes, storage)
        with hr.dataflow():
            fill(source, buffer, size)
            drain(buffer, out, size, order, element[lanes])


def word_buffer(words, element, lanes):
    return word_memory((words,), element, lanes)


def delayed(line, at, word, is_full):
    """Swaps `word` for the one that entered the circular buffer `line` a lap ago, or for zeros at first."""
    earlier = hr.zeros(len(word), line.dtype, partition=hr.complete())
    if is_full:
        earlier[:] = line[at]
    line[at] = word
    return earlier
