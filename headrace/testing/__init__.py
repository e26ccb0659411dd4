"""Assertions about kernels, for any test runner. None of them changes its arguments."""

from headrace.testing.agreement import assert_agrees, difference
from headrace.testing.outcomes import Outcome

__all__ = ["Outcome", "assert_agrees", "difference"]
