"""Writes a table as a folder of `key=value` folders, which Spark and most engines read."""

import json
import os
import shutil
import uuid
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import chain, groupby
from pathlib import Path
from urllib.parse import quote

from ..arrays.inference import conform_table, type_of
from ..arrays.nodes import Struct
from ..errors import ExistsError, InvalidError, storage_errors
from ..format.extensions import usual_extension
from ..read.spool import spool
from ..runtime.disk import new_file, sync_folder
from ..table import partitions
from ..table.shards import Key
from .codec import Content, Options
from .folders import KEY_TYPES, NULL
from .registry import Format


def write(
    path: str, format: Format, content: Content, names: tuple[str, ...], options: Options
) -> None:
    """Writes the folder under another name, and then puts it in the place of any that is there."""
    if not hasattr(format.codec(), "read_parts"):
        raise InvalidError(f"a folder of {format.name} files is no table; leave partition_by= out")
    target = Path(os.path.realpath(path))
    scratch, old = (target.parent / f".{uuid.uuid4().hex}.tmp" for _ in range(2))
    with storage_errors(f"write {path}"):
        _check_is_a_table(target)
        try:
            scratch.mkdir()
            _write_parts(scratch, format, content, names, options)
            if target.exists():
                target.rename(old)
            scratch.rename(target)
            sync_folder(target.parent)
            shutil.rmtree(old) if old.is_dir() else old.unlink(missing_ok=True)
        finally:
            shutil.rmtree(scratch, ignore_errors=True)


def _check_is_a_table(folder: Path) -> None:
    if folder.is_dir() and any(folder.iterdir()) and not (folder / KEY_TYPES).exists():
        raise ExistsError(f"convert did not write the folder {folder}, so it does not replace it")


def _write_parts(
    folder: Path, format: Format, content: Content, names: tuple[str, ...], options: Options
) -> None:
    tables = content.tables()
    first = next(tables)
    partitions.check_columns(types := type_of(first), names)
    if not (others := [name for name in first.fields if name not in names]):
        raise InvalidError("partition_by= must leave a column for the files")
    tables, dtypes = chain([first], tables), partitions.dtypes_of(types, names)
    if names != content.partition_by[: len(names)]:  # or each table would begin new files
        rows = spool(tables, partition_by=names)
        found = rows.stream(list(first.fields))
        tables = (conform_table(t, rows.schema, keep_layout=options.keep_layout) for t in found)

    def write_file(place: Path, tables: Iterator[Struct]) -> None:
        place.mkdir(parents=True, exist_ok=True)
        name = f"part-{counts[place]:05}{usual_extension(format.name)}"
        counts[place] += 1
        with new_file(place / name, durable=True) as file:
            format.codec().write(file, replace(content, parts=tables), options)

    counts = Counter[Path]()
    pieces = (p for table in tables if table.rows for p in partitions.grouped([table], names))
    for key, some in groupby(pieces, lambda piece: piece[0]):
        place = folder.joinpath(*_folder_names(key, dtypes))
        write_file(place, (table.only(others) for _, own in some for table in own))
    if not counts:
        write_file(folder, iter([first]))
    (folder / KEY_TYPES).write_text(json.dumps(dtypes))


def _folder_names(key: Key, dtypes: Mapping[str, str]) -> Iterator[str]:
    for name, value in partitions.shown(key, dtypes).items():
        if value in ("", NULL):
            raise InvalidError(
                f"column {name!r}: {value!r} cannot name a folder, since it would be read as a "
                "null; give other partition_by=, or [] for one file"
            )
        text = (
            NULL if value is None else json.dumps(value) if isinstance(value, bool) else str(value)
        )
        yield f"{quote(name, safe='')}={quote(text, safe='')}"
