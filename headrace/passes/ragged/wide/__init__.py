"""A ragged nest whose inner loop has `vectorize=v`: a word of entries, and a group of rows, in each cycle.

    row_heads --> row_spans --runs--> load --words--> row_entries --> row_tails
                      '--------------spans-----------------^

`nest` says whether it applies, `groups` writes the heads and the tails, `copies` serves the gathers,
and `scans` the sums.
"""

from __future__ import annotations

from headrace.ir import nodes as ir
from headrace.passes.options import Options
from headrace.passes.outlining import Part
from headrace.passes.ragged.wide.code import WideCode
from headrace.passes.ragged.wide.copies import plan_copies
from headrace.passes.ragged.wide.entries import Entries
from headrace.passes.ragged.wide.groups import Ends
from headrace.passes.ragged.wide.loaders import Loader
from headrace.passes.ragged.wide.nest import Nest
from headrace.passes.ragged.wide.spans import Spans


def region(nest: Nest, original: ir.Loop, code: WideCode, options: Options) -> ir.Body:
    copies = plan_copies(nest, original, code, options)
    loaders = {source: Loader(source, nest.lanes, code) for source in dict.fromkeys(nest.sources.values())}
    entries = Entries(nest, loaders, copies, code)
    ends, spans = Ends(nest, entries.context, code), Spans(nest, entries.context, code)
    runs, loads = [], []
    for feed, (source, loader) in enumerate(loaders.items()):
        # No entry starts before the copies are full. So a source may follow them, through the same port.
        early = [s for each in copies.values() if feed < len(each.loaders) for s in each.sent(feed)]
        stream, body = loader.by_runs()
        loads.append(Part(f"load_{source.array.name}", (*early, *body), ()))
        runs.append(stream)
    parts = [
        ends.heads(),
        spans.part(ends.groups, runs),
        *loads,
        entries.part(spans.stream, options),
        ends.tails(entries.totals),
    ]
    for array, each in copies.items():
        text = f"keeps {each.count} on-chip {'copies' if each.count > 1 else 'copy'} of `{array.name}`"
        options.remarks.done(nest.rows.inner.loc, "cache", f"{text}, which its lanes gather from")
    return code.outliner.region(parts, code.streams, replacing=original)
