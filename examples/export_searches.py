"""Exports made-up search results for train_ranker.py. Usage: export_searches.py DATASET"""

import sys

from pyspark.ml.feature import VectorAssembler
from pyspark.sql import SparkSession

import ndbridge as nb

spark = SparkSession.builder.appName("searches").getOrCreate()

# Each query shows 2 to 11 items. The click goes to the best match, and some items please more.
results = spark.sql("""
    select *, appeal = max(appeal) over (partition by query) as click from (
        select *, match - 0.3 * price + 0.5 * (item % 2) as appeal from (
            select id as query, pmod(hash(id, place), 50) as item, rand(1) match, rand(2) price
            from range(0, 3000, 1, 2) lateral view explode(sequence(0, 1 + id % 10)) as place))
""")
results = VectorAssembler(inputCols=["match", "price"], outputCol="features").transform(results)

# `groups` needs the rows of one query next to each other.
together = results.repartition("query").sortWithinPartitions("query")
columns = together.select("query", "item", "features", "click")
print(nb.write(columns, sys.argv[1], dtypes={"features": "float32"}))
