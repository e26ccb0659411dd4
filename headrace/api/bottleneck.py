"""Says in a sentence what held a run's cycle count."""

from __future__ import annotations

import os

from headrace.backend_sim.instances import Flattened, Instance
from headrace.backend_sim.results import TaskTime, Timing
from headrace.hardware.schedule import Access, Action, Design, Pipeline, Repeat, all_steps
from headrace.ir.nodes import Array, Const, Function, Symbol
from headrace.ir.types import OffChip
from headrace.passes.rings.tasks import role

_MOST_OF_THE_RUN = 0.6
_NOTABLE = 0.1


def bottleneck(design: Design, timing: Timing) -> str:
    flattened = Flattened(design)
    worker = most_occupied(flattened, timing)
    cause = _cause(design, timing, worker)
    if worker is flattened.top or occupied(timing.tasks[worker.name]) >= _MOST_OF_THE_RUN * timing.cycles:
        return f"Bottleneck: {cause}"
    text = (
        "Bottleneck: no task works throughout, so the time goes to phases that follow each other, "
        f"to feedback or to shallow streams{_full_streams(timing)}. The most occupied is {cause}"
    )
    top = flattened.top.function
    if any(isinstance(step, Pipeline) for step in all_steps(design.steps[top])):
        text += f" The kernel also works outside its regions.{_loop(design, top, waits_for_memory=False)}"
    return text


def most_occupied(flattened: Flattened, timing: Timing) -> Instance:
    # A task that holds a region counts as busy while it waits for it, so only the innermost are compared.
    workers = [each for each in flattened.instances if not any(each.children.values())]
    workers = [each for each in workers if role(each.function) not in ("batch", "offer")]  # they poll
    return max(workers, key=lambda instance: occupied(timing.tasks[instance.name]))


def port_label(design: Design, bundle: str) -> str:
    """The bundle, with the arguments behind it."""
    arrays = [symbol.name for symbol in design.program.top.parameters if _bundle(symbol) == bundle]
    return f"{bundle} ({', '.join(arrays)})"


def _bundle(symbol: Const | Symbol) -> str | None:
    return symbol.memory.bundle if isinstance(symbol, Array) and isinstance(symbol.memory, OffChip) else None


def occupied(time: TaskTime) -> int:
    """The cycles that no other task can be blamed for."""
    return time.busy + time.on_memory


def _cause(design: Design, timing: Timing, worker: Instance) -> str:
    time = timing.tasks[worker.name]
    text = f"task {worker.name}, busy for {time.busy / timing.cycles:.0%} of the run"
    waits = time.on_memory > _NOTABLE * occupied(time)
    if waits:
        bundles = {_bundle(origin.symbol) for origin in worker.arguments.values()}
        ports = [
            f"{port_label(design, bundle)} at {use.bytes_per_second / 1e9:.2f} GB/s"
            for bundle, use in timing.ports.items()
            if bundle in bundles
        ]
        text += f" and waiting for off-chip memory for {time.on_memory / timing.cycles:.0%}"
        text += f", on port{'s' * (len(ports) > 1)} {', '.join(ports)}" if ports else ""
    return f"{text}.{_loop(design, worker.function, waits)}"


def _loop(design: Design, function: Function, waits_for_memory: bool) -> str:
    steps = list(all_steps(design.steps[function]))
    pipelines = [step for step in steps if isinstance(step, Pipeline)]
    if not pipelines:
        return " None of its loops is pipelined." if any(isinstance(step, Repeat) for step in steps) else ""
    slowest = max(pipelines, key=lambda pipeline: (pipeline.ii, pipeline.depth))
    loc = slowest.loops[-1].loc
    is_limited = slowest.ii > 1 or (waits_for_memory and any(map(_is_lone_request, slowest.accesses)))
    limit = f": {slowest.limit.rstrip('.')}" if is_limited else ""
    which = "loop" if len(pipelines) == 1 else "slowest loop"
    text = f" Its {which} at {os.path.basename(loc.file)}:{loc.line} has II={slowest.ii}{limit}."
    if any(isinstance(step, Repeat) and slowest in all_steps(step.steps) for step in steps):
        text += f" An outer loop restarts it, and waits {slowest.depth} cycles each time for it to drain."
    return text


def _is_lone_request(access: Access) -> bool:
    return access.action in (Action.READ_REQUEST, Action.WRITE_REQUEST) and access.burst is None


def _full_streams(timing: Timing) -> str:
    full = [name for name, use in timing.streams.items() if use.peak >= use.depth]
    return f" (full at times: {', '.join(full[:4])}{', ...' if len(full) > 4 else ''})" if full else ""
