"""Assertions about kernels, for any test runner. None of them changes its arguments."""

from headrace.testing.agreement import assert_agrees, difference
from headrace.testing.baselines import Measured, assert_no_regression
from headrace.testing.budgets import assert_cycles, assert_ii, assert_resources
from headrace.testing.outcomes import Outcome
from headrace.testing.store import BaselineError

__all__ = [
    "BaselineError",
    "Measured",
    "Outcome",
    "assert_agrees",
    "assert_cycles",
    "assert_ii",
    "assert_no_regression",
    "assert_resources",
    "difference",
]
