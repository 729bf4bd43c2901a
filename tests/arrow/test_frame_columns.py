"""Columns of Arrow and pandas keep their values and types beside a null."""

import datetime as dt
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import ndbridge as nb
from support.columns import ARROW_COLUMNS, BIG, stored

pytestmark = pytest.mark.libraries


@pytest.mark.parametrize("name", ARROW_COLUMNS)
@pytest.mark.parametrize(
    "wrap",
    [
        lambda array: array,
        lambda array: pa.concat_arrays([array, array])[len(array) :],
        lambda array: pa.chunked_array([array[:1], array[:0], array[1:]]),
        lambda array: pd.Series(pd.arrays.ArrowExtensionArray(array)),
    ],
    ids=["array", "slice", "chunks", "pandas"],
)
def test_arrow(tmp_path, name, wrap):
    array, *expected = ARROW_COLUMNS[name]
    assert stored(tmp_path, wrap(array)) == tuple(expected)


@pytest.mark.parametrize(
    ("column", "kind", "rows"),
    [
        (pa.chunked_array([], pa.int8()), "int8", []),
        (pa.nulls(2), "float64", [None, None]),
        (pa.array([0, None], pa.date64()), "datetime64[ms]", [np.datetime64(0, "ms"), None]),
        (pa.array([Decimal(1), None], pa.decimal256(50, 1)), "decimal(38,1)", [1, None]),
        (pa.DictionaryArray.from_arrays([1, 0], pa.array([BIG, None])), "int64", [None, BIG]),
        (pd.array([BIG, None], "Int64"), "int64", [BIG, None]),
        (pd.Index(pd.array([BIG, None], "Int64")), "int64", [BIG, None]),
        (pd.Series([True, None], dtype="boolean"), "bool", [True, None]),
        (pd.Series([BIG, pd.NA], dtype=object), "int64", [BIG, None]),
        (pd.Series(["a", None]), "text", ["a", None]),
        (pd.Series(["a", np.nan], dtype=object), "text", ["a", None]),
        (pd.Series([dt.date(1970, 1, 2), pd.NaT]), "datetime64[D]", [np.datetime64(1, "D"), None]),
        (pd.Series([None], dtype="string"), "text", [None]),
        (pd.Categorical.from_codes([0, -1], [BIG]), "int64", [BIG, None]),
        (pd.Series(pd.Categorical.from_codes([-1], ["a"])), "text", [None]),
        (
            pd.arrays.FloatingArray(np.array([np.nan, 0]), np.array([False, True])),
            "float64",
            ["nan", None],
        ),
        (
            pd.Series(np.array([1, "NaT"], "M8[ns]")).dt.tz_localize(
                dt.timezone(dt.timedelta(hours=-1))
            ),
            "datetime64[ns]",
            [np.datetime64(3600 * 10**9 + 1, "ns"), None],
        ),
    ],
)
def test_other_columns(tmp_path, column, kind, rows):
    assert stored(tmp_path, column) == (kind, rows)


def test_a_table_in_place_of_a_column_is_one_array_only_if_that_is_exact(tmp_path):
    assert stored(tmp_path, pa.table({"a": [1], "b": [0.5]})) == ("dense float64[2]", [[1, 0.5]])
    with pytest.raises(nb.Error, match="nulls"):
        stored(tmp_path / "b", pa.table({"a": [BIG, None]}))
    with pytest.raises(nb.Error, match="rounded"):
        stored(tmp_path / "c", pa.table({"a": [BIG], "b": [0.5]}))
