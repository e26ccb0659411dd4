"""Folds arrays of like tasks, streams or ports into one entry each, so that a large design stays readable."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import TypeVar

_T = TypeVar("_T")
_NUMBER = re.compile(r"(?:[_#]\d+|\[\d+\])+(?=$|[._])")
_LETTERS = 26
_ARRAY = 4  # like things, which are folded before pairs and triples are


def stem(name: str) -> str:
    """The name without the numbers that tell copies apart."""
    return _NUMBER.sub("", name) or name


def fold(things: Iterable[_T], kind: Callable[[_T], Hashable], most: int) -> list[list[_T]]:
    """Groups, in the order of their first members. Nothing is folded while `most` entries hold it all."""
    listed = list(things)
    kinds = [kind(thing) for thing in listed]
    alike: dict[Hashable, list[_T]] = defaultdict(list)
    for thing, key in zip(listed, kinds, strict=True):
        alike[key].append(thing)
    groups = [[thing] for thing in listed]
    for least in (_ARRAY, 2):
        if len(groups) > most:
            groups = [
                alike[key] if len(alike[key]) >= least else [thing]
                for thing, key in zip(listed, kinds, strict=True)
                if len(alike[key]) < least or alike[key][0] is thing
            ]
    return groups


def label(names: Sequence[str]) -> str:
    return names[0] if len(names) == 1 else stem(names[0])


def short(name: str, among: Sequence[str]) -> str:
    """Of a long path, the end that tells it from those that it is `among`."""
    if len(name) <= _LETTERS:
        return name
    parts = name.split(".")
    others = [other.split(".") for other in among if other != name]
    telling = next(
        (n for n in range(1, len(parts)) if all(other[-n:] != parts[-n:] for other in others)), len(parts)
    )
    text = ".".join(parts[-telling:])
    if len(text) > _LETTERS and telling > 2:
        text = f"{parts[-telling]}…{parts[-1]}"
    return text if len(text) <= _LETTERS else f"{text[:15]}…{text[16 - _LETTERS :]}"
