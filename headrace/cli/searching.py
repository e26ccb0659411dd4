"""The options and the files of `headrace tune`."""

from __future__ import annotations

import errno
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from headrace.cli.loading import parse_settings, parse_value
from headrace.tuning import Tuning
from headrace.tuning.table import is_csv


def parse_space(texts: Iterable[str]) -> dict[str, list[Any]]:
    """Each text is `name=a,b,c`, or has a Python list."""
    return {name: _listed(values) for name, values in parse_settings(texts, "--space").items()}


def _listed(values: Any) -> list[Any]:
    if isinstance(values, str):
        return [parse_value(each.strip()) for each in values.split(",")]
    return list(values) if isinstance(values, list | tuple) else [values]


class Outputs(NamedTuple):
    schedule: Path | None
    table: Path | None
    html: Path | None

    def check(self) -> None:
        """Before the search, whose minutes a slip would otherwise waste."""
        if self.table:
            is_csv(self.table)
        for path in filter(None, self):
            fault = errno.EISDIR if path.is_dir() else 0 if path.parent.is_dir() else errno.ENOENT
            if fault:
                raise OSError(fault, os.strerror(fault), str(path))

    def write(self, tuning: Tuning, settings: Mapping[str, Any]) -> None:
        """The table comes first, since it says why a search found nothing."""
        if self.table:
            tuning.table.save(self.table)
        text = tuning.schedule_with(settings)
        if self.schedule:
            self.schedule.write_text(text + "\n", encoding="utf-8")
        if self.html:
            tuning.html(self.html)
