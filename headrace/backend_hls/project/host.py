"""The statements of the XRT host program. It reads the testbench's data, so one build serves every input."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence

from headrace.backend_hls.expressions import Expressions
from headrace.backend_hls.frame import Frame
from headrace.backend_hls.names import Names
from headrace.backend_hls.project.buffers import Buffer
from headrace.backend_hls.project.movers import Mover
from headrace.backend_hls.syntax import is_native
from headrace.backend_hls.testbench import Ports
from headrace.backend_hls.text import comment, place, string_literal
from headrace.ir import nodes as ir
from headrace.ir.types import F16, Scalar, token_dtype
from headrace.ir.walk import loads, subexpressions, variables

_FLOATS = {2: "hr::Half", 4: "float", 8: "double"}


def host_type(scalar: Scalar) -> str:
    """A plain C++ type with the scalar's bytes, so that the host needs none of AMD's headers."""
    dtype = scalar.dtype
    if scalar.is_wide:
        return f"hr::Words<{dtype.itemsize // 8}>"
    if dtype.kind == "b":
        return "bool"
    if dtype.kind == "f":
        return _FLOATS[dtype.itemsize]
    return f"{'' if dtype.kind == 'i' else 'u'}int{8 * dtype.itemsize}_t"


def _is_known(condition: ir.Expr, top: ir.Function) -> bool:
    """Whether the host can evaluate it before the call, in plain C++."""
    is_plain = all(is_native(part.type) and part.type != F16 for part in subexpressions(condition))
    return is_plain and not loads(condition) and variables(condition) <= set(top.parameters)


class Host:
    """`frame` is that of the kernel, whose names the host shares."""

    def __init__(
        self, frame: Frame, buffers: Sequence[Buffer], movers: Sequence[Mover], scratch: Collection[str]
    ) -> None:
        self.frame, self.buffers, self.movers, self.scratch = frame, buffers, movers, scratch
        self.ports = Ports.of(frame.context.design.program)
        names = self._names = Names(frame.names)
        self.function = names.fresh(f"run_{frame.context.kernel}")
        self.card, self.run, self.bench = map(names.fresh, ("card", "run", "bench"))
        self.count, self.words, self.options = map(names.fresh, ("argc", "argv", "options"))
        self._columns = {
            mover.stream: [names.fresh(f"{mover.port}{c.member or '.tokens'}") for c in mover.columns]
            for mover in movers
        }
        self._positions = {symbol.name: at for at, symbol in enumerate(frame.function.parameters)}

    def parameters(self) -> Iterator[tuple[str, str]]:
        """The types and names of what the caller passes: no further port, and no scratch memory."""
        for symbol in self.ports.inputs:
            if isinstance(symbol, ir.Var):
                yield host_type(symbol.type), self.frame.name(symbol)
            elif isinstance(symbol, ir.Array) and symbol.name not in self.scratch:
                yield f"hr::Array<{host_type(symbol.element)}>", self.frame.name(symbol)
        for stream, names in self._columns.items():
            for field, name in zip(stream.token, names, strict=True):
                yield f"hr::Array<{host_type(field.element)}>", name
        for result, name in zip(self.ports.results, self.frame.results, strict=True):
            yield f"{host_type(result.type)} &", name

    def asserts(self) -> Iterator[str]:
        """Those of the kernel's own that concern only its scalars and sizes."""
        function = self.frame.function
        for check in function.body:
            if isinstance(check, ir.Check) and check.is_assert and _is_known(check.condition, function):
                fails = Expressions(self.frame, check).negated(check.condition).text
                where, text = string_literal(place(check.loc)), string_literal(check.loc.text.strip())
                yield f"if ({fails}) hr::fail({where}, {text});"

    def launch(self) -> Iterator[str]:
        """Everything from the first transfer to the last."""
        run = self.run
        for symbol in self.ports.inputs:
            if isinstance(symbol, ir.Var):
                yield f"{run}.scalar({self._positions[symbol.name]}, {self.frame.name(symbol)});"
        for buffer in self.buffers:
            yield from self._buffer(buffer)
        for mover in self.movers:
            columns = ", ".join(self._columns[mover.stream])
            action = "feed" if mover.feeds else "drain"
            yield f'{run}.{action}("{mover.name}", {mover.columns[0].lanes}, {columns});'
        yield f"{run}.finish();"
        results = zip(self.ports.results, self.frame.results, strict=True)
        for at, (result, name) in enumerate(results, len(self._positions)):
            yield f"{run}.result({at}, {name}, {result.type.bits}, {str(result.type.is_signed).lower()});"

    def _buffer(self, buffer: Buffer) -> Iterator[str]:
        array, share = buffer.array, buffer.share
        name, positions = (
            self.frame.name(array),
            ", ".join(str(self._positions[p.name]) for p in buffer.ports),
        )
        shape = ", ".join(
            str(size) if isinstance(size, int) else self.frame.name(size) for size in array.shape
        )
        layout = f'{{"{name}", {{{positions}}}, {{{shape}}}, {buffer.word_bytes}}}'
        note = comment(buffer.bank + (f", the {share.layout} of {buffer.users}" if share else ""))
        if array.name in self.scratch:
            yield f"{self.run}.scratch<{host_type(array.element)}>({layout}); {note}"
        else:
            yield f"{self.run}.{'update' if buffer.is_written else 'input'}({layout}, {name}); {note}"

    def reading(self) -> Iterator[str]:
        """Declares the arguments, from the data's records."""
        bench = self.bench
        for symbol in self.ports.inputs:
            name = self.frame.name(symbol)
            if isinstance(symbol, ir.Var):
                yield f"const auto {name} = {bench}.scalar<{host_type(symbol.type)}>();"
            elif isinstance(symbol, ir.Stream):
                yield from self._input_stream(symbol)
            elif symbol.name in self.scratch:
                yield f"{bench}.skip(); // {name} is scratch memory"
            else:
                yield f"const auto {name} = {bench}.array<{host_type(symbol.element)}>();"
        ahead = len(self.ports.results) + len(self.ports.written)
        for stream in self.ports.output_streams:
            for field, name in zip(stream.token, self._columns[stream], strict=True):
                yield f"const auto {name} = {bench}.room_for<{host_type(field.element)}>({ahead});"
                ahead += 1
        for result, name in zip(self.ports.results, self.frame.results, strict=True):
            yield f"{host_type(result.type)} {name} = {{}};"

    def _input_stream(self, stream: ir.Stream) -> Iterator[str]:
        tokens, layout = self.frame.name(stream), token_dtype(stream.token)
        yield f"const auto {tokens} = {self.bench}.array<uint8_t>();"
        for at, name in enumerate(self._columns[stream]):
            part, offset = list((layout.fields or {}).values())[at][:2]
            where = f"{tokens}, {layout.itemsize}, {offset}, {part.itemsize}"
            yield f"const auto {name} = {self.bench}.field<{host_type(stream.token[at].element)}>({where});"

    def checking(self) -> Iterator[str]:
        for name in self.frame.results:
            yield f'{self.bench}.check("{name}", {name});'
        for array in self.ports.written:
            name = self.frame.name(array)
            is_scratch = array.name in self.scratch
            yield (
                f"{self.bench}.skip(); // {name}" if is_scratch else f'{self.bench}.check("{name}", {name});'
            )
        for stream in self.ports.output_streams:
            yield from (f'{self.bench}.check("{name}", {name});' for name in self._columns[stream])
