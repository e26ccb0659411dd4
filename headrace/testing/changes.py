"""Says what changed between a baseline and a slower run."""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Iterator
from operator import itemgetter
from typing import Any

from headrace.api.run import Run
from headrace.testing.budgets import ii_text, listed
from headrace.testing.records import Record

# Edits move lines and rewrite them, and passes rename functions, so loops are paired by the best of these.
_LIKENESSES = (
    ("function", "source"),
    ("file", "source"),
    ("function", "line"),
    ("file", "line"),
    ("function",),
)
_STALLS = ("starved", "blocked", "on_memory")


def explained(old: Record, new: Record, run: Run) -> str:
    """`new` is the record of `run`."""
    sections = {
        "Loops:": list(_loops(old, new, run)),
        "Tasks:": _tasks(old["tasks"], new["tasks"]),
        "Streams:": _streams(old["streams"], new["streams"]),
    }
    target = [f"The target was {old['target']}, and is {new['target']}."] * (old["target"] != new["target"])
    parts = [listed(heading, lines) for heading, lines in sections.items() if lines]
    return "\n".join((*target, *parts, str(run.bottleneck)))


def _loops(old: Record, new: Record, run: Run) -> Iterator[str]:
    earlier, lesser = _paired(old["loops"], new["loops"]), []
    for at, loop in enumerate(run.report.loops):
        place, before = f"{loop.file}:{loop.line} in {loop.function}", earlier.get(at)
        cause = f" {loop.limit}" * (loop.ii != 1)
        if before is None:
            lesser.append(f"{place} is new, with {ii_text(loop.ii)}.{cause}")
        elif before["ii"] != loop.ii:
            yield f"{place}: {ii_text(before['ii'])} -> {ii_text(loop.ii)}.{cause}"
        elif before["source"] != (source := new["loops"][at]["source"]):
            lesser.append(f"{place}: `{before['source']}` -> `{source}`")
        elif before["depth"] and loop.depth and loop.depth > before["depth"]:
            lesser.append(f"{place}: an iteration takes {before['depth']:,} -> {loop.depth:,} cycles")
    yield from lesser


def _paired(old: list[Record], new: list[Record]) -> dict[int, Record]:
    """The old loop of each new one that has any."""
    pairs: dict[int, Record] = {}
    for fields in _LIKENESSES:
        likeness, taken = itemgetter(*fields), set(map(id, pairs.values()))
        waiting: dict[Any, deque[Record]] = defaultdict(deque)
        for loop in old:
            if id(loop) not in taken:
                waiting[likeness(loop)].append(loop)
        for at, loop in enumerate(new):
            if at not in pairs and waiting[likeness(loop)]:
                pairs[at] = waiting[likeness(loop)].popleft()
    return pairs


def _tasks(old: dict[str, Record], new: dict[str, Record]) -> list[str]:
    """The one whose own time grew most comes first, since the others may only be waiting for it."""

    def growth(name: str) -> tuple[int, int]:
        more = {field: count - old[name][field] for field, count in new[name].items()}
        return more["busy"] + more["on_memory"], more["starved"] + more["blocked"]

    lines = []
    for name in sorted((name for name in new if name in old), key=growth, reverse=True):
        if grown := [field for field in ("busy", *_STALLS) if new[name][field] > old[name][field]]:
            lines.append(f"{name}: {_figures(old[name], new[name], grown)} cycles")
    return lines + _added_and_gone(old, new)


def _streams(old: dict[str, Record], new: dict[str, Record]) -> list[str]:
    shallower: list[str] = []
    others: list[str] = []
    for name, use in new.items():
        before = old.get(name, use)
        changed = [field for field in ("depth", "tokens") if use[field] != before[field]]
        notes = [_figures(before, use, changed)] if changed else []
        if use["peak"] >= use["depth"] and (changed or before["peak"] < before["depth"]):
            notes.append(f"it fills, and held at most {before['peak']:,} of {before['depth']:,} before")
        if notes:
            (shallower if use["depth"] < before["depth"] else others).append(f"{name}: {'; '.join(notes)}")
    return shallower + others + _added_and_gone(old, new)


def _figures(old: Record, new: Record, fields: list[str]) -> str:
    return ", ".join(f"{field.replace('_', ' ')} {old[field]:,} -> {new[field]:,}" for field in fields)


def _added_and_gone(old: dict[str, Record], new: dict[str, Record]) -> list[str]:
    added = [f"{name} is new" for name in new if name not in old]
    return added + [f"{name} is gone" for name in old if name not in new]
