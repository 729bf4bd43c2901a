"""Our own files, and plain safetensors."""

from itertools import chain, islice
from typing import BinaryIO

from ..arrays.nodes import Joined, Struct
from ..format.encode import Encoded
from ..format.files import read_bytes
from ..format.sources import map_file
from ..read.spool import spool
from .codec import Content, Input, Options


def read(source: Input, options: Options) -> Content:
    with source.open() as stream:
        data = map_file(source.path) if source.path else stream.read()
    return Content([read_bytes(data, options.verify)])


def write(stream: BinaryIO, content: Content, options: Options) -> None:
    parts = iter(content.parts)
    first = list(islice(parts, 2))
    if len(first) == 1:
        stream.writelines(Encoded(first[0], compression=options.compression).blocks())
        return
    # The header needs every size, so rows wait in a scratch dataset rather than in memory.
    reader = spool(Content(chain(first, parts)).tables())
    tables = reader.pieces([(0, reader.rows)], list(reader.schema.fields))
    root = Joined([t if isinstance(first[0], Struct) else t.fields["features"] for t in tables])
    stream.writelines(Encoded(root, compression=options.compression).blocks())
