"""What a dataset and a mix have in common."""

from collections.abc import Iterable
from functools import cached_property

from ..arrays.options import check_columns, column_names
from ..arrays.types import ColumnType
from ..epochs.batches import BatchIterator, warn_of_a_large_window
from ..epochs.checkpoints import resumed
from ..epochs.mixing import Shares
from ..epochs.settings import BatchSettings
from ..epochs.steps import Steps
from ..errors import InvalidError, SchemaError
from ..format.documents import Json
from ..read import plain_rows
from ..read.rows import Rows
from ..read.source_rows import distinct_versions
from ..read.view import View


class Batches:
    """What `Dataset.batches` gives. Its `len` is its steps, and it can be iterated again."""

    def __init__(self, source: "BatchSource", steps: Steps) -> None:
        self._source, self._steps = source, steps

    def __len__(self) -> int:
        return len(self._steps)

    def __iter__(self) -> BatchIterator:
        return BatchIterator(self._source._reader, self._source._view, self._steps)


class BatchSource:
    """The rows and the view options of a dataset or a mix, and the batches that they give."""

    _shares: Shares | None = None  # of a mix
    _plain_rows: Json | None = None  # of one that was unpickled

    def __init__(self, reader: Rows, view: View) -> None:
        self._reader = reader
        self._view = view

    @cached_property
    def _reader(self) -> Rows:
        """Opens the rows of an unpickled dataset. Any other has had them from the start."""
        assert self._plain_rows
        return plain_rows.from_plain(self._plain_rows)

    @property
    def columns(self) -> list[str]:
        """The names of the columns."""
        return list(self._reader.schema.fields)

    @property
    def schema(self) -> dict[str, ColumnType]:
        """The stored type of each column."""
        return dict(self._reader.schema.fields)

    def __len__(self) -> int:
        """The number of rows."""
        return sum(self._shares.counts) if self._shares else self._reader.rows

    def batches(
        self,
        batch_size: int,
        *,
        columns: Iterable[str] | None = None,
        seed: int | None = None,
        epoch: int | None = None,
        rank: int = 0,
        world_size: int = 1,
        start: int = 0,
        drop_last: bool = False,
        window: int | None = None,
        prefetch: int = 2,
        row_numbers: str | None = None,
        streams: int | None = None,
        resume: str | None = None,
        source_rows: str | None = None,
        bucket_by: str | None = None,
    ) -> Batches:
        """Gives one epoch, as dicts of columns.

        Args:
            batch_size: The rows in one rank's batch.
            columns: The columns to read. The default is all of them.
            seed: It shuffles the rows. The order then depends only on the seed, `epoch`, `window`,
                `streams` and the dataset's size. Without one, rows come in stored order.
            epoch: Which of the seed's orders to take. The default is 0, or the epoch of `resume`.
                It needs a seed, unless this is a mix.
            rank: The number of this process in a distributed job.
            world_size: The number of processes. They deal batches from one order and take equally
                many steps, so a last batch may be short or empty.
            start: It begins after this many rows, counted over all ranks. Prefer `resume`, since
                nothing checks this against the rows.
            drop_last: With True, a last step that is not full on every rank is left out.
            window: About how many rows are shuffled together. Keep their bytes within the page
                cache. The default is 2^20 rows. With `streams`, it is the rows that fit in 256 MiB,
                but from 128 to 2^20 of them, shared among all ranks.
            prefetch: How many batches, or groups of small ones, background threads keep ready. With
                0, nothing is read ahead.
            row_numbers: The name of an extra column with each row's place in this dataset or
                subset.
            streams: A multiple of `world_size`, up to 65,536. It gives another order, in which
                [each rank reads only its share](training.md#train-from-a-bucket) of the bytes.
            resume: What `BatchIterator.checkpoint` gave. The epoch [goes on from
                there](training.md#stop-and-resume), and finished windows are not read again.
            source_rows: The name of an extra column with each row's number in the whole stored
                version, which is what Spark's `row_numbers` gives.
            bucket_by: A column of lists. Rows of [like length](ranking.md#batches-of-like-length)
                then share a batch.

        Raises:
            SchemaError: There is no such column.
            Error: An option is wrong, or `resume` is of other rows or another order.

        Example:
            ```python
            for batch in ds.batches(16, columns=["features", "label"], seed=7, epoch=0):
                features, labels = batch["features"], batch["label"]
            ```
        """
        settings = BatchSettings(
            rows=len(self),
            batch_size=batch_size,
            columns=self._names(columns),
            seed=seed,
            epoch=0 if epoch is None else epoch,
            rank=rank,
            world_size=world_size,
            start=start,
            drop_last=drop_last,
            window=window,
            prefetch=prefetch,
            row_numbers=row_numbers,
            streams=streams,
            source_rows=source_rows,
            bucket_by=bucket_by,
            mix=self._shares,
        )
        self._check_column_options(settings)
        if seed is None and epoch and not (self._shares or resume):
            raise InvalidError(
                "epoch= has no effect on rows in stored order; give seed=, or omit it"
            )
        if seed is None and window is not None and bucket_by is None:
            raise InvalidError(
                "window= has no effect on rows in stored order; give seed=, or omit it"
            )
        if resume is not None:
            if start:
                raise InvalidError("give resume= or start=, not both")
            settings = resumed(self._reader, settings, resume)
            if epoch not in (None, settings.epoch):
                raise InvalidError(
                    f"cannot resume: the checkpoint is of epoch {settings.epoch}, found "
                    f"epoch={epoch}; give resume= only to that epoch"
                )
        warn_of_a_large_window(self._reader, settings)
        return Batches(self, Steps(settings))

    def _check_column_options(self, settings: BatchSettings) -> None:
        if settings.source_rows is not None and len(distinct_versions(self._reader.readers)) > 1:
            raise InvalidError(
                "source_rows= needs rows of one version of one dataset, since a number would not "
                "say which it is of; use row_numbers=, or an id column"
            )
        if (name := settings.bucket_by) is None:
            return
        if not isinstance(name, str):
            raise InvalidError(f"bucket_by must be the name of one column, found {name!r:.100}")
        if (column := self._reader.schema.fields[self._names(name)[0]]).kind != "list":
            raise SchemaError(f"bucket_by must name a column of lists, but {name!r} is {column}")
        if settings.start:
            raise InvalidError(
                "bucket_by= goes on only from resume=iterator.checkpoint(), since start= cannot "
                "check that the batch size and the world size are the same"
            )

    def _names(self, columns: Iterable[str] | None) -> list[str]:
        present = self._reader.schema.fields
        names = column_names(present if columns is None else columns)
        check_columns(names, present)
        return names
