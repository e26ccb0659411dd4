"""Outcomes on disk as they come, from which an interrupted search resumes. A line of JSON holds each."""

from __future__ import annotations

import contextlib
import dataclasses
import json
from collections.abc import Mapping
from pathlib import Path

from headrace.tuning.table import Status
from headrace.tuning.trial import Outcome

FORMAT = 1
_KIND = "headrace search"


class Journal:
    """One that `is_kept` is the user's file. Another is in the cache, where a fault costs only time."""

    def __init__(self, path: Path, is_kept: bool) -> None:
        self._path, self._is_kept = path, is_kept
        self._rows: dict[str, list[tuple[Outcome, dict[str, str]]]] = {}
        with self._tolerant():
            if not is_kept:
                path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
            lines = path.read_bytes().splitlines() if path.exists() else []
            if lines := [line for line in lines if line.strip()]:
                self._read(lines)
            else:
                self._append({"kind": _KIND, "format": FORMAT})

    def _tolerant(self) -> contextlib.suppress:
        return contextlib.suppress(*(() if self._is_kept else (OSError, ValueError)))

    def _read(self, lines: list[bytes]) -> None:
        try:
            header = json.loads(lines[0])
            kind, version = header["kind"], header["format"]
        except (ValueError, KeyError, TypeError):
            kind = version = None
        if kind != _KIND:
            raise ValueError(
                f"{self._path} is no journal of a search, so it was left alone. Name another file"
            )
        if version != FORMAT:
            raise ValueError(f"{self._path} has format {version!r}, and this Headrace reads format {FORMAT}")
        for line in lines[1:]:
            with contextlib.suppress(ValueError, KeyError, TypeError):  # cut short, so it is tried again
                row = json.loads(line)
                outcome = Outcome(**row["outcome"] | {"status": Status(row["outcome"]["status"])})
                self._rows.setdefault(row["design"], []).append((outcome, dict(row["contents"])))

    def _append(self, row: object) -> None:
        with self._path.open("a", encoding="utf-8") as file:
            file.write("\n" * bool(file.tell()) + json.dumps(row))

    def found(self, design: str) -> list[tuple[Outcome, dict[str, str]]]:
        """Each with a digest of the arrays that steered it, newest first."""
        return self._rows.get(design, [])[::-1]

    def keep(self, design: str, outcome: Outcome, contents: Mapping[str, str]) -> None:
        with self._tolerant():
            self._append({"design": design, "contents": contents, "outcome": dataclasses.asdict(outcome)})

    def finish(self) -> None:
        """The search has ended, so the next starts afresh unless the user keeps the file."""
        if not self._is_kept:
            with self._tolerant():
                self._path.unlink()
