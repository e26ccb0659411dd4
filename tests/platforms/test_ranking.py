import dataclasses
import json
from typing import Annotated

import numpy as np
import pytest

import headrace as hr
from headrace import f32
from headrace.kernels import blas, sparse

TINY = dataclasses.replace(hr.Device.named("pynq-z2"), name="<tiny>", dsp=4)


@hr.kernel
def scale(x: f32[:], by: f32 = 3.0):
    for i in hr.range(len(x), vectorize=16):
        x[i] = by * x[i]


def ones():
    return np.ones(1 << 16, np.float32)


def test_devices_are_ranked_by_time_and_by_energy():
    x = ones()
    ranking = hr.rank_devices(scale, x, by=2.0, devices=[TINY, "kv260", "u280"], cpu=1.0, cpu_watts=50)
    assert (x == 1).all()
    assert [row.name for row in ranking] == ["u280", "kv260", "cpu", "<tiny>"]
    assert [row.name for row in ranking.by_energy] == ["kv260", "u280", "cpu"]
    run, row = scale.estimate(x), ranking["u280"]
    assert (row.seconds, row.joules, row.time_rank, row.energy_rank) == (run.seconds, run.energy.joules, 1, 2)
    assert (row.speedup, row.energy_gain) == (1 / row.seconds, 50 / row.joules)
    assert ranking[-1].status == "does not fit" and "DSP of 4" in ranking[-1].note
    assert "50 W is assumed" in str(ranking) and "kv260 is extrapolated" in repr(ranking)
    assert "&lt;tiny&gt;" in ranking._repr_html_() and "<tiny>" not in ranking._repr_html_()
    assert json.loads(json.dumps(ranking.as_dict()))["rows"][0]["seconds"] == run.seconds


def test_what_a_device_cannot_do_is_a_row():
    @hr.kernel
    def first(x: Annotated[f32[:], hr.axi(bank="HBM[3]")]):
        return x[0]

    ranking = hr.rank_devices(first, ones(), devices=["u250", "u50"], cpu=False)
    assert [(row.name, row.status) for row in ranking] == [("u50", "ok"), ("u250", "does not compile")]
    assert "HBM[3]" in ranking["u250"].note and ranking.cpu is None
    large = hr.rank_devices(scale, hr.like(1 << 28, np.float32), devices=["pynq-z2", "zcu104"])
    assert [row.status for row in large] == ["ok", "does not fit", "not timed"]
    assert "1,024 MiB" in large["pynq-z2"].note


def test_the_cpu_is_timed_on_copies():
    x, seen = ones(), []

    def in_numpy(x):
        seen.append(x[0])
        x *= 3

    for cpu in in_numpy, None, np.sqrt, lambda: seen.append(1):
        row = hr.rank_devices(scale, x, devices=[TINY], cpu=cpu).cpu
        assert row.seconds > 0 and row.joules == 75 * row.seconds and (x == 1).all()
    assert set(seen) == {1}


def test_the_library_picks_a_design_for_each_device():
    ranking = hr.rank_devices(blas.dot, ones(), ones(), devices=["u50", "pynq-z2"], cpu=np.dot)
    assert ranking["u50"].run.report.resources.dsp > ranking["pynq-z2"].run.report.resources.dsp
    wide = np.ones((1, 1 << 16), np.float32)
    refused = hr.rank_devices(sparse.spmv, wide, ones(), "streaming", devices=["pynq-z2"])
    assert [row.status for row in refused] == ["does not compile", "not timed"]
    with pytest.raises(ValueError, match="design must be one of"):
        hr.rank_devices(sparse.spmv, wide, ones(), "magic", devices=["pynq-z2"])


@pytest.mark.parametrize(
    ("settings", "error", "text"),
    [
        ({"devices": "u280"}, TypeError, "must be a list"),
        ({"devices": []}, ValueError, "is empty"),
        ({"devices": ["u281x"]}, ValueError, "unknown device"),
        ({"devices": [3]}, TypeError, "device must be a name"),
        ({"cpu": 0}, ValueError, "cpu must be finite and above 0"),
        ({"cpu": "fast"}, TypeError, "cpu must be a number of seconds"),
        ({"cpu_watts": float("nan")}, ValueError, "cpu_watts must be finite"),
        ({"bye": 2.0}, TypeError, "bye"),
    ],
)
def test_bad_settings_are_refused(settings, error, text):
    with pytest.raises(error, match=text):
        hr.rank_devices(scale, ones(), **settings)


def test_a_plain_function_is_refused():
    with pytest.raises(TypeError, match="make a kernel of it"):
        hr.rank_devices(scale.function, ones())
