"""The Thomas algorithm for the heat equation's matrix, whose rows are (-lam / 2, 1 + lam, -lam / 2).

Every line of an axis has the same matrix, so one task factors it for all the sweeps, which need no
division. Many lines take turns in a sweep, which hides the latency of its recurrence.
"""

import headrace as hr
from headrace import i32
from headrace.kernels.device import following
from headrace.kernels.pde.device.buffers import (
    reorder,
    transposed,
    turned,
    upside_down,
    walk,
    word_buffer,
)


def factor(lam, gain, n, end, pairs):
    """`gain` over each pivot, and the eliminated upper diagonal. Boundaries and padding get zeros."""
    off_diagonal, upper = -lam / 2, type(lam)(0)
    for i in range(end):
        scale = 1 / (1 + lam - off_diagonal * upper) if 0 < i < n - 1 else 0
        upper = off_diagonal * scale
        for pair in pairs:
            for out in pair:
                out.put((gain * scale, upper))


def factor_streams(count, design):
    """For `count` solvers, each with a forward and a backward sweep."""
    return [[hr.stream(tuple[design.element, design.element]) for _ in range(2)] for _ in range(count)]


def receive(factors, end, capacity, element, lanes):
    scales, uppers = word_buffer(capacity, element, lanes), word_buffer(capacity, element, lanes)
    for i in range(end):
        scales[i // lanes, i % lanes], uppers[i // lanes, i % lanes] = factors.get()
    return scales, uppers


def take_turns(visit, count, steps, lines, carried, least_lines):
    """Calls `visit(step, line)` `count` times, which keeps the state of each line in `carried`."""
    line = step = i32(0)
    for _ in hr.range(count, ii=1, distance={"carried": least_lines}):
        visit(step, line)
        line = following(line, lines)
        if line == 0:
            step = following(step, steps)


def sweep_along(source, out, factors, job, lines, design, is_forward):
    """Along x, through the lanes of each word in turn."""
    lanes, words = design.lanes, job.words
    scales, uppers = receive(factors, words * lanes, design.row_words, design.element, lanes)
    carried = hr.empty(design.most_lines, design.element)

    def visit(step, line):
        word, at = source.get(), step if is_forward else words - 1 - step
        value = carried[line] if step > 0 else 0
        for k in range(lanes):
            lane = k if is_forward else lanes - 1 - k
            term = scales[at, lane] * word[lane] if is_forward else word[lane]
            value = term - uppers[at, lane] * value
            word[lane] = value
        carried[line] = value
        out.put(word)

    take_turns(visit, job.padded, words, lines, carried, design.lines_along)


def sweep_across(source, out, factors, count, n, lines, design, longest, most_lines, is_forward):
    """Along any other axis, of length `n`. Each step of it has `lines` words."""
    scales, uppers = receive(factors, n, longest, design.element, 1)
    carried = word_buffer(most_lines, design.element, design.lanes)

    def visit(step, line):
        word, at = source.get(), step if is_forward else n - 1 - step
        for lane in range(design.lanes):
            term = scales[at, 0] * word[lane] if is_forward else word[lane]
            word[lane] = term - uppers[at, 0] * (carried[line, lane] if step > 0 else 0)
        carried[line] = word
        out.put(word)

    take_turns(visit, count, n, lines, carried, design.lines_across)


def solve_lines(source, out, factors, job, lines, order, design):
    """Solves along x, in groups of `lines` rows, which leave in the `order` of a walk."""
    words = job.words
    size, shape = lines * words, (design.element, design.lanes, design.capacity, design.storage)
    links = [hr.stream(design.word) for _ in range(4)]
    with hr.dataflow():
        reorder(source, links[0], job.groups, size, transposed(lines, words), *shape)
        sweep_along(links[0], links[1], factors[0], job, lines, design, True)
        reorder(links[1], links[2], job.groups, size, upside_down(words, lines), *shape)
        sweep_along(links[2], links[3], factors[1], job, lines, design, False)
        reorder(links[3], out, job.groups, size, order, *shape)


def solve_rows(source, out, x_factors, job, design):
    """Solves along x, in groups of `job.planes` rows."""
    solve_lines(source, out, x_factors, job, job.planes, turned(job.words, job.planes), design)


def solve_planes(source, out, x_factors, y_factors, job, design):
    """Solves along x and then y, in groups of `job.planes` planes."""
    planes, rows, words = job.planes, job.rows, job.words
    lines, strips = planes * rows, planes * words
    size, shape = lines * words, (design.element, design.lanes, design.capacity, design.storage)
    x_to_y = walk((words - 1) * lines, 1, (planes, rows), (words, -lines))
    y_to_mesh = walk((rows - 1) * strips, words, (rows, -strips), (words, 1))
    along_y = job.padded, rows, strips, design, design.rows, design.most_strips
    links = [hr.stream(design.word) for _ in range(4)]
    with hr.dataflow():
        solve_lines(source, links[0], x_factors, job, lines, x_to_y, design)
        sweep_across(links[0], links[1], y_factors[0], *along_y, True)
        reorder(links[1], links[2], job.groups, size, upside_down(rows, strips), *shape)
        sweep_across(links[2], links[3], y_factors[1], *along_y, False)
        reorder(links[3], out, job.groups, size, y_to_mesh, *shape)
