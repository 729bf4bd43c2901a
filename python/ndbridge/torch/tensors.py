"""Turns a batch into tensors."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch

from ..arrays.containers import Ragged
from ..arrays.dtypes import Array
from ..arrays.runs import row_of_each
from ..arrays.sparse import is_sparse

_FEW_BUFFERS = 8


def to_tensors(batch: dict[str, Any], jagged: bool, in_worker: bool) -> Any:
    """Converts a batch to tensors. Text, decimals, `Masked` and other lists stay as they are."""
    arrays: list[Array] = []
    _collect_arrays(batch, jagged, arrays)
    is_wide = in_worker and len(arrays) > _FEW_BUFFERS
    return _with_tensors(batch, jagged, _packed(arrays) if is_wide else map(_tensor, arrays))


def _collect_arrays(value: Any, jagged: bool, arrays: list[Array]) -> None:
    """Adds the arrays in a value to `arrays`, in the order in which `_with_tensors` takes them."""
    if _is_numbers(value):
        arrays.append(value)
    elif isinstance(value, dict):
        for field in value.values():
            _collect_arrays(field, jagged, arrays)
    elif is_sparse(value):
        arrays += np.stack([row_of_each(value.indptr), value.indices]), value.data
    elif jagged and isinstance(value, Ragged) and (items := list(_numeric_leaves(value.values))):
        arrays += value.offsets, *items


def _with_tensors(value: Any, jagged: bool, tensors: Iterator[Any]) -> Any:
    if _is_numbers(value):
        return next(tensors)
    if isinstance(value, dict):
        return {name: _with_tensors(field, jagged, tensors) for name, field in value.items()}
    if is_sparse(value):
        return torch.sparse_coo_tensor(
            next(tensors), next(tensors), value.shape, is_coalesced=True, check_invariants=False
        )
    if jagged and isinstance(value, Ragged) and list(_numeric_leaves(value.values)):
        return _jagged(value, value.values, next(tensors), tensors)
    return value


def _jagged(lists: Ragged, items: Any, offsets: Any, tensors: Iterator[Any]) -> Any:
    """Builds nested tensors. A struct's fields share offsets, or PyTorch would not combine them."""
    if isinstance(items, dict):
        return {name: _jagged(lists, field, offsets, tensors) for name, field in items.items()}
    if not _is_numbers(items):
        return Ragged(lists.offsets, items)
    longest = int(lists.lengths.max(initial=0))  # or padding would go to the sum of the lengths
    shortest = int(lists.lengths.min(initial=longest))
    return torch.nested.nested_tensor_from_jagged(
        next(tensors), offsets, min_seqlen=shortest, max_seqlen=longest
    )


def _numeric_leaves(values: Any) -> Iterator[Array]:
    if _is_numbers(values):
        yield values
    elif isinstance(values, dict):
        for field in values.values():
            yield from _numeric_leaves(field)


def _is_numbers(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.dtype != object


def _packed(arrays: list[Array]) -> Iterator[Any]:
    """Views of one buffer for each type, since each buffer that a worker sends is an open file.

    One for all types would not do, as `torch.save` refuses that.
    """
    by_type: dict[Any, list[Array]] = {}
    for array in arrays:
        by_type.setdefault(array.dtype, []).append(array.reshape(-1))
    pieces = {
        dtype: iter(_tensor(np.concatenate(flat)).split(list(map(len, flat))))
        for dtype, flat in by_type.items()
    }
    return (next(pieces[array.dtype]).view(array.shape) for array in arrays)


def _tensor(array: Array) -> Any:
    if not array.flags.writeable:
        array = array.copy()
    if array.dtype.name == "bfloat16":
        return torch.from_numpy(array.view(np.int16)).view(torch.bfloat16)
    return torch.from_numpy(array.view(np.int64) if array.dtype.kind in "mM" else array)
