"""TFRecord files of `tf.train.Example`, without TensorFlow. `SequenceExample`s are read too."""

import struct
from dataclasses import dataclass, replace
from functools import partial, reduce
from itertools import compress
from operator import add, attrgetter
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
from .inputs import reading
from .messages import CLASSES, Message, as_lists, offsets
from .records import MALFORMED, Chunk, Frames, chunks, refuse
from .wire import EncodedRows

_KINDS = {"bytes": 1, "float32": 2, "int64": 3}  # the field numbers in a Feature
_crc32c = require("google_crc32c", "formats").value


@dataclass(frozen=True)
class _Feature:
    """The type and layout of one feature, as found in all the records."""

    kind: str | None = None
    single: bool = True  # each record that has it has one value
    steps: bool = False  # it is a SequenceExample's list of features


def _masked_crc(crc: Any) -> Any:
    return ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF


def _next_record(frames: Frames) -> bytes | None:
    start = frames.position
    if not (header := frames.read(12, start, may_end=True)):
        return None
    length, checksum = struct.unpack("<QI", header)
    if checksum == _masked_crc(_crc32c(header[:8])):
        record = frames.read(length, start)
        if int.from_bytes(frames.read(4, start), "little") == _masked_crc(_crc32c(record)):
            return record
    raise DamagedError(f"the record at byte {start} fails its checksum")


def read_parts(sources: list[Input], options: Options) -> list[Content]:
    """Reads files as one table, in two passes, since any record may bring a new feature."""
    if options.raw:
        return [Content(map(Chunk.raw_table, chunks(s, _next_record))) for s in sources]
    features: dict[str, _Feature] = {}
    for source in sources:
        with reading(source.part):
            for chunk in chunks(source, _next_record):
                _find_features(chunk, features, options)
    if not features:
        raise InvalidError("it holds no features")
    options.check_columns(features)
    features = {name: features[name] for name in sorted(features) if options.wants(name)}
    table = partial(_table, features=features, options=options)
    return [Content(map(table, chunks(source, _next_record))) for source in sources]


def _find_features(chunk: Chunk, features: dict[str, _Feature], options: Options) -> None:
    examples = chunk.parse("SequenceExample")
    if not _is_example(b"".join(chunk.records)):  # messages end to end are one message
        refuse(chunk.places[[not _is_example(record) for record in chunk.records]], MALFORMED)
    plain, stepped = [e.features.named for e in examples], [e.lists.named for e in examples]
    for steps, maps in ((False, plain), (True, stepped)):
        for name in sorted(set().union(*maps)):
            known = features.setdefault(name, _Feature(steps=steps))
            if not options.wants(name):
                continue
            if known.steps != steps:
                raise InvalidError(f"{name!r} names both a feature and a list of features")
            values, bounds = _values(maps, name, steps)
            places = np.repeat(chunk.places, np.diff(bounds))
            features[name] = _observe(name, known, values, places)
            # In a list of Examples, as for ranking, a whole feature stands where a name would.
            if name.startswith("\n") and not features[name].kind:
                refuse(chunk.places, MALFORMED)


def _is_example(data: bytes) -> bool:
    """Tells whether the bytes are an Example, with no unknown field at any depth."""
    message = CLASSES["Entries"].FromString(data)
    size = message.ByteSize()
    message.DiscardUnknownFields()
    return bool(message.ByteSize() == size)


def _values(maps: list[Message], name: str, steps: bool) -> tuple[list[Message], Array]:
    """Gives the Feature messages of that name, and each record's offset among them."""
    found = [named[name] for named in maps]  # a map gives an empty message for an absent name
    if not steps:
        return found, even_offsets(len(found), 1)
    return [step for message in found for step in message.steps], offsets(found, "steps")


def _observe(name: str, known: _Feature, values: list[Message], places: Array) -> _Feature:
    kinds = [value.WhichOneof("kind") for value in values]
    if (kind := known.kind or next(filter(None, kinds), None)) is None:
        return known
    for other in sorted(set(kinds) - {kind, None}):
        refuse(places[np.array(kinds) == other], f"has {name!r} as {other}, and others as {kind}")
    lengths = (len(getattr(value, kind).values) for value in compress(values, kinds))
    return replace(known, kind=kind, single=known.single and set(lengths) <= {1})


