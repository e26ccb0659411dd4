"""Writes the loops in which a group's rows take turns. Each row's variables wait in arrays meanwhile."""

from __future__ import annotations

from collections.abc import Mapping, Sequence, Set
from dataclasses import replace

from headrace.ir import nodes as ir
from headrace.ir.build import const
from headrace.ir.liveness import live_before
from headrace.ir.types import OnChip, Partition
from headrace.ir.walk import (
    assigned,
    expressions,
    loads,
    map_expr,
    rewrite,
    statements,
    substitute,
    variables,
    with_expressions,
)
from headrace.passes.interleave.control import Node, Once, Piece, Steps, live
from headrace.passes.interleave.group import Group
from headrace.passes.interleave.pairing import Pairing, in_pairs
from headrace.passes.interleave.sites import Site
from headrace.passes.interleave.words import Word
from headrace.passes.outlining import substituted
from headrace.passes.renaming import by_name

_FEW_ELEMENTS = 16  # an array this small is a row's registers, so each element gets a bank

Homes = dict[ir.Var, ir.Array]


def expanded(array: ir.Array, group: Group, copies: int, may_pair: bool) -> ir.Array:
    """A copy of a local array for each row, indexed last by turn, and by lane or pair of lanes."""
    assert isinstance(array.memory, OnChip)
    rank, partitions = len(array.shape), array.memory.partitions
    if not partitions and array.size <= _FEW_ELEMENTS:
        partitions = tuple(Partition("complete", dim) for dim in range(rank))
    if group.lanes > 1:
        partitions += (Partition("complete", rank + 1),)
    memory = replace(array.memory, partitions=partitions)
    whole = replace(array, shape=(*array.shape, *_places(group)), memory=memory)
    is_paired = may_pair and group.lanes % 2 == 0 and group.suits_uram(whole, copies)
    return group.placed(in_pairs(whole) if is_paired else whole, copies)


def _places(group: Group) -> tuple[int, ...]:
    return (group.turns, group.lanes) if group.lanes > 1 else (group.turns,)


