"""Works on a DataFrame's columns by number, since Spark's APIs refuse some names that it allows."""

from typing import Any

from ..arrow.spark_types import SparkType, children, kind_of
from ..format.documents import Json


def numbers(count: int) -> list[str]:
    return [f"c{number}" for number in range(count)]


def differ_only_in_case(spark_type: SparkType) -> bool:
    fields = spark_type["fields"] if kind_of(spark_type) == "struct" else []
    clash = len({field["name"].lower() for field in fields}) < len(fields)
    return clash or any(map(differ_only_in_case, children(spark_type)))


def restored(df: Any, spark_schema: Json) -> Any:
    """Names the fields of a DataFrame that has numbers for names at every depth."""
    from pyspark.sql.types import StructType

    fields = StructType.fromJson(spark_schema).fields
    columns = [
        df[number].cast(field.dataType).alias(field.name, metadata=field.metadata)
        for number, field in zip(numbers(len(fields)), fields, strict=True)
    ]
    return df.select(columns)


def with_types(df: Any, types: dict[str, SparkType]) -> Any:
    """Casts the named columns."""
    from pyspark.sql.types import StructType

    def parsed(spark_type: SparkType) -> Any:
        field = {"name": "", "type": spark_type, "nullable": True, "metadata": {}}
        return StructType.fromJson({"type": "struct", "fields": [field]}).fields[0].dataType

    plain = df.toDF(*numbers(len(df.columns)))
    columns = [
        plain[number].cast(parsed(types[name])) if name in types else plain[number]
        for number, name in zip(plain.columns, df.columns, strict=True)
    ]
    return plain.select(columns).toDF(*df.columns)
