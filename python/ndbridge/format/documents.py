"""The JSON in headers and manifests: strict parsing, typed fields, the leading checksum."""

import json
import math
from collections.abc import Collection
from typing import Any, TypeVar

import numpy as np

from ..arrays.depth import MAX_DEPTH
from ..arrays.dtypes import is_known
from ..errors import DamagedError

try:
    from zlib_ng.zlib_ng import crc32
except ImportError:  # on an executor, perhaps: the same values, four times slower
    from zlib import crc32  # type: ignore[assignment,unused-ignore]

MAX_COUNT = 2**56
MAX_RANK = 32
MAX_WIDTH = 2**63 - 1
_MAX_JSON_DEPTH = 400
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'"[]{}'))
_DEPTH_STEPS = np.array([(byte in b"[{") - (byte in b"]}") for byte in range(256)], np.int8)

Json = dict[str, Any]
T = TypeVar("T")


def checksum(data: Any) -> str:
    return f"{crc32(data):08x}"


def running_checksum(data: Any, so_far: int) -> int:
    return crc32(data, so_far)


def dump(document: Json) -> str:
    return json.dumps(document, ensure_ascii=False, separators=(",", ":"), allow_nan=False)


def seal(data: bytes, prefix: bytes) -> bytes:
    """Overwrites the 8 bytes after the prefix with the checksum of the rest."""
    rest = data[len(prefix) + 8 :]
    return prefix + checksum(rest).encode() + rest


def check_seal(data: bytes, prefix: bytes, what: str) -> str:
    expected = checksum(memoryview(data)[len(prefix) + 8 :])
    if not data.startswith(prefix + expected.encode()):
        raise DamagedError(f"the {what} fails its checksum: it was damaged or edited")
    return expected


def parse(data: bytes | str, what: str) -> Json:
    try:
        text = data if isinstance(data, str) else data.decode()
        document = json.loads(
            text,
            object_pairs_hook=_dict_of_unique_keys,
            parse_constant=_parse_finite_float,
            parse_float=_parse_finite_float,
        )
        if "\\ud" in text or "\\uD" in text:
            json.dumps(document, ensure_ascii=False).encode()  # refuses lone surrogates
    except (ValueError, RecursionError) as error:
        raise DamagedError(f"the {what} is not valid JSON: {error}") from None
    if not isinstance(document, dict):
        raise DamagedError(f"the {what} is not a JSON object")
    check_depth(data.encode(errors="replace") if isinstance(data, str) else data, what)
    return document


def check_depth(data: bytes, what: str) -> None:
    """Refuses valid JSON that nests too deep. Counting brackets is far faster than a walk."""
    if b"\\" in data:
        data = data.replace(b"\\\\", b"").replace(b'\\"', b"")
    marks = np.frombuffer(data.translate(None, _NOT_STRUCTURE), np.uint8)
    if len(marks) > 2 * _MAX_JSON_DEPTH:
        is_quoted = np.logical_xor.accumulate(marks == ord('"'))
        if _DEPTH_STEPS[marks[~is_quoted]].cumsum(dtype=np.int32).max() > _MAX_JSON_DEPTH:
            raise DamagedError(f"the {what} is nested more than {_MAX_JSON_DEPTH} levels deep")


def _parse_finite_float(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError(f"{text:.20} is not a finite number")
    return number


def _dict_of_unique_keys(pairs: list[tuple[str, Any]]) -> Json:
    document = dict(pairs)
    if len(document) != len(pairs):
        raise ValueError("a key is repeated")
    return document


def get(document: Any, key: str, kind: type[T]) -> T:
    """Reads a field of a JSON object. Raises `DamagedError` unless it is of this type."""
    value = document.get(key) if isinstance(document, dict) else None
    if type(value) is not kind:
        raise DamagedError(f"expected {key!r} to be of type {kind.__name__}, found {value!r:.60}")
    return value


def count(document: Any, key: str, limit: int = MAX_COUNT) -> int:
    """Reads a field that must be a whole number from 0 to `limit`."""
    value = get(document, key, int)
    if not 0 <= value <= limit:
        raise DamagedError(f"expected {key!r} to be from 0 to {limit}, found {value}")
    return value


def width(document: Json) -> int | None:
    return None if document.get("width") is None else count(document, "width", MAX_WIDTH)


def shape(document: Any) -> tuple[int, ...]:
    """Reads and checks the field "shape"."""
    axes = get(document, "shape", list)
    if len(axes) > MAX_RANK:
        raise DamagedError(f"a shape has {len(axes)} axes, over the limit of {MAX_RANK}")
    if any(type(n) is not int or n < 0 for n in axes) or math.prod(filter(None, axes)) > MAX_COUNT:
        raise DamagedError(f"the shape {axes!r:.200} is negative, fractional or too large")
    return tuple(axes)


def dtype(document: Json, among: Collection[str] | None = None) -> str:
    """Reads and checks the field "dtype"."""
    name = get(document, "dtype", str)
    if not is_known(name) or (among is not None and name not in among):
        raise DamagedError(f"{name!r:.60} is not an element type of this kind of array")
    return name


def named_fields(document: Json) -> dict[str, Json]:
    entries = get(document, "fields", list)
    fields = {get(entry, "name", str): entry for entry in entries}
    if len(fields) != len(entries):
        raise DamagedError("two fields have the same name")
    return fields


def check_nesting(depth: int) -> None:
    if depth > MAX_DEPTH:
        raise DamagedError(f"arrays are nested more than {MAX_DEPTH} levels deep")
