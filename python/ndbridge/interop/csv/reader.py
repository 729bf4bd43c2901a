"""Reads CSV in two passes, so that a late row cannot change a column's type."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import groupby

import numpy as np
import pyarrow as pa

from ...arrays.cast import cast_exactly
from ...arrays.dtypes import NUMERIC, Array
from ...arrays.from_python import check_names
from ...arrays.nodes import Dense, Node, Struct, split_nulls, with_nulls
from ...errors import InvalidError, SchemaError, about
from ..codec import Content, Input, Options
from ..inputs import reading
from .cells import Cells, read_cells
from .columns import TypeCounts, convert_columns, trimmed
from .dates import Dates
from .dialect import MAX_COLUMNS, Dialect, find_dialect


def read_parts(sources: list[Input], options: Options) -> list[Content]:
    largest = max(sources, key=lambda source: source.size)
    with reading(largest.part):
        if not (main := find_dialect(largest, options)):
            raise InvalidError("it has no rows")
    dialects, names = [], dict[str, None]()
    for source in sources:
        with reading(source.part):
            dialects.append(main if source is largest else _part_dialect(source, main, options))
            if len(dialects[-1].names) > MAX_COLUMNS:
                raise InvalidError(f"a row has more cells than the limit of {MAX_COLUMNS:,}")
            check_names(dialects[-1].names)
            names |= dict.fromkeys(dialects[-1].names)
    # `x[0]`, `x[1]`, ... make up the vector `x`, and the columns under no header `features`.
    vectors = {n: re.sub(r"\[\d+\]$", "", n) if main.options.header else "features" for n in names}
    options.check_columns(dict.fromkeys([*vectors.values(), *names]))
    vectors = {
        n: vector for n, vector in vectors.items() if options.wants(n) or options.wants(vector)
    }
    counts, parts = TypeCounts(len(vectors)), list(zip(sources, dialects, strict=True))
    for source, dialect in parts:
        with reading(source.part):
            for cells in read_cells(source, dialect, list(vectors), warns=True):
                counts.add(cells, dialect.options)
    builder = _TableBuilder(vectors, counts, main)
    return [Content(builder.tables(source, dialect)) for source, dialect in parts]


def _part_dialect(source: Input, main: Dialect, options: Options) -> Dialect:
    """Finds a part's dialect. It may show too little, so it takes the largest part's choices."""
    like = main.options
    given = replace(
        options, delimiter=like.delimiter, header=like.header, decimal=like.decimal or "."
    )
    dialect = find_dialect(source, given) or replace(main, options=replace(like, skip_rows=2**62))
    dialect = replace(dialect, options=replace(dialect.options, decimal=like.decimal))
    if dialect.names == main.names:
        return replace(dialect, names=main.names)  # one list, however many parts there are
    if not like.header or not set(dialect.names) & set(main.names):
        raise SchemaError(f"expected the columns {main.names[:6]}, found {dialect.names[:6]}")
    return dialect


class _TableBuilder:
    """Makes tables of cells. Columns of one type are converted together, which suits wide files."""

    def __init__(self, vectors: dict[str, str], counts: TypeCounts, main: Dialect) -> None:
        self._names, self._dtypes, options = list(vectors), dict[int, str](), main.options
        self._dates: dict[int, Dates] = {}
        groups: dict[str, list[int]] = {}
        for column, (name, vector) in enumerate(vectors.items()):
            is_last = column > 0 and name == main.names[-1] == f"c{len(main.names) - 1}"
            is_empty = counts.nulls[column] and not counts.cells[column]
            if is_last and is_empty and (options.exact or not main.is_from_program):
                continue  # every line ends in a delimiter
            groups.setdefault(vector, []).append(column)
            with about(f"column {name!r}"):
                asked = options.dtypes.get(name, options.dtypes.get(vector, ""))
                self._dtypes[column] = counts.dtype(column, asked)
                if self._dtypes[column] == "date":
                    self._dates[column] = counts.dates[column]
                    counts.dates[column].check()
        if options.date_format and not self._dates:
            raise InvalidError(f"no column has only dates like date_format={options.date_format!r}")
        self._vectors = {
            vector: np.array(members)
            for vector, members in groups.items()
            if all(self._dtypes[c] in NUMERIC and not counts.nulls[c] for c in members)
            and (
                not options.header
                or all(self._names[c] == f"{vector}[{i}]" for i, c in enumerate(members))
            )
        }
        self._singles = [
            c for v, members in groups.items() if v not in self._vectors for c in members
        ]
        self._singles = [column for column in self._singles if column not in self._dates]

    def tables(self, source: Input, dialect: Dialect) -> Iterator[Node]:
        """Gives at least one table. Numbers under no header give arrays instead."""
        chunks = read_cells(source, dialect, self._names, warns=False)
        no_rows = Cells(np.zeros(0, int), pa.chunked_array([], pa.string()))
        yield self._table(next(chunks, no_rows), dialect.options)
        yield from (self._table(cells, dialect.options) for cells in chunks)

    def _table(self, cells: Cells, options: Options) -> Node:
        rows, fields = len(cells.lines), dict[int, tuple[str, Node]]()
        for vector, members in self._vectors.items():
            common = np.result_type(*{self._dtypes[column] for column in members.tolist()}).name
            matrix = np.empty((rows, len(members)), common)
            for columns, node in self._convert(cells, members.tolist(), options):
                assert isinstance(node, Dense)
                values = cast_exactly(node.values, node.dtype, common)
                matrix[:, members.searchsorted(columns)] = values.reshape(len(columns), rows).T
            if not options.header:
                return Dense(matrix, common)
            fields[members[0]] = vector, Dense(matrix, common)
        for columns, node in self._convert(cells, self._singles, options):
            for i, column in enumerate(columns.tolist()):
                inner, valid = split_nulls(node.slice(i * rows, (i + 1) * rows))
                valid = None if valid is None or valid.all() else valid
                fields[column] = self._names[column], with_nulls(inner, valid)
        for column, dates in self._dates.items():
            texts = trimmed(cells.stacked(np.array([column])), options, "NaT")
            fields[column] = self._names[column], dates.read(texts)
        return Struct(dict(fields[column] for column in sorted(fields)), rows)

    def _convert(
        self, cells: Cells, columns: Iterable[int], options: Options
    ) -> Iterator[tuple[Array, Node]]:
        """Gives the columns of each type, and their values end to end."""
        for dtype, group in groupby(
            sorted(columns, key=self._dtypes.__getitem__), self._dtypes.__getitem__
        ):
            try:
                yield (
                    (alike := np.array(list(group))),
                    convert_columns(cells, alike, dtype, options),
                )
            except InvalidError:
                for column in alike:  # again one by one, to name the one at fault
                    with about(f"column {self._names[column]!r}"):
                        convert_columns(cells, column[None], dtype, options)
                raise
