"""`hr.kernel`, and everything that can be done with one."""

from __future__ import annotations

import functools
import math
import os
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from numbers import Real
from pathlib import Path
from typing import Any, overload

from headrace.api.build import Build
from headrace.api.frames import entry_point, warn
from headrace.api.options import OPTION_NAMES, checked_options, checked_schedule, resolved
from headrace.api.report import Report
from headrace.api.run import Run
from headrace.api.snapshot import Snapshot
from headrace.frontend.arguments import ArgumentTypes, Call, argument_types, bind, ordered
from headrace.frontend.markers import whole_number
from headrace.frontend.source import KernelSource
from headrace.frontend.translate import translate
from headrace.hardware.target import Device
from headrace.ir.host import Outputs

_MAX_CYCLES = 1 << 62
_MAX_DEPTH = 1 << 30
_WINDOW = 10_000


class Kernel(KernelSource):
    """A function that compiles at first use, once for each list of argument types."""

    def __init__(
        self,
        function: Callable[..., Any],
        options: Mapping[str, Any] | None = None,
        constants: Mapping[str, Any] | None = None,
        depths: Mapping[str, int] | None = None,
    ) -> None:
        super().__init__(function, constants)
        functools.update_wrapper(self, function, updated=())
        self.depths = dict(depths or {})
        self._given_options = dict(options or {})
        self._options = checked_options(self._given_options)
        self.schedule = self._given_options.get("schedule", self.schedule)
        self._builds: dict[ArgumentTypes, Build] = {}

    @property
    def device(self) -> Device:
        return self._options.target.device

    def __repr__(self) -> str:
        target = self._options.target
        return f"<kernel {self.function.__name__} for {target.device.name} at {target.clock_mhz:g} MHz>"

    def __reduce__(self) -> tuple[Any, ...] | str:
        """Pickles by name, as a function does, and leaves compiled code behind."""
        name = self.function.__qualname__
        named = getattr(sys.modules.get(self.function.__module__), name, None)
        if named is self:
            return name
        origin = named if isinstance(named, Kernel) and named.function is self.function else self.function
        return _restored, (origin, self._given_options, self.constants, self.depths)

    @entry_point
    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        """Simulates, updates arrays in place, and returns the value."""
        build, call = self._bind_contents(args, kwargs)
        return _finished(call, build.run(call.inputs, timing=build.may_deadlock)[0])

    @entry_point
    def simulate(
        self, /, *args: Any, timing: bool = True, max_cycles: int | None = None, **kwargs: Any
    ) -> Run:
        """As a call, but gives the cycles too. `timing=False` computes values only, and checks no depth."""
        if max_cycles is not None:
            max_cycles = whole_number(max_cycles, "max_cycles", 0, _MAX_CYCLES)
        build, call = self._bind_contents(args, kwargs)
        snapshot = Snapshot(build, call.inputs)
        outputs, times = build.simulate(call.inputs, timing, max_cycles)
        return Run(_finished(call, outputs), times, build, snapshot)

    @entry_point
    def estimate(self, /, *args: Any, **kwargs: Any) -> Run:
        """The cycles without the values. `hr.like` may stand for an array that steers nothing."""
        build, call = self._bind(args, kwargs)
        times = build.estimate(call.inputs, call.absent)
        return Run(None, times, build, Snapshot(build, call.inputs, call.absent))

    @entry_point
    def python(self, /, *args: Any, **kwargs: Any) -> Any:
        """Runs the source under CPython, where `pdb` and `print` work."""
        from headrace.frontend.python import run_python

        return run_python(self, args, kwargs)

    @entry_point
    def csim(self, /, *args: Any, **kwargs: Any) -> Any:
        """Builds the emitted C++ with the local compiler, and runs it as a call would run."""
        from headrace.backend_hls import csim

        build, call = self._bind_contents(args, kwargs)
        return call.finish(csim.run(build.emitted.design, call.inputs | build.rings()))

    @entry_point
    def report(self, /, *args: Any, **kwargs: Any) -> Report:
        """Each loop's II and what limits it, and the resources. Arguments only stand in for annotations."""
        return self._build_like(args, kwargs).report

    @entry_point
    def ir(self, /, *args: Any, after: str | None = None, **kwargs: Any) -> str:
        """The IR as text, at the end or after a named pass."""
        from headrace.ir.text import print_program

        return print_program(self._build_like(args, kwargs).lowered(after))

    @entry_point
    def emit(self, directory: str | os.PathLike[str], *args: Any, force: bool = False, **kwargs: Any) -> Path:
        """Writes the Vitis project, whose testbench checks these arguments. Gives its source file.

        `force` replaces files that were edited, and writes a design that is modelled not to fit.
        """
        if not isinstance(directory, str | os.PathLike):
            raise TypeError(f"emit takes the project's directory first, not a {type(directory).__name__}")
        if self._required and not args and not kwargs:
            return self._build_like(args, kwargs).emit(directory, None, force)
        build, call = self._bind(args, kwargs)
        return build.emit(directory, call.inputs, force, runs=not call.absent)

    @entry_point
    def waveform(
        self,
        path: str | os.PathLike[str],
        /,
        *args: Any,
        start: int = 0,
        stop: int | None = None,
        **kwargs: Any,
    ) -> Path:
        """Writes a VCD of tasks and streams, from cycle `start` up to `stop`, or for 10,000 cycles."""
        start = whole_number(start, "start", 0, _MAX_CYCLES)
        stop = whole_number(start + _WINDOW if stop is None else stop, "stop", start + 1, _MAX_CYCLES)
        build, call = self._bind_contents(args, kwargs)
        simulator = build.simulator
        with open(path, "w", encoding="utf-8") as file:
            simulator.waveform(call.inputs, file, start, stop)
        return Path(path)

    @entry_point
    def configure(self, /, **changes: Any) -> Kernel:
        """A new kernel with other compile-time parameters or options. A parameter hides an option's name."""
        if "schedule" in changes and "schedule" not in self.constant_names:
            return self._scheduled(changes.pop("schedule"), changes)
        constants = {name: changes.pop(name) for name in self.constant_names if name in changes}
        for name in changes.keys() - set(OPTION_NAMES):
            choices = ", ".join((*self.constant_names, *OPTION_NAMES))
            raise TypeError(
                f"{self.function.__name__} has no compile-time parameter or option {name!r}, only {choices}"
            )
        return Kernel(self.function, self._given_options | changes, self.constants | constants, self.depths)

    def _scheduled(self, given: Any, changes: Mapping[str, Any]) -> Kernel:
        """`changes` prevail over the schedule's settings."""
        schedule = checked_schedule(given)
        settings = {
            name: resolved(name, value, self.function)
            for name, value in schedule.settings.items()
            if name not in changes
        }
        options = self._given_options | {"schedule": replace(schedule, settings={})}
        return Kernel(self.function, options, self.constants, self.depths).configure(**settings, **changes)

    @entry_point
    def with_depths(self, depths: Mapping[str, int]) -> Kernel:
        """A new kernel whose streams, named as in `Run.streams`, have these depths."""
        checked = {
            name: whole_number(depth, f"the depth of {name}", 1, _MAX_DEPTH) for name, depth in depths.items()
        }
        return Kernel(self.function, self._given_options, self.constants, self.depths | checked)

    def _build_for(self, values: Sequence[Any] | None) -> Build:
        types = argument_types(self, values)
        build = self._builds.get(types)
        if build is None or not build.translation.is_current():
            build = self._builds[types] = Build(translate(self, types), self._options, self.depths)
        return build

    def _build_like(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Build:
        """Without arguments, the types come from annotations and default values."""
        if args or kwargs:
            return self._build_for(ordered(self, args, kwargs))
        if None in self.parameter_types[: self._required]:
            return self._build_for(None)
        return self._build_for((None,) * self._required + (self.function.__defaults__ or ()))

    @property
    def _required(self) -> int:
        return len(self.parameter_names) - len(self.function.__defaults__ or ())

    def _bind(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> tuple[Build, Call]:
        values = ordered(self, args, kwargs)
        build = self._build_for(values)
        return build, bind(build.translation, values)

    def _bind_contents(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> tuple[Build, Call]:
        build, call = self._bind(args, kwargs)
        for name in call.absent:
            raise TypeError(f"argument `{name}` is an hr.like(), which has no contents: use `estimate`")
        return build, call


def _finished(call: Call, outputs: Outputs) -> Any:
    """Unread tokens are no error, since a port belongs to no region and the next call may want them."""
    value = call.finish(outputs)
    for name, count in outputs.unread.items():
        if count:
            warn(
                f"the kernel left {count:,} of the {call.inputs[name].size:,} tokens of `{name}` unread. "
                "In hardware they stay in the stream, and the next call reads them first",
                RuntimeWarning,
            )
    return value


def _restored(origin: Callable[..., Any], *settings: Mapping[str, Any]) -> Kernel:
    return Kernel(origin.function if isinstance(origin, Kernel) else origin, *settings)


@overload
def kernel(function: Callable[..., Any], /, **options: Any) -> Kernel: ...
@overload
def kernel(**options: Any) -> Callable[[Callable[..., Any]], Kernel]: ...
@entry_point
def kernel(function: Callable[..., Any] | None = None, /, **options: Any) -> Any:
    """Makes a kernel of a function, as `@hr.kernel` or `@hr.kernel(device="u55c", ...)`.

    device: a board, a part number or an `hr.Device`; "u280" by default.
    clock_mhz: selects operator latencies, and turns cycles into seconds; the device's by default.
    memory: "board" holds each bank to its real bandwidth; "cosim" is RTL co-simulation's ideal memory.
    reassociate: lets passes reorder floating-point sums and products.
    bind: operators' implementations, as in {"fadd": "fabric"}.
    optimize: False applies only the annotations in the source.
    schedule: loop annotations kept apart from the source, as `hr.tune` prints them, or their file's Path.
    """
    if function is None:
        checked_options(options)
        return functools.partial(kernel, **options)
    if "schedule" in options:
        schedule = options.pop("schedule")
        return kernel(function, **options)._scheduled(schedule, {})
    if isinstance(function, Kernel):
        return Kernel(
            function.function, function._given_options | options, function.constants, function.depths
        )
    return Kernel(function, options)


@entry_point
def size_fifos(kernel: Kernel, /, *args: Any, slowdown: float = 0.0, **kwargs: Any) -> Kernel:
    """The kernel with the smallest stream depths that keep full speed on these arguments.

    `slowdown=0.1` allows 10 % more cycles, for shallower streams. The arguments are left alone.
    """
    if not isinstance(kernel, Kernel):
        raise TypeError(f"size_fifos takes a kernel made by hr.kernel, not {kernel!r}")
    if not isinstance(slowdown, Real) or not 0 <= float(slowdown) < math.inf:
        raise ValueError(f"slowdown must be a share of extra cycles, such as 0.1, not {slowdown!r}")
    build, call = kernel._bind_contents(args, kwargs)
    sizing = build.simulator.size_fifos(call.inputs, float(slowdown))
    if sizing.steered_by and sizing.depths:
        warn(
            f"the traffic of {kernel.function.__name__} depends on the contents of "
            f"{', '.join(sizing.steered_by)}, so depths found on this input may not suit another",
            UserWarning,
        )
    return kernel.with_depths(sizing.depths)
