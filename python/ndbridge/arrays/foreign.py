"""Tells the objects of libraries that may be absent, or that another thread may be importing."""

import importlib
from functools import lru_cache
from typing import Any


def is_of(value: Any, module: str, *classes: str) -> bool:
    """Like `isinstance`, but imports `module` only for a value that comes from its package.

    The import waits for any other thread that is still importing the module.
    """
    return module.partition(".")[0] in _packages_of_bases(type(value)) and isinstance(  # type: ignore[arg-type]
        value, _import_classes(module, classes)
    )


@lru_cache(maxsize=256)
def _packages_of_bases(kind: type) -> frozenset[str]:
    return frozenset(str(base.__module__).partition(".")[0] for base in kind.__mro__)


@lru_cache
def _import_classes(module: str, names: tuple[str, ...]) -> tuple[type, ...]:
    library = importlib.import_module(module)
    return tuple(getattr(library, name) for name in names if hasattr(library, name))
