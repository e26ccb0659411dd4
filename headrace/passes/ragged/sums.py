"""Float sums and products of a row that take a term in every cycle, though the operator is slower."""

from __future__ import annotations

from typing import NamedTuple

from headrace.ir import nodes as ir
from headrace.ir.build import FALSE, TRUE, const
from headrace.ir.types import BOOL
from headrace.ir.walk import expressions, statements, targets, variables
from headrace.passes.code import Code
from headrace.passes.outlining import Outliner, Part

_SPARE = 1.25  # operators, since one that has just had long rows must catch up
_QUEUE = 128
_EXACT = ("min", "max", "and", "or", "xor")  # on integers, in any order


class Fold(NamedTuple):
    """A variable that each entry updates at most once, as `variable = variable (operator) term`."""

    variable: ir.Var
    operator: str  # add, mul, or one of `_EXACT`
    update: ir.Assign
    term: ir.Expr

    @property
    def neutral(self) -> ir.Const:
        """Only -0.0 leaves the sign of every zero alone."""
        scalar = self.variable.type
        values = {"add": -0.0, "mul": 1, "min": scalar.highest, "max": scalar.lowest, "and": -1}
        return const(values.get(self.operator, 0), scalar)


def find_fold(inner: ir.Loop, variable: ir.Var) -> Fold | None:
    users = [s for s in statements(inner.body) if variable in (*targets(s), *variables(*expressions(s)))]
    update = users[0]
    if len(users) > 1 or not isinstance(update, ir.Assign) or not isinstance(value := update.value, ir.Op):
        return None
    repeats = any(isinstance(s, ir.Loop) and update in statements(s.body) for s in statements(inner.body))
    operators = ("add", "sub", "mul", *(_EXACT if variable.type.is_integer else ()))
    if repeats or update.target != variable or value.name not in operators:
        return None
    first, second = value.operands
    if first != variable and value.name != "sub":
        first, second = second, first
    if first != variable or variable in variables(second):
        return None
    if value.name == "sub":
        return Fold(variable, "add", update, ir.Op("neg", (second,), second.type, value.loc))
    return Fold(variable, value.name, update, second)


class Folded(NamedTuple):
    """The code that one fold adds to the other tasks."""

    opening: ir.Body  # before the first entry
    each: ir.Body  # after each entry, or in an empty row's one step
    closing: ir.Body  # after the last entry
    tail_opening: ir.Body
    tail: ir.Body  # gives the variable its value
    parts: tuple[Part, ...] = ()
    streams: tuple[ir.Stream, ...] = ()


def segmented(fold: Fold, term: ir.Var, starts: ir.Expr, stages: int, code: Code) -> Folded:
    """Reorders the terms. `term` becomes the row's total so far, which the tail folds into the variable.

    Level `l` adds the partial result of `2**l` terms ago, so the levels together cover the row's latest
    terms. The total of that many terms ago completes it, and is the only recurrence.
    """
    levels = (stages + 1).bit_length()  # a select stands beside the operator
    position = code.var(f"{fold.variable.name}_position")
    later = code.op("add", position, 1)
    each = [code.assign(position, code.op("select", starts, 0, later))]
    opening = [code.assign(position, 0)]
    for level in range(levels + 1):
        line = code.array(f"{fold.variable.name}_line", term.type, [1 << level], [0])
        earlier, place = code.var(f"{fold.variable.name}_earlier", term.type), code.var("place")
        oldest = code.op("select", code.op("ge", position, 1 << level), code.load(line, 0), fold.neutral)
        moved = code.store(line, [place], code.load(line, code.op("add", place, 1)))
        pushed = code.each(place, (1 << level) - 1, [moved]) if level else ()
        pushed += (code.store(line, [(1 << level) - 1], term),)
        folded = code.assign(term, code.op(fold.operator, earlier, term))
        opening.append(ir.Declare(line, "zeros", code.loc))
        each += (code.assign(earlier, oldest), *((folded, *pushed) if level == levels else (*pushed, folded)))
    result = code.assign(fold.variable, code.op(fold.operator, fold.variable, term))
    return Folded(tuple(opening), tuple(each), (), (), (result,))


def in_turns(
    fold: Fold, term: ir.Var, flags: tuple[ir.Expr, ir.Expr], stages: int, outliner: Outliner, code: Code
) -> Folded:
    """Keeps the bits: rows are dealt in turn to several operators, each of which works through its own.

    `flags` say whether the step starts a row, and whether it ends one.
    """
    variable, (starts, ends) = fold.variable, flags
    count, name, scalar = int((stages + 1) * _SPARE), variable.name, variable.type
    terms = [
        outliner.stream(f"{name}_terms", scalar, scalar, BOOL, BOOL, BOOL, depth=_QUEUE) for _ in range(count)
    ]
    totals = [outliner.stream(f"{name}_totals", scalar, depth=_QUEUE // 4) for _ in range(count)]
    turn = code.var(f"{name}_turn")
    onward = code.assign(turn, code.op("select", code.op("eq", turn, count - 1), 0, code.op("add", turn, 1)))
    dealt = (
        statement
        for number, stream in enumerate(terms)
        for statement in code.when(
            code.op("eq", turn, number), [code.put(stream, variable, term, starts, ends, FALSE)]
        )
    )
    gathered = (
        statement
        for number, stream in enumerate(totals)
        for statement in code.when(code.op("eq", turn, number), [code.get(stream, variable)])
    )
    closing = tuple(code.put(stream, fold.neutral, fold.neutral, FALSE, FALSE, TRUE) for stream in terms)
    parts = tuple(
        Part(f"{name}_{fold.operator}{number}", _operator(fold, source, sink, code), ())
        for number, (source, sink) in enumerate(zip(terms, totals, strict=True))
    )
    first = (code.assign(turn, 0),)
    each = (*dealt, *code.when(ends, [onward]))
    return Folded(first, each, closing, first, (*gathered, onward), parts, (*terms, *totals))


def _operator(fold: Fold, terms: ir.Stream, totals: ir.Stream, code: Code) -> ir.Body:
    total, first, term = (code.var(stem, fold.variable.type) for stem in ("total", "first", "term"))
    starts, ends, is_over = (code.var(stem, BOOL) for stem in ("starts", "ends", "is_over"))
    each = (
        code.get(terms, first, term, starts, ends, is_over),
        code.leave_if(is_over),
        code.assign(total, code.op(fold.operator, code.op("select", starts, first, total), term)),
        *code.when(ends, [code.put(totals, total)]),
    )
    return code.assign(total, fold.neutral), code.loop(code.var("step"), None, each)