class Turns:
    """Writes one stage."""

    def __init__(
        self,
        group: Group,
        private: Set[ir.Var],
        varying: Set[ir.Var],
        arrays: Mapping[ir.Array, ir.Array],
        links: Mapping[Site, ir.Stream],
    ) -> None:
        self.group, self.code, self.private, self.arrays = group, group.code, private, arrays
        self.sites = {site.statement: (site, stream) for site, stream in links.items()}
        self.homes: Homes = {}
        self.varying = varying
        self.paired = {old: new for old, new in arrays.items() if new.element != old.element}
        self.constants = _constant_arrays(group.loop)

    def stage(self, nodes: Sequence[Node], after: Set[ir.Var], inherited: Homes) -> ir.Body:
        """`inherited` is where the stage before left its variables, which the first piece takes over."""
        first, rest = (nodes[0], nodes[1:]) if nodes and isinstance(nodes[0], Piece) else (Piece(()), nodes)
        opening = self._piece(first, live(rest, after), ir.Hints(), inherited)
        return *opening, *self._nodes(rest, after, ir.Hints())

    def _nodes(self, nodes: Sequence[Node], after: Set[ir.Var], hints: ir.Hints) -> ir.Body:
        result: list[ir.Body] = []
        for node in reversed(nodes):
            before = live([node], after)
            if isinstance(node, Steps):
                is_innermost = all(isinstance(inner, Piece) for inner in node.nodes)
                inside = replace(node.hints, flatten=True) if is_innermost else ir.Hints()
                result.append((replace(node.loop, body=self._nodes(node.nodes, before, inside)),))
            else:
                result.append(node.body if isinstance(node, Once) else self._piece(node, after, hints, None))
            after = before
        return tuple(statement for body in reversed(result) for statement in body)

    def _home(self, variable: ir.Var) -> ir.Array:
        if variable not in self.homes:
            split = [1] if self.group.lanes > 1 else []
            self.homes[variable] = self.code.array(
                f"{variable.name}_turns", variable.type, _places(self.group), split
            )
        return self.homes[variable]

    def _piece(self, piece: Piece, after: Set[ir.Var], hints: ir.Hints, inherited: Homes | None) -> ir.Body:
        code, group = self.code, self.group
        turn, lane = code.var("turn"), code.lane(group.lanes)
        place, row = (turn, lane)[: len(_places(group))], code.scaled(turn, group.lanes, lane)
        kept = after & (self.private if inherited is not None else self.private & assigned(piece.body))
        needed = live_before(piece.body, kept) & self.private
        # The first piece of all has nothing to take over: its flags see that no such value is used.
        sources = {v: self._home(v) for v in by_name(needed)} if inherited is None else inherited
        restores = [
            code.assign(v, code.load(sources[v], *place) if v in sources else const(0, v.type))
            for v in by_name(needed)
        ]
        stores = [code.store(self._home(v), place, v) for v in by_name(kept)]
        common, own_body = self._common_loads(piece.body)
        gets, body, puts = self._streamed(own_body, turn, lane)
        pairing, exists = Pairing(code, self.paired, turn, lane), group.has(code.op("mul", turn, group.lanes))
        body = pairing.rewritten(body, self.varying, exists)
        gets, puts = (*gets, *code.when(exists, common), *pairing.before), (*pairing.after, *puts)
        declared = [s for s in statements(body) if isinstance(s, ir.Declare) and s.array in self.arrays]
        body = self._in_row(substituted(body, dict.fromkeys(declared, ())), place, group.counter(row))
        # Cleared, so that no lane seems to pass its values on to the next through a row that does not exist.
        cleared = [code.assign(v, const(0, v.type)) for v in by_name(needed) if group.lanes > 1]
        each = code.each(
            lane, group.lanes, [*cleared, *code.when(group.has(row), [*restores, *body, *stores])]
        )
        opening = (replace(declare, array=self.arrays[declare.array]) for declare in declared)
        if hints.flatten:  # Vitis does not work this distance out in a merged nest
            own = {*self.homes.values(), *self.arrays.values()}
            stored = (
                s.array for s in statements((*each, *puts)) if isinstance(s, ir.Store) and s.array in own
            )
            hints = replace(hints, distances=tuple({array.name: group.turns for array in stored}.items()))
        is_empty = not (body or stores)
        return *opening, *(() if is_empty else [code.loop(turn, group.turns, (*gets, *each, *puts), hints)])

    def _common_loads(self, body: ir.Body) -> tuple[ir.Body, ir.Body]:
        """Takes out the on-chip loads that all lanes make alike, so that each needs one port, not many."""
        constant = self.constants if self.group.lanes > 1 else frozenset()
        found: dict[ir.Expr, ir.Var] = {}

        def shared(expr: ir.Expr) -> ir.Expr:
            if not (isinstance(expr, ir.Load) and expr.array in constant) or loads(*expr.indices):
                return expr
            if self.varying.isdisjoint(variables(*expr.indices)) and expr not in found:
                found[expr] = self.code.var(f"{expr.array.name}_common", expr.type)
            return found.get(expr, expr)

        def changed(old: ir.Stmt) -> ir.Stmt:
            is_plain = isinstance(old, ir.Assign | ir.Store) and old not in self.sites
            if is_plain and any(load.array in constant for load in loads(*expressions(old))):
                return with_expressions(old, lambda expr: map_expr(expr, shared))
            return old

        rest = tuple(map(changed, body))
        return tuple(self.code.assign(variable, load) for load, variable in found.items()), rest

    def _streamed(self, body: ir.Body, turn: ir.Var, lane: ir.Expr) -> tuple[ir.Body, ir.Body, ir.Body]:
        """The gets, the body with words in the place of its sites, and the puts."""
        code = self.code
        gets: list[ir.Stmt] = []
        puts: list[ir.Stmt] = []
        changes = {}
        for site, stream in (self.sites[s] for s in statements(body) if s in self.sites):
            word = Word(stream, code)
            if site.order != "shared":  # that word lasts for all the turns
                gets += word.open()
            transfer: ir.Body = (word.put() if site.is_write else word.get(),)
            if site.order == "shared":
                transfer = code.when(code.op("eq", turn, 0), transfer)
            elif site.order == "across":
                transfer = code.when(self.group.has(code.op("mul", turn, self.group.lanes)), transfer)
            if site.is_write:
                puts += transfer
                changes[site.statement] = [word.set(lane, site.value)]
            else:
                assert isinstance(site.value, ir.Var)
                gets += transfer
                changes[site.statement] = [ir.Assign(site.value, word[lane], site.statement.loc)]
        return tuple(gets), substituted(body, changes), tuple(puts)

    def _in_row(self, body: ir.Body, place: tuple[ir.Expr, ...], counter: ir.Expr) -> ir.Body:
        def load(expr: ir.Expr) -> ir.Expr:
            if isinstance(expr, ir.Load) and expr.array in self.arrays:
                return ir.Load(self.arrays[expr.array], (*expr.indices, *place), expr.loc)
            return expr

        def change(old: ir.Stmt) -> ir.Body:
            new = with_expressions(
                old, lambda e: map_expr(substitute(e, {self.group.loop.counter: counter}), load)
            )
            if isinstance(new, ir.Store) and new.array in self.arrays:
                new = replace(new, array=self.arrays[new.array], indices=(*new.indices, *place))
            return (new,)

        return rewrite(body, change)


def _constant_arrays(loop: ir.Loop) -> Set[ir.Array]:
    """The on-chip arrays of which the loop only loads elements."""
    inside = list(statements(loop.body))
    loaded = {load.array for statement in inside for load in loads(*expressions(statement))}
    changed = {s.array for s in inside if isinstance(s, ir.Store | ir.Declare)}
    filled = {target for s in inside if isinstance(s, ir.Get) for target in s.targets}
    return {array for array in loaded - changed - filled if isinstance(array.memory, OnChip)}
