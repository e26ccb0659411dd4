"""A function's schedule as code: each step runs its statements, and records its accesses and its time."""

from __future__ import annotations

import contextlib
import hashlib
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from headrace.backend_sim.instances import Flattened, Shadow
from headrace.backend_sim.sites import REQUESTS, Marks, Sites, longest_burst
from headrace.backend_sim.slicing import Cut
from headrace.backend_sim.state import PAGE_BYTES, Yield
from headrace.backend_sim.values import flow
from headrace.backend_sim.values.code import Code, register_type
from headrace.backend_sim.values.expressions import Expressions
from headrace.backend_sim.values.frame import Frame, Layout
from headrace.backend_sim.values.outline import Outline
from headrace.backend_sim.values.recorder import Recorder
from headrace.backend_sim.values.spans import SpanLoop
from headrace.backend_sim.values.statements import Statements
from headrace.backend_sim.values.variant import Variant
from headrace.hardware.schedule import Access, Block, Branch, Launch, Pipeline, Repeat, Steps, all_steps
from headrace.ir.nodes import Array, Body, Loop, Var
from headrace.ir.types import OffChip
from headrace.ir.walk import breaks, local_arrays, variables

_PLACEHOLDER = "headrace_task"


@dataclass(frozen=True)
class TaskCode:
    name: str  # of its function, and a digest of its text
    text: str
    layout: Layout
    sites: Sites
    appends: int  # the most records that it writes after its trace is full


def write_task(variant: Variant, flattened: Flattened, cut: Cut) -> TaskCode:
    return _Task(variant, flattened, cut).write()


