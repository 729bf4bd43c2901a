"""LibSVM text: a label, then `index:value` pairs. Written 1-based."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..arrays.dtypes import INTEGERS, NUMERIC, Array
from ..arrays.layouts import arrange
from ..arrays.nodes import Dense, List, Node, Sparse, Struct, index_dtype
from ..arrays.runs import even_offsets, offsets_of, rise_within_rows, row_of_each
from ..errors import InvalidError, UnsupportedError
from .codec import Content, Input, Options, features_and_label, without_nulls
from .inputs import reading
from .strings import (
    Strings,
    flags,
    format_numbers,
    join_runs,
    matches,
    parse_numbers,
    read_lines,
    write_lines,
)


@dataclass(frozen=True)
class _Chunk:
    """Lines cut into their parts. `lines` holds each row's number in the file."""

    lines: Array
    label_offsets: Array
    labels: Strings
    queries: Strings | None
    offsets: Array
    indices: Array
    values: Strings
    weights: Strings = None

    def numbers(self, strings: Strings, offsets: Array, dtype: str | None, what: str) -> Dense:
        """Parses numbers as float64, or as the type asked for if float64 could change them."""
        whole = dtype in INTEGERS and not matches(strings, r".*[.eE].*").any()
        dtype = dtype if dtype and (whole or dtype == "float32") else "float64"
        lines = self.lines[row_of_each(offsets)]
        parsed = parse_numbers(strings, pa.from_numpy_dtype(dtype), lines.__getitem__, what)
        return Dense(parsed.to_numpy(), dtype)


@dataclass
class _Layout:
    """The range of indices and the kinds of labels, as found in all the parts."""

    low: int = 1
    high: int = -1
    one_label: bool = True
    has_qid: bool = False


def read_parts(sources: list[Input], options: Options) -> list[Content]:
    """Reads files as one table, in two passes, since any row may widen the vectors."""
    layout = _Layout()
    for source in sources:
        with reading(source.part):
            for chunk in _chunks(source, options):
                layout.low = min(layout.low, int(chunk.indices.min(initial=1)))
                layout.high = max(layout.high, int(chunk.indices.max(initial=-1)))
                layout.one_label &= bool((np.diff(chunk.label_offsets) == 1).all())
                layout.has_qid |= chunk.queries is not None
    return [Content(_tables(source, options, layout)) for source in sources]


def _tables(source: Input, options: Options, layout: _Layout) -> Iterator[Struct]:
    if layout.low == 0 and options.index_base is None:
        raise InvalidError(
            "it has an index 0, and a like file without one would be read with its features "
            "shifted; give index_base=0 for all such files"
        )
    base = 1 if options.index_base is None else options.index_base
    shape = options.shapes.get("features")
    width = int(np.prod(shape)) if shape else max(layout.high + 1 - base, 0)
    for chunk in _chunks(source, options):
        indices = chunk.indices - base
        if (outside := (indices < 0) | (indices >= width)).any():
            line = chunk.lines[row_of_each(chunk.offsets)[outside][0]]
            index = chunk.indices[outside][0]
            raise InvalidError(
                f"line {line}: index {index} is outside {base} to {width + base - 1}; "
                "see index_base= and shapes="
            )
        asked = options.dtypes.get
        values = chunk.numbers(chunk.values, chunk.offsets, asked("features"), "a value")
        labels = chunk.numbers(chunk.labels, chunk.label_offsets, asked("label"), "a numeric label")
        indices = indices.astype(index_dtype(width))
        columns: dict[str, Node] = {
            "features": Sparse(chunk.offsets, indices, values.values, values.dtype, width),
            "label": labels if layout.one_label else List(chunk.label_offsets, labels),
        }
        one_each = even_offsets(len(chunk.lines), 1)
        if options.weights:
            columns["weight"] = chunk.numbers(chunk.weights, one_each, asked("weight"), "a weight")
        if layout.has_qid:
            queries = chunk.queries or pa.array([], pa.string())
            if len(queries) != len(chunk.lines):
                raise InvalidError(
                    f"from line {chunk.lines[0]}: some rows have a qid and others none"
                )
            columns["qid"] = chunk.numbers(queries, one_each, "int64", "a qid")
        yield Struct(columns, len(chunk.lines))


def _chunks(source: Input, options: Options) -> Iterator[_Chunk]:
    empty = True
    for first, lines in read_lines(source, options.encoding):
        lines = pc.utf8_rtrim_whitespace(pc.replace_substring_regex(lines, "#.*", ""))
        numbers = first + np.arange(len(lines))
        kept = flags(pc.not_equal(lines, "")) & (numbers > (options.skip_rows or 0))
        if kept.any():
            empty = False
            yield _split_weighted_lines(pc.filter(lines, kept), numbers[kept], options.weights)
    if empty:
        yield _split_weighted_lines(
            pa.array([], pa.string()), np.zeros(0, np.int64), options.weights
        )


