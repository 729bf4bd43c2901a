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
    """Text, decimals, `Masked` and other lists stay as they are, as PyTorch has no such types."""
    arrays: list[Array] = []
    _collect(batch, jagged, arrays)
    is_wide = in_worker and len(arrays) > _FEW_BUFFERS
    return _build(batch, jagged, _packed(arrays) if is_wide else map(_tensor, arrays))


def _collect(value: Any, jagged: bool, arrays: list[Array]) -> None:
    """In the order in which `_build` takes their tensors."""
    if _is_numbers(value):
        arrays.append(value)
    elif isinstance(value, dict):
        for field in value.values():
            _collect(field, jagged, arrays)
    elif is_sparse(value):
        arrays += np.stack([row_of_each(value.indptr), value.indices]), value.data
    elif jagged and isinstance(value, Ragged) and (items := list(_items(value.values))):
        arrays += value.offsets, *items


def _build(value: Any, jagged: bool, tensors: Iterator[Any]) -> Any:
    if _is_numbers(value):
        return next(tensors)
    if isinstance(value, dict):
        return {name: _build(field, jagged, tensors) for name, field in value.items()}
    if is_sparse(value):
        return torch.sparse_coo_tensor(
            next(tensors), next(tensors), value.shape, is_coalesced=True, check_invariants=False
        )
    if jagged and isinstance(value, Ragged) and list(_items(value.values)):
        return _jagged(value, value.values, next(tensors), tensors)
    return value


def _jagged(lists: Ragged, items: Any, offsets: Any, tensors: Iterator[Any]) -> Any:
    """The fields of a struct share their offsets, without which PyTorch would not combine them."""
    if isinstance(items, dict):
        return {name: _jagged(lists, field, offsets, tensors) for name, field in items.items()}
    if not _is_numbers(items):
        return Ragged(lists.offsets, items)
    longest = int(lists.lengths.max(initial=0))  # or padding would go to the sum of the lengths
    shortest = int(lists.lengths.min(initial=longest))
    return torch.nested.nested_tensor_from_jagged(
        next(tensors), offsets, min_seqlen=shortest, max_seqlen=longest
    )


def _items(values: Any) -> Iterator[Array]:
    if _is_numbers(values):
        yield values
    elif isinstance(values, dict):
        for field in values.values():
            yield from _items(field)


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
