"""The ends of a wide stream. A token has a vector for each old field, and a count of its values.

Where the two ends' groups line up, a group is a token. Otherwise the writer packs the values densely, and
sends what is left over when it ends; the reader takes a token whenever it holds too few.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from headrace.errors import Loc
from headrace.ir import nodes as ir
from headrace.ir.build import cast, const, op
from headrace.ir.names import Names
from headrace.ir.types import I64, U16, Field
from headrace.ir.walk import with_bodies
from headrace.passes.editing import Scope
from headrace.passes.outlining import substituted
from headrace.passes.unrolling import UNROLLED
from headrace.passes.vectorize.lanes import Groups
from headrace.passes.vectorize.scalars import registers
from headrace.passes.widths import narrowed

Vectors = Sequence[ir.Array]
Indices = tuple[ir.Expr, ...]

_TOO_FEW = "the task waits for more tokens from the stream {} than are ever put"
_TOO_MANY = "tokens are left in the stream {} when its reader ends"


class Gear(NamedTuple):
    lanes: int
    repacks: bool


def widened(stream: ir.Stream, gear: Gear) -> ir.Stream:
    count = Field(Names(field.name for field in stream.token).fresh("count"), U16)
    return replace(stream, token=(*(replace(f, shape=(gear.lanes, *f.shape)) for f in stream.token), count))


def lane_statements(loop: ir.Loop, groups: Groups) -> list[ir.Stmt]:
    """Those that every iteration of the old loop runs."""
    (lanes,) = (s for s in loop.body if isinstance(s, ir.Loop) and s.counter == groups.lane)
    if isinstance(groups.left, ir.Const):
        return list(lanes.body)
    return list(lanes.body[-1].then) if isinstance(lanes.body[-1], ir.If) else []


def with_gears(
    function: ir.Function, gears: Mapping[str, Gear], groups: Mapping[ir.Var, Groups]
) -> ir.Function:
    scope, body, parameters = Scope(function), function.body, []
    for parameter in function.parameters:
        if isinstance(parameter, ir.Stream) and parameter.name in gears:
            end = _End(parameter, gears[parameter.name], groups, scope)
            body = end.body(body)
            body, parameter = (*end.first, *body, *end.last), end.wide
        parameters.append(parameter)
    return replace(function, parameters=tuple(parameters), body=body)


class _End:
    def __init__(self, stream: ir.Stream, gear: Gear, groups: Mapping[ir.Var, Groups], scope: Scope) -> None:
        self.stream, self.gear, self.groups, self.scope = stream, gear, groups, scope
        self.wide = widened(stream, gear)
        self.first: list[ir.Stmt] = []  # of the function
        self.last: list[ir.Stmt] = []
        self.held: Vectors = ()
        self.level = self._variable("level")  # of `held`: the values that wait to be put, or that are used up
        self.spare = self._variable("spare")  # values that have come and are not yet used, for the checks

    def _variable(self, role: str) -> ir.Var:
        return ir.Var(self.scope.names.fresh(f"{self.stream.name}_{role}"), I64)

    def _vectors(self, role: str, code: list[ir.Stmt], loc: Loc) -> Vectors:
        stem = f"{self.stream.name}_{role}"
        made = [registers(self.scope, stem, field.element, *field.shape) for field in self.wide.token[:-1]]
        code += (ir.Declare(array, "filled", loc) for array in made)
        return made

    def _fill(self, vectors: Vectors, value: Callable[[int, Indices], ir.Expr], loc: Loc) -> list[ir.Stmt]:
        return [self.scope.fill(array, partial(value, number), loc) for number, array in enumerate(vectors)]

    def _blank(self, role: str, code: list[ir.Stmt], loc: Loc) -> Vectors:
        made = self._vectors(role, code, loc)
        code += self._fill(made, lambda n, _: const(0, made[n].element), loc)
        return made

    def body(self, body: ir.Body) -> ir.Body:
        result: list[ir.Stmt] = []
        for statement in body:
            if self._is_access(statement):
                assert isinstance(statement, ir.Put | ir.Get)
                before, own, after = self._transfer(statement, const(0), const(1))
                result += (*before, *own, *after)
            elif isinstance(statement, ir.Loop) and statement.counter in self.groups:
                result.append(self._grouped(statement, self.groups[statement.counter]))
            else:
                result.append(with_bodies(statement, self.body))
        return tuple(result)

    def _is_access(self, statement: ir.Stmt) -> bool:
        return isinstance(statement, ir.Put | ir.Get) and statement.stream == self.stream

    def _grouped(self, loop: ir.Loop, groups: Groups) -> ir.Loop:
        access = next(filter(self._is_access, lane_statements(loop, groups)), None)
        if not isinstance(access, ir.Put | ir.Get):
            return loop
        (lanes,) = (s for s in loop.body if isinstance(s, ir.Loop) and s.counter == groups.lane)
        opening: list[ir.Stmt] = []
        most = op("min", groups.left, const(groups.factor), loc=access.loc)
        most = narrowed(most, groups.factor, access.loc)
        count = self.scope.bind(most, f"{self.stream.name}_count", access.loc, opening)
        before, own, after = self._transfer(access, groups.lane, count)
        new = (*opening, *before, *substituted((lanes,), {access: own}), *after)
        return replace(loop, body=substituted(loop.body, {lanes: new}))

    def _transfer(self, access: ir.Put | ir.Get, lane: ir.Expr, count: ir.Expr) -> tuple[list[ir.Stmt], ...]:
        """The code before the lanes, in the access's place, and after them."""
        loc, before, after = access.loc, list[ir.Stmt](), list[ir.Stmt]()
        if self.gear.repacks and not self.held:
            self._start(access)
        if isinstance(access, ir.Put):
            vectors = self._blank("lanes", before, loc)
            after += (
                self._pack(vectors, count, loc) if self.gear.repacks else [self._put(vectors, count, loc)]
            )
        else:
            vectors = self._vectors("lanes", before, loc)
            before += (
                self._unpack(vectors, count, loc) if self.gear.repacks else self._take(vectors, count, loc)
            )
        parts = access.values if isinstance(access, ir.Put) else access.targets
        own = [self._move(access, part, vector, lane) for part, vector in zip(parts, vectors, strict=True)]
        return before, own, after

    def _move(
        self, access: ir.Put | ir.Get, part: ir.Expr | ir.Array, vector: ir.Array, lane: ir.Expr
    ) -> ir.Stmt:
        """Between one lane of a vector and what the old access named."""
        loc = access.loc
        counters = tuple(self._variable("element") for _ in vector.shape[1:])
        move: ir.Stmt
        if isinstance(access, ir.Put):
            value = ir.Load(part, counters, loc) if isinstance(part, ir.Array) else part
            move = ir.Store(vector, (lane, *counters), value, loc)
        elif isinstance(part, ir.Array):
            move = ir.Store(part, counters, ir.Load(vector, (lane, *counters), loc), loc)
        else:
            assert isinstance(part, ir.Var)
            move = ir.Assign(part, ir.Load(vector, (lane,), loc), loc)
        for counter, extent in zip(reversed(counters), reversed(vector.extents), strict=False):
            move = ir.Loop(counter, const(0), extent, 1, (move,), UNROLLED, loc)
        return move

    def _put(self, vectors: Vectors, count: ir.Expr, loc: Loc) -> ir.Stmt:
        return ir.Put(self.wide, (*vectors, cast(count, U16, loc)), None, loc)

    def _get(self, vectors: Vectors, loc: Loc) -> tuple[ir.Stmt, ir.Expr]:
        count = ir.Var(self.scope.names.fresh(f"{self.stream.name}_given"), U16)
        return ir.Get(self.wide, (*vectors, count), None, loc), cast(count, I64, loc)

    def _check(self, relation: str, a: ir.Expr, b: ir.Expr, message: str, loc: Loc) -> ir.Stmt:
        name = "`" + self.stream.name.replace("{", "{{").replace("}", "}}") + "`"
        return ir.Check(op(relation, a, b, loc=loc), message.replace("{}", name), (), False, loc)

    def _take(self, vectors: Vectors, count: ir.Expr, loc: Loc) -> list[ir.Stmt]:
        get, given = self._get(vectors, loc)
        return [
            get,
            self._check("ge", given, count, _TOO_FEW, loc),
            self._check("le", given, count, _TOO_MANY, loc),
        ]

    def _start(self, access: ir.Put | ir.Get) -> None:
        loc = access.loc
        self.held = self._blank("held", self.first, loc)
        self.first.append(ir.Assign(self.level, const(0), loc))
        if isinstance(access, ir.Put):
            flush = self._put(self.held, self.level, loc)
            self.last.append(ir.If(op("ne", self.level, const(0), loc=loc), (flush,), (), loc))
        else:
            self.first.append(ir.Assign(self.spare, const(0), loc))
            self.last.append(self._check("eq", self.spare, const(0), _TOO_MANY, loc))

    def _wrapped(self, value: ir.Expr, loc: Loc) -> ir.Expr:
        """`value`, which is under twice the lanes, modulo the lanes."""
        lanes = self.gear.lanes
        if lanes.bit_count() == 1:
            return op("and", value, const(lanes - 1), loc=loc)
        lowered = op(
            "select",
            op("ge", value, const(lanes), loc=loc),
            op("sub", value, const(lanes), loc=loc),
            value,
            loc=loc,
        )
        return narrowed(lowered, lanes, loc)

    def _spliced(
        self, low: Vectors, high: Vectors, edge: ir.Expr, loc: Loc
    ) -> Callable[[int, Indices], ir.Expr]:
        def value(n: int, at: Indices) -> ir.Expr:
            sides = ir.Load(low[n], at, loc), ir.Load(high[n], at, loc)
            return op("select", op("lt", at[0], edge, loc=loc), *sides, loc=loc)

        return value

    def _rotated(self, vectors: Vectors, by: ir.Expr, loc: Loc) -> Callable[[int, Indices], ir.Expr]:
        return lambda n, at: ir.Load(
            vectors[n], (self._wrapped(op("add", at[0], by, loc=loc), loc), *at[1:]), loc
        )

    def _copied(self, vectors: Vectors, loc: Loc) -> Callable[[int, Indices], ir.Expr]:
        return lambda n, at: ir.Load(vectors[n], at, loc)

    def _pack(self, vectors: Vectors, count: ir.Expr, loc: Loc) -> list[ir.Stmt]:
        code: list[ir.Stmt] = []
        lanes, total = const(self.gear.lanes), op("add", self.level, count, loc=loc)
        turned, token = self._vectors("turned", code, loc), self._vectors("token", code, loc)
        code += self._fill(turned, self._rotated(vectors, op("sub", lanes, self.level, loc=loc), loc), loc)
        code += self._fill(token, self._spliced(self.held, turned, self.level, loc), loc)
        is_full = op("ge", total, lanes, loc=loc)
        code.append(ir.If(is_full, (self._put(token, lanes, loc),), (), loc))
        kept = self.scope.bind(op("select", is_full, const(0), self.level, loc=loc), "kept", loc, code)
        code += self._fill(self.held, self._spliced(self.held, turned, kept, loc), loc)
        return [*code, ir.Assign(self.level, self._wrapped(total, loc), loc)]

    def _unpack(self, vectors: Vectors, count: ir.Expr, loc: Loc) -> list[ir.Stmt]:
        """At level 0, all of `held` is used up."""
        code: list[ir.Stmt] = []
        lanes, total = const(self.gear.lanes), op("add", self.level, count, loc=loc)
        token, joined = self._blank("token", code, loc), self._vectors("joined", code, loc)
        is_empty = op("eq", self.level, const(0), loc=loc)
        get, given = self._get(token, loc)
        fresh = self.scope.bind(
            op("or", is_empty, op("gt", total, lanes, loc=loc), loc=loc), "needs_token", loc, code
        )
        edge = self.scope.bind(op("select", is_empty, lanes, self.level, loc=loc), "edge", loc, code)
        code.append(
            ir.If(fresh, (get, ir.Assign(self.spare, op("add", self.spare, given, loc=loc), loc)), (), loc)
        )
        code.append(self._check("ge", self.spare, count, _TOO_FEW, loc))
        code.append(ir.Assign(self.spare, op("sub", self.spare, count, loc=loc), loc))
        code += self._fill(joined, self._spliced(token, self.held, edge, loc), loc)
        code += self._fill(vectors, self._rotated(joined, self.level, loc), loc)
        code.append(ir.If(fresh, tuple(self._fill(self.held, self._copied(token, loc), loc)), (), loc))
        return [*code, ir.Assign(self.level, self._wrapped(total, loc), loc)]
