"""Times a schedule by its rules, for all the nodes of a step at once."""

from __future__ import annotations

from collections import defaultdict

import numpy as np

from headrace.cluster.machine import Floats, Machine
from headrace.cluster.schedule import Job, Transfer, Work
from headrace.cluster.timeline import Messages, Tasks, Timeline


def timeline_of(job: Job) -> Timeline:
    clocks = _Clocks(job.machine)
    for step in job.steps():
        if isinstance(step, Work):
            clocks.work(step)
        else:
            clocks.transfer(step)
    seconds = max(clocks.units.max(), clocks.links.max())
    return Timeline(len(job.machine), float(seconds), clocks.tasks, clocks.messages)


class _Clocks:
    """When each node's units, link and buffers are next free."""

    def __init__(self, machine: Machine) -> None:
        self.machine = machine
        self.units, self.links = np.zeros(len(machine)), np.zeros(len(machine))
        self.buffers: dict[str, Floats] = defaultdict(lambda: np.zeros(len(machine)))
        self.tasks: list[Tasks] = []
        self.messages: list[Messages] = []
        self._processor_pace, self._fpga_pace = (
            1 / np.where(rates > 0, rates, np.inf) for rates in (machine.processor_rates, machine.fpga_rates)
        )
        self._link_pace = machine.dtype.itemsize / machine.links

    def work(self, step: Work) -> None:
        nodes = step.nodes
        start = self.units[nodes]
        for buffer in step.buffers:
            start = np.maximum(start, self.buffers[buffer][nodes])
        processor_end = start + step.processor_flops * self._processor_pace[nodes]
        fpga_end = start + step.fpga_flops * self._fpga_pace[nodes]
        self.units[nodes] = end = np.maximum(processor_end, fpga_end)
        for buffer in step.buffers:
            self.buffers[buffer][nodes] = end
        self.tasks.append(Tasks(step.label, nodes, start, processor_end, fpga_end))

    def transfer(self, step: Transfer) -> None:
        senders, receivers, latencies = step.senders, step.receivers, self.machine.latencies
        source, target = self.buffers[step.source], self.buffers[step.target]
        seconds = step.sizes * np.maximum(self._link_pace[senders], self._link_pace[receivers])
        seconds += np.maximum(latencies[senders], latencies[receivers])
        seconds *= senders != receivers
        start = np.maximum(
            np.maximum(self.links[senders], source[senders]),
            np.maximum(self.links[receivers], target[receivers]),
        )
        if step.hub is not None:  # each also waits for the one before
            before = np.cumsum(seconds) - seconds
            start = before + np.maximum.accumulate(start - before)
        end = start + seconds
        for clocks, nodes in (
            (self.links, senders),
            (self.links, receivers),
            (source, senders),
            (target, receivers),
        ):
            np.maximum.at(clocks, nodes, end)
        self.messages.append(Messages(step.label, senders, receivers, start, end))
