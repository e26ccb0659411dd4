"""A progress bar for long runs in a terminal. A run's length is unknown, so it counts cycles."""

from __future__ import annotations

import sys
import time
from typing import TYPE_CHECKING

from headrace.backend_sim.layout.model import Model
from headrace.backend_sim.state import MAX_CYCLES

if TYPE_CHECKING:
    import rich.progress

QUIET_SECONDS = 1.0


class Progress:
    def __init__(self, model: Model) -> None:
        self._model, self._started = model, time.monotonic()
        self._bar: rich.progress.Progress | None = None

    def update(self) -> bool:
        if self._bar:
            self._bar.update(self._bar.task_ids[0], completed=self._model.cycle)
        elif time.monotonic() - self._started >= QUIET_SECONDS and sys.stderr and sys.stderr.isatty():
            self._bar = self._show()
        return True

    def _show(self) -> rich.progress.Progress:
        from rich import progress
        from rich.console import Console

        machine = self._model.machine
        columns = [progress.TextColumn("simulating {task.description}", markup=False), progress.BarColumn()]
        if machine.timed:
            columns.append(progress.TextColumn("{task.completed:,} cycles"))
        bar = progress.Progress(
            *columns,
            progress.TimeElapsedColumn(),
            console=Console(stderr=True),
            transient=True,
            redirect_stdout=sys.stdout.isatty(),
        )
        limit = machine.until if machine.until < MAX_CYCLES else None
        bar.add_task(self._model.flattened.top.name, total=limit, completed=self._model.cycle)
        bar.start()
        return bar

    def __enter__(self) -> Progress:
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar:
            self._bar.stop()
