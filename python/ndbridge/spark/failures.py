"""Carries our errors through Spark, which passes on only an exception's text.

An error travels as a JSON object behind a marker, from Python tasks and from the JVM alike.
"""

import json
from collections.abc import Iterator
from contextlib import contextmanager

from .. import errors

_MARKER = "ndbridge error "


@contextmanager
def sending() -> Iterator[None]:
    """Raises our errors as text that `own_errors` can recover on the driver."""
    try:
        yield
    except errors.Error as error:
        data = {"kind": type(error).__name__.removesuffix("Error"), "message": str(error)[:1500]}
        raise RuntimeError(_MARKER + json.dumps(data)) from None


@contextmanager
def own_errors() -> Iterator[None]:
    """Raises a failure of Spark's as the error of ours that its text carries, if any."""
    try:
        yield
    except errors.Error:
        raise
    except Exception as failure:
        text = str(failure) + str(getattr(failure, "getStackTrace", str)())
        for rest in text.split(_MARKER)[1:]:
            try:
                data = json.JSONDecoder().raw_decode(rest)[0]
                ours = getattr(errors, f"{data['kind']}Error")(data["message"])
            except (ValueError, TypeError, KeyError, AttributeError):
                continue  # the marker in someone else's text
            raise ours from failure
        raise


def first_line(failure: Exception) -> str:
    """What a failure of Spark's says, without its stack trace or py4j's preamble."""
    lines = str(getattr(failure, "java_exception", None) or failure).strip().splitlines()
    return lines[0][:300] if lines else type(failure).__name__
