import numpy as np
import pytest

import headrace as hr
from headrace import f32, i32
from headrace.testing import assert_cycles, assert_ii, assert_resources
from tests.testing.kernels import consume, line_of, noise, ramps, relay, slow_relay, total


def test_a_missed_ii_gives_the_line_and_the_cause():
    assert_ii(total, noise(4), at_most=7)
    with pytest.raises(AssertionError, match=rf"(?s)kernels.py:{line_of(total, 3)} in total has II=7.*`acc`"):
        assert_ii(total, noise(4), at_most=6)


def test_loops_are_chosen_by_function_line_or_text():
    assert_ii(slow_relay, function="produce")
    assert_ii(slow_relay.report(), line="value in x")
    with pytest.raises(AssertionError, match="has II=3"):
        assert_ii(slow_relay, line=line_of(consume, 1))
    with pytest.raises(AssertionError, match=r"(?s)no loop to check with line=1\..*in consume has II=3"):
        assert_ii(slow_relay, line=1)


def test_no_pipeline_meets_no_ii():
    @hr.kernel
    def mixed(x: i32[:], y: i32[:]):
        for i in range(len(x)):
            x[i] = 0
        for i in hr.range(len(y), pipeline=False):
            y[i] = 0

    @hr.kernel
    def straight(x: f32):
        return x + x

    with pytest.raises(AssertionError, match="has no pipeline"):
        assert_ii(mixed, at_most=100)
    with pytest.raises(AssertionError, match="no loop to check"):
        assert_ii(straight)


def test_cycles_are_those_of_a_simulation_and_change_no_argument():
    x, y = ramps()
    run = relay.simulate(x, y.copy())
    assert_cycles(relay, x, y, at_most=run.cycles)
    assert not y.any()
    for subject in [(run,), (relay, hr.like(200, np.int32), y)]:
        with pytest.raises(AssertionError, match=rf"(?s){run.cycles} cycles, 1 more than.*Bottleneck"):
            assert_cycles(*subject, at_most=run.cycles - 1)


def test_each_resource_over_budget_is_named():
    used = assert_resources(total, noise(4)).resources
    assert_resources(total, noise(4), dsp=used.dsp, lut=used.lut, uram=0)
    with pytest.raises(AssertionError, match=rf"(?s)dsp: {used.dsp} used, 1 more.*lut: "):
        assert_resources(total, noise(4), dsp=used.dsp - 1, lut=10, ff=used.ff)


def test_a_design_that_does_not_fit_meets_no_budget():
    with pytest.raises(AssertionError, match="does not fit the pynq-z2"):
        assert_resources(relay.configure(depth=1 << 20, device="pynq-z2"), dsp=1000)


def test_bad_limits_are_refused():
    with pytest.raises(TypeError, match="no resource 'bram', only dsp, bram18"):
        assert_resources(relay, bram=4)
    with pytest.raises(ValueError, match="not a share"):
        assert_resources(relay, lut=0.5)
    with pytest.raises(ValueError, match="at_most"):
        assert_cycles(relay, *ramps(), at_most=float("nan"))
    with pytest.raises(ValueError, match="timing=False"):
        assert_cycles(total.simulate(noise(4), timing=False), at_most=10)
    with pytest.raises(TypeError, match="by keyword"):
        assert_ii(relay.report(), 2)
