"""The `stack=` option: columns of numbers that are shown side by side, as one matrix."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate, groupby
from typing import Any

import numpy as np

from ..arrays.cast import cast
from ..arrays.dtypes import FLOATS, NUMERIC, Array, decimal_digits, storage
from ..arrays.early import Early
from ..arrays.fill import fill_nulls
from ..arrays.layouts import densify
from ..arrays.nodes import Dense, Node, Nullable, Sparse, Struct, split_nulls
from ..arrays.options import by_column, check_columns, column_names
from ..arrays.types import ColumnType, Counts, DenseOf, VectorOf, with_fields
from ..arrays.untyped_columns import all_null
from ..arrow import spark_types
from ..errors import InvalidError, SchemaError, about
from ..table import spark_fields
from .view import View

_EXACT_BITS = {"float16": 11, "bfloat16": 8, "float32": 24, "float64": 53}  # of a whole number
_BLOCK = "\ud800"  # and a member's name: the run of scalars that starts with it. No column's name


@dataclass(frozen=True)
class Stack:
    widths: dict[str, int | None]  # of each member, in order; None for a single number
    dtype: str
    fill: dict[str, Any]  # by member, and in `dtype`

    @property
    def width(self) -> int:
        return sum(1 if width is None else width for width in self.widths.values())

    def type_of(self, table: ColumnType) -> ColumnType:
        """Its type among the rows of a table that has its members. Nulls are an upper bound."""
        nulls = sum(table.fields[name].nulls for name in self.widths.keys() - self.fill.keys())
        counts = Counts(table.rows, min(nulls, table.rows), table.rows * self.width)
        return ColumnType(VectorOf(self.dtype, self.width), counts, "dense")

    def spark_field(self, name: str, table: ColumnType) -> dict[str, Any]:
        """The field that Spark's `VectorAssembler` would give it, which names its features."""
        names: list[str] = []
        for member, width in self.widths.items():
            own = spark_fields.feature_names(table.fields[member]) if width else {}
            parts = (f"{member}_{own.get(n, n)}" for n in range(width or 0))
            names += [member] if width is None else parts
        numeric = [{"idx": place, "name": name} for place, name in enumerate(names)]
        metadata = {"ml_attr": {"attrs": {"numeric": numeric}, "num_attrs": len(names)}}
        return spark_types.struct_field(name, spark_types.VECTOR, True) | {"metadata": metadata}

    def member(self, name: str, node: Node) -> Node:
        """Casts and fills one member."""
        with about(f"its member {name!r}"):
            inner, valid = split_nulls(node)
            if isinstance(inner, Sparse):
                inner = densify(replace(inner, width=self.widths[name]))
            node = cast(inner if valid is None else Nullable(inner, valid), self.dtype)
            return fill_nulls(node, self.fill[name]) if name in self.fill else node

    def filler(self, name: str) -> Node:
        """The one row that a filled member shows for a null."""
        width = self.widths[name]
        logical = DenseOf(self.dtype, () if width is None else (width,))
        return self.member(name, all_null(ColumnType(logical), 1))

    def early(self, table: ColumnType) -> Early:
        """What a window may do to the members, so that its records go straight into the matrix."""
        numbers = [name for name in self.widths if table.fields[name].dtype in NUMERIC]
        rows: Any = {n: self.filler(n) for n in numbers if n in self.fill and not self.widths[n]}
        return Early(
            dict.fromkeys(numbers, self.dtype),
            {name: int.from_bytes(row.values.tobytes(), "little") for name, row in rows.items()},
            {_BLOCK + run[0]: run for run in self._runs if self.widths[run[0]] is None},
        )

    def matrix(self, table: Struct) -> Node:
        """Puts the members side by side. A row is null if a member is, and has NaN in its place."""
        nodes = []
        for run in self._runs:
            if block := table.fields.get(_BLOCK + run[0]):
                nodes.append(cast(block, self.dtype))
                continue
            for name in run:
                node = table.fields[name]
                is_ready = type(node) is Dense and node.dtype == self.dtype
                nodes.append(node if is_ready else self.member(name, node))
        flags = [node.valid for node in nodes if isinstance(node, Nullable)]
        if all(valid.all() for valid in flags):
            inner: Any = [split_nulls(node)[0] for node in nodes] if flags else nodes
            return Dense(_side_by_side([node.values for node in inner]), self.dtype)
        gaps: Any = [fill_nulls(cast(node, "float64"), np.nan) for node in nodes]
        values = _side_by_side([node.values for node in gaps])
        return Nullable(Dense(values, "float64"), np.all(flags, axis=0))

    @cached_property
    def _runs(self) -> list[list[str]]:
        """The members, with neighbouring scalars together."""
        runs = groupby(self.widths, lambda name: self.widths[name] is None or name)
        return [list(names) for _, names in runs]


Stacks = Mapping[str, Stack]


def _side_by_side(parts: Sequence[Array]) -> Array:
    if len(parts) == 1 and parts[0].ndim == 2:
        return parts[0]
    if all(part.ndim == 1 for part in parts):
        return np.ascontiguousarray(np.array(parts).T)
    return np.column_stack(parts)


def shown_names(stored: Iterable[str], stacks: Stacks) -> list[str]:
    """The names of a table's columns, with each stack in the place of the first of its members."""
    owners = {member: name for name, stack in stacks.items() for member in stack.widths}
    return list(dict.fromkeys(owners.get(name, name) for name in stored))


