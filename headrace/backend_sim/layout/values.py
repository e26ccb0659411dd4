"""The tasks' frames, the buffers between them, and the kernel's arguments."""

from __future__ import annotations

import ctypes
import math
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from headrace.backend_sim.compiled import Compiled
from headrace.backend_sim.instances import Instance, Origin
from headrace.backend_sim.layout.arena import Arena, view
from headrace.backend_sim.state import MASK, NEVER, WORD, Buffer, Group, Process, address
from headrace.backend_sim.values.frame import Link
from headrace.hardware.schedule import Launch
from headrace.ir.effects import effects
from headrace.ir.host import Inputs, Outputs
from headrace.ir.nodes import Array, Const, Stream, Var
from headrace.ir.types import Rom, Scalar, token_dtype
from headrace.passes.widths import power_above

_BATCH_BYTES = 1 << 13  # a few such buffers fit the first-level cache
_LEAST_TOKENS, _MOST_TOKENS = 64, 1 << 16  # at first; a buffer grows when it must
_RECORDS = 1 << 13
_SMALL_DESIGN = 64  # tasks; a larger one has smaller buffers and traces
_WHOLE_ARRAY = (1 << 62) - 1  # the mask of a buffer that is the caller's array of tokens


@dataclass(frozen=True, eq=False)
class Tokens:
    """A stream's buffer."""

    stream: Stream
    buffer: Buffer
    is_input: bool = False
    is_output: bool = False

    @property
    def token_bytes(self) -> int:
        return token_dtype(self.stream.token).itemsize


def scalar_at(place: int, scalar: Scalar) -> NDArray[Any]:
    """The value at an address, as an array of one."""
    return view(place, scalar.bytes).view(scalar.dtype)


def shown_at(place: int, scalar: Scalar) -> Any:
    """The value at an address, for a message."""
    value = scalar_at(place, scalar)[0]
    return scalar.from_host(value) if scalar.is_wide else value


def _room(symbol: Var | Const | Array) -> int:
    """For a scalar, or for the pointer to an array."""
    return WORD if isinstance(symbol, Array) else max(symbol.type.bytes, WORD)


