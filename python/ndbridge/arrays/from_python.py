"""Turns a caller's columns into nodes, without copying where it can."""

import datetime
from collections.abc import Callable, Mapping
from dataclasses import replace
from decimal import Decimal
from functools import partial, reduce
from itertools import chain
from typing import Any

import numpy as np

from ..errors import InvalidError, UnsupportedError, about
from . import decimals, text
from .clocks import INSTANT, WALL
from .concat import concat
from .containers import Masked, Ragged
from .dtypes import Array, name_of, storage
from .foreign import is_of
from .inference import merge, type_of
from .nodes import Dense, List, Node, Reshaped, Struct, Text, with_nulls
from .nulls import spread
from .runs import even_offsets, offsets_of
from .spark_vectors import from_vectors, is_vector_class
from .sparse import from_scipy, is_sparse

# Converts another library's column, at any depth of a value. None says that it is not one.
Foreign = Callable[[Any], Node | None]


def is_plain(value: Any) -> bool:
    """Whether the value's class comes from Python itself, numpy or scipy."""
    return type(value).__module__.partition(".")[0] in ("builtins", "numpy", "scipy")


def is_pandas(value: Any, name: str) -> bool:
    return is_of(value, "pandas", name)


def means_missing(kind: type) -> bool:
    """Whether this is the class of pandas' NA or NaT."""
    return kind.__name__ in ("NAType", "NaTType") and kind.__module__.startswith("pandas")


def is_table(value: Any) -> bool:
    mapping = isinstance(value, Mapping) and not is_sparse(value)  # scipy's DOK is a dict
    return mapping or is_pandas(value, "DataFrame")


def check_names(names: list[Any]) -> None:
    """Raises unless the names are distinct strings that UTF-8 can hold."""
    seen = set()
    for name in names:
        if not isinstance(name, str):
            raise UnsupportedError(f"names must be strings, found {name!r}")
        if name in seen:
            raise InvalidError(f"the name {name!r} is used twice; rename one")
        if not name.isascii() and name.encode(errors="replace").decode() != name:
            raise InvalidError(f"the name {name!r} holds a lone surrogate")
        seen.add(name)


def to_table(foreign: Foreign, columns: Any, rows: int = 0) -> Struct:
    """Converts a dict or DataFrame of columns. `rows` is the length if there is no column."""
    if not is_table(columns):
        raise UnsupportedError(f"expected a dict of columns, found {type(columns).__name__}")
    check_names(list(columns))
    _check_indexes_agree(columns)
    fields = {}
    for name, value in columns.items():
        with about(f"column {name!r}"):
            fields[name] = to_column(foreign, value)
    lengths = {name: field.rows for name, field in fields.items()}
    if len(set(lengths.values())) > 1:
        raise InvalidError(f"columns must be equally long, found {lengths}")
    return Struct(fields, next(iter(lengths.values()), rows))


def _check_indexes_agree(columns: Any) -> None:
    """Refuses pandas columns that pandas would pair by their index, and we by their place."""
    pairs = columns.items() if isinstance(columns, Mapping) else ()
    indexes = [(n, v.index) for n, v in pairs if is_of(v, "pandas", "Series", "DataFrame")]
    for name, index in indexes[1:]:
        if len(index) == len(indexes[0][1]) and not index.equals(indexes[0][1]):
            raise InvalidError(
                f"the columns {indexes[0][0]!r} and {name!r} have different indexes; give "
                "pandas.DataFrame(columns) to pair their rows by index, or .to_numpy() of each to "
                "pair them by place"
            )


def to_column(foreign: Foreign, value: Any, rows: int = 0) -> Node:
    node = to_table(foreign, value, rows) if is_table(value) else to_node(foreign, value)
    if isinstance(node, Reshaped) and isinstance(node.item, Text) and node.shape:
        shape, node = node.shape, node.item
        for axis in range(len(shape) - 1, 0, -1):
            node = List(even_offsets(int(np.prod(shape[:axis])), shape[axis]), node)
    elif isinstance(node, Reshaped):
        raise UnsupportedError(f"expected a column of rows, found the shape {node.shape}")
    _ = node.rows  # refuses a scalar
    return node


def to_node(foreign: Foreign, value: Any) -> Node:
    """Converts any one array or scalar to a node, which need not have rows."""
    if type(value) is np.ndarray:
        return _from_numpy(foreign, value)
    if isinstance(value, Node):
        return value
    if isinstance(value, Ragged):
        return List(value.offsets, to_column(foreign, value.values, int(value.offsets[-1])))
    if isinstance(value, Masked):
        return with_nulls(to_column(foreign, value.values, len(value)), value.valid)
    if is_sparse(value):
        return from_scipy(value)
    if isinstance(value, np.ma.MaskedArray):
        return _from_masked_array(foreign, value)
    if isinstance(value, list | tuple | range):
        return _from_objects(foreign, np.fromiter(value, object, len(value)))
    if not is_plain(value) and (node := foreign(value)) is not None:
        return node
    if hasattr(value, "__array__") and not isinstance(value, str | bytes):
        return _from_numpy(foreign, np.asarray(value))
    scalar = np.empty((), object)
    scalar[()] = value
    return _from_objects(foreign, scalar)


