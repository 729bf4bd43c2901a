"""Keeps the secrets among storage options out of messages and pickles."""

import re
import uuid
from collections.abc import Iterator, Mapping
from typing import Any

_SECRET_NAME = re.compile(r"key|secret|token|password|credential|sas|header|proxy", re.IGNORECASE)
# By a random ticket: the options that this process has pickled. A forked worker inherits them.
_withheld: dict[str, Mapping[str, Any]] = {}


def secret_texts(options: Mapping[str, Any]) -> Iterator[str]:
    """Yields the values of the options whose names mark them as secret, at any depth."""
    for name, value in options.items():
        if isinstance(value, Mapping):
            yield from secret_texts(value)
        elif _SECRET_NAME.search(name) and isinstance(value, str) and len(value) > 3:
            yield value


def withhold(options: Mapping[str, Any]) -> tuple[Mapping[str, Any], str | None]:
    """Gives the options without their secrets, and if there were any, a ticket for `redeem`."""
    if (public := _without_secrets(options)) == options:
        return public, None
    known = (ticket for ticket, whole in _withheld.copy().items() if whole == options)
    ticket = next(known, uuid.uuid4().hex)
    _withheld[ticket] = options
    return public, ticket


def remember(by_ticket: Mapping[str, Any]) -> None:
    """Takes over the options that a parent process has sent."""
    _withheld.update(by_ticket)


def redeem(ticket: str | None) -> Mapping[str, Any] | None:
    """Gives the whole options for a ticket, or None in a process that never had them."""
    return _withheld.get(ticket or "")


def _without_secrets(options: Mapping[str, Any]) -> dict[str, Any]:
    kept = {name: value for name, value in options.items() if not _SECRET_NAME.search(name)}
    return {name: _without_secrets(v) if isinstance(v, Mapping) else v for name, v in kept.items()}
