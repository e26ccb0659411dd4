"""The IR as text, which `ir.parse` reads back. Only source locations are left out.

`grammar.lark` gives the syntax. A function's variables, arrays and streams are listed before its body.
"""

from __future__ import annotations

import json
import math
import re
from collections.abc import Iterable
from dataclasses import fields
from functools import lru_cache
from typing import assert_never

from headrace.ir import nodes as ir
from headrace.ir.types import BOOL, F64, I64, Field, Memory, OffChip, OnChip, Partition, Rom

INFIX = {
    "add": "+",
    "sub": "-",
    "mul": "*",
    "div": "/",
    "and": "&",
    "or": "|",
    "xor": "^",
    "eq": "==",
    "ne": "!=",
    "lt": "<",
    "le": "<=",
    "gt": ">",
    "ge": ">=",
}
BITCAST_PREFIX = "bitcast_"

_KEYWORDS = frozenset(
    {"func", "var", "array", "stream", "declare", "if", "else", "for", "in", "break", "put", "get", "probe"}
    | {"ok", "check", "assert", "print", "dataflow", "task", "true", "false", "nan", "inf", "forever"}
)
_PLAIN_NAME = re.compile(r"[^\W\d][\w.]*")
_INDENT = "  "


def print_program(program: ir.Program) -> str:
    return "\n".join(map(print_function, program.functions))


def print_function(function: ir.Function) -> str:
    printer = _Printer()
    results = printer.parts(function.results)
    printer.body(function.body, _INDENT)
    implied = printer.counters | {parameter.name for parameter in function.parameters}
    parameters = ", ".join(map(_declaration, function.parameters))
    lines = [f"func {_name(function.name)}({parameters}){f' -> {results}' if results else ''} {{"]
    for name, symbol in printer.symbols.items():
        if name not in implied:
            lines.append(f"{_INDENT}{type(symbol).__name__.lower()} {_declaration(symbol)}")
    return "\n".join([*lines, *printer.lines, "}\n"])


class _Printer:
    """Writes statements, and gathers the symbols that they name."""

    def __init__(self) -> None:
        self.lines: list[str] = []
        self.symbols: dict[str, ir.Symbol] = {}
        self.counters: set[str] = set()

    def symbol(self, symbol: ir.Symbol) -> str:
        self.symbols[symbol.name] = symbol
        return _name(symbol.name)

    def expr(self, expr: ir.Expr, nested: bool = False) -> str:
        if isinstance(expr, ir.Var):
            return self.symbol(expr)
        if isinstance(expr, ir.Const):
            return _constant(expr)
        if isinstance(expr, ir.Load):
            return f"{self.symbol(expr.array)}[{self.parts(expr.indices)}]"
        if expr.name in INFIX:
            left, right = expr.operands
            text = f"{self.expr(left, nested=True)} {INFIX[expr.name]} {self.expr(right, nested=True)}"
            return f"({text})" if nested else text
        return f"{_callee(expr)}({self.parts(expr.operands)})"

    def parts(self, parts: Iterable[ir.Expr | ir.Symbol]) -> str:
        return ", ".join(
            [self.symbol(p) if isinstance(p, ir.Array | ir.Stream) else self.expr(p) for p in parts]
        )

    def body(self, body: ir.Body, indent: str) -> None:
        for statement in body:
            if isinstance(statement, ir.If):
                self._if(statement, indent)
            elif isinstance(statement, ir.Loop):
                self._loop(statement, indent)
            elif isinstance(statement, ir.Region):
                self._region(statement, indent)
            else:
                self.lines.append(indent + self._line(statement))

    def _if(self, branch: ir.If, indent: str) -> None:
        self.lines.append(f"{indent}if {self.expr(branch.condition)} {{")
        self.body(branch.then, indent + _INDENT)
        if branch.otherwise:
            self.lines.append(f"{indent}}} else {{")
            self.body(branch.otherwise, indent + _INDENT)
        self.lines.append(f"{indent}}}")

    def _loop(self, loop: ir.Loop, indent: str) -> None:
        self.counters.add(loop.counter.name)
        stop = "forever" if loop.stop is None else self.expr(loop.stop)
        bounds = f"{self.expr(loop.start)}, {stop}{'' if loop.step == 1 else f', {loop.step}'}"
        self.lines.append(f"{indent}for {_name(loop.counter.name)} in ({bounds}){_settings(loop.hints)} {{")
        self.body(loop.body, indent + _INDENT)
        self.lines.append(f"{indent}}}")

    def _region(self, region: ir.Region, indent: str) -> None:
        owned = self.parts((*region.streams, *region.buffers))
        self.lines.append(f"{indent}dataflow {f'({owned}) ' if owned else ''}{{")
        for task in region.tasks:
            call = (
                f"{_name(task.function)}({self.parts(task.arguments)}){_settings(task, 'die', 'race_free')}"
            )
            results = f" -> {self.parts(task.results)}" if task.results else ""
            self.lines.append(f"{indent}{_INDENT}task {_name(task.name)} = {call}{results}")
        self.lines.append(f"{indent}}}")

    def _line(self, s: ir.Stmt) -> str:
        assert not isinstance(s, ir.If | ir.Loop | ir.Region)
        match s:
            case ir.Assign():
                return f"{self.symbol(s.target)} = {self.expr(s.value)}"
            case ir.Store():
                return f"{self.symbol(s.array)}[{self.parts(s.indices)}] = {self.expr(s.value)}"
            case ir.Declare():
                return f"declare {self.symbol(s.array)} {s.contents}"
            case ir.Break():
                return "break"
            case ir.Put():
                return f"put {self.symbol(s.stream)}({self.parts(s.values)}){self._ok(s.ok)}"
            case ir.Get():
                return f"get {self.symbol(s.stream)}({self.parts(s.targets)}){self._ok(s.ok)}"
            case ir.Probe():
                return f"probe {self.symbol(s.stream)} {s.question} -> {self.symbol(s.target)}"
            case ir.Check():
                keyword = "assert" if s.is_assert else "check"
                return f"{keyword} {self.expr(s.condition)}, {self._message(s.message, s.values)}"
            case ir.Print():
                return f"print {self._message(s.template, s.values)}"
        assert_never(s)

    def _ok(self, flag: ir.Var | None) -> str:
        return f" ok {self.symbol(flag)}" if flag else ""

    def _message(self, template: str, values: tuple[ir.Expr, ...]) -> str:
        return json.dumps(template) + (f", {self.parts(values)}" if values else "")


