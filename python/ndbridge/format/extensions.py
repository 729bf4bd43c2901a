"""The extensions of each format's files, so that none is saved under another's."""

import re

from ..errors import InvalidError

_EXTENSIONS = {
    "safetensors": (".safetensors", ".st"),
    "npy": (".npy",),
    "npz": (".npz",),
    "idx": (".idx",),
    "csv": (".csv", ".tsv", ".txt", ".part"),
    "libsvm": (".libsvm", ".svm", ".svmlight"),
    "tfrecord": (".tfrecord", ".tfrecords"),
    "recordio": (".pbr", ".rec", ".recordio"),
    "parquet": (".parquet",),
}
_OF_ANY_FORMAT = (".txt", ".part")


def format_named_by(path: str) -> str | None:
    """Finds a format by a path's extension, which `.gz` or `-00000-of-00010` may follow."""
    name = re.sub(r"(-\d+-of-\d+)?(\.gz)?$", "", path.lower())
    return next((known for known, endings in _EXTENSIONS.items() if name.endswith(endings)), None)


def usual_extension(format: str) -> str:
    return _EXTENSIONS[format][0]


def check_extension(path: str, format: str) -> None:
    """Raises if the path has the extension of another format."""
    named = format_named_by(path)
    if named not in (None, format) and not path.lower().removesuffix(".gz").endswith(
        _OF_ANY_FORMAT
    ):
        raise InvalidError(
            f"{path} is named like a file of {named}, but would hold {format}; end its name in "
            f"{usual_extension(format)}, or write {named} with convert"
        )
