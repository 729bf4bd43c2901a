"""A picture of one column: how its values spread, and how its features differ."""

import warnings
from typing import Any

import numpy as np

from ..arrays.cast import cast_values
from ..arrays.dtypes import is_time
from ..arrays.inference import conform
from ..arrays.layouts import arrange, stack
from ..arrays.nodes import Dense, List, Node, Nullable, Sparse, split_nulls
from ..arrays.nulls import blank, without_nulls
from ..arrays.runs import row_of_each
from ..arrays.types import ColumnType
from ..check.tables import printable
from ..errors import UnsupportedError, require
from ..read.rows import Rows
from ..table.spark_fields import feature_names

_MOST_BINS = 200
_LARGEST = 1e300  # beyond it, matplotlib's arithmetic overflows
_MOST_NAMES, _NAME_LENGTH = 30, 20


def plot(reader: Rows, name: str) -> Any:
    """Draws a column as a figure. Of a large dataset, it takes evenly spread rows."""
    pyplot = require("matplotlib.pyplot", "plot")
    count = min(reader.rows, 5000, max(1, reader.rows_per_read * 2))
    rows = np.linspace(0, reader.rows - 1, count).astype(np.int64)
    node, column = reader.take(rows, [name]).fields[name], reader.schema.fields[name]
    values = _flat_floats(node)
    table = _feature_matrix(node, column)
    is_vector = table is not None or (column.kind == "vector" and bool(column.width) and count > 0)
    names = feature_names(reader.described_schema.fields[name]) if is_vector else {}
    size = 5 + 5 * is_vector, 4.5 if names else 3.5
    figure, axes = pyplot.subplots(
        1, 1 + is_vector, figsize=size, layout="constrained", squeeze=False
    )
    sample = f", {count:,} of {reader.rows:,} rows" if count < reader.rows else ""
    figure.suptitle(printable(f"{name}: {column}{sample}"), parse_math=False)
    if table is not None:
        _draw_spread(axes[0, 0], table)
    elif is_vector:
        _draw_sparsity(axes[0, 0], node, column.width or 0, reader.rows)
    if names:
        _name_features(axes[0, 0], names)
    finite = values[np.abs(values) < _LARGEST]
    axes[0, -1].hist(finite, bins=50, range=_range_of(finite))
    left_out = (
        f" ({len(values) - len(finite):,} not finite, or huge)" if len(finite) < len(values) else ""
    )
    axes[0, -1].set(xlabel=f"stored values{left_out}", ylabel="count")
    pyplot.close(figure)  # or a notebook would show it twice
    return figure


def _range_of(values: Any) -> tuple[float, float]:
    """The histogram's range, widened if its bins would be too narrow for numpy."""
    low, high = (values.min(), values.max()) if len(values) else (0, 0)
    size = max(abs(low), abs(high))
    if high - low > max(size * 1e-9, 1 / _LARGEST):
        return low, high
    margin = max(size * 1e-6, 0.5)
    return low - margin, high + margin


def _name_features(axes: Any, names: dict[int, str]) -> None:
    """Labels the axis with feature names, or some at even distances if not all fit."""
    gap, chosen = (axes.dataLim.width // (_MOST_NAMES + 1)) + 1, [min(names)]
    for place in sorted(names):
        if place - chosen[-1] >= gap:
            chosen.append(place)
    labels = (printable(names[place]) for place in chosen)
    half = _NAME_LENGTH // 2  # one-hot features differ at the end of their names
    short = [n if len(n) <= _NAME_LENGTH else f"{n[:half]}…{n[-half:]}" for n in labels]
    axes.set_xticks(chosen, short, rotation=90, fontsize=8, parse_math=False)


def _flat_floats(node: Node) -> Any:
    if isinstance(node, Nullable):
        return _flat_floats(without_nulls(node))
    if isinstance(node, List):
        return _flat_floats(node.item)
    if not isinstance(node, Dense | Sparse) or is_time(node.dtype):
        raise UnsupportedError("only numbers, vectors and lists of numbers can be plotted")
    return cast_values(node.values.reshape(-1), node.dtype, "float64")


def _feature_matrix(node: Node, column: ColumnType) -> Any:
    """Rows by features, of dense vectors or of equally long lists, as Spark's embeddings may be."""
    if column.kind == "vector" and column.layout == "dense":
        node = stack(without_nulls(conform(node, column)))
    elif isinstance(node := without_nulls(node), List) and isinstance(node.item, Dense):
        if len(np.unique(np.diff(node.offsets))) != 1:
            return None
    else:
        return None
    values = _flat_floats(node)
    return values.reshape(node.rows, -1) if len(values) else None


def _draw_spread(axes: Any, values: Any) -> None:
    """Draws the percentiles of each feature of a dense column, whose pattern would be solid."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)  # of a feature that is always NaN
        finite = np.where(np.abs(values) < _LARGEST, values, np.nan)
        low, lower, median, upper, high = np.nanpercentile(finite, [5, 25, 50, 75, 95], axis=0)
    edges = np.arange(len(median) + 1) - 0.5
    axes.stairs(high, edges, baseline=low, fill=True, color="C0", alpha=0.25, label="5% to 95%")
    axes.stairs(upper, edges, baseline=lower, fill=True, color="C0", alpha=0.5, label="25% to 75%")
    axes.hlines(median, edges[:-1], edges[1:], "black", capstyle="projecting", label="median")
    axes.use_sticky_edges = False
    axes.locator_params("x", integer=True)
    axes.set(xlabel="feature", ylabel="value")
    axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3, frameon=False, fontsize=8)


def _draw_sparsity(axes: Any, node: Node, width: int, total_rows: int) -> None:
    inner, valid = split_nulls(node)
    vectors = arrange(inner if valid is None else blank(inner, valid), "sparse", None)
    assert isinstance(vectors, Sparse)
    bins = min(vectors.rows, _MOST_BINS), min(width, _MOST_BINS)
    extent = [(0, vectors.rows), (0, width)]
    counts = np.histogram2d(row_of_each(vectors.offsets), vectors.indices, bins, extent)[0]
    axes.imshow(
        counts,
        cmap="Blues",
        vmin=0,
        aspect="auto",
        interpolation="nearest",
        extent=(-0.5, width - 0.5, total_rows, 0),
    )
    axes.set(xlabel="feature, darker where more are not zero", ylabel="row")
