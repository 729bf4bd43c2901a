"""Whole frames of pandas and Arrow are written, saved and compared as their columns."""

import itertools

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyspark.ml.linalg import Vectors
from pyspark.sql import Row

import ndbridge as nb
from support.columns import BIG
from support.converted import converted, listed

pytestmark = pytest.mark.libraries

COLUMNS = {"n": [BIG, None, 3], "kind": ["a", None, "a"], "note": [None] * 3}


class Stream:
    """As the tables of any other library."""

    def __arrow_c_stream__(self, requested_schema=None):
        return arrow().__arrow_c_stream__(requested_schema)


def arrow():
    table = pa.table(COLUMNS | {"kind": pa.array(COLUMNS["kind"]).dictionary_encode()})
    return pa.concat_tables([table[:1], table[1:]])


FRAMES = {
    "pandas": lambda: pd.DataFrame(
        COLUMNS | {"n": pd.array(COLUMNS["n"], "Int64"), "kind": pd.Categorical(COLUMNS["kind"])}
    ),
    "table": arrow,
    "batch": lambda: arrow().combine_chunks().to_batches()[0],
    "reader": lambda: arrow().to_reader(),
} | ({"stream": Stream} if hasattr(pa.RecordBatchReader, "from_stream") else {})


@pytest.mark.parametrize("make", FRAMES.values(), ids=FRAMES)
def test_every_kind_of_frame(tmp_path, make):
    nb.write(make(), tmp_path)
    assert nb.compare(make(), tmp_path)
    assert listed(nb.loads(nb.dumps(make()))) == COLUMNS
    assert listed(nb.loads(nb.dumps({"train": make()}))) == {"train": COLUMNS}
    nb.write([make(), make()], tmp_path, mode="append")
    assert converted(tmp_path) == {name: values * 3 for name, values in COLUMNS.items()}


def test_an_empty_stream_has_its_columns_and_a_name_must_be_unique(tmp_path):
    nothing = pa.RecordBatchReader.from_batches(pa.schema({"n": pa.int8()}), [])
    assert str(nb.write(nothing, tmp_path).schema) == "{'n': int8}"
    for frame in (pa.table([[1], [2]], ["n", "n"]), pd.DataFrame([[1, 2]], columns=["n", "n"])):
        with pytest.raises(nb.Error, match="used twice"):
            nb.dumps(frame)


def test_a_named_index_is_a_column_unless_it_is_appended_to_a_dataset_with_none(tmp_path):
    frame = pd.DataFrame({"x": [0.5, 1.5]}, pd.RangeIndex(70, 72, name="user"))
    frame.to_parquet(file := tmp_path / "x.parquet")
    expected = {"user": [70, 71], "x": [0.5, 1.5]}
    assert listed(nb.write(frame, tmp_path / "a")[:]) == converted(file) == expected
    assert listed(nb.loads(nb.dumps(frame))) == expected
    assert nb.write(frame, tmp_path / "a", mode="append")["user"].tolist() == [70, 71] * 2
    assert nb.write(frame.reset_index(drop=True), tmp_path / "b").columns == ["x"]
    nb.write(frame, tmp_path / "b", mode="append")
    nb.convert(file, tmp_path / "b", mode="append")
    assert converted(tmp_path / "b") == {"x": [0.5, 1.5] * 3}


def test_each_part_of_a_folder_gives_its_own_index(tmp_path):
    for part, index in enumerate(
        [pd.RangeIndex(70, 72), pd.Index([9, 3]), pd.RangeIndex(8, 0, -4)]
    ):
        frame = pd.DataFrame({"x": [0.5, 1.5]}, index.rename("user"))
        frame.to_parquet(tmp_path / f"part.{part}.parquet")
    assert converted(tmp_path)["user"] == [70, 71, 9, 3, 8, 4]
    assert list(converted(tmp_path, columns=["x"])) == ["x"]


def test_an_index_of_several_levels_or_with_a_column_s_name():
    frame = pd.DataFrame({"a": [1], "b": ["x"], "c": [2.5]})
    twice = frame.set_index("b", drop=False)
    for indexed in (frame.set_index(["a", "b"]), twice, twice.astype({"b": "category"})):
        assert nb.compare(indexed, frame)
    with pytest.raises(nb.Error, match="both the index and a column"):
        nb.dumps(frame.rename_axis("a"))


def test_the_objects_that_to_pandas_gives(tmp_path):
    sparse, dense = Vectors.sparse(3, [1, 2], [2.0, 0.0]), Vectors.dense(4, -0.0, 6)
    columns = {"mixed": [sparse, None, dense], "sparse": [sparse] * 3, "dense": [dense] * 3}
    frame = pd.DataFrame(columns | {"point": pd.Series([Row(x=1, y="a")] * 3)})
    ds = nb.write(frame, tmp_path)
    assert (ds["sparse"].nnz, str(ds.schema["dense"])) == (6, "dense float64[3]")
    found = converted(tmp_path, layouts={"mixed": "dense"})
    assert found["mixed"] == [[0, 2, 0], None, [4, 0, 6]]
    assert found["point"] == {"x": [1] * 3, "y": ["a"] * 3}
    with pytest.raises(nb.Error, match="widths 3 and 1"):
        nb.dumps(pd.DataFrame({"v": [sparse, Vectors.dense([1])]}))


@pytest.mark.parametrize("axes", list(itertools.permutations(range(3))))
def test_a_tensor_has_the_axes_that_its_permutation_gives(tmp_path, axes):
    stored = np.arange(48.0).reshape(2, 2, 3, 4)
    kind = pa.fixed_shape_tensor(pa.float64(), [2, 3, 4], permutation=list(axes))
    rows = pa.array([*stored.reshape(2, -1).tolist(), None], kind.storage_type)
    table = pa.table({"x": pa.ExtensionArray.from_storage(kind, rows)})
    expected = [row.transpose(axes).tolist() for row in stored]
    assert listed(nb.loads(nb.dumps(table))) == {"x": [*expected, None]}
    pq.write_table(table[:2], tmp_path / "x.parquet")
    assert converted(tmp_path / "x.parquet") == {"x": expected}
