"""Subsets go back to Spark, and feature names come from it."""

import numpy as np
import pytest
from pyspark.ml.feature import StringIndexer, VectorAssembler
from pyspark.ml.linalg import Vectors

import ndbridge as nb
from support import frames


def test_a_subset_keeps_its_schema_order_and_row_numbers(spark, tmp_path, engine):
    df = frames.every_type(spark)
    ds, rows = nb.write(df, tmp_path, shard_bytes=1), df.collect()
    for subset, kept in [
        (ds.filter([("id", "in", [1, 2, 5])]), [1, 2, 5]),
        (nb.concat([ds.subset([4, 1, 4]), ds.subset([0])]), [4, 1, 4, 0]),
        (ds.subset([]), []),
    ]:
        back = subset.to_spark(spark, engine=engine, source_rows="#")
        assert back.schema.jsonValue()["fields"][:-1] == df.schema.jsonValue()["fields"]
        assert frames.exact(back.collect()) == frames.exact([(*rows[row], row) for row in kept])


def test_row_numbers_count_through_several_datasets(spark, tmp_path, engine):
    a, b = (nb.write({"n": np.arange(30) + n}, tmp_path / str(n), shard_bytes=99) for n in (0, 50))
    ds = nb.concat([a.split([0.5, 0.5])[1], b])
    batch = next(iter(ds.batches(60, seed=1, row_numbers="row")))
    back = ds.to_spark(spark, engine=engine, row_numbers="row").collect()
    assert {r.row: r.n for r in back} == dict(zip(batch["row"], batch["n"], strict=True))
    with pytest.raises(nb.Error, match="new column"):
        ds.to_spark(spark, engine=engine, row_numbers="n")
    with pytest.raises(nb.Error, match="source_rows="):
        a.subset([1]).to_spark(spark, engine=engine, row_numbers="row")


def test_numbers_that_may_have_moved_need_a_version(spark, tmp_path):
    nb.write({"n": [5, 6, 7]}, tmp_path)
    trained = nb.delete(tmp_path, filters=[("n", "=", 5)])
    next(iter(trained.subset([1]).batches(9, source_rows="row")))
    nb.register(spark)
    reader = spark.read.format("ndbridge").option("row_numbers", "row")
    with pytest.raises(nb.Error, match="version=2"):
        nb.open(tmp_path).to_spark(spark, source_rows="row")
    with pytest.raises(Exception, match="version"):
        reader.load(str(tmp_path)).collect()
    found = [
        ds.to_spark(spark, source_rows="row") for ds in (trained, nb.open(tmp_path, version=2))
    ]
    for frame in (*found, reader.option("version", 2).load(str(tmp_path))):
        assert frame.collect() == [(6, 0), (7, 1)]


def test_spark_sees_the_view(spark, tmp_path, engine):
    columns = {"clicked": [1, None], "age": [None, 3], "ids": [[1, None], None], "x": [0.1, 0.2]}
    nb.write(columns | {"word": [None, "b"], "gap": [None, 1], "v": np.eye(2)}, tmp_path)
    fill = {"clicked": 0, "age": 35.5, "ids": 7, "word": "?", "gap": 0}
    view = {"dtypes": {"age": "float32", "x": "float32"}, "layouts": {"v": "sparse"}}
    frame = nb.open(tmp_path, fill=fill, masked=["gap"], **view).to_spark(spark, engine=engine)
    one, two = (float(np.float32(x)) for x in columns["x"])
    assert frame.collect() == [
        (1, 35.5, [1, 7], one, "?", None, Vectors.sparse(2, {0: 1})),
        (0, 3.0, [], two, "b", 1, Vectors.sparse(2, {1: 1})),
    ]
    assert frame.filter("clicked = 0").count() == 1
    with pytest.raises(nb.Error, match="lose"):
        nb.write(frame, tmp_path, mode="overwrite", engine=engine)


def test_feature_names(spark, scala, tmp_path):
    df = spark.createDataFrame([(1.0, 2), (3.0, 4)], ["age", "visits"])
    assembler = VectorAssembler(inputCols=["visits", "age"], outputCol="features")
    ds = nb.write(assembler.transform(df), tmp_path / "all")
    copy = nb.write(ds.subset([1]), tmp_path / "copy")
    assert ds.feature_names("features") == copy.feature_names("features") == ["visits", "age"]
    assert scala.ask("feature_names", copy.path, column="features") == ["visits", "age"]
    assert ds.feature_names("age") == []


