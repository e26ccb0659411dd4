"""What the IR's values are, and where they are kept."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np

Number = bool | int | float
Data = bytes

MAX_INTEGER_BITS = 8192


@dataclass(frozen=True)
class Scalar:
    """The type of an expression. The front end takes complex numbers and records apart into these."""

    kind: Literal["bool", "int", "uint", "float"]
    bits: int

    def __str__(self) -> str:
        return "bool" if self.kind == "bool" else f"{self.kind[0]}{self.bits}"

    @property
    def is_float(self) -> bool:
        return self.kind == "float"

    @property
    def is_integer(self) -> bool:
        return self.kind in ("int", "uint")

    @property
    def is_signed(self) -> bool:
        return self.kind == "int"

    @property
    def lowest(self) -> int:
        return -(1 << self.bits - 1) if self.is_signed else 0

    @property
    def highest(self) -> int:
        return (1 << self.bits - self.is_signed) - 1

    @property
    def is_wide(self) -> bool:
        """Whether it is an integer that no register of a processor holds."""
        return self.bits > 64

    @cached_property
    def container(self) -> Scalar:
        """What holds it in a processor's memory, extended by its sign: a power of two of bytes."""
        return Scalar(self.kind, max(1 << (self.bits - 1).bit_length(), 8)) if self.is_integer else self

    @cached_property
    def dtype(self) -> np.dtype[Any]:
        """The container's. A wide integer is a record of 64-bit words, the lowest first."""
        if self.is_wide:
            return np.dtype([("words", np.uint64, (self.container.bits // 64,))], align=True)
        return np.dtype("bool" if self.kind == "bool" else f"{self.kind}{self.container.bits}")

    def to_host(self, value: Number) -> Any:
        """A value of this type as a NumPy scalar."""
        if not self.is_wide:
            return self.dtype.type(value)
        return np.frombuffer(int(value).to_bytes(self.bytes, "little", signed=self.is_signed), self.dtype)[0]

    def from_host(self, value: Any) -> Number:
        number: Number = self.values_in(value.tobytes())[0] if self.is_wide else value.item()
        return number

    def values_in(self, data: Data) -> list[Number]:
        """The elements of an array, from its memory."""
        if not self.is_wide:
            return list(np.frombuffer(data, self.dtype).tolist())
        pieces = (data[at : at + self.bytes] for at in range(0, len(data), self.bytes))
        return [int.from_bytes(piece, "little", signed=self.is_signed) for piece in pieces]

    @property
    def bytes(self) -> int:
        return self.dtype.itemsize

    def wrap(self, value: Number) -> Number:
        """`value` as this type holds it: integers wrap and floats round."""
        if self.kind == "bool":
            return bool(value)
        if self.is_integer:
            return (int(value) - self.lowest) % (1 << self.bits) + self.lowest
        with np.errstate(all="ignore"):
            return float(self.dtype.type(value))


BOOL = Scalar("bool", 1)
I8, I16, I32, I64 = (Scalar("int", bits) for bits in (8, 16, 32, 64))
U8, U16, U32, U64 = (Scalar("uint", bits) for bits in (8, 16, 32, 64))
F16, F32, F64 = (Scalar("float", bits) for bits in (16, 32, 64))
SCALARS = {str(scalar): scalar for scalar in (BOOL, I8, I16, I32, I64, U8, U16, U32, U64, F16, F32, F64)}


def scalar_named(name: str) -> Scalar | None:
    """The inverse of `str`. An integer may have any width."""
    match = re.fullmatch(r"([iu])([1-9]\d{0,3})", name)
    if name in SCALARS or not match or int(match[2]) > MAX_INTEGER_BITS:
        return SCALARS.get(name)
    return Scalar("int" if match[1] == "i" else "uint", int(match[2]))


MAX_DIMENSION = 1 << 40
"""No array has a longer dimension, or more elements. Range analysis relies on it."""


@dataclass(frozen=True)
class Field:
    """One part of a stream's token: a scalar, or a vector if it has a shape."""

    name: str
    element: Scalar
    shape: tuple[int, ...] = ()

    @property
    def bits(self) -> int:
        return self.element.bits * math.prod(self.shape)


def token_dtype(token: tuple[Field, ...]) -> np.dtype[Any]:
    """A token's layout on the host, which is that of a C struct."""
    return np.dtype([(field.name, field.element.dtype, field.shape) for field in token], align=True)


@dataclass(frozen=True)
class Partition:
    kind: Literal["cyclic", "block", "complete"]
    dim: int
    factor: int = 0  # 0 for a complete partition


@dataclass(frozen=True)
class OnChip:
    """A local array, or an `ap_memory` argument. With every dimension complete, it is registers."""

    partitions: tuple[Partition, ...] = ()
    storage: Literal["bram", "uram", "lutram"] | None = None
    ports: int = 2


@dataclass(frozen=True)
class Rom:
    """A constant table, in C order. It needs no declaration: any function may load from it."""

    data: bytes


class Share(NamedTuple):
    """A compute unit's own buffer for an array, in a bank of its own, and indexed like the whole array.

    A "copy" is only read. Of a "part", the unit touches only the elements of its own iterations, which are
    consecutive, and no other unit touches those that it writes. A "stripe" is a part made of every `units`-th
    block. A "result" is only written, with values that the kernel never reads. Ports with the same `same_as`
    and share lead to one buffer. Unit 0 uses the array's own port and buffer, which has no `Share`.
    """

    layout: Literal["copy", "part", "stripe", "result"]
    unit: int
    units: int
    axis: int = -1  # the dimension that the iterations step through, or -1 if no one dimension is


@dataclass(frozen=True)
class OffChip:
    """Memory behind an AXI master. A pass fills in whatever the user left as None.

    In a task's parameters, `bundle` says only which of them share a port, and `bank` stays None,
    so that one body serves many ports. The real ones are those of the kernel's own parameter.
    """

    bundle: str | None = None
    bank: str | None = None
    width: int | None = None  # bits
    latency: int | None = None
    burst: int | None = None  # beats, a power of two
    outstanding: int | None = None
    same_as: str | None = None  # a second port onto the buffer of the kernel parameter with this name
    by_words: bool = False  # the code itself asks for bursts, of whole words, and Vitis infers none
    share: Share | None = None  # of such a port, if the host lays that buffer out over several banks


Memory = OnChip | Rom | OffChip
