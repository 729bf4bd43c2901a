"""Tells whether a file has checksums, without which a changed value goes unnoticed."""

from ..format.sources import Source, map_file
from ..format.tensors import TensorFile
from . import inputs
from .codec import CHUNK_BYTES, Options


def has_checksums(path: str) -> bool:
    """Whether checksums that we check cover the file's values."""
    with inputs.reading(path):
        source = inputs.from_path(path)
        if source.path is None:  # gzip and zip check at the end, and a codec may stop before it
            with source.open() as stream:
                while stream.read(CHUNK_BYTES):
                    pass
            return True
        name = inputs.detect(source, Options()).name
        if name != "safetensors":
            return name in ("npz", "tfrecord")
        description = TensorFile(Source(map_file(path)), False).description
        return description is not None and description.get("checksums") is not None
