"""The figures that take another simulation. Each function gives them, or says why it cannot."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from headrace.errors import SimulationError

if TYPE_CHECKING:
    from headrace.api.platforms.roofline import Roofline
    from headrace.api.run import Run
    from headrace.backend_sim.timeline import Timeline

TOO_HEAVY = "A run of this size is not simulated again just to display it. `run.html(path)` draws this part."
_CHANGED = "The inputs have changed since the run, and were too large to keep."
_SLICES = 160
_LIGHT_TASKS, _LIGHT_LAUNCHES = 64, 64
_LIGHT_WORK = 2_000_000  # cycles of all tasks together


def is_light(launches: Sequence[Run]) -> bool:
    if len(launches) > _LIGHT_LAUNCHES or any(len(each.tasks) > _LIGHT_TASKS for each in launches):
        return False
    return sum((each.cycles or 0) * len(each.tasks) for each in launches) <= _LIGHT_WORK


def timeline(run: Run) -> Timeline | str:
    snapshot, build = run._snapshot, run._build
    assert snapshot and run.cycles
    simulator, unknown = build.timed.simulator, snapshot.unknown()
    if needed := [name for name in simulator.steering() if name in unknown]:
        return (
            f"The inputs were not kept: the timing depends on `{'`, `'.join(needed)}`, whose contents "
            "were too large to copy and have changed since. A run on smaller inputs has a timeline."
        )
    rings = {} if build.timed is build else build.rings()
    try:
        return simulator.timeline(snapshot.kept | rings, run.cycles, _SLICES) or _CHANGED
    except SimulationError:  # the run itself ended well
        return _CHANGED


def roofline(run: Run) -> Roofline | str:
    try:
        return run.roofline or ""
    except ValueError as error:
        return f"There is no roofline, since {error}"
    except SimulationError:
        return _CHANGED
