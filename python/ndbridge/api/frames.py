"""Between DataFrames and arrays in memory."""

from collections.abc import Iterable, Mapping
from typing import Any

from ..arrays.depth import check_nesting, within_depth
from ..arrays.options import Conversion, check_columns
from ..arrow.from_frames import to_table
from ..errors import UnsupportedError
from ..read.view import View
from ..spark import engines


def to_numpy(
    df: Any,
    *,
    dtypes: Mapping[str, Any] | None = None,
    layouts: Mapping[str, str] | None = None,
    shapes: Mapping[str, Any] | None = None,
    fill: Mapping[str, Any] | None = None,
    masked: Iterable[str] | None = None,
    engine: str = "auto",
) -> dict[str, Any]:
    """Collects a DataFrame as a dict of columns. The view options are those of `open`."""
    if not engines.is_dataframe(df):
        raise UnsupportedError(f"expected a Spark DataFrame, found {type(df).__name__}")
    view = View.parse(Conversion.parse(dtypes, layouts, shapes), fill, masked)
    asked = view.conversion
    check_columns(
        [*view.fill, *view.masked, *asked.dtypes, *asked.layouts, *asked.shapes], df.columns
    )
    # Executors convert, so that less travels; but a column's nulls must be filled first.
    early = asked.only(set(df.columns) - view.fill.keys())
    table, schema = engines.collect(df, early, engine)
    return View(asked.only(view.fill), view.fill, view.masked).show(table, schema)


def to_spark(spark: Any, columns: Mapping[str, Any], *, schema: Any = None) -> Any:
    """Makes a DataFrame. Matrices of floats, and sparse ones, become VectorUDT columns.

    `schema`, a StructType or a DDL string, gives other types, nullability and metadata.
    """
    with within_depth():
        check_nesting(table := to_table(columns))
    return engines.create(spark, table, schema)
