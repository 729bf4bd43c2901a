"""The demo's input, as a DataFrame of numeric columns and a `target`."""

from pathlib import Path

import pandas as pd
from pyspark.sql import DataFrame, SparkSession
from sklearn.datasets import load_digits, load_svmlight_file

import ndbridge as nb


def read_digits(spark: SparkSession) -> DataFrame:
    digits = load_digits()
    pixels = dict(zip(digits.feature_names, digits.data.T, strict=True))
    frame: DataFrame = nb.to_spark(spark, pixels | {"target": digits.target})
    return frame


def read_file(spark: SparkSession, path: Path, label: str | None) -> DataFrame:
    if path.suffix in (".csv", ".tsv"):
        table = pd.read_csv(path, sep=None, engine="python")
        target = table.pop(label or ("label" if "label" in table else table.columns[-1]))
        columns = {"values": table.to_numpy("float64"), "target": target}
    else:
        columns = dict(zip(("values", "target"), load_svmlight_file(str(path)), strict=True))
    frame: DataFrame = nb.to_spark(spark, columns)
    return frame
