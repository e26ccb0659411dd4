"""Prints the tables of docs/cluster.md. Every figure but the planning time is modelled."""

import numpy as np

import headrace as hr
from benchmarks.tables import header, print_tables, row, timed, verdict
from headrace import cluster
from headrace.cluster import Fpga, Node, Processor

# Zhuo, Wang and Prasanna's six nodes: hybrid, processor alone, or FPGA alone.
SETTINGS = {1: "HHHHHH", 2: "HPFFFF", 3: "HHPPFF"}
TARGETS = {"matmul": (0.90, "85%, 70%"), "lu": (0.85, "80%, 60%")}  # ours, and the paper's two figures
FIGURES = "Block", "Time", "GFLOP/s", "Capacity used", "Communication hidden"


def nodes_of(kinds, processor, fpga, link):
    parts = {"H": (processor, fpga), "P": (processor, None), "F": (None, fpga)}
    return [Node(*parts[kind], link_gb_per_s=link) for kind in kinds]


def papers(kinds):
    """The paper gives no rates, so these are assumed."""
    return nodes_of(kinds, Processor(4), Fpga(2), 2)


def todays(kinds):
    return nodes_of(kinds, Processor(100), Fpga(device="u280", clock_mhz=250, memory="board"), 12.5)


def plan(operation, n, nodes):
    a = hr.like((n, n), np.float64)
    return (
        cluster.matmul(a, a, nodes, estimate=True)
        if operation == "matmul"
        else cluster.lu(a, nodes, estimate=True)
    )


def figures(run):
    rates = f"{run.gflops:,.1f} of {run.capacity_gflops:,.1f}"
    return (
        run.block,
        f"{run.seconds:,.1f} s",
        rates,
        f"{run.capacity_used:.1%}",
        f"{run.communication_hidden:.1%}",
    )


def paper():
    header("Operation", "Setting", *FIGURES, "Target", "Paper, measured")
    for operation, (target, published) in TARGETS.items():
        for number, kinds in SETTINGS.items():
            run = plan(operation, 12_000, papers(kinds))
            goal = f"{target:.0%}, {verdict(run.capacity_used, target)}"
            row(operation, f"{number}: {kinds}", *figures(run), goal, published)


def today():
    header("Operation", "Setting", *FIGURES)
    for operation in TARGETS:
        for number, kinds in SETTINGS.items():
            row(operation, f"{number}: {kinds}", *figures(plan(operation, 65_536, todays(kinds))))


def thousand():
    header("Operation", "n", *FIGURES, "Time to plan")
    plan("matmul", 65_536, todays("H"))  # compiles the design
    for operation in TARGETS:
        for n in (65_536, 1 << 20):
            cells, seconds = timed(lambda *job: figures(plan(*job)), operation, n, todays("H" * 1000))
            row(operation, f"{n:,}", *cells, f"{seconds:.1f} s")


if __name__ == "__main__":
    print_tables(paper, today, thousand)
