"""Whether CPython, the simulator and the C++ agree on a kernel, and whether two kernels agree."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from operator import attrgetter
from typing import Any

import numpy as np

from headrace.api.kernel import Kernel
from headrace.errors import Loc
from headrace.frontend.markers import checked_amount
from headrace.testing import latitude
from headrace.testing.checks import checked_kernel
from headrace.testing.differences import EXACT, Neighbours, Tolerance, first_difference, part_of
from headrace.testing.latitude import Latitude
from headrace.testing.outcomes import Outcome, map_leaves, outcome

Key = Callable[[Outcome], Any]


@dataclass(frozen=True)
class Comparison:
    """How two outcomes of one kernel are compared."""

    names: Sequence[str]  # of the arguments
    tolerance: Tolerance = EXACT
    cause: str = ""  # of a tolerance that the user did not give
    neighbours: Neighbours = tuple
    key: Key | None = None
    polls_at: Loc | None = None

    def difference(self, actual: Outcome, expected: Outcome) -> str | None:
        nearby = cache(lambda: [self._parts(each) for each in self.neighbours()])
        ours, theirs = self._parts(actual), self._parts(expected)
        found = [
            text
            for name in theirs
            if (
                text := first_difference(
                    ours[name], theirs[name], name, self.tolerance, part_of(nearby, name)
                )
            )
        ]
        return "\n".join((*(f"  {text}" for text in found), *self._notes())) if found else None

    def require(self, actual: Outcome, expected: Outcome, heading: str) -> None:
        __tracebackhide__ = True
        if found := self.difference(actual, expected):
            raise AssertionError(f"{heading}:\n{found}")

    def _parts(self, result: Outcome) -> dict[str, Any]:
        if self.key:
            return {"the key": self.key(result)}
        return {"the result": result.value, **dict(zip(self.names, result.arguments, strict=False))}

    def _notes(self) -> list[str]:
        notes = []
        if self.cause:
            notes.append(
                f"Floats may differ by rtol={self.tolerance.rtol:.2g} here, because of {self.cause}. "
                "Pass rtol= or atol= for another tolerance."
            )
        if self.polls_at:
            notes.append(
                f"The non-blocking access at {self.polls_at} makes results depend on timing, which only the "
                "simulator has. Pass key= to compare what timing does not change, such as sorted tokens."
            )
        return notes


def assert_agrees(
    kernel: Kernel,
    /,
    *args: Any,
    python: bool = True,
    csim: bool = True,
    rtol: float | None = None,
    atol: float | None = None,
    key: Key | None = None,
) -> Outcome:
    """CPython and the C++ return what the simulator returns, and leave the same in the arguments.

    Each runs on a copy of `args`. Gives the simulator's outcome. The C++ must give the same bits. So must
    CPython, unless the kernel reassociates or calls a library function, or `rtol` or `atol` is given.
    `key` takes an outcome and gives the part to compare. Without a compiler, `csim` is an `hr.ToolError`.
    """
    __tracebackhide__ = True
    if not (python or csim):
        raise ValueError("with python=False and csim=False there is nothing to compare the simulator with")
    build, name = checked_kernel(kernel)._build_like(args, {}), kernel.function.__name__
    allowed = max(latitude.of_reordering(build), latitude.of_rounding(build), key=attrgetter("rtol"))
    loose = _comparison(kernel, args, allowed, rtol, atol, key)
    simulated = simulator_outcome(kernel, args)
    if python:
        reference = python_outcome(kernel, map_leaves(args, _in_c_order))
        loose.require(simulated, reference, f"{name}: the simulator differs from CPython")
    if csim:
        # Timing may change the order of a sum, and nothing else lets the C++ round otherwise.
        strict = loose if loose.polls_at else Comparison(kernel.parameter_names, key=key)
        strict.require(outcome(kernel.csim, args), simulated, f"{name}: the C++ differs from the simulator")
    return simulated


def difference(
    kernel: Kernel,
    reference: Kernel,
    /,
    *args: Any,
    rtol: float | None = None,
    atol: float | None = None,
    key: Key | None = None,
) -> str | None:
    """Where two kernels' results differ on copies of `args`, or None. Both are simulated.

    They must give the same bits, unless either reassociates, or `rtol` or `atol` is given.
    """
    builds = [checked_kernel(each)._build_like(args, {}) for each in (kernel, reference)]
    allowed = max(map(latitude.of_reordering, builds), key=attrgetter("rtol"))
    comparison = _comparison(reference, args, allowed, rtol, atol, key)
    expected = outcome(lambda *own: reference.simulate(*own, timing=False).value, args)  # whatever its depths
    return comparison.difference(outcome(kernel, args), expected)


def simulator_outcome(kernel: Kernel, args: Sequence[Any]) -> Outcome:
    """With timing, so that a stream that is too shallow shows."""
    return outcome(lambda *own: kernel.simulate(*own).value, args)


def python_outcome(kernel: Kernel, args: Sequence[Any]) -> Outcome:
    with np.errstate(all="ignore"):
        return outcome(kernel.python, args)


def _in_c_order(value: Any) -> Any:
    """NumPy's `.sum()` follows the order in memory, and a kernel's is always C's."""
    return value.copy() if isinstance(value, np.ndarray) and not value.flags.c_contiguous else value


def _comparison(
    kernel: Kernel,
    args: Sequence[Any],
    allowed: Latitude,
    rtol: float | None,
    atol: float | None,
    key: Key | None,
) -> Comparison:
    names, polls_at = kernel.parameter_names, latitude.non_blocking_access(kernel._build_like(args, {}))
    absolute = 0.0 if atol is None else checked_amount(atol, "atol")
    if rtol is not None:
        tolerance = Tolerance(checked_amount(rtol, "rtol"), absolute, adopts=True)
        return Comparison(names, tolerance, key=key, polls_at=polls_at)
    tolerance = Tolerance(allowed.rtol, absolute, adopts=True)
    nearby = cache(lambda: latitude.neighbours(kernel, args, allowed.rtol) if allowed.rtol else [])
    return Comparison(names, tolerance, allowed.cause, nearby, key, polls_at)
