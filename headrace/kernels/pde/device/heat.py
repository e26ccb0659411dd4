"""The ADI kernels. A word is `lanes` neighbours along x, and each unit has its own share of the batch."""

from typing import Annotated

import headrace as hr
from headrace import i32
from headrace.kernels.device import following
from headrace.kernels.pde.designs import HeatDesign
from headrace.kernels.pde.device.buffers import delayed, word_buffer
from headrace.kernels.pde.device.job import Job
from headrace.kernels.pde.device.ports import PORT, read, read_flipped, write
from headrace.kernels.pde.device.sweeps import factor, factor_streams, solve_planes, solve_rows, sweep_across

SMALL = HeatDesign()


def differences(source, out, old, job, design):
    """The sum of each point's neighbours, less 2 dims times itself.

    It is zero in the boundary's rows. The sweep along x clears the ends of the others, and multiplies by lam.
    """
    lanes, element, dims = design.lanes, design.element, design.dims
    row_lines = [word_buffer(design.row_words, element, lanes) for _ in range(2)]
    plane_lines = [word_buffer(design.slab_words, element, lanes) for _ in range(2 * dims - 4)]
    centre, others, result = [hr.zeros(lanes, element, partition=hr.complete()) for _ in range(3)]
    left, lag, gap = element(0), job.slab_words + 1, job.slab_words - job.words
    in_row = in_gap = word = row = slab = i32(0)
    for t in hr.range(job.padded + lag, ii=1):
        newest = hr.zeros(lanes, element, partition=hr.complete())
        if t < job.count:
            newest[:] = source.get()
        below = delayed(plane_lines[0], in_gap, newest, t >= gap) if dims == 3 else newest
        middle = delayed(row_lines[0], in_row, below, t >= job.words)
        above = delayed(row_lines[1], in_row, middle, t >= job.words)
        if t >= lag:
            is_inner = 0 < slab < job.slabs - 1 and (dims == 2 or 0 < row < job.rows - 1)
            for lane in range(lanes):
                before = centre[lane - 1] if lane > 0 else left
                after = centre[lane + 1] if lane < lanes - 1 else middle[0]
                result[lane] = before + after + others[lane] - 2 * dims * centre[lane] if is_inner else 0
            out.put(result)
            if old is not None and t < job.count + lag:
                old.put(centre)
            word = following(word, job.words)
            if word == 0:
                row = following(row, job.rows)
                if dims == 2 or row == 0:
                    slab = following(slab, job.slabs)
        left = centre[-1]
        centre[:], others[:] = middle, below + above
        if dims == 3:
            others += newest + delayed(plane_lines[1], in_gap, above, t >= gap)
        in_row, in_gap = following(in_row, job.words), following(in_gap, gap)


def add_change(changes, old, out, job, is_active):
    for t in hr.range(job.padded, ii=1):
        change = changes.get()
        if t < job.count:
            word = old.get()
            if is_active:
                word += change
            out.put(word)


def time_step(source, out, x_factors, y_factors, job, is_active, design):
    old = hr.stream(design.word, depth=design.waiting_words, storage=design.waiting)
    right_sides, changes = hr.stream(design.word), hr.stream(design.word)
    with hr.dataflow():
        differences(source, right_sides, old, job, design)
        solve_planes(right_sides, changes, x_factors, y_factors, job, design)
        add_change(changes, old, out, job, is_active)


def chained_unit(even, odd, x_factors, y_factors, job, parity, active, design):
    """Only the first `active` stages change the meshes."""
    links = [hr.stream(design.word) for _ in range(design.chain + 1)]
    with hr.dataflow():
        read(even, odd, links[0], job.count, parity)
        for stage in range(design.chain):
            factors = x_factors[stage], y_factors[stage]
            time_step(*links[stage : stage + 2], *factors, job, stage < active, design)
        write(links[-1], even, odd, job.count, parity)


