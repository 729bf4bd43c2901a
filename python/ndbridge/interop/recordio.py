"""SageMaker's RecordIO-protobuf."""

import math
import struct
from collections import Counter
from dataclasses import replace
from itertools import compress
from typing import BinaryIO

import numpy as np

from ..arrays import text
from ..arrays.cast import cast_exactly
from ..arrays.dtypes import FLOATS, NUMERIC, Array
from ..arrays.layouts import stack
from ..arrays.nodes import Dense, List, Node, Sparse, Struct, with_nulls
from ..arrays.nulls import spread
from ..arrays.runs import even_offsets, offsets_of, positions
from ..arrays.sparse import from_rows
from ..errors import DamagedError, InvalidError, UnsupportedError
from .codec import Content, Input, Options, features_and_label
from .messages import Message, as_lists, merged, numbers, offsets
from .records import MALFORMED, Chunk, Frames, chunks, refuse
from .wire import EncodedRows

_MAGIC = 0xCED7230A
_LENGTH_BITS = 29
_WHOLE, _FIRST, _MIDDLE, _LAST = range(4)
_TENSORS = {"float32": 2, "float64": 3, "int32": 7}  # the field numbers in a Value


def read(source: Input, options: Options) -> Content:
    return Content(map(Chunk.raw_table if options.raw else _table, chunks(source, _next_record)))


def _next_record(frames: Frames) -> bytes | None:
    """Reads the next record, and joins the parts of a split one as Amazon's reader does."""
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


def _table(chunk: Chunk) -> Struct:
    records, columns = chunk.parse("Record"), dict[str, Node]()
    for name in ("features", "label"):
        maps = [getattr(record, name) for record in records]
        for key in dict.fromkeys(key for named in maps for key in sorted(named)):
            column = _column([named[key] for named in maps], chunk.places, name == "label")
            columns[name if key == "values" else f"{name}.{key}"] = column
    if not columns:
        refuse(chunk.places, MALFORMED)
        columns["features"] = Dense(np.zeros((0, 0), np.float32), "float32")
    for name in ("uid", "metadata", "configuration"):
        if (present := np.diff(offsets(records, name)) > 0).any():
            texts = [b"".join(getattr(record, name)[-1:]) for record in records]
            node = replace(text.from_objects(texts, "bytes"), kind="text")
            columns[name] = with_nulls(node, None if present.all() else present)
    return Struct(columns, len(records))


def _column(values: list[Message], places: Array, is_label: bool) -> Node:
    kinds = [value.WhichOneof("kind") or "" for value in values]
    present = np.array(kinds) != ""
    if not present.any():
        refuse(places, MALFORMED)
    ((dtype, _),) = Counter(filter(None, kinds)).most_common(1)
    refuse(places[present & (np.array(kinds) != dtype)], f"is not {dtype}, as the others are")
    tensors = [getattr(value, dtype) for value in compress(values, kinds)]
    node = (
        as_lists(tensors, dtype) if dtype == "bytes" else _tensor(tensors, dtype, places[present])
    )
    if is_label and isinstance(node, Dense) and node.values.shape[1:] == (1,):
        node = Dense(node.values[:, 0], dtype)
    return node if present.all() else with_nulls(spread(node, present), present)


def _tensor(tensors: list[Message], dtype: str, places: Array) -> Node:
    whole, bounds = merged(tensors), offsets(tensors, "values")
    values, lengths = numbers(whole, dtype), np.diff(bounds)
    key_counts, ranks = np.diff(offsets(tensors, "keys")), np.diff(offsets(tensors, "shape"))
    # An empty sparse row has a shape and nothing else.
    is_sparse = (key_counts > 0) | ((lengths == 0) & (ranks > 0))
    rank = ranks.max()
    shapeless = np.where(ranks > 0, ranks != rank, is_sparse)
    refuse(places[shapeless], "lacks the shape that it needs")
    shapes = np.array(whole.shape, np.int64).reshape(-1, max(rank, 1))
    shape = shapes[0].tolist() if rank else [int(lengths[0])]
    misshapen = ((shapes != shape) | (shapes < 0)).any(axis=1)
    refuse(places[ranks > 0][misshapen], f"is not of shape {shape}")
    width = math.prod(shape)
    if not rank and (lengths != width).any():
        return List(bounds, Dense(values, dtype))
    miscounted = lengths != np.where(is_sparse, key_counts, width)
    refuse(places[miscounted], "has too many or too few values")
    if not is_sparse.any():
        return Dense(values.reshape(len(lengths), *shape), dtype)
    indices = positions(np.zeros_like(lengths), lengths)
    indices[np.repeat(is_sparse, lengths)] = np.array(whole.keys, np.int64)
    outside = (indices < 0) | (indices >= width)
    refuse(np.repeat(places, lengths)[outside], f"has a key outside its {width} columns")
    return from_rows(bounds, indices, values, width)


def write(stream: BinaryIO, content: Content, options: Options) -> None:
    for table in content.tables():
        features, label = features_and_label(table, options)
        if not table.rows:
            continue
        records = _encode(features).entry("values", 1)
        if label:
            records += _encode(label).entry("values", 2)
        if records.lengths.max() >> _LENGTH_BITS:
            raise InvalidError("a row takes over 512 MiB, the most that a frame can hold")
        gaps = offsets_of(-records.lengths % 4)
        magic = EncodedRows.constant(struct.pack("<I", _MAGIC), table.rows)
        frames = magic + EncodedRows.each(records.lengths.astype(np.uint32)) + records
        frames += EncodedRows.of(gaps, np.zeros(gaps[-1], np.uint8))
        stream.write(frames.joined().data.data)


def _encode(node: Node) -> EncodedRows:
    rows = node.rows
    if isinstance(node, Sparse):
        bounds, shape = node.offsets, [node.width or 0]
    else:
        node = stack(node)
        bounds = even_offsets(rows, math.prod(node.values.shape[1:]))
        shape = list(node.values.shape[1:]) if node.values.ndim > 2 else []
    if node.dtype not in NUMERIC:
        raise UnsupportedError(f"RecordIO has no {node.dtype}; cast it with dtypes=")
    dtype = node.dtype if node.dtype in _TENSORS else "float32" if node.dtype in FLOATS else "int32"
    values: Array = cast_exactly(node.values.reshape(-1), node.dtype, dtype)
    tensor = (EncodedRows.varints if dtype == "int32" else EncodedRows.of)(bounds, values).packed(1)
    if isinstance(node, Sparse):
        tensor += EncodedRows.varints(bounds, node.indices).packed(2)
    if shape:
        tensor += EncodedRows.varints(even_offsets(rows, len(shape)), np.tile(shape, rows)).packed(
            3
        )
    return tensor.field(_TENSORS[dtype])
