"""Brings whatever SciPy calls a sparse matrix into the one form that the kernels' hosts work with."""

from __future__ import annotations

import copy
from typing import Any

import numpy as np
from scipy import sparse

import headrace as hr
from headrace.kernels.hosting import Array, float_type, real_array, reshaped


def checked_csr(name: str, matrix: Any) -> Any:
    """`matrix` as a CSR array whose indices are in range. It may share the argument's arrays."""
    if not sparse.issparse(matrix):
        matrix = np.asarray(matrix)
        if matrix.dtype.kind not in "biufc":
            raise TypeError(f"{name} must be a sparse matrix or an array of numbers, not of {matrix.dtype}")
        if matrix.dtype == np.float16:  # which SciPy does not store
            matrix = matrix.astype(np.float32)
    if matrix.ndim != 2:
        raise ValueError(f"{name} must have two dimensions, not shape {matrix.shape}")
    try:
        if sparse.issparse(matrix):
            matrix = _checked_view(matrix)
        return sparse.csr_array(matrix)
    except ValueError as error:
        raise ValueError(f"{name} is no valid sparse matrix: {error}") from None


def _checked_view(matrix: Any) -> Any:
    """SciPy converts formats without looking at the indices, and its own check may rebind the arrays."""
    if matrix.format == "coo":
        return sparse.coo_array((matrix.data, (matrix.row, matrix.col)), shape=matrix.shape)
    if matrix.format in ("csr", "csc", "bsr"):
        matrix = type(matrix)((matrix.data, matrix.indices, matrix.indptr), shape=matrix.shape)
        matrix.check_format(full_check=True)
    return matrix


def real_matrix(name: str, matrix: Any, *vectors: Array) -> Any:
    """`matrix` as a CSR array with sorted indices and no duplicates. Explicit zeros stay, as in SciPy.

    Its values are float32 if NumPy would compute with it and `vectors` in that or less, and otherwise
    float64. Its indices have 32 bits where they fit. It may share the argument's arrays: never write to it.
    """
    is_sparse: bool = sparse.issparse(matrix)
    if is_sparse and matrix.format == "coo" and matrix.ndim == 2 and matrix.dtype.kind != "c":
        # Leaving this format adds up the duplicates, which could overflow or round in the narrower type.
        matrix = copy.copy(matrix)
        matrix.data = matrix.data.astype(float_type(matrix, *vectors), copy=False)
    csr = checked_csr(name, matrix)
    if csr.dtype.kind == "c":
        raise TypeError(f"{name} must hold real numbers, not {csr.dtype}")
    index = np.int32 if max(*csr.shape, csr.nnz) < 1 << 31 else np.int64
    is_untidy = not csr.has_canonical_format
    structure = [array.astype(index, copy=is_untidy) for array in (csr.indices, csr.indptr)]
    values = csr.data.astype(float_type(csr, *vectors), copy=is_untidy)
    csr = sparse.csr_array((values, *structure), shape=csr.shape)
    csr.sum_duplicates()
    return csr


def real_vector(name: str, value: Any, length: int | None = None) -> Array:
    """As in SciPy, it may be given as a matrix of one column."""
    vector = real_array(name, value)
    if vector.shape[1:] == (1,):
        vector = reshaped(vector, vector.shape[:1])
    real_array(name, vector, 1)
    if length is not None and vector.shape != (length,):
        raise ValueError(f"{name} must have shape ({length},) to suit the matrix, not {vector.shape}")
    return vector


def shaped_as(given: Any, run: hr.Run) -> hr.Run:
    """The result is a column if the `given` vector was one."""
    return run if run.value is None or np.ndim(given) == 1 else run.with_value(run.value[:, np.newaxis])
