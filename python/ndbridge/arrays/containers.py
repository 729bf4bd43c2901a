"""The two public containers, for what numpy and scipy have no type."""

import operator
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from ..errors import InvalidError, NoRowError, require_version
from .depth import check_depth
from .dtypes import Array
from .padding import pad, truncated
from .row_numbers import chosen_by
from .runs import offsets_of, positions
from .sparse import is_sparse


class Ragged:
    """Rows of unequal length: row `i` is `values[offsets[i]:offsets[i + 1]]`.

    It has a `len`, can be iterated, and converts with `np.asarray` if its rows are equally long.

    Args:
        offsets: Integers that rise from 0, one more than there are rows.
        values: Any column: an array, a sparse array, a dict of columns, a `Ragged` or a `Masked`.

    Attributes:
        offsets: The offsets, as int64.
        values: The items of all rows, end to end.

    Raises:
        Error: The offsets do not fit the values.

    Example:
        ```python
        pages = nb.Ragged([0, 2, 3], np.array([4, 8, 15]))
        assert pages[0].tolist() == [4, 8]
        ```
    """

    def __init__(self, offsets: ArrayLike, values: Any) -> None:
        bounds = np.asarray(offsets)
        if bounds.ndim != 1 or bounds.dtype.kind not in "iu" or not len(bounds):
            raise InvalidError("offsets must be integers in one dimension, one more than the rows")
        self.offsets: Array = bounds.astype(np.int64, copy=False)
        self.values = values
        rows = _count_rows(values, int(bounds[-1]))
        if bounds[0] != 0 or bounds[-1] != rows or (bounds[1:] < bounds[:-1]).any():
            raise InvalidError(f"offsets must rise from 0 to the {rows} values, found {bounds}")

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, key: int | slice | ArrayLike) -> Any:
        """Gives one row, or a `Ragged` of several. One row and consecutive rows are views.

        Args:
            key: A number, a slice, a list of numbers or a mask.
        """
        if isinstance(key, slice) and key.step in (None, 1):
            start, stop, _ = key.indices(len(self))
            offsets = self.offsets[start : max(start, stop) + 1]
            return Ragged(offsets - offsets[0], _slice_rows(self.values, offsets[0], offsets[-1]))
        if (rows := _row_numbers(key, len(self))) is not None:
            starts = self.offsets[rows]
            lengths = self.offsets[rows + 1] - starts
            return Ragged(
                offsets_of(lengths), _select_rows(self.values, positions(starts, lengths))
            )
        row = _row_number(key, len(self))
        return _slice_rows(self.values, self.offsets[row], self.offsets[row + 1])

    def __iter__(self) -> Iterator[Any]:
        return map(self.__getitem__, range(len(self)))

    @property
    def lengths(self) -> Array:
        """The number of items in each row."""
        return np.diff(self.offsets)

    def padded(
        self, length: int | None = None, *, value: Any = None, truncate: str | None = None
    ) -> Any:
        """Gives a copy in which all rows are equally long. It always pads on the right.

        Inner lists are padded too, a dict gives a dict, and sparse values give a sparse array of
        three axes.

        Args:
            length: The default is that of the longest row.
            value: The filler. The default is zero, or empty text.
            truncate: The side to cut off a longer row: `"left"` keeps its last items, and `"right"`
                its first.

        Raises:
            Error: A row is too long and there is no `truncate`, or an item is null.

        Example:
            ```python
            latest = ds["pages"].padded(2, value=-1, truncate="left")
            ```
        """
        longest = int(self.lengths.max(initial=0))
        if truncate not in (None, "left", "right"):
            raise InvalidError(f'truncate must be "left" or "right", found {truncate!r}')
        if truncate and length is None:
            raise InvalidError("truncate= needs a length to cut to")
        if length is not None and length < (0 if truncate else longest):
            advice = "" if truncate else '; truncate="left" or "right" cuts it'
            raise InvalidError(f"a row of {longest} items does not fit the length {length}{advice}")
        values = self.values.padded(value=value) if isinstance(self.values, Ragged) else self.values
        if isinstance(values, Masked):
            raise InvalidError("a list with null items cannot be padded; read it with fill=")
        if isinstance(values, Mapping):
            fields = {name: Ragged(self.offsets, field) for name, field in values.items()}
            return {n: f.padded(length, value=value, truncate=truncate) for n, f in fields.items()}
        offsets = self.offsets
        if length is not None and length < longest:
            offsets, values = truncated(offsets, values, length, truncate == "left")
        return pad(offsets, values, longest if length is None else length, value)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        lengths = np.unique(self.lengths)
        if len(lengths) > 1:
            found = f"{lengths[0]} to {lengths[-1]}"
            raise InvalidError(f"rows must be equally long to be an array, found lengths {found}")
        if not isinstance(self.values, np.ndarray | Ragged | Masked | list):
            raise InvalidError("only a Ragged of dense values can be an array")
        values = (np.array if copy else np.asarray)(self.values, dtype)
        return values.reshape(len(self), lengths[0] if len(self) else 0, *values.shape[1:])

    def __repr__(self) -> str:
        return f"Ragged(offsets={self.offsets!r}, values={self.values!r})"


