"""Published readings of board power, with the resources and the traffic behind each.

- F. Favaro, E. Dufrechou, P. Ezzatti and J. P. Oliver measured GEMM and SpMV on an Alveo U50 and a
  DE10-Nano ("Energy-efficient algebra kernels in FPGA for high performance computing", tables 1 to 4),
  and SpTRSV on the DE10-Nano
  ("Exploring FPGA optimizations to compute sparse numerical linear algebra kernels", ARC 2020, table 7).
- HiSparse (FPGA 2022) gives its resources and its power on an Alveo U280.

The watts and the times are theirs. Traffic is derived from the sizes, for 4-byte values and indices.
"""

from typing import NamedTuple

from headrace.hardware.area import Resources


class Reading(NamedTuple):
    design: str
    case: str
    resources: Resources
    clock_mhz: float
    bytes_per_second: float
    watts: float


# The U50 designs' resources are not published. These are the modelled ones of the library's rebuilds:
# spmv(design="streaming"), and gemm with 32 elements of 16 lanes and tiles of 512, which has the same peak.
U50_SPMV = Resources(dsp=28, bram18=20, uram=64, lut=29_662, ff=31_084)
U50_GEMM = Resources(dsp=2096, bram18=1098, uram=64, lut=358_726, ff=558_425)
# Its flip-flops and block RAMs were not at hand, so a flip-flop a LUT is assumed, and no block RAM.
HISPARSE = Resources(dsp=688, uram=512, lut=544_000, ff=544_000)

# Rows and nonzeros; ms and W on the U50; ms and W on the DE10-Nano, its % of ALMs, FFs, RAMs, DSPs, and MHz.
SPMV = {
    "bcsstm37": (25503, 14765, 0.159, 19.9, 1.36, 5.7, (45.6, 26.5, 53.6, 5.3), 111),
    "bcsstm35": (30237, 18211, 0.226, 20.0, 1.43, 5.7, (45.6, 26.5, 53.6, 5.3), 111),
    "qpband": (20000, 30000, 0.157, 19.8, 1.33, 5.8, (45.6, 26.5, 53.6, 5.3), 111),
    "chipcool0": (20082, 281150, 0.5, 20.5, 3.0, 6.2, (45.5, 26.6, 53.6, 5.3), 111),
    "gyro_k": (17361, 519260, 0.756, 20.5, 4.15, 6.0, (33.2, 19.0, 34.0, 4.4), 120),
    "Goodwin_040": (17922, 561677, 0.802, 20.4, 4.39, 6.0, (33.2, 19.0, 34.0, 4.4), 120),
    "TSOPF_RS_b162": (20374, 812749, 1.09, 20.5, 5.62, 6.3, (45.6, 26.5, 53.6, 5.3), 111),
    "thread": (29736, 2249892, 2.73, 20.6, 16.0, 6.4, (45.9, 27.1, 42.1, 8.0), 115),
    "TSOPF_RS_b300": (28338, 2943887, 3.46, 20.5, 15.6, 6.1, (33.8, 19.4, 34.3, 4.4), 120),
    "nd6k": (18000, 3457658, 3.96, 20.6, 24.3, 6.8, (78.8, 44.5, 72.5, 15.1), 107),
    "TSOPF_RS_b2052": (25626, 6761100, 7.58, 20.7, 34.8, 6.7, (78.6, 44.4, 71.5, 15.1), 95),
    "TSOPF_RS_b2383": (38120, 16171169, 17.9, 21.3, 93.0, 6.4, (45.8, 27.0, 42.1, 8.0), 112),
}
# For a 2n x n matrix times an n x n one: n, with ms and W.
U50_GEMMS = {512: (3.21, 39.5), 1024: (20.9, 39.5), 2048: (152, 39.5), 4096: (1170, 39.5)}
DE10_GEMMS = {
    32: (0.0744, 5.35),
    64: (0.206, 5.8),
    128: (1.24, 6.9),
    256: (9.18, 7.05),
    512: (72.4, 7.2),
    1024: (579, 7.45),
    2048: (9090, 6.75),
    4096: (114_000, 6.05),
}
# On the DE10-Nano: ms and W.
SPTRSV = {
    "chipcool0": (8.0, 5.65),
    "TSOPF_RS_b162": (11.3, 6.6),
    "TSOPF_RS_b300": (18.1, 6.55),
    "gyro_k": (19.9, 5.45),
    "Goodwin_040": (11.5, 5.25),
    "TSOPF_RS_b2052": (30.6, 6.8),
    "thread": (25.1, 6.15),
    "nd6k": (42.2, 6.0),
    "bcsstm35": (1.1, 5.5),
}


def de10(alms: float, ffs: float, rams: float, dsps: float) -> Resources:
    """From percentages of its Cyclone V. An ALM stands for a LUT, and two M10Ks for a BRAM18."""
    return Resources(round(dsps * 1.12), round(rams * 5.53 / 2), 0, round(alms * 419.1), round(ffs * 1676.4))


def sparse_bytes(name: str, copies_of_x: int) -> int:
    rows, nonzeros = SPMV[name][:2]
    return 8 * nonzeros + 4 * rows * (2 + copies_of_x)


def gemm_bytes(n: int, tile: int) -> float:
    return 4 * 2 * n * n * (1 + 2 * n / tile)


def cards() -> list[Reading]:
    spmv = [
        Reading("U50 SpMV", name, U50_SPMV, 200, sparse_bytes(name, 4) / row[2] * 1e3, row[3])
        for name, row in SPMV.items()
    ]
    gemm = [
        Reading("U50 GEMM", f"n = {n}", U50_GEMM, 239, gemm_bytes(n, 512) / ms * 1e3, watts)
        for n, (ms, watts) in U50_GEMMS.items()
    ]
    # 16.7 GOP/s, at two operations and eight bytes a nonzero.
    return [*spmv, *gemm, Reading("U280 HiSparse", "mean", HISPARSE, 237, 16.7e9 * 4, 45.0)]


def embedded() -> list[Reading]:
    """Each build of the SpMV is a design."""
    return [
        Reading(f"DE10 SpMV {row[6][0]} %", name, de10(*row[6]), row[7], moved / row[4] * 1e3, row[5])
        for name, row in SPMV.items()
        for moved in [sparse_bytes(name, 1)]
    ]


def embedded_unfitted() -> list[Reading]:
    """Their resources and clocks are not published, so the commonest SpMV build stands in."""
    build = de10(*SPMV["qpband"][6]), SPMV["qpband"][7]
    gemm = [
        Reading("DE10 GEMM", f"n = {n}", *build, gemm_bytes(n, 8) / ms * 1e3, watts)
        for n, (ms, watts) in DE10_GEMMS.items()
    ]
    return gemm + [
        Reading("DE10 SpTRSV", name, *build, sparse_bytes(name, 1) / ms * 1e3, watts)
        for name, (ms, watts) in SPTRSV.items()
    ]
