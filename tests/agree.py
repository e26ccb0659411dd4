"""The differential check: CPython, the simulator and the compiled C++ must give the same bits.

from tests.agree import assert_agree
outcome = assert_agree(function_or_kernel, x, y)      # leaves x and y alone
outcome.value, outcome.arguments                      # what the call returned, and left behind

It is `headrace.testing.assert_agrees` with no tolerance at all, and with the optimised simulator too.
"""

import pytest

import headrace as hr
from headrace.backend_hls.csim import missing_tools
from headrace.testing.agreement import Comparison, python_outcome, simulator_outcome
from headrace.testing.differences import first_difference
from headrace.testing.outcomes import outcome

MISSING_TOOLS = missing_tools()
needs_compiler = pytest.mark.skipif(bool(MISSING_TOOLS), reason=MISSING_TOOLS)


def assert_agree(kernel, *arguments, csim=True):
    """Runs each back end on its own copy of the arguments. `csim=False` saves the second that g++ takes."""
    if not isinstance(kernel, hr.Kernel):
        kernel = hr.kernel(kernel)
    require = Comparison(kernel.parameter_names).require
    reference, simulated = python_outcome(kernel, arguments), simulator_outcome(kernel, arguments)
    require(simulated, reference, "the simulator against CPython")
    for build in kernel._builds.values():
        build.simulator.optimise()
    require(outcome(kernel, arguments), reference, "the optimised simulator against CPython")
    if csim:
        if MISSING_TOOLS:
            pytest.skip(MISSING_TOOLS)
        require(outcome(kernel.csim, arguments), simulated, "the C++ against the simulator")
    return simulated


def assert_same_bits(actual, expected, where="value"):
    """Types, shapes and bits are equal, through tuples and lists. Only NaN payloads may differ."""
    found = first_difference(actual, expected, where)
    assert found is None, found
