"""Chains with scratch arrays, sweeps along edges, and several dies."""

import numpy as np
import pytest

import headrace as hr
from headrace import f32
from tests.agree import assert_agree

U = np.random.default_rng(0).random((7, 11), np.float32)


def smooth(u: f32[:, :], out: f32[:, :], steps: int, *, keeps=None, dies=1):
    rows, columns = u.shape
    assert columns <= 16
    new = hr.scratch(u.shape, f32)
    if keeps == "border":
        new[:] = out
    for _ in hr.range(steps, chain=3, dies=dies):
        for i in range(1, rows - 1):
            for j in hr.range(1, columns - 1, vectorize=2):
                new[i, j] = u[i - 1, j] - u[i + 1, j + 1]
        for i in range(1, rows - 1):
            for j in hr.range(1, columns - 1, vectorize=2):
                u[i, j] = new[i - 1, j] if keeps == "border" else new[i, j]
    if keeps == "result":
        out[1, 1] = new[1, 1]


@pytest.mark.parametrize("keeps", [None, "border", "result"])
def test_scratch_is_stored_only_if_it_is_needed(keeps):
    kernel = hr.kernel(smooth).configure(keeps=keeps)
    assert_agree(kernel, U, -U, 5, csim=False)
    assert ("store_new" in kernel.ir()) == bool(keeps)


def test_stages_are_spread_over_dies():
    kernel = hr.kernel(smooth).configure(dies=3)
    assert all(f"stage_die{die}" in kernel.ir() for die in range(3))
    with pytest.raises(hr.CompileError, match="more than kv260 has"):
        kernel.configure(device="kv260").ir()
    with pytest.raises(hr.CompileError, match="too few"):
        kernel.configure(dies=4).ir()


def insulated(u: f32[:, :], v: f32[:, :], steps: int):
    rows, columns = u.shape
    assert columns <= 16 and u.shape == v.shape
    for t in hr.range(steps, chain=3):
        for i in range(1, rows - 1):
            for j in hr.range(1, columns - 1, vectorize=4):
                v[i, j] = (u[i - 1, j] + u[i + 1, j] + u[i, j - 1] + u[i, j + 1]) / 4
        for j in range(columns):
            v[0, j] = v[1, j] + t
        for j in range(1, columns - 1):
            v[rows - 1, j] = v[rows - 2, j]
        for i in range(rows):
            v[i, columns - 1] = v[i, columns - 2] - u[i, columns - 1]
        u, v = v, u


def test_sweeps_along_edges():
    kernel = hr.kernel(insulated)
    for rows, columns, steps in ((7, 11, 5), (2, 2, 4), (3, 8, 1), (7, 4, 6)):
        u = U[:rows, :columns].copy()
        assert_agree(kernel, u, -u, steps, csim=False)


def test_an_early_sweep_checks_no_point_while_later_ones_drain():
    def kernel(u: f32[:, :], v: f32[:, :], steps: int):
        rows, columns = u.shape
        assert columns <= 16 and u.shape == v.shape
        for t in hr.range(steps, chain=2):
            for i in range(rows):
                for j in range(columns):
                    v[i, j] = u[i, j] if t % 2 else v[i, j] + 1
            for i in range(1, rows - 1):
                for j in range(columns):
                    u[i, j] = v[i - 1, j] - v[i + 1, j]

    assert_agree(kernel, U, -U, 3, csim=False)
