"""Decides whether a ragged nest can take its entries by whole words, and says what its tasks need."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from headrace.ir import nodes as ir
from headrace.ir.affine import Affine
from headrace.ir.effects import body_effects
from headrace.ir.liveness import exposed, live_after, live_before
from headrace.ir.types import OffChip
from headrace.ir.walk import assigned, statements, variables
from headrace.passes.outlining import Outliner
from headrace.passes.ragged.rows import Rows
from headrace.passes.ragged.sums import Fold, find_fold
from headrace.passes.rows.code import Code
from headrace.passes.rows.normal_form import access_of, is_steady, stride

MAX_LANES = 64
_LANES_FOR_A_ROW, _MOST_ROWS = 2, 8
_MAX_FOLDS = 4  # each has a scan across the lanes


class Source(NamedTuple):
    """Consecutive elements of an array. The entry at position `p` reads `array[*row, p + offset]`."""

    array: ir.Array
    row: tuple[ir.Expr, ...]
    offset: ir.Expr


@dataclass(frozen=True)
class Nest:
    """An entry's position is its counter plus `shift`, and a word holds `lanes` successive positions."""

    rows: Rows
    lanes: int
    shift: ir.Expr
    sources: dict[ir.Stmt, Source]
    folds: list[Fold]
    results: set[ir.Var]

    @property
    def group(self) -> int:
        """The rows that are taken at once."""
        return min(max(self.lanes // _LANES_FOR_A_ROW, 1), _MOST_ROWS)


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
    for variable in sorted(lasting & assigned(inner.body), key=lambda each: each.name):
        fold = find_fold(inner, variable)
        if not fold or (variable.type.is_float and not reassociate):
            return f"`{variable.name}` is not a sum or a product that may be reordered"
        folds.append(fold)
    if not 0 < len(folds) <= _MAX_FOLDS:
        return f"its entries make {len(folds)} sums or products, and not 1 to {_MAX_FOLDS}"
    found = _sources(rows, code)
    if found is None:
        return "its entries do not lie at one place in arrays that all the rows share"
    if is_steady(code.op("add", inner.start, found[0]), assigned(rows.head)):
        return "no row pointer says where its rows start"
    return Nest(rows, 1 << (asked - 1).bit_length(), *found, folds, results)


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
