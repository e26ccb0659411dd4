"""The Thomas algorithm on streams.

    a, b, c, d --> forward --> reverse --> backward --> x

A token is a word, with one system in each lane. The systems of a group take turns, so that none waits for
its own last step. Words arrive by group, step and turn. They leave so too, but with the steps falling.
"""

from typing import Any, NamedTuple

import headrace as hr
from headrace import i32
from headrace.kernels.device import following, packed, packed_memory, word_memory


class Design(NamedTuple):
    """What is fixed at compile time."""

    element: Any
    lanes: int
    turns: int  # no fewer than the cycles of a multiply, a subtraction and a division
    capacity: int  # the most steps
    storage: str | None = None  # of the large buffers
    tile: int | None = None  # the most steps that `reorder` holds, if not those of a short burst


class Batch(NamedTuple):
    groups: i32
    steps: i32
    live: i32  # the turns of a group that have a word. The others are idle cycles


def registers(design, *shape):
    return hr.zeros((*shape, design.lanes), design.element, partition=hr.complete())


def memory(design, *shape):
    return word_memory(shape, design.element, design.lanes, design.storage)


def words(design, count, depth=4):
    return [hr.stream(design.element[design.lanes], depth=depth) for _ in range(count)]


def states(design, fields):
    """What each turn keeps from one step to the next."""
    partition = hr.complete(1), hr.complete(2)
    return hr.zeros((design.turns, fields, design.lanes), design.element, partition=partition)


def forward(eliminate, fields, sources, sink, batch, design):
    """Tells whether any pivot was zero.

    `eliminate(step, row, above)` takes a number from each source and its own last result. It gives the pivot
    and `fields` numbers.
    """
    above, step, is_singular = states(design, fields), i32(0), False
    for _ in range(batch.groups * batch.steps):
        for turn in hr.range(design.turns, ii=1):
            if turn < batch.live:
                rows, new = [source.get() for source in sources], registers(design, fields)
                for lane in range(design.lanes):
                    pivot, results = eliminate(step, [row[lane] for row in rows], above[turn, :, lane])
                    is_singular |= pivot == 0
                    for field in range(fields):
                        new[field, lane] = results[field]
                above[turn] = new
                sink.put(new)
            if turn == design.turns - 1:
                step = following(step, batch.steps)
    return is_singular


def reverse(fields, source, sink, batch, design):
    """Reverses each group's steps. A new token takes the place of the one that leaves, in one buffer."""
    stack = packed_memory(
        (design.capacity, design.turns), design.element, fields * design.lanes, design.storage
    )
    for group in hr.range(batch.groups + 1, flatten=False):
        for step in range(batch.steps):
            place = step if group & 1 else batch.steps - 1 - step
            for turn in hr.range(design.turns, ii=1):
                if turn < batch.live:
                    if group > 0:
                        sink.put(hr.bitcast(stack[place, turn], design.element[fields, design.lanes]))
                    if group < batch.groups:
                        stack[place, turn] = packed(source.get(), stack)


def backward(substitute, source, sinks, batch, design):
    """`substitute(done, row, below)` gives a number for each sink. `done` counts the steps from the last."""
    below, done = states(design, len(sinks)), i32(0)
    for _ in range(batch.groups * batch.steps):
        for turn in hr.range(design.turns, ii=1):
            if turn < batch.live:
                rows, new = source.get(), registers(design, len(sinks))
                for lane in range(design.lanes):
                    results = substitute(done, rows[:, lane], below[turn, :, lane])
                    for field in range(len(sinks)):
                        new[field, lane] = results[field]
                below[turn] = new
                for field, sink in enumerate(sinks):
                    sink.put(new[field])
            if turn == design.turns - 1:
                done = following(done, batch.steps)


def eliminate_row(step, row, above, length):
    a, b, c, d = row
    pivot = b if step == 0 else b - a * above[0]
    c = 0 if step == length - 1 else c
    d = d if step == 0 else d - a * above[1]
    return pivot, (c / pivot, d / pivot)


def substitute_row(done, row, below):
    c, d = row
    return (d if done == 0 else d - c * below[0],)


def thomas_forward(sources, sink, length, batch, design):
    return forward(
        lambda step, row, above: eliminate_row(step, row, above, length), 2, sources, sink, batch, design
    )


def thomas(sources, sink, length, batch, design):
    """Solves the systems whose a, b, c and d come from `sources`, and tells whether any pivot was zero.

    Steps past `length` are padding, and must hold the row (0, 1, 0, 0).
    """
    rising, falling = [hr.stream(design.element[2, design.lanes], depth=16) for _ in range(2)]
    with hr.dataflow():
        is_singular = thomas_forward(sources, rising, length, batch, design)
        reverse(2, rising, falling, batch, design)
        backward(substitute_row, falling, [sink], batch, design)
    return is_singular
