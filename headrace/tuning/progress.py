"""A search's progress bar, which runs over its time budget."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Callable, Iterator


@contextlib.contextmanager
def progress_bar(name: str, seconds: float, wanted: bool | None) -> Iterator[Callable[[str], None]]:
    """Gives a function that takes the news. Unless asked, it shows only in a terminal or a notebook."""
    from rich import progress
    from rich.console import Console

    console, started = Console(stderr=True), time.monotonic()
    if not (console.is_terminal or console.is_jupyter if wanted is None else wanted):
        yield lambda news: None
        return
    columns = (
        progress.TextColumn("tuning {task.description}", markup=False),
        progress.BarColumn(),
        progress.TimeElapsedColumn(),
        progress.TextColumn("{task.fields[news]}", markup=False),
    )
    with progress.Progress(
        *columns, console=console, transient=console.is_terminal, redirect_stdout=False
    ) as bar:
        task = bar.add_task(name, total=seconds, news="")
        yield lambda news: bar.update(task, completed=time.monotonic() - started, news=news)
