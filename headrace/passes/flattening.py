"""Whether a pipelined loop merges with the loop round it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

from headrace.hardware.addresses import is_registers
from headrace.ir import nodes as ir
from headrace.ir.build import constant_range
from headrace.ir.dependence import carried_by_arrays
from headrace.ir.types import OffChip
from headrace.ir.walk import assigned, breaks, expressions, loads, statements, targets, variables
from headrace.passes.indices import differ_by_constants
from headrace.passes.unrolling import exact_trips


def can_merge(parent: ir.Loop, nest: Sequence[ir.Loop], real: set[ir.Stmt]) -> bool:
    """`nest` is merged already, and its first loop stands in `parent`. `real` is what becomes hardware."""
    loops = (parent, *nest)
    if any(loop.stop is None or breaks(loop.body) for loop in loops):
        return False
    bounds = variables(*(bound for loop in nest for bound in expressions(loop)))
    if not bounds.isdisjoint(assigned([parent])):
        return False
    position = parent.body.index(nest[0])
    if any(statement in real for statement in parent.body[position + 1 :]):
        return False
    return _only_name_values([s for s in parent.body[:position] if s in real], nest[0])


def _only_name_values(before: Sequence[ir.Stmt], inner: ir.Loop) -> bool:
    """Whether the statements could as well run in each iteration of `inner`, as a row's offset can."""
    changing = assigned([*before, inner])
    changed_inside = assigned([inner])
    for statement in before:
        if not isinstance(statement, ir.Assign) or statement.target.type.is_float:
            return False
        if loads(statement.value) or variables(statement.value) & changing:
            return False
        if statement.target in changed_inside:
            return False
        changing.discard(statement.target)
    return True


def _holds_anyway(loop: ir.Loop, name: str, distance: int | None) -> bool:
    """Where the counter is an index of every access, an element comes round only after a whole row."""
    trips = constant_range(loop)
    if distance is None or trips is None or distance > len(trips):
        return False
    inner = list(statements(loop.body))
    accesses: list[ir.Load | ir.Store] = [load for s in inner for load in loads(*expressions(s))]
    accesses += (s for s in inner if isinstance(s, ir.Store))
    columns = zip(*(access.indices for access in accesses if access.array.name == name), strict=True)
    return any(set(indices) == {loop.counter} for indices in columns)


def keeps_promises(program: ir.Program, function: ir.Function, parent: ir.Loop, innermost: ir.Loop) -> bool:
    """Whether what the pipelined loop promises of one row also holds from one row to the next."""
    promised = {
        name for name, distance in innermost.hints.distances if not _holds_anyway(innermost, name, distance)
    }
    return not promised or all(
        each.name not in promised for each in carried_by_arrays(program, function, parent)
    )


def merging_hurts(
    program: ir.Program, function: ir.Function, parent: ir.Loop, nest: Sequence[ir.Loop]
) -> bool:
    """Whether one pipeline would be slower than one for each iteration of `parent`.

    An off-chip element that the inner loop keeps in a register would be fetched every time. And where
    `parent` comes back to the elements that it wrote, only a constant trip count says how much later.
    """
    innermost = nest[-1]
    changing, from_parent = assigned([innermost]), _derived(parent)
    read: dict[ir.Array, set[tuple[ir.Expr, ...]]] = defaultdict(set)
    written: dict[ir.Array, set[tuple[ir.Expr, ...]]] = defaultdict(set)
    for statement in statements(innermost.body):
        for load in loads(*expressions(statement)):
            read[load.array].add(load.indices)
        if isinstance(statement, ir.Store):
            written[statement.array].add(statement.indices)
    for array in read.keys() | written.keys():
        places = read.get(array, set()) | written.get(array, set())
        is_off_chip = isinstance(array.memory, OffChip)
        if is_off_chip and any(changing.isdisjoint(variables(*indices)) for indices in places):
            return True
        if array in read and array in written and not is_registers(array):
            comes_back = len(places) > 1 or from_parent.isdisjoint(variables(*next(iter(places))))
            if is_off_chip and _only_reads_ahead(program, function, (parent, *nest), array, places):
                continue
            if comes_back and (is_off_chip or any(exact_trips(loop) is None for loop in nest)):
                return True
    return False


def _only_reads_ahead(
    program: ir.Program,
    function: ir.Function,
    loops: Sequence[ir.Loop],
    array: ir.Array,
    places: set[tuple[ir.Expr, ...]],
) -> bool:
    """Whether no load needs an earlier store, plainly enough for the scheduler."""
    if len(places) < 2 or not differ_by_constants(*places):
        return False
    carried = (each for loop in loops for each in carried_by_arrays(program, function, loop, trusts=False))
    return all((each.name, each.kind) != (array.name, "flow") for each in carried)


def _derived(loop: ir.Loop) -> set[ir.Var]:
    """The loop's counter, and the variables computed from it."""
    found = {loop.counter}
    for statement in statements(loop.body):
        if isinstance(statement, ir.Assign) and not found.isdisjoint(variables(statement.value)):
            found.update(targets(statement))
    return found
