"""A dataflow region under CPython: it notes the calls of its block, and runs them when the block ends."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache, partial
from types import FunctionType
from typing import Any

import numpy as np

from headrace.errors import CompileError
from headrace.frontend.fifo import Stream, check_drained
from headrace.frontend.rewrite import SUPPORT
from headrace.frontend.scopes import closure_names
from headrace.frontend.syntax import syntax_of
from headrace.frontend.threads import Task, run_tasks
from headrace.frontend.trees import FunctionNode
from headrace.frontend.types import make_tuple


@dataclass
class Result:
    """What a task will return, or an item of it."""

    region: OpenRegion
    task: int
    item: int | None = None


@dataclass
class OpenRegion:
    arguments: set[int]  # the memory of the kernel's own, which is never a ping-pong buffer
    tasks: list[Task] = field(default_factory=list)
    streams: dict[Stream, None] = field(default_factory=dict)  # the ones that it owns
    writers: dict[int, int] = field(default_factory=dict)  # the first task that may write each local array
    stores: list[tuple[Any, Any, Any]] = field(default_factory=list)
    results: list[Any] | None = None

    def add(self, function: FunctionType, call: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Result:
        at, code = len(self.tasks), function.__code__
        captured = closure_names(function) if SUPPORT in code.co_freevars else {}
        names = code.co_varnames[: code.co_argcount] if len(args) + len(kwargs) == code.co_argcount else ()
        given = {"*": args[len(names) :], **dict(zip(names, args, strict=False)), **kwargs, **captured}
        after = {self.writers[memory] for memory in memory_of(list(given.values())) if memory in self.writers}
        for name, value in given.items():
            local = memory_of(value) - self.arguments
            if local and not _only_reads(function, name, value):
                self.writers.update(dict.fromkeys(local.difference(self.writers), at))
        for value in _contents(list(given.values())):
            if type(value) is Stream and not value.is_owned:
                value.is_owned = True
                self.streams[value] = None
        self.tasks.append(Task(function.__name__, partial(call, *args, **kwargs), after))
        return Result(self, at)

    def run(self) -> None:
        self.results = run_tasks(self.tasks)
        for stream in self.streams:
            stream.is_owned = False
            check_drained(stream)
        for container, key, value in self.stores:
            container[key] = collect(value)


@dataclass
class Later:
    """Stands for a container in `container[key] = task(...)`."""

    region: OpenRegion
    container: Any

    def __setitem__(self, key: Any, value: Any) -> None:
        if isinstance(self.container, list):
            self.container[key] = value
        self.region.stores.append((self.container, key, value))


def collect(value: Any) -> Any:
    """The value with the results of finished tasks put in."""
    if isinstance(value, Result) and value.region.results is not None:
        result = value.region.results[value.task]
        return result if value.item is None else result[value.item]
    if isinstance(value, list):
        value[:] = map(collect, value)
    return make_tuple(type(value), map(collect, value)) if isinstance(value, tuple) else value


def _contents(value: Any) -> Iterator[Any]:
    if isinstance(value, list | tuple):
        for item in value:
            yield from _contents(item)
    else:
        yield value


def memory_of(value: Any) -> set[int]:
    """Identifies the arrays in a value, with views counted as their bases."""
    arrays = (item for item in _contents(value) if isinstance(item, np.ndarray))
    return {id(array if array.base is None else array.base) for array in arrays}


def _only_reads(function: FunctionType, name: str, value: Any) -> bool:
    if not isinstance(value, np.ndarray) or SUPPORT in function.__code__.co_freevars:
        return False
    try:
        return _is_only_read(syntax_of(function).node, name, value.ndim)
    except CompileError:
        return False


@lru_cache(maxsize=256)
def _is_only_read(function: FunctionNode, name: str, rank: int) -> bool:
    """Whether every use of an array takes its size or one of its elements."""
    harmless: list[ast.expr] = []
    for node in ast.walk(function):
        match node:
            case ast.Subscript(value=owner, slice=key, ctx=ast.Load()):
                keys = key.elts if isinstance(key, ast.Tuple) else [key]
                harmless += [owner] * (len(keys) == rank and not any(isinstance(k, ast.Slice) for k in keys))
            case ast.Call(func=ast.Name(id="len"), args=[owner]) | ast.Attribute(owner, "shape" | "dtype"):
                harmless.append(owner)
            case ast.For(iter=owner) if rank == 1:
                harmless.append(owner)
    return all(
        node in harmless for node in ast.walk(function) if isinstance(node, ast.Name) and node.id == name
    )
