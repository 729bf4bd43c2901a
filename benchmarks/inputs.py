"""Data that several benchmarks use."""

from typing import Any

import numpy as np
import scipy.sparse as sp


def sparse_matrix(rows: int) -> Any:
    """2^20 columns, with 40 entries a row."""
    rng, stride = np.random.default_rng(0), 2**20 // 40
    indices = rng.integers(0, stride, (rows, 40), np.int32) + np.arange(40, dtype=np.int32) * stride
    offsets = np.arange(rows + 1, dtype=np.int32) * 40
    return sp.csr_array((rng.random(rows * 40), indices.ravel(), offsets), (rows, 2**20))
