"""The open nodes of every slot's tree, in tables that indices reach instead of pointers.

A family is those children of one node that have not been taken yet. It has one entry in its level's queue,
under the key of its best child, so expanding a node adds one entry however many points there are.
"""

from typing import NamedTuple

import headrace as hr
from headrace import u8
from headrace.kernels.device import word_memory
from headrace.kernels.mimo.device.engine import least
from headrace.kernels.mimo.device.queues import inserted


class Families(NamedTuple):
    keys: object  # [slot, level, place]: the sorted queue
    indices: object  # [slot, level, place]: where each entry is in the two tables
    paths: object  # [slot, level, index]: the symbols of the family's best child
    scores: object  # [slot, level, index]: the keys of its other children
    heads: object  # [slot, level]: copies of each queue's first key and last, which can all be read at once
    tails: object


def lanes(word):
    return [word[j] for j in range(len(word))]


def store(word, values):
    for j in hr.range(len(word), unroll=True):
        word[j] = values[j]


def replaced(values, place, value):
    return [value if j == place else values[j] for j in range(len(values))]


def new_families(design):
    levels = design.slots, design.antennas + 1
    return Families(
        word_memory(levels, design.key, design.queue),
        word_memory(levels, u8, design.queue),
        word_memory((*levels, design.queue), u8, design.antennas),
        word_memory((*levels, design.queue), design.key, design.points, design.storage),
        word_memory((design.slots,), design.key, design.antennas + 1),
        word_memory((design.slots,), design.key, design.antennas + 1),
    )


def clear(families, slot, level, root, design):
    """Empties a level's queue. That of level `root` is left with the root alone."""
    first = design.key(0) if level == root else design.far
    store(families.keys[slot, level], [first] + [design.far] * (design.queue - 1))
    store(families.indices[slot, level], [u8(at) for at in range(design.queue)])
    store(families.paths[slot, level, 0], [u8(0)] * design.antennas)
    store(families.scores[slot, level, 0], [design.far] * design.points)
    nothing = [design.far] * (design.antennas + 1)
    store(families.heads[slot], replaced(nothing, root, design.key(0)))
    store(families.tails[slot], nothing)


def queue_of(families, slot, level):
    keys, indices = lanes(families.keys[slot, level]), lanes(families.indices[slot, level])
    return [(keys[at], indices[at]) for at in range(len(keys))]


def enqueue(families, slot, level, others, index, path, scores, design):
    """Files a family under `index`. It and `others` become the level's queue, whose end keys are returned."""
    key, child = least(scores)
    store(families.paths[slot, level, index], replaced(path, level, child))
    store(families.scores[slot, level, index], replaced(scores, child, design.far))
    queue = inserted(others, (key, index))
    store(families.keys[slot, level], [entry[0] for entry in queue])
    store(families.indices[slot, level], [entry[1] for entry in queue])
    return queue[0][0], queue[-1][0]
