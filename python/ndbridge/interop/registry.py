"""Every format, by name, extension and content type. A codec is imported when it is first used."""

import importlib
import re
from dataclasses import dataclass
from types import ModuleType
from typing import cast

from ..errors import InvalidError, require
from .codec import Content, Input, Options


@dataclass(frozen=True)
class Format:
    name: str
    extensions: tuple[str, ...]
    content_types: tuple[str, ...]
    magic: bytes | None = None  # a pattern for the first bytes
    options: tuple[str, ...] = ()  # those that reading it obeys

    def read(self, source: Input, options: Options) -> Content:
        codec = self.codec()
        if hasattr(codec, "read_parts"):
            return cast(Content, codec.read_parts([source], options)[0])
        return cast(Content, codec.read(source, options))

    def codec(self) -> ModuleType:
        """Imports the format's module, which has its name. That of our own format is `native`."""
        if self.name not in _IN_BASE_INSTALL:
            require("pyarrow", "formats")
        module = "native" if self.name == "safetensors" else self.name
        return importlib.import_module(f".{module}", __package__)


_IN_BASE_INSTALL = ("safetensors", "npy", "npz", "idx")
_RECORDIO_TYPE = "application/x-recordio-protobuf"
_TEXT = ("encoding", "skip_rows")
_CSV = (*_TEXT, "delimiter", "decimal", "header", "blank_lines", "nulls", "escape", "comments")
_LIBSVM = (*_TEXT, "index_base", "weights")

FORMATS = (
    Format("safetensors", (".safetensors", ".st"), ("application/x-ndbridge",), rb"....\0{4}\{"),
    Format("npy", (".npy",), ("application/x-npy", "tensor/pt"), b"\x93NUMPY"),
    Format("npz", (".npz",), ("application/x-npz",), rb"PK(\x03\x04|\x05\x06)"),
    Format("idx", (".idx",), (), rb"\0\0[\x08\x09\x0b-\x0e][^\0]"),
    Format(
        "csv", (".csv", ".tsv", ".txt", ".part"), ("text/csv",), options=(*_CSV, "escape_formulas")
    ),
    Format(
        "libsvm",
        (".libsvm", ".svm", ".svmlight"),
        ("text/libsvm", "text/x-libsvm"),
        options=_LIBSVM,
    ),
    Format("tfrecord", (".tfrecord", ".tfrecords"), ("application/x-tfrecord",), options=("raw",)),
    Format(
        "recordio", (".pbr", ".rec", ".recordio"), (_RECORDIO_TYPE,), b"\x0a\x23\xd7\xce", ("raw",)
    ),
    Format("parquet", (".parquet",), ("application/x-parquet",), rb"PAR1[\0-\x08\x0e-\x1f]"),
)


def by_name(name: str) -> Format:
    for known in FORMATS:
        if known.name == name:
            return known
    raise InvalidError(
        f"a format must be one of {', '.join(f.name for f in FORMATS)} or dataset, found {name!r}"
    )


def by_extension(path: str) -> Format | None:
    """Finds a format by a path's extension, which `.gz` or `-00000-of-00010` may follow."""
    name = re.sub(r"(-\d+-of-\d+)?(\.gz)?$", "", path.lower())
    return next((known for known in FORMATS if name.endswith(known.extensions)), None)


def by_magic(head: bytes) -> Format | None:
    return next((f for f in FORMATS if f.magic and re.match(f.magic, head, re.DOTALL)), None)


def by_content_type(media_type: str) -> Format | None:
    return next((known for known in FORMATS if media_type in known.content_types), None)
