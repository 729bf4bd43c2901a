"""Arrow, to and from nodes. Columns of Spark, pandas and polars all come through it."""
