"""Makes tasks, streams and regions out of statements.

A pass gives `outline` a function that takes an `Outliner` and returns the new body:

    def change(outliner: Outliner) -> ir.Body:
        link = outliner.stream("x", F32)
        parts = [Part("load_x", loader), Part("compute", rest)]
        region = outliner.region(parts, [link], replacing=loop)
        return substituted(outliner.function.body, {loop: region})

Parts use the function's own names, and may share statements and counters. Later passes give a port to each
task that reads an array, and make a ping-pong buffer of an array that one part writes and a later one reads.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from headrace.errors import Loc
from headrace.hardware.significance import significant
from headrace.ir import nodes as ir
from headrace.ir.effects import effects, regions
from headrace.ir.graph import buffer_name, feedback_functions
from headrace.ir.liveness import exposed, live_before
from headrace.ir.names import Names, mentions
from headrace.ir.types import Field, OffChip, Rom, Scalar, Share
from headrace.ir.walk import assigned, bodies, breaks, rewrite, statements, with_bodies
from headrace.passes.editing import Scope, map_regions, ports
from headrace.passes.renaming import by_name


@dataclass(frozen=True)
class Part:
    """The statements of one task. Each starts from the values that variables have before the region."""

    name: str
    body: Sequence[ir.Stmt]
    results: Sequence[ir.Var] | None = None  # None: those needed later, of which it is the last to assign
    race_free: bool = False  # see `Task`


def outline(program: ir.Program, change: Callable[[Outliner], ir.Body]) -> ir.Program:
    """Changes each function, callees first. `change` returns `outliner.function.body` to leave one alone."""
    whole = _Whole(program)
    for function in program.functions:
        outliner = Outliner(whole, function)
        body = change(outliner)
        whole.add(outliner.finished(body))
    is_same = len(whole.functions) == len(program.functions) and all(
        new is old for new, old in zip(whole.functions.values(), program.functions, strict=True)
    )
    return program if is_same else ir.Program(tuple(whole.functions.values()))


def substituted(body: ir.Body, changes: Mapping[ir.Stmt, Sequence[ir.Stmt]]) -> ir.Body:
    """The body with others in the place of some statements, at any depth."""
    if not changes:
        return body
    return tuple(
        new
        for old in body
        for new in (changes[old] if old in changes else [with_bodies(old, lambda b: substituted(b, changes))])
    )


@dataclass
class _Whole:
    """What the outliners of one pass share."""

    program: ir.Program
    functions: dict[str, ir.Function] = field(default_factory=dict)
    wanted: dict[str, list[tuple[int, ir.Array]]] = field(default_factory=dict)  # ports, by their originals

    def add(self, function: ir.Function) -> None:
        self.functions[function.name] = function

    @cached_property
    def names(self) -> Names:
        return Names(self.program.by_name)

    @cached_property
    def on_cycles(self) -> set[str]:
        return feedback_functions(self.program)

    @cached_property
    def sharing_bundles(self) -> set[tuple[str, str]]:
        """The functions and parameters that the user has put on one bundle with another array."""
        top = self.program.top
        bundles = {p.name: p.memory.bundle for p in ports(top) if isinstance(p.memory, OffChip)}
        members = Counter(bundles.values())
        found = {(top.name, name) for name, bundle in bundles.items() if bundle and members[bundle] > 1}
        for function in reversed(self.program.functions if found else ()):
            for task in (task for region in regions(function) for task in region.tasks):
                parameters = self.program.by_name[task.function].parameters
                for parameter, given in zip(parameters, task.arguments, strict=True):
                    if isinstance(given, ir.Array) and (function.name, given.name) in found:
                        found.add((task.function, parameter.name))
        return found


class Outliner:
    """Serves one function. `program` and `function` are as the pass found them, for analyses."""

    def __init__(self, whole: _Whole, function: ir.Function) -> None:
        self._whole, self.program, self.function = whole, whole.program, function
        self.scope = Scope(function)
        self._twins: dict[Hashable, tuple[ir.Array, ir.Array]] = {}

    @cached_property
    def real(self) -> set[ir.Stmt]:
        """The statements that become hardware. Tasks for the others would make hardware of an `assert`."""
        return significant(self.function)

    def obstacle(self, statement: ir.Stmt) -> str | None:
        """Why no region may stand in the place of this statement of the function."""
        if breaks([statement]):
            return "it may leave the loop round it"
        for body, position in path_to(self.function.body, statement)[:-1]:
            outer = body[position]
            if isinstance(outer, ir.Loop) and (outer.hints.pipeline or outer.hints.ii):
                return "a loop round it is pipelined"
            if isinstance(outer, ir.Loop) and (outer.hints.unroll != 1 or outer.hints.vectorize > 1):
                return "a loop round it is unrolled"
        if effects(self.program, self.function).polls:
            return "its task has stream accesses that do not block"
        return "its task lies on a feedback cycle" if self.function.name in self._whole.on_cycles else None

    def shares_bundle(self, array: ir.Array) -> bool:
        """Whether the user put it on one bundle with another array. Two tasks may not both read, or both
        write, through a bundle."""
        return (self.function.name, array.name) in self._whole.sharing_bundles

    def stream(self, stem: str, *token: Scalar | Field, depth: int | None = None) -> ir.Stream:
        """A new stream, whose token has these scalars, or fields."""
        fields = tuple(
            part if isinstance(part, Field) else Field(f"f{position}" if len(token) > 1 else "value", part)
            for position, part in enumerate(token)
        )
        return ir.Stream(self.scope.names.fresh(stem), fields, depth)

    def port(self, array: ir.Array, key: Hashable, like: OffChip | None = None) -> ir.Array:
        """A further port onto an off-chip parameter. The same key gives the same port; 0 is the array.
        It has the array's settings, or those of `like`."""
        assert isinstance(array.memory, OffChip)
        if key == 0:
            return array
        if (array, key) not in self._twins:
            memory = replace(like or array.memory, bundle=None, same_as=buffer_name(array))
            twin = replace(array, name=self.scope.names.fresh(array.name), memory=memory)
            self._twins[array, key] = array, twin
        return self._twins[array, key][1]

    def region(
        self,
        parts: Sequence[Part],
        streams: Sequence[ir.Stream],
        *,
        replacing: ir.Stmt | Sequence[ir.Stmt],
    ) -> ir.Body:
        """What stands in the place of a statement of the function, or of several in a row."""
        old = replacing if isinstance(replacing, Sequence) else [replacing]
        shared = self._shared_arrays(parts, old)
        unclaimed = _live_after(self.function, old[-1]) - {v for part in parts for v in part.results or ()}
        tasks = []
        for part in reversed(parts):
            results = part.results
            if results is None:
                results = by_name(unclaimed & assigned(part.body))
                unclaimed -= set(results)
            tasks.append(self.task(replace(part, results=results), old[0].loc, shared))
        opening = [ir.Declare(array, "filled", old[0].loc) for array in shared]
        return (*opening, *self.launch(tasks[::-1], streams, old[0].loc))

    def task(self, part: Part, loc: Loc, shared: Iterable[ir.Array] = ()) -> ir.Task:
        """Makes the part a function, and gives a call of it with the symbols that the part names. To run it
        again on others, `replace` the call's name, arguments and results. Arrays that it declares are its
        own, unless `shared`."""
        results = tuple(part.results or ())
        part = replace(part, body=rewrite(tuple(part.body), self._connected))
        storage = _free_storage(part.body, {*shared, *self.function.parameters})
        sizes = {size for array in storage if isinstance(array, ir.Array) for size in array.shape}
        inputs = live_before(tuple(part.body), set(results)) | {
            size for size in sizes if isinstance(size, ir.Var)
        }
        scalars = by_name(inputs)
        changed = assigned(part.body) | set(results)
        starts = {v: ir.Var(self.scope.names.fresh(f"{v.name}_in"), v.type) for v in scalars if v in changed}
        parameters = (*(starts.get(v, v) for v in scalars), *map(_as_parameter, storage))
        body = (
            *(ir.Assign(variable, start, loc) for variable, start in starts.items()),
            *rewrite(tuple(part.body), lambda statement: [_unshared(statement, storage)]),
        )
        function = ir.Function(self._whole.names.fresh(part.name), parameters, results, body, loc)
        self._whole.add(function)
        return ir.Task(part.name, function.name, (*scalars, *storage), results, loc, None, part.race_free)

    def launch(self, tasks: Sequence[ir.Task], streams: Sequence[ir.Stream], loc: Loc) -> ir.Body:
        """A region of the tasks, after copies of the arguments that are also results."""
        results = {result for task in tasks for result in task.results}
        both = dict.fromkeys(a for task in tasks for a in task.arguments if isinstance(a, ir.Var))
        copies = {v: ir.Var(self.scope.names.fresh(f"{v.name}_in"), v.type) for v in both if v in results}
        names = Names(())
        calls = tuple(
            replace(
                task,
                name=names.fresh(task.name),
                arguments=tuple(copies.get(a, a) if isinstance(a, ir.Var) else a for a in task.arguments),
            )
            for task in tasks
        )
        opening = (ir.Assign(copy, variable, loc) for variable, copy in copies.items())
        return *opening, ir.Region(calls, tuple(streams), (), loc)

    def finished(self, body: ir.Body) -> ir.Function:
        """The function with this body, and with the ports that it and its tasks have asked for."""
        function = self.function if body is self.function.body else replace(self.function, body=body)
        if self._whole.wanted:
            function = map_regions(function, self._connect)
        if not self._twins:
            return function
        used = {symbol for statement in statements(function.body) for symbol in mentions(statement)}
        twins = [(array, twin) for array, twin in self._twins.values() if twin in used]
        roots = {twin: array for array, twin in self._twins.values()}
        self._whole.wanted[function.name] = [
            (function.parameters.index(_root(array, roots)), twin) for array, twin in twins
        ]
        return replace(function, parameters=(*function.parameters, *(twin for _, twin in twins)))

    def _connected(self, statement: ir.Stmt) -> ir.Body:
        return (self._connect(statement) if isinstance(statement, ir.Region) else statement,)

    def _connect(self, region: ir.Region) -> ir.Region:
        """Gives tasks the ports that their functions have gained. Regions run in turn, so they share them."""
        taken: Counter[ir.Array] = Counter()
        tasks = []
        for task in region.tasks:
            added = []
            is_short = len(task.arguments) < len(self._whole.functions[task.function].parameters)
            for position, twin in self._whole.wanted[task.function] if is_short else ():
                array = task.arguments[position]
                assert isinstance(array, ir.Array) and isinstance(array.memory, OffChip)
                assert isinstance(twin.memory, OffChip)
                like = replace(array.memory, share=_share_of(twin.memory.share, array.memory.share))
                taken[array] += 1
                added.append(self.port(array, (like.share, taken[array]), like))
            tasks.append(replace(task, arguments=(*task.arguments, *added)) if added else task)
        return replace(region, tasks=tuple(tasks)) if taken else region

    def _shared_arrays(self, parts: Sequence[Part], old: Sequence[ir.Stmt]) -> list[ir.Array]:
        """Those that a part declares, and that another part or the rest of the function uses."""
        declared = [s.array for part in parts for s in statements(part.body) if isinstance(s, ir.Declare)]
        if not declared:
            return []
        inside = set(statements(old))
        used = {symbol for s in statements(self.function.body) if s not in inside for symbol in mentions(s)}
        used.update(symbol for part in parts for symbol in _free_storage(part.body, set()))
        return [a for a in dict.fromkeys(declared) if a in used and a not in self.function.parameters]