@hr.kernel
def adi_chained(
    even: "Annotated[hr.Ports[design.element[:, design.lanes]], PORT]",
    odd: "Annotated[hr.Ports[design.element[:, design.lanes]], PORT]",
    lam: "design.element",
    job: Job,
    steps: i32,
    *,
    design=SMALL,
):
    """2-D meshes that fit on chip. Each pass over memory does `design.chain` time steps."""
    parity = 0  # carried, so that passes do not overlap, and the simulator times each kind only once
    for number in range((steps + design.chain - 1) // design.chain):
        active = min(steps - number * design.chain, design.chain)
        x, y = [factor_streams(design.chain * design.units, design) for _ in range(2)]
        with hr.dataflow():
            factor(lam, lam, job.columns, job.words * design.lanes, x)
            factor(lam, 1, job.rows, job.rows, y)
            for k in range(design.units):
                factors = x[k :: design.units], y[k :: design.units]
                chained_unit(even[k], odd[k], *factors, job, parity, active, design)
        parity = 1 - parity


def finish_step(changes, old, to_memory, to_stencil, count, is_active):
    for _ in hr.range(count, ii=1):
        change, word = changes.get(), old.get()
        if is_active:
            word += change
        to_memory.put(word)
        to_stencil.put(word)


def trim(source, out, job):
    for t in hr.range(job.padded, ii=1):
        word = source.get()
        if t < job.count:
            out.put(word)


def tiled_unit(u_even, u_odd, d_even, d_odd, factors, job, slabs, parity, is_active, design):
    """`factors` has two streams for each axis, from x outwards."""
    outermost = job.count, job.slabs, job.slab_words, design, design.slabs, design.slab_words
    solve_tiles = solve_planes if design.dims == 3 else solve_rows
    old, new, u = [hr.stream(design.word) for _ in range(3)]
    d = [hr.stream(design.word) for _ in range(6)]
    with hr.dataflow():
        read_flipped(u_even, u_odd, old, slabs, job.slab_words, parity)
        read_flipped(d_even, d_odd, d[0], slabs, job.slab_words, parity)
        sweep_across(d[0], d[1], factors[-1][0], *outermost, False)
        finish_step(d[1], old, new, u, job.count, is_active)
        write(new, u_even, u_odd, job.count, parity)
        differences(u, d[2], None, job, design)
        solve_tiles(d[2], d[3], *factors[:-1], job, design)
        trim(d[3], d[4], job)
        sweep_across(d[4], d[5], factors[-1][1], *outermost, True)
        write(d[5], d_even, d_odd, job.count, parity)


@hr.kernel
def adi_tiled(
    u_even: "Annotated[hr.Ports[design.element[:, design.lanes]], PORT]",
    u_odd: "Annotated[hr.Ports[design.element[:, design.lanes]], PORT]",
    d_even: "Annotated[hr.Ports[design.element[:, design.lanes]], PORT]",
    d_odd: "Annotated[hr.Ports[design.element[:, design.lanes]], PORT]",
    lam: "design.element",
    job: Job,
    steps: i32,
    *,
    design=SMALL,
):
    """Meshes of which only a tile is on chip: some rows in 2-D, or some planes in 3-D.

    A pass ends one time step, with the backward sweep of the outermost axis, and takes the next as far as
    that axis's forward sweep. So each pass reads the slabs in reverse. The matrix reads the
    same from either end, so the mesh may stay flipped. There are `steps + 1` passes.
    """
    slabs, parity = job.count // job.slab_words, 0
    for number in range(steps + 1):
        is_active = number > 0
        axes = [factor_streams(design.units, design) for _ in range(design.dims)]
        with hr.dataflow():
            factor(lam, lam, job.columns, job.words * design.lanes, axes[0])
            if design.dims == 3:
                factor(lam, 1, job.rows, job.rows, axes[1])
            factor(lam, 1, job.slabs, job.slabs, axes[-1])
            for k in range(design.units):
                factors = [axis[k] for axis in axes]
                tiled_unit(
                    u_even[k], u_odd[k], d_even[k], d_odd[k], factors, job, slabs, parity, is_active, design
                )
        parity = 1 - parity
