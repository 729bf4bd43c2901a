"""Encoded tensors that are written by hand from FORMAT.md, valid or not, in both languages."""

import json
import random
import re
import struct
from contextlib import suppress

import numpy as np
import pytest
import zstandard

import ndbridge as nb
from support import compressible, specs
from support.forge import CODES, description_of, forge, seal
from support.sides import ROOT

pytestmark = pytest.mark.kernel

VECTOR = re.compile(
    r"^\| `(\w+)` \| `(\w+)` \| (?:`(.*)` )?\| `(\[.*\])` \| `([0-9a-f ]+)` \|$", re.M
)
VECTORS = VECTOR.findall((ROOT / "FORMAT.md").read_text())
DTYPES = {code: dtype for dtype, code in CODES.items()}
FEATURE = {"reader_features": ["zstd"], "writer_features": ["zstd"]}


def one_chunk(chunk, count, encoding="bits", code="U8", entries=None, **overrides):
    entry = {"encoding": encoding, "dtype": code, "shape": [count], "dictionary": "entries"}
    entry |= {"chunk_elements": 65536, "chunk_sizes": [len(chunk)], **overrides}
    tensors = {"x": np.frombuffer(chunk, np.uint8), "entries": [0] if entries is None else entries}
    root = {"kind": "dense", "dtype": DTYPES[code], "values": "x"}
    return forge(root, tensors, encoded={"x": entry}, **FEATURE)


def test_the_vectors_of_the_specification(side, tmp_path):
    assert len(VECTORS) == 5
    for number, (encoding, code, entries, elements, chunk) in enumerate(VECTORS):
        values, path = np.array(json.loads(elements), DTYPES[code]), tmp_path / str(number)
        entries = json.loads(entries or "null")
        path.write_bytes(one_chunk(bytes.fromhex(chunk), len(values), encoding, code, entries))
        assert side.load(path) == specs.describe(values, None)


def planes(*stored):
    return struct.pack(f"<{len(stored)}I", *map(len, stored)) + b"".join(stored)


def frame(size, claimed=None):
    """A zstd frame of that many zeros, which may claim another size."""
    data = zstandard.ZstdCompressor(write_content_size=False).compress(bytes(size))
    return data[:4] + b"\xc0" + data[5:6] + struct.pack("<Q", claimed or size) + data[6:]


def coded_text(codes, offsets, data):
    root = {"kind": "bytes", "offsets": "o", "data": "d", "codes": "c", "text_bytes": 0}
    tensors = {"o": offsets, "d": np.frombuffer(data, np.uint8), "c": np.int32(codes)}
    return forge(root, tensors, encoded={}, **FEATURE)


ONE_CODE = planes(b"\1", b"", b"", b"")
INVALID = {
    "a frame that claims a terabyte": (one_chunk(planes(frame(1000, 2**40)), 1000), "zstd frame"),
    "a frame that yields more": (one_chunk(planes(frame(10**6, 1000)), 1000), "zstd frame"),
    "a frame that is larger": (one_chunk(planes(frame(10**6)), 1000), "zstd frame"),
    "a frame that yields less": (one_chunk(planes(frame(999, 1000)), 1000), "zstd frame"),
    "a frame that is smaller": (one_chunk(planes(frame(999)), 1000), "zstd frame"),
    "bytes after a frame": (one_chunk(planes(frame(1000) + b"x"), 1000), "zstd frame"),
    "no frame": (one_chunk(planes(b"abc"), 1000), "zstd frame"),
    "a plane that is too long": (one_chunk(planes(b"abc"), 2), "planes"),
    "a plane that is cut": (one_chunk(planes(b"abc")[:-1], 3), "planes"),
    "too few planes": (one_chunk(planes(b"abc"), 3, code="I64"), "planes"),
    "no first element": (one_chunk(planes(b""), 3, "delta", "I64"), "planes"),
    "a huge shape": (one_chunk(planes(b""), 2**50), "wrong chunks"),
    "a huge chunk": (one_chunk(planes(b""), 2**40, chunk_elements=2**40), "chunk_elements"),
    "chunks of nothing": (one_chunk(planes(b""), 1, chunk_elements=0), "wrong chunks"),
    "other sizes": (one_chunk(planes(b""), 1, chunk_sizes=[5]), "bytes of its chunks"),
    "an unknown encoding": (one_chunk(planes(b""), 1, "rle"), "cannot have the encoding"),
    "float32 for integers": (one_chunk(ONE_CODE, 1, "float32", "I64"), "cannot have the encoding"),
    "NaN": (one_chunk(planes(b"", b"", b"\xc0", b"\x7f"), 1, "float32", "F64"), "NaN"),
    "a code too large": (one_chunk(ONE_CODE, 1, "dictionary", "I64"), "past the dictionary"),
    "another type of entries": (one_chunk(ONE_CODE, 1, "dictionary", "F64"), "no dictionary"),
    "its own dictionary": (one_chunk(ONE_CODE, 1, "dictionary", "I64", dictionary="x"), "no dict"),
    "a text code too large": (coded_text([1], [0, 1], b"a"), "outside the 1 entries"),
    "a negative text code": (coded_text([-1], [0, 1], b"a"), "outside the 1 entries"),
    "a long entry": (coded_text([0], [0, 1025, 1025], bytes(1025)), "over their limit"),
}


@pytest.mark.parametrize("case", INVALID)
def test_what_breaks_a_rule_is_refused(side, tmp_path, case):
    data, message = INVALID[case]
    (tmp_path / "x").write_bytes(data)
    with pytest.raises(nb.DamagedError, match=message):
        side.load(tmp_path / "x", {"kind": "bytes"})


def without_checksums(data):
    end = 8 + int.from_bytes(data[:8], "little")
    description = json.dumps(description_of(data) | {"checksums": None})
    metadata = {"ndbridge.crc32": "00000000", "ndbridge": description}
    header = seal(json.loads(data[8:end]) | {"__metadata__": metadata})
    return len(header).to_bytes(8, "little") + header, data[end:]


@pytest.mark.parametrize("encoding", compressible.columns())
def test_changed_bytes_fail_their_checksum_or_else_crash_nothing(side, tmp_path, encoding):
    spec, rng = compressible.columns()[encoding], random.Random(0)
    side.save(tmp_path / "x", spec, compression="zstd")
    original = (tmp_path / "x").read_bytes()
    unchecked, body = without_checksums(original)
    for number in range(80):
        changed = bytearray(body)
        # Sizes and the headers of frames come first in a chunk.
        changed[number if number < 40 else rng.randrange(len(body))] ^= 1 << rng.randrange(8)
        (tmp_path / f"{number}a").write_bytes(original[: -len(body)] + changed)
        (tmp_path / f"{number}b").write_bytes(unchecked + changed)
        with pytest.raises(nb.DamagedError, match="checksum"):
            side.load(tmp_path / f"{number}a", spec)
        with suppress(nb.Error):  # any other exception fails the test
            side.load(tmp_path / f"{number}b", spec)
