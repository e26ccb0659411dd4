"""A pass reads one of two arrays and writes the other, so reads and writes never share a bank."""

import headrace as hr

PORT = hr.axi(burst=64, outstanding=8)


def read(even, odd, out, count, number):
    if number % 2 == 0:
        for at in hr.range(count, ii=1):
            out.put(even[at])
    else:
        for at in hr.range(count, ii=1):
            out.put(odd[at])


def write(source, even, odd, count, number):
    if number % 2 == 0:
        for at in hr.range(count, ii=1):
            odd[at] = source.get()
    else:
        for at in hr.range(count, ii=1):
            even[at] = source.get()


def read_slabs(array, out, slabs, words):
    for slab in range(slabs):
        for at in hr.range(words, ii=1):
            out.put(array[(slabs - 1 - slab) * words + at])


def read_flipped(even, odd, out, slabs, words, number):
    """The last slab first. Short bursts cost a reader little, and would cost a writer a third of its time."""
    if number % 2 == 0:
        read_slabs(even, out, slabs, words)
    else:
        read_slabs(odd, out, slabs, words)