def _table(chunk: Chunk, features: dict[str, _Feature], options: Options) -> Struct:
    examples, columns = chunk.parse("SequenceExample"), {}
    plain, stepped = [e.features.named for e in examples], [e.lists.named for e in examples]
    for name, feature in features.items():
        values, bounds = _values(stepped if feature.steps else plain, name, feature.steps)
        kind = feature.kind or "bytes"
        present = np.array([value.HasField(kind) for value in values], bool)
        lists = as_lists(list(map(attrgetter(kind), values)), kind)
        if isinstance(lists.item, Text) and options.dtypes.get(name) == "text":
            lists = List(lists.offsets, replace(lists.item, kind="text"))
        single = feature.single and name not in options.shapes
        node = spread(lists.item, present) if single else lists
        node = with_nulls(node, None if present.all() else present)
        columns[name] = List(bounds, node) if feature.steps else node
    return Struct(columns, len(examples))


def write(stream: BinaryIO, content: Content, options: Options) -> None:
    for table in content.tables():
        entries: dict[str, EncodedRows] = {}
        for name, column in table.fields.items():
            with about(f"column {name!r}"):
                inner, valid = split_nulls(column)
                inner = inner if valid is None else blank(inner, valid)
                for key, node in _as_features(name, inner).items():
                    if key in entries or (key != name and key in table.fields):
                        raise InvalidError(f"the feature name {key!r} is used twice")
                    feature = _encode(node)
                    entries[key] = (feature if valid is None else feature.only(valid)).entry(key, 1)
        if table.rows:
            records = reduce(add, entries.values()).field(1).joined()
            lengths = EncodedRows.each(np.diff(records.offsets))
            header = lengths + _checksums(lengths.joined())
            frames = header + EncodedRows.of(records.offsets, records.data) + _checksums(records)
            stream.write(frames.joined().data.data)


def _checksums(rows: Text) -> EncodedRows:
    checksums = np.fromiter(map(_crc32c, text.to_objects(rows)), np.int64, rows.rows)
    return EncodedRows.each(_masked_crc(checksums).astype(np.uint32))


def _as_features(name: str, node: Node) -> dict[str, List]:
    """Converts a column to features. A sparse one gives its indices, values and width."""
    match node:
        case Sparse():
            widths = Dense(np.full(node.rows, node.width or 0), "int64")
            indices = Dense(node.indices.astype(np.int64), "int64")
            return {
                f"{name}.indices": List(node.offsets, indices),
                f"{name}.values": List(node.offsets, Dense(node.values, node.dtype)),
                **_as_features(f"{name}.size", widths),
            }
        case Dense() if node.values.ndim > 1:
            return _as_features(name, arrange(node, "ragged", None))
        case List():
            return {name: node}
        case _:  # one value in each row; `_encode` refuses the kinds that an Example cannot hold
            return {name: List(even_offsets(node.rows, 1), node)}


def _encode(lists: List) -> EncodedRows:
    match items := without_nulls(lists.item):
        case Text():
            each = EncodedRows.of(items.offsets, items.data).field(1).joined()
            return EncodedRows.of(each.offsets[lists.offsets], each.data).field(_KINDS["bytes"])
        case Dense() if items.values.ndim == 1:
            if items.dtype == "float64" or items.dtype not in NUMERIC:
                raise InvalidError(
                    f"an Example holds float32 and int64, not {items.dtype}; ask for one in dtypes="
                )
            kind = "float32" if items.dtype in FLOATS else "int64"
            values = cast_exactly(items.values, items.dtype, kind)
            encode = EncodedRows.of if kind == "float32" else EncodedRows.varints
            return encode(lists.offsets, values).packed(1).field(_KINDS[kind])
        case _:
            raise UnsupportedError(
                "an Example holds flat lists; flatten it with shapes=, or see columns="
            )
