"""Rows whose columns include stacks."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, reduce

from ..arrays.dtypes import Array
from ..arrays.early import Early
from ..arrays.inference import conform_table
from ..arrays.nodes import Node, Struct
from ..arrays.types import ColumnType, only, with_fields
from ..errors import InvalidError
from .row_maps import Range, RowMap
from .rows import Held, Lineage, Request, Rows
from .stacks import Stacks, stacked, stacked_type, stored_names


class Stacked(Rows):
    """The `unstacked` rows, with each stack in the place of its members."""

    def __init__(self, unstacked: Rows, stacks: Stacks) -> None:
        types = stacked_type(unstacked.schema, stacks)
        super().__init__(unstacked.readers, unstacked.chosen, types, unstacked.lineage)
        self._unstacked, self.stacks, self.is_whole = unstacked, stacks, unstacked.is_whole

    @property
    def unstacked(self) -> Rows:
        return self._unstacked

    def narrowed(self, rows: RowMap, lineage: Lineage, never_null: Collection[str] = ()) -> Rows:
        return Stacked(self.unstacked.narrowed(rows, lineage, never_null), self.stacks)

    def only(self, names: Sequence[str]) -> Rows:
        stacks = {name: self.stacks[name] for name in names if name in self.stacks}
        return with_stacks(self.unstacked.only(stored_names(names, stacks)), stacks)

    @cached_property
    def described_schema(self) -> ColumnType:
        table = self.unstacked.described_schema
        fields = dict(stacked_type(table, self.stacks).fields)
        for name, stack in self.stacks.items():
            fields[name] = replace(fields[name], spark=stack.spark_field(name, table))
        return with_fields(table, fields)

    def counted(self, names: Collection[str]) -> ColumnType:
        """Raises for a stack among these that has a null, which no flag of its row could show."""
        stacks = {name: self.stacks[name] for name in names if name in self.stacks}
        types, filled = self.unstacked.schema.fields, [stack.fill for stack in stacks.values()]
        unsure = (n for n in stored_names(names, stacks) if not any(n in own for own in filled))
        table = self.unstacked.counted([n for n in unsure if n in names or types[n].nulls])
        for name, stack in stacks.items():
            if gaps := [n for n in stack.widths if n not in stack.fill and table.fields[n].nulls]:
                raise null_members(name, gaps)
        return stacked_type(table, self.stacks)

    def load(self, ranges: Sequence[Range], request: Request) -> Held:
        return self._stacking(self.unstacked.load(ranges, self._for_members(request)), request)

    def load_rows(self, rows: Array, request: Request) -> Held:
        return self._stacking(self.unstacked.load_rows(rows, self._for_members(request)), request)

    def read(self, start: int, stop: int, names: Sequence[str]) -> Struct:
        table = self.unstacked.read(start, stop, stored_names(names, self.stacks))
        return stacked(table, names, self.stacks)

    def _tables(self, columns: ColumnType) -> Iterator[Struct]:
        members = only(self.unstacked.schema, stored_names(columns.fields, self.stacks))
        for table in self.unstacked._tables(members):
            table = stacked(table, columns.fields, self.stacks)
            yield conform_table(table, columns, keep_layout=True)

    @cached_property
    def _early(self) -> dict[str, Early]:
        return {name: stack.early(self.unstacked.schema) for name, stack in self.stacks.items()}

    def _for_members(self, request: Request) -> Request:
        own = [self._early[name] for name in request.names if name in self.stacks]
        early = request.early and reduce(Early.joined, own, request.early)
        return request._replace(names=stored_names(request.names, self.stacks), early=early)

    def _stacking(self, held: Held, request: Request) -> Held:
        gather, names, stacks = held.gather, request.names, self.stacks
        return held._replace(gather=lambda rows: stacked(gather(rows), names, stacks))


def with_stacks(source: Rows, stacks: Stacks) -> Rows:
    return Stacked(source, stacks) if stacks else source


def filler_of(source: Rows, name: str) -> Node | None:
    """The one row that filters see in place of a member's nulls, if it has any and is filled."""
    stacks = (stack for stack in source.members.stacks.values() if name in stack.fill)
    return next(
        (s.filler(name) for s in stacks if source.unstacked.schema.fields[name].nulls), None
    )


def null_members(name: str, members: Sequence[str]) -> InvalidError:
    return InvalidError(
        f"the stack {name!r} has nulls in {list(members)!r:.300}; name it or those in fill=, as in "
        f"fill={{{name!r}: 0}}"
    )
