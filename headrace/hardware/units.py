"""The hardware that computes each operator: its time and its area on one target."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cache

from headrace.hardware.area import Resources
from headrace.hardware.tables import table
from headrace.hardware.target import Target

_TOLERANCE = 1.02  # 3.33 ns and 300 MHz are the same clock
_LUT_MULTIPLY_BITS = 19  # operands that are this narrow together do not earn a DSP
_NEAR = 1.06  # a report this close to a budget speaks for it
_TILE_BITS = 17  # a product that is too wide for a DSP both ways is cut into squares
_LUT_TILE_BITS = 14  # a partial product of no more operand bits is left to LUTs
_DEEPEST_MULTIPLIER = 5  # Vitis goes straight to this from two stages
_PORT_REGISTERS = 3  # a core's flip-flops grow with its stages, as if it had this many more
_LUTS_PER_BIT = {"add": 1.2, "compare": 0.7, "select": 1.0, "logic": 1.0, "shift": 3.0}
# headrace.h's `lower_bits` has no shifter. As Verilog, Yosys maps it to 50 LUTs for a float32 over 2 and to
# 69 over 8, where the general form takes 142 and 170.
_LOWERING_LUTS_PER_BIT = {1 / 2: 2.0, 1 / 4: 2.5, 1 / 8: 2.5}
_FLOAT_PREFIXES = {16: "h", 32: "f", 64: "d"}
_FLOAT_NAMES = {"add": "add", "mul": "multiply", "div": "divide", "sqrt": "square root", "cmp": "comparison"}


@dataclass(frozen=True, eq=False, slots=True)
class Unit:
    """It occupies `stages` cycles, and `delay` ns of the first and of the last. It takes an input a cycle."""

    name: str  # as a user would say it
    stages: int = 1
    delay: float = 0.0
    area: Resources = Resources()  # noqa: RUF009 (immutable)
    is_shared: bool = False  # whether operations that start in different cycles take turns on one
    is_extrapolated: bool = False  # whether its stages lack the backing of a Vitis report


WIRE = Unit("wire")


class Units:
    """Delays are in the ns of the family's table, so a faster part has a larger `budget`."""

    def __init__(self, target: Target) -> None:
        self._family = table("operators")[target.device.family]
        self._areas = table("operators")["area"] | self._family["area"]
        self._areas |= table("operators").get(target.device.area_table or "", {})
        self._adders: dict[Unit, str | None] = {}  # the float adders so far, and the cores of unbound ones
        self._bind = dict(target.bind)
        self._made: dict[tuple[object, ...], Unit] = {}
        self.budget = target.budget_ns * target.device.speed
        self.ram_read = Unit("memory read", 2, self._delay("ram"))
        self.ram_write = Unit("memory write", 1, self._delay("ram"))
        self.small_ram_read = Unit("memory read", 2, self._delay("small_ram"))
        self.small_ram_write = Unit("memory write", 1, self._delay("small_ram"))
        self.unchained_ram_read = Unit("memory read", 2)
        self.fifo = Unit("stream access", 1, self._delay("fifo"))
        self.axi = Unit("off-chip access", 1, self.budget)
        self.multiply_add = Unit("multiply-add", 4, self._delay("logic"), Resources(dsp=1), is_shared=True)
        wrap = self._delay("compare", 8) + self._delay("select") + self._delay("add", 8)
        self.merged_counter = Unit("loop counter", 1, min(wrap, self.budget))

    def _delay(self, kind: str, bits: int = 0) -> float:
        fixed, per_bit = self._family["delays"][kind]
        return min(float(fixed + per_bit * bits), self.budget)

    def logic(self, kind: str, bits: int) -> Unit:
        """An integer add, comparison, select, bitwise operation or shift."""
        key = kind, bits
        if key not in self._made:
            area = Resources(lut=math.ceil(_LUTS_PER_BIT[kind] * bits))
            name = kind if kind == "select" else f"integer {kind}"
            self._made[key] = Unit(name, 1, self._delay(kind, bits), area)
        return self._made[key]

    def multiplexer(self, inputs: int, bits: int) -> Unit:
        """A LUT picks one of four."""
        levels = math.ceil(math.log(max(inputs, 2), 4))
        delay = min(levels * self._delay("select"), self.budget)
        return Unit("multiplexer", 1, delay, Resources(lut=math.ceil(inputs / 3) * bits))

    def multiplier(self, first_bits: int, second_bits: int, result_bits: int) -> Unit:
        narrow, wide = sorted((first_bits, second_bits))
        key = "mul", narrow, wide, min(result_bits, narrow + wide)
        if key not in self._made:
            fixed, per_bit = self._family["delays"]["mul"]
            delay = fixed + per_bit * (narrow + wide)
            stages = math.ceil(delay / self.budget)
            stages = max(stages, _DEEPEST_MULTIPLIER) if stages > 2 else stages
            binding = self._bind.get("mul")
            if binding == "fabric" or (binding is None and narrow + wide <= _LUT_MULTIPLY_BITS):
                area = Resources(lut=math.ceil(0.65 * narrow * wide))
            else:
                dsps = self._dsps(wide, narrow, result_bits)
                area = Resources(dsp=dsps, lut=16 * dsps, ff=55 * dsps * min(stages - 1, 2))
            is_known = self._is_reported("mul") and wide <= 32
            is_plain = stages == 1 and narrow + wide <= _LUT_MULTIPLY_BITS
            delay = min(delay, self.budget)
            self._made[key] = Unit(
                "integer multiply",
                stages,
                delay,
                area,
                is_shared=True,
                is_extrapolated=not (is_known or is_plain),
            )
        return self._made[key]

    def inside_dsp(self, adder: Unit) -> Unit:
        """The adder of a multiply-add takes no LUTs."""
        return self._made.setdefault(("fused", adder), Unit(adder.name, adder.stages, adder.delay))

    def fits_one_dsp(self, first_bits: int, second_bits: int) -> bool:
        narrow, wide = sorted((first_bits, second_bits))
        return self._bind.get("mul") != "fabric" and self._dsps(wide, narrow, wide + narrow) == 1

    def _dsps(self, wide: int, narrow: int, result_bits: int) -> int:
        """One for each partial product that reaches the result. A DSP's top bits are signs."""
        long, short = (bits - 1 for bits in self._family["dsp_bits"])
        long = long if narrow - 1 <= short or wide - 1 <= long else _TILE_BITS
        rows, columns = range(0, max(wide - 1, 1), long), range(0, max(narrow - 1, 1), short)
        return sum(
            row + column < result_bits and (not row or column > 0 or wide - row + narrow > _LUT_TILE_BITS)
            for row in rows
            for column in columns
        )

    def divider(self, bits: int) -> Unit:
        key = "div", bits
        if key not in self._made:
            area = Resources(lut=math.ceil(1.7 * bits * bits), ff=math.ceil(2.23 * bits * bits))
            self._made[key] = Unit("integer divide", bits + 4, self.budget, area, is_shared=True)
        return self._made[key]

    def scaler(self, bits: int, factor: float) -> Unit:
        """Adds to a float's exponent. Most of it shifts and rounds subnormal numbers."""
        luts = math.ceil(_LOWERING_LUTS_PER_BIT.get(abs(factor), 4) * bits)
        key = "scale", bits, luts
        if key not in self._made:
            delay = min(self._delay("shift", bits) + self._delay("select"), self.budget)
            self._made[key] = Unit(
                "power-of-two scaling", 2, delay, Resources(lut=luts, ff=bits), is_extrapolated=True
            )
        return self._made[key]

    def float_core(self, operation: str, bits: int, *, subtracts: bool = False) -> Unit:
        """`operation` is "add", "mul", "cmp", or a function of <cmath>."""
        if bits == 16 and f"h{operation}" not in self._family["stages"]:
            bits = 32  # other functions of a half are taken to cost what those of a float do
        prefix = _FLOAT_PREFIXES[bits]
        core = prefix + operation if prefix + operation in self._family["stages"] else f"{prefix}library"
        name = f"float{bits} {_FLOAT_NAMES.get(operation, operation)}"
        binding = self._bind.get(f"{prefix}sub" if subtracts else core)
        unit = self.core(core, name, binding)
        if operation == "add":
            self._adders[unit] = None if binding else core
        return unit

    def is_float_adder(self, unit: Unit) -> bool:
        return unit in self._adders

    def shortest_adder(self, adder: Unit) -> Unit:
        """The one without DSPs, if that is known to be shorter and `bind` leaves the choice open."""
        core = self._adders[adder]
        if core is None or not self._is_reported(f"{core}.fabric"):
            return adder
        return min(adder, self.core(core, adder.name, "fabric"), key=lambda unit: unit.stages)

    def core(self, core: str, name: str, implementation: str | None = None) -> Unit:
        key = core, name, implementation
        if key not in self._made:
            variant, rows = f"{core}.{implementation}", self._family["stages"]
            dsp, ff, lut, *measured = self._areas.get(variant, self._areas[core])
            stages, delay = self._row(rows.get(variant, rows[core]))
            if measured:
                ff = ff * (stages + _PORT_REGISTERS) // (measured[0] + _PORT_REGISTERS)
            is_known = self._is_reported(variant if variant in self._areas else core)
            self._made[key] = Unit(
                name,
                stages,
                delay,
                Resources(dsp=dsp, ff=ff, lut=lut),
                is_shared=True,
                is_extrapolated=not is_known,
            )
        return self._made[key]

    def _is_reported(self, core: str) -> bool:
        spans = self._family["reported"].get(core, ())
        return any(span[0] / _NEAR <= self.budget <= span[-1] * _NEAR for span in spans)

    def _row(self, rows: list[list[float]]) -> tuple[int, float]:
        """A clock beyond the table gets its deepest core, which will miss that clock."""
        _, stages, *delay = next((r for r in reversed(rows) if r[0] <= self.budget * _TOLERANCE), rows[0])
        return int(stages), delay[0] if delay else self.budget


@cache
def units_for(target: Target) -> Units:
    return Units(target)
