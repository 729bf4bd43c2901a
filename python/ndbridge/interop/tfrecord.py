"""TFRecord files of `tf.train.Example`, without TensorFlow. `SequenceExample`s are read too."""

import struct
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import reduce
from operator import add
from typing import Any, BinaryIO

import numpy as np

from ..arrays import text
from ..arrays.cast import cast_exactly
from ..arrays.dtypes import FLOATS, NUMERIC, Array
from ..arrays.layouts import arrange
from ..arrays.nodes import Dense, List, Node, Sparse, Struct, Text, split_nulls, with_nulls
from ..arrays.nulls import blank, spread
from ..arrays.runs import even_offsets
from ..errors import DamagedError, InvalidError, UnsupportedError, about, require
from .codec import Content, Input, Options, without_nulls
from .records import Frames, chunks, raw_table
from .wire import MALFORMED, Fields, Rows, Spans

_KINDS = {"bytes": 1, "float32": 2, "int64": 3}
_crc32c = require("google_crc32c", "formats").value


@dataclass(frozen=True)
class _Feature:
    """What all the records say of one name."""

    kind: str | None = None
    single: bool = True
    steps: bool = False  # it is a SequenceExample's list of features


def _masked(crc: Any) -> Any:
    return ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF


def _next_record(frames: Frames) -> bytes | None:
    start = frames.position
    if not (header := frames.read(12, start, may_end=True)):
        return None
    length, checksum = struct.unpack("<QI", header)
    if checksum == _masked(_crc32c(header[:8])):
        record = frames.read(length, start)
        if int.from_bytes(frames.read(4, start), "little") == _masked(_crc32c(record)):
            return record
    raise DamagedError(f"the record at byte {start} fails its checksum")


def read(source: Input, options: Options) -> Content:
    """Reads the file twice: it has no schema, and any record may bring a new feature."""
    if options.raw:
        return Content(map(raw_table, chunks(source, _next_record)))
    features: dict[str, _Feature] = {}
    for records in chunks(source, _next_record):
        for name, (values, steps) in _features(records).items():
            known = features.get(name, _Feature(steps=steps is not None))
            for kind, number in _KINDS.items():
                lists, present = values.message(number)
                if present.any():
                    lists.refuse(
                        present & (known.kind not in (None, kind)),
                        f"has {name!r} as {kind}, and others as {known.kind}",
                    )
                    single = bool((np.diff(_lists(values, kind)[0].offsets)[present] == 1).all())
                    known = replace(known, kind=kind, single=known.single and single)
            features[name] = known
    if not features:
        raise InvalidError("it holds no features")
    return Content(_tables(source, dict(sorted(features.items())), options))


def _features(records: Spans) -> dict[str, tuple[Fields, Array | None]]:
    """Each name's Feature messages, with the offsets of its steps if it has them."""
    example = records.fields()
    example.spans.refuse(example.tags >> 3 > 2, MALFORMED)
    found: dict[str, tuple[Fields, Array | None]] = {}
    found |= {name: (f, None) for name, f in example.message(1)[0].fields().entries(1).items()}
    for name, lists in example.message(2)[0].fields().entries(1).items():
        if name in found:
            raise InvalidError(f"{name!r} names both a feature and a list of features")
        found[name] = (steps := lists.messages(1)).fields(), lists.offsets(steps)
    return found


def _lists(values: Fields, kind: str) -> tuple[List, Array]:
    lists, present = values.message(_KINDS[kind])
    fields = lists.fields()
    if kind == "bytes":
        return List(fields.offsets(items := fields.messages(1)), items.text()), present
    offsets, numbers = fields.numbers(1, kind)
    return List(offsets, Dense(numbers, kind)), present


def _tables(source: Input, features: dict[str, _Feature], options: Options) -> Iterator[Struct]:
    for records in chunks(source, _next_record):
        found, columns = _features(records), {}
        nothing = replace(records, ends=records.starts)
        for name, feature in features.items():
            absent = (nothing.take(np.zeros(0, int)).fields(), even_offsets(len(records), 0))
            values, steps = found.get(name, absent if feature.steps else (nothing.fields(), None))
            lists, present = _lists(values, feature.kind or "bytes")
            if isinstance(lists.item, Text) and options.dtypes.get(name) == "text":
                lists = List(lists.offsets, replace(lists.item, kind="text"))
            single = feature.single and name not in options.shapes
            node = with_nulls(
                spread(lists.item, present) if single else lists, None if present.all() else present
            )
            columns[name] = node if steps is None else List(steps, node)
        yield Struct(columns, len(records))


def write(stream: BinaryIO, content: Content, options: Options) -> None:
    for table in content.tables():
        entries: dict[str, Rows] = {}
        for name, column in table.fields.items():
            with about(f"column {name!r}"):
                inner, valid = split_nulls(column)
                for key, node in _as_features(
                    name, inner if valid is None else blank(inner, valid)
                ).items():
                    if key in entries or (key != name and key in table.fields):
                        raise InvalidError(f"the feature name {key!r} is used twice")
                    feature = _encode(node)
                    entries[key] = (feature if valid is None else feature.only(valid)).entry(key, 1)
        if table.rows:
            records = reduce(add, entries.values()).field(1).joined()
            lengths = Rows.each(np.diff(records.offsets))
            framed = (
                lengths
                + _checksums(lengths.joined())
                + Rows.of(records.offsets, records.data)
                + _checksums(records)
            )
            stream.write(framed.joined().data.data)


def _checksums(rows: Text) -> Rows:
    checksums = np.fromiter(map(_crc32c, text.to_objects(rows)), np.int64, rows.rows)
    return Rows.each(_masked(checksums).astype(np.uint32))


def _as_features(name: str, node: Node) -> dict[str, List]:
    """A sparse column becomes what `tf.io.SparseFeature` reads, and its width."""
    if isinstance(node, Sparse):
        return {
            f"{name}.indices": List(node.offsets, Dense(node.indices.astype(np.int64), "int64")),
            f"{name}.values": List(node.offsets, Dense(node.values, node.dtype)),
            **_as_features(f"{name}.size", Dense(np.full(node.rows, node.width or 0), "int64")),
        }
    if isinstance(node, Dense) and node.values.ndim > 1:
        node = arrange(node, "ragged", None)
    return {name: node if isinstance(node, List) else List(even_offsets(node.rows, 1), node)}


def _encode(lists: List) -> Rows:
    items = without_nulls(lists.item)
    if isinstance(items, Text):
        each = Rows.of(items.offsets, items.data).field(1).joined()
        return Rows.of(each.offsets[lists.offsets], each.data).field(_KINDS["bytes"])
    if not isinstance(items, Dense) or items.values.ndim > 1:
        raise UnsupportedError(
            "an Example holds flat lists; flatten it with shapes=, or see columns="
        )
    if items.dtype == "float64" or items.dtype not in NUMERIC:
        raise InvalidError(
            f"an Example holds float32 and int64, not {items.dtype}; ask for one in dtypes="
        )
    kind = "float32" if items.dtype in FLOATS else "int64"
    values = cast_exactly(items.values, items.dtype, kind)
    encode = Rows.of if kind == "float32" else Rows.varints
    return encode(lists.offsets, values).packed(1).field(_KINDS[kind])