class Masked:
    """A column with nulls: row `i` is null unless `valid[i]`, whatever `values` holds there.

    It has a `len`, and converts with `np.asarray` if no row is null.

    Args:
        values: Any column.
        valid: One boolean for each row.

    Attributes:
        values: The column, with a stand-in for each null.
        valid: The flags, as an array.

    Raises:
        Error: The two are not equally long.

    Example:
        ```python
        assert nb.Masked(np.array([7, 0]), [True, False])[1] is None
        ```
    """

    def __init__(self, values: Any, valid: ArrayLike) -> None:
        flags = np.asarray(valid)
        rows = _count_rows(values, flags.size)
        if flags.shape != (rows,) or (flags.dtype != bool and rows):
            found = f"{flags.dtype} of shape {flags.shape}"
            raise InvalidError(f"valid must be {rows} booleans, one for each row, found {found}")
        self.values = values
        self.valid: Array = flags.astype(bool, copy=False)

    def __len__(self) -> int:
        return len(self.valid)

    def __getitem__(self, key: int | slice | ArrayLike) -> Any:
        """Gives one row, which is None if it is null, or a `Masked` of several.

        Args:
            key: A number, a slice, a list of numbers or a mask.
        """
        if isinstance(key, slice):
            return Masked(_select_rows(self.values, key), self.valid[key])
        if (rows := _row_numbers(key, len(self))) is not None:
            return Masked(_select_rows(self.values, rows), self.valid[rows])
        row = _row_number(key, len(self))
        return _select_rows(self.values, row) if self.valid[row] else None

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        if not self.valid.all():
            raise InvalidError("an array cannot hold nulls; use .values and .valid, or fill=")
        return (np.array if copy else np.asarray)(self.values, dtype)

    def __repr__(self) -> str:
        return f"Masked(values={self.values!r}, valid={self.valid!r})"


def _count_rows(column: Any, default: int) -> int:
    depth = 0
    while isinstance(column, Mapping):
        if not column:
            return default
        column = next(iter(column.values()))
        check_depth(depth := depth + 1)
    try:
        return int(column.shape[0]) if hasattr(column, "shape") else len(column)
    except (IndexError, TypeError):
        raise InvalidError(f"values must be a column of rows, found {column!r}") from None


def _row_numbers(key: Any, count: int) -> Array | None:
    """Gives the numbers of the rows that the key selects, or None if it is one number."""
    if isinstance(key, slice):
        return np.arange(*key.indices(count))
    if isinstance(key, tuple):
        raise InvalidError(f"expected an index of rows, found one of {len(key)} axes")
    return chosen_by(key, count) if np.ndim(key) else None


def _row_number(key: Any, count: int) -> int:
    if not -count <= operator.index(key) < count:
        raise NoRowError(f"row {key} is outside the {count} rows")
    return operator.index(key) % count


def _select_rows(column: Any, key: int | slice | Array) -> Any:
    if isinstance(column, Mapping):
        return {name: _select_rows(field, key) for name, field in column.items()}
    if isinstance(column, list | tuple) and isinstance(key, np.ndarray):
        return list(map(column.__getitem__, key.tolist()))
    if is_sparse(column) and isinstance(key, int) and "_array" in type(column).__name__:
        require_version("scipy", "1.15", "one sparse row by its number, rather than a slice,")
    return column[key]


def _slice_rows(column: Any, start: int, stop: int) -> Any:
    return _select_rows(column, slice(int(start), int(stop)))
