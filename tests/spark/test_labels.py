"""When labels and feature names are recorded, and against which rows they are checked."""

import pytest
from pyspark.ml.feature import StringIndexer, VectorAssembler

import ndbridge as nb


def rows(spark, day, labels=None, names=None):
    df = spark.sql(f"select {day} day, 0d label")
    if labels:
        return df.withMetadata("label", {"ml_attr": {"type": "nominal", "vals": list(labels)}})
    attrs = [
        {"idx": idx} | ({"name": name} if name else {}) for idx, name in enumerate(names or ())
    ]
    return df.withMetadata("label", {"ml_attr": {"attrs": {"numeric": attrs}}}) if names else df


@pytest.fixture(params=["python", "data source"])
def replace(request, spark, tmp_path):
    nb.register(spark)
    if request.param == "python":
        return lambda df: nb.write(df, tmp_path, mode="replace", partition_by=["day"])
    return lambda df: (
        df.write.format("ndbridge")
        .partitionBy("day")
        .save(str(tmp_path), mode="overwrite", partitionOverwriteMode="dynamic")
    )


def recorded(spark, path):
    return nb.open(path).to_spark(spark).schema["label"].metadata["ml_attr"]


@pytest.mark.parametrize("first", ["spark", "python"])
def test_the_first_labels_are_recorded_and_then_checked(spark, replace, tmp_path, first):
    if first == "spark":
        replace(rows(spark, 0))
    else:
        nb.write({"day": [0], "label": [3]}, tmp_path, partition_by=["day"])
    replace(rows(spark, 1, "ab"))
    with pytest.raises(Exception, match="expected the label 0 to mean 'a', found 'b'"):
        replace(rows(spark, 2, "ba"))
    assert recorded(spark, tmp_path)["vals"] == ["a", "b"]


def test_a_feature_gains_its_name_later(spark, replace):
    replace(rows(spark, 0, names=["a", None]))
    replace(rows(spark, 1, names=["a", "b", "c"]))
    for names, position in ((["a", "x"], 1), (["a", "b", "x"], 2)):
        with pytest.raises(Exception, match=f"expected feature {position} to be"):
            replace(rows(spark, 2, names=names))


def test_labels_may_change_once_no_row_has_the_old_ones(spark, replace, tmp_path):
    replace(rows(spark, 1, "abc"))
    replace(rows(spark, 1, "ba"))
    assert recorded(spark, tmp_path)["vals"] == ["b", "a"]
    with pytest.warns(UserWarning, match="'label' has labels or feature names"):
        nb.write({"day": [2], "label": [0.0]}, tmp_path, mode="append")


def test_spark_appends_convert_and_give_types(spark, engine, tmp_path):
    nb.write({"n": [2**40], "note": [None]}, tmp_path)
    ds = nb.write(spark.sql("select 1 n, 'x' note"), tmp_path, mode="append", engine=engine)
    assert ds.to_spark(spark, engine=engine).collect() == [(2**40, None), (1, "x")]


def test_labels_are_those_of_the_string_indexer(spark, tmp_path):
    df = spark.sql("select id div 2 query, if(id < 2, 'cat', 'dog') pet from range(0, 5, 1, 1)")
    indexed = StringIndexer(inputCol="pet", outputCol="label").fit(df).transform(df)
    ds = nb.write(indexed, tmp_path)
    assert ds.labels("label") == ds.groups("query").labels("label") == ["dog", "cat"]
    assert [ds.labels("label")[int(n)] for n in ds["label"]] == ds["pet"].tolist()
    assert ds.labels("pet") == []
    with pytest.raises(nb.SchemaError, match="no column 'breed'"):
        ds.labels("breed")


@pytest.mark.parametrize("layout", ["dense", "sparse"])
def test_a_notebook_shows_features_under_their_names(spark, tmp_path, layout):
    names = ["age", "<b>$1_0000000001$"]
    frame = spark.createDataFrame([(30.0, 0.0), (50.0, 1 / 3), (40.0, 0.0)], names)
    frame = VectorAssembler(inputCols=names, outputCol="x").transform(frame).select("x", "age")
    ds = nb.write(frame, tmp_path / "ds", layouts={"x": layout})
    assert f"{{age: 50.0, {names[1]}: 0.333333}}" in repr(ds.head())
    age, other = ds.describe()["x"]["features"]
    assert (age["name"], age["mean"], age["min"], age["max"]) == ("age", 40, 30, 50)
    assert (other["mean"], other["min"]) == (pytest.approx(1 / 9), 0)
    assert "&lt;b&gt;$1" in ds.subset([1]).describe()._repr_html_()
    assert ds.groups("age").describe()["x"]["features"] == [age, other]
    (figure := ds.groups("age").plot("x")).savefig(tmp_path / "x.png")
    assert [label.get_text() for label in figure.axes[0].get_xticklabels()] == names
