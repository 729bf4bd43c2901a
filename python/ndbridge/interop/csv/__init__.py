"""CSV and its relatives, as people save them."""

from .reader import read
from .writer import write

__all__ = ["read", "write"]
