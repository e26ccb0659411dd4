"""Kernels that the random search in `tests/random_programs` once broke."""

import copy

import numpy as np

import headrace as hr
from headrace import f32
from tests.agree import assert_agree

RANDOM = np.random.default_rng(0)
GRID = RANDOM.uniform(-4, 4, (5, 37)).astype(np.float32)


def assert_agree_with_estimate(function, *arguments, **options):
    kernel = hr.kernel(function, **options)
    assert_agree(kernel, *arguments, csim=False)
    assert kernel.estimate(*arguments).cycles == kernel.simulate(*copy.deepcopy(arguments)).cycles


def test_an_estimate_knows_the_size_of_a_mesh_that_steers_it():
    def steered(a: f32[:, :], w: f32[:]):
        for i in range(len(a)):
            for j in range(1, len(w)):
                w[j] += a[i, j - 1] + a[i, j]
            if w[1] > 0:
                a[i, 0] = 0

    assert_agree_with_estimate(steered, GRID, GRID[0].copy())
