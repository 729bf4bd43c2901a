"""Every error is an `Error`, and also the built-in exception that fits."""

import importlib
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from types import ModuleType

_MOST_NAMES = 20


class Error(Exception):
    """The base of all errors of ndbridge. Each is also the built-in exception that fits.

    The kind is the same whether the error arose in Python, on an executor or on the JVM.

    Example:
        ```python
        try:
            nb.open("nowhere")
        except nb.StoreError as error:
            assert isinstance(error, nb.Error) and isinstance(error, FileNotFoundError)
        ```
    """


class DamagedError(Error, ValueError):
    """Stored bytes fail a checksum, or break a rule of their format."""


class NewerFormatError(Error, ValueError):
    """Stored bytes need [a later release](../CHANGELOG.md) of ndbridge."""


class InvalidError(Error, ValueError):
    """The caller's values or options cannot be used."""


class SchemaError(InvalidError):
    """Columns, types, widths or labels do not fit the dataset, or there is no such column."""


class UnsupportedError(Error, TypeError):
    """A type has no place in the data model."""


class NoColumnError(SchemaError, KeyError):
    __str__ = Exception.__str__  # KeyError would quote the message


class NoRowError(Error, IndexError):
    pass


class StoreError(Error, OSError):
    """A disk or a server failed, denied access, lacks the file, or has a dataset there already."""


class NotFoundError(StoreError, FileNotFoundError):
    pass


class ExistsError(StoreError, FileExistsError):
    pass


class DeniedError(StoreError, PermissionError):
    pass


class ConflictError(Error, RuntimeError):
    """Another commit stands in the way of this one."""


class MissingExtraError(Error, ImportError):
    pass


class EngineError(Error, RuntimeError):
    """The Spark engine that was asked for cannot run."""


def a_few(names: Collection[object]) -> str:
    """Lists names for a message. A table may have thousands."""
    more = len(names) - _MOST_NAMES
    return str(list(names)[:_MOST_NAMES]) + f" and {more:,} more" * (more > 0)


@contextmanager
def about(subject: str) -> Iterator[None]:
    """Puts the file or column in front of the message of an error raised inside."""
    try:
        yield
    except Error as error:
        error.args = (f"{subject}: {error}",)
        raise


@contextmanager
def storage_errors(action: str) -> Iterator[None]:
    """Turns an `OSError` raised inside into a `StoreError` that says "cannot <action>"."""
    try:
        yield
    except Error:
        raise
    except OSError as error:
        kinds = {FileNotFoundError: NotFoundError, PermissionError: DeniedError}
        ours = kinds.get(type(error), StoreError)(f"cannot {action}: {error.strerror or error}")
        ours.errno = error.errno
        raise ours from error


def require(module: str, extra: str | None = None) -> ModuleType:
    """Imports an optional module, or raises an error that says what to install."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        advice = f"install ndbridge with its [{extra}] extra" if extra else "install it"
        raise MissingExtraError(f"this needs the package {module}; {advice}") from error


def require_version(module: str, version: str, feature: str) -> None:
    found = require(module).__version__
    if [int(n) for n in found.split(".")[:2]] < [int(n) for n in version.split(".")]:
        raise MissingExtraError(f"{feature} needs {module} {version} or newer, found {found}")
