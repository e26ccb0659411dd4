"""The time of the same job on the host, to set beside the devices'."""

from __future__ import annotations

import contextlib
import copy
import inspect
import io
import time
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

from headrace.api.kernel import Kernel
from headrace.api.kernel import kernel as as_kernel

_MOST_RUNS, _ENOUGH_SECONDS = 20, 0.2


def time_function(function: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any]) -> float:
    """Each call gets its own copies of the arguments, unless the function takes none."""
    if not takes_arguments(function):
        return _best_time(lambda: function)
    return _best_time(lambda: partial(function, *copy.deepcopy(args), **copy.deepcopy(kwargs)))


def takes_arguments(function: Callable[..., Any]) -> bool:
    try:
        return bool(inspect.signature(function).parameters)
    except ValueError:  # a built-in
        return True


def time_kernel(kernel: Kernel, args: Sequence[Any], kwargs: Mapping[str, Any]) -> float:
    """Of its values alone, as machine code on one core. The passes' own tasks would only slow that down."""
    build, call = as_kernel(kernel, optimize=False)._bind_contents(args, kwargs)
    build.simulator.optimise()
    with contextlib.redirect_stdout(io.StringIO()):
        return _best_time(lambda: partial(build.simulator.run, build.disposable(call.inputs), False))


def _best_time(prepare: Callable[[], Callable[[], Any]]) -> float:
    """At least two runs, since the first may compile or load something."""
    times: list[float] = []
    while len(times) < 2 or (len(times) < _MOST_RUNS and sum(times[1:]) < _ENOUGH_SECONDS):
        job = prepare()
        start = time.perf_counter()
        job()
        times.append(time.perf_counter() - start)
    return max(min(times), time.get_clock_info("perf_counter").resolution)
