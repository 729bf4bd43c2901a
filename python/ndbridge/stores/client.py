"""One try at each operation on a remote store, with errors that show no credentials."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from typing import Any, ClassVar

from ..errors import DeniedError, Error, NotFoundError, StoreError
from ..runtime.paths import Url
from .secrets import secret_texts
from .store import Entry

Parts = Sequence[bytes | memoryview]

_DENIED = re.compile(r"status code: 40[13]|AccessControlException")  # these have no class
_KINDS = {
    "FileNotFoundError": NotFoundError,
    "NotFoundError": NotFoundError,
    "PermissionError": DeniedError,
    "PermissionDeniedError": DeniedError,
    "UnauthenticatedError": DeniedError,
}


class OutageError(StoreError):
    """A failure that may pass."""


class Client(ABC):
    """One try at each operation on a remote store. The methods mean what those of `Store` do."""

    library: ClassVar[str]  # the module that does the work

    def __init__(self, url: Url, options: Mapping[str, Any]) -> None:
        self._url = url
        self._options = options

    @abstractmethod
    def list(self, folder: str) -> dict[str, Entry]: ...

    @abstractmethod
    def size(self, path: str) -> int: ...

    @abstractmethod
    def fetch(self, path: str, start: int, stop: int) -> Any:
        """Downloads a range of a file's bytes, as a buffer."""

    @abstractmethod
    def put(self, path: str, parts: Parts) -> None:
        """Writes a file, replacing what an earlier try left."""

    @abstractmethod
    def put_if_absent(self, path: str, data: bytes) -> bool: ...

    @abstractmethod
    def publish(self, path: str, data: bytes) -> None: ...

    @abstractmethod
    def replace(self, path: str, data: bytes) -> None: ...

    @abstractmethod
    def delete(self, path: str) -> None: ...

    @abstractmethod
    def _is_transient(self, error: Exception) -> bool: ...

    @contextmanager
    def _translating_errors(self, action: str, path: str = "") -> Iterator[None]:
        try:
            yield
        except (Error, CancelledError):
            raise
        except Exception as error:
            kind: type[StoreError] = _KINDS.get(type(error).__name__, StoreError)
            if _DENIED.search(str(error)):
                kind = DeniedError
            elif kind is not NotFoundError and self._is_transient(error):
                kind = OutageError
            message = f"cannot {action} {self._url}/{path}: {self._without_secrets(str(error))}"
            # `from None`, or a traceback would show the message as it was.
            raise kind(message) from None

    def _without_secrets(self, message: str) -> str:
        # A server's reply may quote the access key, and a URL's query may hold a signature.
        code = re.search(r"<Code>(\w+)</Code>", message)
        text = re.sub(r"\?\S+", "", re.split(r"<\?xml|<Error|\n", message)[0])
        for secret in secret_texts(self._options):
            text = text.replace(secret, "***")
        return text + (code[1] if code else "")
