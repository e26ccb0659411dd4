"""Decides whether a ragged nest can take its entries by whole words, and says what its tasks need."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Set
from dataclasses import dataclass
from typing import NamedTuple

from headrace.ir import nodes as ir
from headrace.ir.affine import Affine
from headrace.ir.effects import body_effects
from headrace.ir.liveness import exposed, live_after, live_before
from headrace.ir.types import OffChip
from headrace.ir.walk import assigned, statements, subexpressions, substitute, targets, variables
from headrace.passes.code import Code
from headrace.passes.faults import is_steady
from headrace.passes.indices import stride
from headrace.passes.outlining import Outliner
from headrace.passes.ragged.rows import Rows
from headrace.passes.ragged.sums import Fold, find_fold
from headrace.passes.renaming import by_name
from headrace.passes.rows.normal_form import access_of
from headrace.passes.widths import power_above

MAX_LANES = 64
_LANES_FOR_A_ROW, _MOST_ROWS = 2, 8
_MAX_NODES = 32  # of an index
_MAX_FOLDS = 4  # each has a scan across the lanes


class Source(NamedTuple):
    """Consecutive elements of an array. The entry at position `p` reads `array[*row, p + offset]`."""

    array: ir.Array
    row: tuple[ir.Expr, ...]
    offset: ir.Expr


class Gather(NamedTuple):
    subscript: ir.Expr
    inputs: dict[ir.Var, Source]  # all that it reads, but for what the nest leaves alone


@dataclass(frozen=True)
class Nest:
    """An entry's position is its counter plus `shift`, and a word holds `lanes` successive positions."""

    rows: Rows
    lanes: int
    shift: ir.Expr
    sources: dict[ir.Stmt, Source]
    gathers: dict[ir.Array, Gather]
    folds: list[Fold]
    results: Set[ir.Var]

    @property
    def group(self) -> int:
        """The rows that are taken at once."""
        return min(max(self.lanes // _LANES_FOR_A_ROW, 1), _MOST_ROWS)

    def takes_turns(self, array: ir.Array, copies: int) -> bool:
        return 2 * copies < self.lanes and array in self.gathers


def examine(outliner: Outliner, original: ir.Loop, rows: Rows, code: Code, reassociate: bool) -> Nest | str:
    """The nest, or why its entries must be vectorised row by row."""
    inner, asked = rows.inner, rows.inner.hints.vectorize
    done = body_effects(outliner.program, inner.body)
    if name := next(iter((*done.writes, *done.gets, *done.puts)), None):
        return f"its entries change `{name}`"
    if asked > MAX_LANES or inner.step != 1:
        return f"its entries do not count up by one, in at most {MAX_LANES} lanes"
    results = live_after(outliner.function)[original] & assigned(rows.outer.body)
    lasting = exposed(inner) | live_before(rows.tail, results | exposed(rows.outer))
    folds = []
    for variable in by_name(lasting & assigned(inner.body)):
        fold = find_fold(inner, variable)
        if not fold or (variable.type.is_float and not reassociate):
            return f"`{variable.name}` is not a reduction that may be reordered"
        folds.append(fold)
    if not 0 < len(folds) <= _MAX_FOLDS:
        return f"its entries make {len(folds)} reductions, and not 1 to {_MAX_FOLDS}"
    found = _sources(rows, code)
    if found is None:
        return "its entries do not lie at one place in arrays that all the rows share"
    if is_steady(code.op("add", inner.start, found[0]), assigned(rows.head)):
        return "no row pointer says where its rows start"
    return Nest(rows, power_above(asked), *found, _gathers(rows, found[1]), folds, results)


def _sources(rows: Rows, code: Code) -> tuple[ir.Expr, dict[ir.Stmt, Source]] | None:
    """The part of their indices that the row decides, which must be the same for all, and the sources."""
    counter, of_entries = rows.inner.counter, assigned(rows.inner.body) - {rows.inner.counter}
    of_rows = assigned([rows.outer])
    shifts, sources = set(), {}
    for statement in statements(rows.inner.body):
        access = access_of(statement)
        if not (access and isinstance(access.array.memory, OffChip)):
            continue
        if stride(access.indices, counter) != 1 or not all(is_steady(i, of_entries) for i in access.indices):
            continue
        *row, last = access.indices
        if variables(*row) & of_rows:
            return None
        form = Affine.of(last).without(counter)
        shift = Affine({atom: factor for atom, factor in form.terms.items() if variables(atom) & of_rows})
        shifts.add(shift.expr(code.loc))
        sources[statement] = Source(access.array, tuple(row), (form - shift).expr(code.loc))
    return (shifts.pop(), sources) if len(shifts) == 1 else None


def _gathers(rows: Rows, sources: dict[ir.Stmt, Source]) -> dict[ir.Array, Gather]:
    """The arrays that are read at one place, whose index a task can work out from the sources' words."""
    body = rows.inner.body
    counts = Counter(target for statement in statements(body) for target in targets(statement))
    inputs = {s.target: sources[s] for s in sources if isinstance(s, ir.Assign) and counts[s.target] == 1}
    changing = assigned([rows.outer]) - set(inputs)
    known: dict[ir.Var, ir.Expr] = {}
    found: dict[ir.Array, list[ir.Expr]] = defaultdict(list)
    for statement in statements(body):
        if not isinstance(statement, ir.Assign) or statement in sources:
            continue
        value = substitute(statement.value, known)
        if isinstance(value, ir.Load):
            found[value.array] += value.indices
        elif counts[statement.target] == 1 and len(list(subexpressions(value))) <= _MAX_NODES:
            known[statement.target] = value
    return {
        array: Gather(
            index, {variable: inputs[variable] for variable in inputs if variable in variables(index)}
        )
        for array, (index, *others) in found.items()
        if not others and is_steady(index, changing)
    }
