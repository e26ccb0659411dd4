"""Statements, each of which also marks the accesses that it makes."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Mapping, Sequence, Set

from headrace.backend_sim.instances import Shadow
from headrace.backend_sim.sites import Lane
from headrace.backend_sim.state import Yield
from headrace.backend_sim.values import flow
from headrace.backend_sim.values.expressions import Expressions
from headrace.backend_sim.values.recorder import Recorder
from headrace.backend_sim.values.tokens import End
from headrace.ir.build import const, op, trip_count
from headrace.ir.nodes import (
    Assign,
    Body,
    Break,
    Check,
    Declare,
    Expr,
    Get,
    If,
    Loop,
    Print,
    Probe,
    Put,
    Stmt,
    Store,
    Var,
)
from headrace.ir.walk import statements

ENDLESS = -1  # as a count of iterations, which is unsigned


class Statements:
    """Writes statements that may yield at any stream access. `skipped` ones mark and do nothing else."""

    def __init__(
        self, expressions: Expressions, recorder: Recorder, skipped: Set[Stmt], is_lazy: bool
    ) -> None:
        self.expressions, self.recorder, self.skipped, self.is_lazy = expressions, recorder, skipped, is_lazy
        self.frame, self.code, self.evaluate = expressions.frame, expressions.code, expressions.evaluate
        self.lanes: Mapping[Stmt, list[Lane]] = {}  # of the block or pipeline that is being written
        self.exits: list[str] = []  # where a `Break` goes
        self._lane: Expr = const(0)
        self._lane_count = 1

    def body(self, body: Body) -> None:
        for statement in body:
            self.statement(statement)

    def statement(self, statement: Stmt) -> None:
        if statement in self.skipped or not isinstance(statement, Put | Get):
            self.mark(statement)
        if statement in self.skipped:
            return
        match statement:
            case Assign():
                self.frame.write(statement.target, self.evaluate(statement.value))
            case Store():
                value = self.evaluate(statement.value)
                position = self.expressions.position(statement.array, statement.indices, statement.loc)
                self.expressions.store(statement.array, position, value)
            case Declare():
                self.expressions.fill_shadow(
                    statement.array, Shadow.UNWRITTEN, int(statement.contents == "empty")
                )
            case If():
                self.branch(
                    statement.condition,
                    lambda: self.body(statement.then),
                    lambda: self.body(statement.otherwise),
                )
            case Loop():
                with self.loop(statement):
                    self.body(statement.body)
            case Break():
                self.code.jump(self.exits[-1])
            case Put() | Get():
                self.transfer(statement)
            case Probe():
                self._probe(statement)
            case Check():
                self.check(statement)
            case Print():
                values = [(self.evaluate(value), value.type) for value in statement.values]
                self.frame.post(statement.template, values, statement.loc)
                self.frame.suspend(Yield.PRINT)
            case _:
                raise AssertionError("a region is a step of its own")

    def may_yield(self, body: Body, *, at_streams: bool = True) -> bool:
        return any(
            isinstance(each, Print | Probe)
            or (isinstance(each, Put | Get) and (at_streams or each.ok is not None))
            or (isinstance(each, Loop) and flow.small_count(each) is None)
            for each in statements(body)
            if each not in self.skipped
        )

    def by_lane(self, values: Sequence[int]) -> str | int:
        if len(set(values)) == 1:
            return values[0]
        return self.code.look_up(values, self.code.least(self.evaluate(self._lane), len(values) - 1))

    def mark(self, statement: Stmt) -> None:
        if statement in self.lanes:
            masks = [self.recorder.split(lane.bits) for lane in self.lanes[statement]]
            # Lanes past the last that has an access have none.
            masks += [self.recorder.split(0)] * (self._lane_count > len(masks))
            for word, bits in enumerate(zip(*masks, strict=True)):
                self.recorder.mark_word(word, self.by_lane(bits))

    def branch(self, condition: Expr, then: Callable[[], None], otherwise: Callable[[], None]) -> None:
        after = self.code.label()
        with self.code.when(self.evaluate(condition)):
            then()
            self.code.jump(after)
        otherwise()
        self.code.fall_into(after)

    def check(self, check: Check) -> None:
        with self.code.when(self.code.value(f"xor i1 {self.evaluate(check.condition)}, true"), rarely=True):
            self.frame.post(
                check.message, [(self.evaluate(value), value.type) for value in check.values], check.loc
            )
            self.frame.fail()

    def start_loop(self, loop: Loop) -> Var:
        """Sets the counter, and gives a variable that counts the iterations left."""
        left = self.frame.hidden("left")
        self.frame.write(loop.counter, self.evaluate(loop.start))
        self.frame.write(left, ENDLESS if loop.stop is None else self.evaluate(trip_count(loop)))
        return left

    def step_loop(self, loop: Loop, left: Var, count: str | int = 1) -> None:
        self.frame.increase(loop.counter, self.code.arithmetic("mul", count, loop.step))
        if loop.stop is not None:
            self.frame.write(left, self.code.arithmetic("sub", self.frame.read(left), count))

    def mind_fuel(self, head: str, unsaved: Sequence[Var] = ()) -> None:
        """Ends the turn if its fuel is spent or its trace is full."""
        with self.code.when(self.code.arithmetic("icmp sle", self.frame.load_field("fuel"), 0), rarely=True):
            self.frame.save(unsaved)
            self.frame.suspend(Yield.WAIT, then=head)

    @contextlib.contextmanager
    def loop(
        self, loop: Loop, left: Var | None = None, *, records: bool = False, unsaved: Sequence[Var] = ()
    ) -> Iterator[None]:
        """Writes the loop round what is written meanwhile. With `unsaved`, that must not yield."""
        count = flow.small_count(loop)
        left = left or self.start_loop(loop)
        head, done = self.code.fall_into(), self.code.label()
        self.code.leave_if(self.code.arithmetic("icmp eq", self.frame.read(left), 0), done)
        if records or count is None:
            self.mind_fuel(head, unsaved)
            self.frame.add_to_field("fuel", -flow.weight(loop.body, self.skipped))
        lane, lane_count = self._lane, self._lane_count
        if count and not records:
            index = op("sub", const(count), left, loc=loop.loc)
            self._lane = op("add", op("mul", lane, const(count), loc=loop.loc), index, loc=loop.loc)
            self._lane_count *= count
        self.exits.append(done)
        with self.frame.deferring(bool(unsaved)):
            yield
            self.step_loop(loop, left)
        self.exits.pop()
        self._lane, self._lane_count = lane, lane_count
        self.code.jump(head, done)
        self.frame.save(unsaved)

    @contextlib.contextmanager
    def marking(self, lanes: Mapping[Stmt, list[Lane]]) -> Iterator[None]:
        """What is written meanwhile is a block, or an iteration, with these accesses."""
        before = self.lanes, self._lane, self._lane_count
        self.lanes, self._lane, self._lane_count = lanes, const(0), 1
        yield
        self.lanes, self._lane, self._lane_count = before

    def transfer(self, statement: Put | Get) -> None:
        end = End(self.expressions, statement.stream, puts=isinstance(statement, Put))
        if statement.ok is None:
            self._move_token(statement, end)
            return
        self.frame.write(statement.ok, self._ask(statement, end, isinstance(statement, Get)))
        failed = (lambda: end.read(statement, None)) if isinstance(statement, Get) else lambda: None
        self.branch(statement.ok, lambda: self._move_token(statement, end), failed)

    def _move_token(self, statement: Put | Get, end: End) -> None:
        # The engine may see a get that still waits for its value, but never such a put.
        if isinstance(statement, Get):
            self.mark(statement)
        retry = self.code.fall_into()
        with self.code.when(self.code.arithmetic("icmp sle", end.available(), 0), rarely=True):
            end.await_more(1)
            point = self.frame.suspend(Yield.WAIT, horizon=self._horizon(statement), then=retry)
            self.frame.layout.waits[point] = {statement.stream: statement.loc}
        end.transfer(statement, end.token(end.position()))
        end.advance(1)
        if isinstance(statement, Put):
            self.mark(statement)
            if self.is_lazy:
                self.frame.suspend(Yield.PAUSE)

    def _horizon(self, statement: Stmt) -> str | int:
        if statement not in self.lanes:  # the scheduler found that it never runs
            return 0
        return self.by_lane([lane.horizon for lane in self.lanes[statement]])

    def _ask(self, statement: Put | Get | Probe, end: End, gets: bool) -> str:
        """Whether the engine, in the cycle of this access, finds a token or room for one."""
        self.frame.store_field("question", self.by_lane([lane.question for lane in self.lanes[statement]]))
        self.frame.await_field("answers", self.code.arithmetic("add", self.frame.load_field("answers"), 1))
        self.frame.suspend(Yield.WAIT, horizon=self._horizon(statement))
        answer = self.code.arithmetic("icmp ne", self.frame.load_field("answer"), 0)
        if not gets:
            return answer
        # To the engine, the kernel's own input streams never run dry.
        return self.code.value(f"and i1 {answer}, {self.code.arithmetic('icmp sgt', end.available(), 0)}")

    def _probe(self, probe: Probe) -> None:
        gets = probe.question == "empty"
        is_ready = self._ask(probe, End(self.expressions, probe.stream, puts=not gets), gets)
        self.frame.write(probe.target, self.code.value(f"xor i1 {is_ready}, true"))
