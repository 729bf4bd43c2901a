"""`Dataset`: all the ways to read rows."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, overload

import numpy as np
from numpy.typing import ArrayLike

from ..arrays.nodes import Node, Struct
from ..arrays.options import check_columns, whole_number
from ..arrays.row_numbers import chosen_by, mask_of, numbers_of
from ..arrays.statistics import Statistics
from ..arrays.to_python import to_items
from ..arrays.types import nulls_within
from ..check.tables import printable
from ..display import previews, summary
from ..display.description import describe
from ..display.plots import plot
from ..epochs.batches import Columns
from ..epochs.settings import check_new_column
from ..errors import InvalidError, UnsupportedError
from ..read import numbering, subset
from ..read.groups import grouped
from ..read.reader import Reader
from ..read.splits import Split
from ..read.stacked_rows import filler_of
from ..spark.engines import runner
from ..spark.shown_rows import Shown
from ..spark.subsets import read_rows
from ..table import history, spark_fields
from ..table.filters import Filters
from ..table.filters import parse as parse_filters
from ..upkeep.statistics import statistics
from ..upkeep.verify import verify
from . import exports
from .batch_source import BatchSource


class Dataset(BatchSource):
    """One version of a dataset, or chosen rows of some. Get it from `open` or `write`.

    It pickles as its path, version and options, but [without
    secrets](reliability.md#credentials-and-settings). It is also an Arrow stream, which polars and
    DuckDB read directly. Any read may raise `DamagedError` or `StoreError`.

    Example:
        ```python
        features, first_row, first_rows = ds["features"], ds[0], ds[:10]
        ```
    """

    @property
    def path(self) -> str:
        """The folder or URL."""
        return self._origin.store.location

    @property
    def version(self) -> int:
        """The number of this version. The first is 1."""
        return self._origin.manifest.version

    @property
    def history(self) -> list[dict[str, Any]]:
        """For each commit up to this one: its `version`, `commit_id`, `mode`, `time` and `rows`,
        the `partitions` that it touched, and the `tags` that name it. `changed_rows` counts the
        rows that an update set or a delete dropped, and `columns` names those set or dropped.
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
        """Gives the names that Spark's `VectorAssembler` recorded, or a stack's members.

        Args:
            column: A column of vectors.

        Returns:
            None for a feature that has no name, and an empty list if none has.

        Raises:
            SchemaError: There is no such column.

        Example:
            ```python
            assert ds.feature_names("features") == ["age", "price"]
            ```
        """
        check_columns([column], self._reader.schema.fields)
        return spark_fields.all_feature_names(self._reader.members.described_schema.fields[column])

    def labels(self, column: str) -> list[str]:
        """Gives the text that each number of Spark's `StringIndexer` stands for.

        Args:
            column: The indexer's output. If it has no labels, the list is empty.

        Raises:
            SchemaError: There is no such column.

        Example:
            ```python
            assert ds.labels("label") == ["left", "stayed"]
            ```
        """
        check_columns([column], self._reader.schema.fields)
        return spark_fields.labels(self._reader.members.described_schema.fields[column])

    def statistics(self, column: str, *, spark: Any = None) -> Statistics:
        """Reads a column once, and gives the figures of each feature.

        It skips null rows and NaN, so each feature has its own count. It does not make sparse rows
        dense, and counts what they leave out as 0. The `fill`, `dtypes` and `shapes` of `open`
        apply.

        Args:
            column: A column of numbers, vectors, or arrays of one shape.
            spark: A session, classic or Connect, whose executors then do the work in place of this
                machine's threads. They need what the [arrow engine](spark.md#engines) needs.

        Raises:
            SchemaError: There is no such column, or it holds no numbers.

        Example:
            ```python
            scale = ds.statistics("features").std
            ```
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
        """Reads a column, one row, or several of either.

        Args:
            key: A name gives that column, and a number gives that row as a dict. A slice, a mask,
                or a list of numbers or of names gives a dict of columns.

        Raises:
            SchemaError: There is no such column. It is also a `KeyError`.
            Error: There is no such row. It is also an `IndexError`.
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
            return self._show(self._reader.take(chosen_by(key, len(self)), self.columns))
        start, stop, step = key.indices(len(self))
        if step != 1:
            return self.take(np.arange(start, stop, step))
        return self._show(self._reader.read(start, stop, self.columns))

    def take(self, rows: ArrayLike, *, columns: Iterable[str] | None = None) -> Columns:
        """Reads the rows with these numbers, in this order, as a dict of columns.

        Args:
            rows: Their numbers. Negative ones count from the end.
            columns: The columns to read. The default is all of them.

        Raises:
            Error: There is no such row or column.

        Example:
            ```python
            labels = ds.take([5, 3, 5], columns=["label"])["label"]
            ```
        """
        return self._show(self._reader.take(numbers_of(rows, len(self)), self._names(columns)))

    def filter(self, filters: Filters) -> "Dataset":
        """Gives the subset of the rows that match.

        It reads the columns of the filters once, unless they are partition columns.

        Args:
            filters: A list of `(column, operator, value)`, all of which must hold, or a list of
                such lists, of which any one must. The operators are `=`, `!=`, `<`, `<=`, `>`,
                `>=`, `in` and `not in`. `"user.id"` names a field of a struct, and a frame of one
                column stands for its values. `("count", ">", 1.5)` works on integers, a number is
                compared with a float32 column as a float32, and NaN equals NaN. A time may be ISO
                8601 text, such as `"2026-03-03"`, with or without an offset. Trailing spaces do not
                count in a column that Spark knew as `char(n)`, and one with a collation is refused.
                A null or a missing time matches none of them. Ask for it with `("day", "is",
                None)`, or for the others with `"is not"`. Other operators see the `fill`.

        Raises:
            SchemaError: There is no such column.
            Error: The column is not of text, bytes, numbers or times, or the value does not fit.

        Example:
            ```python
            some = ds.filter([("user", "in", [1, 2]), ("label", "=", 1)])
            ```
        """
        source, view = self._reader, self._view

        def filler(path: tuple[str, ...]) -> Node | None:
            return filler_of(source, path[0]) or view.filler(source.unstacked.schema, path)

        return Dataset(
            subset.filtered(source, parse_filters(filters, source.unstacked, filler)), view
        )

    def select(self, columns: Iterable[str]) -> "Dataset":
        """Gives the dataset of only these columns, with their feature names, labels and options.

        Args:
            columns: Their names, in the order in which they are wanted.

        Raises:
            SchemaError: There is no such column.

        Example:
            ```python
            narrow = ds.select(["features", "label"])
            ```
        """
        names = self._names(columns)
        if not names or len(set(names)) < len(names):
            raise InvalidError(f"select takes one or more columns, each once, found {names!r:.200}")
        return Dataset(self._reader.only(names), self._view.only(set(names)))

    def subset(self, rows: ArrayLike | slice) -> "Dataset":
        """Gives the subset of chosen rows, in the order in which they are chosen.

        Args:
            rows: Some numbers, a mask or a slice.

        Raises:
            Error: There is no such row, or the mask has another length.

        Example:
            ```python
            every_tenth = ds.subset(slice(0, None, 10))
            ```
        """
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
        """Deals the rows into subsets by a hash, as Scala does.

        Args:
            fractions: About the share of each part. They must add up to 1.
            seed: Another seed gives other parts.
            key: A column or a field of text, bytes, booleans, whole numbers, dates or times in
                microseconds. Rows with the same key stay together, and keep their part whatever is
                appended, deleted or replaced.
                Without one, rows go by their numbers, which [must be
                steady](training.md#split-the-rows).

        Raises:
            Error: The fractions are wrong, or the key is missing or of another type.

        Example:
            ```python
            train, test = ds.split([0.8, 0.2], seed=7, key="user")
            ```
        """
        how = Split.parse(
            fractions, seed, key, self._reader.unstacked, self._view.conversion.dtypes
        )
        return [Dataset(part, self._view) for part in subset.split(self._reader, how)]

    def groups(self, key: str) -> "Dataset":
        """Gives a dataset with [one row for each run](ranking.md#one-row-for-each-query) of equal
        keys.

        Args:
            key: The column that stays plain. Every other becomes a `Ragged`.

        Raises:
            Error: There is no such column, or a key comes in two runs.

        Example:
            ```python
            visits_of_each_user = ds.groups("user")["label"].lengths
            ```
        """
        return Dataset(grouped(self._reader, key), replace(self._view, group_key=key))

    def to_spark(
        self,
        spark: Any,
        *,
        engine: str = "auto",
        row_numbers: str | None = None,
        source_rows: str | None = None,
    ) -> Any:
        """Gives the rows as a DataFrame, with the schema and the order that they left Spark with.

        The view options of `open` apply. A column in `masked` keeps its nulls.

        Args:
            spark: The session.
            engine: As for `write`.
            row_numbers: As for `batches`.
            source_rows: As for `batches`. Either needs [numbers that cannot have
                moved](training.md#take-predictions-back-to-spark).

        Raises:
            Error: A value does not fit its type in Spark, or these are groups.

        Example:
            ```python
            frame = ds.to_spark(spark, source_rows="row")
            ```
        """
        check_new_column("row_numbers", row_numbers, self.columns)
        check_new_column("source_rows", source_rows, self.columns)
        if self._reader.members is not self._reader:
            raise UnsupportedError(
                "groups do not go to Spark; call to_spark before groups, or write them first"
            )
        numbering.check_for_spark(self._reader, row_numbers, source_rows)
        for reader in self._reader.readers:
            reader.afresh()  # Spark is told only a path and a version, which may be another's now
        numbers = row_numbers if source_rows is None else source_rows
        self._reader.check_stacks(self.columns)
        shown = Shown.of(self._reader, self._view, numbers, source_rows is not None)
        return read_rows(spark, self._reader, engine, shown)

    def to_arrow(self, *, columns: Iterable[str] | None = None) -> Any:
        """Gives a `pyarrow.Table`, with [these types](python.md#pandas-arrow-polars-and-duckdb).

        Args:
            columns: The columns to read. The default is all of them.

        Raises:
            SchemaError: There is no such column.

        Example:
            ```python
            table = ds.to_arrow(columns=["user", "label"])
            ```
        """
        return exports.arrow_stream(self._reader, self._view, self._names(columns)).read_all()

    def to_pandas(self, *, columns: Iterable[str] | None = None) -> Any:
        """Gives a `pandas.DataFrame`, with an array in each cell of a vector column.

        Args:
            columns: The columns to read. The default is all of them.

        Raises:
            SchemaError: There is no such column.

        Example:
            ```python
            frame = ds.to_pandas()
            ```
        """
        return exports.to_pandas(self._reader, self._view, self._names(columns))

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any:
        stream = exports.arrow_stream(self._reader, self._view, self.columns)
        return stream.__arrow_c_stream__(requested_schema)

    def head(self, rows: int = 5) -> Columns:
        """Gives the first rows, as a dict of exact columns that shows as a table.

        The table rounds long floats, and gives a vector's entries under their feature names.

        Args:
            rows: How many. The table shows 50 at most.

        Raises:
            Error: That is no whole number.

        Example:
            ```python
            print(ds.head(3))
            ```
        """
        return previews.head(self._reader, self._view, whole_number("rows", rows, 0))

    def describe(self, *, by: str | None = None) -> dict[Any, dict[str, Any]]:
        """Reads every row once, and gives each column's figures as a dict that shows as tables.

        Args:
            by: A column with up to 5,000 values, such as the day. The result then has the figures
                below for each value, and shows [what has changed](daily-job.md#watch-for-drift).

        Returns:
            For each column, its `type`, `rows`, `nulls`, `mean`, `std`, `min` and `max`. Those of a
            vector or a list are over all its elements, and times have only the last two, which skip
            NaT. Single numbers have `quartiles`, which come from a sample if the rows are many.
            Text and labels have `commonest`, with counts that are exact up to 20,000 values. A list
            has the four figures of its `lengths`. A vector with feature names has `features`, which
            lists the `name` and the four figures of each, up to 2^22 of them, or 256 with `by`.

        Raises:
            Error: `by` is no column of single values, or has too many.

        Example:
            ```python
            oldest = ds.describe()["features"]["features"][0]["max"]
            by_user = ds.describe(by="user")
            ```
        """
        return describe(self._reader, self._view, by)

    def verify(self, *, spark: Any = None) -> None:
        """Reads this version's manifest, log files and shards anew, and checks every byte.

        A subset leaves out the shards that hold none of its rows.

        Args:
            spark: A session, classic or Connect, whose executors then do the work in place of this
                machine's threads. They need what the [arrow engine](spark.md#engines) needs.

        Raises:
            DamagedError: A byte has changed.
            StoreError: A file is lost.

        Example:
            ```python
            ds.verify()
            ```
        """
        verify(self._reader.members, runner(spark))

    def plot(self, column: str, *, by: str | None = None) -> Any:
        """Draws a column and its nulls as a matplotlib figure.

        Text and labels get a bar for each of their commonest values. Numbers get a histogram of up
        to 5,000 evenly spread rows. Beside it stands each feature's spread for dense vectors and
        equally long lists, or the pattern of entries for sparse vectors.

        Args:
            column: A column of numbers, text, vectors, or lists of these.
            by: As for `describe`. Its values then stand side by side, from all the rows.

        Raises:
            Error: There is no such column, or it is of another type.

        Example:
            ```python
            ds.plot("features").savefig("features.png")
            ds.plot("price", by="label")
            ```
        """
        return plot(self._reader.members, self._view.ungrouped, self._names([column])[0], by)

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
