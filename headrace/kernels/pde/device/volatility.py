"""The Hundsdorfer-Verwer scheme, as a predictor and a corrector that run at once on the same tasks.

With the operators times dt, each half takes a mesh W and a base B, and computes

    Y0 = B + weight A W,    (I - theta A1) Y1 = Y0 - theta A1 W,    (I - theta A2) Y2 = Y1 - theta A2 W.

The predictor has W = B = U and a weight of 1. The corrector has W = Y2, B = U + A U / 2 and a weight of 1/2.
A group's meshes lie side by side, a row to each variance, so that enough lines take turns in every sweep.
"""

import math
from typing import Annotated, NamedTuple

import numpy as np

import headrace as hr
from headrace import f64, i32
from headrace.kernels.device import following
from headrace.kernels.pde.designs import IN_FLIGHT, VOLATILITY_LINES, VolatilityDesign
from headrace.kernels.pde.device.buffers import (
    delayed,
    reorder,
    transposed,
    turned,
    upside_down,
    word_buffer,
)
from headrace.kernels.pde.device.ports import PORT, read, write
from headrace.kernels.pde.device.sweeps import take_turns

THETA = 0.5 + math.sqrt(3) / 6
SMALL = VolatilityDesign()
TERMS = 14  # of a column


class Layout(NamedTuple):
    prices: i32  # the points along S
    variances: i32
    options: i32  # of a group
    groups: i32


class Operators(NamedTuple):
    """At one point, times dt. Each vector weighs the point before, the point itself and the point after."""

    along_s: f64[3]
    along_v: f64[3]
    slope_s: f64[3]  # the mixed term is the product of the two slopes
    slope_v: f64[3]


def on_chip(table, capacity):
    copy = word_buffer(capacity, f64, table.shape[1])
    for i in range(len(table)):
        for k in range(table.shape[1]):
            copy[i, k] = table[i, k]
    return copy


def read_columns(models, leverage, s_grid, out, layout, when, design):
    """What varies along a group's rows: the model's seven numbers, the leverage at `when` and the weights."""
    grid = on_chip(s_grid, design.width)
    terms = hr.zeros(TERMS, f64, partition=hr.complete())
    for option in range(len(models)):
        for k in range(7):
            terms[k] = models[option, k]
        for i in hr.range(layout.prices, ii=1):
            terms[7], terms[8:] = leverage[min(option, len(leverage) - 1), when, i], grid[i]
            out.put(terms)


def operators(columns, v_grid, out, layout, design):
    kept, grid = word_buffer(design.width, f64, TERMS), on_chip(v_grid, design.variances)
    width = layout.options * layout.prices
    terms = hr.zeros(TERMS, f64, partition=hr.complete())
    column = j = i32(0)
    for _ in hr.range(layout.groups * layout.variances * width, ii=1):
        if j == 0:
            terms[:] = columns.get()
            kept[column] = terms
        else:
            terms[:] = kept[column]
        kappa, eta, xi, rho, rate, dt, damping, leverage = [terms[k] for k in range(8)]
        v, slope_s, slope_v, gap_squared = grid[j, 0], terms[8:11], grid[j, 1:4], grid[j, 7]
        spread, discount = dt * v / 2, dt * rate / 2
        along_s = spread * leverage * leverage * terms[11:14] + dt * rate * slope_s
        diffusion = max(spread * xi * xi, damping * gap_squared)
        along_v = diffusion * grid[j, 4:7] + dt * kappa * (eta - v) * slope_v
        along_s[1] -= discount
        along_v[1] -= discount
        is_inner = terms[12] != 0 and grid[j, 5] != 0  # an edge has no second derivative
        mixing = dt * v * rho * xi * leverage if is_inner else 0.0
        out.put(Operators(along_s, along_v, mixing * slope_s, slope_v))
        column = following(column, width)
        if column == 0:
            j = following(j, layout.variances)


def implicit_row(weights, right_side):
    return np.array([-THETA * weights[0], 1 - THETA * weights[1], -THETA * weights[2], right_side])


def explicit(source, bases, terms, s_rows, v_rows, next_bases, count, width, design):
    """The nine-point stencil. The predictor has no `bases`, and the corrector no `next_bases`."""
    lines = [word_buffer(design.width, f64, 1) for _ in range(2)]
    window, newest = hr.zeros((3, 3), f64, partition=hr.complete()), hr.zeros(1, f64, partition=hr.complete())
    at = i32(0)
    for t in hr.range(count + width + 1, ii=1):
        if t < count:
            newest[:] = source.get()
        middle = delayed(lines[0], at, newest, t >= width)
        oldest = delayed(lines[1], at, middle, t >= width)
        for row, value in enumerate((oldest, middle, newest)):
            window[row, 0], window[row, 1], window[row, 2] = window[row, 1], window[row, 2], value[0]
        at = following(at, width)
        if t > width:
            a = terms.get()
            by_s, by_v = (a.along_s * window[1]).sum(), (a.along_v * window[:, 1]).sum()
            slopes = np.array([(a.slope_s * window[row]).sum() for row in range(3)])
            change = (a.slope_v * slopes).sum() + by_s + by_v
            if bases is None:
                start = window[1, 1] + change
                next_bases.put(window[1, 1] + change / 2)
            else:
                start = bases.get() + change / 2
            s_rows.put(implicit_row(a.along_s, start - THETA * by_s))
            v_rows.put(implicit_row(a.along_v, -THETA * by_v))


