"""A search's progress bar, which runs over its time budget."""

from __future__ import annotations

import contextlib
import html
import time
from collections.abc import Callable, Iterator
from typing import Any

Tell = Callable[[str], None]


def progress_bar(name: str, seconds: float, wanted: bool | None) -> contextlib.AbstractContextManager[Tell]:
    """Gives a function that takes the news. Unless asked, it shows only in a terminal or a notebook."""
    from rich.console import Console

    console = Console(stderr=True)
    if not (console.is_terminal or console.is_jupyter if wanted is None else wanted):
        return contextlib.nullcontext(lambda news: None)
    return (_in_notebook if console.is_jupyter else _in_terminal)(name, seconds)


@contextlib.contextmanager
def _in_terminal(name: str, seconds: float) -> Iterator[Tell]:
    from rich import progress
    from rich.console import Console

    console, started = Console(stderr=True), time.monotonic()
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


@contextlib.contextmanager
def _in_notebook(name: str, seconds: float) -> Iterator[Tell]:
    """Rich's bar would need ipywidgets, and only warns without it."""
    from IPython.display import DisplayHandle

    handle: Any = DisplayHandle()  # type: ignore[no-untyped-call]
    started = time.monotonic()

    def shown(news: str) -> dict[str, str]:
        bar = f'<progress max="{seconds:g}" value="{time.monotonic() - started:.1f}"></progress>'
        text = f"tuning {html.escape(name)} {bar} {html.escape(news)}"
        return {"text/html": text, "text/plain": f"tuning {name} {news}"}

    handle.display(shown(""), raw=True)
    try:
        yield lambda news: handle.update(shown(news), raw=True)
    finally:
        handle.update({"text/plain": ""}, raw=True)
