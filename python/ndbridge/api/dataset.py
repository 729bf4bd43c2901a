"""`Dataset`, and the functions that give one."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, overload

import numpy as np
from numpy.typing import ArrayLike

from ..arrays.nodes import Struct
from ..arrays.options import Conversion, check_columns, column_names, whole_number
from ..arrays.types import ColumnType
from ..check import summary
from ..check.plots import plot
from ..check.tables import printable
from ..dataset.batches import Batches, Columns
from ..dataset.commit import Commit
from ..dataset.filters import parse as parse_filters
from ..dataset.ingest import tables_of, write_tables
from ..dataset.manifest import Manifest
from ..dataset.reader import Reader
from ..dataset.settings import (
    DEFAULT_SHARD_BYTES,
    DEFAULT_WINDOW,
    BatchSettings,
    ReadSettings,
    WriteSettings,
)
from ..dataset.versions import find_manifest
from ..dataset.view import View
from ..errors import NoRowError, UnsupportedError
from ..format.files import PathLike
from ..format.space import DEFAULT_CACHE_BYTES
from ..spark import engines
from ..stores.locate import open_store
from ..stores.store import Store


class Dataset:
    """One version of a dataset. Get it from `open` or `write`."""

    def __init__(self, reader: Reader, view: View) -> None:
        self._reader = reader
        self._view = view

    @property
    def path(self) -> str:
        return self._reader.store.location

    @property
    def version(self) -> int:
        return self._reader.manifest.version

    @property
    def schema(self) -> dict[str, ColumnType]:
        """The stored type of each column."""
        return dict(self._reader.schema.fields)

    @property
    def history(self) -> list[dict[str, Any]]:
        """The `version`, `commit_id`, `mode`, `time` and `rows` of each commit up to this one."""
        return summary.history(self._reader)

    @property
    def partitions(self) -> list[dict[str, Any]]:
        """Each partition's value in each partition column, in the order of the rows."""
        return [partition["key"] for partition in summary.partitions_of(self._reader)]

    def __len__(self) -> int:
        return self._reader.rows

    def __contains__(self, column: object) -> bool:
        return column in self._reader.schema.fields

    @overload
    def __getitem__(self, key: str) -> Any: ...
    @overload
    def __getitem__(self, key: slice) -> Columns: ...

    def __getitem__(self, key: str | slice) -> Any:
        """A whole column by name, or a slice of rows as a dict of columns."""
        if isinstance(key, str):
            return self._show(self._reader.read(0, len(self), self._names([key])))[key]
        if not isinstance(key, slice):
            raise UnsupportedError(f"expected a column name or a slice, found {key!r}; try take()")
        start, stop, step = key.indices(len(self))
        if step != 1:
            return self.take(np.arange(start, stop, step))
        return self._show(self._reader.read(start, stop, self._names(None)))

    def take(self, rows: ArrayLike, *, columns: Iterable[str] | None = None) -> Columns:
        """The rows with these numbers, in this order. Negative ones count from the end."""
        numbers = np.asarray(rows)
        if numbers.ndim != 1 or (numbers.size and numbers.dtype.kind not in "iu"):
            found = f"{numbers.dtype} of shape {numbers.shape}"
            raise UnsupportedError(f"expected a list of row numbers, found {found}")
        for extreme in (numbers.min(), numbers.max()) if numbers.size else ():
            if not -len(self) <= int(extreme) < len(self):
                raise NoRowError(f"row {extreme} is outside the dataset's {len(self)} rows")
        numbers = numbers.astype(np.int64) % max(len(self), 1)
        return self._show(self._reader.take(numbers, self._names(columns)))

    def batches(
        self,
        batch_size: int,
        *,
        columns: Iterable[str] | None = None,
        seed: int | None = None,
        epoch: int = 0,
        rank: int = 0,
        world_size: int = 1,
        start: int = 0,
        drop_last: bool = False,
        window: int = DEFAULT_WINDOW,
        prefetch: int = 2,
        row_numbers: str | None = None,
    ) -> Batches:
        """One epoch, as dicts of columns: in stored order, or shuffled if there is a `seed`.

        Ranks deal batches from one order, and all take equally many steps. `start` is the rows of
        that order which all ranks together have consumed. `window` is about how many rows are
        shuffled together. `row_numbers` names an extra column with each row's place in the dataset.
        """
        settings = BatchSettings(
            rows=len(self),
            batch_size=batch_size,
            columns=self._names(columns),
            seed=seed,
            epoch=epoch,
            rank=rank,
            world_size=world_size,
            start=start,
            drop_last=drop_last,
            window=window,
            prefetch=prefetch,
            row_numbers=row_numbers,
        )
        return Batches(self._reader, self._view, settings)

    def to_spark(self, spark: Any, *, engine: str = "auto") -> Any:
        """The stored rows as a DataFrame, with the schema that they left Spark with."""
        if self._view.conversion or self._view.fill:
            warnings.warn(
                "to_spark gives the stored values: it does not apply the dtypes=, layouts=, "
                "shapes= or fill= of open; convert or fill the columns in Spark",
                stacklevel=2,
            )
        return engines.read(spark, self._reader, engine)

    def verify(self) -> None:
        """Reads every byte of this version, and raises if any is damaged."""
        self._reader.check()

    def plot(self, column: str) -> Any:
        """A matplotlib figure of a column's values and, for vectors, of where they are not zero."""
        return plot(self._reader, *self._names([column]))

    def _repr_html_(self) -> str:
        return "".join(table.html() for table in summary.tables(summary.of_dataset(self._reader)))

    def __repr__(self) -> str:
        about = f"{self.path!r}, version {self.version}, {len(self):,} rows"
        return printable(f"<ndbridge.Dataset {about}: {self.schema}>")

    def _names(self, columns: Iterable[str] | None) -> list[str]:
        present = self._reader.schema.fields
        names = column_names(present if columns is None else columns)
        check_columns(names, present)
        return names

    def _show(self, table: Struct) -> Columns:
        return self._view.show(table, self._reader.schema)


