"""Opens a file through gzip, zlib or zip, and tells its format."""

import gzip
import io
import os
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import replace
from typing import BinaryIO, cast

from ..arrays.depth import within_depth
from ..errors import (
    DamagedError,
    Error,
    InvalidError,
    UnsupportedError,
    about,
    require,
    storage_errors,
)
from ..stores.remote import RemoteStore
from ..stores.store import Store
from ..stores.streams import open_stream
from . import registry
from .codec import Input, Options
from .registry import Format

_HEAD_BYTES = 1 << 16
_LEAST_INFLATED = 1 << 10
_OTHER_PACKING = re.compile(  # bzip2, zstd, xz and LZ4
    rb"BZh\d1AY&SY|\x28\xb5\x2f\xfd|\xfd7zXZ\0|\x04\x22\x4d\x18"
)
_LEFT_BY_MACOS = re.compile(r"^__MACOSX/|\.DS_Store$")
_LIBSVM_LINE = re.compile(
    r"^[ \t]*[^\s#:\"]*(:[-+.\w]+)?([ \t]+\w+:[-+.\w]+)+[ \t]*(#.*)?\r?$", re.MULTILINE
)


@contextmanager
def reading(name: str) -> Iterator[None]:
    """Turns what a library raises on bad bytes into our errors, with the file's name if any."""
    with about(name) if name else nullcontext(), within_depth():
        try:
            yield
        except Error:
            raise
        except (EOFError, ValueError, OSError, zlib.error, zipfile.BadZipFile) as error:
            if isinstance(error, OSError) and error.errno:
                with storage_errors("read it"):
                    raise
            raise DamagedError(f"it is damaged, or of another format: {error}") from error


def from_bytes(data: bytes) -> Input:
    return Input("the payload", lambda: io.BytesIO(data), len(data))


def from_path(path: str, part: str = "") -> Input:
    return _unpacked(Input(path, lambda: open(path, "rb"), os.path.getsize(path), path, part))


def from_store(store: Store, part: str, size: int) -> Input:
    name = f"{store.location}/{part}".removesuffix("/")
    with reading(part):
        if not isinstance(store, RemoteStore):
            return from_path(name, part)
        return _unpacked(Input(name, lambda: open_stream(store, part, size), size, None, part))


def _unpacked(source: Input) -> Input:
    if (head := _head(source)).startswith(b"PK\x03\x04"):
        head = _head(source := _unzipped(source))
    packed, source = source, replace(source, path=None, is_packed=True)
    if head.startswith(b"\x1f\x8b\x08"):
        name = packed.name.removesuffix(".gz")
        return replace(source, name=name, open=lambda: _gunzipped(packed))
    if _is_zlib(head):
        name = re.sub(r"\.(deflate|zlib|zz|z)$", "", packed.name)
        return replace(source, name=name, open=lambda: _inflated(packed))
    if _OTHER_PACKING.match(head) or (
        packed.name.endswith((".snappy", ".lz4")) and head.startswith(b"\0")  # Hadoop's blocks
    ):
        raise UnsupportedError("it is compressed, but not by gzip, zlib or zip; unpack it first")
    return packed


def _gunzipped(packed: Input) -> BinaryIO:
    stream = gzip.GzipFile(fileobj=(inner := packed.open()))
    stream.myfileobj = inner  # type: ignore[assignment]  # closing gzip then closes the file
    return cast(BinaryIO, stream)


def _is_zlib(head: bytes) -> bool:
    """Its two bytes of header could as well start a text or a length, so this tries it."""
    inflater = zlib.decompressobj()
    with suppress(zlib.error):
        return len(inflater.decompress(head, _HEAD_BYTES)) > _LEAST_INFLATED or inflater.eof
    return False


def _inflated(packed: Input) -> BinaryIO:
    stream = require("pyarrow", "formats").CompressedInputStream(packed.open(), "gzip")
    return cast(BinaryIO, io.BufferedReader(stream))


def _unzipped(source: Input) -> Input:
    def member() -> BinaryIO:
        with zipfile.ZipFile(source.path or source.open()) as archive:
            return cast(BinaryIO, archive.open(names[0]))

    with source.open() as stream, zipfile.ZipFile(stream) as archive:
        files = [entry for entry in archive.infolist() if not entry.is_dir()]
    names = [entry.filename for entry in files if not _LEFT_BY_MACOS.search(entry.filename)]
    zip_of_one = len(names) == 1 and source.name.endswith(".zip")
    if all(name.endswith(".npy") for name in names) and not zip_of_one:  # an npz
        return source
    if len(names) != 1 or any(entry.flag_bits & 1 for entry in files):
        raise InvalidError(f"a zip must hold one file, with no password; found {names[:5]}")
    return replace(source, name=f"{source.name}/{names[0]}", open=member, path=None, is_packed=True)


def _head(source: Input) -> bytes:
    with source.open() as stream:
        return stream.read(_HEAD_BYTES)


def detect_all(sources: list[Input], options: Options) -> Format:
    """Looks at the largest file with each extension, since a small part may show too little."""
    samples = {registry.by_extension(s.name): s for s in sorted(sources, key=lambda s: s.size)}
    found = {}
    for source in samples.values():
        with reading(source.part):
            found[detect(source, options)] = source.part
    if len(found) > 1:
        kinds = " and ".join(f"{part} is {known.name}" for known, part in found.items())
        raise InvalidError(f"the files in a folder must be of one format, but {kinds}")
    return next(iter(found))


def detect(source: Input, options: Options) -> Format:
    """Goes by a magic number first, then by the extension, and last by how the content looks."""
    head = _head(source)
    named = registry.by_extension(source.name)
    for known in registry.FORMATS:
        if known.magic and head.startswith(known.magic) and b"\0" in head[:200]:
            return known
    return named or registry.by_name(_by_looks(head, options))


def _by_looks(head: bytes, options: Options) -> str:
    # These three have no magic number, but start with a small length or with a type and a rank.
    if head[4:9] == b"\0\0\0\0{":
        return "safetensors"
    if head[:2] == b"\0\0" and head[2:3] in b"\x08\x09\x0b\x0c\x0d\x0e" and head[3:4] > b"\0":
        return "idx"
    if head[4:8] == b"\0\0\0\0":
        return "tfrecord"
    text = head.replace(b"\0", b"").decode("ascii", "ignore").replace("\r", "\n")
    if re.search(r"[\x01-\x08\x0e-\x19]|\A\s*[\[{<]", text) and not options.delimiter:
        raise InvalidError("its format is unknown; name it with format=")
    lines = [line for line in text.split("\n") if line.strip()[:1] not in ("", "#")]
    has_pairs = any(map(_LIBSVM_LINE.match, lines[:100]))
    return "libsvm" if has_pairs and not options.delimiter else "csv"
