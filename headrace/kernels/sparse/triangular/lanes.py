"""Sizes the many-lane design for a matrix, and runs it."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

import headrace as hr
from headrace.kernels.hosting import configured, device_of, element_of, launch, power_of_two
from headrace.kernels.sizing import port_lanes
from headrace.kernels.sparse.sizing import in_words, ram_for
from headrace.kernels.sparse.triangular.analysis import LevelSets
from headrace.kernels.sparse.triangular.device.lanes import recurrences, sptrsv_lanes
from headrace.kernels.sparse.triangular.packing import Shape, pack, words_of_rows

_SHORT_ADDERS = dict.fromkeys(("fadd", "fsub", "dadd", "dsub"), "fabric")
_SELECTORS = 2  # cycles for choosing a bank and masking a lane, which `recurrences` does not have
_ADDER, _REST_OF_CHAIN, _START = 5, 26, 300  # rough cycles, which serve only to rank shapes
_WORTH_DOUBLING = 1.1
_DSP_A_BYTE = 3  # of a word, which leaves at least half of them free
_MOST_LANES = 64  # more take seconds longer to compile, and gain only on rows of hundreds of entries


def best_shape(sets: LevelSets, dtype: np.dtype[Any], device: hr.Device) -> Shape | None:
    """The fewest lanes that come close to the best speed, or None if x does not fit on the chip."""
    widest = max(port_lanes(device, dtype.itemsize), 2)
    channels = max((memory.banks for memory in device.memories), default=1)
    most = min(channels // 2, device.dsp // (_DSP_A_BYTE * widest * dtype.itemsize), _MOST_LANES // widest)
    shapes = [
        Shape(2, 1),
        Shape(widest, 1),
        *(Shape(widest, copies) for copies in (2, 4, 8) if copies <= most),
    ]
    fitting = [shape for shape in shapes if ram_for(sets.rows, shape.copies + 1, shape.banks, dtype, device)]
    cycles = {shape: _rough_cycles(sets, shape) for shape in fitting}
    return next((shape for shape in fitting if cycles[shape] <= _WORTH_DOUBLING * min(cycles.values())), None)


def _rough_cycles(sets: LevelSets, shape: Shape) -> float:
    words = sets.layout(words_of_rows, shape)
    waiting = sets.count * (_REST_OF_CHAIN + _ADDER * sum(shape.bits))
    longest_row = int(words.max(initial=0)) * 2 * _ADDER
    work = int(words.sum())
    return _START + 2 * sets.rows / shape.banks + max(work, waiting + work / 2, longest_row)


def solve(
    sets: LevelSets,
    b: NDArray[Any],
    estimate: bool,
    banks: int | None = None,
    copies: int | None = None,
    **settings: Any,
) -> hr.Run:
    device = device_of(settings)
    best = best_shape(sets, b.dtype, device) or Shape(2, 1)
    shape = Shape(
        best.banks if banks is None else power_of_two("banks", banks, 64),
        best.copies if copies is None else power_of_two("copies", copies, 8),
    )
    ram = ram_for(sets.rows, shape.copies + 1, shape.banks, b.dtype, device)
    if ram is None:
        raise ValueError(
            f'design "lanes" cannot hold {shape.copies + 1} vectors of {sets.rows:,} rows on {device.name}. '
            'Use fewer copies, or design "channel".'
        )
    settings = {"bind": _SHORT_ADDERS, **settings, "element": element_of(b.dtype)}
    chains = configured(recurrences, lanes=shape.lanes, **settings).report().loops
    latency, spacing = (loop.ii + _SELECTORS for loop in chains if loop.ii and loop.ii > 1)
    address = hr.i16 if ram.capacity // shape.banks <= 1 << 15 else hr.i32
    sizes = {"banks": shape.banks, "latency": latency, "spacing": spacing, **ram._asdict()}
    kernel = configured(sptrsv_lanes, address=address, **sizes, **settings)
    packed = sets.layout(pack, shape, b.dtype, address.dtype, latency, spacing)
    x = in_words(b, shape.banks, b.dtype, 0)
    run = launch(kernel, *packed, x, estimate=estimate)
    return run if estimate else run.with_value(x.reshape(-1)[: sets.rows])
