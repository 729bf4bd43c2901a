"""What the remote stores share: their settings, and errors that show no credentials."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from ..errors import DeniedError, Error, NotFoundError, StorageError
from .store import Store

_SECRET_NAME = re.compile(r"key|secret|token|password|credential|sas|header|proxy", re.IGNORECASE)
_KINDS = {
    "FileNotFoundError": NotFoundError,
    "NotFoundError": NotFoundError,
    "PermissionError": DeniedError,
    "PermissionDeniedError": DeniedError,
    "UnauthenticatedError": DeniedError,
}


class RemoteStore(Store):
    is_remote = True

    def __init__(self, url: str, options: Mapping[str, Any]) -> None:
        self.location = url.rstrip("/")
        self.options = dict(options)

    def settings(self) -> dict[str, Any]:
        return {"path": self.location, "storage_options": self.options}

    def hadoop_url(self) -> str:
        return re.sub(r"^s3://", "s3a://", self.location)

    @contextmanager
    def _errors(self, action: str, path: str = "") -> Iterator[None]:
        try:
            yield
        except Error:
            raise
        except Exception as error:
            denied = re.search(r"status code: 40[13]", str(error))  # listings have no such class
            kind = DeniedError if denied else _KINDS.get(type(error).__name__, StorageError)
            message = f"cannot {action} {self.location}/{path}: {self._scrubbed(str(error))}"
            # `from None`, or a traceback would show the message as it was.
            raise kind(message) from None

    def _scrubbed(self, message: str) -> str:
        # A server's reply may quote the access key, and a URL's query may hold a signature.
        code = re.search(r"<Code>(\w+)</Code>", message)
        text = re.sub(r"\?\S+", "", re.split(r"<\?xml|<Error|\n", message)[0])
        for name, value in self.options.items():
            if _SECRET_NAME.search(name) and isinstance(value, str) and len(value) > 3:
                text = text.replace(value, "***")
        return text + (code[1] if code else "")
