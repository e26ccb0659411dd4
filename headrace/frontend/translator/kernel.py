"""Translates a kernel: makes its ports, runs its body, and collects the functions that it reaches."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from headrace.errors import CompileError
from headrace.frontend import limits
from headrace.frontend.markers import port_memory
from headrace.frontend.source import KernelSource
from headrace.frontend.syntax import first_line
from headrace.frontend.tokens import fields_of
from headrace.frontend.translation import Parameter, Translation
from headrace.frontend.translator import functions, inlining, packing, scheduling, streams, views
from headrace.frontend.translator.builder import Builder
from headrace.frontend.translator.context import Context, Unit
from headrace.frontend.translator.values import Num, Value
from headrace.frontend.trees import positional
from headrace.frontend.types import ArrayType, PortsType, RecordType, StreamType, Type, make_tuple
from headrace.ir.effects import effects, regions
from headrace.ir.nodes import Array, Function, Program, Symbol, Var
from headrace.ir.types import OnChip

_STACK_FRAMES = 5000  # enough for the limits on nesting


def translate_kernel(source: KernelSource, types: tuple[Type, ...]) -> Translation:
    try:
        with _deep_stack():
            return _translated(source, types)
    except CompileError as error:
        fault = CompileError(error.cause, error.loc, error.remedy, error.notes)
    except RecursionError:
        fault = CompileError("the kernel is nested too deeply to compile", first_line(source.function))
    raise fault  # from here, so that the traceback has none of the translator's frames


@contextmanager
def _deep_stack() -> Iterator[None]:
    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(max(limit, _STACK_FRAMES))
    try:
        yield
    finally:
        sys.setrecursionlimit(limit)


def _translated(source: KernelSource, types: tuple[Type, ...]) -> Translation:
    unit = Unit()
    callee = inlining.outer_callee(unit, source, None, ())
    cx = Context(unit, Builder(first_line(source.function), is_kernel=True), inlining.new_frame(callee, None))
    name = unit.function_names.fresh(callee.name)
    nodes = {node.arg: node for node in positional(callee.node)}
    parameters, arguments = [], {}
    cx.code.reserved = frozenset(nodes)
    for parameter, whole in zip(source.parameter_names, types, strict=True):
        cx.at(nodes[parameter])
        symbols: list[Symbol] = []
        arguments[parameter] = _port(cx, parameter, whole, symbols)
        parameters.append(Parameter(parameter, whole, tuple(symbols)))
    cx.at(callee.node)
    for constant in source.constant_names:
        if constant not in callee.defaults:
            remedy = f"Give it a default, or call {name}.configure({constant}=...)."
            raise cx.error(f"the compile-time parameter `{constant}` has no value", remedy)
        arguments[constant] = callee.defaults[constant]
    body, results, result = functions.translate_body(cx, arguments)
    scheduling.check_names(unit)
    scratch = tuple(cx.code.scratch.values())
    ports = [*(symbol for each in parameters for symbol in each.symbols), *(each.array for each in scratch)]
    sizes = [
        size for port in ports if isinstance(port, Array) for size in port.shape if isinstance(size, Var)
    ]
    top = functions.register(cx, name, (*ports, *sizes), results, body)
    program = Program(tuple(_reached(unit, top, {})))
    found = effects(program, top)
    for stream in found.gets.keys() & found.puts.keys():
        cause = f"the stream argument `{stream}` is both written and read"
        raise CompileError(
            cause, found.puts[stream], "A port goes one way.", [("read here", found.gets[stream])]
        )
    written = frozenset((*found.writes, *found.puts))
    return Translation(
        program,
        tuple(parameters),
        scratch,
        written,
        result,
        unit.watch,
        unit.loops,
        unit.formulas,
        unit.sources,
    )


def _reached(unit: Unit, function: Function, found: dict[Function, None]) -> dict[Function, None]:
    """Callees first. A function from a discarded attempt at a loop is left out."""
    for region in regions(function):
        for task in region.tasks:
            if unit.functions[task.function] not in found:
                _reached(unit, unit.functions[task.function], found)
    found[function] = None
    return found


def _port(cx: Context, name: str, whole: Type, symbols: list[Symbol]) -> Value:
    """The value of a kernel's parameter. Its IR parameters go into `symbols`, in the order of `binding`."""
    code = cx.code
    if isinstance(whole, RecordType):
        fields = zip(whole.names, whole.fields, strict=True)
        return make_tuple(whole.cls, [_port(cx, f"{name}_{field}", part, symbols) for field, part in fields])
    if isinstance(whole, PortsType):
        return [_port(cx, f"{name}_{at}", whole.member(at), symbols) for at in range(_port_count(cx, whole))]
    if isinstance(whole, ArrayType):
        symbols.append(array := _array_port(cx, code.name(name), whole))
        return views.whole(array, whole.element)
    if isinstance(whole, StreamType):
        packing.check_width(cx, whole.token)
        fifo = streams.as_parameter(cx, whole.token, name)
        assert fifo.port
        symbols.append(fifo.port)
        return fifo
    parts = tuple(code.parameter(field.name, field.element) for field in fields_of(whole, name))
    symbols.extend(parts)
    return Num(whole, parts)


def _port_count(cx: Context, ports: PortsType) -> int:
    assert ports.count is not None
    if ports.count > limits.PORTS:
        raise cx.error(f"{ports.count} ports are past the limit of {limits.PORTS}")
    return ports.count


def _array_port(cx: Context, name: str, whole: ArrayType) -> Array:
    if not whole.shape:
        raise cx.error("an array needs at least one dimension")
    with cx.reporting():
        memory = port_memory(whole.shape, whole.markers)
    if isinstance(memory, OnChip):
        views.check_size(cx, whole.fixed_shape)
    sizes = zip(whole.shape, views.size_names(name, len(whole.shape)), strict=True)
    shape = [cx.code.dimension(stem) if size is None else size for size, stem in sizes]
    return views.stored_as(name, whole.element, shape, memory)
