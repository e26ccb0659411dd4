"""Keeps a vectorised loop's variables from passing through every lane on their way to the next group."""

from __future__ import annotations

from collections.abc import Sequence, Set
from dataclasses import replace

from headrace.hardware.windows import is_safe_anywhere
from headrace.ir import nodes as ir
from headrace.ir.build import FALSE, TRUE, const, op
from headrace.ir.dependence import Dependence
from headrace.ir.effects import body_effects
from headrace.ir.liveness import exposed
from headrace.ir.types import BOOL, OnChip, Partition, Scalar
from headrace.ir.walk import assigned, map_expr, rewrite, statements, targets, variables, with_expressions
from headrace.passes.editing import Scope
from headrace.passes.reductions.algebra import merge_all
from headrace.passes.reductions.recognition import Reduction, assign_all, separate, writer
from headrace.passes.renaming import renamed


def registers(scope: Scope, stem: str, element: Scalar, *shape: int) -> ir.Array:
    memory = OnChip(tuple(Partition("complete", dim) for dim in range(len(shape))))
    return ir.Array(scope.names.fresh(stem), element, shape, memory)


class Pieces:
    """The old loop, as each step leaves it, and the code that goes round its lanes."""

    def __init__(self, loop: ir.Loop, lane: ir.Var, scope: Scope) -> None:
        self.loop, self.lane, self.scope, self.loc = loop, lane, scope, loop.loc
        self.factor = loop.hints.vectorize
        self.before: list[ir.Stmt] = []
        self.opening: list[ir.Stmt] = []  # of each group
        self.in_every_lane: list[ir.Stmt] = []  # first, and in masked lanes too
        self.closing: list[ir.Stmt] = []
        self.after: list[ir.Stmt] = []

    def _variable(self, like: ir.Var, suffix: str, scalar: Scalar | None = None) -> ir.Var:
        return ir.Var(self.scope.names.fresh(f"{like.name}_{suffix}"), scalar or like.type)

    def _surround(self, first: Sequence[ir.Stmt] = (), last: Sequence[ir.Stmt] = ()) -> None:
        self.loop = replace(self.loop, body=(*first, *self.loop.body, *last))

    def load_invariants_once(
        self, program: ir.Program, dependences: Sequence[Dependence], trips: ir.Expr
    ) -> None:
        """Under the lanes' masks, each would load the element for itself."""
        changing, tangled = assigned([self.loop]), {dependence.name for dependence in dependences}
        values: dict[ir.Expr, ir.Expr] = {}
        code: list[ir.Stmt] = []

        def hoisted(expr: ir.Expr) -> ir.Expr:
            if not isinstance(expr, ir.Load) or expr.array.name in tangled:
                return expr
            if not all(map(is_safe_anywhere, expr.indices)) or not changing.isdisjoint(variables(expr)):
                return expr
            if expr not in values:
                values[expr] = self.scope.bind(expr, f"{expr.array.name}_value", expr.loc, code)
            return values[expr]

        def known(expr: ir.Expr) -> ir.Expr:
            return (
                values.get(expr, expr)
                if isinstance(expr, ir.Load) and expr.array.name not in tangled
                else expr
            )

        def reusing(statement: ir.Stmt) -> ir.Body:
            """Under a condition too, so that `if x[k] < least: least = x[k]` stays a reduction."""
            return (with_expressions(statement, lambda expr: map_expr(expr, known)),)

        body: list[ir.Stmt] = []
        for statement in self.loop.body:
            new = with_expressions(statement, lambda expr: map_expr(expr, hoisted))
            tangled.update(body_effects(program, [statement]).writes)
            body += rewrite((new,), reusing)
        if code:
            self.before += [
                ir.Assign(s.target, const(0, s.target.type), self.loc)
                for s in code
                if isinstance(s, ir.Assign)
            ]
            self.before.append(ir.If(op("gt", trips, const(0), loc=self.loc), tuple(code), (), self.loc))
            self.loop = replace(self.loop, body=tuple(body))

    def count(self, variable: ir.Var, step: int, number: ir.Expr, trips: ir.Expr) -> None:
        """Each lane works out a variable that moves by a constant, from the number of its iteration."""
        own = self._variable(variable, "now")

        def after(count: ir.Expr) -> ir.Expr:
            return op("add", variable, op("mul", count, const(step), loc=self.loc), loc=self.loc)

        body = (ir.Assign(own, after(number), self.loc), *renamed(self.loop.body, {variable: own}))
        self.loop = replace(self.loop, body=body)
        self.after.append(ir.Assign(variable, after(trips), self.loc))

    def reduce(self, reduction: Reduction) -> None:
        """Each lane leaves its contribution in a register, and a tree joins those of a group."""
        algebra, loc, stem = reduction.algebra, reduction.loc, reduction.variables[0].name
        watching, self.loop, partial = separate(self.loop, reduction, self.scope)
        self.before += watching
        terms = [
            None if part == empty else registers(self.scope, f"{stem}_terms", part.type, self.factor)
            for part, empty in zip(partial, algebra.empty, strict=True)
        ]
        for array, part, empty in zip(terms, partial, algebra.empty, strict=True):
            if array:
                self.opening.append(ir.Declare(array, "filled", loc))
                self.in_every_lane.append(ir.Store(array, (self.lane,), empty, loc))
                self._surround(last=[ir.Store(array, (self.lane,), part, loc)])
        lanes = [
            tuple(
                ir.Load(array, (const(lane),), loc) if array else empty
                for array, empty in zip(terms, algebra.empty, strict=True)
            )
            for lane in range(self.factor)
        ]
        out = writer(self.scope.names.fresh, f"{stem}_group", loc, self.closing)
        values = algebra.apply(reduction.variables, merge_all(algebra, lanes, out), out)
        self.closing += assign_all(reduction.variables, values, loc)

    def pass_on(self, later: Set[ir.Var]) -> None:
        """For the variables whose last value is read later, or that hold a value for the next iteration."""
        body = self.loop.body
        written = dict.fromkeys(t for s in statements(body) if not isinstance(s, ir.Loop) for t in targets(s))
        for variable in written:
            if variable in later:
                self._keep_last(variable)
            elif variable in exposed(self.loop):
                self._hand_over(variable)

    def _keep_last(self, variable: ir.Var) -> None:
        loc = self.loc
        own, latest, kept = (self._variable(variable, suffix) for suffix in ("now", "latest", "kept"))
        is_set = self._variable(variable, "is_set", BOOL)

        def noted(statement: ir.Stmt) -> ir.Body:
            notes = (ir.Assign(latest, own, loc), ir.Assign(is_set, TRUE, loc))
            return (statement, *notes) if own in targets(statement) else (statement,)

        self.loop = replace(self.loop, body=rewrite(renamed(self.loop.body, {variable: own}), noted))
        self.before += (ir.Assign(own, variable, loc), ir.Assign(kept, variable, loc))
        self.opening += (ir.Assign(is_set, FALSE, loc), ir.Assign(latest, const(0, latest.type), loc))
        self.closing.append(ir.If(is_set, (ir.Assign(kept, latest, loc),), (), loc))
        self.after.append(ir.Assign(variable, kept, loc))
        if own in exposed(self.loop):
            self._hand_over(own)

    def _hand_over(self, variable: ir.Var) -> None:
        """Masked lanes come last of all, so they need not pass the value on."""
        given = self._variable(variable, "before")
        self.in_every_lane += (
            ir.Assign(given, variable, self.loc),
            ir.Assign(variable, const(0, variable.type), self.loc),
        )
        self._surround(first=[ir.Assign(variable, given, self.loc)])
