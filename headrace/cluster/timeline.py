"""What each node does when, in modelled seconds."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from headrace.api.display import Displayed, Part
from headrace.cluster.machine import Floats, Ints
from headrace.kernels.hosting import whole

LANES = "processor", "fpga", "link"
_COLUMNS, _MOST_NODES = 72, 12  # of the printed chart
_SHADES = " .:+#"


class Span(NamedTuple):
    node: int
    lane: str  # one of LANES
    label: str
    start: float
    end: float
    peer: int | None = None  # the node at the link's other end


class Tasks(NamedTuple):
    """The times of one step of work."""

    label: str
    nodes: Ints
    start: Floats
    processor_end: Floats
    fpga_end: Floats


class Messages(NamedTuple):
    """The times of one step of transfers."""

    label: str
    senders: Ints
    receivers: Ints
    start: Floats
    end: Floats


class Usage(NamedTuple):
    """Seconds, for each node."""

    working: Floats
    linking: Floats
    both: Floats


class Timeline(Displayed):
    """Prints as a chart. Iterating gives every `Span`, node by node."""

    def __init__(self, nodes: int, seconds: float, tasks: list[Tasks], messages: list[Messages]) -> None:
        self.nodes, self.seconds, self._tasks, self._messages = nodes, seconds, tasks, messages

    def __repr__(self) -> str:
        return f"<Timeline of {self.nodes} nodes, {self.seconds:.4g} s>"

    def __iter__(self) -> Iterator[Span]:
        return (span for node in range(self.nodes) for span in self.spans(node))

    def spans(self, node: int) -> list[Span]:
        """One node's, in the order in which they start."""
        node, spans = whole("node", node, 0, self.nodes - 1), []
        for label, nodes, start, *ends in self._tasks:
            for i in (nodes == node).nonzero()[0]:
                for lane, end in zip(LANES, ends, strict=False):
                    spans.append(Span(node, lane, label, float(start[i]), float(end[i])))
        for label, senders, receivers, start, end in self._messages:
            for i in ((senders == node) != (receivers == node)).nonzero()[0]:
                peer = int(senders[i] + receivers[i] - node)
                spans.append(Span(node, "link", label, float(start[i]), float(end[i]), peer))
        return sorted((span for span in spans if span.end > span.start), key=lambda span: span.start)

    @cached_property
    def usage(self) -> Usage:
        usage = Usage(*np.zeros((3, self.nodes)))
        if not self._tasks:
            return usage
        work = [
            (each.nodes, each.start, np.maximum(each.processor_end, each.fpga_end)) for each in self._tasks
        ]
        links = [
            (ends, each.start, each.end) for each in self._messages for ends in (each.senders, each.receivers)
        ]
        for node, (busy, linked) in enumerate(zip(self._by_node(work), self._by_node(links), strict=True)):
            usage.working[node], usage.linking[node] = (
                np.sum(busy[1] - busy[0]),
                np.sum(linked[1] - linked[0]),
            )
            usage.both[node] = np.sum(_busy_until(linked[1], *busy) - _busy_until(linked[0], *busy))
        return usage

    def _by_node(self, intervals: Sequence[tuple[Ints, Floats, Floats]]) -> Iterator[tuple[Floats, Floats]]:
        nodes, starts, ends = zip(*intervals, strict=True)
        # Narrow integers get a radix sort.
        owners = np.concatenate(nodes, dtype=np.min_scalar_type(self.nodes), casting="unsafe")
        start, end = np.concatenate(starts), np.concatenate(ends)
        edges = np.cumsum(np.bincount(owners, minlength=self.nodes))[:-1]
        return ((start[own], end[own]) for own in np.split(np.argsort(owners, kind="stable"), edges))

    def _lanes(self) -> Iterator[tuple[str, list[Span]]]:
        """The named rows of a chart, for nodes spread evenly from the first to the last."""
        for node in np.linspace(0, self.nodes - 1, min(self.nodes, _MOST_NODES)).round().astype(int):
            spans = self.spans(node)
            for lane in LANES:
                if own := [span for span in spans if span.lane == lane]:
                    yield f"{node} {lane}", own

    def _parts(self) -> list[Part]:
        edges, lines = np.linspace(0, self.seconds, _COLUMNS + 1), []
        for name, spans in self._lanes():
            start, end = np.array([(span.start, span.end) for span in spans]).T
            busy = np.diff(_busy_until(edges, start, end)) / np.diff(edges)
            shades = np.digitize(busy, [1e-9, 0.25, 0.6, 0.9])
            lines.append(f"{name:<15}|{''.join(_SHADES[shade] for shade in shades)}|")
        lines.append(f"{'':<15}0{f'{self.seconds:.4g} s':>{_COLUMNS + 1}}")
        lines.append("Busy for: # over 90 %, + over 60 %, : over 25 %, . less. Times are modelled.")
        return ["\n".join(lines)]

    def _repr_html_(self) -> str:
        return f"<pre>{self}</pre>"

    def plot(self, axes: Any = None) -> Any:
        """Draws on matplotlib's `axes`, or on new ones, and gives them."""
        if axes is None:
            from matplotlib import pyplot

            axes = pyplot.subplots(layout="constrained")[1]
        lanes = dict(self._lanes())
        colours: dict[str, str] = {}
        for row, spans in enumerate(lanes.values()):
            bars: dict[str, list[tuple[float, float]]] = {}
            for span in spans:
                name = f"link: {span.label}" if span.lane == "link" else span.label
                bars.setdefault(name, []).append((span.start, span.end - span.start))
            for name, own in bars.items():
                legend = None if name in colours else name
                colour = colours.setdefault(name, f"C{len(colours)}")
                axes.broken_barh(
                    own, (row - 0.4, 0.8), facecolor=colour, linewidth=0, snap=False, label=legend
                )
        axes.set_yticks(range(len(lanes)), list(lanes))
        axes.set(xlabel="modelled seconds", ylim=(len(lanes), -1))
        if colours:
            axes.legend(loc="upper left", bbox_to_anchor=(1, 1))
        return axes


def _busy_until(times: Floats, start: Floats, end: Floats) -> Floats:
    """How much of these intervals, which are in order, lies before each of `times`."""
    if not len(start):
        return np.zeros(len(times))
    total = np.cumsum(end - start)
    edges = np.maximum.accumulate(np.column_stack([start, end]).ravel())
    return np.interp(times, edges, np.column_stack([total - (end - start), total]).ravel())
