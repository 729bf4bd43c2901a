"""Inputs from half-imported libraries, from Hugging Face, and beyond the limits."""

import sys
from functools import reduce
from types import ModuleType

import numpy as np
import pyarrow as pa
import pytest

import ndbridge as nb
from ndbridge import rasa
from ndbridge.serializers import deserialize, serialize
from support.converted import converted


def test_a_library_that_another_thread_is_importing(tmp_path, monkeypatch):
    columns = {"n": pa.array([1, None]), "note": ["a", None], "x": np.eye(2)}
    for name in ("scipy.sparse", "pandas", "pandas.api.extensions", "polars"):
        monkeypatch.setitem(sys.modules, name, ModuleType(name))
    assert len(nb.write(columns, tmp_path)) == 2
    assert nb.loads(nb.dumps([np.eye(2), "a"]))[1] == "a"


class Streamed:
    """The part of Hugging Face's `IterableDataset` that is used."""

    def __init__(self, table, kind=None):
        self.table, self.kind = table, kind

    def __iter__(self):
        return iter(self.table.to_pylist())

    def with_format(self, kind, columns=None):
        return type(self)(self.table.select(columns or self.table.column_names), kind)

    def iter(self, batch_size):
        assert self.kind == "arrow"
        return (self.table[row : row + 1] for row in range(len(self.table)))


class Chosen(Streamed):
    format = {"type": "torch", "columns": ["ids"], "output_all_columns": False}  # noqa: RUF012


def test_a_hugging_face_dataset_keeps_its_rows(tmp_path):
    rows = {"ids": [[1, 2], [3, 4, 5]], "mask": [[1, 1], [1, 1, 0]]}
    table = pa.table(rows | {"__index_level_0__": [4, 2]})
    assert converted(nb.write(Streamed(table), tmp_path / "a").path) == rows
    assert converted(nb.write(Chosen(table), tmp_path / "b").path) == {"ids": rows["ids"]}
    with pytest.raises(nb.Error, match="no rows"):
        nb.dumps(Streamed(table[:0]))


@pytest.mark.parametrize("depth", [150, 400, 5000])
@pytest.mark.parametrize("wrap", [lambda inner: [inner], lambda inner: {"a": inner}])
def test_data_that_is_nested_too_deep(tmp_path, depth, wrap):
    deep = reduce(lambda inner, _: wrap(inner), range(depth), [1])
    calls = [
        lambda: nb.dumps(deep),
        lambda: nb.save(tmp_path / "f", {"x": np.array([None, {"a": deep}])}),
        lambda: nb.dumps(nb.Masked(deep, [True])),
        lambda: nb.write({"x": deep}, tmp_path / "d"),
        lambda: nb.write([{"x": deep}], tmp_path / "d"),
        lambda: nb.to_spark(None, {"x": deep}),
        lambda: serialize(deep, "application/x-ndbridge"),
    ]
    if depth == 5000:
        calls += [lambda: nb.compare(deep, deep), lambda: serialize(deep, "application/json")]
    for call in calls:
        with pytest.raises(nb.Error, match="100 levels"):
            call()
    with pytest.raises(nb.Error, match=r"100 levels|one number of dimensions"):
        rasa.save({"a": {"b": [deep]}}, tmp_path / "data", tmp_path / "metadata")
    with pytest.raises(nb.Error, match="element type"):
        nb.write({"x": [1]}, tmp_path / "d", dtypes={"x": deep})


def test_json_and_arrow_that_are_nested_too_deep():
    for content_type in ("application/json", "application/jsonlines"):
        with pytest.raises(nb.Error, match="100 levels"):
            deserialize("[" * 200_000 + "]" * 200_000, content_type)
    kind = reduce(lambda inner, _: pa.list_(inner), range(500), pa.int8())
    with pytest.raises(nb.Error, match="100 levels"):
        nb.dumps(pa.nulls(0, kind))


@pytest.mark.parametrize("dtype", ["decimal(39,0)", "decimal(5,6)", "decimal(5,-1)", "(,", "i4,("])
def test_a_type_that_does_not_exist(tmp_path, dtype):
    with pytest.raises(nb.Error, match="38 digits"):
        nb.write({"x": [1]}, tmp_path, dtypes={"x": dtype})
    with pytest.raises(nb.Error, match="38 digits"):
        deserialize("1", "text/csv", dtype=dtype)
