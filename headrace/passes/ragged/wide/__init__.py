"""A ragged nest whose inner loop has `vectorize=v`: a word of entries, and a group of rows, in each cycle.

    row_heads --> row_spans --runs--> load --words--> row_entries --> row_tails
                      '--------------spans-----------------^

`nest` says whether it applies, `groups` writes the heads and the tails, and `scans` the sums.
`fitting`, `copies` and `turns` serve the gathers.
"""

from __future__ import annotations

from headrace.ir import nodes as ir
from headrace.passes.options import Options
from headrace.passes.outlining import Part
from headrace.passes.ragged.wide.code import WideCode
from headrace.passes.ragged.wide.copies import Copies
from headrace.passes.ragged.wide.entries import Entries
from headrace.passes.ragged.wide.fitting import plan_copies
from headrace.passes.ragged.wide.groups import Ends
from headrace.passes.ragged.wide.loaders import Loader, over_runs
from headrace.passes.ragged.wide.nest import Nest
from headrace.passes.ragged.wide.spans import Spans
from headrace.passes.ragged.wide.turns import Turns


def region(nest: Nest, original: ir.Loop, code: WideCode, options: Options) -> ir.Body:
    copies = plan_copies(nest, original, code, options.target.device)
    loaders = {source: Loader(source, nest.lanes, code) for source in dict.fromkeys(nest.sources.values())}
    turns = {
        array: Turns(nest.gathers[array], each, loaders, code)
        for array, each in copies.items()
        if nest.takes_turns(array, each.count)
    }
    entries = Entries(nest, loaders, {a: each for a, each in copies.items() if a not in turns}, turns, code)
    ends, spans = Ends(nest, entries.context, code), Spans(nest, entries.context, code)
    by_runs = [_load(loader, feed, list(copies.values())) for feed, loader in enumerate(loaders.values())]
    by_runs += [each.ranking() for each in turns.values()]
    parts = [
        ends.heads(),
        spans.part(ends.groups, [runs for runs, _ in by_runs]),
        *(part for _, part in by_runs),
        *(each.serving() for each in turns.values()),
        entries.part(spans.stream, options),
        ends.tails(entries.totals),
    ]
    for array, each in copies.items():
        text = f"keeps {each.count} on-chip {'copies' if each.count > 1 else 'copy'} of `{array.name}`"
        how = "in whose banks its lanes take turns" if array in turns else "which its lanes gather from"
        options.remarks.done(nest.rows.inner.loc, "cache", f"{text}, {how}")
    return code.outliner.region(parts, code.streams, replacing=original)


def _load(loader: Loader, feed: int, copies: list[Copies]) -> tuple[ir.Stream, Part]:
    """No entry starts before the copies are full. So a source may follow them, through the same port."""
    name = loader.source.array.name
    early = [statement for each in copies if feed < len(each.loaders) for statement in each.sent(feed)]
    runs, loop = over_runs(name, loader.burst, loader.code)
    return runs, Part(f"load_{name}", (*early, loop), ())
