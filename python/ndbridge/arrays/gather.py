"""Takes rows from many tables as if they were one. Their elements may be packed."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import Any

import numpy as np

from ..errors import InvalidError
from . import kernel, loops
from .concat import concat, of_one_kind
from .dtypes import Array
from .early import Early, cast_packed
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
from .records import Records, is_scalar
from .runs import joined_offsets, offsets_of
from .selection import Selection

Take = Callable[[Selection], Any]
_COLUMNS_WORTH_RECORDS = 3


def gatherer(
    tables: Sequence[Struct], allocate: Allocate = on_the_heap, early: Early | None = None
) -> Callable[[Array], Struct]:
    """Makes a function that copies rows by their numbers, counted through all the tables.

    `early` says that most of the rows will be gathered, so that it pays to prepare them.
    """
    names = list(tables[0].fields)
    scalars = {n: [t.fields[n] for t in tables] for n in (names if early else ())}
    scalars = {name: nodes for name, nodes in scalars.items() if all(map(is_scalar, nodes))}
    if not early or loops.chosen is not kernel or len(scalars) < _COLUMNS_WORTH_RECORDS:
        return _Gatherer(allocate, early).of_tables(tables)
    try:
        records = Records(scalars, early, allocate)
    except InvalidError:  # the view then casts, and tells of the value if a batch has it
        records = Records(scalars, Early(), allocate)
    others = [name for name in names if name not in scalars]
    take = _Gatherer(allocate, early).of_tables([table.only(others) for table in tables])

    def gather(rows: Array) -> Struct:
        found = records.gather(rows) | take(rows).fields
        return Struct({name: found.pop(name) for name in names if name in found} | found, len(rows))

    return gather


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
    early: Early | None = None
    keeps_packed: bool = False
    _is_parted: bool = False  # whether any column is left in its pieces

    def of_tables(self, tables: Sequence[Struct]) -> Callable[[Array], Struct]:
        firsts = offsets_of(np.array([table.rows for table in tables], np.int64))[:-1]
        early = self.early or Early()
        dtypes = {name: d for name, d in early.dtypes.items() if name not in early.fillers}
        fields = {
            n: self._node_taker([t.fields[n] for t in tables], dtypes.get(n))
            for n in tables[0].fields
        }
        is_parted = len(tables) > 1 and self._is_parted

        def gather(rows: Array) -> Struct:
            parts = loops.chosen.find(firsts, rows) if is_parted else None
            chosen = Selection(rows, None, parts)
            return Struct({name: take(chosen) for name, take in fields.items()}, len(rows))

        return gather

    def _node_taker(self, nodes: Sequence[Any], wanted: str | None = None) -> Take:
        """Makes a function that takes rows from the pieces of a column, as `wanted` if it can."""
        nodes = _unpack_to_one_kind(nodes)
        match first := as_column(nodes[0]):
            case Dense():
                values, dtype = self._values_taker(nodes, wanted)
                return lambda rows: Dense(values(rows), dtype)
            case Sparse():
                indices = self._array_taker([node.indices for node in nodes])
                values, dtype = self._values_taker(nodes, wanted)
                form = dtype, first.width, first.all_dense
                return _run_taker(nodes, lambda r: Sparse(r.offsets, indices(r), values(r), *form))
            case Text() if coded := _as_coded_text(self._with_repeats_coded(nodes)):
                return lambda rows: coded.take(rows.numbers)
            case Text():
                data = self._array_taker([node.data for node in nodes])
                return _run_taker(nodes, lambda runs: Text(runs.offsets, data(runs), first.kind))
            case List():
                items = self._node_taker([node.item for node in nodes], wanted)
                return _run_taker(nodes, lambda runs: List(runs.offsets, items(runs)))
            case Nullable():
                inner = self._node_taker([node.inner for node in nodes], wanted)
                valid = self._array_taker([node.valid for node in nodes])
                return lambda rows: Nullable(inner(rows), valid(rows))
            case Struct():
                fields = {
                    n: self._node_taker([node.fields[n] for node in nodes]) for n in first.fields
                }
                return lambda rows: Struct({n: take(rows) for n, take in fields.items()}, rows.rows)

    def _values_taker(self, nodes: Sequence[Any], wanted: str | None) -> tuple[Take, str]:
        parts, dtype = [node.values for node in nodes], nodes[0].dtype
        if wanted and wanted != dtype and (cast := cast_packed(parts, dtype, wanted)):
            return self._array_taker(cast), wanted
        return self._array_taker(parts), dtype

    def _array_taker(self, parts: Sequence[Any]) -> Take:
        self._is_parted = True
        if not self.keeps_packed:
            return loops.taker(parts, self.allocate)
        if len(set(map(_packing_of, parts))) > 1 or not isinstance(parts[0], Packed):
            return loops.taker(parts, self.allocate, self.allocate)
        words = loops.taker([part.words for part in parts], self.allocate, self.allocate)
        return lambda rows: replace(parts[0], words=words(rows))

    def _with_repeats_coded(self, nodes: Sequence[Text]) -> Sequence[Text]:
        """Codes the pieces that spell out each row, if their rows repeat."""
        plain = [node for node in nodes if not isinstance(node, CodedText)] if self.early else []
        bounds = offsets_of(np.array([node.rows for node in plain], np.int64))
        lists = [(node.offsets, node.data) for node in plain]
        if not (lists and (numbered := loops.chosen.number(lists, int(bounds[-1]) // 4))):
            return nodes
        codes, firsts = numbered
        pieces = zip(
            plain, np.split(firsts, firsts.searchsorted(bounds[1:-1])), bounds, strict=False
        )
        entries = concat([node.take(own - first) for node, own, first in pieces if len(own)])
        coded = dict(zip(plain, np.split(codes, bounds[1:-1]), strict=True))
        return [CodedText(entries, coded[node]) if node in coded else node for node in nodes]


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
    return lambda rows: build(loops.under(rows, offsets))
