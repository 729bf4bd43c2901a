"""Any rows as a DataFrame. The engines read rising rows of one dataset, and Spark does the rest."""

import uuid
from functools import reduce
from typing import Any

import numpy as np

from ..arrays.nodes import Dense, Struct
from ..read.row_maps import as_array
from ..read.rows import Rows
from . import engines, names, shown_rows


def read_rows(spark: Any, source: Rows, engine: str, row_numbers: str | None) -> Any:
    """Gives the rows as a DataFrame, in their order."""
    if len(source.readers) == 1 and source.chosen.rises:
        kept = None if source.is_whole else source.kept[0]
        return engines.read(spark, source.reader, engine, kept, row_numbers)
    # By number from here on, since Spark's operations refuse some names that it allows.
    numbers = names.numbers(len(source.schema.fields))
    df = _union(spark, source, engine, dict(zip(source.schema.fields, numbers, strict=True)))
    if not source.chosen.rises:
        stored = as_array(source.chosen.between(0, source.rows))
        places = np.unique(stored, return_inverse=True)[1].astype(np.int64)
        columns = {"row": places, "position": np.arange(source.rows, dtype=np.int64)}
        table = Struct({name: Dense(v, "int64") for name, v in columns.items()}, source.rows)
        df = df.join(engines.create(spark, table, None), "row").orderBy("position")
        df = df.drop("row").withColumnRenamed("position", "row")
    fields = shown_rows.spark_schema(source, row_numbers)["fields"]
    pairs = zip([*numbers, "row"], fields, strict=False)
    return df.select([df[old].alias(f["name"], metadata=f["metadata"]) for old, f in pairs])


def _union(spark: Any, source: Rows, engine: str, numbers: dict[str, str]) -> Any:
    """Each stored row that is kept, once, with a column `row` that counts them."""
    frames, first = [], 0
    for reader, kept in zip(source.readers, source.kept, strict=True):
        df = engines.read(spark, reader, engine, kept, uuid.uuid4().hex)
        df = df.toDF(*(numbers[name] for name in reader.schema.fields), "row")
        frames.append(df.withColumn("row", df["row"] + first))
        first += sum(rows.rows for rows in kept.values())
    return reduce(lambda a, b: a.unionByName(b), frames)
