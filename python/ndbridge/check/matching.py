"""Pairs the rows of two sides by a key."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from ..arrays import text
from ..arrays.cast import cast_exactly
from ..arrays.concat import concat
from ..arrays.dtypes import Array, bits
from ..arrays.fields import node_at, path_of
from ..arrays.gather import gatherer
from ..arrays.inference import empty
from ..arrays.nodes import Dense, Node, Struct, Text, split_nulls
from ..arrays.types import ColumnType, Counts, StructOf
from ..errors import InvalidError, SchemaError, about
from .reports import ColumnReport
from .rows import show_row
from .sides import Column, Side

_CHUNK_BYTES = 16 << 20


@dataclass(frozen=True)
class Matching:
    in_a: Array  # the rows that have a partner, rising
    in_b: Array  # their partners
    unmatched: ColumnReport
    added: int  # the rows that only b has
    removed: int

    @staticmethod
    def by(key: str, a: Side, b: Side) -> "Matching":
        """Pairs the rows of the two sides by a key, which must have no null and no repeat."""
        with about(f"the key {key!r}"):
            keys = [_read_key_column(side, key) for side in (a, b)]
            left, right = _comparable_keys(*keys)
            codes = np.unique(np.concatenate([left, right]), return_inverse=True)[1]
            sides = codes[: len(left)], codes[len(left) :]
            row_of = [np.full(len(codes), -1) for _ in sides]
            for name, node, own, rows in zip("ab", keys, sides, row_of, strict=True):
                rows[own] = np.arange(len(own))
                for row in np.flatnonzero(rows[own] != np.arange(len(own)))[:1].tolist():
                    raise InvalidError(f"{show_row(node, row)} is in more than one row of {name}")
        partners = row_of[1][sides[0]]
        only_a, only_b = np.flatnonzero(partners < 0), np.flatnonzero(row_of[0][sides[1]] < 0)
        report = ColumnReport([])
        if count := len(only_a) + len(only_b):
            first_a, first_b = (
                f"{len(rows):,} only here, such as {show_row(node, rows[0])}" if len(rows) else ""
                for node, rows in zip(keys, (only_a, only_b), strict=True)
            )
            report = ColumnReport(
                [], count, int(only_a[0]) if len(only_a) else None, (first_a, first_b)
            )
        pairs = np.flatnonzero(partners >= 0), partners[partners >= 0]
        return Matching(*pairs, report, len(only_b), len(only_a))

    def paired(self, a: Column, b: Column) -> tuple[Column, Column]:
        """Only the rows that have a partner, in the order of a."""

        def taken(column: Column, rows: Array) -> Column:
            counted = replace(column.type, counts=Counts(len(rows)))
            return replace(column, type=counted, chunks=lambda: _take_in_chunks(column, rows))

        return taken(a, self.in_a), taken(b, self.in_b)


def _read_key_column(side: Side, key: str) -> Dense | Text:
    name, *fields = path_of(key, ColumnType(StructOf({n: c.type for n, c in side.items()})))
    column = side[name]
    if any(other.type.rows != column.type.rows for other in side.values()):
        raise InvalidError("the other columns must have as many rows as it has")
    node, valid = split_nulls(
        node_at(concat([*column.chunks()] or [empty(column.type)]), (*fields,))
    )
    if valid is not None and not valid.all():
        raise InvalidError("it holds a null, which matches nothing")
    if isinstance(node, Text) or (isinstance(node, Dense) and node.values.ndim == 1):
        return node
    raise SchemaError(f"expected one number, time or text in each row, found {column.type}")


def _comparable_keys(a: Dense | Text, b: Dense | Text) -> tuple[Array, Array]:
    if isinstance(a, Dense) and isinstance(b, Dense):
        kind = max(a, b, key=lambda node: node.values.itemsize).dtype
        left, right = (bits(cast_exactly(node.values, node.dtype, kind)) for node in (a, b))
    elif isinstance(a, Text) and isinstance(b, Text):
        left, right = (text.to_objects(replace(node, kind="bytes")) for node in (a, b))
    else:
        raise SchemaError("it is text on only one side")
    return left, right


def _take_in_chunks(column: Column, rows: Array) -> Iterator[Node]:
    if not len(rows):
        return
    tables = [Struct({"x": chunk}, chunk.rows) for chunk in column.chunks()]
    count = sum(table.rows for table in tables)
    step = 1 + _CHUNK_BYTES * count // (sum(table.size(0, table.rows) for table in tables) or 1)
    take = gatherer(tables)
    for start in range(0, len(rows), step):
        yield take(rows[start : start + step]).fields["x"]
