import dataclasses
import json
import math
from pathlib import Path

import numpy as np
import pytest

import headrace as hr
from benchmarks import energy
from headrace import f32
from headrace.hardware.tables import table

X = hr.like(1 << 20, np.float32)


@hr.kernel
def axpy(x: f32[:], y: f32[:], out: f32[:], *, lanes=1):
    for i in hr.range(len(x), vectorize=lanes):
        out[i] = 3 * x[i] + y[i]


def run(**settings):
    return axpy.configure(**settings).estimate(X, X, X)


def test_a_narrow_loop_is_bound_by_its_arithmetic():
    roofline = run().roofline
    assert (roofline.operations, roofline.bytes) == (2 << 20, 12 << 20)
    assert roofline.intensity == pytest.approx(1 / 6)
    assert roofline.peak_operations_per_second == pytest.approx(2 * 300e6, rel=0.01)
    assert roofline.peak_bytes_per_second == pytest.approx(3 * 13.2e9)
    assert roofline.device_operations_per_second == pytest.approx(9024 / 5 * 2 * 300e6)
    assert roofline.device_bytes_per_second == pytest.approx((32 * 13.2 + 2 * 16.8) * 1e9)
    assert (roofline.bound, roofline.device_bound) == ("compute", "memory")
    assert "modelled" in str(roofline) and "<table>" in roofline._repr_html_()


@pytest.mark.parametrize(("device", "roof"), [("u280", 3 * 13.2e9), ("zcu104", 9.6e9), ("pynq-z2", 1.7e9)])
def test_a_wide_loop_is_bound_by_its_banks_or_its_ports(device, roof):
    roofline = run(lanes=16, device=device).roofline
    assert roofline.bound == "memory" and roofline.peak_bytes_per_second == pytest.approx(roof, rel=0.01)
    assert 0.5 < roofline.efficiency <= 1
    assert roofline.operations_per_second <= roofline.peak_operations_per_second


def test_runs_without_traffic_arithmetic_or_time():
    @hr.kernel
    def square(x: f32):
        return x * x

    @hr.kernel(memory="cosim")
    def copy(x: f32[:], out: f32[:]):
        for i in range(len(x)):
            out[i] = x[i]

    on_chip, moving = square.simulate(2.0).roofline, copy.estimate(X, X).roofline
    assert (on_chip.operations, on_chip.intensity, on_chip.bound) == (1, math.inf, "compute")
    assert (moving.operations, moving.intensity, moving.bound) == (0, 0, "memory")
    for roofline in on_chip, moving:
        assert json.loads(json.dumps(roofline.as_dict(), allow_nan=False))["bound"] in str(roofline)
    untimed = square.simulate(2.0, timing=False)
    assert untimed.roofline is None and untimed.energy is None


def test_energy_follows_time_logic_and_traffic():
    narrow, wide = run(), run(lanes=16)
    assert narrow.energy.joules == pytest.approx(narrow.energy.watts * narrow.seconds)
    assert narrow.energy.joules == pytest.approx(sum(narrow.energy.parts.values()))
    assert wide.energy.watts > narrow.energy.watts > 18 and wide.energy.joules < narrow.energy.joules
    assert wide.energy.memory_joules == narrow.energy.memory_joules > 0
    assert not narrow.energy.extrapolated and "modelled" in str(narrow.energy)


@pytest.mark.parametrize("device", ["zcu104", "kv260", "pynq-z2", "xc7a35t-cpg236-1", "u250", "vck5000"])
def test_other_boards_are_extrapolated_from_their_own_class(device):
    found = run(device=device).energy
    assert found.extrapolated and "extrapolated" in str(found)
    assert 18 < found.watts < 22 if device in ("u250", "vck5000") else 4 < found.watts < 8


def test_the_table_and_the_page_hold_the_fit():
    for name, readings in energy.GROUPS.items():
        assert table("power")[name]["fit"] == pytest.approx(energy.fit(readings), rel=1e-3)
    assert "\n".join(energy.table()) in (Path(__file__).parents[2] / "docs/platforms.md").read_text("utf-8")


def test_room():
    u280 = hr.Device.named("u280")
    assert dataclasses.astuple(u280.room) == (7219, 3225, 768, 912_576, 2_085_888)
    assert dataclasses.replace(u280, dsp=100).room.dsp == 80
