"""Opens a file through gzip, zlib or zip, and tells its format."""

import gzip
import io
import json
import os
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import replace
from typing import BinaryIO, TextIO, cast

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
from .codec import Input
from .registry import Format

_HEAD_BYTES = 1 << 16
_LEAST_INFLATED = 1 << 10
_OTHER_PACKING = re.compile(  # bzip2, zstd, xz and LZ4
    rb"BZh\d1AY&SY|\x28\xb5\x2f\xfd|\xfd7zXZ\0|\x04\x22\x4d\x18"
)
_LEFT_BY_MACOS = re.compile(r"^__MACOSX/|\.DS_Store$")
_WITH_BYTE_ORDER_MARK = ("utf-8-sig", "utf-16", "utf-32")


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
    return _unpack(Input(path, lambda: open(path, "rb"), os.path.getsize(path), path, part))


def from_store(store: Store, part: str, size: int) -> Input:
    name = f"{store.location}/{part}".removesuffix("/")
    with reading(part):
        if not isinstance(store, RemoteStore):
            return from_path(name, part)
        return _unpack(Input(name, lambda: open_stream(store, part, size), size, None, part))


def _unpack(source: Input) -> Input:
    if (head := _first_bytes(source)).startswith(b"PK\x03\x04"):
        head = _first_bytes(source := _zip_member(source))
    packed, source = source, replace(source, path=None, is_packed=True)
    if head.startswith(b"\x1f\x8b\x08"):
        name = packed.name.removesuffix(".gz")
        return replace(source, name=name, open=lambda: _open_gzip(packed))
    if _is_zlib(head):
        name = re.sub(r"\.(deflate|zlib|zz|z)$", "", packed.name)
        return replace(source, name=name, open=lambda: _open_zlib(packed))
    if _OTHER_PACKING.match(head) or (
        packed.name.endswith((".snappy", ".lz4")) and head.startswith(b"\0")  # Hadoop's blocks
    ):
        raise UnsupportedError("it is compressed, but not by gzip, zlib or zip; unpack it first")
    return packed


def _open_gzip(packed: Input) -> BinaryIO:
    stream = gzip.GzipFile(fileobj=(inner := packed.open()))
    stream.myfileobj = inner  # type: ignore[assignment]  # closing gzip then closes the file
    return cast(BinaryIO, stream)


def _is_zlib(head: bytes) -> bool:
    """Tells whether the bytes inflate. zlib's two magic bytes may also start a TFRecord."""
    inflater = zlib.decompressobj()
    with suppress(zlib.error):
        return len(inflater.decompress(head, _HEAD_BYTES)) > _LEAST_INFLATED or inflater.eof
    return False


def _open_zlib(packed: Input) -> BinaryIO:
    stream = require("pyarrow", "formats").CompressedInputStream(packed.open(), "gzip")
    return cast(BinaryIO, io.BufferedReader(stream))


def _zip_member(source: Input) -> Input:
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


def _first_bytes(source: Input, count: int = _HEAD_BYTES) -> bytes:
    with source.open() as stream:
        return stream.read(count)


@contextmanager
def open_text(source: Input, encoding: str | None) -> Iterator[TextIO]:
    """Opens a file in the encoding of its byte-order mark, or else in `encoding` or UTF-8."""
    marked = json.detect_encoding(_first_bytes(source, 4))
    encoding = marked if marked in _WITH_BYTE_ORDER_MARK else encoding or "utf-8"
    try:
        with io.TextIOWrapper(source.open(), encoding, newline="") as stream:
            yield stream
    except UnicodeError as error:
        raise InvalidError(
            f'it is not text in {encoding} ({error}); give encoding=, such as "cp1252"'
        ) from None


def common_format(sources: list[Input]) -> Format:
    """Gives the one format of some files, judged by the largest with each extension."""
    samples = {registry.by_extension(s.name): s for s in sorted(sources, key=lambda s: s.size)}
    found = {}
    for source in samples.values():
        with reading(source.part):
            found[format_of(source)] = source.part
    if len(found) > 1:
        kinds = " and ".join(f"{part} is {known.name}" for known, part in found.items())
        raise InvalidError(f"the files in a folder must be of one format, but {kinds}")
    return next(iter(found))


def format_of(source: Input) -> Format:
    """Gives a file's format by its magic number, or else by its extension."""
    known = registry.by_extension(source.name)
    if not known or known.name != "tfrecord":  # it starts with a length, which may look like magic
        known = registry.by_magic(_first_bytes(source, 16)) or known
    if not known:
        raise InvalidError("it has no known magic number or extension; give format=")
    return known
