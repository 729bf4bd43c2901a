"""What a dataset and a mix have in common."""

import operator
from collections.abc import Iterable
from functools import cached_property
from typing import Any

from ..arrays.options import check_columns, column_names
from ..arrays.types import ColumnType
from ..epochs.batches import BatchIterator, Columns
from ..epochs.checkpoints import resumed
from ..epochs.choice import with_defaults
from ..epochs.mixing import Shares
from ..epochs.settings import BatchSettings
from ..epochs.steps import Steps
from ..errors import InvalidError, NoColumnError, SchemaError
from ..format.documents import Json
from ..read import numbering, plain_rows
from ..read.rows import Rows
from ..read.view import View
from .requests import Copied, Requests


class Batches:
    """What `Dataset.batches` gives. Its `len` is its steps.

    Each pass gives the same batches, so a second one is refused if the first left rows out by
    chance: after `resume` or `start`, or with a seed and no `epoch` in a mix or under `drop_last`.
    """

    def __init__(
        self, source: "BatchSource", asked: BatchSettings, steps: Steps, has_epoch: bool
    ) -> None:
        self._source, self._asked, self._steps, plan = source, asked, steps, steps.settings
        drops = plan.drop_last and plan.rows % (plan.batch_size * plan.world_size)
        skips = plan.mix and any(map(operator.lt, plan.mix.counts, plan.mix.sizes))
        self._misses_rows = plan.start or (
            plan.seed is not None and not has_epoch and (drops or skips)
        )
        self._is_finished = False

    def __len__(self) -> int:
        return len(self._steps)

    def __iter__(self) -> BatchIterator:
        if self._is_finished and self._misses_rows:
            raise InvalidError(
                "a second pass over these batches would miss the same rows as the first; call "
                "batches(..., epoch=epoch) anew for each epoch, with resume= only in the first"
            )
        return BatchIterator(self._source._reader, self._source._view, self._steps, self._finish)

    def _finish(self) -> None:
        self._is_finished = True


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
        prefetch: int | None = None,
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
                many steps. A last batch may be short, but is never empty.
            start: It begins after this many rows, counted over all ranks. Prefer `resume`, since
                nothing checks this against the rows.
            drop_last: With True, a last step that is not full on every rank is left out.
            window: About how many rows are shuffled together. The default is the rows that fit in
                512 MiB, and at most 2^20. With `streams`, it is those that fit in 256 MiB, shared
                among all ranks.
            prefetch: How many batches, or groups of small ones, background threads keep ready. The
                default is one for each core, within 256 MiB. With 0, nothing is read ahead.
            row_numbers: The name of an extra column with each row's place in this dataset, or in
                these several datasets laid end to end. A subset of one takes `source_rows` instead.
            streams: Up to 65,536. If `world_size` divides it, [each rank reads only its
                share](training.md#train-from-a-bucket) of the bytes. For shuffled rows of a remote
                dataset on several ranks, the default is `world_size`.
            resume: What `BatchIterator.checkpoint` gave. The epoch [goes on from
                there](training.md#stop-and-resume), with its `window` and `streams`.
            source_rows: The name of an extra column with each row's number in the whole stored
                version.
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
        if resume is not None and start:
            raise InvalidError("give resume= or start=, not both")
        plan = self._planned(settings, resume)
        if epoch not in (None, plan.epoch):
            raise InvalidError(
                f"cannot resume: the checkpoint is of epoch {plan.epoch}, found "
                f"epoch={epoch}; give resume= only to that epoch"
            )
        return Batches(self, settings, Steps(plan), epoch is not None)

    def as_batch(self, data: Any) -> Columns:
        """Gives [a request](training.md#score-a-request) the form of a batch. It reads no shard.

        The values take the dataset's types as in an append, except that floats may be rounded. The
        view options of `open` then apply.

        Args:
            data: Anything that `write` takes, with its columns in any order. A column that it
                lacks, such as the label, is left out of the result.

        Raises:
            SchemaError: A column is unknown or does not fit, or a stack lacks some of its members.
            Error: There is a null that no option covers.

        Example:
            ```python
            batch = ds.as_batch({"features": [[35, 9.99]]})
            ```
        """
        if isinstance(data, BatchSource):
            data = Copied(data._view.copies(data._reader), data._view.copied_type(data._reader))
        return self._requests.as_batch(data)

    @cached_property
    def _requests(self) -> Requests:
        return Requests(self._reader, self._view)

    def _planned(self, asked: BatchSettings, resume: str | None) -> BatchSettings:
        """Completes the caller's options, from a checkpoint or by the defaults."""
        if resume is None:
            return with_defaults(self._reader, asked)
        return resumed(self._reader, asked, resume)

    def _check_column_options(self, settings: BatchSettings) -> None:
        numbering.check_for_batches(self._reader, settings.row_numbers, settings.source_rows)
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
        for name, stack in self._reader.members.stacks.items():
            for member in (n for n in names if n in stack.widths and n not in present):
                raise NoColumnError(f"column {member!r} is shown only in the stack {name!r}")
        check_columns(names, present)
        return names
