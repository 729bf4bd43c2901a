"""The protobuf messages of TFRecord and RecordIO, and their conversion to nodes."""

from operator import attrgetter
from typing import Any

import numpy as np

from ..arrays import text
from ..arrays.dtypes import Array
from ..arrays.nodes import Dense, List
from ..arrays.runs import offsets_of
from ..errors import require

Message = Any

# Each field is "label type name number". Declaring them here needs no generated code, which would
# tie us to some releases of protobuf. An Example is a SequenceExample with no lists of features.
_SCHEMA = {
    "Bytes": ["repeated bytes values 1"],
    "Packed": ["optional bytes values 1"],  # any list of numbers, as it is stored
    "Floats": ["repeated float values 1"],
    "Integers": ["repeated int64 values 1"],
    "Feature": ["oneof Bytes bytes 1", "oneof Floats float32 2", "oneof Integers int64 3"],
    "Features": ["map Feature named 1"],
    "FeatureList": ["repeated Feature steps 1"],
    "FeatureLists": ["map FeatureList named 1"],
    "SequenceExample": ["optional Features features 1", "optional FeatureLists lists 2"],
    # The same with every entry of the maps kept, though a later one has the same name.
    "FeatureEntry": ["optional bytes key 1", "optional Feature value 2"],
    "ListEntry": ["optional bytes key 1", "optional FeatureList value 2"],
    "FeatureEntries": ["repeated FeatureEntry entries 1"],
    "ListEntries": ["repeated ListEntry entries 1"],
    "Entries": ["optional FeatureEntries features 1", "optional ListEntries lists 2"],
    **{
        name: [f"repeated {kind} values 1", "repeated int64 keys 2", "repeated int64 shape 3"]
        for name, kind in (("Float32", "float"), ("Float64", "double"), ("Int32", "int32"))
    },
    "Value": [
        "oneof Float32 float32 2",
        "oneof Float64 float64 3",
        "oneof Int32 int32 7",
        "oneof Bytes bytes 9",
    ],
    "Record": [
        "map Value features 1",
        "map Value label 2",
        "repeated bytes uid 3",  # repeated, so that an absent text differs from an empty one
        "repeated bytes metadata 4",
        "repeated bytes configuration 5",
    ],
}


def _declare(message: Any, label: str, kind: str, name: str, number: str) -> None:
    field = message.field.add(name=name, number=int(number))
    field.label = field.LABEL_REPEATED if label in ("repeated", "map") else field.LABEL_OPTIONAL
    if label == "map":
        entry = message.nested_type.add(name=f"{name.title()}Entry", options={"map_entry": True})
        _declare(entry, "optional", "string", "key", "1")
        _declare(entry, "optional", kind, "value", "2")
        field.type_name = f".{message.name}.{entry.name}"
    elif kind in _SCHEMA:
        field.type_name = f".{kind}"
    else:
        field.type = getattr(field, f"TYPE_{kind.upper()}")
    if label == "oneof":
        field.oneof_index = 0
        if not message.oneof_decl:
            message.oneof_decl.add(name="kind")


def _classes() -> Any:
    descriptors = require("google.protobuf.descriptor_pb2", "formats")
    file = descriptors.FileDescriptorProto(name="ndbridge.proto", syntax="proto3")
    for name, fields in _SCHEMA.items():
        message = file.message_type.add(name=name)
        for field in fields:
            _declare(message, *field.split())
    return require("google.protobuf.message_factory").GetMessages([file])


CLASSES = _classes()


def merged(messages: list[Message]) -> Message:
    """Merges messages into one. Their elements are copied in C, and not as Python objects."""
    whole = type(messages[0])() if messages else CLASSES["Float32"]()
    for message in messages:
        whole.MergeFrom(message)
    whole.DiscardUnknownFields()
    return whole


def offsets(messages: list[Message], field: str) -> Array:
    """Gives where each message's part of a repeated field starts in the merged message."""
    lengths = map(len, map(attrgetter(field), messages))
    return offsets_of(np.fromiter(lengths, np.int64, len(messages)))


def numbers(message: Message, dtype: str) -> Array:
    """Gives a message's `values`. Floats are copied as bytes, which keeps the bits of NaNs."""
    if not dtype.startswith("float"):
        return np.array(message.values, dtype)
    packed = CLASSES["Packed"].FromString(message.SerializeToString())
    return np.frombuffer(packed.values, dtype).copy()


def as_lists(messages: list[Message], dtype: str) -> List:
    """Makes a column with each message's `values` as a row."""
    whole, bounds = merged(messages), offsets(messages, "values")
    if dtype == "bytes":
        return List(bounds, text.from_objects(whole.values[:], "bytes"))
    return List(bounds, Dense(numbers(whole, dtype), dtype))
