"""The view options: how stored columns are shown in Python."""

import math
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from ..arrays.cast import cast
from ..arrays.cutting import cut, slicer
from ..arrays.dtypes import NUMERIC, Array
from ..arrays.early import Early
from ..arrays.fields import Path, type_at
from ..arrays.fill import fill_nulls
from ..arrays.inference import conform, conform_table, empty_table, type_of, with_layouts_of
from ..arrays.nodes import Dense, List, Node, Nullable, Struct, split_nulls, valid_rows
from ..arrays.options import Conversion, by_column, check_columns, column_names
from ..arrays.to_python import to_python
from ..arrays.types import TEXTS, ColumnType, nulls_within, only, with_fields
from ..arrays.untyped_columns import all_null
from ..errors import InvalidError, UnsupportedError, about
from ..table import spark_fields
from ..table.provenance import stamp_of
from .rows import Rows

_WIDEST_TRY = 1 << 16  # features of a vector whose fill is tried at once
_MATRIX_FIELDS = ["type", "numRows", "numCols", "colPtrs", "rowIndices", "values", "isTransposed"]


@dataclass(frozen=True)
class View:
    conversion: Conversion
    fill: dict[str, Any]
    masked: list[str]
    group_key: str | None = None  # in groups, the options apply to the members

    @staticmethod
    def plain() -> "View":
        """The view that changes nothing."""
        return View(Conversion.parse(), {}, [])

    @staticmethod
    def parse(conversion: Conversion, fill: Any = None, masked: Any = None) -> "View":
        if isinstance(masked, bool):
            raise InvalidError(f"masked= must name columns, found {masked}")
        names = [] if masked is None else column_names(masked)
        return View(conversion, by_column("fill", fill), names)

    @staticmethod
    def from_plain(plain: Mapping[str, Any]) -> "View":
        """Makes the view that `asdict` has described."""
        return View(**{**plain, "conversion": Conversion(**plain["conversion"])})

    @property
    def ungrouped(self) -> "View":
        """The view of the members of groups."""
        return replace(self, group_key=None)

    def check(self, schema: ColumnType) -> None:
        """Refuses options that do not fit the schema, before any row is read."""
        check_columns([*self.fill, *self.masked], schema.fields)
        self.conversion.apply(empty_table(schema))
        for name in self.fill:  # on a null, so that the first real one finds no fault
            column = schema.fields[name]
            is_tried = column.kind in ("dense", *TEXTS) or (column.width or math.inf) <= _WIDEST_TRY
            with about(f"column {name!r}"):
                self.values(name, all_null(column, int(is_tried)))

    def filler(self, schema: ColumnType, path: Path) -> Node | None:
        """The one row that filters see for the nulls of a column or a field, if it has any."""
        name, column = path[0], type_at(schema, path)
        value = None if name in self.masked else self.fill.get(name)
        for field in path[1:]:
            value = value.get(field) if isinstance(value, Mapping) else value
        if value is None or not column.nulls:
            return None
        return replace(self, fill={name: value})._filled(name, all_null(column, 1))

    def schema_for(self, source: Rows, names: Iterable[str]) -> ColumnType:
        """The schema to show these columns by. Nulls are counted, since a subset may have none."""
        bare = (name for name in names if name not in self.fill and name not in self.masked)
        unsure = [name for name in bare if _nulls_to_cover(source.schema.fields[name])]
        return source.counted(unsure) if unsure else source.schema

    def changes(self, name: str) -> bool:
        """True if any option fills or converts this column."""
        conversion = self.conversion
        options = self.fill, conversion.dtypes, conversion.layouts, conversion.shapes
        return any(name in option for option in options)

    def joined(self, other: "View", common: Collection[str]) -> "View":
        """The options of both. Raises unless they are the same for the columns that both have."""
        ours, theirs = self.only(common), other.only(common)
        fills = [{name: repr(value) for name, value in v.fill.items()} for v in (ours, theirs)]
        same = ours.conversion == theirs.conversion and set(ours.masked) == set(theirs.masked)
        if not same or fills[0] != fills[1]:
            raise InvalidError(
                "the datasets must be opened with the same dtypes=, layouts=, shapes=, fill= "
                "and masked="
            )
        conversion, masked = self.conversion.over(other.conversion), {*self.masked, *other.masked}
        return View(conversion, other.fill | self.fill, sorted(masked), self.group_key)

    def only(self, names: Collection[str]) -> "View":
        """The view with only the options for these columns."""
        fill = {name: value for name, value in self.fill.items() if name in names}
        masked = [name for name in self.masked if name in names]
        return View(self.conversion.only(names), fill, masked, self.group_key)

    def masking(self, names: Iterable[str]) -> "View":
        """The view that also masks these unfilled columns, for outputs that can show nulls."""
        return replace(self, masked=[*self.masked, *(n for n in names if n not in self.fill)])

    def densified(self, schema: ColumnType) -> list[str]:
        """The vector columns that are shown with every entry."""
        layouts, shapes = self.conversion.layouts, self.conversion.shapes
        vectors = ((n, c) for n, c in schema.fields.items() if c.kind == "vector")
        return [n for n, c in vectors if layouts.get(n, c.layout) != "sparse" or n in shapes]

    def stamps(self, source: Rows) -> list[str]:
        """The stamps of the rows, by which a write tells where they came from."""
        is_viewed = self.conversion or self.fill.keys() - self.masked or source.members.stacks
        viewed = source.readers if is_viewed else ()
        return [*source.stamps, *(stamp_of(reader.manifest, "viewed") for reader in viewed)]

    def copies(self, source: Rows) -> Iterable[Struct]:
        """All the rows, as at least one table, in the form that `copied` gives."""
        names = list(source.schema.fields)
        source.check_stacks(names)
        return map(
            self.copied, source.stream(names) if source.rows else [empty_table(source.schema)]
        )

    def copied(self, table: Struct) -> Struct:
        """Applies the options to rows that are to be stored, where nulls and layouts may stay."""
        return table.map_fields(self._copied_column)

    def copied_type(self, source: Rows) -> ColumnType:
        """The type of what `copied` gives. In a column that it changes, nulls are not counted."""
        stored = source.described_schema
        names = [name for name in stored.fields if self.changes(name)]
        # A list that is shown dense has no width until a row says.
        is_open = any(stored.fields[name].item for name in self.conversion.layouts)
        rows = source.read(0, min(source.rows, 1000 * is_open), names)
        found = type_of(self.copied(conform_table(rows, only(stored, names), keep_layout=True)))
        kept = only(stored, [name for name in names if name not in self.conversion.layouts])
        found = with_layouts_of(found, kept)
        fields = spark_fields.converted(self.conversion, stored)
        return with_fields(stored, {**stored.fields, **spark_fields.attach(found, fields).fields})

    def _copied_column(self, name: str, node: Node) -> Node:
        if self._is_grouped(name):
            return node.map_children(partial(self.ungrouped._copied_column, name))
        is_filled = name in self.fill and name not in self.masked
        return self.conversion.apply_to(name, self._filled(name, node) if is_filled else node)

    def values(self, name: str, node: Node) -> Node:
        """Fills and casts a column, and keeps its layout."""
        if self._is_grouped(name):
            return node.map_children(partial(self.ungrouped.values, name))
        node = self._filled(name, node) if name in self.fill else node
        return cast(node, self.conversion.dtypes[name]) if name in self.conversion.dtypes else node

    def _filled(self, name: str, node: Node) -> Node:
        """Fills a column in its stored type or, if the value does not fit that, as it is shown."""
        try:
            return fill_nulls(node, self.fill[name])
        except (InvalidError, UnsupportedError):
            if name not in self.conversion.dtypes:
                raise
        return fill_nulls(cast(node, self.conversion.dtypes[name]), self.fill[name])

    def apply_to_table(self, table: Struct, schema: ColumnType) -> Struct:
        return table.map_fields(lambda name, node: self.apply(name, node, schema.fields[name]))

    def show(self, table: Struct, schema: ColumnType) -> dict[str, Any]:
        shown = {}
        for name, node in table.fields.items():
            with about(f"column {name!r}"):
                shown[name] = to_python(self.apply(name, node, schema.fields[name]))
        return shown

    def early(self, schema: ColumnType, names: Iterable[str]) -> Early:
        """What a window may do to these stored columns before it gathers their rows."""
        dtypes, fillers = {}, {}
        for name in names:
            column, dtype = schema.fields[name], self.conversion.dtypes.get(name)
            if name in self.fill and nulls_within(column):
                if name in self.masked or not _is_number(column) or dtype not in (None, *NUMERIC):
                    continue
                row: Any = self.ungrouped.values(name, all_null(column, 1))
                fillers[name] = int.from_bytes(row.values.tobytes(), "little")
            while column.item:
                column = column.item
            if dtype in NUMERIC and column.dtype in NUMERIC:
                dtypes[name] = str(dtype)
        return Early(dtypes, fillers)

    def ready_dtypes(self, schema: ColumnType) -> dict[str, str]:
        """For columns of numbers, the type in which an array with no nulls needs no more work."""
        others = {*self.masked, *self.conversion.layouts, *self.conversion.shapes}
        found = {
            name: self.conversion.dtypes.get(name, column.dtype)
            for name, column in schema.fields.items()
            if _is_number(column) and name not in others and (name in self.fill or not column.nulls)
        }
        return {
            name: dtype for name, dtype in found.items() if dtype in NUMERIC and dtype != "bfloat16"
        }

    def cut(
        self, table: Struct, schema: ColumnType, bounds: Array, ready: Mapping[str, str]
    ) -> dict[str, list[Any]]:
        """For each column, what `show` gives of the rows between each two bounds."""
        shown, slices = {}, slicer(bounds)
        for name, node in table.fields.items():
            if isinstance(node, Dense) and node.dtype == ready.get(name):
                shown[name] = slices(node.values)
                continue
            with about(f"column {name!r}"):
                shown[name] = cut(self.apply(name, node, schema.fields[name]), bounds)
        return shown

    def apply(self, name: str, node: Node, column: ColumnType) -> Node:
        """Applies every option to one column. Raises if it has nulls that none covers."""
        if self._is_grouped(name) and isinstance(node, List) and column.item:
            members = self.ungrouped.apply(name, node.item, column.item)
            return List(node.offsets, members)
        if (nulls := _nulls_to_cover(column)) and name not in self.fill and name not in self.masked:
            raise InvalidError(f"it holds {nulls} null(s); name it in masked= or in fill=")
        chosen = column.kind == "vector" and name in self.conversion.layouts
        node = conform(node, column, keep_layout=chosen)
        valid = valid_rows(node) if name in self.masked else None
        if name in self.fill:
            node = self._filled(name, node)
        node = self.conversion.apply_to(name, node)
        return node if valid is None else Nullable(split_nulls(node)[0], valid)

    def _is_grouped(self, name: str) -> bool:
        return self.group_key not in (None, name)


def _nulls_to_cover(column: ColumnType) -> int:
    """Counts a column's nulls, but for the parts that a dense matrix of Spark leaves out."""
    if list(column.fields) == _MATRIX_FIELDS:
        return column.nulls
    children = [column.item] if column.item else column.fields.values()
    return column.nulls + sum(map(_nulls_to_cover, children))


def _is_number(column: ColumnType) -> bool:
    return column.kind == "dense" and not column.shape and column.dtype in NUMERIC
