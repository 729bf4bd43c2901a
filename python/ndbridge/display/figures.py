"""Gathers the figures of columns in one pass, apart for each value of another column."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..arrays.cast import cast_values
from ..arrays.dtypes import Array, is_time
from ..arrays.fields import node_at
from ..arrays.layouts import densify
from ..arrays.nodes import Dense, List, Node, Sparse, Struct, Text, masked, split_nulls, valid_rows
from ..arrays.nulls import without_nulls
from ..arrays.statistics import Moments
from ..arrays.times import NOT_A_TIME
from ..arrays.to_python import to_items, to_python
from ..arrays.types import TEXTS, ColumnType
from ..errors import InvalidError
from ..read.keys import codes_of, key_path
from ..read.rows import Rows
from ..read.view import View
from ..table.filters import present_rows
from ..table.spark_fields import feature_names, labels
from .tallies import Sample, Tally

FIGURES = ("mean", "std", "min", "max")
MOST_GROUPS = 5000
_MOST_FEATURES = 1 << 22  # each takes memory, whether it has a name or not
_MOST_GROUPED_FEATURES = 256
_COMMONEST = 5
_SHARES = [0.05, 0.25, 0.5, 0.75, 0.95]
_NULL = 0x5DEECE66D9E3779B  # the code of no number that anyone uses


@dataclass(frozen=True)
class Found:
    """The figures of one column in one group."""

    figures: dict[str, Any]  # as `describe` gives them
    counts: dict[Any, int]  # of the values of text or labels, from the commonest on
    is_exact: bool  # whether those are all its values
    quantiles: Sequence[float]  # at 5%, the quartiles and 95%, or empty


class _Column:
    """The figures of one column, gathered a part of the rows at a time."""

    def __init__(
        self, column: ColumnType, member: ColumnType, is_grouped: bool, is_stack: bool
    ) -> None:
        """`member` is the column itself, or in groups the type of its items."""
        self._column, self._is_stack, self._is_grouped = column, is_stack, is_grouped
        self._rows, self._nulls, self._zeros = np.zeros(
            (3, MOST_GROUPS if is_grouped else 1), np.int64
        )
        self._elements, self._lengths = Moments(0), Moments(0)
        self._times: list[Dense] = []  # for each group, the first and the last so far
        self._width, most = (
            member.width or 0,
            _MOST_GROUPED_FEATURES if is_grouped else _MOST_FEATURES,
        )
        self._names = feature_names(member) if 0 < self._width <= most else {}
        self._features = Moments(0 if is_grouped else self._width)
        self._labels = labels(member)
        self._tally = Tally() if self._labels or _leaf(column).kind in TEXTS else None
        self.has_quartiles = column.kind == "dense" and not (column.shape or is_time(column.dtype))

    def add(self, node: Node, groups: Array, count: int) -> None:
        valid = valid_rows(node)
        self._rows[:count] += np.bincount(groups, minlength=count)
        self._nulls[:count] += np.bincount(groups[~valid], minlength=count)
        if isinstance(lists := without_nulls(node), List):
            _add(self._lengths, np.diff(lists.offsets).astype(float)[:, None], groups[valid], count)
        self._add_elements(node, groups, count)

    def _add_elements(self, node: Node, groups: Array, count: int) -> None:
        if self._is_stack:  # whose null members are NaN
            node = split_nulls(node)[0]
        node, groups = without_nulls(node), groups[valid_rows(node)]
        if isinstance(node, List):
            self._add_elements(node.item, groups.repeat(np.diff(node.offsets)), count)
        elif isinstance(node, Dense) and is_time(node.dtype):
            self._add_times(node, groups)
        elif isinstance(node, Dense | Sparse):
            self._add_numbers(node, groups, count)
        if self._tally and (
            isinstance(node, Text) or (isinstance(node, Dense) and node.values.ndim == 1)
        ):
            self._tally.add(node, groups)

    def _add_numbers(self, node: Dense | Sparse, groups: Array, count: int) -> None:
        if self._names and not self._is_grouped:
            self._features.add(node)
        elif self._names and node.rows:
            dense = densify(node) if isinstance(node, Sparse) else node
            values = cast_values(dense.values, node.dtype, "float64")
            _add(self._features, values.reshape(node.rows, -1), groups, count)
        lengths = np.diff(node.offsets) if isinstance(node, Sparse) else node.values[:1].size
        if isinstance(node, Sparse):
            absent = np.bincount(groups, (node.width or 0) - lengths, count)
            self._zeros[:count] += np.minimum(absent, 2**47).astype(np.int64)
        values = cast_values(node.values.reshape(-1, 1), node.dtype, "float64")
        _add(self._elements, values, groups if _are_one(groups) else groups.repeat(lengths), count)

    def _add_times(self, node: Dense, groups: Array) -> None:
        if not self._times:
            starts = (2**63 - 1, NOT_A_TIME)
            self._times = [Dense(np.full(len(self._rows), start), node.dtype) for start in starts]
        values, groups = node.values.reshape(-1), groups.repeat(node.values[:1].size)
        for ends, choose in zip(self._times, (np.minimum, np.maximum), strict=True):
            choose.at(ends.values, groups[values != NOT_A_TIME], values[values != NOT_A_TIME])

    def results(self, quantiles: Array | None, count: int) -> list[Found]:
        elements, lengths = (
            _figures(self._elements, count, self._zeros[:count]),
            _figures(self._lengths, count),
        )
        features = _figures(self._features, count * self._width) if self._names else []
        tallies, found = self._tally.by_group(count) if self._tally else [{}] * count, []
        for group, counts in enumerate(tallies):
            own: dict[str, Any] = {"type": str(self._column), "rows": int(self._rows[group])}
            own |= {"nulls": int(self._nulls[group]), **elements[group]}
            if self._times and self._times[1].values[group] != NOT_A_TIME:
                own["min"], own["max"] = (to_python(ends)[group] for ends in self._times)
            spread = [] if quantiles is None or own["min"] is None else quantiles[group].tolist()
            own |= {"quartiles": spread[1:4] or None} if self.has_quartiles else {}
            own |= {"lengths": lengths[group]} if self._column.kind == "list" else {}
            if self._names:
                some = enumerate(features[group * self._width :][: self._width])
                own["features"] = [{"name": self._names.get(at)} | figures for at, figures in some]
            if self._tally:
                counts = self._by_label(counts)
                own["commonest"] = dict(list(counts.items())[:_COMMONEST])
            found.append(Found(own, counts, bool(self._tally and self._tally.is_exact), spread))
        return found

    def _by_label(self, counts: dict[Any, int]) -> dict[Any, int]:
        """A number with no label of its own, such as an erased one, stays a number."""
        texts = {number: text for number, text in enumerate(self._labels) if text}
        return {texts.get(value, value): rows for value, rows in counts.items()}


def gather(
    source: Rows, view: View, names: Sequence[str], by: str | None
) -> dict[Any, dict[str, Found]]:
    """For each value of `by` in rising order, or for None alone, the figures of these columns."""
    members, stacks = source.members.described_schema.fields, source.members.stacks
    columns = {
        n: _Column(source.schema.fields[n], members[n], by is not None, n in stacks) for n in names
    }
    numbers = [name for name, column in columns.items() if column.has_quartiles]
    groups, sample = _Groups(source, view, by), Sample(len(numbers))
    for table, own in groups.tables(names):
        shown = {name: view.values(name, table.fields[name]) for name in names}
        for name, node in shown.items():
            columns[name].add(node, own, len(groups.values))
        sample.add([_with_nan_for_nulls(shown[name]) for name in numbers], own, len(groups.values))
    count = len(groups.values)
    quantiles = dict(zip(numbers, sample.quantiles(_SHARES, count).swapaxes(0, 1), strict=True))
    found = {name: column.results(quantiles.get(name), count) for name, column in columns.items()}
    return {
        value: {n: own[group] for n, own in found.items()} for value, group in groups.in_order()
    }


class _Groups:
    """Numbers the values of a column as they come. Without one, all rows are the group 0."""

    def __init__(self, source: Rows, view: View, by: str | None) -> None:
        self._source, self._view, self._by = source, view, by
        self._path = () if by is None else key_path(by, source.unstacked.schema)
        self._numbers: dict[int, int] = {}  # by the code of a value
        self.values: list[Any] = [None] if by is None else []

    def tables(self, names: Sequence[str]) -> Iterator[tuple[Struct, Array]]:
        """The rows of these columns, with the group of each."""
        source, path = self._source, self._path
        pairs: Iterator[tuple[Struct, Struct]]
        if path and (path[0] not in source.schema.fields or path[0] in source.members.stacks):
            pairs = zip(source.stream(names), source.unstacked.stream(path[:1]), strict=True)
        else:
            tables = source.stream(list(dict.fromkeys([*names, *path[:1]])))
            pairs = ((table, table) for table in tables)
        for table, keys in pairs:
            yield table, self._groups_of(keys) if path else np.zeros(table.rows, np.int64)

    def _groups_of(self, table: Struct) -> Array:
        name, *fields = self._path
        keys = node_at(self._view.values(name, table.fields[name]), (*fields,))
        keys = masked(keys, present_rows(keys))
        codes, firsts, places = np.unique(codes_of(keys, _NULL), True, True)
        new = [place for place, code in enumerate(codes.tolist()) if code not in self._numbers]
        if len(self.values) + len(new) > MOST_GROUPS:
            raise InvalidError(
                f"by={self._by!r} has over {MOST_GROUPS:,} values; choose a coarser column, or "
                "filter the rows"
            )
        self._numbers.update(zip(codes[new].tolist(), itertools.count(len(self.values))))
        self.values += map(_plain, to_items(keys.take(firsts[new])))
        return np.array(list(map(self._numbers.get, codes.tolist())), np.int64)[places]

    def in_order(self) -> list[tuple[Any, int]]:
        """Each value, or its label, with its group. A null comes first, and NaN last."""
        values, texts = self.values, {}
        if len(self._path) == 1:
            texts = dict(
                enumerate(labels(self._source.unstacked.described_schema.fields[self._path[0]]))
            )
        order = sorted(
            range(len(values)),
            key=lambda n: (values[n] is not None, values[n] != values[n], values[n]),
        )
        return [(texts.get(values[group]) or values[group], group) for group in order]


def _plain(value: Any) -> Any:
    is_fine = isinstance(value, np.datetime64 | np.timedelta64) and isinstance(value.item(), int)
    return value.item() if isinstance(value, np.generic) and not is_fine else value


def _leaf(column: ColumnType) -> ColumnType:
    return _leaf(column.item) if column.item else column


def _are_one(groups: Array) -> bool:
    return bool(len(groups)) and groups.min() == groups.max()


def _add(moments: Moments, values: Array, groups: Array, count: int) -> None:
    moments.add_to_groups(values, int(groups[0]) if _are_one(groups) else groups, count)


def _with_nan_for_nulls(node: Node) -> Array:
    inner, valid = split_nulls(node)
    assert isinstance(inner, Dense)
    values = cast_values(inner.values, inner.dtype, "float64")
    return values if valid is None else np.where(valid, values, np.nan)


def _figures(moments: Moments, width: int, zeros: Array | None = None) -> list[dict[str, Any]]:
    moments.add_to_groups(np.zeros((0, 1)), 0, width)
    moments.zeros = moments.zeros if zeros is None else zeros
    found = moments.result((width,))
    rows = zip(found.count, *(getattr(found, key).tolist() for key in FIGURES), strict=True)
    nothing = dict.fromkeys(FIGURES)
    return [dict(zip(FIGURES, row, strict=True)) if n else dict(nothing) for n, *row in rows]