def stored_names(shown: Iterable[str], stacks: Stacks) -> list[str]:
    return [own for name in shown for own in (stacks[name].widths if name in stacks else [name])]


def stacked(table: Struct, names: Iterable[str], stacks: Stacks) -> Struct:
    """Makes these shown columns out of the stored ones."""
    fields = {}
    for name in names:
        with about(f"column {name!r}"):
            fields[name] = stacks[name].matrix(table) if name in stacks else table.fields[name]
    return Struct(fields, table.rows)


def stacked_type(table: ColumnType, stacks: Stacks) -> ColumnType:
    names = shown_names(table.fields, stacks)
    fields = {n: stacks[n].type_of(table) if n in stacks else table.fields[n] for n in names}
    return with_fields(table, fields)


def to_plain(stacks: Stacks) -> dict[str, Any]:
    return {name: (stack.widths, stack.dtype, stack.fill) for name, stack in stacks.items()}


def from_plain(plain: Mapping[str, Any]) -> Stacks:
    return {name: Stack(*parts) for name, parts in plain.items()}


def parse(option: Any, table: ColumnType, view: View) -> Stacks:
    """Makes the stacks of `stack=`, and takes what is about them out of the `View`'s options."""
    asked = {name: column_names(members) for name, members in by_column("stack", option).items()}
    taken: set[str] = set()
    for name, members in asked.items():
        if not (isinstance(name, str) and members):
            raise InvalidError(f"stack= must give some columns for each name, found {option!r:.99}")
        check_columns(members, table.fields)
        for member in members:
            if member in taken:
                raise InvalidError(f"column {member!r} is stacked twice; name it once in stack=")
            taken.add(member)
    for name in asked.keys() & table.fields.keys() - taken:
        raise SchemaError(f"the stack {name!r} would hide a column; give it another name")
    stacks = {}
    for name, members in asked.items():
        with about(f"the stack {name!r}"):
            stacks[name] = _parse_one(name, members, table, view)
    for name in taken.union(asked).intersection(view.masked):
        raise InvalidError(f"masked= cannot name {name!r}, since a stack has no nulls; give fill=")
    for name in (taken - asked.keys()) & view.conversion.columns:
        raise InvalidError(f"column {name!r} is in a stack, so name that stack in the option")
    return stacks


def _parse_one(name: str, members: list[str], table: ColumnType, view: View) -> Stack:
    layouts, widths = view.conversion.layouts, {}
    for member in members:
        column = table.fields[member]
        is_made_dense = layouts.get(member) == "dense" and layouts.pop(member)
        widths[member] = _width_of(member, column, bool(is_made_dense))
    dtype = view.conversion.dtypes.pop(name, None) or _exact_dtype(name, members, table)
    if dtype not in NUMERIC:
        raise InvalidError(f"it holds numbers or booleans, and so cannot be {dtype}")
    fill = _fill_of_each(widths, view.fill.pop(name)) if name in view.fill else {}
    stack = Stack(widths, dtype, fill | {n: view.fill.pop(n) for n in members if n in view.fill})
    for member in stack.fill:  # so that the first null finds no fault
        stack.filler(member)
    return stack


def _width_of(name: str, column: ColumnType, is_made_dense: bool) -> int | None:
    is_number = column.dtype in NUMERIC or decimal_digits(column.dtype)
    if column.kind == "dense" and is_number and not (column.shape or is_made_dense):
        return None
    if column.kind == "vector" and column.width and (column.layout == "dense" or is_made_dense):
        return int(column.width)
    advice = f"; layouts={{{name!r}: 'dense'}} makes it dense" * (column.layout == "sparse")
    advice = advice or "; write it with the layout 'dense'" * (column.kind == "list")
    raise SchemaError(f"it takes numbers and dense vectors, but {name!r} is {column}{advice}")


def _exact_dtype(name: str, members: list[str], table: ColumnType) -> str:
    """The smallest type that holds every value of every member's type."""
    dtypes = {table.fields[member].dtype: member for member in reversed(members)}
    for target in sorted(NUMERIC, key=lambda dtype: (dtype in FLOATS, storage(dtype).itemsize)):
        if all(_holds(target, dtype) for dtype in dtypes):
            return target
    found = ", ".join(f"{dtype} as in {member!r}" for dtype, member in dtypes.items())
    raise SchemaError(
        f"no one type holds all its members exactly, which are {found}; choose one, as in "
        f"dtypes={{{name!r}: 'float32'}}"
    )


def _holds(target: str, source: str) -> bool:
    if source in (target, "bool") or source not in NUMERIC:
        return source in NUMERIC
    if source in FLOATS:
        return target in FLOATS and storage(target).itemsize > storage(source).itemsize
    if target in FLOATS:
        return np.iinfo(source).bits <= _EXACT_BITS[target]
    return bool(np.can_cast(source, target))


def _fill_of_each(widths: Mapping[str, int | None], value: Any) -> dict[str, Any]:
    """Deals a stack's fill out: one value to all members, or to each feature its own."""
    if not isinstance(value, list | tuple | np.ndarray) or getattr(value, "ndim", 1) == 0:
        return dict.fromkeys(widths, value)
    *starts, total = accumulate((width or 1 for width in widths.values()), initial=0)
    if len(value) != total:
        raise InvalidError(f"fill= must be one value or {total} of them, found {len(value)}")
    pairs = zip(widths.items(), starts, strict=True)
    return {name: value[at : at + width] if width else value[at] for (name, width), at in pairs}
