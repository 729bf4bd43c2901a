"""The demo's input, as a DataFrame of numeric columns and a `target`."""

import tempfile
from pathlib import Path

import numpy as np
from pyspark.sql import DataFrame, SparkSession
from sklearn.datasets import load_digits

import ndbridge as nb


def read_digits(spark: SparkSession) -> DataFrame:
    digits = load_digits()
    pixels = dict(zip(digits.feature_names, digits.data.T, strict=True))
    frame: DataFrame = nb.to_spark(spark, pixels | {"target": digits.target})
    return frame


def read_file(spark: SparkSession, path: Path, label: str | None) -> DataFrame:
    with tempfile.TemporaryDirectory() as folder:
        nb.convert(path, folder)
        columns = nb.open(folder)[:]
    if list(columns) == ["features"]:  # numbers under no header
        columns = {f"c{number}": column for number, column in enumerate(columns["features"].T)}
    label = label or ("label" if "label" in columns else list(columns)[-1])
    if label not in columns:
        raise SystemExit(f"There is no column {label!r}; the columns are {list(columns)}.")
    target = columns.pop(label)
    for name, column in columns.items():
        if not np.issubdtype(getattr(column, "dtype", object), np.number):
            raise SystemExit(f"The column {name!r} is not numeric; only the label may be text.")
    # Numbered, since VectorAssembler reads a dot in a name as a field of a struct.
    inputs = {f"input{number}": column for number, column in enumerate(columns.values())}
    frame: DataFrame = nb.to_spark(spark, inputs | {"target": target})
    return frame
