"""The forward pass of reverse time migration: six fields, 25 points, classical Runge-Kutta."""

import headrace as hr
from headrace.kernels.stencil.device.tiles import Seams, place_in_whole, renew_halos

HALO = 4
LAYER = 14  # points of the absorbing layer
WEIGHTS = (4 / 5, -1 / 5, 4 / 105, -1 / 280)
STAGES = 4  # of a step. Each is a stage of the chain, so they share one function


@hr.kernel
def rtm(y: hr.Ports, rho, mu, dt, per_spacing, steps: int, across: Seams, down: Seams, *, element, design):
    """`y` is px, py, pz, vx, vy and vz. Each array is a batch of meshes with a halo of zeros, or of tiles."""
    shape = rho.shape
    trial, total = [[hr.scratch(shape, element) for _ in range(6)] for _ in range(2)]
    work = hr.scratch((4, *shape), element)  # a chain keeps it on chip
    for array in (*y, rho, mu, *trial, *total):  # type: ignore[misc]
        assert array.shape == shape and array.shape[2] <= design.rows and array.shape[3] <= design.columns
        assert array.shape[0] < 1 << 24 and array.shape[1] < 1 << 24  # narrows the counters
    assert work.shape[1:] == shape
    pressure = work[0]
    following = [*trial[:3], work[1], work[2], work[3]]  # neighbours still need the old velocities

    def prepare(stage, at):
        state = [either(stage == 0, y[f][at], trial[f][at]) for f in range(6)]
        for f, value in enumerate(state):
            trial[f][at] = value
        pressure[at] = state[0] + state[1] + state[2]

    def advance(stage, at):
        share = element(1 / 6) if stage == 0 or stage == 3 else element(1 / 3)
        depths = depths_at(at, shape, across, down, design.is_tiled)
        for f, slope in enumerate(rates(trial, pressure, rho[at], mu[at], per_spacing, at, depths)):
            change, old = dt * slope, y[f][at]
            so_far = either(stage == 0, old, total[f][at]) + share * change
            total[f][at] = so_far
            following[f][at] = old + (change if stage == 2 else change / 2)
            y[f][at] = so_far if stage == 3 else old

    def copy_back(_stage, at):
        for f in (3, 4, 5):
            trial[f][at] = following[f][at]

    def run(count):
        for t in hr.range(STAGES * count, chain=STAGES * design.chain, dies=design.dies):
            sweep(prepare, t, shape, 0, design.lanes)
            sweep(advance, t, shape, HALO, design.lanes)
            sweep(copy_back, t, shape, HALO, design.lanes)

    if design.is_tiled:
        for done in hr.range(0, steps, design.chain, pipeline=False):
            if done:
                renew_halos(y, across, down, design.lanes)
            run(min(design.chain, steps - done))
    else:
        run(steps)


def either(condition, chosen, other):
    """Both are read, so the point needs no index checks of its own."""
    return chosen if condition else other


def sweep(visit, t, shape, margin, lanes):
    for b in range(shape[0]):
        for z in range(margin, shape[1] - margin):
            for y in range(margin, shape[2] - margin):
                for x in hr.range(margin, shape[3] - margin, vectorize=lanes):
                    visit(t & (STAGES - 1), (b, z, y, x))


def rates(state, pressure, rho, mu, per_spacing, at, depths):
    """The six fields' derivatives in time."""
    of_p, of_v = [], []
    for f, axis in enumerate((3, 2, 1)):
        sigma = mu / rho * depths[f] / 10
        p, v = state[f], state[3 + f]
        of_p.append(difference(v, at, axis) * per_spacing / rho - sigma * p[at])
        of_v.append(mu * (difference(pressure, at, axis) * per_spacing) - sigma * v[at])
    return of_p + of_v


def depths_at(at, shape, across, down, is_tiled):
    """Along x, y and z. The absorbing layer lines the whole mesh, and not each tile."""
    places = [(at[axis], shape[axis]) for axis in (3, 2, 1)]
    if is_tiled:
        places = [
            place_in_whole(*places[0], at[0], across, 1),
            place_in_whole(*places[1], at[0], down, across.tiles),
            places[2],
        ]
    return [depth(i - HALO, n - 2 * HALO) for i, n in places]


def depth(i, n):
    """How far into the absorbing layer a point lies."""
    return (i - (n - LAYER) if i >= n - LAYER else max(LAYER - i, 0)) & 15  # the mask only shows its width


def difference(u, at, axis):
    def beside(by):
        return u[tuple([index + by * int(d == axis) for d, index in enumerate(at)])]

    a, b, c, d = [weight * (beside(j + 1) - beside(-j - 1)) for j, weight in enumerate(WEIGHTS)]
    return a + b + c + d
