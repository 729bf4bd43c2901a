"""What pandas and its like leave in Arrow and Parquet, and their missing and far times."""

import datetime
import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import ndbridge as nb
from ndbridge.serializers import serialize
from support.converted import converted, listed

INDEX = "__index_level_0__"
COLUMNS = {"label": [1.0, 0.0, 1.0], "x": [0.5, 0.6, 0.8]}
FILTERED = pd.DataFrame(COLUMNS, [0, 1, 3])


def add(frame, kind, path, **options):
    if kind == "parquet":
        frame.to_parquet(file := path.with_suffix(".parquet"))
        return nb.convert(file, path, **options)
    table = pa.Table.from_pandas(frame)
    data = {"pandas": frame, "table": table, "reader": table.to_reader(), "list": [table]}
    nb.write(data[kind], path, **options)


@pytest.mark.parametrize("kind", ["parquet", "pandas", "table", "reader", "list"])
def test_an_unnamed_index_is_a_column_only_if_asked_for_and_stops_no_append(tmp_path, kind):
    add(FILTERED, kind, plain := tmp_path / "plain")
    assert converted(plain) == COLUMNS
    add(FILTERED.set_index(["x", FILTERED.index], drop=False), kind, plain, mode="append")
    add(FILTERED.rename_axis("user"), kind, plain, mode="append")
    add(FILTERED.assign(**{INDEX: 1}).reset_index(drop=True), kind, plain, mode="append")
    assert converted(plain) == {name: values * 4 for name, values in COLUMNS.items()}
    add(FILTERED, kind, tmp_path / "asked", dtypes={INDEX: "int8"})
    assert converted(tmp_path / "asked")[INDEX] == [0, 1, 3]

    nb.write(COLUMNS | {INDEX: [7, 8, 9]}, old := tmp_path / "old")
    for frame in (FILTERED, pd.DataFrame(COLUMNS), pd.DataFrame(COLUMNS, list("abc"))):
        add(frame, kind, old, mode="append")
    nb.write(COLUMNS, old, mode="append")
    counted = [None] * 3 if kind == "reader" else [0, 1, 2]  # a stream does not tell its length
    assert converted(old)[INDEX] == [7, 8, 9, 0, 1, 3, *counted, *[None] * 6]


def test_an_unnamed_index_is_no_feature(tmp_path):
    (folder := tmp_path / "parts").mkdir()
    indexes = [range(3), [0, 1, 3], list("abc"), pd.Index([5, 1, 2], name="__null_dask_index__")]
    for number, index in enumerate(indexes):
        pd.DataFrame(COLUMNS, index).to_parquet(folder / f"part.{number}.parquet")
    assert converted(folder) == {name: values * 4 for name, values in COLUMNS.items()}
    assert converted(folder / "part.1.parquet", columns=[INDEX]) == {INDEX: [0, 1, 3]}
    assert listed(nb.loads(nb.dumps(pa.table(FILTERED)))) == COLUMNS
    nb.write(COLUMNS | {INDEX: [7, 8, 9]}, tmp_path / "old")
    for columns, line in ((None, "1:0.8"), (["label", "x", INDEX], "1:0.8 2:9.0")):
        nb.convert(tmp_path / "old", tmp_path / "f.libsvm", columns=columns, mode="overwrite")
        assert (tmp_path / "f.libsvm").read_text().splitlines()[2].partition(" ")[2] == line


MONTHS = pa.array(pd.period_range("2026-01", periods=2, freq="M").array)
UNREGISTERED = {"ARROW:extension:name": "shop.cents", "ARROW:extension:metadata": ""}


