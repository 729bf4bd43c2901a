"""Finds the files of a table that Spark, Dask or their like wrote as a folder."""

import datetime
import json
import posixpath
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any
from urllib.parse import unquote

import numpy as np

from ..arrays.cast import cast
from ..arrays.dtypes import FLOATS, INTEGERS
from ..arrays.from_python import check_names
from ..arrays.nodes import Node, Struct
from ..arrays.untyped_columns import declared
from ..arrow.from_frames import to_column
from ..errors import DamagedError, InvalidError, StoreError, UnsupportedError, about
from ..stores.locate import open_store
from ..stores.store import Store

DELTA_LOG = "_delta_log"
KEY_TYPES = "_partition_types.json"  # which `convert` leaves, since a name does not tell its type
_STREAM_LOG = "_spark_metadata"
_HIDDEN = re.compile(r"\..*|_[^=]*|.*(_\$folder\$|\._COPYING_)|Thumbs\.db|desktop\.ini", re.DOTALL)
_JOB_MARKER = re.compile(r"_(started|committed)_(.+)")
_JOB_OF_FILE = re.compile(r"-tid-([^-.]+)")
NULL = "__HIVE_DEFAULT_PARTITION__"
_MAX_DEPTH = 32
_SPELLINGS: tuple[tuple[Callable[[str], Any], Callable[[Any], str]], ...] = (
    (int, lambda n: str(n) if -(2**63) <= n < 2**63 else ""),
    (float, repr),
    (datetime.date.fromisoformat, str),
    ("true".__eq__, json.dumps),
    ("True".__eq__, str),
)


@dataclass(frozen=True)
class Part:
    path: str  # within the folder
    size: int

    @property
    def partition(self) -> dict[str, str]:
        pairs = (name.partition("=") for name in self.path.split("/")[:-1])
        return {unquote(key): unquote(value) for key, _, value in pairs}


def parts_of(store: Store) -> list[Part]:
    """Lists a folder's data files in the order of their numbers."""
    _refuse_tables_with_a_log(store)
    parts = list(_walk(store, ""))
    if log := store.list(_STREAM_LOG):  # a batch that failed leaves files which it does not list
        listed = {
            name for batch in log if batch[0].isdigit() for name in _files_in_batch(store, batch)
        }
        parts = [part for part in parts if posixpath.basename(part.path) in listed]
    if not parts:
        raise InvalidError("expected a dataset, or a folder with files of rows in it")
    for part in parts:
        if list(part.partition) != list(parts[0].partition):
            raise InvalidError(f"{parts[0].path} and {part.path} are not partitioned alike")
    return [part for part in parts if part.size] or parts[:1]


def _walk(store: Store, folder: str) -> Iterator[Part]:
    entries = store.list(folder)
    for name in sorted(
        entries.keys() - _uncommitted_files(store, folder, entries), key=_natural_sort_key
    ):
        path = posixpath.join(folder, name)
        if _HIDDEN.fullmatch(name):
            continue
        if not entries[name].is_folder:
            yield Part(path, entries[name].size)
        elif "=" in name and path.count("/") < _MAX_DEPTH:
            yield from _walk(store, path)
        else:
            raise InvalidError(f"expected files and key=value folders, found the folder {path}")


def _uncommitted_files(store: Store, folder: str, names: Collection[str]) -> set[str]:
    """Names the files that Databricks left of failed jobs, failed tasks and overwritten runs.

    A file has its job's number in its name. Vacuum removes the markers of old jobs, whose files
    all count. A `_committed_` marker that is still empty commits nothing.
    """
    added: dict[str, set[str]] = {}
    removed: set[str] = set()
    for marker in filter(None, map(_JOB_MARKER.fullmatch, names)):
        files, path = added.setdefault(marker[2], set()), posixpath.join(folder, marker[0])
        if marker[1] == "committed" and (text := _read_file(store, path)):
            try:
                changes = json.loads(text)
                files.update(changes["added"])
                removed.update(changes.get("removed", ()))
            except (ValueError, KeyError, TypeError):
                raise DamagedError(f"{path} should list the files that were committed") from None
    jobs = {name: found[1] for name in names if (found := _JOB_OF_FILE.search(name))}
    return removed | {name for name, job in jobs.items() if name not in added.get(job, [name])}