def eliminate(rows, extra, out, count, n, lines, most_lines):
    """Thomas's forward sweep of `lines` systems that take turns. `extra` adds to the right sides."""
    carried = word_buffer(most_lines, f64, 2)

    def visit(step, line):
        a, b, c, d = rows.get()
        if extra is not None:
            d += extra.get()[0]
        upper, value = (carried[line, 0], carried[line, 1]) if step > 0 else (0.0, 0.0)
        scale = 1 / (b - a * upper)
        row = np.array([c * scale, (d - a * value) * scale])
        carried[line] = row
        out.put(row)

    take_turns(visit, count, n, lines, carried, VOLATILITY_LINES)


def substitute(rows, out, count, n, lines, most_lines):
    carried = word_buffer(most_lines, f64, 1)

    def visit(step, line):
        upper, value = rows.get()
        carried[line] = solution = np.array([value - upper * (carried[line, 0] if step > 0 else 0.0)])
        out.put(solution)

    take_turns(visit, count, n, lines, carried, VOLATILITY_LINES)


def half_step(source, bases, next_bases, out, models, leverage, s_grid, v_grid, layout, when, design):
    prices, variances, options, groups = layout
    width, lines = options * prices, options * variances
    size, buffer = width * variances, (design.capacity, design.storage)
    count = groups * size
    columns, terms = hr.stream(f64[TERMS], depth=design.width), hr.stream(Operators)
    v_rows = hr.stream(f64[4], depth=3 * design.capacity + IN_FLIGHT, storage=design.storage)
    s, v = [hr.stream(f64[n]) for n in (4, 4, 2, 2, 1, 1)], [hr.stream(f64[n]) for n in (2, 2, 1)]
    with hr.dataflow():
        read_columns(models, leverage, s_grid, columns, layout, when, design)
        operators(columns, v_grid, terms, layout, design)
        explicit(source, bases, terms, s[0], v_rows, next_bases, count, width, design)
        reorder(s[0], s[1], groups, size, transposed(lines, prices), f64, 4, *buffer)
        eliminate(s[1], None, s[2], count, prices, lines, design.lines)
        reorder(s[2], s[3], groups, size, upside_down(prices, lines), f64, 2, *buffer)
        substitute(s[3], s[4], count, prices, lines, design.lines)
        reorder(s[4], s[5], groups, size, turned(prices, lines), f64, 1, *buffer)
        eliminate(v_rows, s[5], v[0], count, variances, width, design.width)
        reorder(v[0], v[1], groups, size, upside_down(variances, width), f64, 2, *buffer)
        substitute(v[1], v[2], count, variances, width, design.width)
        reorder(v[2], out, groups, size, upside_down(variances, width), f64, 1, *buffer)


def unit(even, odd, parity, models, leverage, s_grid, v_grid, layout, when, design):
    count = layout.groups * layout.options * layout.variances * layout.prices
    old, predicted, new = [hr.stream(f64[1]) for _ in range(3)]
    bases = hr.stream(f64, depth=5 * design.capacity + design.width + 2 * IN_FLIGHT, storage=design.storage)
    model = models, leverage, s_grid, v_grid, layout, when, design
    with hr.dataflow():
        read(even, odd, old, count, parity)
        half_step(old, None, bases, predicted, *model)
        half_step(predicted, bases, None, new, *model)
        write(new, even, odd, count, parity)


@hr.kernel
def hundsdorfer_verwer(
    even: Annotated[hr.Ports[f64[:, 1]], PORT],
    odd: Annotated[hr.Ports[f64[:, 1]], PORT],
    models: hr.Ports[f64[:, 7]],
    leverage: hr.Ports[f64[:, :, :]],
    s_grid: f64[:, 6],
    v_grid: f64[:, 8],
    layout: Layout,
    steps: i32,
    *,
    design=SMALL,
):
    """A pass over memory for each time step, from `even` to `odd` and back. A unit does a point a cycle."""
    parity = 0  # carried, so that passes do not overlap, and the simulator times each kind only once
    for step in range(steps):
        when = min(step, leverage[0].shape[1] - 1)
        with hr.dataflow():
            for k in range(design.units):
                unit(even[k], odd[k], parity, models[k], leverage[k], s_grid, v_grid, layout, when, design)
        parity = 1 - parity
