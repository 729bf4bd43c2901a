"""Writes files and manifests by hand from FORMAT.md, valid or not, with correct checksums."""

import json
import zlib

import numpy as np

CODES = {"bool": "BOOL", "uint8": "U8", "int16": "I16", "int32": "I32", "int64": "I64"}
CODES |= {"float32": "F32", "float64": "F64"}


def crc(data):
    return f"{zlib.crc32(data):08x}"


def seal(document):
    data = json.dumps(document, separators=(",", ":")).encode()
    start = data.index(b"00000000")
    return data[:start] + crc(data[start + 8 :]).encode() + data[start + 8 :]


def forge(root, tensors, entries=None, **overrides):
    """`entries` changes tensors' header entries, and `overrides` the description."""
    header, data, checksums = {}, b"", {}
    for name, values in tensors.items():
        array = np.asarray(values)
        raw = array.tobytes()
        span = [len(data), len(data := data + raw)]
        header[name] = {
            "dtype": CODES[array.dtype.name],
            "shape": array.shape,
            "data_offsets": span,
        }
        header[name] |= (entries or {}).get(name, {})
        checksums[name] = "".join(crc(raw[i : i + 16]) for i in range(0, len(raw), 16))
    description = {"format": 1, "reader_features": [], "writer_features": [], "root": root}
    description |= {"chunk_bytes": 16, "checksums": checksums, **overrides}
    metadata = {"ndbridge.crc32": "00000000", "ndbridge": json.dumps(description)}
    sealed = seal({"__metadata__": metadata, **header})
    return len(sealed).to_bytes(8, "little") + sealed + data


def description_of(data):
    header = json.loads(data[8 : 8 + int.from_bytes(data[:8], "little")])
    return json.loads(header["__metadata__"]["ndbridge"])


def manifest_file(folder, version=1):
    return folder / "manifests" / f"{version:020d}.json"


def edit_manifest(folder, change, version=1):
    document = json.loads(manifest_file(folder, version).read_bytes())
    change(document)
    manifest_file(folder, version).write_bytes(seal(document | {"crc32": "00000000"}))
