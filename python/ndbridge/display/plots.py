"""A picture of one column: how its values spread, and how its features differ."""

import warnings
from typing import Any

import numpy as np

from ..arrays.cast import cast_values
from ..arrays.dtypes import is_time
from ..arrays.inference import conform
from ..arrays.layouts import arrange, stack
from ..arrays.nodes import Dense, List, Node, Nullable, Sparse, split_nulls, valid_rows
from ..arrays.nulls import blank, without_nulls
from ..arrays.runs import row_of_each
from ..arrays.types import TEXTS, ColumnType
from ..check.tables import printable
from ..errors import UnsupportedError, require
from ..read.rows import Rows
from ..read.view import View
from ..table.spark_fields import feature_names, labels
from .figures import gather
from .group_plots import draw_counts, draw_groups, draw_nulls, shortened

_BINS, _MOST_BINS = 50, 200  # of a histogram, and of each side of a sparse pattern
_LARGEST = 1e300  # beyond it, matplotlib's arithmetic overflows
_MOST_NAMES = 30


def plot(source: Rows, view: View, name: str, by: str | None) -> Any:
    """Draws a column as a figure."""
    pyplot = require("matplotlib.pyplot", "plot")
    column = leaf = source.described_schema.fields[name]
    while leaf.item:
        leaf = leaf.item
    if leaf.kind == "struct" or is_time(leaf.dtype):
        raise UnsupportedError("only numbers, text, vectors and lists of them can be plotted")
    figure, title = pyplot.figure(layout="constrained"), f"{name}: {column}"
    try:
        if by is not None:
            draw_groups(
                figure, by, {v: c[name] for v, c in gather(source, view, [name], by).items()}
            )
        elif leaf.kind in TEXTS or labels(column):
            draw_counts(figure, gather(source, view, [name], None)[None][name])
        else:
            title += _draw_numbers(figure, source, view, name)
        figure.suptitle(printable(title), parse_math=False)
    finally:
        pyplot.close(figure)  # or a notebook would show it twice
    return figure


def _draw_numbers(figure: Any, source: Rows, view: View, name: str) -> str:
    """Draws evenly spread rows of a column, and says how many if those are not all."""
    count = min(source.rows, 5000, max(1, source.rows_per_read * 2))
    rows = np.linspace(0, source.rows - 1, count).astype(np.int64)
    node, column = (
        view.values(name, source.take(rows, [name]).fields[name]),
        source.schema.fields[name],
    )
    nulls = count - int(valid_rows(node).sum())
    node = split_nulls(node)[0] if name in source.stacks else node  # whose null members are NaN
    values, table = _flat_floats(node), _feature_matrix(node, column)
    is_vector = table is not None or (column.kind == "vector" and bool(column.width) and count > 0)
    names = feature_names(source.described_schema.fields[name]) if is_vector else {}
    widths = [5.0] * (1 + is_vector) + [1.3] * bool(nulls)
    figure.set_size_inches(sum(widths), 4.5 if names else 3.5)
    axes = figure.subplots(1, len(widths), width_ratios=widths, squeeze=False)[0]
    if table is not None:
        _draw_spread(axes[0], table)
    elif is_vector:
        _draw_sparsity(axes[0], node, column.width or 0, source.rows)
    if names:
        _name_features(axes[0], names)
    finite, histogram = values[np.abs(values) < _LARGEST], axes[int(is_vector)]
    histogram.hist(finite, bins=_bin_edges(finite))
    left_out = f" ({len(values) - len(finite):,} not finite, or huge)" * (len(finite) < len(values))
    histogram.set(xlabel=f"stored values{left_out}", ylabel="count")
    if nulls:
        draw_nulls(axes[-1], nulls / count)
    return f", {count:,} of {source.rows:,} rows" * (count < source.rows)


def _bin_edges(values: Any) -> Any:
    """Whole numbers get bins of a whole width, since any others would show false peaks."""
    low, high = (values.min(), values.max()) if len(values) else (0, 0)
    size = max(abs(low), abs(high))
    if size < 2**50 and not (values % 1).any():
        step = (high - low) // _BINS + 1
        return np.arange(low, high + step + 1, step) - 0.5
    is_wide = high - low > max(size * 1e-9, 1 / _LARGEST)  # enough for numpy's bins
    margin = 0 if is_wide else max(size * 1e-6, 0.5)
    return np.linspace(low - margin, high + margin, _BINS + 1)


def _name_features(axes: Any, names: dict[int, str]) -> None:
    """Labels the axis with feature names, or some at even distances if not all fit."""
    gap, chosen = (axes.dataLim.width // (_MOST_NAMES + 1)) + 1, [min(names)]
    for place in sorted(names):
        if place - chosen[-1] >= gap:
            chosen.append(place)
    short = [shortened(names[place]) for place in chosen]
    axes.set_xticks(chosen, short, rotation=90, fontsize=8, parse_math=False)


def _flat_floats(node: Node) -> Any:
    if isinstance(node, Nullable):
        return _flat_floats(without_nulls(node))
    if isinstance(node, List):
        return _flat_floats(node.item)
    assert isinstance(node, Dense | Sparse)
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
