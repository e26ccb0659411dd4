"""Facts about a body that decide how its code is written."""

from __future__ import annotations

from collections import Counter
from collections.abc import Container, Iterable

from headrace.ir.build import constant_range
from headrace.ir.nodes import Body, If, Loop, Stmt, Var
from headrace.ir.walk import bodies, breaks, expressions, statements, subexpressions, targets, variables

SMALL_LOOP = 1 << 16  # operations; a loop of no more runs to its end without a look at the fuel


def weight(body: Body, skipped: Container[Stmt] = ()) -> int:
    """About how many operations one pass takes, with a loop that minds the fuel counted once."""
    total = 1
    for statement in (each for each in body if each not in skipped):
        inner = sum(weight(part, skipped) for part in bodies(statement))
        if isinstance(statement, Loop):
            inner *= _small_count(statement, inner) or 1
        total += 1 + inner + sum(1 for _ in subexpressions(*expressions(statement)))
    return total


def _small_count(loop: Loop, body_weight: int) -> int | None:
    values = constant_range(loop)
    if values is None:
        return None
    count = max((values.stop - values.start + values.step - (1 if values.step > 0 else -1)) // values.step, 0)
    return count if loop.hints.unroll == "full" or count * body_weight <= SMALL_LOOP else None


def small_count(loop: Loop) -> int | None:
    """The iterations of a loop that is unrolled, or fixed and short."""
    return _small_count(loop, weight(loop.body))


def reads(body: Iterable[Stmt]) -> Counter[Var]:
    return Counter(variable for each in statements(body) for variable in variables(*expressions(each)))


def assigned_in_order(body: Body) -> list[Var]:
    """Ordered, so that the same source always gives the same code."""
    return list(dict.fromkeys(target for statement in statements(body) for target in targets(statement)))


def exposed(body: Body, written: set[Var]) -> set[Var]:
    """The variables that may be read before the body assigns them. Adds those it must assign to `written`."""
    found: set[Var] = set()
    for statement in body:
        found |= variables(*expressions(statement)) - written
        if isinstance(statement, If):
            then, otherwise = set(written), set(written)
            found |= exposed(statement.then, then) | exposed(statement.otherwise, otherwise)
            written |= then & otherwise
        elif isinstance(statement, Loop):
            inside = written | {statement.counter}
            found |= exposed(statement.body, inside)
            if constant_range(statement) and not breaks(statement.body):
                written |= inside
        else:
            written.update(targets(statement))
    return found


def carried(body: Body, all_reads: Counter[Var]) -> list[Var]:
    """The variables whose values outlast an iteration, given the reads of the whole function."""
    inside, early = reads(body), exposed(body, set())
    return [each for each in assigned_in_order(body) if each in early or all_reads[each] > inside[each]]