@lru_cache(maxsize=1 << 14)
def _name(name: str) -> str:
    if name not in _KEYWORDS and _PLAIN_NAME.fullmatch(name):
        return name
    return f"`{json.dumps(name)[1:-1]}`" if "`" not in name else f"${json.dumps(name)}"


def _callee(expr: ir.Op) -> str:
    if expr.name == "cast":
        return str(expr.type)
    return f"{BITCAST_PREFIX}{expr.type}" if expr.name == "bitcast" else expr.name


def _constant(constant: ir.Const) -> str:
    value, scalar = constant.value, constant.type
    if scalar == BOOL:
        return "true" if value else "false"
    text = repr(float(value) if scalar.is_float else int(value))
    if text == "nan" and math.copysign(1, value) < 0:
        text = "-nan"
    return text if scalar in (I64, F64) else f"{text}:{scalar}"


def _declaration(symbol: ir.Symbol) -> str:
    if isinstance(symbol, ir.Var):
        kind = str(symbol.type)
    elif isinstance(symbol, ir.Array):
        kind = f"{symbol.element}{_shape(symbol.shape)} {_memory(symbol.memory)}"
    else:
        kind = f"<{', '.join(map(_field, symbol.token))}>{_settings(symbol, 'depth', 'storage', 'ample')}"
    return f"{_name(symbol.name)}: {kind}"


def _shape(shape: tuple[int | ir.Var, ...]) -> str:
    return f"[{', '.join(_name(size.name) if isinstance(size, ir.Var) else str(size) for size in shape)}]"


def _field(part: Field) -> str:
    return f"{_name(part.name)}: {part.element}{_shape(part.shape) if part.shape else ''}"


def _memory(memory: Memory) -> str:
    if isinstance(memory, Rom):
        return f'rom "{memory.data.hex()}"'
    if isinstance(memory, OffChip):
        return f"axi{_settings(memory)}"
    return f"chip{''.join(map(_partition, memory.partitions))}{_settings(memory, 'storage', 'ports')}"


def _partition(partition: Partition) -> str:
    return f" {partition.kind}({partition.dim}{f', {partition.factor}' if partition.factor else ''})"


def _settings(holder: ir.Hints | ir.Stream | ir.Task | OnChip | OffChip, *names: str) -> str:
    """The named fields, or else all, that do not have their default values."""
    values = ((name, getattr(holder, name)) for name in names or [field.name for field in fields(holder)])
    defaults = type(holder)
    return "".join(
        f" {name}={json.dumps(value)}" for name, value in values if value != getattr(defaults, name)
    )
