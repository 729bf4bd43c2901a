"""Batches that are drawn from several datasets in given shares."""

from collections.abc import Iterable, Sequence

from ..arrays.options import shares_of, whole_number
from ..epochs.mixing import MAX_ROWS, Shares
from ..errors import InvalidError, UnsupportedError
from .batch_source import BatchSource
from .dataset import Dataset
from .opening import concat


class Mix(BatchSource):
    """What `mix` gives. It has the `batches`, `as_batch`, `columns` and `schema` of a `Dataset`,
    and its `len` is the rows of an epoch.
    """

    def __init__(self, whole: Dataset, shares: Shares) -> None:
        super().__init__(whole._reader, whole._view)
        self._shares: Shares = shares

    def __repr__(self) -> str:
        pairs = zip(self._shares.counts, self._shares.sizes, strict=True)
        drawn = ", ".join(f"{count:,} of {size:,}" for count, size in pairs)
        return f"<ndbridge mix of {len(self):,} rows an epoch: {drawn}>"


def mix(datasets: Iterable[Dataset], shares: Sequence[float], *, rows: int | None = None) -> Mix:
    """Draws the rows of each epoch from several datasets, in given shares.

    Each dataset goes through shuffled passes that carry on over the epochs, so none of its rows
    repeats before all have come.

    Args:
        datasets: They must go together as for `concat`.
        shares: One for each dataset, and together 1. They are exact to a row, and hold along the
            whole epoch.
        rows: The rows of an epoch. The default is as many as the datasets have together.

    Raises:
        SchemaError: The columns do not go together.
        Error: The shares are wrong, or a dataset is empty.

    Example:
        ```python
        parts = [ds.filter([("label", "=", label)]) for label in (0, 1)]
        batches = nb.mix(parts, [0.2, 0.8]).batches(10, seed=7, epoch=0)
        ```
    """
    parts = list(datasets) if isinstance(datasets, Iterable) else []
    if not parts or not all(isinstance(part, Dataset) for part in parts):
        raise UnsupportedError("mix takes a list of one or more datasets, as open gives them")
    fractions, sizes = shares_of("shares", shares), list(map(len, parts))
    if len(fractions) != len(parts):
        raise InvalidError(f"expected a share for each of {len(parts)} datasets, found {shares!r}")
    if 0 in sizes:
        raise InvalidError(f"dataset {sizes.index(0)} of the mix is empty; leave it out")
    total = sum(sizes) if rows is None else whole_number("rows", rows, 1, MAX_ROWS)
    drawn = Shares.of(sizes, fractions, total)
    for number, (share, count) in enumerate(zip(fractions, drawn.counts, strict=True)):
        if share and not count:
            raise InvalidError(
                f"dataset {number} would never be drawn, since {share} of {total} rows rounds to "
                "none; give it a larger share, or give more rows="
            )
    return Mix(concat(parts), drawn)
