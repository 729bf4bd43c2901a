"""CSV and its relatives, as people save them."""

from .reader import read_parts
from .writer import write

__all__ = ["read_parts", "write"]
