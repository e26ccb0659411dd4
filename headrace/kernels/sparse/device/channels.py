"""Sparse matrix times vector, from packed words on many memory channels.

    plan --> deal_jobs --> read_x (one for each feed) --> join_x --> unit --> unit --> ... --> sum_long_rows
                                              words[u] --> read_all --^  '--> store_rows --> y[u]

Jobs, windows of x and the sums of long rows pass down the chain of units. Each lane of a unit takes a nonzero
a cycle, and adds its product to one of its own sums. packing.py decides which lane, and when.
"""

from typing import Annotated, NamedTuple

import headrace as hr
from headrace import f32, i32, u32, u64
from headrace.kernels.device import read_all, running_sum, sum_registers

WORD = 16
"""The u32s of a packed word: a tag for each lane, and then each lane's value."""

COLUMN_BITS = 16
"""A tag's low bits are a column of the window. The rest are 1 + the address of a sum, or 0 for no entry."""

FEED = 4
"""The u64s that a feed of x moves in a cycle, which one HBM bank can sustain."""

CHANNEL = hr.axi(bundle="channel{}", burst=64, outstanding=8)


class Job(NamedTuple):
    """One window of columns in one tile of rows."""

    first_block: i32  # of x
    blocks: i32
    steps: i32  # words for each unit
    cleared: i32  # sums that each lane clears first: all of the tile's, in its first job
    rows: i32  # sums that each lane then gives up as rows, in the tile's last job
    pieces: i32  # and those after them, which are pieces of long rows


def lanes_of(itemsize: int) -> int:
    return WORD // (1 + itemsize // 4)


def deal_jobs(plan, takers):
    for j in range(len(plan)):
        job = Job(plan[j, 0], plan[j, 1], plan[j, 2], plan[j, 3], plan[j, 4], plan[j, 5])
        for taker in takers:
            taker.put(job)


def read_x(x, jobs, count, out):
    for _ in range(count):
        job = jobs.get()
        for b in range(job.blocks):
            out.put(x[job.first_block + b])


def join_x(feeds, total, blocks):
    block = hr.zeros(FEED * len(feeds), u64, partition=hr.complete())
    for _ in hr.range(total, ii=1):
        for f, feed in enumerate(feeds):
            block[f * FEED : (f + 1) * FEED] = feed.get()
        blocks.put(block)


def load_window(job, blocks, onward, copies, sums):
    """Both ports of each bank write, so a block is two rows of banks. The sums are cleared meanwhile."""
    banks = copies.shape[2]
    for b in hr.range(max(job.blocks, job.cleared), ii=1):
        if b < job.cleared:
            sums[b] = 0
        if b < job.blocks:
            block = blocks.get()
            if onward is not None:
                onward.put(block)
            for copy in copies:
                copy[2 * b] = block[:banks]
                copy[2 * b + 1] = block[banks:]


