"""PySpark's vectors as Python objects, which `collect` and `toPandas` give."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..errors import InvalidError
from .inference import unequal_widths
from .nodes import Dense, Sparse
from .runs import check_indices, offsets_of


def is_vector_class(kind: type) -> bool:
    """Whether this is a vector class of PySpark, judged by name so as to need no pyspark."""
    return kind.__name__ in ("DenseVector", "SparseVector")


def from_vectors(vectors: Sequence[Any]) -> Dense | Sparse:
    width, *others = dict.fromkeys(map(len, vectors))
    if others:
        raise unequal_widths(width, others[0])
    values, every_index = [vector.values for vector in vectors], None
    if any(type(vector).__name__ == "DenseVector" for vector in vectors):
        every_index = np.arange(width, dtype=np.int32)
    indices: list[Any] = [getattr(vector, "indices", every_index) for vector in vectors]
    if all(row is every_index for row in indices):
        return Dense(np.stack(values), "float64")
    offsets = offsets_of(np.fromiter(map(len, values), np.int64, len(values)))
    check_indices(offsets, columns := np.concatenate(indices), width, InvalidError)
    return Sparse(offsets, columns, np.concatenate(values), "float64", width)