class _Task:
    def __init__(self, variant: Variant, flattened: Flattened, cut: Cut) -> None:
        self._variant, function = variant, variant.function
        self._steps, self._lags = flattened.design.steps[function], flattened.lags
        self._repeated = {part: number for number, part in enumerate(flattened.repeated)}
        self._sites = Sites(self._steps, variant.handshakes, function.loc)
        self._code = Code()
        self._frame = Frame(self._code, self._sites.words)
        self._expressions = Expressions(self._frame, function, dict(variant.shadows), cut)
        self._recorder = Recorder(self._frame)
        self._writer = Statements(self._expressions, self._recorder, cut.statements, variant.is_lazy)
        self._evaluate = self._expressions.evaluate
        self._launches = {launch: number for number, launch in enumerate(self._sites.launch)}
        self._unjoined: dict[Launch, Var] = {}
        bursts = [access.burst for marks in self._sites.marks.values() for _, access in marks.bursts]
        self._reads = flow.reads(function.body) + Counter(function.results)
        self._reads.update(
            variables(*(part for burst in bursts if burst for part in (burst.first, burst.count)))
        )

    def write(self) -> TaskCode:
        code, frame, function = self._code, self._frame, self._variant.function
        for array in local_arrays(function):
            self._expressions.reserve(array)
        self._recorder.start()
        again = code.fall_into()
        self._recorder.handshake(self._sites.start)
        runs = code.arithmetic("add", frame.load_field("runs"), 1)
        frame.await_field("permits", code.arithmetic("mul", runs, frame.load_field("permits_per_run")))
        with code.when(code.arithmetic("icmp eq", runs, 1)):
            frame.suspend(Yield.WAIT, then=(started := code.label()))
        frame.suspend(Yield.FINISH, then=started)
        code.fall_into(started)
        if self._variant.is_lazy:
            frame.suspend(Yield.PAUSE)
        parameters = set(function.parameters)
        for variable in dict.fromkeys(
            (*sorted(flow.exposed(function.body, set()), key=str), *function.results)
        ):
            if variable not in parameters:
                frame.write(variable, "zeroinitializer")
        self._write_steps(self._steps)
        for number, result in enumerate(function.results):
            place = code.load("ptr", frame.slot(("result", number)), "links")
            code.store(register_type(result.type), self._evaluate(result), place, "results")
        self._recorder.handshake(self._sites.end)
        frame.add_to_field("runs", 1)
        code.jump(again)
        text = frame.finish(_PLACEHOLDER)
        name = "task_" + hashlib.sha256(text.encode()).hexdigest()
        text = text.replace(_PLACEHOLDER, name)
        return TaskCode(name, text, frame.layout, self._sites, self._recorder.appends)

    def _write_steps(self, steps: Steps) -> None:
        for step in steps:
            match step:
                case Block():
                    self._block(step)
                case Pipeline():
                    self._pipeline(step)
                case Repeat():
                    self._repeat(step)
                case Branch():
                    self._branch(step)
                case Launch():
                    with self._skippable(step):
                        self._launch(step)

    def _branch(self, branch: Branch) -> None:
        then, otherwise = lambda: self._write_steps(branch.then), lambda: self._write_steps(branch.otherwise)
        self._writer.branch(branch.statement.condition, then, otherwise)

    def _timed(self, body: Body, marks: Marks, close: Callable[[], None]) -> None:
        """Writes a block or an iteration, and `close` after it, on the way out of a `Break` too."""
        code, writer = self._code, self._writer
        broke, after = code.label(), code.label()
        self._recorder.mark(marks.always)
        writer.exits.append(broke)
        with writer.marking(marks.lanes):
            writer.body(body)
        writer.exits.pop()
        close()
        if breaks(body):
            code.jump(after, broke)
            close()
            code.jump(writer.exits[-1], after)

    def _block(self, block: Block) -> None:
        marks, code, recorder = self._sites.marks[block], self._code, self._recorder

        def close() -> None:
            if marks.is_silent:
                recorder.pass_time(marks.length)
                return
            for site, access in marks.bursts:
                assert access.burst
                with code.when(code.arithmetic("icmp sgt", self._evaluate(access.burst.count), 0)):
                    self._announce(site, access)
                    recorder.mark(1 << site)
            recorder.record(recorder.take_mask(), marks.length)

        recorder.pass_time(marks.lead)
        self._timed(block.statements, marks, close)

    def _announce(self, site: int, access: Access) -> None:
        if access.action not in REQUESTS:
            return
        code, array = self._code, access.target
        assert access.burst and isinstance(array, Array) and isinstance(array.memory, OffChip)
        count, first = self._evaluate(access.burst.count), self._evaluate(access.burst.first)
        size, start = (code.arithmetic("mul", part, array.element.bytes) for part in (count, first))
        # A page's end is noted only if it cuts a burst short, so that requests that act alike are equal.
        to_end = code.arithmetic("sub", PAGE_BYTES, code.arithmetic("and", start, PAGE_BYTES - 1))
        is_aligned = code.arithmetic(
            "icmp eq", code.arithmetic("and", to_end, longest_burst(array.memory) - 1), 0
        )
        limit = code.choose(code.arithmetic("icmp slt", to_end, size), code.choose(is_aligned, 0, to_end), 0)
        self._recorder.announce(site, size, limit)

    def _pipeline(self, pipeline: Pipeline) -> None:
        marks, frame = self._sites.marks[pipeline], self._frame
        overhang = frame.hidden("overhang")  # what the last iteration takes beyond the II
        frame.write(overhang, 0)
        self._recorder.pass_time(marks.lead)
        frame.horizon = min(marks.length - pipeline.ii, 0)
        self._nest(pipeline, 0, overhang)
        frame.horizon = 0
        self._recorder.pass_time(frame.read(overhang))

    def _nest(self, pipeline: Pipeline, level: int, overhang: Var) -> None:
        loop = pipeline.loops[level]
        if loop is pipeline.loops[-1]:
            self._innermost(pipeline, overhang)
            return
        with self._writer.loop(loop, records=True):
            for statement in loop.body:
                if statement is pipeline.loops[level + 1]:
                    self._nest(pipeline, level + 1, overhang)
                else:
                    self._writer.statement(statement)

    def _innermost(self, pipeline: Pipeline, overhang: Var) -> None:
        code, frame, writer = self._code, self._frame, self._writer
        loop, marks = pipeline.loops[-1], self._sites.marks[pipeline]
        left = writer.start_loop(loop)
        with code.when(code.arithmetic("icmp ne", frame.read(left), 0)):
            frame.write(overhang, marks.length - pipeline.ii)
            for site, access in marks.bursts:
                self._announce(site, access)
        yields = writer.may_yield(loop.body)
        is_short = marks.is_silent and flow.small_count(loop) is not None
        carried = flow.carried(loop.body, self._reads)
        if not (
            is_short or breaks(loop.body) or writer.may_yield(loop.body, at_streams=not self._variant.batches)
        ):
            outline = Outline(loop, marks.lanes, writer.skipped, self._expressions.is_within)
            if outline.is_complete:
                SpanLoop(writer, loop, marks, pipeline.ii, outline).write(left, carried)
                return
        unsaved = () if yields else (loop.counter, left, *carried)
        with writer.loop(loop, left, records=not is_short, unsaved=unsaved):
            self._iteration(loop, left, marks, pipeline.ii)

    def _iteration(self, loop: Loop, left: Var, marks: Marks, ii: int) -> None:
        code, frame, recorder = self._code, self._frame, self._recorder
        if marks.is_silent:
            self._timed(loop.body, marks, lambda: recorder.pass_time(ii))
            return
        recorder.mark(
            marks.first, code.arithmetic("icmp eq", frame.read(loop.counter), self._evaluate(loop.start))
        )
        recorder.mark(marks.last, code.arithmetic("icmp eq", frame.read(left), 1))
        self._timed(loop.body, marks, lambda: recorder.record(recorder.take_mask(), ii, inline=True))

    def _repeat(self, repeat: Repeat) -> None:
        code, frame = self._code, self._frame
        overlapped = [step for step in all_steps(repeat.steps) if repeat.overlaps and step in self._lags]
        for launch in overlapped:
            assert isinstance(launch, Launch)
            self._unjoined[launch] = frame.hidden("unjoined")
            frame.write(self._unjoined[launch], 0)
        with self._writer.loop(repeat.loop, records=True), self._skippable(repeat):
            self._write_steps(repeat.steps)
        for launch in overlapped:
            assert isinstance(launch, Launch)
            unjoined = frame.read(self._unjoined[launch])
            with code.when(code.arithmetic("icmp sgt", unjoined, 0)):
                self._recorder.handshake(self._sites.join[launch])
            with code.when(code.arithmetic("icmp sgt", unjoined, 1)):
                self._recorder.handshake(self._sites.join[launch], code.arithmetic("sub", unjoined, 1))

    @contextlib.contextmanager
    def _skippable(self, part: Repeat | Launch) -> Iterator[None]:
        """Puts the stops that `repeats` uses round an iteration or a region, if it is one that repeats."""
        if part not in self._repeated:
            yield
            return
        code, frame = self._code, self._frame
        frame.store_field("detail", self._repeated[part])
        self._stop()
        with code.when(code.arithmetic("icmp eq", frame.load_field("skips"), 0)):
            yield
        self._stop()

    def _stop(self) -> None:
        code, frame = self._code, self._frame
        frame.add_to_field("stops", 1)
        stops = frame.load_field("stops")
        with code.when(code.arithmetic("icmp sgt", stops, frame.load_field("stops_passed"))):
            frame.await_field("stops_passed", stops)
            frame.suspend(Yield.WAIT)

    def _launch(self, launch: Launch) -> None:
        code, frame = self._code, self._frame
        for task in launch.region.tasks:
            for argument in (*task.arguments, *task.results):
                if isinstance(argument, Var):
                    frame.layout.place(argument)
        for array in {
            each: None for task in launch.region.tasks for each in task.arguments if isinstance(each, Array)
        }:
            self._expressions.fill_shadow(array, Shadow.RESETS, 0)
        self._recorder.handshake(self._sites.launch[launch])
        must_join = "true"
        if launch in self._unjoined:
            unjoined = frame.read(self._unjoined[launch])
            must_join = code.arithmetic("icmp sge", unjoined, self._lags[launch])
            frame.write(
                self._unjoined[launch], code.arithmetic("add", unjoined, code.choose(must_join, 0, 1))
            )
        with code.when(must_join):
            self._recorder.handshake(self._sites.join[launch])
        frame.store_field("detail", self._launches[launch])
        frame.await_field("children_done", 1)
        frame.suspend(Yield.LAUNCH)