def look_up(copy, column, element):
    """Two float32s share a u64, since a URAM is that wide."""
    banks = copy.shape[1]
    if element.dtype.itemsize == 8:
        return hr.bitcast(copy[column // banks, column % banks], element)
    pair = copy[column // 2 // banks, column // 2 % banks]
    return hr.bitcast(u32(pair >> 32) if column & 1 else u32(pair), element)


def value_of(word, lane, lanes, element):
    if element.dtype.itemsize == 4:
        return hr.bitcast(word[lanes + lane], element)
    return hr.bitcast(word[lanes + 2 * lane : lanes + 2 * lane + 2], element)


def accumulate(words, steps, copies, sums, element, spacing):
    """Each pair of lanes has its own copy of the window, since a RAM has two ports."""
    lanes = sums.shape[1]
    for _ in hr.range(steps, ii=1, distance={"sums": spacing}):
        word = words.get()
        for lane in range(lanes):
            address, column = word[lane] >> COLUMN_BITS, word[lane] & (1 << COLUMN_BITS) - 1
            factor = look_up(copies[lane // 2], column, element)
            if address != 0:
                sums[address - 1, lane] += value_of(word, lane, lanes, element) * factor


def drain(job, sums, rows, pieces, onward):
    """Each piece's sums join those of the units before."""
    for address in hr.range(max(job.rows, job.pieces), ii=1):
        if address < job.rows:
            rows.put(sums[address])
        if address < job.pieces:
            total = sums[job.rows + address].sum()
            onward.put(total if pieces is None else total + pieces.get())


def unit(count, jobs, blocks, pieces, words, rows, next_jobs, next_blocks, next_pieces, build):
    element, banks = build.element, build.feeds * FEED // 2
    lanes, itemsize = lanes_of(element.dtype.itemsize), element.dtype.itemsize
    shape = ((lanes + 1) // 2, build.window * itemsize // 8 // banks, banks)
    copies = hr.empty(shape, u64, partition=(hr.complete(0), hr.complete(2)), storage=build.storage)
    sums = hr.empty((build.depth, lanes), element, partition=hr.complete(1), storage="bram")
    for _ in range(count):
        job = jobs.get()
        if next_jobs is not None:
            next_jobs.put(job)
        load_window(job, blocks, next_blocks, copies, sums)
        accumulate(words, job.steps, copies, sums, element, build.spacing)
        drain(job, sums, rows, pieces, next_pieces)


def store_rows(rows, y, lanes):
    """In whole words, since the port is as wide as the matrix's."""
    word = hr.zeros(y.shape[1], y.dtype, partition=hr.complete())
    for step in range(len(y)):
        word[:lanes] = rows.get()
        y[step] = word


def sum_long_rows(pieces, positions, totals):
    """Piece p is number positions[p] of its row, so the total at a row's last piece is the row's."""
    registers = sum_registers(totals.dtype)
    for p in hr.range(len(totals), ii=1):
        totals[p] = running_sum(pieces.get(), positions[p], registers)


class Build(NamedTuple):
    """What a unit's hardware depends on."""

    element: type
    feeds: int
    window: int
    depth: int
    spacing: int
    storage: str


@hr.kernel
def spmv_channels(
    plan: i32[:, 8],
    words: Annotated[hr.Ports[u32[:, WORD]], CHANNEL],
    x: hr.Ports[u64[:, FEED]],
    total_blocks: int,
    positions: i32[:],
    y: "Annotated[hr.Ports[element[:, 64 // element.dtype.itemsize]], CHANNEL]",
    totals: "element[:]",
    *,
    element=f32,
    window=65536,
    depth=4096,
    spacing=12,
    storage="uram",
):
    """y = A x, for the arrays of a `Packed`. Each unit's rows go back through its own channel.

    A unit holds `window` elements of x in `storage`, and each of its lanes has `depth` sums.
    The II is 1 while an update of a sum takes at most `spacing` cycles.
    """
    units, lanes, count = len(words), lanes_of(element.dtype.itemsize), len(plan)
    build = Build(element, len(x), window, depth, spacing, storage)
    # Wide streams are 2 deep, since deeper ones take block RAM.
    requests, feeds = [hr.stream(Job, depth=4) for _ in x], [hr.stream(u64[FEED], depth=32) for _ in x]
    jobs = [*(hr.stream(Job, depth=4) for _ in words), None]
    blocks = [*(hr.stream(u64[FEED * len(x)], depth=2) for _ in words), None]
    pieces = [None, *(hr.stream(element, depth=16) for _ in words)]
    packed, rows = (
        [hr.stream(u32[WORD], depth=2) for _ in words],
        [hr.stream(element[lanes], depth=2) for _ in words],
    )
    with hr.dataflow():
        deal_jobs(plan, [jobs[0], *requests])
        for f in range(len(x)):
            read_x(x[f], requests[f], count, feeds[f])
        join_x(feeds, total_blocks, blocks[0])
        for u in range(units):
            read_all(words[u], packed[u])
            onward = jobs[u + 1], blocks[u + 1], pieces[u + 1]
            unit(count, jobs[u], blocks[u], pieces[u], packed[u], rows[u], *onward, build)
            store_rows(rows[u], y[u], lanes)
        sum_long_rows(pieces[units], positions, totals)
