"""The sphere decoder: units that each prefetch problems, search many in turns, and store the answers."""

import math
from typing import NamedTuple

import headrace as hr
from headrace import i32, i64, u8
from headrace.kernels.mimo.design import FACTS, GAVE_UP, SURE, TIED, Design
from headrace.kernels.mimo.device.engine import key_of, least, score_children
from headrace.kernels.mimo.device.queues import inserted, pick_level

SMALL = Design()


class Tree(NamedTuple):
    """The open nodes of every slot. A family is those children of one node that have not been taken yet."""

    keys: object  # [slot, level, place]: the sorted queue of families, by their best child
    indices: object  # [slot, level, place]: where each is in the two tables
    heads: object  # [slot, level]: copies of each queue's first key and last
    tails: object
    paths: object  # [slot, level, index]: the symbols of the family's best child
    scores: object  # [slot, level, index]: the keys of its other children


def banked(shape, dtype, storage=None):
    """An array whose last axis is one wide word."""
    return hr.empty(shape, dtype, partition=hr.complete(dim=len(shape) - 1), storage=storage)


def lanes(word):
    return [word[j] for j in range(len(word))]


def store(word, values):
    for j in hr.range(len(word), unroll=True):
        word[j] = values[j]


def queue_of(tree, slot, level):
    keys, indices = lanes(tree.keys[slot, level]), lanes(tree.indices[slot, level])
    return [(keys[at], indices[at]) for at in range(len(keys))]


def enqueue(tree, slot, level, others, index, path, scores, design):
    """Files a family under `index`, and makes it and `others` the level's queue. Gives its end keys."""
    key, child = least(scores)
    store(tree.paths[slot, level, index], [child if j == level else path[j] for j in range(len(path))])
    store(
        tree.scores[slot, level, index], [design.far if m == child else scores[m] for m in range(len(scores))]
    )
    queue = inserted(others, (key, index))
    store(tree.keys[slot, level], [entry[0] for entry in queue])
    store(tree.indices[slot, level], [entry[1] for entry in queue])
    return queue[0][0], queue[-1][0]


def plant(tree, slot, level, root, design):
    """Empties a level's queue, and leaves the root alone in the top one."""
    first = design.key(0) if level == root else design.far
    store(tree.keys[slot, level], [first if at == 0 else design.far for at in range(design.queue)])
    store(tree.indices[slot, level], [u8(at) for at in range(design.queue)])
    store(tree.paths[slot, level, 0], [u8(0)] * design.antennas)
    store(tree.scores[slot, level, 0], [design.far] * design.points)
    for k in hr.range(design.antennas + 1, unroll=True):
        tree.heads[slot, k] = design.key(0) if k == root else design.far
        tree.tails[slot, k] = design.far


def prefetch(rows, out):
    for i in range(len(rows)):
        out.put(rows[i])


