"""Gives all the rows of a group one path through the body. Where their own paths differ, flags mask them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence, Set
from dataclasses import dataclass, replace

from headrace.ir import nodes as ir
from headrace.ir.build import FALSE, TRUE, trip_count
from headrace.ir.liveness import live_before
from headrace.ir.types import BOOL
from headrace.ir.walk import breaks
from headrace.passes.code import Code
from headrace.passes.rows.normal_form import is_regular, stays

_ROUND = 16  # steps between two looks at whether any row is still going


@dataclass(frozen=True)
class Piece:
    """Straight code that each row runs in its turn."""

    body: ir.Body


@dataclass(frozen=True)
class Once:
    """Code for the group as a whole."""

    body: ir.Body


@dataclass(frozen=True)
class Steps:
    """A loop that the rows go through together. Only the header of `loop` counts."""

    loop: ir.Loop
    nodes: list[Node]
    hints: ir.Hints  # for the turns inside it


Node = Piece | Once | Steps


class Control:
    def __init__(self, varying: Set[ir.Var], code: Code) -> None:
        """`varying` holds the variables that may differ from row to row."""
        self.varying, self.code = set(varying), code
        self.shared: set[ir.Var] = set()  # new variables, of which the group has one

    def nodes(self, body: Sequence[ir.Stmt], mask: ir.Expr = TRUE) -> list[Node]:
        result: list[Node] = []
        for node in (node for statement in body for node in self._statement(statement, mask)):
            if result and isinstance(node, Piece) and isinstance(last := result[-1], Piece):
                result[-1] = Piece(last.body + node.body)
            else:
                result.append(node)
        return result

    def _statement(self, statement: ir.Stmt, mask: ir.Expr) -> Iterator[Node]:
        if isinstance(statement, ir.Declare):
            yield Piece((statement,))
        elif not stays(statement):
            yield Piece(self.code.when(mask, [statement]))
        elif isinstance(statement, ir.If):
            yield from self._branch(statement, mask)
        elif isinstance(statement, ir.Loop):
            hints = ir.Hints(pipeline=statement.hints.pipeline, ii=statement.hints.ii)
            header = replace(statement, hints=ir.Hints())
            if is_regular(header, self.varying):
                self.varying.discard(header.counter)
                yield Steps(header, self.nodes(header.body, mask), hints)
            else:
                yield from self._irregular(header, mask, hints)

    def _flag(self, stem: str) -> ir.Var:
        flag = self.code.var(stem, BOOL)
        self.varying.add(flag)
        return flag

    def _branch(self, branch: ir.If, mask: ir.Expr) -> Iterator[Node]:
        code, taken, skipped = self.code, self._flag("taken"), self._flag("skipped")
        decided = code.assign(taken, branch.condition), code.assign(skipped, code.op("not", taken))
        yield Piece(code.when(mask, decided, (code.assign(flag, FALSE) for flag in (taken, skipped))))
        yield from self.nodes(branch.then, taken)
        yield from self.nodes(branch.otherwise, skipped)

    def _irregular(self, loop: ir.Loop, mask: ir.Expr, hints: ir.Hints) -> Iterator[Node]:
        """Each row counts its own steps, and the group goes on until the last has ended."""
        code, going, left = self.code, self._flag("going"), self.code.var("steps_left")
        start = [code.assign(loop.counter, loop.start), code.assign(going, TRUE)]
        advance = [code.assign(loop.counter, code.op("add", loop.counter, loop.step))]
        if loop.stop is not None:
            start += code.assign(left, trip_count(loop)), code.assign(going, code.op("gt", left, 0))
            advance += code.assign(going, code.op("gt", left, 1)), code.assign(left, code.op("sub", left, 1))
        step = self.nodes(
            [*code.when(going, _without_breaks(loop.body, going, code)), *code.when(going, advance)]
        )
        is_counted = loop.stop is not None and not breaks(loop.body)
        vote = code.var("most_steps") if is_counted else code.var("any_going", BOOL)
        self.shared.add(vote)
        if is_counted:
            start.append(code.assign(vote, code.op("max", vote, left)))
            yield Once((code.assign(vote, 0),))
        yield Piece(code.when(mask, start, [code.assign(going, FALSE)]))
        if is_counted:
            yield Steps(code.loop(code.var("step"), vote, ()), step, hints)
            return
        is_innermost = all(isinstance(node, Piece) for node in step)
        nodes: list[Node] = [
            Once((code.assign(vote, FALSE),)),
            Piece((code.assign(vote, code.op("or", vote, going)),)),
            Once((code.leave_if(code.op("not", vote)),)),
            Steps(code.loop(code.var("step"), _ROUND if is_innermost else 1, ()), step, hints),
        ]
        yield Steps(code.loop(code.var("round"), None, ()), nodes, ir.Hints())


def _without_breaks(body: ir.Body, going: ir.Var, code: Code) -> ir.Body:
    for position, statement in enumerate(body):
        if isinstance(statement, ir.Break):
            return *body[:position], code.assign(going, FALSE)
        if isinstance(statement, ir.If) and breaks([statement]):
            then, otherwise = (
                _without_breaks(side, going, code) for side in (statement.then, statement.otherwise)
            )
            rest = code.when(going, _without_breaks(body[position + 1 :], going, code))
            return *body[:position], replace(statement, then=then, otherwise=otherwise), *rest
    return body


def live(nodes: Sequence[Node], after: Set[ir.Var]) -> set[ir.Var]:
    """The variables that the nodes may read before they assign them, or leave for those who read `after`."""
    found = set(after)
    for node in reversed(nodes):
        if isinstance(node, Steps):
            found |= live(node.nodes, frozenset())
        elif isinstance(node, Piece):
            found = live_before(node.body, found)
    return found


def pieces(nodes: Sequence[Node]) -> Iterator[Piece]:
    for node in nodes:
        if isinstance(node, Steps):
            yield from pieces(node.nodes)
        elif isinstance(node, Piece):
            yield node
