"""A triangular solve that multiplies a word of many entries in every cycle, on a schedule from the host.

    headers, divisors --> pace --steps--.
    addresses[c], values[c] --> read_all --> substitute <--> x

x lies on chip in `banks` banks, of which there are `copies` copies, and each lane reads one bank of one copy.
A word holds entries of one row. The host leaves `latency` cycles between a row's last word and any word that
needs its unknown, and `spacing` between the words of a row. So no hardware looks for hazards.
"""

from typing import Annotated, NamedTuple

import headrace as hr
from headrace import f32, i16, i32
from headrace.kernels.device import read_all, tree_sum

PORT = hr.axi(burst=64)
BLANK = -1
"""The address of a lane that has no entry."""


class Header(NamedTuple):
    row: i32
    idle: i32  # cycles before its word
    is_due: hr.bool  # whether there are none
    is_last: hr.bool  # of its row


class Step(NamedTuple):
    """What happens in one cycle."""

    row: i32
    has_word: hr.bool
    is_last: hr.bool


def read_headers(array, headers):
    """In memory, a header is its row, and twice its idle cycles, plus 1 for the row's last word."""
    for w in hr.range(len(array), ii=1):
        row, code = array[w, 0], array[w, 1]
        headers.put(Header(row, code >> 1, code < 2, code & 1 == 1))


def pace(headers, steps, length):
    header, waited, is_new = Header(i32(0), i32(0), True, True), i32(0), True
    for _ in hr.range(length, ii=1):
        has_word = waited == header.idle
        if is_new:
            header = headers.get()
            has_word = header.is_due  # a compare after the get would not fit in the cycle
        steps.put(Step(header.row, has_word, header.is_last))
        waited, is_new = i32(0) if has_word else waited + 1, has_word


def product(address, value, known, bank):
    return value * known[address, bank] if address != BLANK else 0


def substitute(x, diagonal, steps, divisors, addresses, values, length, capacity, storage, latency, spacing):
    banks, copies = x.shape[1], len(values)
    rest = hr.empty((capacity // banks, banks), x.dtype, partition=hr.complete(1), storage=storage)
    known = hr.empty((copies, *rest.shape), x.dtype, (hr.complete(0), hr.complete(2)), storage)
    for w in hr.range(len(x), ii=1):  # which solves the first level, a word at a time
        b = x[w].copy()
        rest[w], quotient = b, b / diagonal[w]
        for copy in known:
            copy[w] = quotient
    for _ in hr.range(length, ii=1, distance={"known": latency, "rest": spacing}):
        row, has_word, is_last = steps.get()
        if has_word:
            words = [(addresses[c].get(), values[c].get(), known[c]) for c in range(copies)]
            terms = [
                product(at[bank], value[bank], copy, bank)
                for at, value, copy in words
                for bank in range(banks)
            ]
            remainder = rest[row // banks, row % banks] - tree_sum(terms)
            rest[row // banks, row % banks] = remainder
            unknown = remainder / divisors.get()
            if is_last:
                for copy in known:
                    copy[row // banks, row % banks] = unknown
    for w in hr.range(len(x), ii=1):
        x[w] = known[0, w]


@hr.kernel
def sptrsv_lanes(
    headers: Annotated[i32[:, 2], PORT],
    divisors: "Annotated[element[:], PORT]",
    addresses: "Annotated[hr.Ports[address[:, banks]], PORT]",
    values: "Annotated[hr.Ports[element[:, banks]], PORT]",
    diagonal: "Annotated[element[:, banks], PORT]",
    length: int,
    x: "Annotated[element[:, banks], PORT]",
    *,
    element=f32,
    address=i16,
    banks=16,
    capacity=32768,
    storage=None,
    latency=64,
    spacing=12,
    prefetch=256,
):
    """Solves in place, in a schedule of `length` cycles. The readers run up to `prefetch` words ahead."""
    assert len(x) * banks <= capacity
    header_words, steps = hr.stream(Header, depth=prefetch), hr.stream(Step, depth=8)
    divisor_words = hr.stream(element, depth=prefetch)
    address_words = [hr.stream(address[banks], depth=prefetch) for _ in addresses]
    value_words = [hr.stream(element[banks], depth=prefetch) for _ in values]
    with hr.dataflow():
        read_headers(headers, header_words)
        read_all(divisors, divisor_words)
        for c in range(len(values)):
            read_all(addresses[c], address_words[c])
            read_all(values[c], value_words[c])
        pace(header_words, steps, length)
        links = steps, divisor_words, address_words, value_words
        substitute(x, diagonal, *links, length, capacity, storage, latency, spacing)


@hr.kernel(optimize=False)
def recurrences(rows: i32[64], values: "element[64]", *, element=f32, lanes=16):
    """The two chains of `substitute`, with no promise. Their IIs are the distances that it needs."""
    known = hr.zeros(4096, element)
    for i in range(64):
        total = values[i] * known[rows[i]]
        for _ in hr.range((lanes - 1).bit_length(), unroll=True):
            total += values[i]
        known[rows[i] + 1] = (values[i] - total) / values[i]
    for i in range(64):
        known[rows[i] + 1] = known[rows[i]] - values[i]
    return known[0]
