"""Every format, by name, extension and content type. A codec is imported when it is first used."""

import importlib
import re
from dataclasses import dataclass
from types import ModuleType
from typing import cast

from ..errors import InvalidError, require
from ..format.extensions import format_named_by
from .codec import Content, Input, Options


@dataclass(frozen=True)
class Format:
    name: str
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
    Format("safetensors", ("application/x-ndbridge",), rb"....\0{4}\{"),
    Format("npy", ("application/x-npy", "tensor/pt"), b"\x93NUMPY"),
    Format("npz", ("application/x-npz",), rb"PK(\x03\x04|\x05\x06)"),
    Format("idx", (), rb"\0\0[\x08\x09\x0b-\x0e][^\0]"),
    Format("csv", ("text/csv",), options=(*_CSV, "escape_formulas", "date_format")),
    Format("libsvm", ("text/libsvm", "text/x-libsvm"), options=_LIBSVM),
    Format("tfrecord", ("application/x-tfrecord",), options=("raw",)),
    Format("recordio", (_RECORDIO_TYPE,), b"\x0a\x23\xd7\xce", ("raw",)),
    Format("parquet", ("application/x-parquet",), rb"PAR1[\0-\x08\x0e-\x1f]"),
)


def by_name(name: str) -> Format:
    for known in FORMATS:
        if known.name == name:
            return known
    raise InvalidError(
        f"a format must be one of {', '.join(f.name for f in FORMATS)} or dataset, found {name!r}"
    )


def by_extension(path: str) -> Format | None:
    name = format_named_by(path)
    return by_name(name) if name else None


def by_magic(head: bytes) -> Format | None:
    return next((f for f in FORMATS if f.magic and re.match(f.magic, head, re.DOTALL)), None)


def by_content_type(media_type: str) -> Format | None:
    return next((known for known in FORMATS if media_type in known.content_types), None)
