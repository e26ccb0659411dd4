"""What depends on what in a program, through tasks and streams, without regard to order."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator

from headrace.ir import nodes as ir
from headrace.ir.effects import effects
from headrace.ir.walk import bodies, expressions, loads, statements, targets, variables

Node = Hashable
"""A statement, a function, (function, symbol's name), or (function, stream's name, field's position)."""
_Edges = dict[Node, list[Node]]


class Flow:
    def __init__(self, program: ir.Program) -> None:
        self._program = program
        self._values: _Edges = defaultdict(list)  # what a value is computed from
        self._steers: _Edges = defaultdict(list)  # what selects it, or decides whether it is computed
        self._company: _Edges = defaultdict(list)  # what must stay with it, for a program to be valid
        for function in program.functions:
            self._writes = Counter(var for each in statements(function.body) for var in targets(each))
            self._connect(function, function.body, None, None)
        top = program.top
        for stream in (each for each in top.parameters if isinstance(each, ir.Stream)):
            self._company[top, stream.name] += fields(top, stream)  # the host passes whole tokens
        done = effects(program, top)
        given = (each for each in top.parameters if each.name in done.writes or each.name in done.puts)
        outputs = [node for symbol in (*given, *top.results) for node in fields(top, symbol)]
        self.live = _reach(outputs, self._values, self._steers)
        self.in_results = _reach(outputs, self._values)

    def needed_by(self, roots: Iterable[Node]) -> set[Node]:
        return _reach(roots, self._values, self._steers, self._company)

    def swayed_by(self, roots: Iterable[Node]) -> set[Node]:
        users: _Edges = defaultdict(list)
        for node, sources in (*self._values.items(), *self._steers.items()):
            for source in sources:
                users[source].append(node)
        return _reach(roots, users)

    def everything(self) -> set[Node]:
        return self.needed_by((*self._values, *self._steers, *self._company))

    def _connect(self, function: ir.Function, body: ir.Body, around: Node, loop: Node) -> None:
        for each in body:
            self._steers[each] += [around] if around else []
            self._company[each].append(function)
            match each:
                case ir.Assign():
                    self._define(function, (function, each.target.name), each, each.value)
                case ir.Store():
                    self._define(function, (function, each.array.name), each, each.value, *each.indices)
                case ir.Declare():
                    self._company[function, each.array.name].append(each)
                case ir.Break():
                    self._steers[loop].append(each)
                case ir.Put() | ir.Get() | ir.Probe():
                    self._connect_transfer(function, each)
                case ir.Region():
                    for task in each.tasks:
                        self._connect_task(function, each, task)
                case ir.If() | ir.Loop():
                    bounds = reads(function, *expressions(each))
                    self._steers[each] += bounds
                    if isinstance(each, ir.Loop):
                        self._steers[function, each.counter.name] += bounds
                        self._company[function, each.counter.name].append(each)
                    for inner in bodies(each):
                        self._connect(function, inner, each, each if isinstance(each, ir.Loop) else loop)
        for array in (each for each in function.parameters if isinstance(each, ir.Array) and not around):
            self._company[function, array.name] += reads(function, *array.extents)

    def _define(
        self, function: ir.Function, node: Node, statement: ir.Stmt, value: ir.Expr, *indices: ir.Expr
    ) -> None:
        self._values[node] += ((function, symbol.name) for symbol in _sources(value))
        self._steers[node] += reads(function, value, *indices)
        # A temporary is read only where it was assigned, so the conditions round it do not sway it.
        is_temporary = (
            isinstance(statement, ir.Assign)
            and self._writes[statement.target] == 1
            and statement.target not in (*variables(value), *function.results)
        )
        (self._company if is_temporary else self._steers)[node].append(statement)

    def _connect_transfer(self, function: ir.Function, statement: ir.Put | ir.Get | ir.Probe) -> None:
        stream, parts = (function, statement.stream.name), fields(function, statement.stream)
        self._company[stream].append(statement)
        self._company[statement].append(stream)
        for part in parts:
            self._company[part].append(stream)
        answer = statement.target if isinstance(statement, ir.Probe) else statement.ok
        if answer:
            self._steers[function, answer.name].append(statement)
            self._company[statement] += parts
        if isinstance(statement, ir.Put):
            for part, value in zip(parts, statement.values, strict=True):
                if isinstance(value, ir.Array):
                    self._values[part].append((function, value.name))
                    self._steers[part].append(statement)
                else:
                    self._define(function, part, statement, value)
        elif isinstance(statement, ir.Get):
            for part, target in zip(parts, statement.targets, strict=True):
                self._values[function, target.name].append(part)
                self._steers[function, target.name].append(statement)
                self._company[part].append((function, target.name))

    def _connect_task(self, caller: ir.Function, region: ir.Region, task: ir.Task) -> None:
        callee = self._program.by_name[task.function]
        done = effects(self._program, callee)
        self._company[callee].append(region)
        for parameter, argument in zip(callee.parameters, task.arguments, strict=True):
            if isinstance(argument, ir.Const):
                continue
            for inner, outer in zip(fields(callee, parameter), fields(caller, argument), strict=True):
                self._values[inner].append(outer)
                if parameter.name in done.writes or parameter.name in done.puts:
                    self._values[outer].append(inner)
                elif isinstance(argument, ir.Stream):
                    self._company[outer].append(inner)
            if isinstance(argument, ir.Stream):
                self._company[callee, parameter.name].append((caller, argument.name))
                self._company[caller, argument.name].append((callee, parameter.name))
        for inner_result, outer_result in zip(callee.results, task.results, strict=True):
            self._values[caller, outer_result.name].append((callee, inner_result.name))
            self._steers[caller, outer_result.name].append(region)
            self._company[caller, outer_result.name].append(callee)


def fields(function: ir.Function, symbol: ir.Symbol) -> list[Node]:
    """A symbol's contents. Those of a stream are apart, since often only one field steers."""
    if isinstance(symbol, ir.Stream):
        return [(function, symbol.name, position) for position in range(len(symbol.token))]
    return [(function, symbol.name)]


def reads(function: ir.Function, *roots: ir.Expr) -> list[Node]:
    symbols: list[ir.Symbol] = [*variables(*roots), *(load.array for load in loads(*roots))]
    return [(function, symbol.name) for symbol in symbols]


def value_operands(expr: ir.Expr) -> tuple[ir.Expr, ...]:
    """Those that its value is made of: no index, condition, shift count, or bits of a packed float."""
    if not isinstance(expr, ir.Op) or expr.type.kind == "bool":
        return ()
    if expr.name == "bitcast" and expr.type.is_float:
        return ()
    if expr.name in ("shl", "shr", "lshift", "rshift"):
        return expr.operands[:1]
    return expr.operands[1:] if expr.name == "select" else expr.operands


def _sources(value: ir.Expr) -> Iterator[ir.Symbol]:
    pending = [value]
    while pending:
        expr = pending.pop()
        if isinstance(expr, ir.Var | ir.Load):
            yield expr if isinstance(expr, ir.Var) else expr.array
        pending += value_operands(expr)


def _reach(roots: Iterable[Node], *edges: _Edges) -> set[Node]:
    found: set[Node] = set()
    pending = list(roots)
    while pending:
        node = pending.pop()
        if node not in found:
            found.add(node)
            for kind in edges:
                pending += kind.get(node, ())
    return found
