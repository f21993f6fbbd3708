"""The main loop of a child process. It imports only the standard library, so it starts quickly.

The parent pickles functions to standard input. The child answers each on standard output, with
any number of notes and then a result or an error.
"""

import gc
import os
import pickle
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable
from typing import IO

POLL_SECONDS = 0.05

_replies: IO[bytes] | None = None


def tell_parent(note: object) -> None:
    """Send a note to the `watch` of `Child.call`. Outside a child, this does nothing."""
    _reply("note", note)


def main() -> None:
    global _replies
    parent, niceness = map(int, sys.argv[1:3])
    _replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # Otherwise a stray `print` would corrupt the replies.
    # A signal to the whole process group is meant for the parent, which then ends its children.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    if os.name == "posix":
        os.nice(niceness)
        threading.Thread(target=_exit_when_orphaned, args=[parent], daemon=True).start()
    try:
        # Unpickling the first function imports its modules, which is faster without collection.
        gc.disable()
        function = pickle.load(sys.stdin.buffer)
        gc.freeze()
        gc.enable()
        while True:
            _reply(*_outcome(function))
            del function  # It may hold a whole request.
            function = pickle.load(sys.stdin.buffer)
    except (EOFError, BrokenPipeError):
        os._exit(0)


def _reply(kind: str, value: object) -> None:
    if _replies is not None:
        pickle.dump((kind, value), _replies, pickle.HIGHEST_PROTOCOL)
        _replies.flush()


def _outcome(function: Callable[[], object]) -> tuple[str, object]:
    try:
        return "result", function()
    except (OSError, MemoryError) as error:
        return "error", error
    except Exception as error:
        from separatrix.models.errors import SeparatrixError

        expected = isinstance(error, SeparatrixError)
        return "error", error if expected else RuntimeError(traceback.format_exc())


def _exit_when_orphaned(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(POLL_SECONDS)
    os._exit(1)
