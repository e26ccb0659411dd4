"""The assertion that cycles have not grown since they were recorded."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any, NamedTuple

from headrace.api.kernel import Kernel
from headrace.api.run import Run
from headrace.frontend.markers import checked_amount
from headrace.testing import store
from headrace.testing.changes import explained
from headrace.testing.checks import run_of
from headrace.testing.records import record

_REMEDY = "run pytest with --headrace-update (or pass update=True), and commit the file"


class Measured(NamedTuple):
    run: Run
    baseline: int | None  # the cycles that the file held before, if any


def assert_no_regression(
    subject: Kernel | Run,
    /,
    *args: Any,
    path: str | os.PathLike[str],
    key: str,
    slack: float = 0.0,
    update: bool = False,
) -> Measured:
    """The kernel takes no more cycles than the file at `path` holds under `key`. No entry is a failure.

    `slack=0.02` allows 2 % more. `update` records this run in place of checking it.
    """
    __tracebackhide__ = True
    if not isinstance(key, str):
        raise TypeError(f"key must be a string, not {key!r}")
    slack, path = checked_amount(slack, "slack"), Path(path)
    old = store.read(path).get(key)
    run = run_of(subject, args)
    new, name = record(run, args), run.report.kernel
    if update:
        if new != old:
            store.write(path, key, new)
    elif old is None:
        raise AssertionError(
            f'{name} takes {run.cycles:,} cycles, and has no baseline "{key}" in {path}.\n'
            f"To record one, {_REMEDY}."
        )
    elif old["arguments"] != new["arguments"]:
        raise AssertionError(
            f'the baseline "{key}" in {path} is for the arguments ({old["arguments"]}), and {name} now has '
            f"({new['arguments']}), so their cycles cannot be compared.\nTo record it again, {_REMEDY}."
        )
    elif (more := new["cycles"] - old["cycles"]) > old["cycles"] * slack:
        allowed = f", where {slack * 100:g} % is allowed" if slack else ""
        raise AssertionError(
            f"{name} regressed: {old['cycles']:,} -> {run.cycles:,} cycles "
            f"(+{more:,}, or {100 * more / max(old['cycles'], 1):,.1f} %{allowed}).\n"
            f"{explained(old, new, run)}\n"
            f'The baseline is "{key}" in {path}. To accept the change, {_REMEDY}.'
        )
    return Measured(run, old["cycles"] if old else None)