def open(
    path: PathLike,
    *,
    version: int | None = None,
    verify: bool = True,
    storage_options: Mapping[str, Any] | None = None,
    cache_bytes: int = DEFAULT_CACHE_BYTES,
    dtypes: Mapping[str, Any] | None = None,
    layouts: Mapping[str, str] | None = None,
    shapes: Mapping[str, Any] | None = None,
    fill: Mapping[str, Any] | None = None,
    masked: Iterable[str] | None = None,
    filters: Sequence[tuple[str, str, Any]] | None = None,
) -> Dataset:
    """Opens the current version of a dataset, or the one given.

    `filters` keeps the rows for which each `(column, operator, value)` holds. Unless one is on a
    column that is no partition's, this touches no shard.
    `dtypes`, `layouts` and `shapes` convert columns as they are read. A column with nulls must be
    named in `masked` or `fill`. `verify=False` skips the checksums of the data. `cache_bytes`
    bounds what is kept of a remote dataset in the temporary folder, and of a compressed one in
    memory.
    """
    view = View.parse(Conversion.parse(dtypes, layouts, shapes), fill, masked)
    store = open_store(path, storage_options)
    manifest = find_manifest(
        store, None if version is None else whole_number("version", version, 1)
    )
    view.check(manifest.schema)
    settings = ReadSettings(verify, cache_bytes, parse_filters(filters, manifest.schema))
    return Dataset(Reader(store, manifest, settings), view)


def write(
    data: Any,
    path: PathLike,
    *,
    mode: str = "error",
    dtypes: Mapping[str, Any] | None = None,
    layouts: Mapping[str, str] | None = None,
    shapes: Mapping[str, Any] | None = None,
    engine: str = "auto",
    shard_bytes: int = DEFAULT_SHARD_BYTES,
    commit_id: str | None = None,
    storage_options: Mapping[str, Any] | None = None,
    single_writer: bool = False,
    compression: str | None = None,
    partition_by: Iterable[str] | None = None,
    schema_mode: str = "strict",
) -> Dataset:
    """Writes a Spark DataFrame, a dict of columns, or an iterable of such dicts, as one commit.

    `mode` is "error", "overwrite", "append", "ignore", or "replace", which swaps the partitions
    that the data has. `schema_mode="merge"` lets the last and "append" add or lack columns.
    A `commit_id` that is in the dataset's
    history already makes this do nothing, so a job can be run again safely. `single_writer=True`
    allows a store that cannot keep two writers apart. `compression` is "zstd" or "none"; by default
    it is as the dataset has it, and none for a new one.
    """
    settings = WriteSettings.parse(
        mode=mode,
        dtypes=dtypes,
        layouts=layouts,
        shapes=shapes,
        shard_bytes=shard_bytes,
        commit_id=commit_id,
        single_writer=single_writer,
        compression=compression,
        partition_by=partition_by,
        schema_mode=schema_mode,
    )
    engines.check_name(engine)
    store = open_store(path, storage_options)
    if engines.is_dataframe(data):
        manifest = engines.write(data, store, settings, engine)
    else:
        if engine != "auto":
            warnings.warn("engine= has no effect on data that is no Spark DataFrame", stacklevel=2)
        tables = tables_of(data)
        manifest = Commit(store, settings).run(lambda job: write_tables(job, tables))
    return plainly(store, manifest)


def plainly(store: Store, manifest: Manifest) -> Dataset:
    return Dataset(Reader(store, manifest), View.parse(Conversion.parse()))
