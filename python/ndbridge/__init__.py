"""Carries Spark features to numpy, scipy and TensorFlow Java, exactly.

The names in `__all__` are public. The subpackages are not.
"""

from .api.dataset import Dataset, open, write
from .api.frames import to_numpy, to_spark
from .arrays.containers import Masked, Ragged
from .dataset.vacuum import vacuum
from .errors import Error
from .format.files import dumps, load, loads, save
from .interop.convert import convert
from .version import __version__

__all__ = [
    "Dataset",
    "Error",
    "Masked",
    "Ragged",
    "__version__",
    "convert",
    "dumps",
    "load",
    "loads",
    "open",
    "save",
    "to_numpy",
    "to_spark",
    "vacuum",
    "write",
]
