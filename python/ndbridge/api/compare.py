"""`compare`, for anything that holds arrays."""

from contextlib import ExitStack
from typing import Any

from ..arrays.depth import within_depth
from ..check.compare import compare_sides
from ..check.reports import Report
from ..check.sides import Side, of_reader, open_side
from .dataset import Dataset


def compare(a: Any, b: Any, *, rtol: float = 0, atol: float = 0, key: str | None = None) -> Report:
    """Compares two tables or arrays, row by row. Columns are matched by name.

    Elements must have the same bits, whatever their layout. [Checking](checking.md) has the rules.

    Args:
        a: A DataFrame, a `Dataset`, the path of a file in any format, a dict or an array.
        b: The other side, of any of those kinds.
        rtol: With either tolerance, numbers may differ by `atol + rtol * abs(a)`, and floats may be
            of different sizes.
        atol: The absolute tolerance.
        key: A column by which rows are matched in any order. It holds numbers, times or text, with
            no null and no repeat.

    Raises:
        Error: A side cannot be read, or the key is unfit. A difference raises nothing.

    Example:
        ```python
        assert nb.compare(df, "visits").ok
        ```
    """
    with within_depth(), ExitStack() as stack:
        return compare_sides(_side(a, key, stack), _side(b, key, stack), rtol, atol, key)


def _side(value: Any, key: str | None, stack: ExitStack) -> Side:
    if not isinstance(value, Dataset):
        return open_side(value, stack)
    value._reader.check_stacks(value.columns)
    members = of_reader(value._reader.unstacked).items()  # of which the key may be one
    side = of_reader(value._reader, value._view)
    return side | {name: column for name, column in members if name == key and key not in side}
