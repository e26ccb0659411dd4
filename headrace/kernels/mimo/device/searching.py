"""The search: a task whose slots each hold a problem, and take turns in one pipeline."""

import math
from typing import NamedTuple

import headrace as hr
from headrace import i32, i64, u8
from headrace.kernels.device import word_memory
from headrace.kernels.mimo.design import GAVE_UP, SURE, TIED
from headrace.kernels.mimo.device.engine import key_of, score_children
from headrace.kernels.mimo.device.families import (
    clear,
    enqueue,
    lanes,
    new_families,
    queue_of,
    replaced,
    store,
)
from headrace.kernels.mimo.device.queues import pick_level


class Slots(NamedTuple):
    """Each array has a row for each slot."""

    rows: object  # the problem, as `score_children` takes it
    weight: object
    slack: object  # the lead that rounding may hide
    radius: object  # a key. No leaf but the best that is nearer than this has been passed over
    best: object  # the distance of the best leaf so far
    answer: object  # and its symbols
    last: object  # the level of the last turn
    nodes: object
    start: object  # the problem's number, and the unit's rounds and turns when it was loaded


class Facts(NamedTuple):
    number: i64
    outcome: i64
    nodes: i64
    first_round: i64
    last_round: i64
    first_turn: i64
    last_turn: i64


def new_slots(design):
    count, levels = design.slots, design.antennas + 1
    return Slots(
        rows=word_memory((count, levels), design.complex, levels),
        weight=hr.empty(count, design.real),
        slack=hr.empty(count, design.real),
        radius=hr.empty(count, design.key),
        best=hr.empty(count, design.real),
        answer=word_memory((count,), u8, design.antennas),
        last=hr.empty(count, u8),
        nodes=hr.empty(count, i64),
        start=word_memory((count,), i64, 3),
    )


def load(source, slots, families, slot, n, design):
    """Takes a problem's n rows, and then its heading."""
    for level in hr.range(n + 1, ii=1):
        row = source.get()
        store(slots.rows[slot, level], lanes(row))
        clear(families, slot, level, n, design)
        slots.weight[slot], slots.slack[slot] = row[0].real, row[0].imag
        slots.radius[slot] = key_of(row[1].real, design)
    store(slots.answer[slot], [u8(0)] * design.antennas)
    slots.best[slot], slots.last[slot], slots.nodes[slot] = math.inf, 0, 0


def reach_leaf(slots, slot, path, distance, design):
    """The sphere stays wider than the best leaf by the slack, so that a rival within rounding is seen.

    Once two leaves tie, more ties would tell nothing, and only a clearly better leaf matters.
    """
    best, slack = slots.best[slot], slots.slack[slot]
    reach = distance + slack if distance + slack < best else min(distance, best) - slack
    slots.radius[slot] = min(slots.radius[slot], key_of(reach, design))
    if distance < best:
        slots.best[slot] = distance
        store(slots.answer[slot], path)


def take_node(slots, families, slot, level, heads, tails, points, costs, design):
    """Takes a level's best node, puts its siblings back, and queues its children on the level below."""
    below = level - u8(1) if level > 0 else u8(0)
    queue, lower = queue_of(families, slot, level), queue_of(families, slot, below)
    distance, index = hr.bitcast(queue[0][0], design.real), queue[0][1]
    path, siblings = lanes(families.paths[slot, level, index]), lanes(families.scores[slot, level, index])
    ends = lower_ends = enqueue(families, slot, level, queue[1:], index, path, siblings, design)
    if level > 0:
        row = lanes(slots.rows[slot, below])
        scores = score_children(row, path, distance, slots.weight[slot], points, costs, design)
        lower_ends = enqueue(families, slot, below, lower[:-1], lower[-1][1], path, scores, design)
        slots.nodes[slot] += 1
    else:
        reach_leaf(slots, slot, path, distance, design)
    store(families.heads[slot], replaced(replaced(heads, level, ends[0]), below, lower_ends[0]))
    store(families.tails[slot], replaced(replaced(tails, level, ends[1]), below, lower_ends[1]))
    slots.last[slot] = level


def facts_of(slots, slot, has_node, rounds, turns, design):
    best, (number, first_round, first_turn) = slots.best[slot], lanes(slots.start[slot])
    is_sure = slots.radius[slot] >= key_of(best + slots.slack[slot], design)
    outcome = GAVE_UP if has_node or best == math.inf else SURE if is_sure else TIED
    return Facts(number, i64(outcome), slots.nodes[slot], first_round, rounds, first_turn, turns)


def search(source, constellation, found, told, count, n, max_nodes, design):
    """In each round, every slot takes one node. Between rounds, free slots get new problems."""
    points = word_memory((), design.complex, design.points)
    costs = word_memory((), design.complex, design.points)
    for m in range(design.points):
        points[m] = constellation.get()
        costs[m] = constellation.get()
    slots, families = new_slots(design), new_families(design)
    is_busy, free = hr.empty(design.slots, hr.bool), hr.empty(design.slots, i32)
    for slot in range(design.slots):
        is_busy[slot], free[slot] = False, slot

    loaded, idle, used = i32(0), i32(design.slots), i32(0)  # no slot from `used` on is busy
    rounds, turns, limit = i64(0), i64(0), i64(max_nodes)
    while used > 0 or loaded < count:
        for i in range(min(idle, i32(count) - loaded)):
            slot = free[i]
            load(source, slots, families, slot, n, design)
            store(slots.start[slot], [i64(loaded), rounds, turns])
            is_busy[slot], loaded, used = True, loaded + 1, max(used, slot + 1)

        taking, idle, used, has_failed = used, i32(0), i32(0), False
        rounds, turns = rounds + 1, turns + i64(taking)
        for slot in hr.range(taking, ii=2):  # a turn reads two queues and writes both
            if not is_busy[slot]:
                continue
            heads, tails = lanes(families.heads[slot]), lanes(families.tails[slot])
            has_node, level = pick_level(heads, tails, slots.radius[slot], slots.last[slot], design)
            if has_node and (level == 0 or slots.nodes[slot] < limit):
                take_node(slots, families, slot, level, heads, tails, points, costs, design)
                used = i32(slot + 1)
            else:
                found.put(slots.answer[slot])
                told.put(facts_of(slots, slot, has_node, rounds, turns, design))
                is_busy[slot], free[idle] = False, slot
                idle, has_failed = idle + 1, has_failed or has_node
        if has_failed:
            limit = i64(0)  # the batch is lost, so give up the rest at once
