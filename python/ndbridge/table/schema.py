"""Column types as a manifest holds them."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from ..arrays.clocks import INSTANT, WALL
from ..arrays.dtypes import NUMERIC
from ..arrays.inference import check_same_columns, merge, with_layouts_of
from ..arrays.types import (
    UNKNOWN,
    ColumnType,
    Counts,
    DenseOf,
    ListOf,
    Logical,
    StructOf,
    TextOf,
    Unknown,
    VectorOf,
    nulls_within,
    only,
    with_fields,
)
from ..arrays.untyped_columns import with_adopted_fields
from ..errors import DamagedError, SchemaError
from ..format import documents
from ..format.documents import Json, count, get
from . import spark_fields
from .shards import Shard

_KEYS = set("name kind dtype shape width layout item fields rows nulls entries spark clock".split())  # noqa: SIM905
_LATE = "late"
_MERGE_ADVICE = 'correct their names, or give schema_mode="merge" if that is meant'


def to_json(column: ColumnType, with_spark: bool = True) -> Any:
    """Encodes a type for a manifest. One that is not known yet is `null`."""
    spec: Json = {"kind": column.kind, "rows": column.rows, "nulls": column.nulls}
    match column.logical:
        case Unknown():
            return None
        case VectorOf(dtype, width):
            spec |= {"dtype": dtype, "width": width, "layout": column.layout}
            spec["entries"] = column.entries
        case DenseOf(dtype, shape):
            spec |= {"dtype": dtype, "shape": list(shape)}
            spec |= {"clock": column.clock} if column.clock else {}
        case ListOf(item):
            spec["item"] = to_json(item, with_spark)
        case StructOf(fields):
            spec["fields"] = [{"name": n, **to_json(t, with_spark)} for n, t in fields.items()]
        case TextOf():
            pass
    if with_spark and column.spark is not None:
        spec["spark"] = column.spark
    return spec | dict(column.extras)


def from_json(spec: Json | None, depth: int = 1) -> ColumnType:
    if spec is None:
        return UNKNOWN
    documents.check_nesting(depth)
    logical: Logical
    layout, entries = "", 0
    match kind := get(spec, "kind", str):
        case "vector" if get(spec, "layout", str) in ("dense", "sparse"):
            logical = VectorOf(documents.dtype(spec, NUMERIC), documents.width(spec))
            layout, entries = spec["layout"], count(spec, "entries")
        case "dense":
            logical = DenseOf(documents.dtype(spec), documents.shape(spec))
        case "text" | "bytes":
            logical = TextOf(kind)
        case "list":
            logical = ListOf(from_json(get(spec, "item", dict), depth + 1))
        case "struct":
            fields = documents.named_fields(spec)
            logical = StructOf({name: from_json(f, depth + 1) for name, f in fields.items()})
        case _:
            raise DamagedError(f"the schema has an unknown kind or layout of column: {kind!r:.60}")
    counts = Counts(count(spec, "rows"), count(spec, "nulls"), entries)
    extras = {key: value for key, value in spec.items() if key not in _KEYS}
    clock = spec["clock"] if spec.get("clock") in (INSTANT, WALL) else ""
    column = ColumnType(logical, counts, layout, None, extras, clock)
    return spark_fields.with_field(column, spec["spark"]) if "spark" in spec else column


class Unified(NamedTuple):
    old: ColumnType
    new: ColumnType
    is_retyped: bool  # whether rows that are stored have changed their type


def unified(old: ColumnType, new: ColumnType) -> Unified:
    """Gives each column that has no value yet in one table the type that it has in the other."""
    second = with_adopted_fields(new, old)
    first = with_adopted_fields(old, second)
    return Unified(first, second, any(a.rows and a != b for a, b in ((old, first), (new, second))))


def aligned(old: ColumnType, added: ColumnType, merges: bool) -> Unified:
    """Unifies the two types. In a merge, each also gains the columns that only the other has.

    Otherwise `added` gains only the late ones, and any other difference is refused.
    """
    old, added, is_retyped = unified(old, added)
    if merges:
        _check_no_case_clash(old, added)
        old, added = with_all_columns(old, added), with_all_columns(added, old)
    elif old and added and old.fields.keys() != added.fields.keys():
        added = with_all_columns(added, only(old, late_columns(old)))
        check_same_columns(old.fields, added.fields, _MERGE_ADVICE)
    return Unified(old, added, is_retyped)


def late_columns(table: ColumnType) -> list[str]:
    """The columns that an update added, which new rows may therefore lack."""
    return [name for name, column in table.fields.items() if column.extras.get(_LATE) is True]


def _check_no_case_clash(old: ColumnType, added: ColumnType) -> None:
    """Refuses a new column named like an old one but for case, as Spark would confuse them."""
    folded = {name.casefold(): name for name in old.fields}
    for name in added.fields.keys() - old.fields.keys():
        if name.casefold() in folded:
            raise SchemaError(
                f"the new column {name!r} differs from {folded[name.casefold()]!r} only in case; "
                "rename it"
            )


def settled(found: ColumnType, layouts: Mapping[str, str], old: ColumnType = UNKNOWN) -> ColumnType:
    """Gives each vector its width, and the layout that was asked for or that it had in `old`."""
    fields = {}
    for name, column in found.fields.items():
        column = spark_fields.with_declared_width(column)
        column = with_layouts_of(column, old.fields.get(name, UNKNOWN))
        chosen = column.kind == "vector" and layouts.get(name) in ("dense", "sparse")
        fields[name] = replace(column, layout=layouts[name]) if chosen else column
    return with_fields(found, fields)


def with_all_columns(table: ColumnType, other: ColumnType) -> ColumnType:
    """Adds the columns that only `other` has, as null in every row."""
    more = {n: _all_null(c, table.rows) for n, c in other.fields.items() if n not in table.fields}
    return with_fields(table, {**table.fields, **more}) if table and more else table


def _all_null(column: ColumnType, rows: int) -> ColumnType:
    return replace(_without_nulls(column), counts=Counts(rows, rows))


def _without_nulls(column: ColumnType) -> ColumnType:
    if column.item:
        column = replace(column, logical=ListOf(_without_nulls(column.item)))
    elif column.fields:
        column = with_fields(column, {n: _without_nulls(c) for n, c in column.fields.items()})
    return replace(column, counts=replace(column.counts, nulls=0))


def with_nulls_of(column: ColumnType, found: ColumnType | None) -> ColumnType:
    """Gives the column the null count of `found`, the type that its rows were seen to have."""
    if found is None or not nulls_within(found):
        return _without_nulls(column)
    return replace(column, counts=replace(column.counts, nulls=found.nulls))


def null_counts(table: ColumnType) -> dict[str, list[int]]:
    """For each column that has any: its null rows, and the nulls that lie deeper in it."""
    pairs = {n: [c.nulls, nulls_within(c) - c.nulls] for n, c in table.fields.items()}
    return {name: pair for name, pair in pairs.items() if any(pair)}


def recounted(table: ColumnType, shards: Sequence[Shard]) -> ColumnType:
    """The schema of only these shards of a partitioned dataset."""
    nulls = {name: [0, 0] for name in table.fields}
    names = list(nulls)
    for shard in shards:
        for name in names[count(shard.entry, "columns") :]:  # added since
            nulls[name][0] += shard.rows
        for name, pair in get(shard.entry, "nulls", dict).items():
            if (
                name not in nulls
                or not isinstance(pair, list)
                or list(map(type, pair)) != [int, int]
            ):
                raise DamagedError(f"the nulls of {shard.path} do not fit the schema")
            nulls[name] = [nulls[name][0] + pair[0], nulls[name][1] + pair[1]]
    columns = {}
    for name, column in table.fields.items():
        column = column if nulls[name][1] else _without_nulls(column)
        columns[name] = replace(column, counts=replace(column.counts, nulls=nulls[name][0]))
    return with_rows(with_fields(table, columns), sum(shard.rows for shard in shards))


def widened(
    table: ColumnType, given: ColumnType, renewed: Collection[str]
) -> tuple[ColumnType, bool]:
    """Adds an update's columns as nulls, and says if one is retyped. Raises if they do not fit.

    No old value stays in the `renewed` columns, so their labels may change.
    """
    old, new, is_retyped = aligned(table, given, merges=True)
    merge(old, new)
    fields = spark_fields.of(given)
    old = spark_fields.appended(old, {n: f for n, f in fields.items() if n not in renewed})
    old = spark_fields.appended(old, {n: fields[n] for n in renewed}, rows_stay=False)
    added = (name for name in given.fields if name not in table.fields)
    late = {name: replace(old.fields[name], extras={_LATE: True}) for name in added}
    return with_fields(old, {**old.fields, **late}), is_retyped


def exchanged(table: ColumnType, gone: ColumnType, come: ColumnType) -> ColumnType:
    """Counts some values out of the table, and others into it."""
    fields = dict(table.fields)
    for name, column in fields.items():
        if (less := gone.fields.get(name)) or gone.rows > come.rows:
            less = less or _all_null(column, gone.rows)  # a column that came after they were read
            column = _subtract_nulls(column, less)
            counts = column.rows - less.rows, column.nulls, max(column.entries - less.entries, 0)
            column = replace(column, counts=Counts(*counts))
        fields[name] = merge(column, come.fields.get(name, UNKNOWN), keep_layout=True)
    return replace(with_fields(table, fields), counts=Counts(table.rows - gone.rows + come.rows))


def _subtract_nulls(column: ColumnType, less: ColumnType) -> ColumnType:
    """Subtracts the null counts of `less`. Row counts stay, so that no field seems valueless."""
    if column.item and less.item:
        column = replace(column, logical=ListOf(_subtract_nulls(column.item, less.item)))
    elif column.fields and column.fields.keys() == less.fields.keys():
        fields = {name: _subtract_nulls(c, less.fields[name]) for name, c in column.fields.items()}
        column = with_fields(column, fields)
    return replace(column, counts=replace(column.counts, nulls=max(column.nulls - less.nulls, 0)))


def with_rows(table: ColumnType, rows: int, never_null: Collection[str] = ()) -> ColumnType:
    """Scales the type to some of its rows. Entries keep their share; nulls become upper bounds."""
    columns = {}
    for name, column in table.fields.items():
        nulls = 0 if name in never_null else min(column.nulls, rows)
        entries = column.entries * rows // max(column.rows, 1)
        columns[name] = replace(column, counts=Counts(rows, nulls, entries))
    return replace(with_fields(table, columns), counts=Counts(rows))
