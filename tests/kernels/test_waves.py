"""Reverse time migration refuses numbers that could only give NaNs, before it compiles anything."""

import numpy as np
import pytest

import headrace as hr
from headrace.kernels.stencil import rtm_forward, rtm_pulse


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("rho", 1e-60),
        ("rho", [1, np.nan]),
        ("mu", 1e60),
        ("dt", np.nan),
        ("spacing", np.inf),
        ("spacing", 1e-42),
    ],
)
def test_a_number_that_float32_cannot_use_is_named(name, value):
    with pytest.raises(ValueError, match=f"{name} must .* in float32"):
        rtm_forward(rtm_pulse((2, 2, 2)), 1, **{name: value})


def test_a_shape_alone_needs_an_estimate():
    with pytest.raises(TypeError, match=r"fields is an hr\.like.*estimate=True"):
        rtm_forward(hr.like((6, 90, 90, 90), np.float32), 1000)


def test_the_pulse_is_a_gaussian_in_px():
    pulse = rtm_pulse((np.uint8(4), 5, 10), np.float64)
    assert pulse[0, 2, 2, 5] == 1 / 3 and not pulse[1:].any()
    assert pulse[0, 0, 2, 4] == pytest.approx(np.exp(-(0.5**2 + 0.1**2) / 0.1) / 3)


@pytest.mark.parametrize("arguments", [(5,), ((3, 3),), ((3.5, 2, 2),), ((-1, 2, 2),), ((2, 2, 2), int)])
def test_the_pulse_names_a_bad_argument(arguments):
    with pytest.raises((TypeError, ValueError), match=r"(shape|dtype) must"):
        rtm_pulse(*arguments)
