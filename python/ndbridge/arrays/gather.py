"""Takes rows from many tables as if they were one. Their elements may be packed."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import Any, cast

import numpy as np

from . import loops
from .concat import concat, of_one_kind
from .dtypes import Array
from .nodes import (
    CodedText,
    Dense,
    List,
    Node,
    Nullable,
    Sparse,
    Struct,
    Text,
    as_column,
    index_dtype,
)
from .packed import Allocate, Packed, on_the_heap, unpacked
from .runs import joined_offsets, offsets_of
from .selection import Selection

Take = Callable[[Selection], Any]


def gatherer(
    tables: Sequence[Struct], allocate: Allocate = on_the_heap
) -> Callable[[Array], Struct]:
    """Makes a function that copies rows by their numbers, counted through all the tables."""
    return _Gatherer(allocate).of_tables(tables)


def thinned(tables: Sequence[Struct], rows: Array, allocate: Allocate) -> Struct:
    """Copies these rows into a table to gather from later, leaving packed elements packed."""
    return _Gatherer(allocate, keeps_packed=True).of_tables(tables)(rows)


def unpacked_node(node: Node) -> Node:
    """Widens every `Packed` in the node to a plain array."""
    match node:
        case Dense(Packed()):
            return Dense(unpacked(node.values), node.dtype)
        case Sparse():
            return replace(node, indices=unpacked(node.indices), values=unpacked(node.values))
        case _:
            return node.map_children(unpacked_node)


@dataclass
class _Gatherer:
    allocate: Allocate
    keeps_packed: bool = False
    _is_parted: bool = False  # whether any column is left in its pieces

    def of_tables(self, tables: Sequence[Struct]) -> Callable[[Array], Struct]:
        firsts = offsets_of(np.array([table.rows for table in tables], np.int64))[:-1]
        take = self._node_taker(tables)
        is_parted = len(tables) > 1 and self._is_parted

        def gather(rows: Array) -> Struct:
            parts = loops.chosen.find(firsts, rows) if is_parted else None
            return cast(Struct, take(Selection(rows, None, parts)))

        return gather

    def _node_taker(self, nodes: Sequence[Any]) -> Take:
        """Makes a function that takes selected rows from the pieces of one column."""
        nodes = _unpack_to_one_kind(nodes)
        match first := as_column(nodes[0]):
            case Dense():
                values = self._array_taker(nodes, "values")
                return lambda rows: Dense(values(rows), first.dtype)
            case Sparse():
                indices, values = (
                    self._array_taker(nodes, "indices"),
                    self._array_taker(nodes, "values"),
                )
                form = first.dtype, first.width, first.all_dense
                return _run_taker(nodes, lambda r: Sparse(r.offsets, indices(r), values(r), *form))
            case Text() if coded := _as_coded_text(nodes):
                return lambda rows: coded.take(rows.numbers)
            case Text():
                data = self._array_taker(nodes, "data")
                return _run_taker(nodes, lambda runs: Text(runs.offsets, data(runs), first.kind))
            case List():
                items = self._node_taker([node.item for node in nodes])
                return _run_taker(nodes, lambda runs: List(runs.offsets, items(runs)))
            case Nullable():
                inner, valid = (
                    self._node_taker([n.inner for n in nodes]),
                    self._array_taker(nodes, "valid"),
                )
                return lambda rows: Nullable(inner(rows), valid(rows))
            case Struct():
                fields = {
                    n: self._node_taker([node.fields[n] for node in nodes]) for n in first.fields
                }
                return lambda rows: Struct({n: take(rows) for n, take in fields.items()}, rows.rows)

    def _array_taker(self, nodes: Sequence[Any], attribute: str) -> Take:
        parts, self._is_parted = [getattr(node, attribute) for node in nodes], True
        if not self.keeps_packed:
            return loops.taker(parts, self.allocate)
        if len(set(map(_packing_of, parts))) > 1 or not isinstance(parts[0], Packed):
            return loops.taker(parts, self.allocate, self.allocate)
        words = loops.taker([part.words for part in parts], self.allocate, self.allocate)
        return lambda rows: replace(parts[0], words=words(rows))


def _packing_of(part: Array | Packed) -> object:
    return (part.mode, part.words.itemsize, id(part.entries)) if isinstance(part, Packed) else None


def _unpack_to_one_kind(nodes: Sequence[Any]) -> Sequence[Any]:
    forms = {(type(n), n.indices.dtype if isinstance(n, Sparse) else None) for n in nodes}
    forms |= {(Sparse, np.dtype(index_dtype(n.width))) for n in nodes if isinstance(n, Sparse)}
    is_mixed = len(forms) > 1 and {kind for kind, _ in forms} <= {Dense, Sparse}
    return of_one_kind(list(map(unpacked_node, nodes)) if is_mixed else nodes)


def _as_coded_text(nodes: Sequence[Text]) -> CodedText | None:
    """Joins text columns as codes, or gives None unless that more than halves the strings."""
    entries = [node.entries if isinstance(node, CodedText) else node for node in nodes]
    distinct = list(dict.fromkeys(entries))
    if 2 * sum(text.rows for text in distinct) >= sum(node.rows for node in nodes):
        return None
    whole, row = concat(distinct), 0
    firsts = dict(zip(distinct, accumulate((t.rows for t in distinct), initial=0), strict=False))
    codes = np.empty(sum(node.rows for node in nodes), np.min_scalar_type(whole.rows))
    for node, text in zip(nodes, entries, strict=True):
        own = codes[row : (row := row + node.rows)]
        own[:] = node.codes if isinstance(node, CodedText) else np.arange(node.rows)
        own += firsts[text]
    return CodedText(whole, codes)


def _run_taker(nodes: Sequence[Any], build: Callable[[Selection], Node]) -> Take:
    """Makes a function that finds the items of selected rows, and passes them to `build`."""
    offsets = nodes[0].offsets if len(nodes) == 1 else joined_offsets([n.offsets for n in nodes])
    return lambda rows: build(rows.under(offsets))
