"""Datasets that each engine of a released version wrote."""

import shutil

import pytest

import ndbridge as nb
from support.frames import assert_same, every_type
from support.sides import ROOT


@pytest.mark.parametrize("author", ["jvm", "arrow"])
def test_they_come_back_and_take_an_append(spark, engine, author, tmp_path):
    df = every_type(spark)
    copy = shutil.copytree(ROOT / "tests" / "frozen" / "v1-spark" / author, tmp_path / "copy")
    ds = nb.write(df, copy, mode="append", engine=engine)
    assert (ds.schema["id"].dtype, ds.schema["features"].dtype) == ("int8", "float64")
    assert_same(ds.to_spark(spark, engine=engine), df.union(df))
