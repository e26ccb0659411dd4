"""Sparse matrix times vector, streamed from plain CSR, several nonzeros a cycle.

    x, indices, values --> read_blocks --> multiply --products--.
    indptr --> find_spans ------------------------------spans--> sum_rows --sums--> store_rows --> y

The textbook loop waits a whole adder latency for each nonzero, and drains its pipeline after each row.
Here nonzeros travel in blocks of `lanes`, and one flat loop takes a cycle for each block that a row touches.
"""

from typing import NamedTuple

import headrace as hr
from headrace import f64, i32, u8, u32
from headrace.kernels.device import running_sum, sum_registers


class Span(NamedTuple):
    """Where a row lies among the blocks."""

    first_lane: u8
    last_lane: u8
    further_blocks: u32  # after its first
    is_short: hr.bool  # whether there are none
    is_past_the_end: hr.bool


END = Span(u8(0), u8(0), u32(0), True, True)


def blocks_of(count, lanes):
    return (count + lanes - 1) // lanes


def read_blocks(array, blocks, lanes):
    """The last block is padded with zeros. It has a loop of its own, since a guarded read would not burst."""
    block = hr.zeros(lanes, array.dtype, partition=hr.complete())
    whole, rest = divmod(len(array), lanes)
    for b in range(whole):
        for lane in hr.range(lanes, unroll=True):
            block[lane] = array[b * lanes + lane]
        blocks.put(block)
    if rest:
        block[:] = 0
        for lane in range(rest):
            block[lane] = array[whole * lanes + lane]
        blocks.put(block)


def find_spans(indptr, spans, count, lanes):
    """Empty rows are left out, so that they cost the adders no cycle."""
    start = 0
    for pointer in indptr:
        end = int(pointer)
        assert start <= end <= count
        if end != start:
            further = (end - 1) // lanes - start // lanes
            spans.put(Span(u8(start % lanes), u8((end - 1) % lanes), u32(further), further == 0, False))
        start = end
    assert start == count
    spans.put(END)


def multiply_on_chip(x_blocks, indices, values, products, columns, count, dtype, lanes, capacity, storage):
    """Each pair of lanes has its own copy of x, since a RAM has two ports."""
    shape = (blocks_of(lanes, 2), blocks_of(capacity, lanes), lanes)
    copies = hr.empty(shape, dtype, partition=(hr.complete(0), hr.complete(2)), storage=storage)
    for b in hr.range(blocks_of(columns, lanes), ii=1):
        block = x_blocks.get()
        for copy in copies:
            copy[b] = block
    for _ in hr.range(blocks_of(count, lanes), ii=1):
        index, product = indices.get(), values.get()
        for lane in range(lanes):
            assert index[lane] < columns
            product[lane] *= copies[lane // 2, index[lane] // lanes, index[lane] % lanes]
        products.put(product)


def multiply_off_chip(x, indices, values, products, count, lanes):
    for _ in range(blocks_of(count, lanes)):
        index, product = indices.get(), values.get()
        for lane in hr.range(lanes, unroll=True):
            product[lane] *= x[index[lane]]
        products.put(product)


def sum_lanes(block, first, last):
    """The sum of block[first : last + 1]."""
    terms = hr.zeros(len(block), block.dtype, partition=hr.complete())
    for lane in range(len(block)):
        terms[lane] = block[lane] if first <= lane <= last else 0
    return terms.sum()


def sum_rows(spans, products, sums, dtype, lanes, levels):
    block = hr.zeros(lanes, dtype, partition=hr.complete())
    registers = sum_registers(dtype, levels)
    span, position, starts = END, u32(0), True
    for _ in hr.loop(ii=1):
        ends = position == span.further_blocks
        if starts:
            span = spans.get()
            ends = span.is_short  # a compare after the get would not fit in the cycle
        if span.is_past_the_end:
            break
        first, last = span.first_lane if starts else 0, span.last_lane if ends else lanes - 1
        if first == 0:  # otherwise the row before ended in this block
            block[:] = products.get()
        total = running_sum(sum_lanes(block, first, last), position, registers)
        if ends:
            sums.put(total)
        position, starts = 0 if ends else position + 1, ends


def store_rows(indptr, sums, y):
    start = 0
    for row in range(len(y)):
        end = int(indptr[row + 1])
        y[row] = sums.get() if end != start else 0
        start = end


@hr.kernel
def spmv_csr(
    indptr: "index[:]",
    indices: "index[:]",
    values: "element[:]",
    x: "element[:]",
    y: "element[:]",
    *,
    element=f64,
    index=i32,
    lanes=8,
    capacity=16384,
    storage=None,
    levels=4,
):
    """y = A x, for the three arrays of SciPy's CSR form.

    `capacity` elements of x are held on chip, in `storage`. With 0, x is gathered from memory, at any length.
    The II is 1 while the adder's latency is under 2**levels cycles.
    """
    assert 1 <= lanes <= 64 and levels >= 1
    assert len(indptr) == len(y) + 1 and len(indices) == len(values)
    assert capacity == 0 or len(x) <= capacity
    count = len(values)
    index_blocks, value_blocks = hr.stream(index[lanes]), hr.stream(element[lanes])
    products = hr.stream(element[lanes], depth=32)
    spans, sums = hr.stream(Span, depth=512), hr.stream(element, depth=512)
    with hr.dataflow():
        read_blocks(indices, index_blocks, lanes)
        read_blocks(values, value_blocks, lanes)
        if capacity:
            x_blocks = hr.stream(element[lanes])
            read_blocks(x, x_blocks, lanes)
            multiply_on_chip(
                x_blocks,
                index_blocks,
                value_blocks,
                products,
                len(x),
                count,
                element,
                lanes,
                capacity,
                storage,
            )
        else:
            multiply_off_chip(x, index_blocks, value_blocks, products, count, lanes)
        find_spans(indptr, spans, count, lanes)
        sum_rows(spans, products, sums, element, lanes, levels)
        store_rows(indptr, sums, y)
