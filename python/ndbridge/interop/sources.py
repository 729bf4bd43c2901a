"""Reads whatever a path holds: a dataset, a Delta table, a folder of parts, or one file."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from ..arrays.inference import conform_table, empty_table
from ..arrays.nodes import Node, Struct, is_column
from ..errors import InvalidError, require
from ..format.files import PathLike, checked_path
from ..progress import track
from ..read.reader import Reader
from ..read.rows import Rows
from ..read.settings import ReadSettings
from ..read.view import View
from ..stores.locate import open_store
from ..stores.store import MANIFESTS, SHARDS, Store
from ..table.partitions import few_enough
from ..table.versions import find_manifest
from . import folders, inputs, registry
from .codec import Content, Input, Options, as_table

StorageOptions = Mapping[str, Any] | None


def open_dataset(
    source: PathLike, storage_options: StorageOptions = None, surely: bool = False
) -> Rows | None:
    """Opens the dataset at a path. Gives None for a file, or a folder of something else."""
    path = checked_path(source)
    if not (surely or "://" in path or os.path.isdir(os.path.join(path, MANIFESTS))):
        return None
    store = open_store(path, storage_options)
    if store.is_remote and not surely:
        names = store.list("")
        if not names.keys() & {MANIFESTS, SHARDS} and (names or _size_of_file(store)):
            return None
    return Rows([Reader(store, find_manifest(store, None), ReadSettings(cache_bytes=0))])


def read_content(
    source: PathLike, format: str | None, options: Options, storage_options: StorageOptions = None
) -> Content:
    path = checked_path(source)
    if reader := open_dataset(path, storage_options, format == "dataset"):
        return read_dataset(reader, View.plain(), options)
    with inputs.reading(path):
        if not format and is_delta(path, storage_options):
            require("pyarrow", "delta")
            from . import delta

            options.refuse_unused((), "a Delta table")
            content = delta.read(open_store(path, storage_options), options)
        else:
            store = _open_folder(path, storage_options)
            dtypes = {**(folders.recorded_dtypes(store) if store else {}), **options.dtypes}
            files = files_of(path, storage_options)
            content = _read_files(*files, format, replace(options, dtypes=dtypes))

    def parts() -> Iterator[Node]:
        with inputs.reading(path):
            yield from track(content.parts, lambda part: part.rows if is_column(part) else 0)

    return replace(content, parts=parts())


def files_of(
    path: str, storage_options: StorageOptions = None
) -> tuple[list[Input], list[folders.Part]]:
    """Lists the files at a path, and their entries as parts if the path is a folder."""
    if store := _open_folder(path, storage_options):
        parts = folders.parts_of(store)
        return [inputs.from_store(store, part.path, part.size) for part in parts], parts
    if "://" not in path:
        return [inputs.from_path(path)], []
    store = open_store(path, storage_options)
    return [inputs.from_store(store, "", _size_of_file(store))], []


def size_of(path: str) -> int:
    """Counts the bytes of a file, or of the files in a folder that hold its rows."""
    if is_delta(path):
        from . import delta

        return delta.size_of(open_store(path))
    return sum(file.size for file in files_of(path)[0])


def is_delta(path: str, storage_options: StorageOptions = None) -> bool:
    store = _open_folder(path, storage_options)
    return store is not None and folders.DELTA_LOG in store.list("")


def _open_folder(path: str, storage_options: StorageOptions) -> Store | None:
    if "://" not in path and not os.path.isdir(path):
        return None
    store = open_store(path, storage_options)
    return None if store.is_remote and _size_of_file(store) else store


def _size_of_file(store: Store) -> int:
    """Gives the size of a remote file, or zero for a folder or a whole bucket."""
    return (store.location.count("/") > 2 and store.size("")) or 0


def read_dataset(source: Rows, view: View, options: Options) -> Content:
    options.refuse_unused((), "a dataset")
    options.check_columns(source.schema.fields)
    names = list(filter(options.wants, source.schema.fields))
    source, view = source.only(names), view.only(names)
    source.check_stacks(names)
    stored, copied = source.described_schema, view.copied_type(source)
    tables = source.stream(names) if source.rows else [empty_table(stored)]
    parts = (view.copied(conform_table(t, stored, keep_layout=options.keep_layout)) for t in tables)
    fields = {name: column.spark for name, column in copied.fields.items() if column.spark}
    keys = {shard.partition for reader in source.readers for shard in reader.shards}
    kinds = {tuple(reader.manifest.partition_by) for reader in source.readers}
    partition_by = few_enough(kinds.pop(), keys) if len(kinds) == 1 else ()
    return Content(parts, fields, (), view.stamps(source), copied, partition_by)


def _read_files(
    files: list[Input], parts: list[folders.Part], format: str | None, options: Options
) -> Content:
    known = registry.by_name(format) if format else inputs.common_format(files)
    options.refuse_unused(known.options, known.name)
    if not parts:
        return known.read(files[0], options)
    if not hasattr(known.codec(), "read_parts"):
        raise InvalidError(f"a folder of {known.name} files is no table; name one of its files")
    keys = folders.partition_columns(parts, options.dtypes)
    contents: list[Content] = known.codec().read_parts(
        files, replace(options, elsewhere=tuple(keys.fields))
    )

    def tables() -> Iterator[Node]:
        for number, (file, content) in enumerate(zip(files, contents, strict=True)):
            with inputs.reading(file.part):
                for node in content.parts:
                    yield (
                        _add_partition_columns(as_table(node), keys, number)
                        if keys.fields
                        else node
                    )

    names = few_enough(list(keys.fields), [list(part.partition.values()) for part in parts])
    return replace(contents[0], parts=tables(), partition_by=names)


def _add_partition_columns(table: Struct, keys: Struct, part: int) -> Struct:
    """Adds a part's partition columns to a table, except those that its file holds too."""
    added = keys.take(np.full(table.rows, part)).fields
    return Struct(
        table.fields | {n: c for n, c in added.items() if n not in table.fields}, table.rows
    )
