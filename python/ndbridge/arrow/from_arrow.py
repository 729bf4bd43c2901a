"""Arrow arrays to nodes, on their buffers. Import this late: pyarrow is optional."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa

from ..arrays.clocks import INSTANT, WALL
from ..arrays.concat import concat, in_full
from ..arrays.dtypes import WIDE_DECIMAL, Array, name_of, storage
from ..arrays.from_python import check_names
from ..arrays.layouts import stack
from ..arrays.nodes import Dense, List, Node, Struct, Text, with_nulls
from ..arrays.nulls import spread
from ..arrays.runs import even_offsets, offsets_of
from ..errors import UnsupportedError

_TEXT = (pa.string(), pa.large_string())
_BYTES = (pa.binary(), pa.large_binary())
# By name, since older pyarrow lacks these types.
_VIEWS = {"string_view": pa.large_string(), "binary_view": pa.large_binary()}
_LIST_VIEWS = ("ListViewArray", "LargeListViewArray")

# Converts a struct's field of that name, or a list's items, which have none.
Child = Callable[[Any, str | None], Node]


def from_arrow(array: Any) -> Node:
    if isinstance(array, pa.ChunkedArray):
        return concat([from_arrow(chunk) for chunk in array.chunks or [pa.nulls(0, array.type)]])
    return with_arrow_nulls(
        array, lambda present: convert_present(present, lambda child, _: from_arrow(child))
    )


def with_arrow_nulls(array: Any, convert: Callable[[Any], Node]) -> Node:
    """Converts only the valid rows, since Arrow leaves anything under a null, then adds nulls."""
    if isinstance(array, pa.FixedShapeTensorArray):
        return with_arrow_nulls(
            array.storage, lambda rows: _from_tensors(convert(rows), array.type)
        )
    array = _with_plain_encoding(array)
    if not array.null_count:
        return convert(array)
    valid = array.is_valid().to_numpy(zero_copy_only=False)
    return with_nulls(spread(_with_sparse_vectors(convert(array.drop_null())), valid), valid)


def _from_tensors(rows: Node, kind: Any) -> Dense:
    """Shapes flat rows as Arrow's fixed-shape tensors, with their axes in the order shown."""
    flat = stack(rows)
    axes = [1 + axis for axis in kind.permutation or range(len(kind.shape))]
    values = flat.values.reshape(flat.rows, *kind.shape).transpose(0, *axes)
    return Dense(np.ascontiguousarray(values), flat.dtype)


def _with_plain_encoding(array: Any) -> Any:
    if isinstance(array, pa.ExtensionArray):
        is_flag = array.type.extension_name == "arrow.bool8"
        return array.storage.cast(pa.bool_()) if is_flag else _with_plain_encoding(array.storage)
    if pa.types.is_dictionary(array.type):
        return _with_plain_encoding(array.dictionary).take(array.indices)
    if pa.types.is_run_end_encoded(array.type):
        from pyarrow.compute import run_end_decode

        return run_end_decode(array)
    has_views = any(name in str(array.type) for name in _VIEWS)
    return array.cast(_without_views(array.type)) if has_views else array


def _without_views(kind: Any) -> Any:
    """Replaces view types of text at any depth, since Arrow cannot select rows that hold one."""
    if pa.types.is_dictionary(kind):
        return pa.dictionary(kind.index_type, _without_views(kind.value_type))
    if pa.types.is_struct(kind):
        return pa.struct([field.with_type(_without_views(field.type)) for field in kind])
    if pa.types.is_map(kind):
        return pa.map_(_without_views(kind.key_type), _without_views(kind.item_type))
    if pa.types.is_fixed_size_list(kind):
        return pa.list_(_without_views(kind.value_type), kind.list_size)
    if pa.types.is_list(kind) or pa.types.is_large_list(kind):
        return pa.large_list(_without_views(kind.value_type))
    return _VIEWS.get(str(kind), kind)


def _with_sparse_vectors(node: Node) -> Node:
    """Makes dense vectors sparse, so that a null costs no row of zeros."""
    if isinstance(node, Dense) and node.values.ndim == 2:
        return in_full(node)
    return node if isinstance(node, List) else node.map_children(_with_sparse_vectors)