def path_to(body: ir.Body, statement: ir.Stmt) -> list[tuple[ir.Body, int]]:
    """Each body round the statement, outermost first, and the place in it. Empty if it is not there."""
    for position, candidate in enumerate(body):
        if candidate is statement:
            return [(body, position)]
        for inner in bodies(candidate):
            if path := path_to(inner, statement):
                return [(body, position), *path]
    return []


def _live_after(function: ir.Function, statement: ir.Stmt) -> set[ir.Var]:
    live = at_exit = set(function.results)
    path = path_to(function.body, statement)
    assert path, "only the function's own statements can be replaced"
    for body, position in path:
        holder, rest = body[position], body[position + 1 :]
        live = live_before(rest, live) | (at_exit if breaks(rest) else set())
        if holder is not statement and isinstance(holder, ir.Loop):
            at_exit, live = live, live | exposed(holder)
    return live


def _share_of(wanted: Share | None, given: Share | None) -> Share | None:
    """Of a further port that a task wants onto an array. Each compute unit has a result of its own."""
    if wanted and given and wanted.layout == "result":
        return given._replace(layout="result")
    return wanted or given


def _root(array: ir.Array, originals: Mapping[ir.Array, ir.Array]) -> ir.Array:
    return _root(originals[array], originals) if array in originals else array


