"""Lets a compute unit's arrays share ports, where the units would need more than the first memory has.

A port's two directions are independent, and one task may use it for several arrays in turn.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import replace
from itertools import combinations

from headrace.hardware.devices import Device
from headrace.ir import nodes as ir
from headrace.ir.effects import effects
from headrace.ir.graph import buffer_name
from headrace.ir.names import Names
from headrace.ir.types import OffChip, Share
from headrace.ir.walk import expressions, loads, statements

Ports = dict[ir.Array, OffChip]
Path = tuple[ir.Stmt | ir.Task | None, ...]
"""A function's own statement, and then None, or a region in it, a task of that and a path within the task."""
Uses = dict[str, set[tuple[bool, Path]]]
"""For each array: whether it is written, and where."""


def shared(program: ir.Program, ports: Ports, word_bits: Mapping[str, int], device: Device) -> Ports:
    """The kernel's ports, with a bundle for those that share one. `word_bits` has those that move words."""
    excess = len({memory.bundle or array for array, memory in ports.items()})
    excess -= device.memories[0].ports if device.memories else excess
    if excess <= 0 or not any(memory.share for memory in ports.values()):
        return ports
    written = {buffer_name(array) for array in ports if array.name in effects(program, program.top).writes}
    further = _further_ports(ports)
    units: dict[int, list[list[ir.Array]]] = defaultdict(list)
    for array, memory in ports.items():
        is_free = memory == OffChip(same_as=memory.same_as, share=memory.share)
        if is_free and not (array in further and buffer_name(array) in written):
            units[memory.share.unit if memory.share else 0].append([array])
    uses = _uses(program)
    # In rounds, so that the units stay alike.
    while excess > 0 and (joined := sum(_join_two(groups, uses, word_bits) for groups in units.values())):
        excess -= joined
    return _bundled(
        ports, [group for groups in units.values() for group in groups if len(group) > 1], further
    )


def buffer_of(array: ir.Array, memory: OffChip) -> Hashable:
    return buffer_name(array), memory.share


def _further_ports(ports: Ports) -> set[ir.Array]:
    """Those that lead to the buffer of an earlier one."""
    firsts = {buffer_of(array, memory): array for array, memory in reversed(ports.items())}
    return set(ports) - set(firsts.values())


def _join_two(groups: list[list[ir.Array]], uses: Uses, word_bits: Mapping[str, int]) -> bool:
    """Takes the pair whose widths differ least, since a port is as wide as its widest array."""

    def bits(group: list[ir.Array]) -> int:
        return max(word_bits.get(array.name, 0) for array in group)

    def may_join(one: ir.Array, other: ir.Array) -> bool:
        is_alike = (one.name in word_bits) == (other.name in word_bits)  # Vitis mixes no kinds of pointer
        return is_alike and not any(
            first[0] == second[0] and _overlap(first[1], second[1])
            for first in uses[one.name]
            for second in uses[other.name]
        )

    pairs = [(a, b) for a, b in combinations(groups, 2) if all(may_join(x, y) for x in a for y in b)]
    if pairs:
        kept, gone = min(pairs, key=lambda p: (len(p[0]) + len(p[1]), abs(bits(p[0]) - bits(p[1]))))
        kept += gone
        groups.remove(gone)
    return bool(pairs)


def _overlap(first: Path, second: Path) -> bool:
    """Whether the bursts of both may be open at once."""
    parting = next(((a, b) for a, b in zip(first, second, strict=False) if a is not b), (None, None))
    return None in parting or isinstance(parting[0], ir.Task)


def _uses(program: ir.Program) -> Uses:
    found: dict[str, Uses] = {}
    for function in program.functions:
        own: Uses = defaultdict(set)
        for outer in function.body:
            for statement in statements([outer]):
                for name, is_write, path in _direct(program, statement, found):
                    own[name].add((is_write, (outer, *path)))
        found[function.name] = own
    return found[program.top.name]


def _direct(
    program: ir.Program, statement: ir.Stmt, callees: Mapping[str, Uses]
) -> Iterator[tuple[str, bool, Path]]:
    yield from ((load.array.name, False, (None,)) for load in loads(*expressions(statement)))
    if isinstance(statement, ir.Store):
        yield statement.array.name, True, (None,)
    for task in statement.tasks if isinstance(statement, ir.Region) else ():
        for parameter, given in zip(program.by_name[task.function].parameters, task.arguments, strict=True):
            if isinstance(given, ir.Array) and isinstance(given.memory, OffChip):
                for is_write, path in callees[task.function][parameter.name]:
                    yield given.name, is_write, (statement, task, *path)


def _bundled(ports: Ports, groups: list[list[ir.Array]], further: set[ir.Array]) -> Ports:
    """A bundle has one bank. So a further port that joins one gets a copy of its own there."""
    names, result = Names(memory.bundle for memory in ports.values() if memory.bundle), dict(ports)
    units = max(memory.share.units for memory in ports.values() if memory.share)
    copies: Counter[str] = Counter()
    for group in groups:
        bundle = names.fresh(f"gmem{min(map(list(ports).index, group))}")
        for array in group:
            result[array] = replace(ports[array], bundle=bundle)
            if array in further:
                share = Share("copy", units + copies[buffer_name(array)], units)
                result[array] = replace(result[array], share=share)
                copies[buffer_name(array)] += 1
    return result
