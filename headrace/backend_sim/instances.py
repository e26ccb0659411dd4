"""The design flattened: one instance for each task that the hardware holds, with its arguments traced."""

from __future__ import annotations

import enum
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from headrace.backend_sim.repeatable import Finder, Repeatable, outer_loops
from headrace.backend_sim.slicing import Slice
from headrace.hardware.schedule import Design, Launch, Repeat, all_steps
from headrace.ir import graph
from headrace.ir.effects import depends_on_timing
from headrace.ir.nodes import Array, Const, Declare, Function, Symbol, Task
from headrace.ir.walk import statements


class Origin(NamedTuple):
    """The task in which a symbol lives, and its name there. The kernel owns its own parameters."""

    owner: Instance
    symbol: Const | Symbol

    @property
    def storage(self) -> Origin:
        """The same for all ports onto one buffer."""
        if isinstance(self.symbol, Array) and graph.buffer_name(self.symbol) != self.symbol.name:
            return self.owner.arguments[graph.buffer_name(self.symbol)]
        return self


class Shadow(enum.Flag):
    """What a task does with an array's shadow: a byte for each element, set where reading is a fault."""

    UNWRITTEN = enum.auto()  # `hr.empty` sets it, stores clear it, and loads check it
    READS_FIRST = enum.auto()  # the reader of an in-place update checks it
    WRITES_SECOND = enum.auto()  # the writer sets it
    RESETS = enum.auto()  # and their region clears it


@dataclass(eq=False)
class Instance:
    name: str
    function: Function
    task: Task | None = None
    arguments: dict[str, Origin] = field(default_factory=dict)
    children: dict[Launch, dict[Task, Instance]] = field(default_factory=dict)
    shadows: dict[str, Shadow] = field(default_factory=dict)
    hands_over: list[Instance] = field(default_factory=list)  # the readers of its ping-pong buffers
    takes_over: list[Instance] = field(default_factory=list)  # and the writers of those that it reads
    on_cycle: bool = False
    is_lazy: bool = False  # it runs only when nothing else can, which brings out any race of its reads

    def origin(self, symbol: Const | Symbol) -> Origin:
        if isinstance(symbol, Const) or symbol.name not in self.arguments:
            return Origin(self, symbol)
        return self.arguments[symbol.name]

    def family(self) -> Iterator[Instance]:
        """Itself and all below it, parents first."""
        yield self
        for tasks in self.children.values():
            for child in tasks.values():
                yield from child.family()


class Names:
    """Gives each path once, and then `path#2` and so on."""

    def __init__(self) -> None:
        self._uses: dict[str, int] = defaultdict(int)

    def within(self, owner: Instance, name: str) -> str:
        path = f"{owner.name}.{name}" if owner.task else name
        self._uses[path] += 1
        return path if self._uses[path] == 1 else f"{path}#{self._uses[path]}"


class Flattened:
    def __init__(self, design: Design) -> None:
        self.design = design
        self.is_lock_step = depends_on_timing(design.program)
        self._names = Names()
        self._steps = {function: list(all_steps(steps)) for function, steps in design.steps.items()}
        function = design.program.top
        self.top = Instance(function.name, function)
        self.top.arguments = {symbol.name: Origin(self.top, symbol) for symbol in function.parameters}
        self._expand(self.top)
        self.instances = list(self.top.family())
        self._shadow_empty_arrays()
        self.lags = {
            launch: 2 * len(launch.region.tasks)
            for steps in self._steps.values()
            for step in steps
            # Values run an iteration at a time, so a question in one cannot wait for the next to start.
            if isinstance(step, Repeat) and step.overlaps and not self.is_lock_step
            for launch in all_steps(step.steps)
            if isinstance(launch, Launch)
        }
        """How many launches of an overlapped region may be under way, which is more than ever are."""

    @cached_property
    def slice(self) -> Slice:
        return Slice(self.design)

    @cached_property
    def repeated(self) -> dict[Repeat | Launch, Repeatable]:
        """The iterations and regions that need be timed only once."""
        loops = [] if self.is_lock_step else list(outer_loops(self.design.steps[self.top.function]))
        finder = Finder(self.design, self.slice) if loops else None
        return {
            part: found for loop in loops if finder for part, found in finder.within(loop, self.lags).items()
        }

    def _expand(self, parent: Instance) -> None:
        program = self.design.program
        for launch in self._steps[parent.function]:
            if not isinstance(launch, Launch):
                continue
            region = launch.region
            cyclic = graph.feedback_tasks(program, region)
            children = parent.children[launch] = {task: self._child(parent, task) for task in region.tasks}
            for task, child in children.items():
                child.on_cycle = parent.on_cycle or task in cyclic
                self._expand(child)
            for symbol, writer, reader in graph.channels(program, region):
                if isinstance(symbol, Array) and children[reader] not in children[writer].hands_over:
                    children[writer].hands_over.append(children[reader])
                    children[reader].takes_over.append(children[writer])
            for array, reader, writer in graph.in_place_updates(program, region):
                storage = parent.origin(array).storage
                parent.shadows[array.name] = parent.shadows.get(array.name, Shadow(0)) | Shadow.RESETS
                _give_role(children[writer], storage, Shadow.WRITES_SECOND)
                _give_role(children[reader], storage, Shadow.READS_FIRST)
                for member in children[reader].family():
                    member.is_lazy = True

    def _child(self, parent: Instance, task: Task) -> Instance:
        function = self.design.program.by_name[task.function]
        pairs = zip(function.parameters, task.arguments, strict=True)
        arguments = {parameter.name: parent.origin(argument) for parameter, argument in pairs}
        return Instance(self._names.within(parent, task.name), function, task, arguments)

    def _shadow_empty_arrays(self) -> None:
        declared = {
            function: {
                s.array for s in statements(function.body) if isinstance(s, Declare) and s.contents == "empty"
            }
            for function in self._steps
        }
        empty = {
            instance.origin(array) for instance in self.instances for array in declared[instance.function]
        }
        for owner, symbol in empty:
            assert isinstance(symbol, Array)
            owner.shadows[symbol.name] = Shadow.UNWRITTEN
        for instance in self.instances if empty else ():
            for name, origin in instance.arguments.items():
                if origin in empty:
                    instance.shadows[name] = Shadow.UNWRITTEN


def _give_role(task: Instance, storage: Origin, role: Shadow) -> None:
    for member in task.family():
        for name, origin in member.arguments.items():
            if origin.storage == storage:
                member.shadows[name] = member.shadows.get(name, Shadow(0)) | role
