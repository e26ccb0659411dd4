"""Sorted queues, one for each level of the tree, and the rule by which each search picks a level.

A queue is one wide word of entries, each a key and an index into the level's table. It always holds every
index once. An entry whose key has reached the radius is free, so a smaller radius frees entries at no cost.
"""

import headrace as hr
from headrace.kernels.mimo.device.engine import least


def inserted(entries, new):
    """`entries` with `new` in its sorted place, by a comparison and a shift in each."""
    if len(entries) == 0:
        return [new]
    ahead = [entry[0] < new[0] for entry in entries]
    result = [entries[0] if ahead[0] else new]
    for at in range(1, len(entries)):
        result.append(entries[at] if ahead[at] else new if ahead[at - 1] else entries[at - 1])
    result.append(new if ahead[-1] else entries[-1])
    return result


def pick_level(heads, tails, radius, last, design):
    """Whether a node is left inside the sphere, and the level whose best node is next. Leaves are level 0.

    A level waits while the queue below it is full, so nothing is ever dropped. The lowest level with a node
    never waits, as all below it are empty.
    """
    ranks = []
    for k in range(len(heads)):
        if k == 0:
            rank = design.key(-1)  # a leaf shrinks the sphere
        elif design.search == "depth-first":
            rank = design.key(k)
        elif design.search == "best-first":
            rank = heads[k]
        else:  # sweep down from the last level, and start again at the top
            rank = design.key(len(heads) - k if k < last else 2 * len(heads) - k)
        is_ready = heads[k] < radius and (k == 0 or tails[k - 1] >= radius)
        ranks.append(rank if is_ready else design.far)
    rank, level = least(ranks)
    return rank < design.far, hr.u8(level)
