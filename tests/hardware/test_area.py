"""RAM shapes, multipliers, and the choices that Vitis makes to meet an II."""

from typing import Annotated

import numpy as np
import pytest

import headrace as hr
from headrace import f32, i8, i32, i64, u8
from headrace.hardware.target import Target
from headrace.hardware.units import units_for
from tests.agree import assert_agree

pytestmark = pytest.mark.filterwarnings("ignore::headrace.ScheduleWarning")


def report(function, **options):
    return hr.kernel(function, optimize=False, **options).report()


def row_sums(storage=None, ii=1):
    def sums(source: hr.Stream[i32], out: hr.Stream[i32]):
        rows = hr.empty((128, 16), i32, partition=hr.cyclic(2, dim=1), storage=storage)
        for i in range(128):
            for j in range(16):
                rows[i, j] = source.get()
        for i in hr.range(128, ii=ii):
            total = i32(0)
            for j in hr.range(16, unroll=True):
                total += rows[i, j]
            out.put(total)

    return sums


@pytest.mark.parametrize(
    ("storage", "asked", "ii", "bram18", "kind"),
    [(None, 1, 1, 28, "ram_1wnr"), (None, 2, 2, 12, "ram_1wnr"), ("bram", 1, 4, 4, "ram_2p")],
)
def test_an_unbound_ram_is_copied_for_its_readers(tmp_path, storage, asked, ii, bram18, kind):
    kernel = hr.kernel(row_sums(storage, asked), optimize=False)
    assert (kernel.report().loops[-1].ii, kernel.report().resources.bram18) == (ii, bram18)
    kernel.emit(tmp_path)
    assert f"type={kind}" in "".join(path.read_text() for path in tmp_path.rglob("*.cpp"))


def test_a_ram_that_takes_two_writes_a_cycle_is_not_copied():
    def sums(source: hr.Stream[i32], out: hr.Stream[i32]):
        rows = hr.empty((128, 16), i32, partition=hr.cyclic(2, dim=1))
        for i in hr.range(128, ii=4):
            value = source.get()
            for j in hr.range(16, unroll=True):
                rows[i, j] = value + j
        for i in hr.range(128, ii=1):
            total = i32(0)
            for j in hr.range(16, unroll=True):
                total += rows[i, j]
            out.put(total)

    assert [loop.ii for loop in report(sums).loops] == [4, 4]


@pytest.mark.parametrize(
    ("element", "size", "storage", "expected"),
    [
        (f32, 512, None, (1, 0)),
        (u8, 4096, None, (2, 0)),
        (u8, 8192, "uram", (0, 2)),
        (i64, 4096, "uram", (0, 1)),
    ],
)
def test_ram_shapes(element, size, storage, expected):
    def reverse(source: hr.Stream[element], out: hr.Stream[element]):
        kept = hr.empty(size, element, storage=storage)
        for i in range(size):
            kept[i] = source.get()
        for i in range(size):
            out.put(kept[size - 1 - i])

    resources = report(reverse).resources
    assert (resources.bram18, resources.uram) == expected


def local_sums(x: Annotated[f32[8, 32], hr.ram()], y: Annotated[f32[8], hr.ram()]):
    sums = hr.zeros(8, f32)
    for i in range(8):
        for j in hr.range(32, ii=1):
            sums[i] += x[i, j]
    for i in range(8):
        y[i] = sums[i]


def test_a_sum_in_a_local_array_gets_the_shortest_adder():
    def worst_ii(**options):
        return max(loop.ii or 0 for loop in report(local_sums, **options).loops)

    assert (worst_ii(), report(local_sums).resources.dsp) == (4, 0)
    assert worst_ii(bind={"fadd": "fulldsp"}) == 6
    x = np.random.default_rng(0).random((8, 32), dtype=np.float32)
    assert_agree(hr.kernel(local_sums, optimize=False), x, np.zeros(8, np.float32))


def test_half_the_products_of_a_narrow_tree_join_a_dsp():
    def dot(
        a: Annotated[i8[16], hr.ram(), hr.complete()], b: Annotated[i8[16], hr.ram(), hr.complete()]
    ) -> i32:
        total = i32(0)
        for i in hr.range(16, unroll=True):
            total += i32(a[i]) * i32(b[i])
        return total

    assert report(dot).resources.dsp == 8


def test_a_wide_product_is_cut_into_squares():
    def product(a: i64, b: i64) -> i64:
        return a * b

    assert report(product).resources.dsp == 10


def test_the_report_names_extrapolated_latencies():
    def axpy(a: f32, x: f32, y: f32) -> f32:
        return a * x + y

    assert report(axpy).extrapolated == ()
    assert "extrapolated" not in str(report(axpy))
    slower = report(axpy, clock_mhz=250)
    assert slower.extrapolated == ("float32 add (7 cycles)",)
    assert "extrapolated" in str(slower) and "float32 add (7 cycles)" in str(slower)


@pytest.mark.parametrize("device", ["u280", "pynq-z2"])
@pytest.mark.parametrize("operation", ["add", "mul", "div", "sqrt", "cmp"])
def test_half_precision_cores_are_smaller_and_extrapolated(device, operation):
    half, single = (units_for(Target.create(device)).float_core(operation, bits) for bits in (16, 32))
    assert half.is_extrapolated and half.name.startswith("float16")
    assert half.stages <= single.stages and half.area.lut < single.area.lut


def test_joining_two_halves_takes_no_logic_unless_they_overlap():
    def luts(by):
        def join(low: hr.u32, high: hr.u32):
            return hr.u64(low) | hr.u64(high) << by

        return report(join).resources.lut

    assert luts(31) - luts(32) == 32 + 31
