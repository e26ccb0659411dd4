"""What passes between the host and either back end."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

HostValue = np.generic | NDArray[Any]

Inputs = dict[str, HostValue]
"""A value for each kernel parameter, by name, but for output streams and `same_as` ports.

A variable takes a NumPy scalar of its type; run-time dimensions are variables too. An array takes a
C-contiguous, aligned array of its element type and shape, which is updated in place. An input stream
takes a one-dimensional array of its `token_dtype`.
"""


@dataclass(frozen=True, slots=True)
class Outputs:
    results: tuple[np.generic, ...]  # one for each of the kernel's result variables
    streams: dict[str, NDArray[Any]]  # the tokens of each output stream
    unread: dict[str, int] = field(default_factory=dict)  # tokens left in input streams, if they are counted
