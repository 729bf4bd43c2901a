"""Makes up impressions of advertisements, and exports them. Usage: export_clicks.py DATASET

Each has scalars of several types, some with nulls, hashed words, the ids of the pages that the user
saw before, and a label.
"""

import sys

from pyspark.ml.feature import HashingTF
from pyspark.sql import SparkSession
from pyspark.sql import functions as F

import ndbridge as nb

spark = SparkSession.builder.getOrCreate()
rows = spark.range(0, 6000, numPartitions=2).withColumns(
    {
        "price": F.round(F.rand(1) * 40, 2),
        "age": F.when(F.rand(2) > 0.1, (18 + F.rand(3) * 50).cast("int")),
        "paid": F.rand(4) > 0.7,
        "words": F.expr("transform(sequence(1, 3), n -> concat('w', pmod(hash(id, n), 30)))"),
        "pages": F.expr("transform(sequence(0, int(id % 6)), n -> pmod(hash(n, id), 50))"),
    }
)
appeal = F.array_contains("words", "w7").cast("int") + (F.col("pages")[0] < 25).cast("int") * 2
label = appeal + F.col("paid").cast("int") - F.col("price") / 40 > 1
rows = HashingTF(inputCol="words", outputCol="terms", numFeatures=1 << 12).transform(rows)
nb.write(rows.withColumn("label", label.cast("double")).drop("words"), sys.argv[1])
