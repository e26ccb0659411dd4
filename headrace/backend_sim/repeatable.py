"""Finds what the kernel does again and again, and whose timing only a few scalars decide."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from typing import NamedTuple

from headrace.backend_sim.slicing import Slice
from headrace.backend_sim.values.flow import exposed
from headrace.hardware.schedule import Branch, Design, Launch, Pipeline, Repeat, Steps, all_steps
from headrace.ir.effects import body_effects
from headrace.ir.graph import buffer_name
from headrace.ir.liveness import live_after
from headrace.ir.nodes import Array, Body, Var
from headrace.ir.walk import assigned, breaks, local_arrays


class Repeatable(NamedTuple):
    """The kernel's variables that steer it, and those that it sets and that steer something."""

    inputs: tuple[Var, ...]
    outputs: tuple[Var, ...]


def outer_loops(steps: Steps) -> Iterator[Repeat]:
    """Those round other loops or regions, if their iterations follow each other."""
    for step in steps:
        if isinstance(step, Branch):
            yield from outer_loops((*step.then, *step.otherwise))
        elif isinstance(step, Repeat) and not step.overlaps:
            inner = all_steps(step.steps)
            yield from [step] * any(isinstance(each, Pipeline | Repeat | Launch) for each in inner)


class Finder:
    def __init__(self, design: Design, steering: Slice) -> None:
        self._program, self._top, self._slice = design.program, design.program.top, steering
        written = body_effects(self._program, self._top.body).writes
        arrays = [
            *(each for each in self._top.parameters if isinstance(each, Array)),
            *local_arrays(self._top),
        ]
        changing = {buffer_name(array) for array in arrays if array.name in written}
        self._unsteady = {
            array.name
            for array in arrays
            if buffer_name(array) in changing and steering.steers(self._top, array)
        }

    def within(self, loop: Repeat, overlapped: Collection[Launch]) -> dict[Repeat | Launch, Repeatable]:
        """The loop's whole iteration if its counter steers nothing, and otherwise each region in it."""
        body = loop.loop.body
        if (
            not self._slice.steers(self._top, loop.loop.counter)
            and not breaks(body)
            and self._is_steady(body)
        ):
            live = exposed(body, set()) | (assigned(body) & live_after(self._top)[loop.loop])
            return {loop: Repeatable(self._steering(live), self._steering(live & assigned(body)))}
        launches = (
            step for step in all_steps(loop.steps) if isinstance(step, Launch) and step not in overlapped
        )
        return {launch: self._of_region(launch) for launch in launches if self._is_steady((launch.region,))}

    def _of_region(self, launch: Launch) -> Repeatable:
        """A variable that steers the kernel need not steer the tasks that it is passed to."""
        given = {
            argument
            for task in launch.region.tasks
            for callee in [self._program.by_name[task.function]]
            for parameter, argument in zip(callee.parameters, task.arguments, strict=True)
            if isinstance(argument, Var) and self._slice.steers(callee, parameter)
        }
        return Repeatable(self._steering(given), self._steering(assigned((launch.region,))))

    def _is_steady(self, body: Body) -> bool:
        """Not if it uses the kernel's own streams, or an array that both changes and steers."""
        done = body_effects(self._program, body)
        ports = {parameter.name for parameter in self._top.parameters}
        return ports.isdisjoint((*done.gets, *done.puts)) and self._unsteady.isdisjoint(
            (*done.reads, *done.writes)
        )

    def _steering(self, variables: set[Var]) -> tuple[Var, ...]:
        own = (each for each in variables if each not in self._top.parameters)  # which never change
        return tuple(sorted((each for each in own if self._slice.steers(self._top, each)), key=str))
