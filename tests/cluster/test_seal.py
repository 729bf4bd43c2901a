"""Connect looks a DataFrame's path up again for each action."""

import shutil

import pytest

import ndbridge as nb
from ndbridge.spark.shipping import is_connect


def test_a_dataframe_never_shows_a_dataset_that_was_made_anew(spark, tmp_path):
    df = nb.write({"n": [1]}, tmp_path / "ds").to_spark(spark, engine="jvm")
    shutil.rmtree(tmp_path / "ds")
    nb.write({"n": [2]}, tmp_path / "ds")
    # A plain session misses the old shards.
    with pytest.raises(Exception, match="made anew" if is_connect(spark) else "ndbridge error"):
        df.collect()
