"""Whether the heads of later rows may run before the entries of earlier ones, and those before the tails."""

from __future__ import annotations

from collections import Counter
from collections.abc import Set

from headrace.hardware.addresses import is_registers
from headrace.ir import nodes as ir
from headrace.ir.dependence import carried
from headrace.ir.effects import body_effects
from headrace.ir.liveness import live_after, live_before
from headrace.ir.types import OffChip
from headrace.ir.walk import assigned
from headrace.passes.outlining import Outliner
from headrace.passes.ragged.rows import Rows, inner_loop
from headrace.passes.renaming import by_name
from headrace.passes.rows.normal_form import used
from headrace.passes.rows.streams import order_obstacle


def obstacle(outliner: Outliner, original: ir.Loop, rows: Rows) -> str | None:
    return (
        outliner.obstacle(original)
        or _shared_storage(outliner, original, rows)
        or _shared_variable(outliner.function, original, rows)
        or order_obstacle(outliner.program, outliner.function, original)
    )


def slowdown(outliner: Outliner, original: ir.Loop, moved: Set[str]) -> str | None:
    """In one pipeline, an element that the next row updates again would hold up every entry."""
    inner = inner_loop(original)
    assert inner
    done = body_effects(outliner.program, inner.body)
    within_rows = {each.name for each in carried(outliner.program, outliner.function, inner)}
    for array in used(inner.body):
        is_updated = array.name in done.reads and array.name in done.writes
        is_quick = array.name not in moved and (array.name not in within_rows or inner.hints.distances)
        if isinstance(array, ir.Array) and is_updated and is_quick and not is_registers(array):
            return f"a row may update an element of `{array.name}` just after the row before it"
    return None


def _shared_storage(outliner: Outliner, original: ir.Loop, rows: Rows) -> str | None:
    """Only a row's own off-chip elements may be read by one part and then written by a later one."""
    arrays = {symbol.name: symbol for symbol in used(rows.outer.body) if isinstance(symbol, ir.Array)}
    if shared := next((name for name, array in arrays.items() if outliner.shares_bundle(array)), None):
        return f"`{shared}` shares its port with another array"
    done = [body_effects(outliner.program, part) for part in rows.parts]
    across = {each.name: each for each in carried(outliner.program, outliner.function, original)}
    for number, part in enumerate(done):
        for name in (*part.writes, *part.gets, *part.puts):
            is_off_chip = name in arrays and isinstance(arrays[name].memory, OffChip)
            if is_off_chip and name in across and any(name in each.reads for each in done):
                return str(across[name])
            later, earlier = done[number + 1 :], done[:number]
            if any(each.uses(name) for each in (later if is_off_chip else later + earlier)):
                return f"`{name}` is used both in the inner loop and round it, or on both sides of it"
    return None


def _shared_variable(function: ir.Function, original: ir.Loop, rows: Rows) -> str | None:
    """A variable that outlives its row belongs to one part, and no earlier part reads it."""
    body = (*rows.head, rows.inner, *rows.tail)
    written = [assigned(part) for part in rows.parts]
    writers = Counter(variable for part in written for variable in part)
    reads = [live_before(part) for part in (rows.head, (rows.inner,), rows.tail)]
    for variable in by_name(live_before(body, live_after(function)[original])):
        first = next((number for number, part in enumerate(written) if variable in part), 0)
        if writers[variable] > 1 or any(variable in part for part in reads[:first]):
            return f"a row needs the `{variable.name}` that the row before it leaves"
    return None
