"""The value of the `headrace` fixture."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import pytest

from headrace import Kernel, Run, ToolError, testing
from headrace.backend_hls.toolchain import MissingTool
from headrace_pytest import NOTE


class Assertions:
    """Those of `headrace.testing`, joined to the test's id and to pytest's options."""

    assert_ii = staticmethod(testing.assert_ii)
    assert_cycles = staticmethod(testing.assert_cycles)
    assert_resources = staticmethod(testing.assert_resources)

    def __init__(self, request: pytest.FixtureRequest) -> None:
        self._test, self._options = request.node, request.config.option
        self._names: set[str] = set()
        self._unnamed = 0

    def assert_agrees(self, kernel: Kernel, /, *args: Any, **options: Any) -> testing.Outcome:
        """As `headrace.testing.assert_agrees`."""
        __tracebackhide__ = True
        try:
            return testing.assert_agrees(kernel, *args, **options)
        except MissingTool as error:
            if self._options.headrace_skip_missing_tools:
                pytest.skip(error.cause)
            remedy = f"{error.remedy}\nTo go without, pass csim=False or --headrace-skip-missing-tools."
            raise ToolError(error.cause, remedy=remedy) from None

    def assert_no_regression(
        self, subject: Kernel | Run, /, *args: Any, name: str | None = None, slack: float = 0.0
    ) -> testing.Measured:
        """Checks the cycles against this test's baseline. `name` tells several in one test apart."""
        __tracebackhide__ = True
        label, updates = self._label(name), self._options.headrace_update
        try:
            measured = testing.assert_no_regression(
                subject, *args, path=self._path, key=self._id + label, slack=slack, update=updates
            )
        except testing.BaselineError as error:
            raise error.with_traceback(None) from None
        if note := _note(measured.baseline, measured.run.cycles or 0, updates):
            self._test.user_properties.append((NOTE, f"{measured.run.report.kernel}{label} {note}"))
        return measured

    @property
    def _path(self) -> Path:
        module: Path = self._test.path
        return module.parent / "baselines" / f"{module.stem}.json"

    @property
    def _id(self) -> str:
        """The test's id within its file. The whole id changes with the root directory, and under xdist."""
        nodes = self._test.listchain()
        return "::".join(node.name for node in nodes if isinstance(node, pytest.Class | pytest.Item))

    def _label(self, name: str | None) -> str:
        if name is None:
            self._unnamed += 1
            return f" #{self._unnamed}" if self._unnamed > 1 else ""
        if not isinstance(name, str):
            raise TypeError(f"name must be a string, not {name!r}")
        if name in self._names:
            raise ValueError(f"this test has a baseline named {name!r} already")
        self._names.add(name)
        return f" ({name})"


def _note(old: int | None, new: int, updates: bool) -> str | None:
    if old is None:
        return f"recorded, at {new:,} cycles"
    if updates and new != old:
        return f"updated, {old:,} -> {new:,} cycles"
    return f"improved, {old:,} -> {new:,} cycles; --headrace-update keeps the gain" if new < old else None
