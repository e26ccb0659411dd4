"""What the library's entry points share: checking arguments, keeping configured kernels, and running them."""

from __future__ import annotations

import dataclasses
import os
from collections import OrderedDict
from collections.abc import Callable, Collection, Iterable, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

import headrace as hr
from headrace.api.frames import entry_point
from headrace.frontend.language import Like

Array: TypeAlias = NDArray[Any] | Like
"""An argument of a kernel. Only an estimate takes an `hr.like`."""

OPTIONS = ("device", "clock_mhz", "memory", "bind")
"""Those of `hr.kernel` that every entry point takes."""

_KEPT_DESIGNS = 256
_designs: OrderedDict[tuple[hr.Kernel, str], hr.Kernel] = OrderedDict()


def whole(name: str, value: Any, least: int | None = 0, most: int | None = None) -> int:
    """`value` as an int, from `least` to `most`. A bound of None is no bound."""
    if not isinstance(value, int | np.integer | np.bool_):
        raise TypeError(f"{name} must be a whole number, not {value!r}")
    if least is not None and value < least:
        raise ValueError(f"{name} must be {least} or more, not {value}")
    if most is not None and value > most:
        raise ValueError(f"{name} must be at most {most}, not {value}")
    return int(value)


def power_of_two(name: str, value: Any, most: int) -> int:
    count = whole(name, value, 1, most)
    if count & count - 1:
        raise ValueError(f"{name} must be a power of two, not {count}")
    return count


def check_names(taker: str, settings: dict[str, Any], names: tuple[str, ...]) -> None:
    for name in settings:
        if name not in names:
            raise TypeError(f"{taker} takes {', '.join(names)}, and not {name}")


def one_of(name: str, value: Any, choices: Collection[Any]) -> Any:
    if np.ndim(value) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")
    return value


def flag(name: str, value: Any) -> bool:
    return bool(one_of(name, value, (0, 1)))


def real(name: str, value: Any, dtype: np.dtype[Any]) -> Any:
    """`value` as a scalar of `dtype`."""
    number = np.asarray(value)
    if number.ndim or number.dtype.kind not in "biuf":
        raise TypeError(f"{name} must be a real number, not {value!r}")
    return dtype.type(number)


def real_array(name: str, value: Any, *ranks: int) -> Array:
    """`value` as an array of real numbers, with one of `ranks` dimensions if any is given. It is no copy."""
    try:
        array = value if isinstance(value, Like) else np.asarray(value)
    except ValueError as error:
        raise ValueError(f"{name} is no array: {error}") from None
    if array.dtype.kind not in "biuf":
        raise TypeError(f"{name} must hold real numbers, not {array.dtype}")
    if ranks and len(array.shape) not in ranks:
        wanted = " or ".join(map(str, ranks))
        raise ValueError(f"{name} must be {wanted}-dimensional, and has shape {array.shape}")
    return array


def check_contents(name: str, array: Any, estimate: bool) -> None:
    if isinstance(array, Like) and not estimate:
        raise TypeError(f"{name} is an hr.like(), which has no contents: pass estimate=True")


def float_type(*arrays: Array | None) -> np.dtype[Any]:
    """float32 if NumPy would compute with these arrays in that or less, and otherwise float64."""
    common = np.result_type(np.float32, *(array.dtype for array in arrays if array is not None))
    return np.dtype(np.float32 if common == np.float32 else np.float64)


def element_of(dtype: np.dtype[Any]) -> Any:
    """The kernel language's name for a `float_type`."""
    return hr.f32 if dtype == np.float32 else hr.f64


def converted(array: Array, dtype: np.dtype[Any], *, copy: bool = False) -> Array:
    """C-contiguous, in `dtype`. Ask for a copy of whatever the kernel writes."""
    if isinstance(array, Like):
        return hr.like(array.shape, dtype)
    return array.astype(dtype, order="C", copy=copy)