def _read_file(store: Store, path: str) -> bytes:
    size = store.size(path)
    return store.open(path, size).read(0, size).tobytes() if size else b""


def _natural_sort_key(name: str) -> tuple[list[str | int], str]:
    pieces = re.split(r"([0-9]+)", name)
    return [int(piece) if number % 2 else piece for number, piece in enumerate(pieces)], name


def _files_in_batch(store: Store, batch: str) -> Iterator[str]:
    for line in _read_file(store, f"{_STREAM_LOG}/{batch}").splitlines()[1:]:
        yield unquote(posixpath.basename(json.loads(line).get("path", "")))


def _refuse_tables_with_a_log(store: Store) -> None:
    """Refuses a folder in a Delta, Iceberg or Hudi table, since it also holds deleted rows."""
    while True:
        names = store.list("")
        if DELTA_LOG in names:
            raise UnsupportedError(
                f"{store.location} is a Delta table, whose files also hold deleted rows; "
                "convert that whole folder, and name no format"
            )
        metadata = store.list("metadata") if "metadata" in names and "data" in names else {}
        is_iceberg = any(".metadata.json" in name for name in metadata)
        if is_iceberg or ".hoodie" in names:
            raise UnsupportedError(
                f"{store.location} is {'an Iceberg' if is_iceberg else 'a Hudi'} table, whose "
                "files also hold deleted rows; read it in Spark, and export that DataFrame"
            )
        parent, name = posixpath.split(store.location)
        if ("=" not in name and name != "data") or parent.endswith(":"):
            return
        store = open_store(parent, store.settings().get("storage_options"))
        try:
            store.list("")
        except StoreError:  # access may be given to one partition alone
            return


def partition_columns(parts: list[Part], dtypes: Mapping[str, str]) -> Struct:
    """Makes a table of the keys and values in the names of folders, with a row for each part."""
    partitions = [part.partition for part in parts]
    check_names(list(partitions[0]))
    columns = {}
    for name in partitions[0]:
        with about(f"column {name!r}"):
            columns[name] = _parse_partition_values(
                [keys[name] for keys in partitions], dtypes.get(name, "")
            )
    return Struct(columns, len(parts))


def recorded_dtypes(store: Store) -> dict[str, str]:
    try:
        return {
            name: str(kind)
            for name, kind in json.loads(_read_file(store, KEY_TYPES) or "{}").items()
        }
    except (ValueError, AttributeError):
        raise DamagedError(f"{KEY_TYPES} should give the type of each partition column") from None


def _parse_time(text: str) -> Any:
    return np.datetime64(text, "us")


def _parse_partition_values(texts: list[str], asked: str) -> Node:
    """Parses values as the type asked for, or one that spells them alike, so 007 stays text."""
    values: dict[str, Any] = {text: text for text in texts if text != NULL}
    for parse, spell in () if asked == "text" else _SPELLINGS:
        with suppress(ValueError):
            if all(spell(parse(text)) == text for text in values):
                values = {text: parse(text) for text in values}
                break
    else:
        if asked in (*INTEGERS, *FLOATS) or asked.startswith("datetime"):
            read = int if asked in INTEGERS else float if asked in FLOATS else _parse_time
            try:
                values = {text: read(text) for text in values}
            except ValueError as error:
                raise InvalidError(f"a folder's name is no {asked}: {error}") from None
    node = to_column([values.get(text) for text in texts])
    is_kept = asked in (*INTEGERS, "text", "bool", "datetime64[D]")
    return cast(declared(node, asked), asked) if is_kept else node
