"""Finds our own errors inside Spark's, where they arrive as the text of a stack trace."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from .. import errors

_OURS = re.compile(r"ndbridge(?:_\w+\.errors\.(\w+)Error|\.(\w+)Exception)[:)] (.+)")


@contextmanager
def own_errors() -> Iterator[None]:
    try:
        yield
    except errors.Error:
        raise
    except Exception as failure:
        text = str(failure) + str(getattr(failure, "getStackTrace", str)())
        found = _OURS.search(text)
        if not found:
            raise
        kind = getattr(errors, f"{found[1] or found[2]}Error", errors.Error)
        raise kind(found[3]) from failure
