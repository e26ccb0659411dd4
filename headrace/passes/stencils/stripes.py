"""Spreads a mesh over several banks, where a chain would move more of it in a cycle than one bank can.

The array is cut into blocks of words, which the banks take in turn. Each bank has a port, and a buffer
that is indexed like the whole array.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator, Set
from contextlib import contextmanager
from typing import NamedTuple

from headrace.ir import nodes as ir
from headrace.ir.names import mentions
from headrace.ir.types import OffChip
from headrace.ir.walk import statements
from headrace.passes.editing import ports
from headrace.passes.memory.sharing import Sharing
from headrace.passes.options import Options
from headrace.passes.outlining import Outliner
from headrace.passes.stencils.code import Code
from headrace.passes.stencils.legality import other_loads
from headrace.passes.stencils.model import Span
from headrace.passes.stencils.rotation import Rotation

BLOCK_WORDS = 256
"""A power of two. Each block waits for the memory once, while the other stripes move theirs."""

_TOLERANCE = 0.1  # of a bank: a smaller shortfall is not worth a further one


class Stripe(NamedTuple):
    number: ir.Expr
    of: int

    @contextmanager
    def runs(self, code: Code, words: Span) -> Iterator[Span]:
        """The runs of these words that lie in this stripe."""
        if self.of == 1:
            yield words
            return
        first = code.let("first_block", code.words(words.start, BLOCK_WORDS))
        behind = code.let("behind", code.sub(self.number, code.op("rem", first, self.of)))
        own = code.let(
            "own_block", code.add(first, behind, code.select(code.op("lt", behind, 0), self.of, 0))
        )
        last = code.let("last_block", code.words(words.stop, BLOCK_WORDS, round_up=True))
        with code.loop("block", own, last, ir.Hints(flatten=False), step=self.of) as block:
            start = code.mul(block, BLOCK_WORDS)
            yield Span(
                code.let("run_start", code.most(start, words.start)),
                code.let("run_stop", code.least(code.add(start, BLOCK_WORDS), words.stop)),
            )


@contextmanager
def owners(code: Code, words: Span, stripes: int) -> Iterator[ir.Expr]:
    """A loop over the words, which gives the stripe of each."""
    owner = code.assign(code.var("owner"), code.op("rem", code.words(words.start, BLOCK_WORDS), stripes))
    with code.loop("word", *words) as word:
        yield owner
        with code.when(code.op("eq", code.op("and", word, BLOCK_WORDS - 1), BLOCK_WORDS - 1)):
            code.assign(owner, code.select(code.op("eq", owner, stripes - 1), 0, code.add(owner, 1)))


def stripe_counts(
    outliner: Outliner, loop: ir.Loop, rotation: Rotation, on_chip: Set[int], options: Options
) -> dict[ir.Array, int]:
    """The arrays that need several banks, as far as the memory has banks and ports to spare."""
    target, step = options.target, rotation.steps[0]
    if not (options.optimize and target.device.memories):
        return {}
    system, free = target.device.memories[0], _free_arrays(outliner, loop, rotation)
    written = {each.grids[n].array for each in rotation.steps for sweep in each.sweeps for n in sweep.outputs}
    wanted: dict[ir.Array, int] = {}
    for number, grid in enumerate(step.grids):
        if grid.array in free and number not in on_chip:
            word_bits = 8 * step.lanes * grid.array.element.bytes
            directions = rotation.is_read(number) + (grid.array in written)
            banks = directions * word_bits / 8 * target.clock_mhz / 1000 / system.gb_per_s
            wanted[grid.array] = max(math.ceil(banks - _TOLERANCE), -(-word_bits // target.device.port_bits))
    spare = min(system.banks, system.ports) - len(ports(outliner.program.top))
    most = 1 + spare // max(sum(count > 1 for count in wanted.values()), 1)
    return {array: min(count, most) for array, count in wanted.items() if min(count, most) > 1}


def _free_arrays(outliner: Outliner, loop: ir.Loop, rotation: Rotation) -> set[ir.Array]:
    """Those that nothing but one grid's movers uses, since any other access would have to find its bank."""
    function, sharing = outliner.function, Sharing(outliner.program)
    inside = set(statements([loop]))
    taken = {symbol for s in statements(function.body) if s not in inside for symbol in mentions(s)}
    for step in rotation.steps:
        taken.update(load.array for load in (*other_loads(step), *step.constants.values()))
        taken.update(symbol for s in statements(step.rest) for symbol in mentions(s))
    grids = Counter(grid.array for grid in rotation.steps[0].grids)
    return {
        array
        for array, count in grids.items()
        if count == 1
        and array not in taken
        and isinstance(array.memory, OffChip)
        and array.memory.bank is None
        and array.memory.bundle is None
        and sharing.is_sole_user(function, array)
    }
