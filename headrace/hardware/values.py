"""Makes the nodes of values, folding and sharing them as Vitis does before it schedules."""

from __future__ import annotations

from collections.abc import Hashable, Sequence

from headrace.errors import Loc
from headrace.hardware.context import Context
from headrace.hardware.graph import Graph, Node
from headrace.hardware.units import WIRE, Unit
from headrace.ir import nodes as ir
from headrace.ir.build import const, op
from headrace.ir.intervals import Interval
from headrace.ir.operators import OPERATORS
from headrace.ir.polynomials import Poly
from headrace.ir.types import BOOL, Scalar

_MAX_SOURCE_SIZE = 24
_MAX_TERMS, _MAX_DEGREE = 8, 3
_INDEX_BITS = 32  # arithmetic this wide is taken not to wrap, as C takes it of an int
_STAND_INS = tuple(f"operand{position}" for position in range(3))


class Values:
    def __init__(self, context: Context, graph: Graph) -> None:
        self.context, self.units, self.graph = context, context.units, graph
        self._shared: dict[Hashable, Node] = {}
        self._types: dict[Node, Scalar] = {}

    def add(self, node: Node, scalar: Scalar | None = None) -> Node:
        self.graph.nodes.append(node)
        if scalar:
            self._types[node] = scalar
            node.bits = min(node.bits or scalar.bits, scalar.bits)
        return node

    def poly(self, node: Node) -> Poly:
        if node.poly is None:
            node.poly = self.context.atom(node.source)
        return node.poly

    def constant(self, value: ir.Const) -> Node:
        key = repr(value.value), value.type.kind, value.type.bits
        if key not in self._shared:
            node = Node("constant", constant=value, source=value, source_size=1)
            if not value.type.is_float:
                node.poly = Poly((), int(value.value))
                node.bits = Interval(int(value.value), int(value.value)).bits
            self._shared[key] = self.add(node, value.type)
        return self._shared[key]

    def input(self, variable: ir.Var) -> Node:
        bits = 0 if variable.type.is_float else self.context.bounds.of(variable).bits
        return self.add(Node("input", bits=bits, name=variable.name, source=variable), variable.type)

    def part(self, whole: Node, scalar: Scalar) -> Node:
        """One value out of a token."""
        return self.add(Node("operator", WIRE, [whole]), scalar)

    def flat_address(self, rows: Sequence[Node], row_shape: Hashable) -> Node:
        key = row_shape, *rows
        if key not in self._shared:
            self._shared[key] = self.add(
                Node("operator", self.units.multiply_add, list(rows), _INDEX_BITS, "address")
            )
        return self._shared[key]

    def select(self, condition: Node, chosen: Node, other: Node, loc: Loc) -> Node:
        return self.operator("select", (condition, chosen, other), self._types[chosen], loc)

    def logic(self, name: str, *operands: Node, loc: Loc) -> Node:
        return self.operator(name, operands, BOOL, loc)

    def operator(self, name: str, operands: Sequence[Node], result: Scalar, loc: Loc) -> Node:
        key = name, result.kind, result.bits, *operands
        if key not in self._shared:
            folded = self._folded(name, operands, result, loc)
            self._shared[key] = folded or self._new_operator(name, operands, result, loc)
        return self._shared[key]

    def _folded(self, name: str, operands: Sequence[Node], result: Scalar, loc: Loc) -> Node | None:
        if name == "select":
            condition, chosen, other = operands
            if condition.constant:
                return chosen if condition.constant.value else other
            return chosen if chosen is other else None
        constants = [operand.constant for operand in operands if operand.constant]
        if not constants:
            return None
        if name in ("mul", "and") and not result.is_float and any(c.value == 0 for c in constants):
            return self.constant(const(0, result))
        if name == "mul" and len(constants) == 1 and constants[0].value == 1:
            return next(operand for operand in operands if not operand.constant)
        parts = [
            operand.constant or ir.Var(stand_in, self._types[operand])
            for operand, stand_in in zip(operands, _STAND_INS, strict=False)
        ]
        folded = op(name, *parts, loc=loc, result=result)
        if isinstance(folded, ir.Var):
            return operands[parts.index(folded)]
        return self.constant(folded) if isinstance(folded, ir.Const) else None

    def _new_operator(self, name: str, operands: Sequence[Node], result: Scalar, loc: Loc) -> Node:
        scalar = self._types[operands[-1]]
        if name != "select" and (scalar.is_float or result.is_float):
            unit = self._float_unit(name, operands[-1], result)
            return self.add(Node("operator", unit, list(operands)), result)
        bits = _result_bits(name, operands, result)
        node = Node("operator", self._integer_unit(name, operands, bits, result), list(operands), bits, name)
        sources = tuple(operand.source for operand in operands if operand.source)
        node.source_size = 1 + sum(operand.source_size for operand in operands)
        can_fault = name in ("quot", "rem", "shl", "shr") and not operands[1].constant
        if len(sources) == len(operands) and node.source_size <= _MAX_SOURCE_SIZE and not can_fault:
            node.source = ir.Op(name, sources, result, loc)
        if result.is_integer and (
            result.bits >= _INDEX_BITS or (name == "cast" and result.bits > scalar.bits)
        ):
            node.poly = self._polynomial(name, operands)
        return self.add(node, result)

    def _polynomial(self, name: str, operands: Sequence[Node]) -> Poly | None:
        if name not in ("cast", "neg", "add", "sub", "mul", "shl"):
            return None
        first, last = self.poly(operands[0]), self.poly(operands[-1])
        match name:
            case "cast" | "neg":
                return first.scaled(-1 if name == "neg" else 1)
            case "shl":
                return None if last.terms or not 0 <= last.constant < 64 else first.scaled(1 << last.constant)
            case "mul":
                found = first.times(last)
            case _:
                found = first.plus(last) if name == "add" else first.minus(last)
        is_small = len(found.terms) <= _MAX_TERMS and all(
            len(monomial) <= _MAX_DEGREE and abs(coefficient) < 1 << 63
            for monomial, coefficient in found.parts
        )
        return found if is_small else None

    def _float_unit(self, name: str, last: Node, result: Scalar) -> Unit:
        kind, operand = OPERATORS[name].unit, self._types[last]
        if kind in ("wire", "negate"):
            return WIRE
        if kind == "scale":
            assert last.constant
            return self.units.scaler(operand.bits, last.constant.value)
        if kind == "round":
            return self.units.core("round", "rounding")
        if kind == "convert" and result != BOOL:
            core = "to_integer" if result.is_integer else "resize" if operand.is_float else "to_float"
            return self.units.core(core, "conversion")
        operation = "cmp" if result == BOOL else kind
        return self.units.float_core(operation, operand.bits, subtracts=name == "sub")

    def _integer_unit(self, name: str, operands: Sequence[Node], bits: int, result: Scalar) -> Unit:
        kind, last = OPERATORS[name].unit, operands[-1]
        widest = max(operand.bits for operand in operands)
        constants = [abs(int(o.constant.value)) for o in operands if o.constant and not result.is_float]
        match kind:
            case "add" | "negate":
                return self.units.logic("add", bits)
            case "mul":
                return self._multiplier(operands, constants[0] if constants else None, bits, result)
            case "div":
                return self._divider(name, operands[0], constants[-1] if last.constant else None)
            case "compare":
                return self.units.logic("compare", widest)
            case "convert" if result == BOOL:
                return self.units.logic("compare", widest)
            case "select":
                return self.units.logic("select", bits)
            case "shift" if not last.constant:
                return self.units.logic("shift", bits)
            case "logic" if name == "or" and (self._is_beside(*operands) or self._is_beside(*operands[::-1])):
                return WIRE
            case "logic" if not constants and name != "not":
                return self.units.logic("logic", bits)
        return WIRE

    def _is_beside(self, low: Node, high: Node) -> bool:
        """Whether `high` is shifted past every bit of `low`, which is widened with zeros."""
        if (low.name, high.name) != ("cast", "shl") or low.kind != "operator" or high.kind != "operator":
            return False
        narrow, amount = self._types[low.operands[0]], high.operands[1].constant
        return amount is not None and not narrow.is_signed and narrow.bits <= amount.value

    def _multiplier(self, operands: Sequence[Node], factor: int | None, bits: int, result: Scalar) -> Unit:
        if factor is not None:
            odd = factor // (factor & -factor)
            if odd == 1:
                return WIRE
            if _is_power_of_two(odd - 1) or _is_power_of_two(odd + 1):
                return self.units.logic("add", bits)
        return self.units.multiplier(operands[0].bits, operands[1].bits, result.bits)

    def _divider(self, name: str, dividend: Node, divisor: int | None) -> Unit:
        """Vitis multiplies by a constant divisor's reciprocal, but only for the quotient."""
        if divisor and _is_power_of_two(divisor):
            is_natural = dividend.bits < self._types[dividend].bits or not self._types[dividend].is_signed
            return WIRE if is_natural else self.units.logic("add", dividend.bits)
        if divisor and name == "quot":
            return self.units.multiplier(dividend.bits, dividend.bits + 2, 2 * dividend.bits + 2)
        return self.units.divider(dividend.bits)


def _is_power_of_two(number: int) -> bool:
    return number.bit_count() == 1


def _result_bits(name: str, operands: Sequence[Node], result: Scalar) -> int:
    """Roughly how far Vitis narrows the value. It decides delays and areas, never results."""
    first, last = operands[0], operands[-1]
    amount = int(last.constant.value) if last.constant and not result.is_float else None
    match name:
        case "add" | "sub" | "neg":
            bits = max(first.bits, last.bits) + 1
        case "mul":
            bits = first.bits + last.bits
        case "and" if amount is not None and amount >= 0:
            bits = last.bits
        case "rem":
            bits = last.bits + 1
        case "shl" | "shr" if amount is not None:
            bits = first.bits + (amount if name == "shl" else -amount)
        case "shl":
            bits = result.bits
        case _:
            bits = max(operand.bits for operand in operands)
    return max(1, min(bits, result.bits))
