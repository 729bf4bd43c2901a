"""The view options: how stored columns are shown in Python."""

import warnings
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from ..arrays.cast import cast
from ..arrays.cutting import cut
from ..arrays.dtypes import Array
from ..arrays.fill import fill_nulls
from ..arrays.inference import conform, empty_table
from ..arrays.nodes import List, Node, Nullable, Struct, split_nulls, valid_rows
from ..arrays.options import Conversion, by_column, check_columns, column_names
from ..arrays.to_python import to_python
from ..arrays.types import ColumnType, nulls_within
from ..errors import InvalidError, about
from .rows import Rows


@dataclass(frozen=True)
class View:
    conversion: Conversion
    fill: dict[str, Any]
    masked: list[str]
    group_key: str | None = None  # in groups, the options apply to the members

    @staticmethod
    def parse(conversion: Conversion, fill: Any = None, masked: Any = None) -> "View":
        if isinstance(masked, bool):
            raise InvalidError(f"masked= must name columns, found {masked}")
        names = [] if masked is None else column_names(masked)
        return View(conversion, by_column("fill", fill), names)

    def check(self, schema: ColumnType) -> None:
        """Refuses options that do not fit the schema, before any row is read."""
        check_columns([*self.fill, *self.masked], schema.fields)
        table = empty_table(schema)
        table.map_fields(lambda n, node: fill_nulls(node, self.fill.get(n)))
        self.conversion.apply(table)

    def schema_for(self, source: Rows, names: Iterable[str]) -> ColumnType:
        """The schema to show these columns by. Nulls are counted, since a subset may have none."""
        bare = (name for name in names if name not in self.fill and name not in self.masked)
        unsure = [name for name in bare if nulls_within(source.schema.fields[name])]
        return source.counted(unsure) if unsure else source.schema

    def changes(self, name: str) -> bool:
        """True if any option fills or converts this column."""
        conversion = self.conversion
        return name in self.fill | conversion.dtypes | conversion.layouts | conversion.shapes

    def is_like(self, other: "View") -> bool:
        fills = [{name: repr(value) for name, value in v.fill.items()} for v in (self, other)]
        same = self.conversion == other.conversion and set(self.masked) == set(other.masked)
        return same and fills[0] == fills[1]

    def masking(self, names: Iterable[str]) -> "View":
        """The view that also masks these unfilled columns, for outputs that can show nulls."""
        return replace(self, masked=[*self.masked, *(n for n in names if n not in self.fill)])

    def densified(self, schema: ColumnType) -> list[str]:
        """The vector columns that are shown with every entry."""
        layouts, shapes = self.conversion.layouts, self.conversion.shapes
        vectors = ((n, c) for n, c in schema.fields.items() if c.kind == "vector")
        return [n for n, c in vectors if layouts.get(n, c.layout) != "sparse" or n in shapes]

    def warn_that_it_is_not_applied(self, action: str) -> None:
        if self.conversion or self.fill:
            warnings.warn(
                f"{action} the stored values: it does not apply the dtypes=, layouts=, "
                "shapes= or fill= of open; convert or fill the columns afterwards",
                stacklevel=3,
            )

    def values(self, name: str, node: Node) -> Node:
        """Fills and casts a column, and keeps its layout."""
        if self._is_grouped(name):
            return node.map_children(partial(replace(self, group_key=None).values, name))
        node = fill_nulls(node, self.fill[name]) if name in self.fill else node
        return cast(node, self.conversion.dtypes[name]) if name in self.conversion.dtypes else node

    def apply_to_table(self, table: Struct, schema: ColumnType) -> Struct:
        return table.map_fields(lambda name, node: self.apply(name, node, schema.fields[name]))

    def show(self, table: Struct, schema: ColumnType) -> dict[str, Any]:
        shown = {}
        for name, node in table.fields.items():
            with about(f"column {name!r}"):
                shown[name] = to_python(self.apply(name, node, schema.fields[name]))
        return shown

    def cut(self, table: Struct, schema: ColumnType, bounds: Array) -> dict[str, list[Any]]:
        """For each column, what `show` gives of the rows between each two bounds."""
        shown = {}
        for name, node in table.fields.items():
            with about(f"column {name!r}"):
                shown[name] = cut(self.apply(name, node, schema.fields[name]), bounds)
        return shown

    def apply(self, name: str, node: Node, column: ColumnType) -> Node:
        """Applies every option to one column. Raises if it has nulls that none covers."""
        if self._is_grouped(name) and isinstance(node, List) and column.item:
            members = replace(self, group_key=None).apply(name, node.item, column.item)
            return List(node.offsets, members)
        if (nulls := nulls_within(column)) and name not in self.fill and name not in self.masked:
            raise InvalidError(f"it holds {nulls} null(s); name it in masked= or in fill=")
        chosen = column.kind == "vector" and name in self.conversion.layouts
        node = conform(node, column, keep_layout=chosen)
        valid = valid_rows(node) if name in self.masked else None
        if name in self.fill:
            node = fill_nulls(node, self.fill[name])
        node = self.conversion.apply_to(name, node)
        return node if valid is None else Nullable(split_nulls(node)[0], valid)

    def _is_grouped(self, name: str) -> bool:
        return self.group_key not in (None, name)
