"""Any annotations on a plain kernel are refused at a line, or change no result.

For a longer search, set HEADRACE_SEARCH to the number of batches.
"""

import os

import pytest

from tests.agree import needs_compiler
from tests.random_programs.annotating import check, random_case

BATCHES = int(os.environ.get("HEADRACE_SEARCH", "2"))

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning", "ignore::headrace.ScheduleWarning")


@pytest.mark.parametrize("seed", range(14 * BATCHES))
def test_the_simulator_agrees_with_cpython_and_the_estimate(seed, tmp_path):
    check(random_case(seed), tmp_path / "job.py")


@needs_compiler
@pytest.mark.parametrize("seed", range(1, 1 + BATCHES))
def test_the_cpp_agrees_too(seed, tmp_path):
    check(random_case(-seed), tmp_path / "job.py", csim=True)
