"""Turns a loop with `replicate=n` into n tasks, each of which runs a consecutive share of its iterations."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from headrace.ir import nodes as ir
from headrace.ir.build import FALSE, TRUE, const, op, trip_count
from headrace.ir.types import BOOL, I64, OffChip, Share
from headrace.ir.walk import bodies, rewrite, substitute, targets, variables
from headrace.passes import drop_unused, remove_dead_code
from headrace.passes.code import Code
from headrace.passes.editing import off_chip_arrays, ports
from headrace.passes.memory.sharing import Sharing
from headrace.passes.options import Options
from headrace.passes.outlining import Outliner, Part, outline, substituted
from headrace.passes.reductions.algebra import Values
from headrace.passes.renaming import by_name
from headrace.passes.replication import staging
from headrace.passes.replication.folding import folded, joined
from headrace.passes.replication.layout import Deal, granule, layouts
from headrace.passes.replication.legality import Carried, examine, refusal
from headrace.passes.replication.work_rows import declared_inside

NAME = "replicate"
_FEWER_PORTS = (
    "Each unit has a port for each array that it uses, so use fewer units. "
    "Vectors need none if a leading assert bounds them to what fits on chip."
)

Renaming = dict[ir.Var, ir.Var]
"""What the caller calls each result of one unit."""


def run(program: ir.Program, options: Options) -> ir.Program:
    """Outer loops go first. Those inside them are then in the units' own function."""
    while asking := [loop for function in program.functions for loop in _outermost(function.body)]:
        program = _replicated(program, options)
        _check_ports(asking[-1], len(ports(program.top)), options)
        program = drop_unused.run(remove_dead_code.run(program, options), options)
    return program


def _outermost(body: ir.Body) -> Iterator[ir.Loop]:
    for statement in body:
        if isinstance(statement, ir.Loop) and statement.hints.replicate > 1:
            yield statement
        else:
            yield from (loop for inner in bodies(statement) for loop in _outermost(inner))


def _replicated(program: ir.Program, options: Options) -> ir.Program:
    program = outline(program, lambda each: declared_inside(each, list(_outermost(each.function.body))))
    program, crowded = _with_copies(program, options)
    sharing = Sharing(program)

    def change(outliner: Outliner) -> ir.Body:
        function = outliner.function
        found = {loop: examine(outliner, loop, options) for loop in _outermost(function.body)}
        sliced = {
            loop: staging.slices(sharing, function, loop, options)
            if (function.name, loop.counter) in crowded
            else []
            for loop in found
        }
        deals = {
            loop: Deal(staging.sliced_granule(loop) if parts else granule(loop), [p.array for p in parts])
            for loop, parts in sliced.items()
        }
        shares = layouts(sharing, function, deals) if found else {}
        for loop, deal in deals.items():
            _check_ports(
                loop, loop.hints.replicate * (len(off_chip_arrays(loop)) - len(deal.on_chip)), options
            )
            _remark(loop, deal, shares, options)
        units: dict[ir.Stmt, ir.Body] = {
            loop: _Units(outliner, loop, carried, shares, deals[loop].granule, sliced[loop]).region()
            for loop, carried in found.items()
        }
        return substituted(function.body, units)

    return outline(program, change)


def _with_copies(program: ir.Program, options: Options) -> tuple[ir.Program, set[tuple[str, ir.Var]]]:
    """Also gives the loops that were short of ports, by their functions' names and their counters."""
    sharing, functions = Sharing(program), []
    crowded: set[tuple[str, ir.Var]] = set()
    for function in program.functions:
        loops = [loop for loop in _outermost(function.body) if staging.is_short_of_ports(loop, options)]
        crowded.update((function.name, loop.counter) for loop in loops)
        functions.append(staging.with_copies(sharing, function, loops, options))
    return ir.Program(tuple(functions)) if crowded else program, crowded


def _check_ports(loop: ir.Loop, needed: int, options: Options) -> None:
    device = options.target.device
    if device.memories and needed > (most := sum(system.ports for system in device.memories)):
        why = f"the kernel would need {needed} memory ports, and {device.name} has {most}"
        raise refusal(loop, why, _FEWER_PORTS)


def _remark(loop: ir.Loop, deal: Deal, shares: Mapping[ir.Array, Share | None], options: Options) -> None:
    held = []
    for array in off_chip_arrays(loop):
        if array in deal.on_chip:
            held.append(f"a part of `{array.name}` on chip")
        elif share := shares[array]:
            held.append(f"a {share.layout} of `{array.name}`")
        else:
            why = f"the units share the bank of `{array.name}`, since other code uses what is written to it"
            options.remarks.not_done(loop.loc, NAME, why)
    buffers = f", each with {', '.join(held)}" if held else ""
    options.remarks.done(loop.loc, NAME, f"made {loop.hints.replicate} compute units{buffers}")


