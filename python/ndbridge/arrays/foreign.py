"""Tells the objects of libraries that may be absent, or that another thread may be importing."""

import importlib
from functools import lru_cache
from typing import Any


def is_of(value: Any, module: str, *classes: str) -> bool:
    """Imports the module only for a value of its package, and so waits until it is whole."""
    return module.partition(".")[0] in _packages(type(value)) and isinstance(  # type: ignore[arg-type]
        value, _classes(module, classes)
    )


@lru_cache(maxsize=256)
def _packages(kind: type) -> frozenset[str]:
    return frozenset(str(base.__module__).partition(".")[0] for base in kind.__mro__)


@lru_cache
def _classes(module: str, names: tuple[str, ...]) -> tuple[type, ...]:
    library = importlib.import_module(module)
    return tuple(getattr(library, name) for name in names if hasattr(library, name))
