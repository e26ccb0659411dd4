"""Every point that a search tried, and its files."""

from __future__ import annotations

import csv
import dataclasses
import enum
import io
import json
import math
import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, overload

from headrace.api import display
from headrace.api.frames import entry_point

FORMAT = 1


class Status(enum.StrEnum):
    OK = "ok"
    TOO_LARGE = "too large"  # for the room, so it was not timed
    SLOWER = "slower"  # stopped, or ruled out by its roofline, once a design no larger had beaten it
    UNFINISHED = "unfinished"  # timing it took too long
    COMPILE_ERROR = "compile error"
    DEADLOCK = "deadlock"
    SIMULATION_ERROR = "simulation error"
    WRONG = "wrong values"
    CRASHED = "crashed"  # a fault of Headrace or of a worker


@dataclasses.dataclass(frozen=True)
class Point:
    """One design. Its figures are modelled, and None where it did not get so far."""

    schedule: str  # on one line, as `configure(schedule=...)` takes it
    status: Status
    cycles: int | None = None
    seconds: float | None = None
    joules: float | None = None
    area: float | None = None  # the largest share that it takes of any of the device's resources
    lut: int | None = None
    ff: int | None = None
    dsp: int | None = None
    bram18: int | None = None
    uram: int | None = None
    ports: int | None = None
    pareto: bool = False  # whether no other is as good in time, energy and area, and better in one
    best: bool = False
    note: str = ""


def with_front(points: Iterable[Point]) -> list[Point]:
    """Marks those on the Pareto front. Of equal ones, the winner or else the first."""
    points = list(points)
    front: dict[int, tuple[float, ...]] = {}
    costs = {
        at: (point.seconds or 0, point.area or 0, point.joules or 0)
        for at, point in enumerate(points)
        if point.status is Status.OK
    }
    for at in sorted(costs, key=lambda at: (costs[at], not points[at].best)):
        if not any(all(a <= b for a, b in zip(other, costs[at], strict=True)) for other in front.values()):
            front[at] = costs[at]
    return [dataclasses.replace(point, pareto=at in front) for at, point in enumerate(points)]


class Table(display.Displayed, Sequence[Point]):
    """The points, in the order in which they were tried."""

    def __init__(self, points: Iterable[Point]) -> None:
        self._points = tuple(points)

    def __len__(self) -> int:
        return len(self._points)

    @overload
    def __getitem__(self, at: int) -> Point: ...
    @overload
    def __getitem__(self, at: slice) -> Sequence[Point]: ...
    def __getitem__(self, at: int | slice) -> Point | Sequence[Point]:
        return self._points[at]

    def __repr__(self) -> str:
        return f"<table of {len(self)} points, {len(self.pareto)} on the Pareto front>"

    @property
    def pareto(self) -> Table:
        """The Pareto front in time, energy and area, quickest first."""
        return Table(sorted((point for point in self if point.pareto), key=_time))

    def as_dicts(self) -> list[dict[str, Any]]:
        """Plain rows, as `pandas.DataFrame` takes them."""
        return [dataclasses.asdict(point) | {"status": point.status.value} for point in self]

    @entry_point
    def save(self, path: str | os.PathLike[str]) -> Path:
        """As CSV or JSON, by the file's ending."""
        text = (
            self._csv()
            if is_csv(path)
            else json.dumps({"format": FORMAT, "points": self.as_dicts()}, indent=1)
        )
        Path(path).write_text(text, encoding="utf-8", newline="")
        return Path(path)

    def _csv(self) -> str:
        text = io.StringIO()
        writer = csv.DictWriter(text, ["format", *(field.name for field in dataclasses.fields(Point))])
        writer.writeheader()
        for row in self.as_dicts():
            is_formula = row["note"].startswith(("=", "+", "-", "@"))  # to a spreadsheet
            writer.writerow({"format": FORMAT, **row, "note": "'" * is_formula + row["note"]})
        return text.getvalue()

    def _parts(self) -> list[display.Part]:
        rows = [
            (
                "* " * point.best + _in_short(point.schedule),
                point.status.value + ", Pareto" * point.pareto,
                point.cycles or "",
                "" if point.seconds is None else display.duration(point.seconds),
                "" if point.joules is None else f"{point.joules:.3g}",
                "" if point.area is None else f"{point.area:.1%}",
            )
            for point in sorted(self, key=_time)
        ]
        return [display.Table(("schedule", "status", "cycles", "time", "joules", "area"), rows, len(rows))]


def is_csv(path: str | os.PathLike[str]) -> bool:
    ending = Path(path).suffix.lower()
    if ending not in (".csv", ".json"):
        raise ValueError(f"a table is saved as .csv or .json, and {os.fspath(path)!r} is neither")
    return ending == ".csv"


def _time(point: Point) -> float:
    return math.inf if point.seconds is None else point.seconds


def _in_short(schedule: str) -> str:
    lines = schedule.split("; ")[1:]
    bounds = sum(line.startswith("assert ") for line in lines)
    kept = [line.removeprefix("for ") for line in lines if not line.startswith("assert ")]
    return "; ".join(kept + [f"{bounds} bound{'s' * (bounds > 1)}"] * bool(bounds)) or "as written"
