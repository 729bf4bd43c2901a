"""Our own files, and plain safetensors."""

import tempfile
from itertools import chain, islice
from typing import BinaryIO

from ..arrays.nodes import Struct
from ..arrays.options import Conversion
from ..dataset.commit import Commit
from ..dataset.ingest import write_tables
from ..dataset.local import LocalStore
from ..dataset.reader import Reader
from ..format.encode import Encoded
from ..format.files import read_bytes
from ..format.sources import map_file
from .codec import Content, Input, Options


def read(source: Input, options: Options) -> Content:
    with source.open() as stream:
        return Content([read_bytes(map_file(source.path) if source.path else stream.read())])


def write(stream: BinaryIO, content: Content, options: Options) -> None:
    parts = iter(content.parts)
    first = list(islice(parts, 2))
    if len(first) == 1:
        stream.writelines(Encoded(first[0]).blocks())
        return
    # The header needs every size, so rows wait in a scratch dataset rather than in memory.
    with tempfile.TemporaryDirectory(prefix="ndbridge-") as folder:
        commit = Commit(LocalStore(folder, durable=False), "error")
        tables = Content(chain(first, parts)).tables()
        reader = Reader(
            commit.store, write_tables(commit, tables, Conversion.parse(), 64 << 20), False
        )
        table = reader.gather([(0, reader.rows)], list(reader.schema.fields))
        root = table if isinstance(first[0], Struct) else table.fields["features"]
        stream.writelines(Encoded(root).blocks())
