"""The matrix engine, which scores all the children of a node at once.

Distances travel as keys: the bits of a float that is not negative, read as an integer. Keys sort as the
distances do, and a comparison takes under a cycle.
"""

import headrace as hr


def tree(join, items):
    """Joins `items` in pairs, so that the depth is logarithmic."""
    for _ in hr.range((len(items) - 1).bit_length(), unroll=True):
        pairs = [join(items[i], items[i + 1]) for i in range(0, len(items) - 1, 2)]
        items = pairs + items[2 * len(pairs) :]
    return items[0]


def least(keys):
    """The smallest key, and the first place that holds it."""
    return tree(lambda a, b: b if b[0] < a[0] else a, [(key, hr.u8(at)) for at, key in enumerate(keys)])


def key_of(distance, design):
    return max(hr.bitcast(distance, design.key), design.key(0))


def score_children(row, path, distance, weight, points, costs, design):
    """The keys of the children of the node at `path`, which has come `distance` so far.

    `row` holds z[k], then R[k, 1:] with zeros up to the diagonal, then R[k, k] and the level's floor as one
    complex number. A child also pays `weight` times the real part of its point's cost. A cost with an
    imaginary part marks a lane that has no point.
    """
    fixed = [row[j] * -points[path[j]] for j in range(1, design.antennas)]
    centre = tree(lambda a, b: a + b, [row[0], *fixed])
    diagonal, floor = row[design.antennas].real, row[design.antennas].imag
    keys = []
    for m in range(design.points):
        across, up = centre.real - diagonal * points[m].real, centre.imag - diagonal * points[m].imag
        known = (distance - floor) + weight * costs[m].real
        key = key_of((across * across + up * up) + known, design)
        keys.append(key if costs[m].imag == 0 else design.far)
    return keys
