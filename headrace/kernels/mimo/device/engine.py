"""The matrix engine, which scores all the children of a node at once.

Distances travel as keys: the bits of a float that is not negative, read as an integer. Keys sort as the
distances do, and a comparison takes under a cycle.
"""

import headrace as hr
from headrace.kernels.device import tree_sum


def least(keys):
    """The smallest key, and the first place that holds it, by a tournament."""
    level = [(key, hr.u8(at)) for at, key in enumerate(keys)]
    for _ in range((len(keys) - 1).bit_length()):
        winners = [
            level[k] if level[k][0] < level[k - 1][0] else level[k - 1] for k in range(1, len(level), 2)
        ]
        level = winners + level[2 * len(winners) :]
    return level[0]


def key_of(distance, design):
    return max(hr.bitcast(distance, design.key), design.key(0))


def score_children(row, path, distance, weight, points, costs, design):
    """The keys of the children of the node at `path`, which has come `distance` so far.

    `row` holds z[k], then R[k, 1:] with zeros up to the diagonal, then R[k, k] and the level's floor as one
    complex number. A child also pays `weight` times the real part of its point's cost. A cost with an
    imaginary part marks a lane that has no point.
    """
    fixed = [row[j] * -points[path[j]] for j in range(1, design.antennas)]
    centre = tree_sum([row[0], *fixed])
    diagonal, floor = row[design.antennas].real, row[design.antennas].imag
    keys = []
    for m in range(design.points):
        across, up = centre.real - diagonal * points[m].real, centre.imag - diagonal * points[m].imag
        known = (distance - floor) + weight * costs[m].real
        key = key_of((across * across + up * up) + known, design)
        keys.append(key if costs[m].imag == 0 else design.far)
    return keys
