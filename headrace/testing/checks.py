"""Checks of the arguments that the assertions share."""

from __future__ import annotations

import math
from numbers import Real
from typing import Any

from headrace.api.kernel import Kernel


def checked_kernel(kernel: Any) -> Kernel:
    if not isinstance(kernel, Kernel):
        raise TypeError(f"expected a kernel made by hr.kernel, not {type(kernel).__name__}")
    return kernel


def checked_amount(value: Any, name: str) -> float:
    if isinstance(value, bool) or not isinstance(value, Real):
        raise TypeError(f"{name} must be a number, not {value!r}")
    if not 0 <= float(value) < math.inf:
        raise ValueError(f"{name} must be finite and 0 or more, not {value!r}")
    return float(value)
