"""What a pass may know beside the program."""

from __future__ import annotations

from dataclasses import dataclass, field

from headrace.hardware.target import Target
from headrace.passes.remarks import Remarks


@dataclass(frozen=True)
class Options:
    target: Target
    reassociate: bool = False
    optimize: bool = True
    warns: bool = True  # of each loop that misses its II
    ring_depths: tuple[tuple[str, int], ...] = ()  # of off-chip streams, if they are to be built as rings
    scratch: tuple[str, ...] = ()  # the kernel's arrays whose contents the caller never sees
    remarks: Remarks = field(default_factory=Remarks, compare=False)
