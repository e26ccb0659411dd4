"""Overlapped tiles. A pass spoils a halo round each tile, which its neighbours then renew."""

from typing import NamedTuple

import headrace as hr


class Seams(NamedTuple):
    """How tiles meet along one axis, in the indices of a stripe."""

    tiles: int
    step: int  # from one tile's start to the next's
    longer: int  # so many of the first steps are longer by one
    before: int  # the first halo ends here
    after: int  # the last halo starts here,
    end: int  # and ends here


WHOLE = Seams(1, 0, 0, 0, 0, 0)
"""Of an axis that is not cut."""


def tile_number(t, seams, apart):
    """Along one axis, of entry t of the batch. Neighbours along the axis lie `apart` from each other."""
    return hr.u32(t) // max(hr.u32(apart), 1) % max(hr.u32(seams.tiles), 1)


def place_in_whole(index, size, t, seams, apart):
    """For an index of a tile of this size: that of the whole mesh, and its size. There is one stripe."""

    def start(number):
        return number * hr.u32(seams.step) + min(number, hr.u32(seams.longer))

    return index + int(start(tile_number(t, seams, apart))), size + int(start(hr.u32(seams.tiles - 1)))


def renew_halos(stripes, across, down, lanes):
    """Columns first, so that the rows carry the corners."""
    exchange(stripes, across, 1, stripes[0].ndim - 1, 1)
    if stripes[0].ndim == 4:
        exchange(stripes, down, across.tiles, 2, lanes)


def exchange(stripes, seams, apart, axis, lanes):
    links = [hr.stream(u.dtype, depth=512) for u in stripes]
    with hr.dataflow():
        for k, u in enumerate(stripes):
            move_halos(u, links[k], seams, apart, axis, lanes, False)
            move_halos(u, links[k], seams, apart, axis, lanes, True)


def move_halos(u, link, seams, apart, axis, lanes, is_writer):
    """First halos come from the tile before, and then last halos from the tile after."""
    for side in range(2):
        for t in range(len(u)):
            place = int(tile_number(t, seams, apart))
            if place:
                step = seams.step + int(place <= seams.longer)
                count = seams.end - seams.after if side else seams.before
                if is_writer:
                    tile, start = t - side * apart, seams.after if side else 0
                else:
                    tile, start = t if side else t - apart, seams.after - step if side else step
                move(u, tile, start, count, axis, lanes, link, is_writer)


def move(u, tile, start, count, axis, lanes, link, is_writer):
    """Moves `count` indices along an axis."""

    def visit(index):
        if is_writer:
            u[index] = link.get()
        else:
            link.put(u[index])

    for i in range(u.shape[1]):
        if u.ndim == 3:
            for x in range(count):
                visit((tile, i, start + x))
        else:
            for j in range(count if axis == 2 else u.shape[2]):
                for x in hr.range(u.shape[3] if axis == 2 else count, vectorize=lanes):
                    visit((tile, i, start + j, x) if axis == 2 else (tile, i, j, start + x))
