"""Spark types, in Spark's own JSON, so that this runs without pyspark."""

from typing import Any

from ..arrays.clocks import WALL
from ..arrays.dtypes import FLOATS, decimal_digits, is_time
from ..arrays.types import ColumnType, DenseOf, ListOf, StructOf, TextOf, Unknown, VectorOf
from ..errors import DamagedError, InvalidError, UnsupportedError, about

Json = dict[str, Any]
SparkType = Any  # a name, or a JSON object

_DTYPES = {
    "boolean": "bool",
    "byte": "int8",
    "short": "int16",
    "integer": "int32",
    "long": "int64",
    "float": "float32",
    "double": "float64",
    "date": "datetime64[D]",
    "timestamp": "datetime64[us]",
    "timestamp_ntz": "datetime64[us]",
}
_WIDENED = {
    "uint8": "short",
    "uint16": "integer",
    "uint32": "long",
    "uint64": "decimal(20,0)",
    "float16": "float",
    "bfloat16": "float",
    **{f"datetime64[{unit}]": "timestamp" for unit in ("s", "ms", "us", "ns")},
}
_SPARK_TYPES = {dtype: name for name, dtype in _DTYPES.items()} | _WIDENED

# Any other user-defined type would make a reader import, or unpickle, what a file names.
_KNOWN_UDTS = {
    f"org.apache.spark.{package}.linalg.{name}": f"pyspark.{package}.linalg.{name}"
    for package in ("ml", "mllib")
    for name in ("VectorUDT", "MatrixUDT")
}


def struct_field(name: str, spark_type: SparkType, nullable: bool) -> Json:
    return {"name": name, "type": spark_type, "nullable": nullable, "metadata": {}}


def _array_type(element: SparkType, contains_null: bool = False) -> Json:
    return {"type": "array", "elementType": element, "containsNull": contains_null}


def struct(fields: list[Json]) -> Json:
    return {"type": "struct", "fields": fields}


VECTOR = {
    "type": "udt",
    "class": "org.apache.spark.ml.linalg.VectorUDT",
    "pyClass": "pyspark.ml.linalg.VectorUDT",
    "sqlType": struct(
        [
            struct_field("type", "byte", False),
            struct_field("size", "integer", True),
            struct_field("indices", _array_type("integer"), True),
            struct_field("values", _array_type("double"), True),
        ]
    ),
}


def kind_of(spark_type: SparkType) -> str:
    """Names a type's kind: vector, udt, array, map, struct, string or another simple type."""
    if isinstance(spark_type, str):
        return "string" if spark_type.startswith(("string", "char(", "varchar(")) else spark_type
    name = str(spark_type.get("class"))
    return "vector" if name in _KNOWN_UDTS and "Vector" in name else str(spark_type["type"])


def dtype_of(spark_type: SparkType) -> str | None:
    kind = kind_of(spark_type)
    return kind if decimal_digits(kind) else _DTYPES.get(kind)


def entry_type(map_type: Json) -> Json:
    key = struct_field("key", map_type["keyType"], False)
    return struct(
        [key, struct_field("value", map_type["valueType"], map_type["valueContainsNull"])]
    )


def checked(spark_type: SparkType) -> SparkType:
    """Gives a Spark type as a manifest keeps it. Raises if it cannot be stored."""
    kind = kind_of(spark_type)
    if kind == "string":
        return spark_type if spark_type.startswith("string") else "string"
    if kind == "binary" or dtype_of(spark_type):
        return spark_type
    if kind in ("vector", "udt"):
        stored, name = checked(spark_type["sqlType"]), spark_type.get("class")
        if name not in _KNOWN_UDTS:
            return stored
        return {"type": "udt", "class": name, "pyClass": _KNOWN_UDTS[name], "sqlType": stored}
    if kind in ("array", "map"):
        return {k: checked(v) if k.endswith("Type") else v for k, v in spark_type.items()}
    if kind != "struct":
        raise UnsupportedError(f"the Spark type {kind} cannot be stored; cast or drop the column")
    if not spark_type["fields"]:
        raise UnsupportedError("a DataFrame or struct needs at least one column")
    fields: dict[str, Json] = {}
    for field in spark_type["fields"]:
        if field["name"] in fields:
            raise InvalidError(f"the name {field['name']!r} is used twice; rename one")
        with about(f"column {field['name']!r}"):
            fields[field["name"]] = field | {"type": checked(field["type"])}
    return struct(list(fields.values()))


def children(spark_type: SparkType) -> list[SparkType]:
    kind = kind_of(spark_type)
    if kind == "struct":
        return [field["type"] for field in spark_type["fields"]]
    entries = spark_type.items() if kind in ("array", "map") else ()
    return [child for key, child in entries if key.endswith("Type")]


