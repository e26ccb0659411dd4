"""The points of a search, as Pareto plots and a table."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

from headrace.api.page.charts import Axes


class Point(Protocol):
    """One design of a search. Its figures are None if it was not timed."""

    @property
    def schedule(self) -> str: ...
    @property
    def status(self) -> str: ...
    @property
    def note(self) -> str: ...
    @property
    def cycles(self) -> int | None: ...
    @property
    def seconds(self) -> float | None: ...
    @property
    def joules(self) -> float | None: ...
    @property
    def area(self) -> float | None: ...
    @property
    def pareto(self) -> bool: ...
    @property
    def best(self) -> bool: ...


@dataclass(frozen=True)
class Scatter:
    axes: Axes
    dots: list[tuple[float, float, Point]]  # in pixels, the best last
    front: str  # a staircase through the points that no other beats on these two axes


@dataclass(frozen=True)
class Search:
    statuses: list[tuple[str, int]]
    rows: list[Point]  # the best, the front, and then the others by time
    time: Scatter | None
    energy: Scatter | None

    @staticmethod
    def choices(point: Point) -> str:
        """What tells its schedule from the others: all but the format and the bounds."""
        lines = (line for line in point.schedule.split("; ") if not line.startswith(("schedule ", "assert ")))
        return "; ".join(lines) or "as written"

    @staticmethod
    def bounds(point: Point) -> str:
        return "; ".join(line for line in point.schedule.split("; ") if line.startswith("assert "))


def search(points: Sequence[Point]) -> Search:
    ranked = sorted(points, key=lambda point: (not point.best, not point.pareto, point.seconds or math.inf))
    return Search(
        Counter(str(point.status) for point in points).most_common(),
        ranked,
        _scatter(ranked[::-1], lambda point: point.seconds),
        _scatter(ranked[::-1], lambda point: point.joules),
    )


def _scatter(points: Sequence[Point], cost: Callable[[Point], float | None]) -> Scatter | None:
    found = [
        (x, y, point) for point in points if (x := point.area) and (y := cost(point)) and x + y < math.inf
    ]
    if not found:
        return None
    axes = Axes.around((x for x, _, _ in found), (y for _, y, _ in found))
    corners: list[tuple[float, float]] = []
    for x, y in sorted((x, y) for x, y, point in found if point.pareto):
        if not corners:
            corners.append((x, y))
        elif y < corners[-1][1]:
            corners += [(x, corners[-1][1]), (x, y)]
    dots = [(axes.x.at(x), axes.y.at(y), point) for x, y, point in found]
    return Scatter(axes, dots, axes.path(corners) if corners else "")
