"""The testbench and its data. It holds no data itself, so one build serves every input."""

from __future__ import annotations

import math
import struct
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from headrace.backend_hls.context import is_scalar
from headrace.backend_hls.names import Names
from headrace.backend_hls.source import Source
from headrace.backend_hls.storage import dimensions
from headrace.backend_hls.syntax import stored_type, type_name
from headrace.backend_hls.text import MARK, Lines, comment, string_literal
from headrace.backend_hls.words import port_bits
from headrace.hardware.windows import moves_words
from headrace.ir import nodes as ir
from headrace.ir.effects import depends_on_timing, effects
from headrace.ir.graph import buffer_name
from headrace.ir.host import HostValue, Inputs, Outputs
from headrace.ir.types import OffChip, Scalar, token_dtype

LIBRARY_TOLERANCE = 1e-4
"""On floats, where the kernel calls functions that AMD's cores round otherwise than the C library."""

_POLLS = "The kernel polls streams, so C simulation may differ from the timed run that it checks."
_LENGTH = struct.Struct("=Q")


@dataclass(frozen=True)
class Ports:
    """The kernel's parameters, in the order of their records in the data."""

    inputs: list[ir.Symbol]
    results: tuple[ir.Var, ...]
    written: list[ir.Array]
    output_streams: list[ir.Stream]

    @staticmethod
    def of(program: ir.Program) -> Ports:
        top = program.top
        done = effects(program, top)
        arrays = [symbol for symbol in top.parameters if isinstance(symbol, ir.Array)]
        streams = [symbol for symbol in top.parameters if isinstance(symbol, ir.Stream)]
        written = {buffer_name(array) for array in arrays if array.name in done.writes}
        outputs = [stream for stream in streams if stream.name in done.puts]
        absent = {stream.name for stream in outputs} | {a.name for a in arrays if buffer_name(a) != a.name}
        inputs = [symbol for symbol in top.parameters if symbol.name not in absent]
        return Ports(inputs, top.results, [array for array in arrays if array.name in written], outputs)

    def input_records(self, inputs: Inputs) -> Iterator[HostValue]:
        for symbol in self.inputs:
            if isinstance(symbol, ir.Stream):  # one that the kernel never touches may have no value
                yield inputs.get(symbol.name, np.empty(0, token_dtype(symbol.token)))
            else:
                yield inputs[symbol.name]

    def output_records(self, outputs: Outputs, updated: Inputs) -> Iterator[HostValue]:
        yield from outputs.results
        yield from (updated[array.name] for array in self.written)
        for stream in self.output_streams:
            tokens = outputs.streams[stream.name]
            yield from (tokens[name] for name in token_dtype(stream.token).names or ())

    def read_outputs(self, path: Path, inputs: Inputs) -> Outputs:
        """The inverse of `output_records`. It updates the arrays of `inputs`."""
        with path.open("rb") as file:

            def record(dtype: np.dtype[Any]) -> NDArray[Any]:
                (size,) = _LENGTH.unpack(file.read(_LENGTH.size))
                return np.frombuffer(file.read(size), dtype)

            results = tuple(record(result.type.dtype)[0] for result in self.results)
            for array in self.written:
                target = inputs[array.name]
                assert isinstance(target, np.ndarray)
                target[...] = record(array.element.dtype).reshape(target.shape)
            streams = {}
            for stream in self.output_streams:
                columns = [record(field.element.dtype).reshape(-1, *field.shape) for field in stream.token]
                tokens = streams[stream.name] = np.zeros(len(columns[0]), token_dtype(stream.token))
                for name, column in zip(tokens.dtype.names or (), columns, strict=True):
                    tokens[name] = column
        return Outputs(results, streams)


def data_chunks(records: Iterable[HostValue]) -> Iterator[bytes | memoryview]:
    yield f"{MARK}\n".encode()
    for record in records:
        content = np.ascontiguousarray(record).reshape(-1).view(np.uint8).data
        yield _LENGTH.pack(len(content))
        yield content


def tolerance(source: Source) -> float:
    return LIBRARY_TOLERANCE if source.context.library_calls else 0


def data_name(source: Source) -> str:
    return f"{source.context.kernel}_tb.dat"


def testbench(source: Source) -> str:
    return _Testbench(source).text()


def _recorded(scalar: Scalar) -> Scalar:
    """The type whose layout in C++ is that of the data: see `headrace_wide.h`."""
    return scalar.container if scalar.is_wide else scalar