def check_depth(schema: Json, limit: int, in_arrow: bool = False) -> None:
    def levels(spark_type: SparkType) -> int:
        kind = kind_of(spark_type)
        if kind == "udt" or (kind == "vector" and in_arrow):
            return levels(spark_type["sqlType"])
        return 1 + (kind == "map") + max(map(levels, children(spark_type)), default=0)

    for field in schema["fields"]:
        if (found := levels(field["type"])) > limit:
            whose = (
                "Arrow carries; the jvm engine of write takes more" if in_arrow else "can be stored"
            )
            raise UnsupportedError(
                f"column {field['name']!r} is nested {found} levels deep, "
                f"over the {limit} that {whose}"
            )


def has_void(spark_type: SparkType) -> bool:
    return spark_type == "void" or any(map(has_void, children(spark_type)))


def without_void(found: SparkType, known: SparkType) -> SparkType:
    """Replaces each void type, that of a bare `null` or `array()`, with the known type."""
    kind = kind_of(found)
    if kind == "void":
        return known
    if kind != kind_of(known):
        return found
    if kind in ("array", "map"):
        return {k: without_void(v, known[k]) if k.endswith("Type") else v for k, v in found.items()}
    if kind != "struct":
        return found
    types = {field["name"]: field["type"] for field in known["fields"]}
    return struct(
        [
            f | {"type": without_void(f["type"], types.get(f["name"], "void"))}
            for f in found["fields"]
        ]
    )


def spark_schema(schema: ColumnType) -> Json:
    """Gives the schema that a dataset was written with, or else the one that fits its types."""
    fields = []
    for name, column in schema.fields.items():
        with about(f"column {name!r}"):
            fields.append(spark_field(name, column))
    return checked(struct(fields))  # type: ignore[no-any-return]


def spark_field(name: str, column: ColumnType) -> Json:
    kept = column.spark
    if kept is None:
        return struct_field(name, _default_type(column), _may_be_null(column))
    try:
        (field,) = checked(struct([kept]))["fields"]
        return _allow_nulls(field | {"name": name, "metadata": dict(field["metadata"])}, column)
    except (KeyError, TypeError, AttributeError, ValueError) as error:
        raise DamagedError(f"the manifest's Spark field is malformed: {error!r}") from None


def _may_be_null(column: ColumnType) -> bool:
    """Whether the column has nulls, or holds times, whose NaT is not counted among them."""
    is_single = isinstance(column.logical, DenseOf) and not column.shape
    return column.nulls > 0 or (is_single and is_time(column.dtype))


def _default_type(column: ColumnType) -> SparkType:
    match column.logical:
        case VectorOf(dtype):
            is_vector = dtype in FLOATS or column.layout == "sparse"
            return VECTOR if is_vector else _nested_arrays(dtype, 1)
        case DenseOf(dtype, shape):
            return _nested_arrays(dtype, len(shape), column.clock)
        case TextOf(kind):
            return "string" if kind == "text" else "binary"
        case ListOf(item):
            return _array_type(_default_type(item), _may_be_null(item))
        case StructOf(fields):
            return struct([spark_field(name, child) for name, child in fields.items()])
        case Unknown():
            return "void"


def _nested_arrays(dtype: str, axes: int, clock: str = "") -> SparkType:
    if not decimal_digits(dtype) and dtype not in _SPARK_TYPES:
        raise UnsupportedError(f"Spark has no type for {dtype}; cast it first")
    if not axes:
        return "timestamp_ntz" if clock == WALL else _SPARK_TYPES.get(dtype, dtype)
    return _array_type(_nested_arrays(dtype, axes - 1, clock), axes == 1 and is_time(dtype))


def _allow_nulls(field: Json, column: ColumnType) -> Json:
    """Makes a Spark field nullable wherever the column has nulls, as an append may bring."""
    spark_type, kind = field["type"], kind_of(field["type"])
    if kind == "array" and column.item:
        element = struct_field("", spark_type["elementType"], spark_type["containsNull"])
        element = _allow_nulls(element, column.item)
        spark_type = _array_type(element["type"], element["nullable"])
    elif kind == "map" and column.item:
        entry = _allow_nulls(struct_field("", entry_type(spark_type), False), column.item)
        key, value = entry["type"]["fields"]
        spark_type = spark_type | {"keyType": key["type"], "valueType": value["type"]}
        spark_type["valueContainsNull"] = value["nullable"]
    elif kind == "struct":
        spark_type = struct(
            [_allow_nulls(f, column.fields[f["name"]]) for f in spark_type["fields"]]
        )
    return field | {"type": spark_type, "nullable": field["nullable"] or column.nulls > 0}


def all_nullable(spark_type: Any) -> Any:
    """Makes a Spark type nullable at every depth."""
    if isinstance(spark_type, list):
        return list(map(all_nullable, spark_type))
    if not isinstance(spark_type, dict) or spark_type["type"] == "udt":
        return spark_type
    flags = ("nullable", "containsNull", "valueContainsNull")
    return {
        k: k in flags or (v if k == "metadata" else all_nullable(v)) for k, v in spark_type.items()
    }
