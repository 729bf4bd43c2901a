"""What an executor checks before the arrow engine's job. It imports nothing that may be missing."""

import importlib
from typing import Any

from ..errors import Error


def obstacle(store_settings: dict[str, Any] | None, path: str, packages: list[str]) -> str:
    """Why this process cannot run the engine, or read the file at `path`; or else ""."""
    for package in packages:
        try:
            importlib.import_module(package)
        except ImportError:
            return f"the executors lack the package {package}; install it on the cluster"
    if store_settings:
        from ..stores.locate import open_store

        try:
            open_store(**store_settings).open(path)
        except ImportError as error:
            return f"the executors lack a package: {error}"
        except Error as error:
            return f"the executors do not see the folder that the driver sees: {error}"
    return ""
