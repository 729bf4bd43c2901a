"""`compare`, for anything that holds arrays."""

from contextlib import ExitStack
from typing import Any

from ..arrays.depth import within_depth
from ..check.compare import compare_sides
from ..check.reports import Report
from ..check.sides import Side, of_reader, open_side
from .dataset import Dataset


def compare(a: Any, b: Any, *, rtol: float = 0, atol: float = 0, key: str | None = None) -> Report:
    """Compares any two of DataFrame, dataset, path, dict and array, row by row.

    Elements must have the same bits, whatever the layout. With a tolerance, they may differ by
    `atol + rtol * abs(a)`, and floats may be of different sizes. With a `key`, rows are
    matched by that column, in any order.
    """
    with within_depth(), ExitStack() as stack:
        return compare_sides(_side(a, stack), _side(b, stack), rtol, atol, key)


def _side(value: Any, stack: ExitStack) -> Side:
    if isinstance(value, Dataset):
        return of_reader(value._reader, value._view)
    return open_side(value, stack)
