"""Tells whether a file has checksums, without which a changed value goes unnoticed."""

from ..format.sources import Source, map_file
from ..format.tensors import TensorFile
from . import inputs
from .codec import CHUNK_BYTES, Input
from .sources import files_of, is_delta


def has_checksums(path: str) -> bool:
    """Tells whether reading verifies the values of a file, or of every file in a folder."""
    with inputs.reading(path):
        return not is_delta(path) and all(map(_has_checksums, files_of(path)[0]))


def _has_checksums(source: Input) -> bool:
    with source.open() as stream:
        if source.is_packed:  # it is checked at its end, and a codec may stop before that
            while stream.read(CHUNK_BYTES):
                pass
            return True
        name = inputs.format_of(source).name
        if name != "safetensors":
            return name in ("npz", "tfrecord")
        data = map_file(source.path) if source.path else stream.read()
    description = TensorFile(Source(data), False).description
    return description is not None and description.get("checksums") is not None
