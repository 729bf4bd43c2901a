"""Every format, by name, extension and content type. A codec is imported when it is first used."""

import importlib
from dataclasses import dataclass
from types import ModuleType

from ..errors import InvalidError, require


@dataclass(frozen=True)
class Format:
    name: str
    extensions: tuple[str, ...]
    content_types: tuple[str, ...]
    magic: bytes | None = None

    def codec(self) -> ModuleType:
        """The module of the same name in this package; that of our own format is `native`."""
        if self.name not in _IN_BASE_INSTALL:
            require("pyarrow", "formats")
        module = "native" if self.name == "safetensors" else self.name
        return importlib.import_module(f".{module}", __package__)


_IN_BASE_INSTALL = ("safetensors", "npy", "npz", "idx")
_RECORDIO_TYPE = "application/x-recordio-protobuf"

FORMATS = (
    Format("safetensors", (".safetensors", ".st"), ("application/x-ndbridge",)),
    Format("npy", (".npy",), ("application/x-npy", "tensor/pt"), b"\x93NUMPY"),
    Format("npz", (".npz",), ("application/x-npz",), b"PK"),
    Format("idx", (".idx",), ()),
    Format("csv", (".csv", ".tsv"), ("text/csv",)),
    Format("libsvm", (".libsvm", ".svm", ".svmlight"), ("text/libsvm", "text/x-libsvm")),
    Format("tfrecord", (".tfrecord", ".tfrecords"), ("application/x-tfrecord",)),
    Format("recordio", (".pbr", ".rec", ".recordio"), (_RECORDIO_TYPE,), b"\x0a\x23\xd7\xce"),
    Format("parquet", (".parquet",), ("application/x-parquet",), b"PAR1"),
)


def by_name(name: str) -> Format:
    for known in FORMATS:
        if known.name == name:
            return known
    raise InvalidError(
        f"a format must be one of {', '.join(f.name for f in FORMATS)} or dataset, found {name!r}"
    )


def by_extension(path: str) -> Format | None:
    name = path.lower().removesuffix(".gz")
    return next((known for known in FORMATS if name.endswith(known.extensions)), None)


def by_content_type(media_type: str) -> Format | None:
    return next((known for known in FORMATS if media_type in known.content_types), None)