def _split_weighted_lines(lines: Strings, numbers: Array, weighted: bool | None) -> _Chunk:
    """Splits lines that may start with XGBoost's `label:weight`, which looks like an entry."""
    if weighted is None and (unclear := matches(lines, r"[-+.\d]+:.*")).any():
        raise InvalidError(
            f"line {numbers[unclear][0]} may start with label:weight, or have no label; "
            "give weights=True or False"
        )
    lines, weights = pc.utf8_ltrim_whitespace(lines), None
    if weighted:
        found = pc.extract_regex(lines, r"^[^\s:]+:(?P<weight>\S*)")
        weights = found.flatten()[0].fill_null("1")  # as in XGBoost
        lines = pc.replace_substring_regex(lines, r"^([^\s:]+):\S*", r"\1")
    return replace(_split_lines(lines, numbers), weights=weights)


def _split_lines(lines: Strings, numbers: Array) -> _Chunk:
    split = pc.utf8_split_whitespace(lines)
    words, rows = split.flatten(), row_of_each(split.offsets.to_numpy())
    is_pair, is_query = flags(pc.match_substring(words, ":")), flags(pc.starts_with(words, "qid:"))
    is_first = np.append(True, rows[1:] != rows[:-1])[: len(rows)]
    if (stray := ~is_pair & ~is_first).any():
        found = words[int(stray.argmax())].as_py()
        raise InvalidError(
            f"line {numbers[rows[stray][0]]}: expected index:value, found {found!r:.60}"
        )

    labels = pc.split_pattern(pc.filter(words, ~is_pair), ",")
    label_counts = np.zeros(len(lines), np.int64)
    label_counts[rows[~is_pair]] = pc.list_value_length(labels).to_numpy()
    is_pair = is_pair & ~is_query
    pairs, rows = pc.split_pattern(pc.filter(words, is_pair), ":", max_splits=1), rows[is_pair]
    offsets = offsets_of(np.bincount(rows, minlength=len(lines)))
    indices = parse_numbers(
        pc.list_element(pairs, 0), pa.int64(), lambda i: numbers[rows[i]], "an index"
    ).to_numpy()
    if not rise_within_rows(offsets, indices) or indices.min(initial=0) < 0:
        wrong = (indices < 0) | np.append(False, (np.diff(indices) <= 0) & (np.diff(rows) == 0))
        raise InvalidError(
            f"line {numbers[rows[wrong][0]]}: indices must rise, and not be negative"
        )
    queries = pc.utf8_slice_codeunits(pc.filter(words, is_query), 4) if is_query.any() else None
    label_offsets, values = offsets_of(label_counts), pc.list_element(pairs, 1)
    return _Chunk(numbers, label_offsets, labels.flatten(), queries, offsets, indices, values)


def write(stream: BinaryIO, content: Content, options: Options) -> None:
    base = 1 if options.index_base is None else options.index_base
    for table in content.tables():
        columns = dict(table.fields)
        query = columns.pop("qid", None)
        features, label = features_and_label(Struct(columns, table.rows), options)
        rows = features if isinstance(features, Sparse) else arrange(features, "sparse", None)
        assert isinstance(rows, Sparse)
        indices = format_numbers(rows.indices.astype(np.int64) + base, "int64")
        pairs = pc.binary_join_element_wise(
            indices, _format_column(Dense(rows.values, rows.dtype)), ":"
        )
        parts = [_format_labels(label or Dense(np.zeros(table.rows, np.int8), "int8"))]
        if query:
            parts.append(
                pc.binary_join_element_wise("qid", _format_column(without_nulls(query)), ":")
            )
        lines = pc.binary_join_element_wise(*parts, join_runs(rows.offsets, pairs, " "), " ")
        lines = pc.ascii_rtrim(lines, " ")
        if flags(pc.equal(lines, "")).any():
            raise InvalidError(
                "a row with no label and no entry would be a blank line, and be lost"
            )
        write_lines(stream, lines)


def _format_labels(node: Node) -> Strings:
    if isinstance(node, List):
        return join_runs(node.offsets, _format_column(without_nulls(node.item)), ",")
    return _format_column(node)


def _format_column(node: Node) -> Strings:
    match node:
        case Dense(values, dtype) if values.ndim == 1 and dtype in NUMERIC:
            return format_numbers(values.view(np.uint8) if dtype == "bool" else values, dtype)
        case _:
            raise UnsupportedError("a LibSVM label must be a number, or a list of numbers")
