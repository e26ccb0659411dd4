"""Headrace's pytest plug-in.

pytest loads this in every project, so it stands outside the `headrace` package, and imports that only
when a test asks for the fixture.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from headrace_pytest.fixture import Assertions

NOTE = "headrace"  # the name of the property in which a test's notes reach the summary, from any worker


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("headrace", "hardware tests with Headrace")
    group.addoption(
        "--headrace-update",
        action="store_true",
        help="record the cycle baselines of the tests that run, in place of checking them",
    )
    group.addoption(
        "--headrace-skip-missing-tools",
        action="store_true",
        help="without a C++ compiler or AMD's headers, skip a test that needs them, in place of failing it",
    )


def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    """pytest rewrites the asserts of all that is installed with a plug-in: seconds, for the compiler."""
    getattr(early_config.pluginmanager.rewrite_hook, "_must_rewrite", set()).discard("headrace")


@pytest.fixture
def headrace(request: pytest.FixtureRequest) -> Assertions:
    """Assertions about kernels: assert_agrees, assert_ii, assert_cycles, assert_resources and more."""
    from headrace_pytest.fixture import Assertions

    return Assertions(request)


def pytest_terminal_summary(terminalreporter: pytest.TerminalReporter) -> None:
    notes = sorted(
        f"{report.nodeid}: {text}"
        for reports in terminalreporter.stats.values()
        for report in reports
        if getattr(report, "when", None) == "teardown"
        for name, text in getattr(report, "user_properties", ())
        if name == NOTE
    )
    if notes:
        terminalreporter.section("headrace baselines")
        terminalreporter.line("\n".join(notes))
