"""SageMaker's RecordIO-protobuf."""

import math
import struct
from dataclasses import replace
from typing import BinaryIO

import numpy as np

from ..arrays.cast import cast_exactly
from ..arrays.dtypes import FLOATS, NUMERIC, Array
from ..arrays.layouts import stack
from ..arrays.nodes import Dense, List, Node, Sparse, Struct, with_nulls
from ..arrays.nulls import spread
from ..arrays.runs import even_offsets, offsets_of, positions
from ..arrays.sparse import from_rows
from ..errors import DamagedError, InvalidError, UnsupportedError
from .codec import Content, Input, Options, features_and_label
from .records import Frames, chunks, raw_table
from .wire import MALFORMED, Fields, Rows, Spans

_MAGIC = 0xCED7230A
_LENGTH_BITS = 29
_WHOLE, _FIRST, _MIDDLE, _LAST = range(4)
_TENSORS = {"float32": 2, "float64": 3, "int32": 7}
_BYTES = 9


def read(source: Input, options: Options) -> Content:
    return Content(map(raw_table if options.raw else _table, chunks(source, _next_record)))


def _next_record(frames: Frames) -> bytes | None:
    """The parts of a split record are joined as they are, as Amazon's own reader does."""
    start, parts = frames.position, list[bytes]()
    while header := frames.read(8, start, may_end=not parts):
        magic, word = struct.unpack("<II", header)
        part, length = divmod(word, 1 << _LENGTH_BITS)
        if magic != _MAGIC or part not in ((_MIDDLE, _LAST) if parts else (_WHOLE, _FIRST)):
            problem = "is a part out of order" if magic == _MAGIC else "lacks the magic number"
            raise DamagedError(f"the frame at byte {frames.position - 8} {problem}")
        parts.append(frames.read(length + -length % 4, start)[:length])
        if part in (_WHOLE, _LAST):
            return b"".join(parts)
    return None


def _table(records: Spans) -> Struct:
    fields, columns = records.fields(), dict[str, Node]()
    for number, name in ((1, "features"), (2, "label")):
        for key, value in fields.entries(number).items():
            columns[name if key == "values" else f"{name}.{key}"] = _value(
                value, records, number == 2
            )
    if not columns:
        records.refuse(np.ones(len(records), bool), MALFORMED)
        columns["features"] = Dense(np.zeros((0, 0), np.float32), "float32")
    for number, name in ((3, "uid"), (4, "metadata"), (5, "configuration")):
        texts, present = fields.message(number)
        if present.any():
            columns[name] = with_nulls(texts.text("text"), None if present.all() else present)
    return Struct(columns, len(records))


def _value(value: Fields, records: Spans, is_label: bool) -> Node:
    kinds = {
        dtype: value.message(number) for dtype, number in (_TENSORS | {"bytes": _BYTES}).items()
    }
    dtype = max(kinds, key=lambda kind: kinds[kind][1].sum())
    tensors, present = kinds[dtype]
    records.refuse(
        ~present & np.any([found for _, found in kinds.values()], axis=0),
        f"is not {dtype}, as the others are",
    )
    records.refuse(np.full(len(records), not present.any()), MALFORMED)
    fields = tensors.take(present).fields()
    node: Node
    if dtype == "bytes":
        node = List(fields.offsets(items := fields.messages(1)), items.text())
    else:
        node = _tensor(fields, dtype, records.take(present))
    if is_label and isinstance(node, Dense) and node.values.shape[1:] == (1,):
        node = Dense(node.values[:, 0], dtype)
    return node if present.all() else with_nulls(spread(node, present), present)


def _tensor(fields: Fields, dtype: str, records: Spans) -> Node:
    offsets, values = fields.numbers(1, dtype)
    (key_offsets, keys), (shape_offsets, axes) = (
        fields.numbers(2, "int64"),
        fields.numbers(3, "int64"),
    )
    lengths, ranks = np.diff(offsets), np.diff(shape_offsets)
    # An empty sparse row has a shape and nothing else.
    is_sparse = (np.diff(key_offsets) > 0) | ((lengths == 0) & (ranks > 0))
    rank = ranks.max()
    records.refuse(
        (ranks != rank) & (is_sparse | (ranks > 0)) | (is_sparse & (ranks == 0)),
        "lacks the shape that it needs",
    )
    shapes = axes.reshape(-1, max(rank, 1))
    shape = shapes[0].tolist() if rank else [int(lengths[0])]
    records.take(ranks > 0).refuse(
        ((shapes != shape) | (shapes < 0)).any(axis=1), f"is not of shape {shape}"
    )
    width = math.prod(shape)
    if not rank and (lengths != width).any():
        return List(offsets, Dense(values, dtype))
    records.refuse(
        lengths != np.where(is_sparse, np.diff(key_offsets), width),
        "has too many or too few values",
    )
    if not is_sparse.any():
        return Dense(values.reshape(len(lengths), *shape), dtype)
    indices = positions(np.zeros_like(lengths), lengths)
    indices[np.repeat(is_sparse, lengths)] = keys
    records.refuse(
        np.diff(offsets_of((indices < 0) | (indices >= width))[offsets]) > 0,
        f"has a key outside its {width} columns",
    )
    return replace(from_rows(offsets, indices, values, width), had_dense=not is_sparse.all())


def write(stream: BinaryIO, content: Content, options: Options) -> None:
    for table in content.tables():
        features, label = features_and_label(table)
        if not table.rows:
            continue
        records = _encode(features).entry("values", 1)
        if label:
            records += _encode(label).entry("values", 2)
        if records.lengths.max() >> _LENGTH_BITS:
            raise InvalidError("a row takes over 512 MiB, the most that a frame can hold")
        padding = offsets_of(-records.lengths % 4)
        header = Rows.constant(struct.pack("<I", _MAGIC), table.rows) + Rows.each(
            records.lengths.astype(np.uint32)
        )
        stream.write(
            (header + records + Rows.of(padding, np.zeros(padding[-1], np.uint8)))
            .joined()
            .data.data
        )


def _encode(node: Node) -> Rows:
    rows, shape = node.rows, list[int]()
    if isinstance(node, Sparse):
        offsets, shape = node.offsets, [node.width or 0]
    else:
        node = stack(node)
        offsets = even_offsets(rows, math.prod(node.values.shape[1:]))
        shape = list(node.values.shape[1:]) if node.values.ndim > 2 else []
    if node.dtype not in NUMERIC:
        raise UnsupportedError(f"RecordIO has no {node.dtype}; cast it with dtypes=")
    dtype = node.dtype if node.dtype in _TENSORS else "float32" if node.dtype in FLOATS else "int32"
    values: Array = cast_exactly(node.values.reshape(-1), node.dtype, dtype)
    tensor = (Rows.varints if dtype == "int32" else Rows.of)(offsets, values).packed(1)
    if isinstance(node, Sparse):
        tensor += Rows.varints(offsets, node.indices).packed(2)
    if shape:
        tensor += Rows.varints(even_offsets(rows, len(shape)), np.tile(shape, rows)).packed(3)
    return tensor.field(_TENSORS[dtype])
