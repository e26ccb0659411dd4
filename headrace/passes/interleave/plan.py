"""Decides how one loop is interleaved, and then writes it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

from headrace.ir import nodes as ir
from headrace.ir.dependence import carried
from headrace.ir.types import OffChip
from headrace.ir.walk import assigned, statements
from headrace.passes.code import Code
from headrace.passes.interleave import legality
from headrace.passes.interleave.control import Control, Node, live, pieces
from headrace.passes.interleave.group import Allowance, Group
from headrace.passes.interleave.legality import Refusal
from headrace.passes.interleave.movers import Movers
from headrace.passes.interleave.pairing import can_pair
from headrace.passes.interleave.preparation import prepare
from headrace.passes.interleave.sites import Site, find_sites, with_edges_joined
from headrace.passes.interleave.stages import stages
from headrace.passes.interleave.turns import Homes, Turns, expanded
from headrace.passes.outlining import Outliner, Part
from headrace.passes.rows.normal_form import access_of, used
from headrace.passes.rows.streams import order_obstacle


class _Rows(NamedTuple):
    """What each row does, and what it has to itself."""

    stages: list[list[Node]]
    private: set[ir.Var]
    varying: set[ir.Var]  # all that may differ from row to row
    arrays: dict[ir.Array, ir.Array]  # each local array, with that of the whole group


class Plan:
    """`refusal` says why the loop cannot be interleaved, if so. Its shape has been checked."""

    def __init__(self, outliner: Outliner, original: ir.Loop) -> None:
        self.outliner, self.original, self.code = outliner, original, Code(outliner.scope, original.loc)
        self.prepared = prepare(outliner, original, self.code)
        self.loop = self.prepared.loop
        self.no_tasks = outliner.obstacle(original)
        self.sites = [] if self.no_tasks else self._sites()
        self.moved = {site.statement for site in self.sites}
        found = carried(outliner.program, outliner.function, original)
        settled = {*self.prepared.dissolved, *(v.name for v in self.prepared.last)}
        settled.update(site.target.name for site in self.sites if isinstance(site.target, ir.Stream))
        self.dependences = [each for each in found if each.name not in settled]
        self.in_order = {each.name for each in self.dependences} | {
            v.name for v in self.prepared.last.values()
        }
        self.sites = [site for site in self.sites if site.target.name not in self.in_order]
        self.moved = {site.statement for site in self.sites}
        nodes = self._control().nodes(self.loop.body)
        self.private = self._private_arrays(nodes)
        self.refusal = self._refusal(nodes)
        self.buffer_bits = 0

    def _control(self) -> Control:
        return Control(assigned([self.loop]), self.code)

    def _sites(self) -> list[Site]:
        arrays = {array for array in self.prepared.clean if not self.outliner.shares_bundle(array)}
        uses = Counter(s.stream for s in statements(self.loop.body) if isinstance(s, ir.Put | ir.Get))
        streams = {stream for stream, count in uses.items() if count == 1}
        sites = find_sites(self.loop, arrays, streams, self.code)
        return [
            s for s in sites if s.target in arrays or (s.loop and self.prepared.longest(s.loop) is not None)
        ]

    def _private_arrays(self, nodes: list[Node]) -> list[ir.Array]:
        """The local arrays that hold something from one turn of a row to its next."""
        users = Counter(symbol for piece in pieces(nodes) for symbol in used(piece.body))
        declared = (s.array for s in statements(self.loop.body) if isinstance(s, ir.Declare))
        return [
            array for array in dict.fromkeys(declared) if users[array] > 1 and array.name not in self.in_order
        ]

    def _refusal(self, nodes: list[Node]) -> Refusal | None:
        if cause := order_obstacle(self.outliner.program, self.outliner.function, self.original):
            return Refusal(cause, "Pass the rows through arrays, or remove `interleave=`.")
        for dependence in self.dependences:
            if not legality.is_confined(dependence.name, nodes):
                return legality.dependence_refusal(dependence)
        return legality.vector_refusal(nodes, set(self.private))

    def unmoved(self) -> list[str]:
        """The off-chip arrays that the inner loops still use an element at a time."""
        inner = statements(
            s for loop in statements(self.loop.body) if isinstance(loop, ir.Loop) for s in loop.body
        )
        found = (access.array for s in inner if s not in self.moved and (access := access_of(s)))
        return list(dict.fromkeys(array.name for array in found if isinstance(array.memory, OffChip)))

    def _stages(self) -> list[ir.Body]:
        """Tasks that overlap from group to group can carry no variable, and share no port."""
        program, body = self.outliner.program, self.loop.body
        shares_port = any(isinstance(a, ir.Array) and self.outliner.shares_bundle(a) for a in used(body))
        carries = any(variable.name in self.in_order for variable in assigned(body))
        if self.no_tasks or shares_port or carries:
            return [body]
        return stages(program, body, self.moved, {array.name for array in self.private})

    def written(
        self, turns: int, lanes: int, uram: int = 0, results: Mapping[ir.Array, ir.Array] | None = None
    ) -> tuple[ir.Body, int]:
        """What stands in the loop's place, and how many stages it has. It may take `uram` URAMs."""
        code, name = self.code, self.loop.counter.name
        group = Group(
            self.loop, turns, lanes, code, code.var(f"{name}_group"), code.var("rows"), Allowance(uram)
        )
        parts = self._stages()
        rows = self._rows(group, parts)  # first, since its arrays gain most from URAM
        movers = Movers(
            self.outliner,
            group,
            with_edges_joined(self.sites, self.loop.body),
            self.prepared.longest,
            len(parts),
            results or {},
        )
        body: ir.Body = (self._core(group, rows, movers),)
        last = self.prepared.last
        body = (
            *(code.assign(c, v) for v, c in last.items()),
            *body,
            *(code.assign(v, c) for v, c in last.items()),
        )
        if self.sites:
            tasks = [*movers.before, Part("compute", body), *movers.after]
            body = self.outliner.region(tasks, movers.streams, replacing=self.original)
        self.buffer_bits += movers.buffer_bits
        return body, len(parts)

    def _rows(self, group: Group, parts: list[ir.Body]) -> _Rows:
        control = self._control()
        nodes = [control.nodes(part) for part in parts]
        bodies = [piece.body for stage in nodes for piece in pieces(stage)]
        written = assigned(statement for body in bodies for statement in body)
        varying = written | {self.loop.counter}
        private = {variable for variable in written - control.shared if variable.name not in self.in_order}
        arrays = {
            array: expanded(array, group, min(len(parts), 2), can_pair(array, bodies, varying, self.code))
            for array in self.private
        }
        self.buffer_bits += len(parts) * sum(array.size * array.element.bits for array in arrays.values())
        return _Rows(nodes, private, varying, arrays)

    def _core(self, group: Group, rows: _Rows, movers: Movers) -> ir.Loop:
        nodes, private, varying, arrays = rows
        homes: Homes = {}
        bodies = []
        for number, stage in enumerate(nodes):
            later = live([node for rest in nodes[number + 1 :] for node in rest], frozenset())
            turns = Turns(group, private, varying, arrays, movers.links)
            body = turns.stage(stage, later, homes)
            homes = turns.homes
            bodies.append((*map(self.code.declare, homes.values()), group.opening(), *body))
        return group.over_all(bodies[0] if len(bodies) == 1 else self._overlapped(bodies))

    def _overlapped(self, bodies: list[ir.Body]) -> ir.Body:
        """A region of the stages. An array that several of them use is declared before it."""
        users = Counter(symbol for body in bodies for symbol in used(body))
        declares = [s for body in bodies for s in body if isinstance(s, ir.Declare) and users[s.array] > 1]
        parts = (
            Part(f"sweep{number + 1}", [s for s in body if s not in declares], ())
            for number, body in enumerate(bodies)
        )
        tasks = [self.outliner.task(part, self.code.loc) for part in parts]
        return *declares, *self.outliner.launch(tasks, (), self.code.loc)
