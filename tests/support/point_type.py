"""A user-defined type that is not Spark's own. Workers need this file too."""

from pyspark.sql import types as T


class PointType(T.UserDefinedType):
    sqlType = classmethod(lambda _: T.ArrayType(T.DoubleType()))
    module = classmethod(lambda _: "point_type")
    serialize = deserialize = staticmethod(list)
