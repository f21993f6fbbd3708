"""A child process that runs our functions on request, can be killed, and never outlives us."""

import gc
import os
import signal
import socket
import subprocess
import sys
import threading
import traceback
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any, TypeVar

from ..errors import SeparatrixError

T = TypeVar("T")

POLL_SECONDS = 0.1
# The child takes our import path as it is. `-P` keeps the working folder off it until then,
# since that may have an `app` or `models` of its own.
_BOOTSTRAP = (
    f"import sys; sys.path[:] = sys.argv[3:]; from {__name__} import _serve; _serve()"
)

_parent: Connection | None = None


class ChildDiedError(SeparatrixError):
    code = "unavailable"


class Child:
    def __init__(self, niceness: int) -> None:
        ours, theirs = socket.socketpair()
        with theirs:
            arguments = [str(theirs.fileno()), str(niceness), *map(os.path.abspath, sys.path)]
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-c", _BOOTSTRAP, *arguments],
                stdin=subprocess.PIPE,
                pass_fds=[theirs.fileno()],
            )
        self._connection = Connection(ours.detach())

    def resident_bytes(self) -> int:
        """Of the child and any processes of its own."""
        import psutil  # Late: a restart that trains nothing need not pay for it.

        total = 0
        with suppress(psutil.NoSuchProcess):
            child = psutil.Process(self._process.pid)
            for process in (child, *child.children()):
                total += process.memory_info().rss
        return total

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def call(self, function: Callable[[], T], watch: Callable[[Any], None] | None = None) -> T:
        """Run `function` in the child.

        Meanwhile `watch` gets whatever the function passes to `tell_parent`, and None at short
        intervals. It may raise to stop waiting.
        """
        self._talk(lambda: self._connection.send(function))
        while True:
            kind, value = "note", None
            if self._connection.poll(POLL_SECONDS):
                kind, value = self._talk(self._connection.recv)
            if kind == "result":
                return value  # type: ignore[return-value]
            if kind == "error":
                raise value  # type: ignore[misc]
            if watch:
                watch(value)

    def _talk(self, action: Callable[[], T]) -> T:
        try:
            return action()
        except (EOFError, OSError):
            code = self._process.wait()
            how = f"was killed by {signal.Signals(-code).name}" if code < 0 else f"exited ({code})"
            raise ChildDiedError(f"the process {how}") from None

    def close(self) -> None:
        with self._process:
            self._process.kill()
        self._connection.close()


def tell_parent(note: object) -> None:
    if _parent is not None:
        _parent.send(("note", note))


def _serve() -> None:
    global _parent
    # A signal sent to the whole process group is for the service, which winds its children down.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    os.nice(int(sys.argv[2]))
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    _parent = Connection(int(sys.argv[1]))
    with suppress(EOFError, ConnectionError):
        # The first function brings the imports, which make no garbage worth looking for.
        gc.disable()
        function = _parent.recv()
        gc.freeze()
        gc.enable()
        while True:
            _parent.send(_outcome(function))
            del function  # It may hold a whole request.
            function = _parent.recv()


def _outcome(function: Callable[[], object]) -> tuple[str, object]:
    try:
        return "result", function()
    except (SeparatrixError, OSError, MemoryError) as error:
        return "error", error
    except Exception:
        return "error", RuntimeError(traceback.format_exc())


def _exit_with_parent() -> None:
    # Nothing is ever written to our stdin, so this returns when the parent is gone.
    os.read(0, 1)
    os._exit(1)
