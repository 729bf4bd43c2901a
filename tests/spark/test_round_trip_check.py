import pytest
from pyspark.sql import functions as F

import ndbridge as nb
from ndbridge.spark import jvm_engine
from support.frames import every_type
from support.windows import mapped_files_stay


def statuses(report):
    return [leg.status for leg in report.legs]


@pytest.mark.parametrize("limit", [None, 1, 0], ids=["all", "only nulls", "no rows"])
def test_every_type(spark, limit):
    report = nb.check_round_trip(every_type(spark), limit=limit)
    assert statuses(report) == ["passed"] * 4, report
    assert report.ok
    assert all(leg.seconds > 0 for leg in report.legs)


def test_what_float32_would_cost_on_rows_that_keep_changing(spark):
    clock = F.reflect(F.lit("java.lang.System"), F.lit("nanoTime"))
    df = spark.range(50).select(F.lit(0.1).alias("x"), clock.alias("now"))
    report = nb.check_round_trip(df, limit=20, dtypes={"x": "float32"})
    assert (report.rows, statuses(report)) == (20, ["differs", "passed", "passed", "differs"])
    columns = report.legs[0].report.columns
    assert (columns["now"].ok, columns["x"].first_values) == (True, ("0.1", "0.10000000149011612"))


def test_a_leg_that_cannot_run_has_not_passed(spark, monkeypatch, tmp_path):
    monkeypatch.setattr(jvm_engine, "JARS", tmp_path)
    report = nb.check_round_trip(spark.range(3))
    assert (report.ok, statuses(report)) == (False, ["passed", "not run", "passed", "passed"])
    assert "without its jars" in repr(report)


def test_compare_takes_dataframes(spark, tmp_path):
    df = every_type(spark)
    assert nb.compare(df, nb.write(df, tmp_path, engine="arrow")).ok
    report = nb.compare(
        df.select("features"), df.select(df.features.alias("features", metadata={}))
    )
    assert report.columns["features"].schema_differences == ["Spark's metadata differs"]


def test_scratch_folders_go_under_the_rule_of_windows(spark):
    df = spark.range(9)
    with mapped_files_stay():
        assert nb.to_numpy(df)["id"].tolist() == list(range(9))
        assert nb.compare(df, df).ok and nb.check_round_trip(df).ok
