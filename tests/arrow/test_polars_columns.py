"""Columns of polars keep their values and types beside a null."""

import numpy as np
import pyarrow as pa
import pytest

import ndbridge as nb
from support.columns import ARROW_COLUMNS, BIG, stored

pl = pytest.importorskip("polars", reason="the oldest stack has none")
pytestmark = pytest.mark.libraries


@pytest.mark.parametrize("name", [name for name in ARROW_COLUMNS if name != "map"])
def test_series(tmp_path, name):
    array, *expected = ARROW_COLUMNS[name]
    assert stored(tmp_path, pl.Series(array)) == tuple(expected)


def test_arrays_are_dense(tmp_path):
    column = pl.Series([[BIG, 1], None], dtype=pl.Array(pl.Int64, 2))
    assert stored(tmp_path, column) == ("dense int64[2]", [[BIG, 1], None])


def test_views_of_strings(tmp_path):
    array = pl.Series(["a", None]).to_arrow(compat_level=pl.CompatLevel.newest())
    assert stored(tmp_path, array) == ("text", ["a", None])


def test_a_frame_is_written_saved_and_compared_as_its_columns(tmp_path):
    columns = {"n": [BIG, None], "kind": ["a", "b"], "x": np.eye(2)}
    frame = pl.DataFrame(columns, schema_overrides={"kind": pl.Categorical})
    ds = nb.write(frame, tmp_path)
    assert str(ds.schema) == "{'n': int64, 'kind': text, 'x': dense float64[2]}"
    for found in (ds, frame, nb.loads(nb.dumps(frame))):
        assert nb.compare(found, columns)


def test_views_of_strings_at_any_depth(tmp_path):
    columns = {"point": [{"name": "a"}, None], "words": [None, ["b", None]], "kind": ["c", None]}
    frame = pl.DataFrame(columns, schema_overrides={"kind": pl.Categorical})
    nb.write(pa.RecordBatchReader.from_stream(frame), tmp_path)
    assert nb.open(tmp_path).to_arrow().to_pydict() == columns


def test_a_type_that_arrow_lacks_is_refused():
    with pytest.raises(nb.Error, match="Int128 cannot be stored"):
        nb.dumps(pl.DataFrame({"n": [1, None]}, {"n": pl.Int128}))


@pytest.mark.parametrize(("zone", "clock"), [(None, "wall"), ("Asia/Tokyo", "instant")])
def test_times_tell_their_kind(tmp_path, zone, clock):
    frame = pl.DataFrame({"at": pl.Series([0], dtype=pl.Datetime("us", zone))})
    assert nb.write(frame, tmp_path).schema["at"].clock == clock
