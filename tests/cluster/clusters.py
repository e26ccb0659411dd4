"""The nodes and the cases that the tests in one process and those on MPI share."""

import numpy as np
import scipy.linalg

from headrace import cluster
from headrace.cluster import Fpga, Node, Processor

PARTS = {"H": (Processor(4), Fpga(2)), "P": (Processor(4), None), "F": (None, Fpga(2))}
# Rows, columns and block: ragged, wide, tall, fewer blocks than nodes, one block, tiny and empty.
SHAPES = [
    (53, 53, 4),
    (23, 47, 5),
    (47, 23, 5),
    (9, 9, 4),
    (7, 7, 64),
    (1, 1, 3),
    (0, 0, 2),
    (3, 0, 2),
    (0, 3, 2),
]


def nodes_of(kinds, **settings):
    return [Node(*PARTS[kind], **settings) for kind in kinds]


def matrix(rows, columns, dtype=np.float64):
    return np.random.default_rng([rows, columns]).standard_normal((rows, columns)).astype(dtype)


def assert_close(ours, theirs):
    assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
    np.testing.assert_allclose(ours, theirs, rtol=0, atol=2000 * np.finfo(theirs.dtype).eps)


def check_against_scipy(nodes, rows, columns, block, dtype):
    is_root = cluster.rank() == 0
    a, b = (matrix(rows, columns, dtype), matrix(columns, rows + 2, dtype)) if is_root else (None, None)
    product, factoring = cluster.matmul(a, b, nodes, block=block), cluster.lu(a, nodes, block=block)
    if is_root:
        assert (a == matrix(rows, columns, dtype)).all() and (b == matrix(columns, rows + 2, dtype)).all()
        assert_close(product.value, a @ b)
        lu, piv = scipy.linalg.lu_factor(a)
        assert_close(factoring.value[0], lu)
        assert factoring.value[1].tolist() == piv.tolist() and factoring.info == 0
    else:
        assert product.value is factoring.value is factoring.info is None
    return product, factoring
