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
    """Collects a Spark DataFrame on the driver, as a dict of columns.

    Args:
        df: The DataFrame.
        dtypes: As for `write`.
        layouts: As for `write`.
        shapes: As for `write`.
        fill: As for `open`.
        masked: As for `open`.
        engine: As for `write`. The jvm engine needs a local master here.

    Raises:
        SchemaError: An option names a column that is not there.
        Error: A column has a type that cannot be exported, or nulls that no option covers.

    Example:
        ```python
        features = nb.to_numpy(df, dtypes={"features": "float32"})["features"]
        ```
    """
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
    """Makes a Spark DataFrame of arrays. Matrices of floats, and sparse ones, become vectors.

    Args:
        spark: The session.
        columns: A dict of equally long columns.
        schema: A `StructType` or a DDL string, which gives other types, nullability and metadata.

    Raises:
        Error: A value does not fit its type in Spark, or the columns are not equally long.

    Example:
        ```python
        frame = nb.to_spark(spark, {"features": np.eye(3), "label": [0, 1, 0]})
        ```
    """
    with within_depth():
        check_nesting(table := to_table(columns))
    return engines.create(spark, table, schema)
