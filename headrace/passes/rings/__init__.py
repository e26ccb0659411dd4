"""Builds each stream with `storage="hbm"` from rings in off-chip memory, which the kernel gains as ports.

It runs only for the C++. The simulator keeps such a stream as one slow FIFO, whose deadlocks it can explain:
among tasks that poll, a deadlock would look like work. `api/building/off_chip.py` says which is timed.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from headrace.errors import Loc
from headrace.ir import nodes as ir
from headrace.ir.build import FALSE, TRUE, const
from headrace.ir.graph import users
from headrace.ir.names import Names
from headrace.ir.types import BOOL, I32, Field, OnChip, Partition
from headrace.ir.walk import rewrite
from headrace.passes.editing import Editor, Scope, map_regions
from headrace.passes.options import Options
from headrace.passes.rings.tasks import BLOCK, end_tasks, role, way_tasks
from headrace.passes.rings.ways import way_count


def run(program: ir.Program, options: Options) -> ir.Program:
    if not options.ring_depths:
        return program
    editor = Editor(program)
    for function in program.functions:
        editor.functions[function.name] = _Rings(editor, function, options).built()
    return editor.finish()


class _Rings:
    """Serves one function, whose callees have their rings already."""

    def __init__(self, editor: Editor, function: ir.Function, options: Options) -> None:
        self.editor, self.function, self.options = editor, function, options
        self.fresh = Scope(function).names.fresh
        self.rings: list[ir.Array] = []

    def built(self) -> ir.Function:
        function = map_regions(self.function, self._region)
        return replace(function, parameters=(*function.parameters, *self.rings))

    def _region(self, region: ir.Region) -> ir.Region:
        region = replace(region, tasks=tuple(map(self._with_inner_rings, region.tasks)))
        for stream in region.streams:
            if stream.storage == "hbm":
                region = self._through_memory(region, stream)
        return region

    def _with_inner_rings(self, task: ir.Task) -> ir.Task:
        gained = self.editor.functions[task.function].parameters[len(task.arguments) :]
        return replace(task, arguments=(*task.arguments, *(self._ring(each, each.name) for each in gained)))

    def _ring(self, like: ir.Symbol, stem: str) -> ir.Array:
        assert isinstance(like, ir.Array)
        self.rings.append(replace(like, name=self.fresh(stem)))
        return self.rings[-1]

    def _through_memory(self, region: ir.Region, stream: ir.Stream) -> ir.Region:
        marked = (*stream.token, Field(Names(field.name for field in stream.token).fresh("is_end"), BOOL))
        ways = way_count(stream, self.options.target)
        depths = dict(self.options.ring_depths)
        depth = depths.get(stream.name) or max(depths.values())
        # One block more, since the block that is being read is not free until its end.
        blocks = -(-depth // (ways * BLOCK)) + 1
        ends = {
            "source": self._link(stream, "in", marked, 4),
            "out": self._link(stream, "out", stream.token, 4),
        }
        writers = users(self.editor.snapshot(), region)[stream.name].writers
        tasks = [
            _marking(self.editor, task, stream, ends["source"], closes=True)
            if task in writers
            else replace(task, arguments=tuple(ends["out"] if a == stream else a for a in task.arguments))
            for task in region.tasks
        ]
        streams = [*(other for other in region.streams if other != stream), *ends.values()]
        deal, collect = self._added(end_tasks(marked, ways))
        movers = self._added(way_tasks(marked, blocks))
        calls: list[tuple[str, Mapping[str, ir.Symbol]]] = []
        for way in range(ways):
            links = self._way_links(stream, marked, blocks)
            streams += links.values()
            ends |= {f"{name}{way}": links[name] for name in ("share", "back")}
            arrays = (each for each in self.editor.functions[movers[1]].parameters if each.name not in links)
            rings = {array.name: self._ring(array, f"{stream.name}_ring") for array in arrays}
            calls += [(mover, {**links, **rings}) for mover in movers]
        names = Names(task.name for task in tasks)
        for function, given in ((deal, ends), *calls, (collect, ends)):
            arguments = tuple(given[each.name] for each in self.editor.functions[function].parameters)
            label = names.fresh(f"{role(self.editor.functions[function])}_{stream.name}")
            tasks.append(ir.Task(label, function, arguments, (), region.loc, race_free=True))
        return replace(region, tasks=tuple(tasks), streams=tuple(streams))

    def _link(self, stream: ir.Stream, part: str, token: tuple[Field, ...], depth: int) -> ir.Stream:
        return ir.Stream(self.fresh(f"{stream.name}_{part}"), token, depth)

    def _way_links(self, stream: ir.Stream, marked: tuple[Field, ...], blocks: int) -> dict[str, ir.Stream]:
        kinds = {
            "share": (marked, BLOCK),
            "data": (stream.token, BLOCK),
            **dict.fromkeys(("batches", "written", "offers"), ((Field("value", I32),), 1)),
            "freed": ((Field("value", BOOL),), blocks + 1),
            "back": (marked, BLOCK),
        }
        return {part: self._link(stream, part, *kind) for part, kind in kinds.items()}

    def _added(self, functions: tuple[ir.Function, ...]) -> list[str]:
        return [self.editor.add(replace(each, name=f"{each.name}_ring")) for each in functions]


def _marking(editor: Editor, task: ir.Task, old: ir.Stream, new: ir.Stream, closes: bool) -> ir.Task:
    """The task, given `new`, whose tokens have one field more: true only on one that follows them all."""
    if old not in task.arguments:
        return task
    positions = tuple(at for at, argument in enumerate(task.arguments) if argument == old)

    def change(function: ir.Function) -> ir.Function:
        for at in positions:
            plain = function.parameters[at]
            assert isinstance(plain, ir.Stream)
            function = _with_marks(editor, function, plain, marked := replace(plain, token=new.token))
        closing = _end(Scope(function), marked, function.loc) if closes else ()
        return replace(function, body=(*function.body, *closing))

    name = editor.variant(task.function, (positions, closes), change)
    return replace(task, function=name, arguments=tuple(new if a == old else a for a in task.arguments))


def _with_marks(editor: Editor, function: ir.Function, old: ir.Stream, new: ir.Stream) -> ir.Function:
    def mark(statement: ir.Stmt) -> ir.Body:
        match statement:
            case ir.Put() if statement.stream == old:
                return (replace(statement, stream=new, values=(*statement.values, FALSE)),)
            case ir.Probe() if statement.stream == old:
                return (replace(statement, stream=new),)
            case ir.Region():
                tasks = (_marking(editor, task, old, new, closes=False) for task in statement.tasks)
                return (replace(statement, tasks=tuple(tasks)),)
        return (statement,)

    parameters = tuple(new if parameter == old else parameter for parameter in function.parameters)
    return replace(function, parameters=parameters, body=rewrite(function.body, mark))


def _end(scope: Scope, stream: ir.Stream, loc: Loc) -> ir.Body:
    def blank(field: Field) -> ir.Expr | ir.Array:
        if not field.shape:
            return const(0, field.element)
        registers = OnChip(tuple(Partition("complete", dim) for dim in range(len(field.shape))))
        return ir.Array(scope.names.fresh("blank"), field.element, field.shape, registers)

    values = list(map(blank, stream.token[:-1]))
    declared = (ir.Declare(value, "zeros", loc) for value in values if isinstance(value, ir.Array))
    return *declared, ir.Put(stream, (*values, TRUE), None, loc)