def test_a_copy_on_the_jvm_keeps_feature_names_and_labels(spark, scala, tmp_path, engine):
    df = spark.createDataFrame([(1.0, "b"), (3.0, "a"), (5.0, "b")], ["age", "kind"])
    df = StringIndexer(inputCol="kind", outputCol="label").fit(df).transform(df)
    df = VectorAssembler(inputCols=["age"], outputCol="features").transform(df)
    nb.write(df.select("features", "label"), source := tmp_path / "source")
    scala.ask("copy", source, to=str(tmp_path / "slices"), step=2)
    view = {"dtypes": {"features": "float32", "label": "int64"}}
    scala.ask("copy whole", source, to=str(tmp_path / "cast"), view=view)
    for name, floats, label in [("slices", "float64", "float64"), ("cast", "float32", "int64")]:
        assert scala.ask("schema", tmp_path / name) == {
            "features": ["vector", floats, [1], False, ["age"], []],
            "label": ["dense", label, [], False, [], ["b", "a"]],
        }
        back = nb.open(tmp_path / name).to_spark(spark, engine=engine)
        assert back.collect() == df.select("features", "label").collect()
        assert all(field.metadata == df.schema[field.name].metadata for field in back.schema)


def test_a_column_that_the_jvm_converts_does_not_keep_its_spark_type(spark, scala, tmp_path):
    nb.write(spark.sql("select 0.1 price, 2d label"), source := tmp_path / "source")
    changes = {"dtypes": {"price": "float64"}, "shapes": {"label": [1]}}
    scala.ask("copy", source, to=str(tmp_path / "written"), step=1, **changes)
    scala.ask("copy whole", source, to=str(tmp_path / "read"), view=changes)
    for name in ("written", "read"):
        price, label = nb.open(tmp_path / name).to_spark(spark).first()
        assert (price, list(label)) == (0.1, [2.0])


def test_source_rows_are_the_row_numbers_of_the_whole_version(spark, engine, tmp_path):
    for first in (0, 300):  # so that the stored order is not that of the commits
        ids = np.arange(first, first + 300)
        nb.write({"id": ids, "day": ids % 3}, tmp_path, mode="append", partition_by=["day"])
    whole = nb.open(tmp_path, version=2).to_spark(spark, engine=engine, row_numbers="row")
    id_of = {row.row: row.id for row in whole.collect()}
    part = nb.open(tmp_path, filters=[("day", ">", 0)]).split([0.5, 0.5], key="id")[1]
    (batch,) = part.batches(600, seed=1, source_rows="row")
    assert [id_of[row] for row in batch["row"]] == batch["id"].tolist() and len(part) > 150


def test_stacks_and_selections_go_to_spark(spark, engine, tmp_path):
    columns = {"id": [0, 1, 2], "age": [30, None, 50], "pair": np.eye(3, 2), "note": list("abc")}
    nb.write(columns | {"day": [1, 1, 2]}, tmp_path, partition_by=["day"])
    view = {"stack": {"x": ["day", "age", "pair"]}, "dtypes": {"x": "float32"}}
    ds = nb.open(tmp_path, fill={"age": 0.5}, **view)
    unfilled = nb.open(tmp_path, **view).filter([("id", "!=", 1)])
    for rows in (ds, ds.subset([2, 1]).select(["x", "id"]), ds.select(["note"]), unfilled):
        frame = rows.to_spark(spark, engine=engine)
        assert frame.columns == rows.columns
        assert nb.compare(frame, rows, atol=1e-300).ok
    frame = ds.to_spark(spark, engine=engine)
    assert frame.schema["x"].metadata["ml_attr"]["attrs"]["numeric"][1]["name"] == "age"
    assert np.array_equal(ds.as_batch(nb.open(tmp_path).to_spark(spark))["x"], ds["x"])
    assert ds.statistics("x", spark=spark).max.tolist() == [2, 50, 1, 1]
