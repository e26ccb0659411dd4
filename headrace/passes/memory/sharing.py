"""What a function shares with the rest of the design: its off-chip arrays, and the device."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import cached_property

from headrace.ir import nodes as ir
from headrace.ir.effects import effects, regions, task_effects
from headrace.ir.graph import buffer_name
from headrace.ir.names import mentions
from headrace.ir.types import OffChip
from headrace.ir.walk import statements
from headrace.passes.editing import ports

Parameter = tuple[str, str]
"""The names of a function and of one of its parameters."""


class Sharing:
    def __init__(self, program: ir.Program) -> None:
        self.program = program

    def is_aliased(self, function: ir.Function, array: ir.Array) -> bool:
        """Whether the function has several ports onto the buffer, and writes through one."""
        twins = [port for port in ports(function) if buffer_name(port) == buffer_name(array)]
        return len(twins) > 1 and any(port.name in effects(self.program, function).writes for port in twins)

    def may_touch_all(self, function: ir.Function, array: ir.Array) -> bool:
        """Whether it may read any element at any time, and write it back if it writes the array at all."""
        key = function.name, array.name
        return not (key in self._contended or key in self._parts or self.is_aliased(function, array))

    def may_touch_own(self, function: ir.Function, array: ir.Array) -> bool:
        """The same, for the elements that its accesses name under conditions that may not hold."""
        key = function.name, array.name
        return key not in self._contended or self._parts.get(key, -1) >= 0

    def owns_rows(self, function: ir.Function, array: ir.Array) -> bool:
        """Whether it is a compute unit, and no other task uses any row of the array that it does."""
        return (function.name, array.name) in self._cut_by_rows and not self.is_aliased(function, array)

    @cached_property
    def _cut_by_rows(self) -> set[Parameter]:
        bound = (binding for _, _, task in self.calls() for binding in self.bindings(task))
        shares = ((key, given.memory.share) for key, given in bound if isinstance(given.memory, OffChip))
        return {key for key, share in shares if share and (share.layout, share.axis) == ("part", 0)}

    def is_constant(self, function: ir.Function, array: ir.Array) -> bool:
        """Whether nothing in the kernel writes the buffer."""
        return (function.name, array.name) not in self._written

    def is_sole_user(self, function: ir.Function, array: ir.Array) -> bool:
        """Whether one run of the function, through one port, is all that uses the buffer."""
        if sum(buffer_name(port) == buffer_name(array) for port in ports(function)) > 1:
            return False
        for caller, region, task in self.calls():
            for given in (given for key, given in self.bindings(task) if key == (function.name, array.name)):
                uses = sum(given == symbol for s in statements(caller.body) for symbol in mentions(s))
                if uses > 1 or region not in caller.body or not self.is_sole_user(caller, given):
                    return False
        return self.instances[function.name] == 1

    @cached_property
    def instances(self) -> Counter[str]:
        """How many copies of each function the hardware holds."""
        counts = Counter({self.program.top.name: 1})
        for caller, _, task in self.calls():
            counts[task.function] += counts[caller.name]
        return counts

    def calls(self) -> Iterator[tuple[ir.Function, ir.Region, ir.Task]]:
        """Every task, callers first."""
        for function in reversed(self.program.functions):
            for region in regions(function):
                yield from ((function, region, task) for task in region.tasks)

    def bindings(self, task: ir.Task) -> Iterator[tuple[Parameter, ir.Array]]:
        """The off-chip arrays that a task is given."""
        parameters = self.program.by_name[task.function].parameters
        for parameter, given in zip(parameters, task.arguments, strict=True):
            if isinstance(given, ir.Array) and isinstance(given.memory, OffChip):
                yield (task.function, parameter.name), given

    @cached_property
    def _written(self) -> set[Parameter]:
        top = self.program.top
        buffers = {buffer_name(port) for port in ports(top) if port.name in effects(self.program, top).writes}
        found = {(top.name, port.name) for port in ports(top) if buffer_name(port) in buffers}
        for caller, _, task in self.calls():
            found.update([key for key, given in self.bindings(task) if (caller.name, given.name) in found])
        return found

    @cached_property
    def _contended(self) -> set[Parameter]:
        """Those whose buffer another task uses at the same time, where either writes it."""
        found: set[Parameter] = set()
        busy: dict[ir.Region, set[str]] = {}
        for caller, region, task in self.calls():
            if region not in busy:
                busy[region] = self._busy_buffers(region)
            for key, given in self.bindings(task):
                if buffer_name(given) in busy[region] or (caller.name, given.name) in found:
                    found.add(key)
        return found

    def _busy_buffers(self, region: ir.Region) -> set[str]:
        users: dict[str, set[ir.Task]] = defaultdict(set)
        written = set()
        for task in region.tasks:
            for _, given in self.bindings(task):
                users[buffer_name(given)].add(task)
                if given.name in task_effects(self.program, task).writes:
                    written.add(buffer_name(given))
        return {name for name in written if len(users[name]) > 1}

    @cached_property
    def _parts(self) -> dict[Parameter, int]:
        """Those that are a compute unit's part of an array, each with the axis along which it is cut."""
        found: dict[Parameter, int] = {}
        for caller, _, task in self.calls():
            for key, given in self.bindings(task):
                share = given.memory.share if isinstance(given.memory, OffChip) else None
                if (caller.name, given.name) in found:
                    found[key] = found[caller.name, given.name]
                elif share and share.layout == "part":
                    found[key] = share.axis
        return found
