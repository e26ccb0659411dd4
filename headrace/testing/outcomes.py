"""Calls that leave the caller's arguments alone."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.array_utils import byte_bounds

_ALIGNMENT = 64


class Outcome(NamedTuple):
    """What a call returned, and what it left in its arguments."""

    value: Any
    arguments: tuple[Any, ...]


def outcome(call: Callable[..., Any], arguments: Sequence[Any]) -> Outcome:
    own = copies(arguments)
    return Outcome(call(*own), own)


def copies(arguments: Sequence[Any]) -> tuple[Any, ...]:
    """Arrays keep their strides, flags and overlaps, so a kernel refuses a copy as it would the original."""
    arrays = {id(each): each for each in _leaves(arguments) if _has_memory(each)}
    twins = {
        id(array): twin for group in _overlapping(list(arrays.values())) for array, twin in _twins(group)
    }
    return tuple(
        map_leaves(argument, lambda each: twins[id(each)] if id(each) in twins else copy.deepcopy(each))
        for argument in arguments
    )


def map_leaves(value: Any, change: Callable[[Any], Any]) -> Any:
    """Through lists, tuples and records."""
    if not isinstance(value, list | tuple):
        return change(value)
    items = [map_leaves(item, change) for item in value]
    return getattr(type(value), "_make", type(value))(items)


def _leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, list | tuple):
        for item in value:
            yield from _leaves(item)
    else:
        yield value


def _has_memory(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.size > 0 and not value.dtype.hasobject


def _overlapping(arrays: list[Any]) -> list[list[Any]]:
    groups: list[list[Any]] = []
    end = 0
    for array in sorted(arrays, key=byte_bounds):
        low, high = byte_bounds(array)
        if low >= end:
            groups.append([])
        groups[-1].append(array)
        end = max(end, high)
    return groups


def _twins(group: list[Any]) -> Iterator[tuple[Any, Any]]:
    """Each array with its copy, all in one new piece of memory."""
    start = byte_bounds(group[0])[0] // _ALIGNMENT * _ALIGNMENT
    memory = np.zeros(max(byte_bounds(array)[1] for array in group) - start, np.uint8)
    for array in group:
        twin = np.ndarray(array.shape, array.dtype, memory, array.ctypes.data - start, array.strides)
        twin[...] = np.asarray(array)
        twin = array.number_type.view(twin) if hasattr(array, "number_type") else twin
        twin.flags.writeable = array.flags.writeable
        yield array, twin
