"""Carries Spark features to numpy, scipy and TensorFlow Java, exactly.

The names in `__all__` are public. The subpackages are not.
"""

from .api.compare import compare
from .api.converting import convert
from .api.dataset import Dataset
from .api.frames import to_numpy, to_spark
from .api.handles import _unpickle  # noqa: F401
from .api.maintenance import compact, delete, drop_columns, restore, tag, untag, update
from .api.mixing import mix
from .api.opening import concat, open, write
from .arrays.containers import Masked, Ragged
from .check.round_trip import check_round_trip
from .errors import ConflictError, DamagedError, Error, NewerFormatError, SchemaError, StoreError
from .format.files import dumps, load, loads, save
from .spark.engines import register
from .table.vacuum import vacuum
from .version import __version__

__all__ = [
    "ConflictError",
    "DamagedError",
    "Dataset",
    "Error",
    "Masked",
    "NewerFormatError",
    "Ragged",
    "SchemaError",
    "StoreError",
    "__version__",
    "check_round_trip",
    "compact",
    "compare",
    "concat",
    "convert",
    "delete",
    "drop_columns",
    "dumps",
    "load",
    "loads",
    "mix",
    "open",
    "register",
    "restore",
    "save",
    "tag",
    "to_numpy",
    "to_spark",
    "untag",
    "update",
    "vacuum",
    "write",
]
