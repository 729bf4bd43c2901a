"""Rows that are each a run of stored rows with equal keys."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from ..arrays.dtypes import Array
from ..arrays.fields import node_at, type_at
from ..arrays.inference import conform_table
from ..arrays.nodes import List, Node, Struct
from ..arrays.runs import offsets_of, positions
from ..arrays.to_python import to_items
from ..arrays.types import TEXTS, ColumnType, Counts, ListOf, with_fields
from ..errors import InvalidError
from .keys import codes_of, key_path
from .row_maps import Range, RowMap, Stretches, joined_numbers
from .rows import Held, Lineage, Request, Rows
from .shard_reader import STREAM_BYTES

_NULL = 0x5DEECE66D9E3779B  # the code of no number that anyone uses


class Groups(Rows):
    """Group i is the `members` from `offsets[i]` to `offsets[i + 1]`."""

    def __init__(self, members: Rows, key: str, offsets: Array) -> None:
        self._members, self.key, self.offsets = members, key, offsets
        super().__init__(members.readers, members.chosen, None, members.lineage)
        self.rows = len(offsets) - 1
        self.schema = self._as_lists(members.schema)

    def narrowed(
        self, rows: RowMap, lineage: Lineage, never_null: Collection[str] = ()
    ) -> "Groups":
        runs = Stretches(*self._starts_and_lengths(joined_numbers(list(rows.walk()))))
        return Groups(self.members.narrowed(runs, lineage, never_null), self.key, runs.offsets)

    def only(self, names: Sequence[str]) -> "Groups":
        return Groups(self.members.only(names), self.key, self.offsets)

    @property
    def unstacked(self) -> Rows:
        return (
            Groups(self.members.unstacked, self.key, self.offsets) if self.members.stacks else self
        )

    @property
    def members(self) -> Rows:
        return self._members

    def source_rows(self, rows: Array) -> Node:
        starts, lengths = self._starts_and_lengths(rows)
        return List(offsets_of(lengths), self.members.source_rows(positions(starts, lengths)))

    @cached_property
    def fingerprint(self) -> str:
        return self.members.fingerprint

    @cached_property
    def described_schema(self) -> ColumnType:
        return self._as_lists(self.members.described_schema)

    def counted(self, names: Collection[str]) -> ColumnType:
        return self._as_lists(self.members.counted(names))

    @cached_property
    def stored_row_bytes(self) -> int:
        return 1 + self.members.stored_row_bytes * self.members.rows // max(self.rows, 1)

    def load(self, ranges: Sequence[Range], request: Request) -> Held:
        inner = [(int(self.offsets[start]), int(self.offsets[stop])) for start, stop in ranges]
        lengths = joined_numbers([np.diff(self.offsets[a : b + 1]) for a, b in ranges])
        return self._held_groups(self.members.load(inner, request._replace(measured=None)), lengths)

    def load_rows(self, rows: Array, request: Request) -> Held:
        starts, lengths = self._starts_and_lengths(rows)
        held = self.members.load_rows(positions(starts, lengths), request._replace(measured=None))
        return self._held_groups(held, lengths)

    def read(self, start: int, stop: int, names: Sequence[str]) -> Struct:
        offsets = self.offsets[start : max(start, stop) + 1]
        table = self.members.read(int(offsets[0]), int(offsets[-1]), names)
        return cut_into_groups(self.key, table, offsets - offsets[0])

    def _tables(self, columns: ColumnType) -> Iterator[Struct]:
        step = 1 + STREAM_BYTES // self.members.stored_row_bytes
        bounds = self.offsets.searchsorted([*range(0, self.members.rows, step), self.members.rows])
        for start, stop in pairwise(np.unique(bounds).tolist()):
            table = self.read(start, stop, list(columns.fields))
            yield conform_table(table, columns, keep_layout=True)

    def _starts_and_lengths(self, groups: Array) -> tuple[Array, Array]:
        starts = self.offsets.take(groups)
        return starts, self.offsets[1:].take(groups) - starts

    def _held_groups(self, members: Held, lengths: Array) -> Held:
        starts = offsets_of(lengths)

        def gather(groups: Array) -> Struct:
            sizes = lengths.take(groups)
            places = members.places_of(positions(starts.take(groups), sizes))
            return cut_into_groups(self.key, members.gather(places), offsets_of(sizes))

        return Held(gather, None, lengths)

    def _as_lists(self, table: ColumnType) -> ColumnType:
        counts = Counts(self.rows)
        fields = {
            name: ColumnType(ListOf(replace(column, spark=None)), counts)
            for name, column in table.fields.items()
        }
        if key := table.fields.get(self.key):
            fields[self.key] = replace(key, counts=Counts(self.rows, min(key.nulls, self.rows)))
        return replace(with_fields(table, fields), counts=counts)


def cut_into_groups(key: str, table: Struct, offsets: Array) -> Struct:
    fields = {
        name: column.take(offsets[:-1]) if name == key else List(offsets, column)
        for name, column in table.fields.items()
    }
    return Struct(fields, len(offsets) - 1)


def runs_of(keys: Node) -> Array:
    """The offsets of the runs of equal keys."""
    codes = codes_of(keys, _NULL)
    return np.flatnonzero(np.r_[True, codes[1:] != codes[:-1], True][: keys.rows + 1])


def grouped(source: Rows, key: Any) -> Groups:
    """Groups runs of equal keys, reading the key once. Nulls are equal, and so are NaNs."""
    if isinstance(source, Groups):
        raise InvalidError(f"these rows are already groups, by the key {source.key!r}")
    whole, source = source, source.unstacked
    path = key_path(key, (whole if str(key) in whole.stacks else source).schema)
    starts, codes = [np.zeros(0, np.int64)], [np.zeros(0, np.uint64)]
    done, last, unchecked = 0, None, 0
    for table in source.stream(path[:1]):
        some = codes_of(node_at(table, path), _NULL)
        firsts = np.flatnonzero(np.append(last is None or some[0] != last, some[1:] != some[:-1]))
        starts.append(firsts + done)
        codes.append(some[firsts])
        done, last, unchecked = done + len(some), some[-1], unchecked + len(firsts)
        if done == source.rows or unchecked > 3 * len(codes[0]):  # so that a refusal comes soon
            starts, codes, unchecked = [np.concatenate(starts)], [np.concatenate(codes)], 0
            _refuse_repeats(source, key, starts[0], codes[0])
    return Groups(whole, key, np.append(starts[0], source.rows))


def _refuse_repeats(source: Rows, key: str, starts: Array, codes: Array) -> None:
    ordered, path = np.sort(codes), key_path(key, source.schema)
    for code in ordered[1:][ordered[1:] == ordered[:-1]]:
        rows = starts[codes == code][:2]
        first, second = to_items(node_at(source.take(rows, path[:1]), path))
        if type_at(source.schema, path).kind not in TEXTS or first == second:  # hashes may collide
            raise InvalidError(
                f"the key {key}={first!s:.80} comes in two runs, at the rows {rows[0]} and "
                f"{rows[1]}. Export df.repartition({key!r}).sortWithinPartitions({key!r}), and "
                "keep each key within one partition and one append"
            )