@pytest.mark.parametrize("field", [("x", MONTHS.type), ("x", pa.int64(), True, UNREGISTERED)])
@pytest.mark.parametrize(
    "nest",
    [
        lambda field: field,
        lambda field: pa.field("x", pa.list_(field)),
        lambda field: pa.field("x", pa.large_list(pa.struct([field]))),
        lambda field: pa.field("x", pa.map_(pa.string(), field)),
    ],
)
def test_an_extension_type_is_not_read_as_bare_numbers(tmp_path, field, nest):
    schema = pa.schema([nest(pa.field(*field)), ("n", pa.int8())])
    pq.ParquetWriter(file := tmp_path / "x.parquet", schema).close()
    refused = r"column 'x'.*extension type (pandas.period|shop.cents)"
    with pytest.raises(nb.Error, match=refused):
        converted(file)
    with pytest.raises(nb.Error, match=refused):
        nb.write(pa.RecordBatchReader.from_batches(schema, []), tmp_path / "d")
    assert converted(file, columns=["n"]) == {"n": []}


def test_extension_types_by_other_ways(tmp_path):
    for column in (MONTHS, pa.DictionaryArray.from_arrays([0], MONTHS), pa.chunked_array([MONTHS])):
        with pytest.raises(nb.Error, match="to_timestamp"):
            nb.dumps({"x": column})
    described = {"columns": [{"field_name": "x", "numpy_type": "period[M]"}], "index_columns": []}
    with pytest.raises(nb.Error, match="period"):
        nb.dumps(pa.table({"x": [672]}, metadata={"pandas": json.dumps(described)}))
    text = pa.schema([pa.field("x", pa.string(), metadata=UNREGISTERED)])
    assert listed(nb.loads(nb.dumps(pa.table({"x": ["a"]}, text)))) == {"x": ["a"]}
    if hasattr(pa, "bool8"):
        flags = pa.ExtensionArray.from_storage(pa.bool8(), pa.array([2, 0], pa.int8()))
        assert nb.compare(nb.loads(nb.dumps(flags)), np.array([True, False]))


def test_a_missing_time_is_null_wherever_there_are_nulls(tmp_path):
    times = np.array(["2026-03-01T10:00", "NaT"], "M8[us]")
    at = times[0].item()
    columns = {
        "at": times,
        "day": times.astype("M8[D]"),
        "pair": np.stack([times, times]),
        "list": nb.Ragged([0, 0, 2], times),
        "struct": {"at": times},
        "masked": nb.Masked(times, [False, True]),
    }
    expected = {
        "at": [at, None],
        "day": [at.date(), None],
        "pair": [[at, None]] * 2,
        "list": [[], [at, None]],
        "struct": [{"at": at}, {"at": None}],
        "masked": [None, None],
    }
    ds = nb.write(columns, tmp_path / "d")
    nb.convert(ds.path, file := tmp_path / "f.parquet")
    assert ds.to_arrow().to_pydict() == expected
    without_zones = ds.to_arrow().schema.set(2, pa.field("pair", pa.list_(pa.timestamp("us"))))
    assert pq.read_table(file).cast(without_zones).to_pydict() == expected
    assert nb.compare(ds, file)
    assert nb.compare(ds.to_arrow(), columns)
    assert not nb.compare(times, nb.Masked(times, [False, True]))
    flat = {"n": np.arange(2), "at": times}
    assert serialize(flat, "text/csv").splitlines()[1] == b"1,NaT"
    for missing in (times, pd.Series(times), [at, pd.NaT], list(times)):
        assert json.loads(serialize(missing, "application/json"))[1] is None
    assert listed(nb.loads(nb.dumps({"x": np.array([at, pd.NaT], object)}))) == {"x": [at, None]}


def test_old_timestamps_keep_far_years_and_nanoseconds(tmp_path):
    def stored(**columns):
        file = tmp_path / "f.parquet"
        pq.write_table(pa.table(columns), file, use_deprecated_int96_timestamps=True)
        return file

    far = [datetime.datetime(9999, 12, 31), datetime.datetime(1, 1, 1)]
    assert converted(stored(at=far, all=[far, []])) == {"at": far, "all": [far, []]}
    fine = pa.array([[1, None], [2001]], pa.list_(pa.timestamp("ns")))
    assert nb.compare(stored(fine=fine), {"fine": fine})
    with pytest.raises(nb.Error, match="no one type holds them"):
        converted(stored(at=far, fine=fine))
    assert converted(stored(at=far, fine=fine), columns=["at"]) == {"at": far}
