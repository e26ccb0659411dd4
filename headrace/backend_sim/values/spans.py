"""A pipelined loop run in spans: each is recorded whole, then computed in batches as tokens allow."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from headrace.backend_sim.sites import Marks
from headrace.backend_sim.state import Yield
from headrace.backend_sim.values import flow
from headrace.backend_sim.values.outline import FLAT, Bound, Guard, Lanes, Marked, Outline, Parts
from headrace.backend_sim.values.statements import Statements
from headrace.backend_sim.values.tokens import End
from headrace.ir.build import const, op
from headrace.ir.nodes import Assign, Check, Expr, Get, If, Loop, Op, Put, Stmt, Stream, Var
from headrace.ir.operators import OPERATORS
from headrace.ir.walk import expressions, loads, statements, subexpressions

_LONGEST_SPAN = 1 << 40
# Within these, no side of a comparison can wrap during a span.
_SAFE_VALUE, _SAFE_SLOPE = 1 << 60, 1 << 20
# Unrolling a batch gains little, and takes longer to compile than all the rest.
_HINTS = (
    '!{!"llvm.loop.unroll.disable"}',
    '!{!"llvm.loop.interleave.count", i32 1}',
)
# Lanes make better vectors than iterations that each have lanes do.
_BY_LANES = '!{!"llvm.loop.vectorize.enable", i1 false}'


class _Batch(Statements):
    """Writes the body for iterations whose tokens are all at hand, and whose outline has been checked."""

    def __init__(self, outer: Statements, outline: Outline, known: Mapping[Stmt, bool]) -> None:
        super().__init__(outer.expressions, outer.recorder, outer.skipped | outline.hoisted, is_lazy=False)
        self._outline, self._known = outline, known
        self.tokens: dict[Stream, str] = {}  # this iteration's token, of streams that have one at most
        self.positions: dict[Stream, Var] = {}  # of the others

    def statement(self, statement: Stmt) -> None:
        if isinstance(statement, If) and statement in self._known:
            self.body(statement.then if self._known[statement] else ())
            return
        self.expressions.checked = frozenset(self._outline.checked.get(statement, ()))
        super().statement(statement)
        self.expressions.checked = frozenset()

    def transfer(self, statement: Put | Get) -> None:
        end = End(self.expressions, statement.stream, puts=isinstance(statement, Put))
        if statement.stream in self.tokens:
            end.transfer(statement, self.tokens[statement.stream])
        else:
            position = self.positions[statement.stream]
            end.transfer(statement, end.token(self.frame.read(position)))
            self.frame.increase(position, 1)


class SpanLoop:
    def __init__(self, writer: Statements, loop: Loop, marks: Marks, ii: int, outline: Outline) -> None:
        self._writer, self._loop, self._marks, self._ii, self._outline = writer, loop, marks, ii, outline
        self._frame, self._code, self._evaluate = writer.frame, writer.code, writer.evaluate
        self._weight = flow.weight(loop.body, writer.skipped)
        self._span = self._frame.hidden("span")
        self._surprises = self._frame.hidden("surprises")  # masks that go their rare way in this span
        self._transfers: dict[Stream, list[Put | Get]] = defaultdict(list)
        for statement in statements(loop.body):
            if isinstance(statement, Put | Get) and statement not in writer.skipped:
                self._transfers[statement.stream].append(statement)
        self._ends = {
            stream: End(writer.expressions, stream, puts=isinstance(transfers[0], Put))
            for stream, transfers in self._transfers.items()
        }
        self._rates = {stream: self._frame.hidden("tokens an iteration") for stream in self._ends}
        self._most: Counter[Stream] = Counter()
        for stream, transfers in self._transfers.items():
            self._most[stream] = sum(len(marks.lanes[statement]) for statement in transfers)

    def write(self, left: Var, carried: Sequence[Var]) -> None:
        code, frame = self._code, self._frame
        head, done = code.fall_into(), code.label()
        code.leave_if(code.arithmetic("icmp eq", frame.read(left), 0), done)
        self._writer.mind_fuel(head)
        self._measure(left)
        self._record(left)
        if self._is_all_outline(carried):
            # A little fuel for the span's length too, so that the engine sees the time before it can wrap.
            cost = code.arithmetic("lshr", frame.read(self._span), 20)
            frame.add_to_field("fuel", code.arithmetic("sub", -self._weight, cost))
            self._writer.step_loop(self._loop, left, frame.read(self._span))
        else:
            self._compute(left, carried)
        code.jump(head, done)

    def _is_all_outline(self, carried: Sequence[Var]) -> bool:
        """Whether running the body would change nothing that lasts, as is usual in an estimate."""
        skipped = self._writer.skipped | self._outline.hoisted
        kept = [each for each in statements(self._loop.body) if each not in skipped]
        return all(
            isinstance(each, Assign | If | Loop) and not loads(*expressions(each)) for each in kept
        ) and not any(isinstance(each, Assign) and each.target in carried for each in kept)

    def _measure(self, left: Var) -> None:
        """Finds how many iterations are like the next, and gathers their mask."""
        with self._frame.deferring(), self._writer.marking(self._marks.lanes):
            self._frame.write(self._span, self._code.least(self._frame.read(left), _LONGEST_SPAN))
            for rate in (*self._rates.values(), self._surprises):
                self._frame.write(rate, 0)
            self._writer.recorder.mark(self._marks.always)
            self._follow(self._outline.parts)
        self._frame.save((self._span, self._surprises, *self._rates.values()))

    def _follow(self, parts: Parts) -> None:
        for part in parts:
            match part:
                case Marked(statement):
                    self._writer.mark(statement)
                    if isinstance(statement, Put | Get) and statement.stream in self._rates:
                        self._frame.increase(self._rates[statement.stream], 1)
                case Bound():
                    self._stay_within(part)
                case Check():
                    self._writer.check(part)
                    self._stop_at_flips(part.condition)
                case Guard():
                    self._guard(part)
                case Lanes(loop, inner):
                    with self._writer.loop(loop):
                        self._follow(inner)

    def _guard(self, guard: Guard) -> None:
        self._stop_at_flips(guard.condition)

        def side(way: bool) -> None:
            if guard.usually not in (None, way):
                self._frame.increase(self._surprises, 1)
            self._follow(guard.then if way else guard.otherwise)

        self._writer.branch(guard.condition, lambda: side(True), lambda: side(False))

    def _shorten(self, count: str) -> None:
        self._frame.write(self._span, self._code.least(self._frame.read(self._span), count))

    def _steps_within(self, distance: str, slope: str) -> str:
        """How many values, from one that is `distance` short of a limit, do not pass it."""
        code = self._code
        is_flat = code.arithmetic("icmp eq", slope, 0)
        pace = code.choose(code.arithmetic("icmp slt", slope, 0), code.arithmetic("sub", 0, slope), slope)
        steps = code.arithmetic("udiv", distance, code.choose(is_flat, 1, pace))
        return code.choose(is_flat, _LONGEST_SPAN, code.arithmetic("add", steps, 1))

    def _stay_within(self, bound: Bound) -> None:
        code, index = self._code, self._evaluate(bound.index)
        self._writer.expressions.check_index(bound.array, bound.axis, index, bound.loc)
        self._stop_at_flips(bound.index)
        if (change := self._outline.slope(bound.index)) not in (None, FLAT):
            assert change is not None
            slope = self._evaluate(change)
            last = code.arithmetic("sub", self._evaluate(bound.array.extents[bound.axis]), 1)
            room = code.choose(
                code.arithmetic("icmp slt", slope, 0), index, code.arithmetic("sub", last, index)
            )
            self._shorten(self._steps_within(room, slope))

    def _stop_at_flips(self, expr: Expr) -> None:
        for part in dict.fromkeys(subexpressions(expr)):
            if isinstance(part, Op) and OPERATORS[part.name].typing == "compare":
                slopes = [self._outline.slope(operand) or FLAT for operand in part.operands]
                if slopes != [FLAT, FLAT]:
                    self._stop_at_flip(part, slopes)

    def _stop_at_flip(self, comparison: Op, changes: list[Expr]) -> None:
        """Ends the span before the sides meet, or cross, or part."""
        code = self._code
        sides, slopes = (
            [self._evaluate(side) for side in comparison.operands],
            [self._evaluate(c) for c in changes],
        )
        gap, slope = code.arithmetic("sub", *sides), code.arithmetic("sub", *slopes)
        size = code.choose(code.arithmetic("icmp slt", gap, 0), code.arithmetic("sub", 0, gap), gap)
        closes = code.arithmetic("icmp slt", code.arithmetic("xor", gap, slope), 0)
        count = code.choose(closes, self._steps_within(code.arithmetic("sub", size, 1), slope), _LONGEST_SPAN)
        count = code.choose(code.arithmetic("icmp eq", gap, 0), self._steps_within("0", slope), count)
        for value, safe in zip(
            (*sides, *slopes), (_SAFE_VALUE, _SAFE_VALUE, _SAFE_SLOPE, _SAFE_SLOPE), strict=True
        ):
            count = code.choose(
                code.arithmetic("icmp ult", code.arithmetic("add", value, safe), 2 * safe), count, 1
            )
        self._shorten(count)

    def _record(self, left: Var) -> None:
        code, frame, recorder, marks = self._code, self._frame, self._writer.recorder, self._marks
        span = frame.read(self._span)
        if marks.is_silent:
            recorder.pass_time(code.arithmetic("mul", span, self._ii))
            return
        mask = recorder.take_mask()

        def extended(bits: int, condition: str, base: list[str]) -> list[str]:
            parts = zip(base, recorder.split(bits), strict=True)
            return [
                code.arithmetic("or", word, code.choose(condition, part, 0)) if part else word
                for word, part in parts
            ]

        starts = code.arithmetic("icmp eq", frame.read(self._loop.counter), self._evaluate(self._loop.start))
        is_single = code.arithmetic("icmp eq", frame.read(left), 1)
        recorder.record(extended(marks.last, is_single, extended(marks.first, starts, mask)), self._ii)
        with code.when(code.arithmetic("icmp ugt", span, 1)):
            ends = code.arithmetic("icmp eq", span, frame.read(left)) if marks.last else "false"
            middle = code.arithmetic("sub", span, code.choose(ends, 2, 1))
            with code.when(code.arithmetic("icmp ne", middle, 0)):
                recorder.record(mask, self._ii, middle)
            with code.when(ends):
                recorder.record(extended(marks.last, "true", mask), self._ii)

    def _compute(self, left: Var, carried: Sequence[Var]) -> None:
        code, frame, weight = self._code, self._frame, self._weight
        again, wait = code.fall_into(), code.label()
        fuel = frame.load_field("fuel")
        code.leave_if(code.arithmetic("icmp sle", fuel, 0), wait)
        count = code.least(
            frame.read(self._span), code.arithmetic("add", code.arithmetic("udiv", fuel, weight), 1)
        )
        for stream, end in self._ends.items():
            count = code.least(count, self._iterations_at_hand(stream, end, wait))
        if masks := self._outline.masks:
            is_usual = op("eq", self._surprises, const(0), loc=self._loop.loc)
            self._writer.branch(
                is_usual, lambda: self._run(count, masks, carried), lambda: self._run(count, {}, carried)
            )
        else:
            self._run(count, {}, carried)
        for stream, end in self._ends.items():
            end.advance(code.arithmetic("mul", count, frame.read(self._rates[stream])))
        self._writer.step_loop(self._loop, left, count)
        frame.add_to_field("fuel", code.arithmetic("mul", count, -weight))
        frame.write(self._span, code.arithmetic("sub", frame.read(self._span), count))
        code.leave_if(code.arithmetic("icmp ne", frame.read(self._span), 0), again)
        finished = code.label()
        code.jump(finished, wait)
        point = frame.suspend(Yield.WAIT, then=again)
        frame.layout.waits[point] = {
            stream: transfers[0].loc for stream, transfers in self._transfers.items()
        }
        code.fall_into(finished)

    def _iterations_at_hand(self, stream: Stream, end: End, wait: str) -> str:
        code, rate, available = self._code, self._frame.read(self._rates[stream]), end.available()
        with code.when(code.arithmetic("icmp slt", available, rate)):
            end.await_more(code.arithmetic("sub", rate, available))
            code.jump(wait)
        is_idle = code.arithmetic("icmp eq", rate, 0)
        if self._most[stream] == 1:
            count = code.least(available, end.before_wrap())
        else:
            count = code.arithmetic("udiv", available, code.choose(is_idle, 1, rate))
        return code.choose(is_idle, _LONGEST_SPAN, count)

    def _run(self, count: str, known: Mapping[Stmt, bool], carried: Sequence[Var]) -> None:
        """`known` gives the way that some branches go throughout."""
        code, frame, counter = self._code, self._frame, self._loop.counter
        batch, start = _Batch(self._writer, self._outline, known), frame.read(counter)
        firsts = {
            stream: end.token(end.position()) for stream, end in self._ends.items() if self._most[stream] == 1
        }
        with frame.deferring():
            for stream, end in self._ends.items():
                if stream not in firsts:
                    batch.positions[stream] = frame.hidden("position")
                    frame.write(batch.positions[stream], end.position())
            has_lanes = bool(self._loop.hints.words) and any(
                isinstance(s, Loop) for s in statements(self._loop.body)
            )
            with code.count_to(count, *_HINTS, *[_BY_LANES] * has_lanes) as index:
                frame.write(
                    counter, code.arithmetic("add", start, code.arithmetic("mul", index, self._loop.step))
                )
                for stream, first in firsts.items():
                    batch.tokens[stream] = code.offset(first, index, self._ends[stream].token_bytes)
                batch.body(self._loop.body)
            frame.write(counter, start)
        frame.save(carried)