class _Units:
    def __init__(
        self,
        outliner: Outliner,
        loop: ir.Loop,
        carried: Carried,
        shares: Mapping[ir.Array, Share | None],
        granule: int,
        slices: Sequence[staging.Slice],
    ) -> None:
        self.outliner, self.loop, self.carried, self.shares = outliner, loop, carried, shares
        self.fresh, self.loc, self.count = outliner.scope.names.fresh, loop.loc, loop.hints.replicate
        self.unit, self.groups = ir.Var(self.fresh("unit"), I64), ir.Var(self.fresh("groups"), I64)
        self.flags = {v: ir.Var(self.fresh(f"{v.name}_is_set"), BOOL) for v in carried.latest}
        self.granule, self.trips = granule, ir.Var(self.fresh("trips"), I64)
        self.each = op("mul", self.groups, const(granule), loc=self.loc)
        code = Code(outliner.scope, outliner.function.loc)  # so that no report takes its loops for the user's
        self.slicer = staging.Slicer(code, loop, slices, self.trips, self.each)

    def region(self) -> ir.Body:
        loc, trips = self.loc, self.trips
        at_once = self.count * self.granule
        groups = op("quot", op("add", trips, const(at_once - 1), loc=loc), const(at_once), loc=loc)
        body, partials = self._unit_body()
        parts = by_name(variables(*(part for partial in partials for part in partial)))
        results = list(dict.fromkeys((*parts, *self.flags, *self.flags.values())))
        model = self.outliner.task(Part(f"{self.outliner.function.name}_unit", body, results, True), loc)
        tasks = [self._call(model, unit) for unit in range(self.count)]
        renamings: list[Renaming] = [dict(zip(results, task.results, strict=True)) for task in tasks]
        return (
            ir.Assign(trips, trip_count(self.loop), loc),
            ir.Assign(self.groups, groups, loc),
            *self.slicer.before(),
            *self.outliner.launch(tasks, (), loc),
            *self.slicer.after(),
            *self._combined(partials, renamings),
            *self._advanced(trips),
        )

    def _unit_body(self) -> tuple[ir.Body, list[Values]]:
        """The statements of one unit, and what it leaves for each reduction."""
        loop, loc, partials = self.loop, self.loc, []
        assert loop.stop is not None
        each = self.each
        skipped = op("mul", self.unit, each, loc=loc)
        start = op("add", loop.start, op("mul", skipped, const(loop.step), loc=loc), loc=loc)
        end = op("add", start, op("mul", each, const(loop.step), loc=loc), loc=loc)
        stop = op("min" if loop.step > 0 else "max", end, loop.stop, loc=loc)
        before = [*self._advanced(skipped), *(ir.Assign(flag, FALSE, loc) for flag in self.flags.values())]
        for reduction in self.carried.reductions:
            opening, loop, partial = folded(loop, reduction, self.outliner.scope)
            before += opening
            partials.append(partial)
        body, hints = rewrite(loop.body, self._flagged), replace(loop.hints, replicate=1)
        own = replace(loop, start=start, stop=stop, body=body, hints=hints)
        return (*before, self.slicer.on_chip(own)), partials

    def _flagged(self, statement: ir.Stmt) -> ir.Body:
        flags = (self.flags[target] for target in targets(statement) if target in self.flags)
        return statement, *(ir.Assign(flag, TRUE, statement.loc) for flag in flags)

    def _advanced(self, iterations: ir.Expr) -> Iterator[ir.Stmt]:
        for variable, step in self.carried.inductions.items():
            distance = op("mul", iterations, const(step), loc=self.loc)
            yield ir.Assign(variable, op("add", variable, distance, loc=self.loc), self.loc)

    def _call(self, model: ir.Task, unit: int) -> ir.Task:
        own = self.slicer.of_unit(unit)

        def argument(given: ir.Const | ir.Symbol) -> ir.Const | ir.Symbol:
            if isinstance(given, ir.Array) and given in own:
                return own[given]
            if isinstance(given, ir.Array) and isinstance(given.memory, OffChip) and unit:
                share = self.shares[given]
                like = replace(given.memory, share=share._replace(unit=unit) if share else given.memory.share)
                return self.outliner.port(given, unit, like)
            return const(unit) if given == self.unit else given

        results = tuple(ir.Var(self.fresh(f"{result.name}_{unit}"), result.type) for result in model.results)
        return replace(
            model, name=f"unit[{unit}]", arguments=tuple(map(argument, model.arguments)), results=results
        )

    def _combined(self, partials: Sequence[Values], renamings: Sequence[Renaming]) -> list[ir.Stmt]:
        code: list[ir.Stmt] = []
        for reduction, partial in zip(self.carried.reductions, partials, strict=True):
            by_unit = [tuple(substitute(part, names) for part in partial) for names in renamings]
            code += joined(reduction, by_unit, self.outliner.scope)
        for variable, flag in self.flags.items():
            for names in renamings:
                code.append(
                    ir.If(names[flag], (ir.Assign(variable, names[variable], self.loc),), (), self.loc)
                )
        return code
