"""Reaches a store from a forked process.

obstore and hdfs-native start threads that a fork does not copy, and then wait for them for ever.
obstore cannot start them again. So a child that inherited either library starts a helper, a fresh
Python process, and has it make the requests. The helper ends with the child.
"""

import ctypes
import os
import pickle
import socket
import subprocess
import sys
import threading
import weakref
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any

from ..errors import Error, InvalidError, StoreError
from ..runtime.locks import BOOKKEEPING
from ..runtime.paths import Url
from .client import Client, OutageError

_UNPICKLABLE = (
    "a forked process needs storage_options that pickle; "
    "define a credential_provider at the top of a module that can be imported"
)

_clients: "weakref.WeakSet[Client]" = weakref.WeakSet()
_inherited: set[str] = set()  # the modules that were loaded before a fork
_helper: "_Helper | None" = None


class Connection:
    """Calls a client's methods, in this process if that is safe."""

    def __init__(self, kind: type[Client], url: Url, options: Mapping[str, Any]) -> None:
        self._recipe = kind, url, options
        self._library = kind.library
        if self._library not in _inherited:
            self._client = kind(url, options)
            with BOOKKEEPING:
                _clients.add(self._client)

    def call(self, method: str, *arguments: Any) -> Any:
        if self._library not in _inherited:
            return getattr(self._client, method)(*arguments)
        try:
            recipe = pickle.dumps(self._recipe)
        except (pickle.PicklingError, AttributeError, TypeError):
            raise InvalidError(_UNPICKLABLE) from None
        if method == "put":
            arguments = arguments[0], [bytes(part) for part in arguments[1]]
        return _running_helper().ask(recipe, method, arguments)


class _Helper:
    def __init__(self) -> None:
        self.door, theirs = socket.socketpair()
        program = f"import sys; sys.path[:] = sys.argv[1:]; from {__name__} import serve; serve()"
        with theirs:
            self.process = subprocess.Popen(
                [sys.executable, "-c", program, *map(str, sys.path)],
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                start_new_session=True,  # a Ctrl-C is for the child to handle
            )

    def ask(self, *request: Any) -> Any:
        # Each request has a line of its own, so threads need no lock and can wait side by side.
        ours, theirs = socket.socketpair()
        try:
            with ours, ours.makefile("rwb") as line:
                with theirs:
                    socket.send_fds(self.door, [b"."], [theirs.fileno()])
                pickle.dump(request, line)
                line.flush()
                answer = pickle.load(line)
        except (OSError, EOFError, pickle.UnpicklingError) as error:
            raise OutageError("the helper of this forked process ended") from error
        if isinstance(answer, Error):
            raise answer
        return answer


def _running_helper() -> _Helper:
    global _helper
    with BOOKKEEPING:
        if _helper is None or _helper.process.poll() is not None:
            _helper = _Helper()
        return _helper


def serve() -> None:
    """Runs the helper process: answers each request in a thread, until its parent ends."""
    door = socket.socket(fileno=0)
    while lines := socket.recv_fds(door, 1, 1)[1]:
        threading.Thread(target=_answer_request, args=lines, daemon=True).start()
    os._exit(0)


def _answer_request(descriptor: int) -> None:
    gone = suppress(OSError, EOFError, pickle.UnpicklingError)
    with gone, socket.socket(fileno=descriptor) as theirs, theirs.makefile("rwb") as line:
        recipe, method, arguments = pickle.load(line)
        try:
            with BOOKKEEPING:  # this process never forks
                client = _unpickle_client(recipe)
            answer = getattr(client, method)(*arguments)
            answer = bytes(answer) if method == "fetch" else answer
        except Error as error:
            answer = error
        except Exception as error:
            answer = StoreError(f"the helper of this forked process met a {type(error).__name__}")
        pickle.dump(answer, line)


@lru_cache(maxsize=32)
def _unpickle_client(recipe: bytes) -> Any:
    try:
        kind, url, options = pickle.loads(recipe)
    except (AttributeError, ImportError):
        raise InvalidError(_UNPICKLABLE) from None
    return kind(url, options)


def _after_fork() -> None:
    global _helper
    _inherited.update({kind.library for kind in Client.__subclasses__()} & sys.modules.keys())
    for client in _clients:  # never freed, since that too would wait for the missing threads
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(client))
    if _helper:
        _helper.door.close()
        _helper = None


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_after_fork)
