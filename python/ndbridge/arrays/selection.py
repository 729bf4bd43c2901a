"""Rows, or runs of rows, that are to be gathered."""

from functools import cached_property
from typing import Any

from .dtypes import Array
from .runs import offsets_of, positions


class Selection:
    """Runs of rows to gather. Each run is one row if there are no `lengths`.

    Numbers are int64, and count through all the pieces of a column. No run crosses from one piece
    to the next, and `parts` says in which it is.
    """

    def __init__(
        self, starts: Array, lengths: Array | None = None, parts: Array | None = None
    ) -> None:
        self.starts, self.lengths, self.parts = starts, lengths, parts
        self.checked: Any = None  # what the kernel has made of them

    @cached_property
    def offsets(self) -> Array:
        assert self.lengths is not None
        return offsets_of(self.lengths)

    @cached_property
    def rows(self) -> int:
        """The number of selected rows."""
        return len(self.starts) if self.lengths is None else int(self.offsets[-1])

    @cached_property
    def numbers(self) -> Array:
        """The row number of each selected row."""
        return self.starts if self.lengths is None else positions(self.starts, self.lengths)
