"""Any rows as a DataFrame. The engines read rising rows of one dataset, and Spark does the rest."""

import uuid
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np

from ..arrays.nodes import Dense, Struct
from ..read.row_maps import as_array
from ..read.rows import Rows
from . import engines, names
from .shown_rows import Shown


def read_rows(spark: Any, source: Rows, engine: str, shown: Shown) -> Any:
    """Gives the rows as a DataFrame, in their order."""
    if len(source.readers) == 1 and source.chosen.rises:
        kept = None if source.is_whole else source.kept[0]
        return engines.read(spark, source.reader, engine, kept, shown)
    # By number from here on, since Spark's operations refuse some names that it allows.
    *fields, last = replace(shown, numbers=shown.numbers or "").spark_schema(source)["fields"]
    numbers = {f["name"]: n for f, n in zip(fields, names.numbers(len(fields)), strict=True)}
    counts_stored_rows = shown.counts_stored_rows and source.chosen.rises
    inner = replace(shown, numbers=uuid.uuid4().hex, counts_stored_rows=counts_stored_rows)
    df = _union(spark, source, engine, inner, numbers)
    if not source.chosen.rises:
        stored = as_array(source.chosen.between(0, source.rows))
        places = np.unique(stored, return_inverse=True)[1].astype(np.int64)
        columns = {"row": places, "position": (order := np.arange(source.rows, dtype=np.int64))}
        columns["number"] = source.source_numbers(order) if shown.counts_stored_rows else order
        table = Struct({name: Dense(v, "int64") for name, v in columns.items()}, source.rows)
        df = df.join(engines.create(spark, table, None), "row").orderBy("position")
        df = df.drop("row").withColumnRenamed("number", "row")
    fields += [] if shown.numbers is None else [last]
    pairs = zip([*numbers.values(), "row"], fields, strict=False)
    return df.select([df[old].alias(f["name"], metadata=f["metadata"]) for old, f in pairs])


def _union(spark: Any, source: Rows, engine: str, shown: Shown, numbers: dict[str, str]) -> Any:
    """Each stored row that is kept, once, with a column `row` that counts them."""
    frames, first = [], 0
    for reader, kept in zip(source.readers, source.kept, strict=True):
        df = engines.read(spark, reader, engine, kept, shown)
        df = df.toDF(*(numbers[name] for name in df.columns[:-1]), "row")
        frames.append(df.withColumn("row", df["row"] + first))
        first += 0 if shown.counts_stored_rows else sum(rows.rows for rows in kept.values())
    return reduce(lambda a, b: a.unionByName(b), frames)
