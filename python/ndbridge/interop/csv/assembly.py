"""Makes tables of cells. Columns of one type are parsed together, since each call has its cost."""

import re
from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa

from ...arrays.cast import cast_exactly
from ...arrays.concat import concat
from ...arrays.dtypes import NUMERIC, Array
from ...arrays.nodes import Dense, Node, Struct, split_nulls, with_nulls
from ...errors import InvalidError, about
from ..codec import Options
from .cells import Cells
from .columns import Survey, parse
from .dialect import Dialect

_LEAST_ROWS, _MOST_CELLS = 256, 2 << 20  # of a table that is cut into many columns

ByType = dict[str, Array]  # the numbers of some columns, by their type


def vector_of(name: str, dialect: Dialect) -> str:
    """`x[0]`, `x[1]`, ... make up the vector `x`, and the columns under no header `features`."""
    return re.sub(r"\[\d+\]$", "", name) if dialect.has_header else "features"


class Assembly:
    def __init__(
        self, names: list[str], survey: Survey, dialect: Dialect, options: Options
    ) -> None:
        self._names, self._options, self._dtypes = names, options, list[str]()
        groups: dict[str, list[int]] = {}
        for column, name in enumerate(names):
            is_last = column > 0 and name == dialect.names[-1] == f"c{len(dialect.names) - 1}"
            is_empty = survey.nulls[column] and not survey.cells[column]
            if is_last and is_empty and (options.exact or not dialect.is_exact):
                self._dtypes.append("")
                continue  # every line ends in a delimiter
            vector = vector_of(name, dialect)
            groups.setdefault(vector, []).append(column)
            with about(f"column {name!r}"):
                asked = options.dtypes.get(name, options.dtypes.get(vector, ""))
                self._dtypes.append(survey.dtype(column, asked))
        self._vectors = {
            vector: (np.array(members), self._by_type(members))
            for vector, members in groups.items()
            if all(self._dtypes[c] in NUMERIC and not survey.nulls[c] for c in members)
            and (
                not dialect.has_header
                or all(names[c] == f"{vector}[{i}]" for i, c in enumerate(members))
            )
        }
        singles = [c for vector, cs in groups.items() if vector not in self._vectors for c in cs]
        self._singles = self._by_type(singles)
        firsts = {int(members[0]): vector for vector, (members, _) in self._vectors.items()}
        self._order = [firsts.get(c, names[c]) for c in sorted([*firsts, *singles])]
        self._least_rows = min(_LEAST_ROWS, _MOST_CELLS // (len(names) + 1)) * (len(singles) > 1)

    def _by_type(self, columns: list[int]) -> ByType:
        found: dict[str, list[int]] = {}
        for column in columns:
            found.setdefault(self._dtypes[column], []).append(column)
        return {dtype: np.array(some) for dtype, some in found.items()}

    def tables(self, chunks: Iterable[Cells], dialect: Dialect) -> Iterator[Node]:
        """At least one. Numbers under no header are an array, and no table."""
        held, rows, is_first = [], 0, True
        for cells in chunks:
            held.append(self._blocks(cells, dialect))
            if (rows := rows + len(cells.lines)) >= self._least_rows:
                yield self._table(held, rows, dialect)
                held, rows, is_first = [], 0, False
        if held or is_first:
            nothing = Cells(np.zeros(0, int), pa.array([], pa.string()), len(self._names))
            yield self._table(held or [self._blocks(nothing, dialect)], rows, dialect)

    def _blocks(self, cells: Cells, dialect: Dialect) -> list[Node]:
        """Each vector, and then all the other cells of each type."""
        blocks: list[Node] = []
        for members, by_type in self._vectors.values():
            common = np.result_type(*by_type)
            matrix = np.empty((len(cells.lines), len(members)), common)
            for dtype, columns in by_type.items():
                numbers = self._parse(cells, columns, dtype, dialect)
                assert isinstance(numbers, Dense)
                values = cast_exactly(numbers.values, dtype, common.name)
                matrix[:, members.searchsorted(columns)] = values.reshape(-1, len(columns))
            blocks.append(Dense(matrix, common.name))
        return blocks + [self._parse(cells, cs, t, dialect) for t, cs in self._singles.items()]

    def _parse(self, cells: Cells, columns: Array, dtype: str, dialect: Dialect) -> Node:
        try:
            return parse(cells.of_columns(columns), dtype, dialect, self._options)
        except InvalidError:
            for column in columns:  # to name the one at fault
                with about(f"column {self._names[column]!r}"):
                    parse(cells.of_columns(column[None]), dtype, dialect, self._options)
            raise

    def _table(self, held: list[list[Node]], rows: int, dialect: Dialect) -> Node:
        blocks = iter([concat(parts) for parts in zip(*held, strict=True)])
        fields: dict[str, Node] = {vector: next(blocks) for vector in self._vectors}
        if fields and not dialect.has_header:
            return fields["features"]
        for columns, block in zip(self._singles.values(), blocks, strict=True):
            block = block.take(np.arange(block.rows).reshape(rows, len(columns)).T.ravel())
            for number, column in enumerate(columns):
                node, valid = split_nulls(block.slice(number * rows, (number + 1) * rows))
                has_nulls = valid is not None and not valid.all()
                fields[self._names[column]] = with_nulls(node, valid if has_nulls else None)
        return Struct({name: fields[name] for name in self._order}, rows)
