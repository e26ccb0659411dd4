"""What synthesis is expected to say about a design."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict, dataclass

from headrace.errors import describe
from headrace.hardware.addresses import is_off_chip
from headrace.hardware.area import Resources
from headrace.hardware.latency import Latencies
from headrace.hardware.schedule import Design, Launch, Pipeline, Repeat, all_steps
from headrace.hardware.significance import is_unrolled
from headrace.hardware.storage import adapter_area, array_area, control_area, fifo_area
from headrace.ir import nodes as ir
from headrace.ir.effects import effects, regions
from headrace.ir.names import symbols
from headrace.ir.types import OffChip, Rom
from headrace.ir.walk import local_arrays

__all__ = ["LoopReport", "Report", "Resources", "port_count", "report"]

ASKS_FOR_NO_PIPELINE = "It asks for pipeline=False."  # the `limit` of an innermost loop that has none


@dataclass(frozen=True)
class LoopReport:
    """A loop that remains in hardware. A flattened nest is one, at the line of its innermost loop."""

    function: str
    file: str
    line: int
    pipelined: bool
    ii: int | None  # None if it is not pipelined
    depth: int | None  # the cycles of one iteration, or None where they depend on the input
    limit: str  # what holds the II there, and how to lift it


@dataclass(frozen=True)
class Report:
    """Every figure is modelled."""

    kernel: str
    device: str
    clock_mhz: float
    loops: tuple[LoopReport, ...]  # in source order
    resources: Resources
    available: Resources
    fits: bool
    latency: int | None  # ignores stalls; None where it depends on the input
    missed: tuple[str, ...]  # a warning for each loop that misses the II that it asks for
    exceeded: tuple[str, ...] = ()  # what the design needs more of than the device has
    extrapolated: tuple[str, ...] = ()  # operators whose latency no Vitis report shows at this clock


def report(design: Design) -> Report:
    device, latencies = design.target.device, Latencies(design)
    functions = sorted(design.program.functions, key=lambda function: (function.loc.file, function.loc.line))
    resources = _resources(design)
    available = Resources(device.dsp, device.bram18, device.uram, device.lut, device.ff)
    exceeded = (*_shortages(resources, available), *_port_shortages(design))
    return Report(
        kernel=design.program.top.name,
        device=device.name,
        clock_mhz=design.target.clock_mhz,
        loops=tuple(loop for function in functions for loop in _loops(design, function, latencies)),
        resources=resources,
        available=available,
        fits=not exceeded,
        latency=latencies.of_kernel(),
        missed=tuple(dict.fromkeys(text for function in functions for text in _missed(design, function))),
        exceeded=exceeded,
        extrapolated=tuple(
            f"{name} ({stages} cycle{'s' * (stages > 1)})" for name, stages in sorted(design.extrapolated)
        ),
    )


def _loops(design: Design, function: ir.Function, latencies: Latencies) -> Iterator[LoopReport]:
    for step in all_steps(design.steps[function]):
        if isinstance(step, Pipeline):
            loc = step.loops[-1].loc
            yield LoopReport(function.name, loc.file, loc.line, True, step.ii, step.depth, step.limit)
        elif isinstance(step, Repeat) and not is_unrolled(step.loop):
            loc, depth = step.loop.loc, latencies.of_iteration(function, step)
            yield LoopReport(function.name, loc.file, loc.line, False, None, depth, _why_not_pipelined(step))


def _why_not_pipelined(repeat: Repeat) -> str:
    inner = list(all_steps(repeat.steps))
    if repeat.overlaps:
        return "Its iterations overlap, at the pace of the region's slowest task."
    if any(isinstance(step, Launch) for step in inner):
        return (
            "Its region ends before the next starts. They overlap if the loop holds and carries nothing else."
        )
    if any(isinstance(step, Pipeline | Repeat) for step in inner):
        return "Its inner loops end before its next iteration starts. Only a perfect nest is one pipeline."
    return ASKS_FOR_NO_PIPELINE


def _missed(design: Design, function: ir.Function) -> Iterator[str]:
    for step in all_steps(design.steps[function]):
        if isinstance(step, Pipeline) and (asked := step.loops[-1].hints.ii) and step.ii > asked:
            yield describe(
                f"this loop asks for ii={asked} but reaches II={step.ii}", step.loops[-1].loc, step.limit
            )


def _resources(design: Design) -> Resources:
    """Every task has its own copy of its function."""
    totals: dict[str, Resources] = {}
    for function in design.program.functions:
        tasks = Counter(task.function for region in regions(function) for task in region.tasks)
        own = sum(_storage(design, function), design.logic.get(function, Resources()))
        totals[function.name] = sum((totals[name] * count for name, count in tasks.items()), own)
    return sum(_interface(design.program), totals[design.program.top.name])


def _interface(program: ir.Program) -> Iterator[Resources]:
    yield from (adapter_area(*bundle) for bundle in _bundles(program))
    given = (*program.top.parameters, *program.top.results)
    if pointers := sum(isinstance(each, ir.Array) and is_off_chip(each) for each in given):
        yield control_area((each.type.bits for each in given if isinstance(each, ir.Var)), pointers)


def _storage(design: Design, function: ir.Function) -> Iterator[Resources]:
    buffers = {buffer.name for region in regions(function) for buffer in region.buffers}
    ports = design.ram_ports.get(function, Counter())
    for array in local_arrays(function):
        yield array_area(array, copies=2 if array.name in buffers else 1, ports=ports[array.name] or 1)
    for symbol in symbols(function).values():
        if isinstance(symbol, ir.Array) and isinstance(symbol.memory, Rom):
            yield array_area(symbol)
    for step in all_steps(design.steps[function]):
        if isinstance(step, Launch):
            yield from (fifo_area(stream, depth) for stream, depth in step.depths.items())


def _bundles(program: ir.Program) -> list[tuple[OffChip, int]]:
    """Each AXI master, with the number of directions that it uses."""
    done = effects(program, program.top)
    ports: dict[str | None, OffChip] = {}
    directions: set[tuple[str | None, bool]] = set()
    for array in program.top.parameters:
        if isinstance(array, ir.Array) and isinstance(port := array.memory, OffChip):
            ports[port.bundle] = port
            directions.update(
                (port.bundle, sites is done.writes)
                for sites in (done.reads, done.writes)
                if array.name in sites
            )
    counts = Counter(bundle for bundle, _ in directions)
    return [(port, counts[bundle]) for bundle, port in ports.items()]


def port_count(design: Design) -> int:
    return len(_bundles(design.program))


def _shortages(resources: Resources, available: Resources) -> Iterator[str]:
    limits = asdict(available)
    for kind, count in asdict(resources).items():
        if count > limits[kind]:
            yield f"{count:,} {kind.upper()} of {limits[kind]:,}"


def _port_shortages(design: Design) -> Iterator[str]:
    banks = (design.target.locate(port.bank or "") for port, _ in _bundles(design.program))
    for system, count in Counter(found[0] for found in banks if found).items():
        if count > system.ports:
            yield f"{count} {system.name} ports of {system.ports}"
