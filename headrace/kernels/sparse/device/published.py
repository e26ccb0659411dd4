"""Published sparse products, as their authors describe them, with no help from the passes."""

from typing import Annotated

import headrace as hr
from headrace import f32, f64, i32
from headrace.kernels.device import push, read_all

CHUNK = 512
"""The entries of one array that a shared port reads before it turns to another."""


@hr.kernel(optimize=False)
def spmv_work_items(
    indptr: i32[:],
    indices: i32[:],
    values: "element[:]",
    x: "element[:]",
    y: "element[:]",
    *,
    element=f32,
    block=16,
    units=2,
    unroll=2,
    lanes=2,
):
    """OpenCL's way: a row for each work item. `block` items take turns in a unit, `lanes` at a time."""
    zero = element(0)
    turns = max(block // lanes, min(lanes, 2))  # lanes of rows that differ in length need interleaving
    for row in hr.range(len(y), replicate=units, interleave=turns, vectorize=lanes):
        total, end = zero, indptr[row + 1]
        for k in range(indptr[row], end, unroll):
            total += sum([values[k + u] * x[indices[k + u]] if k + u < end else zero for u in range(unroll)])
        y[row] = total


def write_all(source, array):
    for i in range(len(array)):
        array[i] = source.get()


def sum_groups(pointers, indices, values, x, sums, rows, capacity, group, storage):
    """Takes `group` entries in as many cycles, which gives the accumulating adder that long."""
    assert len(x) <= capacity
    copy = hr.empty(capacity, x.dtype, storage=storage)
    copy[: len(x)] = x
    products = hr.zeros(group, x.dtype, partition=hr.complete())
    start, left, total = pointers.get(), i32(0), x.dtype.type(0)
    for _ in hr.loop(ii=group):
        if left <= 0:
            if rows == 0:
                break
            end = pointers.get()
            left, start, rows, carried = end - start, end, rows - 1, x.dtype.type(0)
        else:
            carried = total
        for lane in range(group):
            products[lane] = values.get() * copy[indices.get()] if lane < left else 0
        total, left = carried + products.sum(), left - group
        if left <= 0:
            sums.put(total)


@hr.kernel(optimize=False)
def spmv_streaming(
    indptr: hr.Ports[i32[:]],
    indices: hr.Ports[i32[:]],
    values: "hr.Ports[element[:]]",
    x: "hr.Ports[element[:]]",
    y: "hr.Ports[element[:]]",
    *,
    element=f32,
    group=10,
    capacity=65536,
    storage=None,
):
    """Each unit streams its share of the rows past a copy of x on chip."""
    pointers, columns = [hr.stream(i32, depth=32) for _ in y], [hr.stream(i32, depth=32) for _ in y]
    entries, sums = [hr.stream(element, depth=32) for _ in y], [hr.stream(element) for _ in y]
    with hr.dataflow():
        for u in range(len(y)):
            read_all(indptr[u], pointers[u])
            read_all(indices[u], columns[u])
            read_all(values[u], entries[u])
            sum_groups(
                pointers[u], columns[u], entries[u], x[u], sums[u], len(y[u]), capacity, group, storage
            )
            write_all(sums[u], y[u])


def read_in_turns(indices, values, columns, entries):
    for start in range(0, len(values), CHUNK):
        count = min(CHUNK, len(values) - start)
        for k in range(count):
            columns.put(indices[start + k])
        for k in range(count):
            entries.put(values[start + k])


def gather_row(count, columns, entries, x, partials):
    """With more than one partial sum, a shift register of them hides the adder's latency."""
    line = hr.zeros(partials, x.dtype, partition=hr.complete())
    for _ in hr.range(count, ii=1) if partials > 1 else range(count):
        push(line, line[-1] + entries.get() * x[columns.get()])
    return line.sum()


def gather_rows(indptr, columns, entries, x, sums, partials):
    """The row pointers come through the port of x, a chunk at a time."""
    pointers = hr.empty(CHUNK + 1, i32)
    for first in range(0, len(indptr) - 1, CHUNK):
        rows = min(CHUNK, len(indptr) - 1 - first)
        for r in range(rows + 1):
            pointers[r] = indptr[first + r]
        for r in range(rows):
            sums.put(gather_row(pointers[r + 1] - pointers[r], columns, entries, x, partials))


VECTORS = hr.axi(bundle="vectors{}")
MATRIX = hr.axi(bundle="matrix{}")


@hr.kernel(optimize=False)
def spmv_oops(
    indptr: Annotated[hr.Ports[i32[:]], VECTORS],
    indices: "Annotated[hr.Ports[i32[:]], hr.axi(bank='DDR[0]') if on_ddr else MATRIX]",
    values: "Annotated[hr.Ports[element[:]], hr.axi(bank='DDR[1]') if on_ddr else MATRIX]",
    x: "Annotated[hr.Ports[element[:]], VECTORS]",
    y: "Annotated[hr.Ports[element[:]], VECTORS]",
    *,
    element=f64,
    on_ddr=False,
    partials=8,
):
    """Each unit streams its share of the rows, and gathers from a copy of x in a bank of its own."""
    columns, entries = (
        [hr.stream(i32, depth=2 * CHUNK) for _ in y],
        [hr.stream(element, depth=2 * CHUNK) for _ in y],
    )
    sums = [hr.stream(element) for _ in y]
    with hr.dataflow():
        for u in range(len(y)):
            if on_ddr:
                read_all(indices[u], columns[u])
                read_all(values[u], entries[u])
            else:
                read_in_turns(indices[u], values[u], columns[u], entries[u])
            gather_rows(indptr[u], columns[u], entries[u], x[u], sums[u], partials)
            write_all(sums[u], y[u])