def convert_present(array: Any, child: Child) -> Node:
    """Converts an Arrow array that has no null row, with `child` for its fields or items."""
    if array.type in _TEXT or array.type in _BYTES:
        return _from_text(array)
    if pa.types.is_fixed_size_binary(array.type):
        return _from_text(array.cast(pa.large_binary()))
    if pa.types.is_struct(array.type):
        names = [field.name for field in array.type]
        check_names(names)
        fields = zip(names, array.flatten(), strict=True)
        return Struct({name: child(field, name) for name, field in fields}, len(array))
    if pa.types.is_fixed_size_list(array.type):
        return List(even_offsets(len(array), array.type.list_size), child(array.flatten(), None))
    if type(array).__name__ in _LIST_VIEWS:
        return List(offsets_of(array.sizes.to_numpy()), child(array.flatten(), None))
    if isinstance(array, pa.ListArray | pa.LargeListArray):
        offsets, items = runs_of(array)
        if pa.types.is_map(array.type):
            items = pa.StructArray.from_arrays(items.flatten(), ["key", "value"])
        return List(offsets, child(items, None))
    return _from_primitives(array)


def buffer_of(array: Any, dtype: Any, extra: int = 0) -> Array:
    """Views an Arrow array's values or offsets in numpy, with `extra` more than it has rows."""
    if not len(array):
        return np.zeros(extra, dtype)
    start = array.offset * np.dtype(dtype).itemsize
    return np.frombuffer(array.buffers()[1], dtype, len(array) + extra, start)


def _rebased_offsets(array: Any) -> tuple[Array, int, int]:
    large = isinstance(array, pa.LargeListArray | pa.LargeStringArray | pa.LargeBinaryArray)
    offsets = buffer_of(array, np.int64 if large else np.int32, 1).astype(np.int64)
    return offsets - offsets[0], int(offsets[0]), int(offsets[-1])


def runs_of(array: Any) -> tuple[Array, Any]:
    """Gives an Arrow list array's offsets, from 0, and its items."""
    offsets, first, last = _rebased_offsets(array)
    return offsets, array.values[first:last]


def _from_text(array: Any) -> Text:
    offsets, first, last = _rebased_offsets(array)
    data = np.frombuffer(array.buffers()[2] or b"", np.uint8)[first:last]
    return Text(offsets, data, "text" if array.type in _TEXT else "bytes")


def _from_primitives(array: Any) -> Dense:
    arrow_type = array.type
    if pa.types.is_null(arrow_type):  # as for a list of None
        return Dense(np.zeros(len(array)), "float64")
    if pa.types.is_boolean(arrow_type):
        return Dense(array.to_numpy(zero_copy_only=False), "bool")
    if pa.types.is_date32(arrow_type):
        return Dense(buffer_of(array, np.int32).astype(np.int64), "datetime64[D]")
    if pa.types.is_date64(arrow_type):
        return Dense(buffer_of(array, np.int64), "datetime64[ms]")
    if pa.types.is_timestamp(arrow_type):
        clock = INSTANT if arrow_type.tz else WALL
        return Dense(buffer_of(array, np.int64), f"datetime64[{arrow_type.unit}]", clock)
    if pa.types.is_duration(arrow_type):
        return Dense(buffer_of(array, np.int64), f"timedelta64[{arrow_type.unit}]")
    if pa.types.is_decimal(arrow_type):
        return _from_decimals(array)
    if pa.types.is_integer(arrow_type) or pa.types.is_floating(arrow_type):
        signed = "u" if pa.types.is_unsigned_integer(arrow_type) else ""
        family = "float" if pa.types.is_floating(arrow_type) else f"{signed}int"
        dtype = f"{family}{arrow_type.bit_width}"
        return Dense(buffer_of(array, dtype), dtype)
    raise UnsupportedError(f"the type {arrow_type} cannot be stored")


def _from_decimals(array: Any) -> Dense:
    precision, scale = array.type.precision, array.type.scale
    if precision > 38 or not 0 <= scale <= precision:  # the values may fit all the same
        precision, scale = 38, min(max(scale, 0), 38)
    dtype = name_of(f"decimal({precision},{scale})")
    try:
        wide = buffer_of(array.cast(pa.decimal128(precision, scale)), WIDE_DECIMAL)
    except pa.ArrowInvalid as error:
        raise UnsupportedError(f"decimals can have 38 digits: {error}") from error
    return Dense(wide if storage(dtype) == WIDE_DECIMAL else wide["low"].astype(np.int64), dtype)