def reshaped(array: Array, shape: tuple[int, ...]) -> Array:
    return hr.like(shape, array.dtype) if isinstance(array, Like) else array.reshape(shape)


def blank(shape: int | tuple[int, ...], dtype: np.dtype[Any], estimate: bool) -> Array:
    """An output. That of an estimate takes no memory."""
    return hr.like(shape, dtype) if estimate else np.zeros(shape, dtype)


def device_of(settings: dict[str, Any]) -> hr.Device:
    """The device that an entry point's keyword arguments name."""
    device = settings.get("device", "u280")
    if not isinstance(device, str | hr.Device):
        raise TypeError(f"device must be a name, a part number or an hr.Device, not {device!r}")
    return hr.Device.named(device) if isinstance(device, str) else device


def configured(kernel: hr.Kernel, /, **settings: Any) -> hr.Kernel:
    """`kernel.configure(**settings)`, kept so that later calls share its builds."""
    key = kernel, repr(sorted(settings.items()))
    if key not in _designs:
        _designs[key] = kernel.configure(**settings)
        if len(_designs) > _KEPT_DESIGNS:
            _designs.popitem(last=False)
    _designs.move_to_end(key)
    return _designs[key]


def launch(kernel: hr.Kernel, /, *arguments: Any, estimate: bool = False) -> hr.Run:
    """If the run updates arrays that are too large to keep, its project has no test data."""
    run = kernel.estimate(*arguments) if flag("estimate", estimate) else kernel.simulate(*arguments)
    return without_inputs(run) if run._snapshot and not run._snapshot.is_whole else run


def without_inputs(run: hr.Run) -> hr.Run:
    """Lets go of the copies that `emit` needs. `Joined` uses only those of each design's first run."""
    return hr.Run(run.value, run._timing, run._build, run._snapshot and run._snapshot.lean())


class Relaunched(hr.Run):
    """Too many launches to keep. The tables are the `longest`'s, and `again` estimates them all afresh."""

    __slots__ = ("_again", "_longest")

    def __init__(
        self, longest: hr.Run, value: Any, cycles: int, again: Callable[[], Iterable[hr.Run]]
    ) -> None:
        timing = longest._timing and dataclasses.replace(longest._timing, cycles=cycles)
        super().__init__(value, timing, longest._build, longest._snapshot)
        self._again, self._longest = again, longest

    def with_value(self, value: Any) -> Relaunched:
        return Relaunched(self._longest, value, self.cycles or 0, self._again)

    def _launches(self) -> Iterable[hr.Run]:
        return self._again()

    def _kept_launches(self) -> Iterable[hr.Run]:
        return (self._longest,)


class Joined(hr.Run):
    """Runs that follow each other. Their times add up, and the report and the tables are the longest's."""

    __slots__ = ("runs",)

    def __init__(self, runs: Sequence[hr.Run], value: Any = None) -> None:
        self.runs = tuple(runs)
        longest = max(runs, key=lambda run: run.cycles or 0)
        cycles = sum(run.cycles or 0 for run in runs)
        timing = longest._timing and dataclasses.replace(longest._timing, cycles=cycles)
        first = next(run for run in runs if run._build is longest._build)
        super().__init__(value, timing, first._build, first._snapshot)

    def with_value(self, value: Any) -> Joined:
        return Joined(self.runs, value)

    def _launches(self) -> Iterable[hr.Run]:
        return (each for run in self.runs for each in run._launches())

    @entry_point
    def emit(self, directory: str | os.PathLike[str], *, force: bool = False) -> Path:
        """Writes the longest run's design, and each other one in a folder inside it."""
        source = super().emit(directory, force=force)
        others = {id(run._build): run for run in self.runs[::-1] if run._build is not self._build}
        for number, run in enumerate(others.values(), 1):
            run.emit(Path(directory, f"{number}_{run.report.kernel}"), force=force)
        return source
