"""Every format, by name, extension and content type. A codec is imported when it is first used."""

import importlib
from dataclasses import dataclass
from types import ModuleType

from ..errors import InvalidError, require


@dataclass(frozen=True)
class Format:
    name: str
    module: str
    extensions: tuple[str, ...]
    content_types: tuple[str, ...]
    magic: bytes | None = None
    needs_arrow: bool = True

    def codec(self) -> ModuleType:
        if self.needs_arrow:
            require("pyarrow", "formats")
        return importlib.import_module(f".{self.module}", __package__)


FORMATS = (
    Format(
        "safetensors", "native", (".safetensors", ".st"), ("application/x-ndbridge",), None, False
    ),
    Format("npy", "npy", (".npy",), ("application/x-npy", "tensor/pt"), b"\x93NUMPY", False),
    Format("npz", "npz", (".npz",), ("application/x-npz",), b"PK", False),
    Format("idx", "idx", (".idx",), (), None, False),
    Format("csv", "csv", (".csv", ".tsv"), ("text/csv",)),
    Format("libsvm", "libsvm", (".libsvm", ".svm", ".svmlight"), ("text/libsvm", "text/x-libsvm")),
    Format("tfrecord", "tfrecord", (".tfrecord", ".tfrecords"), ("application/x-tfrecord",)),
    Format(
        "recordio",
        "recordio",
        (".pbr", ".rec", ".recordio"),
        ("application/x-recordio-protobuf",),
        b"\x0a\x23\xd7\xce",
    ),
    Format("parquet", "parquet", (".parquet",), ("application/x-parquet",), b"PAR1"),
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