class Values:
    def __init__(self, compiled: Compiled, arena: Arena) -> None:
        self._compiled, self._arena, self._top = compiled, arena, compiled.flattened.top
        instances = compiled.flattened.instances
        self._shrink = 1 if len(instances) <= _SMALL_DESIGN else 8
        self.processes = {instance: self._process(instance) for instance in instances}
        self.tokens: dict[Origin, Tokens] = {}
        self._places: dict[tuple[str, Origin], int] = {}
        self._scalars: dict[str, NDArray[Any]] = {}
        self._pointers: dict[str, ctypes.c_int64] = {}
        self._shadows: dict[str, ctypes.c_int64] = {}
        self._results = [arena.lasting.take(_room(result)) for result in self._top.function.results]
        self._place_parameters()
        for instance in instances:
            for launch in instance.children:
                self._place_streams(instance, launch)
            self.processes[instance].groups = arena.list_of(
                self._group(instance, each) for each in instance.children
            )
        for instance in instances:
            self._link(instance)
        self._ports = [each for each in self.tokens.values() if each.is_input or each.is_output]
        self._result_views = [
            scalar_at(place, result.type)
            for place, result in zip(self._results, self._top.function.results, strict=True)
        ]

    def _process(self, instance: Instance) -> Process:
        code, arena = self._compiled.code[instance], self._arena
        records = power_above(max(_RECORDS // self._shrink, 4 * code.appends))
        process = arena.new(
            Process,
            code=ctypes.addressof(self._compiled.entries[code.name]),
            frame=arena.lasting.take(max(code.layout.size, 256)),
            permits=int(instance is self._top),
            permits_per_run=1 + len(instance.takes_over),
            stops_passed=NEVER,
            words=code.sites.words,
            records=arena.lasting.take(records * (MASK + code.sites.words) * WORD),
            record_mask=records - 1,
            written=1,
            room=records // 2,  # the other half is history, in which the engine looks for a period
        )
        process.watched = address(process, "wanted")
        process.open_mask = process.frame + code.layout.place(("mask", 0))
        return process

    def _buffer(self, stream: Stream, depth: int) -> Buffer:
        size = token_dtype(stream.token).itemsize
        count = power_above(
            max(_BATCH_BYTES // self._shrink // size, _LEAST_TOKENS, min(depth + 1, _MOST_TOKENS))
        )
        return self._arena.new(Buffer, data=self._arena.lasting.take(count * size), mask=count - 1)

    def _place_parameters(self) -> None:
        function = self._top.function
        outputs = effects(self._compiled.flattened.design.program, function).puts
        for symbol in function.parameters:
            origin = Origin(self._top, symbol)
            if isinstance(symbol, Stream):
                is_output = symbol.name in outputs
                self.tokens[origin] = Tokens(symbol, self._buffer(symbol, 0), not is_output, is_output)
            elif origin.storage == origin:
                place = self._places["value", origin] = self._arena.lasting.take(_room(symbol))
                if isinstance(symbol, Var):
                    self._scalars[symbol.name] = scalar_at(place, symbol.type)
                else:
                    self._pointers[symbol.name] = ctypes.c_int64.from_address(place)

    def _place_streams(self, owner: Instance, launch: Launch) -> None:
        for stream in launch.region.streams:
            self.tokens[Origin(owner, stream)] = Tokens(stream, self._buffer(stream, launch.depths[stream]))

    def _group(self, parent: Instance, launch: Launch) -> Group:
        arena, tasks = self._arena, launch.region.tasks
        children = parent.children[launch]
        buffers = (self.tokens[Origin(parent, stream)].buffer for stream in launch.region.streams)
        group = arena.new(
            Group,
            parent=address(self.processes[parent]),
            tasks=arena.list_of(self.processes[children[task]] for task in tasks),
            buffers=arena.list_of(buffers),
        )
        for task, child in children.items():
            self.processes[child].group = address(group)
            for number, result in enumerate(task.results):
                self._set_link(child, ("result", number), self._in_frame(parent, result))
        return group

    def _in_frame(self, instance: Instance, key: Hashable) -> int:
        return self.processes[instance].frame + self._compiled.code[instance].layout.offsets[key]

    def _set_link(self, instance: Instance, link: Hashable, target: int) -> None:
        ctypes.c_int64.from_address(self._in_frame(instance, link)).value = target

    def _link(self, instance: Instance) -> None:
        self.processes[instance].successors = self._arena.list_of(
            self.processes[each] for each in instance.hands_over
        )
        for link in self._compiled.code[instance].layout.offsets:
            if isinstance(link, Link):
                self._set_link(instance, link, self.place(link.kind, instance.origin(link.symbol).storage))
        if instance is self._top:
            for number, place in enumerate(self._results):
                self._set_link(instance, ("result", number), place)

    def place(self, kind: str, origin: Origin) -> int:
        """The address of a scalar, of a buffer, or of a pointer to an array or its shadow."""
        if origin in self.tokens:
            return address(self.tokens[origin].buffer)
        if (kind, origin) not in self._places:
            self._places[kind, origin] = self._new_place(kind, origin)
        return self._places[kind, origin]

    def _new_place(self, kind: str, origin: Origin) -> int:
        (owner, symbol), lasting = origin, self._arena.lasting
        if isinstance(symbol, Const):
            place = lasting.take(_room(symbol))
            scalar_at(place, symbol.type)[0] = symbol.type.to_host(symbol.value)
            return place
        if isinstance(symbol, Var):
            return self._in_frame(owner, symbol)
        assert isinstance(symbol, Array)
        if isinstance(symbol.memory, Rom):
            place = lasting.take(len(symbol.memory.data))
            ctypes.memmove(place, symbol.memory.data, len(symbol.memory.data))
            return lasting.words([place])
        if symbol.name in owner.arguments:
            place = lasting.take(WORD)
            self._shadows[symbol.name] = ctypes.c_int64.from_address(place)
            return place
        return lasting.words([self._in_frame(owner, (kind, symbol.name))])

    def bind(self, inputs: Inputs) -> list[object]:
        """Points the kernel at its arguments. Gives what must be kept alive during the run."""
        kept: list[object] = []
        for name, scalar in self._scalars.items():
            scalar[0] = inputs[name]
        for name, pointer in self._pointers.items():
            pointer.value = inputs[name].__array_interface__["data"][0]
        for name, pointer in self._shadows.items():
            shadow = np.zeros(math.prod(inputs[name].shape), np.uint8)
            kept.append(shadow)
            pointer.value = shadow.ctypes.data
        for port in self._ports:
            if port.is_input:
                given, buffer = inputs[port.stream.name], port.buffer
                buffer.data, buffer.mask, buffer.tail = (
                    given.__array_interface__["data"][0],
                    _WHOLE_ARRAY,
                    given.size,
                )
        return kept

    def outputs(self) -> Outputs:
        streams = {
            port.stream.name: view(port.buffer.data, port.buffer.tail * port.token_bytes)
            .view(token_dtype(port.stream.token))
            .copy()
            for port in self._ports
            if port.is_output
        }
        unread = {
            port.stream.name: port.buffer.tail - port.buffer.head for port in self._ports if port.is_input
        }
        return Outputs(tuple(result.copy()[0] for result in self._result_views), streams, unread)
