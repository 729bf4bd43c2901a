"""Turns what `save` is given, dicts and lists to any depth, into nodes."""

from collections.abc import Hashable
from itertools import chain
from typing import Any

import numpy as np

from ..arrays.depth import MAX_DEPTH as MAX_DEPTH
from ..arrays.depth import check_depth
from ..arrays.from_python import check_names, is_table
from ..arrays.nodes import (
    Dense,
    Dict,
    Joined,
    List,
    Node,
    Nullable,
    Sequence,
    Sparse,
    Struct,
    Text,
    as_column,
    is_column,
)
from ..arrays.runs import offsets_of
from ..arrays.sparse import is_sparse, stacked
from ..errors import about
from .from_frames import to_column, to_node
from .tables import named_columns

_SMALL = 1 << 16


def to_tree(value: Any, depth: int = 1) -> Node:
    check_depth(depth)
    value = named_columns(value)
    if is_list(value):
        return _to_sequence(_as_list(value), depth)
    if not is_table(value):
        return to_node(value)
    check_names(list(value))
    fields = {}
    for name, item in value.items():
        with about(repr(name)):
            fields[name] = to_tree(item, depth + 1)
    return Dict(fields)


def is_list(value: Any) -> bool:
    """Whether it is a list, a tuple, or an object array of arrays, numpy's ragged list."""
    if isinstance(value, np.ndarray) and value.dtype == object and value.ndim and value.size:
        first = value.flat[0]
        return isinstance(first, list) or bool(getattr(first, "shape", ()))
    return isinstance(value, list | tuple)


def _as_list(value: Any) -> list[Any]:
    return list(np.asarray(value)) if isinstance(value, np.ndarray) else list(value)


def _to_sequence(items: list[Any], depth: int) -> Sequence:
    check_depth(depth)
    groups: dict[Hashable, tuple[int, list[Any]]] = {}
    which = []
    for item in items:
        likeness, member = _classify(item)
        number, members = groups.setdefault(likeness, (len(groups), []))
        members.append(member)
        which.append(number)
    parts = [_to_part(members, depth + 1) for _, members in groups.values()]
    return Sequence(np.array(which, np.int32), parts)


def _classify(item: Any) -> tuple[Hashable, Any]:
    """Gives a key shared by items that can share tensors, and the item as `_to_part` takes it."""
    # Small arrays and matrices are joined first and converted once, which is several times faster.
    numbers = type(item) is np.ndarray and item.dtype.kind in "biuf"
    if numbers and item.ndim and item.nbytes < _SMALL:
        return (item.dtype, item.shape[1:]), item
    if is_sparse(item) and item.ndim == 2 and item.nnz < _SMALL:
        return (item.dtype, item.shape[1]), item.tocoo(copy=False)
    if is_list(item):
        return list, _as_list(item)
    if is_table(item := named_columns(item)):
        check_names(list(item))
        return (dict, *item), dict(item.items())
    for kind in (str, bytes, float, bool):
        if isinstance(item, kind):
            return kind, item  # not its name, which may be that of an element type
    node = to_node(item)
    if is_column(node):
        return (List, _type_key(node)), node
    return (node.dtype if isinstance(node, Dense) else object()), node


def _type_key(node: Node) -> Hashable:
    match node := as_column(node):
        case Dense():
            return node.dtype, node.values.shape[1:]
        case Sparse():
            return node.dtype, node.width
        case Text():
            return node.kind
        case Struct():
            return Struct, *((name, _type_key(field)) for name, field in node.fields.items())
        case List(_, child) | Nullable(child):
            return type(node).__name__, _type_key(child)


def _to_part(members: list[Any], depth: int) -> Node:
    """Joins the like items of a sequence into one node."""
    first = members[0]
    if isinstance(first, list):
        offsets = offsets_of(np.array(list(map(len, members))))
        return List(offsets, _to_sequence(list(chain.from_iterable(members)), depth + 1))
    if isinstance(first, dict):
        fields = {name: _to_sequence([m[name] for m in members], depth + 1) for name in first}
        return Struct(dict(fields), len(members))
    if isinstance(first, np.ndarray) or is_sparse(first):
        offsets = offsets_of(np.array([member.shape[0] for member in members]))
        joined = stacked(members, offsets) if is_sparse(first) else to_node(np.concatenate(members))
        return List(offsets, joined)
    if not isinstance(first, Node):
        return to_column(members)
    if is_column(first):
        return List(offsets_of(np.array([m.rows for m in members])), Joined(members))
    if isinstance(first, Dense):
        return Dense(np.stack([member.values for member in members]), first.dtype)
    return first
