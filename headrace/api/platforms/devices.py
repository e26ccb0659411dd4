"""`hr.rank_devices`: one job on several devices, and on the host."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict
from typing import Any, Literal

from headrace.api.frames import entry_point, is_refusal
from headrace.api.kernel import Kernel
from headrace.api.kernel import kernel as as_kernel
from headrace.api.platforms import cpu as host
from headrace.api.platforms.ranking import Platform, Ranking, Status
from headrace.api.run import Run
from headrace.backend_hls.project.files import Sample, check_design
from headrace.errors import CompileError, HeadraceError, SimulationError
from headrace.frontend.language import Like
from headrace.frontend.markers import checked_amount
from headrace.hardware.tables import table
from headrace.hardware.target import Device, Target

CPU_WATTS = 75.0
"""About what Favaro et al. read for the processor and memory of a busy Core i7-4770."""


@entry_point
def rank_devices(
    kernel: Kernel | Callable[..., Run],
    /,
    *args: Any,
    devices: Iterable[str | Device] | None = None,
    cpu: float | Callable[..., Any] | Literal[False] | None = None,
    cpu_watts: float = CPU_WATTS,
    **kwargs: Any,
) -> Ranking:
    """Ranks devices by the modelled time and energy of one call. The arguments are left alone.

    kernel: one made by `hr.kernel`, or an entry point of the library, which picks a design for each device.
    devices: names, part numbers or `hr.Device`s; every known board by default.
    cpu: the CPU's seconds, or a function to time, which takes the kernel's arguments or none. By default
        the kernel itself is timed, as machine code on one core. False leaves the CPU out.
    cpu_watts: the power that the CPU is assumed to draw.
    """
    if not callable(kernel):
        raise TypeError(f"rank_devices takes a kernel, or an entry point of headrace.kernels, not {kernel!r}")
    chosen = _checked_devices(devices)
    watts = checked_amount(cpu_watts, "cpu_watts", may_be_zero=False, meaning="a number of watts")
    if not (cpu is None or cpu is False or callable(cpu)):
        meaning = "a number of seconds, a function to time, or False"
        cpu = checked_amount(cpu, "cpu", may_be_zero=False, meaning=meaning)
    outcomes = [_outcome(kernel, device, args, kwargs) for device in chosen]
    if all(isinstance(each, ValueError) for each in outcomes):
        # What the library refuses alike on its default device is the arguments' fault.
        on_default = _outcome(kernel, Target.create().device, args, kwargs)
        if isinstance(on_default, ValueError) and repr(on_default) == repr(outcomes[0]):
            raise on_default
    rows = list(map(_device_row, chosen, outcomes))
    baseline = None if cpu is False else _cpu_row(cpu, watts, kernel, args, kwargs)
    return Ranking(getattr(kernel, "__name__", "kernel"), rows, baseline)


def _checked_devices(devices: Iterable[str | Device] | None) -> list[Device]:
    if isinstance(devices, str) or not isinstance(devices, Iterable | None):
        raise TypeError(f'devices must be a list such as ["u280", "zcu104"], not {devices!r}')
    found = (
        Target.create(each).device for each in (table("devices")["boards"] if devices is None else devices)
    )
    chosen = list(dict.fromkeys(found))
    if not chosen:
        raise ValueError("devices is empty: name at least one, or leave it out for every known board")
    return chosen


def _outcome(
    kernel: Callable[..., Run], device: Device, args: Sequence[Any], kwargs: Mapping[str, Any]
) -> Run | Exception:
    try:
        if isinstance(kernel, Kernel):
            return as_kernel(kernel, device=device).estimate(*args, **kwargs)
        _check_takes_device(kernel)
        return kernel(*args, **{"estimate": True, **kwargs}, device=device)
    except HeadraceError as error:
        return error
    except ValueError as error:  # which is how the library says that it has no design for a device
        if isinstance(kernel, Kernel) or not is_refusal(error):
            raise
        return error


def _check_takes_device(function: Callable[..., Any]) -> None:
    try:
        inspect.signature(function).bind_partial(device=None, estimate=True)
    except (TypeError, ValueError):
        raise TypeError(
            f"{getattr(function, '__name__', function)} takes no `device` and `estimate`, as the library's "
            "entry points do: make a kernel of it with hr.kernel"
        ) from None


def _device_row(device: Device, outcome: Run | Exception) -> Platform:
    if isinstance(outcome, Exception):
        status: Status = "fails" if isinstance(outcome, SimulationError) else "does not compile"
        return Platform(device.name, status, _cause(outcome))
    designs = {each._build: each._snapshot for each in outcome._launches()}
    try:
        for build, snapshot in designs.items():  # as `emit` would: the chip, its dies and the board's memory
            sample = Sample.of(build.translation, snapshot.kept if snapshot else {}, build.rings())
            check_design(build.emitted.design, sample)
    except CompileError as error:
        return Platform(device.name, "does not fit", error.cause)
    energy, room = outcome.energy, asdict(device.room)
    assert energy is not None
    used = [asdict(build.report.resources) for build in designs]
    tight = ", ".join(kind.upper() for kind in room if any(each[kind] > room[kind] for each in used))
    note = tight and f"it takes more {tight} than the device's room, and may not route at this clock"
    figures = outcome.seconds, energy.joules, energy.watts, outcome.report.clock_mhz, energy.extrapolated
    return Platform(device.name, "ok", note, *figures, run=outcome)


def _cpu_row(
    cpu: Any, watts: float, kernel: Callable[..., Run], args: Sequence[Any], kwargs: Mapping[str, Any]
) -> Platform:
    remedy = "Give `cpu` as seconds, or as a function to time."
    has_contents = not any(map(_is_absent, (*args, *kwargs.values())))
    if isinstance(cpu, float):
        seconds, source = cpu, "given"
    elif not has_contents and (cpu is None or host.takes_arguments(cpu)):
        return Platform("cpu", "not timed", f"an hr.like() has no contents to compute on. {remedy}")
    elif cpu is not None:
        own = kwargs if isinstance(kernel, Kernel) else {}  # the library's are mostly those of its designs
        seconds, source = host.time_function(cpu, args, own), "measured"
    elif isinstance(kernel, Kernel):
        try:
            seconds = host.time_kernel(kernel, args, kwargs)
        except HeadraceError as error:
            return Platform("cpu", "not timed", f"{error.cause}. {remedy}")
        source = "that of the kernel's own code on one core, which a tuned library may far outrun"
    else:
        return Platform("cpu", "not timed", f"the library's designs are no fair program for a CPU. {remedy}")
    return Platform(
        "cpu", "ok", f"the time is {source}; {watts:g} W is assumed", seconds, seconds * watts, watts
    )


def _is_absent(value: Any) -> bool:
    return isinstance(value, Like) or (isinstance(value, list | tuple) and any(map(_is_absent, value)))


def _cause(error: Exception) -> str:
    return error.cause if isinstance(error, HeadraceError) else str(error)
