"""`Dataset`: all the ways to read rows."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, overload

import numpy as np
from numpy.typing import ArrayLike

from ..arrays.nodes import Struct
from ..arrays.options import check_columns, whole_number
from ..arrays.row_numbers import mask_of, numbers_of
from ..arrays.statistics import Statistics
from ..arrays.to_python import to_items
from ..arrays.types import nulls_within
from ..check.tables import printable
from ..display import previews, summary
from ..display.plots import plot
from ..epochs.batches import Columns
from ..epochs.settings import check_new_column
from ..errors import InvalidError, UnsupportedError
from ..read import subset
from ..read.groups import grouped
from ..read.reader import Reader
from ..read.splits import Split
from ..spark.engines import runner
from ..spark.subsets import read_rows
from ..table import history, spark_fields
from ..table.filters import Filters
from ..table.filters import parse as parse_filters
from ..upkeep.statistics import statistics
from ..upkeep.verify import verify
from . import exports
from .batch_source import BatchSource


class Dataset(BatchSource):
    """One version of a dataset, or chosen rows of some. Get it from `open` or `write`."""

    @property
    def path(self) -> str:
        return self._origin.store.location

    @property
    def version(self) -> int:
        return self._origin.manifest.version

    @property
    def history(self) -> list[dict[str, Any]]:
        """For each commit up to this one: its `version`, `commit_id`, `mode`, `time` and `rows`,
        the `partitions` that it touched, and the `tags` that name it.
        """
        return history.shown(self._origin.manifest)

    @property
    def tags(self) -> dict[str, int]:
        """The version that each tag names, as of this version."""
        return dict(self._origin.manifest.tags)

    @property
    def partitions(self) -> list[dict[str, Any]]:
        """Each partition's value in each partition column, in the order of the stored rows."""
        return [partition["key"] for partition in summary.partitions_of(self._reader)]

    def feature_names(self, column: str) -> list[str | None]:
        """From Spark's `ml_attr`, by position. It is empty if no feature has a name."""
        check_columns([column], self._reader.schema.fields)
        return spark_fields.all_feature_names(self._reader.members.described_schema.fields[column])

    def labels(self, column: str) -> list[str]:
        """What each number in a column from Spark's `StringIndexer` stands for. It is empty if the
        column has no labels.
        """
        check_columns([column], self._reader.schema.fields)
        return spark_fields.labels(self._reader.members.described_schema.fields[column])

    def statistics(self, column: str, *, spark: Any = None) -> Statistics:
        """The `count`, `mean`, `std`, `min` and `max` of each feature, in one pass.

        Nulls and NaN are skipped, and an absent sparse entry is a zero. With a SparkSession as
        `spark`, its executors read the shards.
        """
        (name,) = self._names([column])
        return statistics(self._reader.members, self._view, name, runner(spark))

    def __contains__(self, column: object) -> bool:
        return column in self._reader.schema.fields

    @overload
    def __getitem__(self, key: str) -> Any: ...
    @overload
    def __getitem__(self, key: slice | int | Sequence[Any] | np.ndarray[Any, Any]) -> Columns: ...

    def __getitem__(self, key: Any) -> Any:
        """A column by its name, or one row by its number. A slice, a mask, or a list of numbers
        or names gives a dict of columns.
        """
        if isinstance(key, str):
            return self[[key]][key]
        if isinstance(key, list) and key and all(isinstance(name, str) for name in key):
            return self._show(self._reader.read(0, len(self), self._names(key)))
        if isinstance(key, int | np.integer):
            row = self._reader.take(numbers_of([int(key)], len(self)), self.columns)
            view = self._view.masking(n for n, c in self.schema.items() if nulls_within(c))
            return to_items(view.apply_to_table(row, self._reader.schema))[0]
        if not isinstance(key, slice):
            mask = mask_of(key, len(self))
            return self.take(key if mask is None else np.flatnonzero(mask))
        start, stop, step = key.indices(len(self))
        if step != 1:
            return self.take(np.arange(start, stop, step))
        return self._show(self._reader.read(start, stop, self.columns))

    def take(self, rows: ArrayLike, *, columns: Iterable[str] | None = None) -> Columns:
        """The rows with these numbers, in this order. Negative ones count from the end."""
        return self._show(self._reader.take(numbers_of(rows, len(self)), self._names(columns)))

    def filter(self, filters: Filters) -> "Dataset":
        """The rows for which each `(column, operator, value)` holds, as stored."""
        conditions = parse_filters(filters, self._reader.schema)
        return Dataset(subset.filtered(self._reader, conditions), self._view)

    def subset(self, rows: ArrayLike | slice) -> "Dataset":
        """The rows that some numbers, a mask or a slice choose, in that order."""
        if isinstance(rows, slice):
            chosen = subset.chosen(self._reader, range(len(self))[rows])
        elif (mask := mask_of(rows, len(self))) is not None:
            chosen = subset.flagged(self._reader, mask)
        else:
            chosen = subset.chosen(self._reader, numbers_of(rows, len(self)))
        return Dataset(chosen, self._view)

    def split(
        self, fractions: Sequence[float], *, seed: int = 0, key: str | None = None
    ) -> list["Dataset"]:
        """Parts with about these shares of the rows. Rows with the same `key` stay together."""
        how = Split.parse(fractions, seed, key, self._reader.schema)
        how.warn_of_traps(self._reader)
        return [Dataset(part, self._view) for part in subset.split(self._reader, how)]

    def groups(self, key: str) -> "Dataset":
        """One row for each run of rows with equal keys. Every other column becomes a list."""
        return Dataset(grouped(self._reader, key), replace(self._view, group_key=key))

    def to_spark(self, spark: Any, *, engine: str = "auto", row_numbers: str | None = None) -> Any:
        """The stored rows as a DataFrame, with the schema that they left Spark with."""
        check_new_column("row_numbers", row_numbers, self.columns)
        if self._reader.members is not self._reader:
            raise UnsupportedError(
                "groups do not go to Spark; call to_spark before groups, or write them first"
            )
        self._view.warn_that_it_is_not_applied("to_spark gives")
        for reader in self._reader.readers:
            reader.afresh()  # Spark is told only a path and a version, which may be another's now
        return read_rows(spark, self._reader, engine, row_numbers)

    def to_arrow(self, *, columns: Iterable[str] | None = None) -> Any:
        """A `pyarrow.Table`. A sparse vector is a struct of `size`, `indices` and `values`."""
        return exports.arrow_stream(self._reader, self._view, self._names(columns)).read_all()

    def to_pandas(self, *, columns: Iterable[str] | None = None) -> Any:
        """A `pandas.DataFrame`, with an array in each cell of a vector column."""
        return exports.to_pandas(self._reader, self._view, self._names(columns))

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any:
        stream = exports.arrow_stream(self._reader, self._view, self.columns)
        return stream.__arrow_c_stream__(requested_schema)

    def head(self, rows: int = 5) -> Columns:
        """The first rows, as a dict of columns that shows as a table."""
        return previews.head(self._reader, self._view, whole_number("rows", rows, 0))

    def describe(self) -> dict[str, dict[str, Any]]:
        """Reads every row for each column's nulls, mean, spread and range."""
        return previews.describe(self._reader, self._view)

    def verify(self, *, spark: Any = None) -> None:
        """Reads this version's manifest, log files and shards, and raises if a byte is damaged.

        A subset leaves out the shards that hold none of its rows. With a SparkSession as `spark`,
        its executors read the shards.
        """
        verify(self._reader.members, runner(spark))

    def plot(self, column: str) -> Any:
        """A matplotlib figure of a column's values and, for vectors, of each feature's."""
        return plot(self._reader, *self._names([column]))

    def _repr_html_(self) -> str:
        return "".join(table.html() for table in summary.tables_of_rows(self._reader))

    def __repr__(self) -> str:
        about = f"{summary.origins(self._reader)}, {len(self):,} rows"
        return printable(f"<ndbridge.Dataset {about}: {self.schema}>")

    @property
    def _origin(self) -> Reader:
        if not self._reader.has_one_origin:
            raise InvalidError("rows of several datasets have no one path, version or history")
        return self._reader.reader

    def _show(self, table: Struct) -> Columns:
        return self._view.show(table, self._view.schema_for(self._reader, table.fields))
