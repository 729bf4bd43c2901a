"""A label that only erased rows used is blanked in place."""

import pytest
from pyspark.ml import Pipeline
from pyspark.ml.feature import OneHotEncoder, StringIndexer, VectorAssembler
from pyspark.sql import functions as F

import ndbridge as nb
from support.erasure import files_with

USERS = ["ann@example.org", "bob@example.org", "cy@example.org"]


@pytest.fixture(scope="module")
def df(spark):
    """Each user is a label of a number, of a feature, of a one-hot feature, and within a struct."""
    rows = spark.createDataFrame(list(enumerate(USERS * 2)), "id long, user string").coalesce(1)
    stages = [
        StringIndexer(inputCol="user", outputCol="label", stringOrderType="alphabetAsc"),
        OneHotEncoder(inputCol="label", outputCol="hot", dropLast=False),
        VectorAssembler(inputCols=["label", "hot"], outputCol="features"),
    ]
    fitted = Pipeline(stages=stages).fit(rows).transform(rows)
    return fitted.withColumn("nested", F.struct("label")).localCheckpoint()


def append(df, path, how):
    if how == "spark":
        nb.register(df.sparkSession)
        df.write.format("ndbridge").mode("append").save(str(path))
    else:
        nb.write(df, path, mode="append", engine=how)


@pytest.mark.parametrize("how", ["jvm", "arrow", "spark"])
@pytest.mark.parametrize("user", USERS[:2])
def test_an_append_brings_a_label_back_only_if_its_rows_use_it(df, tmp_path, how, user):
    blank = ["" if label == user else label for label in USERS]
    nb.write(df, tmp_path)
    assert nb.delete(tmp_path, filters=[("user", "=", user)]).labels("label") == blank
    append(df.where(df.user != user), tmp_path, how)
    assert nb.open(tmp_path).labels("label") == blank and not files_with(tmp_path, user)
    append(df.where(df.user == user), tmp_path, how)
    assert nb.open(tmp_path).to_spark(df.sparkSession).schema.jsonValue() == df.schema.jsonValue()


def test_a_label_stays_while_any_row_uses_it(spark, df, tmp_path):
    nb.write(df, tmp_path, shard_bytes=1)
    assert nb.delete(tmp_path, filters=[("id", "=", 0)], spark=spark).labels("label") == USERS
    assert nb.delete(tmp_path, filters=[("id", "=", 3)], spark=spark).labels("label")[0] == ""
    assert not files_with(tmp_path, USERS[0])


def test_a_tag_that_holds_only_the_label_stops_a_delete(df, tmp_path):
    nb.write(df.where("label > 0"), tmp_path)
    nb.tag(tmp_path, "model")
    nb.write(df, tmp_path, mode="append")
    with pytest.raises(nb.ConflictError, match="or their labels"):
        nb.delete(tmp_path, filters=[("user", "=", USERS[0])])


def test_retention_keeps_labels_and_a_later_erasure_blanks_them(df, tmp_path):
    nb.write(df, tmp_path, partition_by=["id"])
    assert nb.delete(tmp_path, filters=[("id", "in", [0, 3])]).labels("label") == USERS
    assert nb.delete(tmp_path, filters=[("user", "=", USERS[0])]).labels("label")[0] == ""


@pytest.mark.parametrize("how", ["jvm", "arrow", "spark"])
def test_rows_that_have_lost_their_labels_do_not_join(df, tmp_path, how):
    nb.write(df.select("label"), tmp_path)
    with pytest.raises(Exception, match="have lost theirs"):
        append(df.select((df.label + 0).alias("label")), tmp_path, how)
    assert nb.open(tmp_path).version == 1


def test_nor_in_a_concat_or_a_mix(df, scala, tmp_path):
    named = nb.write(df.select("label"), tmp_path / "named")
    bare = nb.write(df.select((df.label + 0).alias("label")), tmp_path / "bare")
    for first, second in ((named, bare), (bare, named)):
        for join in (nb.concat, lambda parts: nb.mix(parts, [0.5, 0.5])):
            with pytest.raises(nb.SchemaError, match="have lost theirs"):
                join([first, second])
        with pytest.raises(nb.SchemaError, match="have lost theirs"):
            scala.read(first.path, steps=[["concat", second.path]])