def search(source, constellation, found, told, count, n, max_nodes, design):
    """In each round, every slot takes one node of its problem. Between rounds, free slots get new problems."""
    slots, levels, real, key = design.slots, design.antennas + 1, design.real, design.key
    points, costs = banked((design.points,), design.complex), banked((design.points,), design.complex)
    for m in range(design.points):
        points[m] = constellation.get()
        costs[m] = constellation.get()
    rows = banked((slots, levels, levels), design.complex)
    tree = Tree(
        banked((slots, levels, design.queue), key),
        banked((slots, levels, design.queue), u8),
        banked((slots, levels), key),
        banked((slots, levels), key),
        banked((slots, levels, design.queue, design.antennas), u8),
        banked((slots, levels, design.queue, design.points), key, design.storage),
    )
    answer = banked((slots, design.antennas), u8)
    weight, slack, best = hr.empty(slots, real), hr.empty(slots, real), hr.empty(slots, real)
    radius, last, nodes = hr.empty(slots, key), hr.empty(slots, u8), hr.empty(slots, i64)
    problem, first_round, first_turn = hr.empty(slots, i32), hr.empty(slots, i64), hr.empty(slots, i64)
    is_busy, free = hr.empty(slots, hr.bool), hr.empty(slots, i32)
    for slot in range(slots):
        is_busy[slot], free[slot] = False, slot

    loaded, idle, used = i32(0), i32(slots), i32(0)
    rounds, turns, limit = i64(0), i64(0), i64(max_nodes)
    while used > 0 or loaded < count:
        for i in range(min(idle, i32(count) - loaded)):
            slot = free[i]
            for level in hr.range(n + 1, ii=1):
                row = source.get()
                store(rows[slot, level], lanes(row))
                plant(tree, slot, level, n, design)
                # The last row is the problem's heading.
                weight[slot], slack[slot] = row[0].real, row[0].imag
                radius[slot] = key_of(row[1].real, design)
            store(answer[slot], [u8(0)] * design.antennas)
            best[slot], last[slot], nodes[slot], is_busy[slot] = math.inf, 0, 0, True
            problem[slot], first_round[slot], first_turn[slot] = loaded, rounds, turns
            loaded, used = loaded + 1, max(used, slot + 1)

        taking, idle, used, has_failed = used, i32(0), i32(0), False
        rounds, turns = rounds + 1, turns + i64(taking)
        for slot in hr.range(taking, ii=2):
            if not is_busy[slot]:
                continue
            heads, tails, bound = lanes(tree.heads[slot]), lanes(tree.tails[slot]), radius[slot]
            has_node, level = pick_level(heads, tails, bound, last[slot], design)
            visited, nearest, margin = nodes[slot], best[slot], slack[slot]
            if not has_node or (level > 0 and visited >= limit):
                is_sure = bound >= key_of(nearest + margin, design)
                outcome = GAVE_UP if has_node or nearest == math.inf else SURE if is_sure else TIED
                found.put(answer[slot])
                told.put(
                    (
                        i64(problem[slot]),
                        i64(outcome),
                        visited,
                        first_round[slot],
                        rounds,
                        first_turn[slot],
                        turns,
                    )
                )
                is_busy[slot], free[idle] = False, slot
                idle, has_failed = idle + 1, has_failed or has_node
                continue
            used, last[slot] = i32(slot + 1), level

            queue = queue_of(tree, slot, level)
            distance, index = hr.bitcast(queue[0][0], real), queue[0][1]
            path, siblings = lanes(tree.paths[slot, level, index]), lanes(tree.scores[slot, level, index])
            below = level - u8(1) if level > 0 else u8(0)
            lower = queue_of(tree, slot, below)
            head, tail = enqueue(tree, slot, level, queue[1:], index, path, siblings, design)
            lower_head, lower_tail = head, tail
            if level > 0:
                row = lanes(rows[slot, below])
                scores = score_children(row, path, distance, weight[slot], points, costs, design)
                lower_head, lower_tail = enqueue(
                    tree, slot, below, lower[:-1], lower[-1][1], path, scores, design
                )
                nodes[slot] = visited + 1
            else:
                # Rounding may hide a leaf's lead of under `margin`, so the sphere stays that much wider.
                # Once two leaves tie, more ties would tell nothing, and only a clearly better leaf matters.
                is_clear = distance + margin < nearest
                reach = distance + margin if is_clear else min(distance, nearest) - margin
                radius[slot] = min(bound, key_of(reach, design))
                if distance < nearest:
                    best[slot] = distance
                    store(answer[slot], path)
            store(
                tree.heads[slot],
                [head if k == level else lower_head if k == below else heads[k] for k in range(levels)],
            )
            store(
                tree.tails[slot],
                [tail if k == level else lower_tail if k == below else tails[k] for k in range(levels)],
            )
        if has_failed:
            limit = i64(-1)  # the batch is lost, so give up the rest at once


def collect(found, told, symbols, facts):
    for i in range(len(symbols)):
        symbols[i] = found.get()
        store(facts[i], told.get())


def broadcast(constellation, outs):
    for value in constellation:
        for out in outs:
            out.put(value)


@hr.kernel
def sphere_decoder(
    rows: "hr.Ports[design.complex[:, design.row], design.units]",
    constellation: "design.complex[2 * design.points]",
    symbols: "hr.Ports[u8[:, design.antennas], design.units]",
    facts: "hr.Ports[i64[:, FACTS], design.units]",
    n: i32,
    max_nodes: i64,
    *,
    design=SMALL,
):
    """Each unit decodes the problems in its `rows`, of n + 1 rows each, and stores answers as they come."""
    units = range(design.units)
    ahead = [hr.stream(design.complex[design.row], depth=64) for _ in units]
    points = [hr.stream(design.complex) for _ in units]
    found = [hr.stream(u8[design.antennas], depth=32) for _ in units]
    told = [hr.stream(tuple[(i64,) * FACTS], depth=32) for _ in units]
    with hr.dataflow():
        broadcast(constellation, points)
        for u in units:
            prefetch(rows[u], ahead[u])
            search(ahead[u], points[u], found[u], told[u], len(symbols[u]), n, max_nodes, design)
            collect(found[u], told[u], symbols[u], facts[u])
