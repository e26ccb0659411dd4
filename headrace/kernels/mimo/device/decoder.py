"""The sphere decoder: units that each prefetch problems, search many in turns, and store the answers."""

import headrace as hr
from headrace import i32, i64, u8
from headrace.kernels.device import read_all
from headrace.kernels.mimo.design import FACTS, Design
from headrace.kernels.mimo.device.families import store
from headrace.kernels.mimo.device.searching import Facts, search

SMALL = Design()


def collect(found, told, symbols, facts):
    for i in range(len(symbols)):
        symbols[i] = found.get()
        store(facts[i], told.get())


def broadcast(constellation, outs):
    for value in constellation:
        for out in outs:
            out.put(value)


@hr.kernel
def sphere_decoder(
    rows: "hr.Ports[design.complex[:, design.row], design.units]",
    constellation: "design.complex[2 * design.points]",
    symbols: "hr.Ports[u8[:, design.antennas], design.units]",
    facts: "hr.Ports[i64[:, FACTS], design.units]",
    n: i32,
    max_nodes: i64,
    *,
    design=SMALL,
):
    """Each unit decodes the problems in its `rows`, of n + 1 rows each, and stores answers as they come."""
    units = range(design.units)
    ahead = [hr.stream(design.complex[design.row], depth=64) for _ in units]
    points = [hr.stream(design.complex) for _ in units]
    found = [hr.stream(u8[design.antennas], depth=32) for _ in units]
    told = [hr.stream(Facts, depth=32) for _ in units]
    with hr.dataflow():
        broadcast(constellation, points)
        for u in units:
            read_all(rows[u], ahead[u])
            search(ahead[u], points[u], found[u], told[u], len(symbols[u]), n, max_nodes, design)
            collect(found[u], told[u], symbols[u], facts[u])
