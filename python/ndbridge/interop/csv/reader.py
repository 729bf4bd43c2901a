"""Reads CSV in two passes, so that a late row cannot change a column's type."""

import re
from collections.abc import Iterator
from contextlib import closing

import numpy as np
import pyarrow as pa

from ...arrays.dtypes import NUMERIC
from ...arrays.from_python import check_names
from ...arrays.nodes import Node, Struct
from ...errors import about
from ..codec import Content, Input, Options, as_matrix
from ..strings import read_lines
from .cells import Cells, read_cells
from .columns import FORMULA, Column
from .dialect import Dialect, sniff

_SAMPLE_LINES = 200


def read(source: Input, options: Options) -> Content:
    with closing(read_lines(source, options.encoding)) as chunks:
        _, head = next(chunks, (1, pa.array([], pa.string())))
    dialect = sniff(head[: (options.skip_rows or 0) + _SAMPLE_LINES], options)
    names = dialect.names
    if options.escape_formulas:
        names = [re.sub(f"^'({FORMULA})", r"\1", name) for name in names]
    check_names(names)
    asked = {n: options.dtypes.get(n, options.dtypes.get(_vector_of(n, dialect))) for n in names}
    columns = {name: Column(dialect, options, asked[name]) for name in names}
    for cells in read_cells(source, dialect, options):
        for column, strings in zip(columns.values(), cells.columns, strict=True):
            column.observe(strings, cells.lines)
    dtypes = {}
    for name, column in columns.items():
        with about(f"column {name!r}"):
            dtypes[name] = column.dtype()
    last = columns[names[-1]]
    if len(names) > 1 and names[-1] == f"c{len(names) - 1}" and last.nulls and not last.cells:
        del dtypes[names[-1]]  # every line ends in a delimiter
    return Content(_parts(source, dialect, options, columns, dtypes))


def _vector_of(name: str, dialect: Dialect) -> str:
    """`x[0]`, `x[1]`, ... make up the vector `x`, and the columns under no header `features`."""
    return re.sub(r"\[\d+\]$", "", name) if dialect.has_header else "features"


def _parts(
    source: Input,
    dialect: Dialect,
    options: Options,
    columns: dict[str, Column],
    dtypes: dict[str, str],
) -> Iterator[Node]:
    groups: dict[str, list[str]] = {}
    for name in dtypes:
        groups.setdefault(_vector_of(name, dialect), []).append(name)
    vectors = {
        vector: members
        for vector, members in groups.items()
        if (not dialect.has_header or members == [f"{vector}[{i}]" for i in range(len(members))])
        and all(dtypes[name] in NUMERIC and not columns[name].nulls for name in members)
    }
    chunks = read_cells(source, dialect, options)
    if not any(column.cells or column.nulls for column in columns.values()):
        chunks = iter([Cells(np.zeros(0, int), [pa.array([], pa.string())] * len(columns))])
    for cells in chunks:
        parsed = {}
        for name, strings in zip(dtypes, cells.columns, strict=False):
            with about(f"column {name!r}"):
                parsed[name] = columns[name].parse(strings, cells.lines, dtypes[name])
        fields: dict[str, Node] = {}
        for name, node in parsed.items():
            vector = _vector_of(name, dialect)
            if vector not in vectors:
                fields[name] = node
            elif vector not in fields:
                fields[vector] = as_matrix({member: parsed[member] for member in vectors[vector]})
        is_matrix = vectors and not dialect.has_header
        yield fields["features"] if is_matrix else Struct(fields, len(cells.lines))
