"""Tells when this process is about to end in failure, which Python's `atexit` cannot."""

from __future__ import annotations

import sys
import threading
from collections.abc import Callable
from typing import Any, NoReturn


def watch_for_failure(tell: Callable[[int], object]) -> None:
    """`tell` gets the exit status after an uncaught error, or a `sys.exit` with any status but 0."""
    show, plain_exit = sys.excepthook, sys.exit

    def show_and_tell(*error: Any) -> None:
        show(*error)
        if not hasattr(sys, "ps1"):  # an interactive session goes on
            tell(1)

    class FailingExit(SystemExit):
        def __getattribute__(self, name: str) -> Any:
            value = super().__getattribute__(name)
            # With no Python caller, it is the interpreter that asks, and so nothing has caught this.
            if name == "code" and sys._getframe().f_back is None:
                tell(value if isinstance(value, int) else 1)
            return value

    def watched_exit(status: Any = None, /) -> NoReturn:
        if status in (None, 0) or threading.current_thread() is not threading.main_thread():
            plain_exit(status)
        raise FailingExit(status)

    sys.excepthook, sys.exit = show_and_tell, watched_exit
