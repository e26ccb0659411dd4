"""Makes one pipeline of a loop over rows whose inner loop has a run-time length.

    row_heads --runs--> load --> row_entries --> row_tails
         '--------------rows---------^

`rows` and `legality` take the nest apart, `movers` keeps its bursts, `sums` its float sums at full rate, and
`tasks` writes it. `wide` writes one whose inner loop is vectorised.
"""

from __future__ import annotations

from collections.abc import Iterator

from headrace.ir import nodes as ir
from headrace.ir.liveness import exposed
from headrace.ir.ranges import ranges
from headrace.ir.walk import assigned, bodies, expressions, loads, statements
from headrace.passes.options import Options
from headrace.passes.outlining import Outliner, outline, substituted
from headrace.passes.ragged import wide
from headrace.passes.ragged.legality import obstacle, slowdown
from headrace.passes.ragged.movers import Movers
from headrace.passes.ragged.rows import Rows, inner_loop, take_apart
from headrace.passes.ragged.sums import find_fold
from headrace.passes.ragged.tasks import Tasks
from headrace.passes.ragged.wide.code import WideCode
from headrace.passes.ragged.wide.nest import examine
from headrace.passes.renaming import by_name
from headrace.passes.unrolling import most_trips

NAME = "ragged"
_FEWEST_ROWS = 8
_MAX_FOLDS = 4  # each costs about ten operators


def run(program: ir.Program, options: Options) -> ir.Program:
    def change(outliner: Outliner) -> ir.Body:
        body = outliner.function.body
        return substituted(body, dict(_changes(body, outliner, options)))

    return outline(program, change) if options.optimize else program


def _changes(body: ir.Body, outliner: Outliner, options: Options) -> Iterator[tuple[ir.Stmt, ir.Body]]:
    for statement in body:
        if isinstance(statement, ir.Loop) and (entries := inner_loop(statement)):
            if entries in outliner.real and (new := _joined(statement, outliner, options)) is not None:
                yield statement, new
        else:
            for inner in bodies(statement):
                yield from _changes(inner, outliner, options)


def _joined(loop: ir.Loop, outliner: Outliner, options: Options) -> ir.Body | None:
    if (most_trips(loop, ranges(outliner.program, outliner.function)) or 0) < _FEWEST_ROWS:
        return None
    code = WideCode(outliner, loop.loc)
    rows = take_apart(loop, code)
    if rows.inner.hints.vectorize > 1:
        return None if rows.is_uniform else _by_words(loop, rows, code, options)
    if rows.is_uniform and not _would_drain(loop):
        return None
    movers = Movers(outliner, rows, code)
    floats = exposed(rows.inner) & assigned(rows.inner.body) & assigned(rows.head)
    candidates = by_name(v for v in floats if v.type.is_float)
    folds = [fold for variable in candidates if (fold := find_fold(rows.inner, variable))]
    why = obstacle(outliner, loop, rows) or movers.obstacle() or slowdown(outliner, loop, movers.arrays)
    if why:
        if not rows.is_uniform:
            options.remarks.not_done(loop.loc, NAME, why)
        return None
    folds = folds if len(folds) <= _MAX_FOLDS else []
    how = (
        "is a segmented reduction"
        if options.reassociate
        else "keeps its bits, as rows take turns on several operators"
    )
    parts = ["the rows share one pipeline", *(f"`{fold.variable.name}` {how}" for fold in folds)]
    options.remarks.done(loop.loc, NAME, "; ".join(parts))
    return Tasks(outliner, loop, rows, movers, folds, options).region()


def _by_words(loop: ir.Loop, rows: Rows, code: WideCode, options: Options) -> ir.Body | None:
    outliner = code.outliner
    nest = obstacle(outliner, loop, rows) or examine(outliner, loop, rows, code, options.reassociate)
    if isinstance(nest, str):
        options.remarks.not_done(loop.loc, NAME, nest)
        return None
    text = f"the rows share one pipeline, which takes up to {nest.lanes} entries of {nest.group} at once"
    options.remarks.done(loop.loc, NAME, text)
    return wide.region(nest, loop, code, options)


def _would_drain(outer: ir.Loop) -> bool:
    """Whether there is work beside the inner loop. A perfect nest is one pipeline as it is."""
    inner = inner_loop(outer)
    assert inner
    beside = (statement for statement in outer.body if statement is not inner)
    return any(
        isinstance(s, ir.Store | ir.Put | ir.Get) or loads(*expressions(s)) for s in statements(beside)
    )
