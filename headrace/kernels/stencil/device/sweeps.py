"""Time steps of any point function, in two or three dimensions."""

from typing import Annotated

import headrace as hr
from headrace.kernels.stencil.device.tiles import Seams, renew_halos


def striped(element, dims, design):
    """A write burst costs two idle cycles, so each is as long as AXI allows."""
    burst = max(min(256, 4096 * design.banks // (design.lanes * element.dtype.itemsize)), 32)
    meshes = element[:, :, :] if dims == 2 else element[:, :, :, :]
    return Annotated[hr.Ports[meshes], hr.axi(burst=burst, outstanding=4)]


@hr.kernel
def stencil(
    u: "striped(element, dims, design)",
    weights,
    columns: hr.i32,
    steps: int,
    across: Seams,
    down: Seams,
    *,
    element,
    dims,
    rule,
    design,
):
    """Updates the stripes `u` of meshes, or tiles, of `columns` columns. Borders keep their values."""
    shape, radius = u[0].shape, rule.radius
    for stripe in u:
        assert stripe.shape == shape and stripe.shape[-1] <= design.columns // design.banks
        assert stripe.ndim == 3 or stripe.shape[2] <= design.rows
        assert stripe.shape[0] < 1 << 24 and stripe.shape[1] < 1 << 24  # narrows the counters
    assert 0 <= columns <= design.columns
    width = int(columns)
    work = hr.scratch((design.banks * (2 if rule.shared else 1), *shape), u[0].dtype)  # stays on chip
    new = [work[k] for k in range(design.banks)]
    shared = [work[design.banks + k] for k in range(design.banks if rule.shared else 0)]

    def share(k, index):
        shared[k][index] = rule.shared(window(u, k, index, radius))

    def update(k, index):
        others = [window(shared, k, index, radius)] if rule.shared else [weights] * rule.is_weighted
        new[k][index] = rule.point(window(u, k, index, radius), *others)

    def copy_back(k, index):
        u[k][index] = new[k][index]

    def advance(count):
        for _ in hr.range(count, chain=design.chain, dies=design.dies):
            if rule.shared:
                sweep(share, u, width, radius, 0, design.lanes)
            sweep(update, u, width, radius, radius, design.lanes)
            sweep(copy_back, u, width, radius, radius, design.lanes)

    if design.is_tiled:
        for done in hr.range(0, steps, design.chain, pipeline=False):
            if done:
                renew_halos(u, across, down, design.lanes // design.banks)
            advance(min(design.chain, steps - done))
    else:
        advance(steps)


def sweep(visit, stripes, columns, before, after, lanes):
    """Visits the points of each stripe, but for margins at the start and the end of each axis."""
    n, shape = len(stripes), stripes[0].shape
    for k, _stripe in enumerate(stripes):
        first, stop = (before - k + n - 1) // n, (columns - after - k + n - 1) // n
        for b in range(shape[0]):
            for i in range(before, shape[1] - after):
                if len(shape) == 3:
                    for x in hr.range(first, stop, vectorize=lanes // n):
                        visit(k, (b, i, x))
                else:
                    for j in range(before, shape[2] - after):
                        for x in hr.range(first, stop, vectorize=lanes // n):
                            visit(k, (b, i, j, x))


def window(stripes, k, index, radius):
    """The function that reads the mesh at an offset from a point of stripe k."""

    def at(*offset):
        assert len(offset) == len(index) - 1, "at() takes one offset for each of the mesh's dimensions"
        assert max([abs(by) for by in offset]) <= radius, "an offset is larger than the radius"
        carry, stripe = divmod(k + offset[-1], len(stripes))
        rows = [index[1 + d] + by for d, by in enumerate(offset[:-1])]
        return stripes[stripe][(index[0], *rows, index[-1] + carry)]

    return at
