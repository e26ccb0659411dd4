"""A run's roofline, ready to draw."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

from headrace.api.page.charts import Axes

if TYPE_CHECKING:
    from headrace.api.platforms.roofline import Roofline


@dataclass(frozen=True)
class Roofs:
    axes: Axes
    design: str  # outlines, for SVG
    device: str
    ceiling: float  # the operations a second that the design's roof allows at the run's intensity


def roofs(figures: Roofline) -> Roofs | None:
    """None for a run with no arithmetic or no traffic, which has no place on logarithmic axes."""
    if not figures.operations or not figures.bytes:
        return None
    design = figures.peak_operations_per_second, figures.peak_bytes_per_second
    device = figures.device_operations_per_second, figures.device_bytes_per_second
    limits = [(peak, bandwidth) for peak, bandwidth in (design, device) if 0 < peak < math.inf]
    ridges = [peak / bandwidth for peak, bandwidth in limits if bandwidth < math.inf]
    rates = (figures.operations_per_second, *(peak for peak, _ in limits))
    axes = Axes.around((figures.intensity, *ridges), rates, margin=5)
    ceiling = min(design[0], figures.intensity * design[1])
    return Roofs(axes, _outline(axes, *design), _outline(axes, *device), ceiling)


def _outline(axes: Axes, peak: float, bandwidth: float) -> str:
    if not 0 < peak < math.inf:
        return ""
    first = max(axes.x.low, axes.y.low / bandwidth)
    slope = [(first, first * bandwidth)] if bandwidth < math.inf else []
    return axes.path([*slope, (peak / bandwidth, peak), (axes.x.high, peak)])
