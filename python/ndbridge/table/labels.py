"""Blanks the labels of erased rows in Spark's fields: see "Erased labels" in FORMAT.md."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from copy import deepcopy
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from ..arrays.cast import cast_values
from ..arrays.dtypes import NUMERIC, Array
from ..arrays.gather import unpacked_node
from ..arrays.nodes import Dense, List, Node, Sparse, Struct
from ..arrays.nulls import without_nulls
from ..arrays.types import ColumnType
from ..format.decode import decode
from ..format.documents import Json
from ..format.spans import Spans
from ..format.tensors import TensorFile
from ..stores.store import Store
from . import spark_fields
from .shards import Shard
from .spark_fields import BLANKED, items_of, lookup

Path = tuple[str, ...]  # the names of a column and of the fields that lead into it
_READ_BYTES = 16 << 20


class Label(NamedTuple):
    """A number that has a text in a column, or in one feature of a vector."""

    path: Path
    feature: int  # 0 for a column of single numbers
    number: int  # 1 for a one-hot feature, whose name is its label


def texts_of(table: ColumnType) -> dict[Label, str]:
    """The text of each label that is not blank."""
    found = {}
    for path, feature, attribute, is_one_hot in _attributes(spark_fields.of(table)):
        texts = dict(enumerate(items_of(attribute, "vals")))
        if is_one_hot and "name" in attribute:
            texts[1] = attribute["name"]
        for number in texts.keys() - items_of(attribute, BLANKED):
            found[Label(path, feature, number)] = texts[number]
    return found


def blanked(table: ColumnType, labels: Collection[Label]) -> ColumnType:
    """The schema without the texts of these labels, whose numbers stay taken."""
    names = {label.path[0] for label in labels} & table.fields.keys()
    fields = {name: deepcopy(table.fields[name].spark) for name in names}
    by_place = {place: [label.number for label in some] for place, some in _by_feature(labels)}
    for path, feature, attribute, is_one_hot in _attributes(fields):
        texts = items_of(attribute, "vals")
        numbers = [n for n in by_place.get((path, feature), ()) if n < len(texts) or is_one_hot]
        for number in numbers:
            if number < len(texts):
                texts[number] = ""
            if is_one_hot and number == 1:
                attribute.pop("name", None)
        if numbers:
            attribute[BLANKED] = sorted({*items_of(attribute, BLANKED), *numbers})
    return spark_fields.attach(table, fields)


def without_erased(
    added: ColumnType, old: ColumnType, shards: Iterable[Shard], store: Store
) -> ColumnType:
    """The type of new rows, without the labels that `old` has blanked and that they do not use."""
    blanks = {
        Label(path, feature, number)
        for path, feature, attribute, _ in _attributes(spark_fields.of(old))
        for number in items_of(attribute, BLANKED)
    }
    unused = blanks and blanks & texts_of(added).keys()
    for shard in shards:
        for name in {label.path[0] for label in unused}:
            for table in _read_column(shard, name, store):
                unused -= Finder(unused).used_by(table)
    return blanked(added, unused) if unused else added


class Finder:
    """Tells which of some labels the rows of a table use."""

    def __init__(self, labels: Iterable[Label]) -> None:
        self._codes: dict[Path, Array] = {}
        for path, some in groupby(sorted(labels), lambda label: label.path):
            self._codes[path] = np.array([label.feature << 32 | label.number for label in some])
        self.columns = list(dict.fromkeys(path[0] for path in self._codes))

    def used_by(self, table: Struct) -> set[Label]:
        used: set[Label] = set()
        for path, wanted in self._codes.items():
            codes = _codes(table, path, wanted)
            found = wanted[np.isin(wanted, codes)].tolist()
            used.update(Label(path, *divmod(code, 1 << 32)) for code in found)
        return used


def _codes(node: Node, path: Path, wanted: Array) -> Array:
    """The feature and the number of each value at this path, packed as `wanted` are."""
    node = without_nulls(node)
    if isinstance(node, Struct) and path and path[0] in node.fields:
        return _codes(node.fields[path[0]], path[1:], wanted)
    if isinstance(node, List) and path:
        return _codes(node.item, path, wanted)
    if isinstance(node, List):  # vectors that were stored as lists
        lengths = np.diff(node.offsets)
        features = np.arange(node.offsets[-1]) - node.offsets[:-1].repeat(lengths)
        values = node.item
        return _pack_codes(features, values) if isinstance(values, Dense) else wanted[:0]
    if path or not isinstance(node, Dense | Sparse) or not node.rows:
        return wanted[:0]
    features = np.unique(wanted >> 32)
    if isinstance(node, Dense):
        matrix = node.values.reshape(node.rows, -1)
        features = features[features < matrix.shape[1]]
        return _pack_codes(features, Dense(matrix[:, features], node.dtype))
    stored, counts = np.unique(node.indices, return_counts=True)
    with_zeros = np.setdiff1d(features, stored[counts == node.rows])
    return np.append(_pack_codes(node.indices, Dense(node.values, node.dtype)), with_zeros << 32)


def _pack_codes(features: Array, values: Dense) -> Array:
    if values.dtype not in NUMERIC:
        return np.zeros(0, np.int64)
    numbers = cast_values(values.values, values.dtype, "float64")
    is_label = (numbers >= 0) & (numbers < 1 << 31) & (numbers == np.floor(numbers))
    codes = features.astype(np.int64) << 32 | np.where(is_label, numbers, 0).astype(np.int64)
    return np.asarray(codes[is_label])


def _by_feature(labels: Iterable[Label]) -> Iterator[tuple[tuple[Path, int], Iterator[Label]]]:
    return groupby(sorted(labels), lambda label: (label.path, label.feature))


def _attributes(
    fields: Mapping[str, Any], above: Path = ()
) -> Iterator[tuple[Path, int, Json, bool]]:
    """Each attribute that can have labels, with its path, its feature, and if it is one-hot."""
    for name, field in fields.items():
        path, ml_attr = (*above, name), lookup(field, "metadata", "ml_attr")
        if items_of(ml_attr, "vals"):
            yield path, 0, ml_attr, False
        for group in ("nominal", "binary"):
            for attribute in items_of(lookup(ml_attr, "attrs"), group):
                if type(feature := lookup(attribute, "idx")) is int:
                    yield path, feature, attribute, group == "binary"
        inner = lookup(field, "type")
        while element := lookup(inner, "elementType"):
            inner = element
        yield from _attributes({lookup(f, "name"): f for f in items_of(inner, "fields")}, path)


def _read_column(shard: Shard, name: str, store: Store) -> Iterator[Struct]:
    """Reads one column of a shard that has just been written, in tables of bounded size."""
    file = next((part for part in shard.parts if name in part.names), shard.parts[0])
    column = decode(TensorFile(store.open(file.path), True)).fields[name]
    step = 1 + shard.rows * _READ_BYTES // shard.decoded_bytes
    for start in range(0, shard.rows, step):
        node = unpacked_node(column.read(Spans.one(start, min(start + step, shard.rows))))
        yield Struct({name: node}, node.rows)
