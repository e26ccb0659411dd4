"""Multiplies and factors on six unlike nodes, then plans a large LU and draws its timeline.

Run it with `python`, or with `mpiexec -n 6 python`, which needs the extra `mpi`.
"""

import importlib.util

import numpy as np
import scipy.linalg

import headrace as hr
from headrace import cluster
from headrace.cluster import Fpga, Node, Processor

processor, fpga = Processor(gflops=4), Fpga(gflops=2)
nodes = 2 * [Node(*parts, link_gb_per_s=2) for parts in [(processor, fpga), (processor, None), (None, fpga)]]

is_root = cluster.rank() == 0
a = np.random.default_rng(0).standard_normal((100, 100)) if is_root else None
product, factoring = cluster.matmul(a, a, nodes, block=8), cluster.lu(a, nodes, block=8)

if is_root:
    assert np.allclose(product.value, a @ a)
    assert np.allclose(a @ scipy.linalg.lu_solve(factoring.value, np.ones(100)), 1)

    # Wide blocks cost some speed, and make the steps easy to see.
    plan = cluster.lu(hr.like((6000, 6000), np.float64), nodes, block=200, estimate=True)
    print(plan, plan.timeline, sep="\n\n")
    if importlib.util.find_spec("matplotlib"):
        from matplotlib.figure import Figure

        figure = Figure((12, 5), layout="constrained")
        plan.timeline.plot(figure.subplots())
        figure.savefig("cluster_lu.png")
        print("\nThe timeline is drawn in cluster_lu.png")
