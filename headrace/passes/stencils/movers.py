"""The tasks that turn a grid in memory into the words of a frame, and back."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Literal

from headrace.ir import nodes as ir
from headrace.ir.build import const
from headrace.ir.types import Field, OffChip, Scalar, Share
from headrace.passes.outlining import Outliner, Part
from headrace.passes.stencils.code import Code
from headrace.passes.stencils.frame import Frame
from headrace.passes.stencils.gearbox import Gearbox, Placement, first_contiguous
from headrace.passes.stencils.model import Box, Grid, Span
from headrace.passes.stencils.stripes import BLOCK_WORDS, Stripe

Storage = Literal["uram"] | None


class Movers:
    """Gathers the tasks and streams of a region. What they need worked out goes into `code`."""

    def __init__(
        self,
        outliner: Outliner,
        code: Code,
        frame: Frame,
        stripes: Mapping[ir.Array, int] | None = None,
        has_uram: bool = False,
    ) -> None:
        self.stripes, self.has_uram = stripes or {}, has_uram
        self.outliner, self.code, self.frame = outliner, code, frame
        self.tasks: list[ir.Task] = []
        self.streams: list[ir.Stream] = []
        self._writers: Counter[ir.Array] = Counter()

    def stream(
        self, stem: str, *words: tuple[str, Scalar], depth: int | None = None, storage: Storage = None
    ) -> ir.Stream:
        fields = (Field(name, element, (self.frame.lanes,)) for name, element in words)
        self.streams.append(replace(self.outliner.stream(stem, *fields), depth=depth, storage=storage))
        return self.streams[-1]

    def words(self, grid: Grid, role: str) -> ir.Stream:
        return self.stream(f"{grid.array.name}_{role}", ("word", grid.array.element))

    def launch(self) -> None:
        self.code.body += self.outliner.launch(self.tasks, self.streams, self.code.loc)

    @contextmanager
    def task(
        self, name: str, results: Sequence[ir.Var] = (), array: ir.Array | None = None
    ) -> Iterator[Code]:
        """The task is given `array`, whichever shape it sees that in."""
        code = Code(self.code.names, self.code.loc)
        yield code
        task = self.outliner.task(Part(name, code.body, results, race_free=array is not None), code.loc)
        given = (
            array if array and isinstance(a, ir.Array) and a.name == array.name else a for a in task.arguments
        )
        self.tasks.append(replace(task, arguments=tuple(given)))

    def load(self, grid: Grid) -> ir.Stream:
        name = grid.array.name
        gearbox = Gearbox(
            self.code, self._placed(grid, [self.frame.span(self.code, d) for d in range(len(grid.origin))])
        )
        fetched, words = self.words(grid, "fetched"), self.words(grid, "words")
        ends = self._ends(fetched, grid.array)
        self._on_ports(f"load_{name}", grid.array, ends, gearbox.fetch)
        if ends[1:]:
            with self.task(f"gather_{name}") as code, gearbox.turns(code, len(ends)) as owner:
                word = code.registers("word", grid.array.element, self.frame.lanes, "zeros")
                for number, end in enumerate(ends):
                    with code.when(code.op("eq", owner, number)):
                        code.get(end, word)
                code.put(fetched, word)
        with self.task(f"align_{name}") as code:
            gearbox.align(code, fetched, words)
        return words

    def store(self, grid: Grid, words: ir.Stream, box: Box) -> None:
        """Writes the points in `box`. Grids that are parts of one array each get a port."""
        port = self.outliner.port(grid.array, self._writers[grid.array])
        self._writers[grid.array] += 1
        grid = replace(grid, array=port)
        gearbox, name = Gearbox(self.code, self._placed(grid, box)), grid.array.name
        packed = self.stream(f"{name}_packed", *gearbox.packed_token)
        with self.task(f"pack_{name}") as code:
            gearbox.pack(code, words, packed)
        ends = self._ends(packed, grid.array)
        if ends[1:]:
            with self.task(f"deal_{name}") as code, gearbox.turns(code, len(ends)) as owner:
                token = [code.registers(stem, kind, self.frame.lanes) for stem, kind in gearbox.packed_token]
                code.get(packed, *token)
                for number, end in enumerate(ends):
                    with code.when(code.op("eq", owner, number)):
                        code.put(end, *token)
        self._on_ports(f"store_{name}", grid.array, ends, gearbox.store)

    def _ends(self, stream: ir.Stream, array: ir.Array) -> list[ir.Stream]:
        """The stream of each port. That of a stripe holds a block while the others take their turns."""
        if array not in self.stripes:
            return [stream]
        storage: Storage = "uram" if self.has_uram else None
        made = [
            self.outliner.stream(stream.name, *stream.token, depth=2 * BLOCK_WORDS)
            for _ in range(self.stripes[array])
        ]
        self.streams += (replace(each, storage=storage) for each in made)
        return self.streams[-len(made) :]

    def _on_ports(
        self,
        name: str,
        array: ir.Array,
        ends: Sequence[ir.Stream],
        move: Callable[[Code, ir.Stream, Stripe], None],
    ) -> None:
        """A task for each stripe. They share one function."""
        assert isinstance(array.memory, OffChip)
        number = self.code.var("stripe") if ends[1:] else const(0)
        with self.task(name, array=array) as code:
            move(code, ends[0], Stripe(number, len(ends)))
        model = self.tasks.pop()
        for at, end in enumerate(ends):
            like = replace(array.memory, share=Share("stripe", at, len(ends)))
            port = self.outliner.port(array, like.share, like) if at else array
            own: dict[object, ir.Const | ir.Symbol] = {number: const(at), ends[0]: end, array: port}
            self.tasks.append(replace(model, arguments=tuple(own.get(a, a) for a in model.arguments)))

    def _placed(self, grid: Grid, box: Sequence[Span]) -> Placement:
        code, name = self.code, grid.array.name
        exists = code.all(
            *(code.within(at, 0, size) for at, size in zip(grid.fixed, grid.array.extents, strict=False))
        )
        frame, used = [], []
        for d, (origin, extent) in enumerate(zip(grid.origin, grid.extents, strict=True)):
            low, high = (code.add(end, origin) for end in self.frame.span(code, d))
            frame.append(Span(code.let(f"{name}_low", low), code.let(f"{name}_high", high)))
            start = code.let(f"{name}_start", code.most(low, code.add(box[d].start, origin), 0))
            stop = code.most(code.least(high, code.add(box[d].stop, origin), extent), start)
            used.append(
                Span(start, code.let(f"{name}_stop", stop if d else code.select(exists, stop, start)))
            )
        return Placement(
            grid, tuple(frame), tuple(used), self.frame, first_contiguous(code, grid, self.frame)
        )