class _Testbench:
    def __init__(self, source: Source) -> None:
        self.source, self.context = source, source.context
        self.ports = Ports.of(self.context.design.program)
        self.names = Names(self.context.names)
        self.bench, self.count, self.words = map(self.names.fresh, ("bench", "argc", "argv"))
        self.results = [self.names.fresh("result") for _ in self.ports.results]
        self.lines = Lines()

    def text(self) -> str:
        lines, bench, top = self.lines, self.bench, self.context.program.top
        lines.add(
            comment(MARK),
            comment("Runs the kernel on recorded inputs, and gives 0 if its outputs are right."),
        )
        lines.add(comment(f"Outside Vitis, build it with the kernel and {' '.join(self.source.flags)}."))
        if depends_on_timing(self.context.design.program):
            lines.add(comment(_POLLS))
        lines.add(f'#include "{self.source.header_name}"', '#include "headrace_tb.h"', "")
        lines.add("#ifndef HR_TOLERANCE", f"#define HR_TOLERANCE {tolerance(self.source)}", "#endif", "")
        with lines.block(f"int main(int {self.count}, char **{self.words})"):
            data = string_literal(data_name(self.source))
            lines.call(f"hr::Bench {bench}", (self.count, self.words, data, "__FILE__", "HR_TOLERANCE"))
            self._declare()
            lines.add("", f"{bench}.start_clock();")
            lines.call(self.context.kernel, [*map(self._argument, top.parameters), *self.results])
            lines.add(f"{bench}.stop_clock();", "")
            self._check()
            lines.add(f"return {bench}.finish();")
        return str(lines)

    def _declare(self) -> None:
        lines, bench = self.lines, self.bench
        for symbol in (*self.ports.inputs, *self.ports.output_streams):
            name = self.names[symbol.name]
            if isinstance(symbol, ir.Var):
                lines.add(f"const auto {name} = {bench}.scalar<{type_name(_recorded(symbol.type))}>();")
            elif isinstance(symbol, ir.Array) and _recorded(stored_type(symbol)) != stored_type(symbol):
                record = f"{bench}.array<{type_name(_recorded(symbol.element))}>()"
                lines.add(f"const hr::Held<{type_name(symbol.element)}> {name}({record});")
            elif isinstance(symbol, ir.Array):
                lines.add(f"const auto {name} = {bench}.array<{type_name(stored_type(symbol))}>();")
            else:
                lines.add(f'{self.context.stream_type(symbol)} {name}("{name}");')
                if symbol not in self.ports.output_streams:
                    self._fill(symbol)
        for result, name in zip(self.ports.results, self.results, strict=True):
            lines.add(f"{type_name(result.type)} {name} = {{}};")

    def _fill(self, stream: ir.Stream) -> None:
        name, kind = self.names[stream.name], self.context.token_type(stream.token)
        if not any(field.element.is_wide for field in stream.token):
            self.lines.add(f"{self.bench}.fill<{kind}>({name});")
            return
        layout = token_dtype(stream.token)
        records, tokens = (self.names.fresh(f"{name}_{part}") for part in ("records", "given"))
        self.lines.add(f"const auto {records} = {self.bench}.array<char>();")
        self.lines.add(f"hr::Held<{kind}> {tokens}({records}.size / {layout.itemsize});")
        for field, member in zip(stream.token, self.context.members(stream.token), strict=True):
            assert layout.fields
            types = f"{type_name(field.element)}, {type_name(_recorded(field.element))}"
            places = (
                layout.fields[field.name][1],
                0 if is_scalar(stream.token) else f"offsetof({kind}, {member})",
            )
            self.lines.call(
                f"{tokens}.unpack<{types}>", (records, *map(str, places), str(math.prod(field.shape)))
            )
        self.lines.add(f"{tokens}.fill({name});")

    def _compare(self, name: str, values: str, scalar: Scalar, is_array: bool = True) -> None:
        if _recorded(scalar) != scalar:
            kind = type_name(_recorded(scalar))
            values = f"hr::Array<{kind}>(hr::Held<{kind}>({values}))" if is_array else f"{kind}({values})"
        self.lines.add(f'{self.bench}.check("{name}", {values});')

    def _argument(self, symbol: ir.Symbol) -> str:
        if not isinstance(symbol, ir.Array):
            return self.names[symbol.name]
        name = self.names[buffer_name(symbol)]
        if moves_words(symbol):
            return f"reinterpret_cast<hr::Word<{port_bits(symbol)}> *>({name}.data)"
        if isinstance(symbol.memory, OffChip) or len(symbol.shape) <= 1:
            return f"{name}.data"
        return f"{name}.rows<{type_name(symbol.element)}{dimensions(symbol.fixed_shape[1:])}>()"

    def _check(self) -> None:
        lines, bench = self.lines, self.bench
        for name, result in zip(self.results, self.ports.results, strict=True):
            self._compare(name, name, result.type, is_array=False)
        for array in self.ports.written:
            self._compare(self.names[array.name], self.names[array.name], stored_type(array))
        for stream in self.ports.output_streams:
            name = self.names[stream.name]
            if is_scalar(stream.token):
                self._compare(name, self._drain(stream), stream.token[0].element)
                continue
            tokens, struct_name = self.names.fresh(f"{name}_tokens"), self.context.token_type(stream.token)
            lines.add(f"const auto {tokens} = {self._drain(stream)};")
            for field, member in zip(stream.token, self.context.members(stream.token), strict=True):
                column = f"{bench}.column<{type_name(field.element)}>({tokens}, &{struct_name}::{member})"
                self._compare(f"{name}.{member}", column, field.element)
        for symbol in self.ports.inputs:
            if isinstance(symbol, ir.Stream):
                lines.add(f"{self._drain(symbol)}; // the kernel need not read it all")

    def _drain(self, stream: ir.Stream) -> str:
        return f"{self.bench}.drain<{self.context.token_type(stream.token)}>({self.names[stream.name]})"