def _free_storage(body: Sequence[ir.Stmt], outer: set[ir.Symbol]) -> list[ir.Array | ir.Stream]:
    """The arrays and streams that the body uses and does not own, in order. It never owns `outer`."""
    named: dict[ir.Array | ir.Stream, None] = {}
    owned: set[ir.Symbol] = set()
    for statement in statements(body):
        named.update((symbol, None) for symbol in mentions(statement) if not isinstance(symbol, ir.Var))
        if isinstance(statement, ir.Declare):
            owned.add(statement.array)
        elif isinstance(statement, ir.Region):
            owned.update(statement.streams, statement.buffers)
    owned.update(array for array in named if isinstance(array, ir.Array) and isinstance(array.memory, Rom))
    return [symbol for symbol in named if symbol in outer or symbol not in owned]


def _as_parameter(symbol: ir.Array | ir.Stream) -> ir.Array | ir.Stream:
    return replace(symbol, depth=None, storage=None) if isinstance(symbol, ir.Stream) else symbol


def _unshared(statement: ir.Stmt, parameters: Sequence[ir.Symbol]) -> ir.Stmt:
    """A copy of the statement, in which the streams that are parameters have no depth."""
    if isinstance(statement, ir.Put | ir.Get | ir.Probe):
        return replace(statement, stream=replace(statement.stream, depth=None, storage=None))
    if isinstance(statement, ir.Region):
        tasks = (
            replace(
                task,
                arguments=tuple(
                    _as_parameter(a) if isinstance(a, ir.Stream) and a in parameters else a
                    for a in task.arguments
                ),
            )
            for task in statement.tasks
        )
        return replace(statement, tasks=tuple(tasks))
    return replace(statement)