def _from_numpy(foreign: Foreign, values: Array) -> Node:
    kind = values.dtype.kind
    if kind in "OUST":
        return _from_objects(
            foreign, values.astype(object, copy=False), "bytes" if kind == "S" else "text"
        )
    if values.dtype.names is not None:
        return to_table(foreign, {name: values[name] for name in values.dtype.names})
    dtype = name_of(values.dtype)
    if not values.dtype.isnative:
        values = values.astype(values.dtype.newbyteorder("="))
    return Dense(values.view(storage(dtype)), dtype)


def _from_masked_array(foreign: Foreign, values: "np.ma.MaskedArray[Any, Any]") -> Node:
    hidden = np.ma.getmaskarray(values)
    axes = tuple(range(1, hidden.ndim))
    if hidden.dtype.names or (hidden.any(axes) != hidden.all(axes)).any():
        raise UnsupportedError("a masked array must mask whole rows; or save its mask beside it")
    return with_nulls(to_column(foreign, np.asarray(values.data)), np.asarray(~hidden.any(axes)))


def _from_objects(foreign: Foreign, objects: Array, if_empty: str = "") -> Node:
    """Converts an object array by its items' classes. `if_empty` is the text kind of no items."""
    items = objects.reshape(-1).tolist()
    kinds = set(map(type, items))
    if np.ndarray in kinds:  # one with no axes counts as its element
        items = [item[()] if type(item) is np.ndarray else item for item in items]
        kinds = set(map(type, items))
        objects = np.fromiter(items, object, len(items)).reshape(objects.shape)

    if missing := set(filter(means_missing, kinds)):
        items = [None if type(item) in missing else item for item in items]
        kinds = set(map(type, items))

    def all_are(*bases: type) -> bool:
        return all(issubclass(kind, bases) for kind in kinds)

    if type(None) in kinds and objects.ndim == 1:
        valid = np.fromiter((item is not None for item in items), bool, len(items))
        return with_nulls(spread(_from_objects(foreign, objects[valid], if_empty), valid), valid)
    if not items and not if_empty:
        return Dense(np.zeros(objects.shape), "float64")
    if all_are(str) or all_are(bytes, bytearray):
        flat = text.from_objects(
            items, ("text" if all_are(str) else "bytes") if items else if_empty
        )
        return flat if objects.ndim == 1 else Reshaped(flat, objects.shape)
    if all_are(Decimal):
        return decimals.from_objects(objects)
    if all_are(int, float, np.number, np.bool_, np.datetime64):
        return _from_numpy(foreign, _exact_number_array(items, kinds).reshape(objects.shape))
    if kinds in ({datetime.date}, {datetime.datetime}):
        times = _from_datetimes(items)
        return replace(times, values=times.values.reshape(objects.shape))
    if objects.ndim == 1 and all(map(is_vector_class, kinds)):
        is_ragged = len(set(map(len, items))) > 1 and not any(hasattr(v, "indices") for v in items)
        return _list_from_rows(foreign, items) if is_ragged else from_vectors(items)
    if objects.ndim == 1 and all_are(tuple) and all(hasattr(row, "__fields__") for row in items):
        return to_column(foreign, [row.asDict() for row in items])  # Spark's structs
    if objects.ndim == 1 and all_are(Mapping):
        if any(item.keys() != items[0].keys() for item in items):
            raise InvalidError("the dicts in a column must all have the same keys")
        return to_table(
            foreign, {name: [item[name] for item in items] for name in items[0]}, len(items)
        )
    if objects.ndim == 1 and all_are(list, tuple):
        lengths = np.array(list(map(len, items)))
        return List(offsets_of(lengths), to_column(foreign, list(chain.from_iterable(items))))
    if objects.ndim == 1 and all(hasattr(kind, "__len__") for kind in kinds - {str, bytes}):
        return _list_from_rows(foreign, items)
    found = ", ".join(sorted(kind.__name__ for kind in kinds))
    raise UnsupportedError(f"cannot store Python objects of type {found}; nothing is pickled")


def _list_from_rows(foreign: Foreign, items: list[Any]) -> List:
    if any(isinstance(item, str | bytes) for item in items):
        raise UnsupportedError("a column cannot mix text with other values")
    rows = list(map(partial(to_column, foreign), items))
    reduce(merge, map(type_of, rows))
    return List(offsets_of(np.array([row.rows for row in rows])), concat(rows))


def _exact_number_array(items: list[Any], kinds: set[type]) -> Array:
    values = np.array(items)
    if values.dtype.kind == "f" and kinds == {int} and min(items) >= 0:
        return np.array(items, np.uint64)
    mixed = values.dtype.kind == "f" and any(issubclass(kind, int | np.integer) for kind in kinds)
    if values.dtype == object or (mixed and any(map(_integer_was_rounded, items, values.tolist()))):
        raise InvalidError("no one element type holds all of these numbers exactly")
    return values


def _integer_was_rounded(before: Any, after: float) -> bool:
    return isinstance(before, int | np.integer) and int(before) != after


def _from_datetimes(items: list[Any]) -> Dense:
    if not isinstance(items[0], datetime.datetime):
        return Dense(np.array(items, "datetime64[D]").view(np.int64), "datetime64[D]")
    are_naive = {time.utcoffset() is None for time in items}
    if len(are_naive) > 1:
        raise InvalidError("some times have a zone and others have none; give each its zone")
    if are_naive == {False}:
        items = [time.astimezone(datetime.timezone.utc).replace(tzinfo=None) for time in items]
    values = np.array(items, "datetime64[us]").view(np.int64)
    return Dense(values, "datetime64[us]", WALL if True in are_naive else INSTANT)
