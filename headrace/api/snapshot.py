"""A run's inputs as they were before it, kept in bounded memory for `Run.emit` and `Run.roofline`.

Copying every array would cost as much as simulating a fast kernel, and double the memory. So past a
budget, an array that is only read is kept by reference, one that is only written is not kept, and one
that is updated in place is lost.
"""

from __future__ import annotations

import copy
from collections.abc import Collection, Iterable
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from headrace.api.build import Build
    from headrace.ir.host import HostValue, Inputs

COPIED_BYTES = 1 << 20
IN_PLACE_BYTES = 16 << 20  # larger, since nothing else can bring these arrays back
_LEAN_BYTES = 4096  # the largest array that a lean snapshot copies
_SAMPLES = 1021


class Snapshot:
    """A lean one serves only to count operations. It is lean from the start if any array is `absent`."""

    __slots__ = ("_absent", "_blank", "_borrowed", "_inputs", "_is_lean", "_lost", "_originals", "_written")

    def __init__(self, build: Build, inputs: Inputs, absent: Collection[str] = ()) -> None:
        self._inputs, self._absent, self._is_lean = dict(inputs), absent, bool(absent)
        self._written = build.translation.written
        self._originals: Inputs = {}  # of the arrays that were copied, and are only read
        self._borrowed: dict[str, bytes] = {}
        self._blank = [scratch.array.name for scratch in build.translation.scratch]
        self._lost: list[str] = []
        room, in_place_room = (_LEAN_BYTES, 0) if absent else (COPIED_BYTES, IN_PLACE_BYTES)
        for name, value in inputs.items():
            if not isinstance(value, np.ndarray) or name in self._blank or name in absent:
                continue
            if value.nbytes <= room:
                self._inputs[name], room = value.copy(), room - value.nbytes
                if name not in self._written:
                    self._originals[name] = value
            elif name not in self._written or absent:  # an estimate writes nothing
                self._borrowed[name] = _sample(value)
            elif name not in build.read_arrays:
                self._blank.append(name)
            elif value.nbytes <= in_place_room:
                self._inputs[name], in_place_room = value.copy(), in_place_room - value.nbytes
            else:
                self._lost.append(name)
        for name in self._blank + self._lost:  # only the shape is needed, so let the memory go
            self._inputs[name] = _shape_only(inputs[name])

    @property
    def is_whole(self) -> bool:
        return not self._lost

    @property
    def kept(self) -> Inputs:
        """Every input. Some arrays may have only their shape."""
        return self._inputs

    def lean(self) -> Snapshot:
        """Without the larger copies."""
        lean = copy.copy(self)
        lean._inputs, lean._borrowed, lean._lost = dict(self._inputs), dict(self._borrowed), list(self._lost)
        lean._is_lean, lean._originals = True, {}
        for name, value in self._inputs.items():
            if value.nbytes <= _LEAN_BYTES or name in (*self._borrowed, *self._blank, *self._absent):
                continue
            if name in self._originals:
                lean._inputs[name], lean._borrowed[name] = self._originals[name], _sample(np.asarray(value))
            elif name not in self._lost:
                lean._inputs[name] = _shape_only(value)
                lean._lost.append(name)
        return lean

    def unknown(self) -> frozenset[str]:
        """The arguments whose contents before the run are not to be had."""
        return frozenset((*self._absent, *self._lost, *self._changed()))

    def stand_ins(self, names: Iterable[str]) -> Inputs:
        """Inputs that a run may change, with zeros for the contents that were not kept."""
        found = {name: self._inputs[name] for name in names if name in self._inputs}
        for name, value in found.items():
            if name in (*self._absent, *self._lost, *self._blank):
                found[name] = np.zeros(value.shape, value.dtype)
            elif name in self._written:
                found[name] = value.copy()
        return found

    def _changed(self) -> list[str]:
        samples = self._borrowed.items()
        return [name for name, sample in samples if _sample(np.asarray(self._inputs[name])) != sample]

    def inputs(self) -> Inputs | None:
        """For a testbench. A lean snapshot has none."""
        if self._is_lean:
            return None
        remedy = "Pass the inputs to the kernel's own method, as in kernel.emit(directory, *args)."
        for name in self._lost:
            raise ValueError(f"the run updated `{name}` in place, and it was too large to keep. {remedy}")
        for name in self._changed():
            raise ValueError(f"`{name}` has changed since the run, and was too large to keep. {remedy}")
        blanks = {name: np.zeros(self._inputs[name].shape, self._inputs[name].dtype) for name in self._blank}
        return {**self._inputs, **blanks}


def _shape_only(array: HostValue) -> NDArray[Any]:
    return np.broadcast_to(np.zeros((), array.dtype), array.shape)


def _sample(array: NDArray[Any]) -> bytes:
    flat = array.reshape(-1)
    return flat[:: len(flat) // _SAMPLES | 1].tobytes() + flat[-1:].tobytes()
