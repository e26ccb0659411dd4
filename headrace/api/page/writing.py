"""Gathers what the page shows, and fills its templates. They escape every value."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import jinja2

from headrace.api.page import charts, replay, usage
from headrace.api.page.graph import graph
from headrace.api.page.listing import listings
from headrace.api.page.roof import roofs
from headrace.api.page.search import Point, search
from headrace.api.page.tasks import STATES, grouped
from headrace.backend_sim.instances import Flattened

if TYPE_CHECKING:
    from headrace.api.run import Run

_T = TypeVar("_T")


def write_page(path: str | os.PathLike[str], run: Run, points: Sequence[Point] = ()) -> Path:
    """Writes the report of `run`. With the `points` of a search, it has their Pareto plot too."""
    if not isinstance(path, str | os.PathLike):
        raise TypeError(f"the report needs the path of a file, not {type(path).__name__}")
    text, file = _page(run, points, is_embedded=False), Path(path)
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text, encoding="utf-8", newline="\n")
    return file


def notebook_page(run: Run, points: Sequence[Point] = ()) -> str:
    """The report in a frame, which shares no styles or names with the notebook or with other reports."""
    return _render("notebook", run=run, page=_page(run, points, is_embedded=True))


def _page(whole: Run, points: Sequence[Point], *, is_embedded: bool) -> str:
    """The headline is that of the `whole` run, and the tables are those of its longest launch."""
    launches = list(whole._kept_launches() if is_embedded else whole._launches())
    has_all = not is_embedded or sum(launch.cycles or 0 for launch in launches) == whole.cycles
    run = max(launches, key=lambda launch: launch.cycles or 0)
    build, timing = run._build, run._timing
    design = build.timed.design
    flattened = Flattened(design)
    groups = grouped(flattened, timing)
    replays = timing is not None and (not is_embedded or (has_all and replay.is_light(launches)))
    timeline, why_no_timeline = _or_excuse(replay.timeline(run) if replays else replay.TOO_HEAVY)
    roofline, why_no_roofline = _or_excuse(replay.roofline(whole) if replays else replay.TOO_HEAVY)
    return _render(
        "page",
        is_embedded=is_embedded,
        whole=whole,
        has_all=has_all,
        run=run,
        report=run.report,
        designs=_designs(launches) if whole.cycles != run.cycles else [],
        bottleneck=(run.bottleneck or "").removeprefix("Bottleneck: "),
        traffic=sum(use.bytes_read + use.bytes_written for each in launches for use in each.ports.values()),
        task_count=sum(len(group.members) for group in groups),
        groups=sorted(groups, key=lambda group: group.rank),
        graph=graph(flattened, groups, timing),
        timeline=timeline,
        why_no_timeline=why_no_timeline,
        listings=listings(run.report, build.translation),
        fifos=usage.fifos(timing, timeline) if timing else [],
        ports=usage.ports(design, timing, timeline) if timing else [],
        resources=usage.resources(run.report, design.target.device),
        roofline=roofline,
        why_no_roofline=why_no_roofline,
        roofs=roofline and roofs(roofline),
        search=search(points) if points else None,
    )


def _or_excuse(found: _T | str) -> tuple[_T | None, str]:
    return (None, found) if isinstance(found, str) else (found, "")


def _designs(launches: Sequence[Run]) -> list[tuple[str, int, int]]:
    """The name, launches and cycles of each design, the longest first."""
    cycles = defaultdict(list)
    for launch in launches:
        cycles[launch._build].append(launch.cycles or 0)
    rows = [(build.report.kernel, len(each), sum(each)) for build, each in cycles.items()]
    return sorted(rows, key=lambda row: -row[2])


def _render(template: str, **values: Any) -> str:
    """A file's name may hold bytes that are no text, which come out as escapes."""
    text = _environment().get_template(f"{template}.html.j2").render(values)
    return text.encode(errors="backslashreplace").decode()


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(si=charts.si, percent=charts.percent, commas="{:,}".format)
    environment.globals.update(round_ticks=charts.round_ticks, STATES=STATES)
    return environment
