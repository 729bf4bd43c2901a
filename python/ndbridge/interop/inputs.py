"""Opens a file through gzip or zip, and tells its format."""

import gzip
import io
import os
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO, cast

from ..errors import DamagedError, Error, InvalidError, about, storage_errors
from . import registry
from .codec import Input, Options
from .registry import Format

_LEFT_BY_MACOS = re.compile(r"^__MACOSX/|\.DS_Store$")
_LIBSVM_LINE = re.compile(r"^[ \t]*[^\s#:\"]*([ \t]+\w+:[-+.\w]+)+[ \t]*(#.*)?\r?$", re.MULTILINE)


@contextmanager
def reading(name: str) -> Iterator[None]:
    """Turns what a library raises on bad bytes into our errors, with the file's name."""
    with about(name):
        try:
            yield
        except Error:
            raise
        except (EOFError, ValueError, zlib.error, zipfile.BadZipFile, gzip.BadGzipFile) as error:
            raise DamagedError(f"it is damaged, or of another format: {error}") from error
        except OSError:
            with storage_errors("read it"):
                raise


def from_bytes(data: bytes) -> Input:
    return Input("the payload", lambda: io.BytesIO(data))


def from_path(path: str) -> Input:
    source = Input(path, lambda: open(path, "rb"), path)  # noqa: SIM115
    if os.path.isdir(path):
        return source
    if _head(source).startswith(b"PK\x03\x04"):
        source = _unzipped(source)
    if _head(source).startswith(b"\x1f\x8b\x08"):
        packed = source
        source = Input(packed.name.removesuffix(".gz"), lambda: _gunzipped(packed))
    return source


def _gunzipped(packed: Input) -> BinaryIO:
    stream = gzip.GzipFile(fileobj=(inner := packed.open()))
    stream.myfileobj = inner  # type: ignore[assignment]  # closing gzip then closes the file
    return cast(BinaryIO, stream)


def _unzipped(source: Input) -> Input:
    def member() -> BinaryIO:
        with zipfile.ZipFile(source.name) as archive:
            return cast(BinaryIO, archive.open(names[0]))

    with zipfile.ZipFile(source.name) as archive:
        files = [entry for entry in archive.infolist() if not entry.is_dir()]
    names = [entry.filename for entry in files if not _LEFT_BY_MACOS.search(entry.filename)]
    zip_of_one = len(names) == 1 and source.name.endswith(".zip")
    if all(name.endswith(".npy") for name in names) and not zip_of_one:  # an npz
        return source
    if len(names) != 1 or any(entry.flag_bits & 1 for entry in files):
        raise InvalidError(f"a zip must hold one file, with no password; found {names[:5]}")
    return Input(f"{source.name}/{names[0]}", member)


def _head(source: Input) -> bytes:
    with source.open() as stream:
        return stream.read(1 << 16)


def detect(source: Input, options: Options) -> Format:
    """Goes by a magic number first, then by the extension, and last by how the content looks."""
    if source.path and os.path.isdir(source.path):
        return registry.by_name("parquet")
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
