"""A child process that runs functions on request, can be killed, and ends with its parent.

Unlike `multiprocessing`, it neither forks our threads nor imports the user's script again.
"""

import os
import pickle
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import IO, Any, TypeVar, cast

from separatrix.models.errors import SeparatrixError
from separatrix.models.parallel import child
from separatrix.models.parallel.child import tell_parent as tell_parent

T = TypeVar("T")

_MAIN = f"import sys; sys.path[:] = sys.argv[3:]; from {child.__name__} import main; main()"


class ChildDiedError(SeparatrixError):
    code = "unavailable"


class Child:
    """Starts a Python process. `close` it when done.

    Args:
        niceness: How much to lower its priority.
        env: Environment variables to add.
        quiet: Discard what it prints.
    """

    def __init__(
        self,
        niceness: int = 0,
        *,
        env: Mapping[str, str] | None = None,
        quiet: bool = False,
    ) -> None:
        # The working folder stays off the path (see also -P), unless we were imported from it.
        home = Path(__file__).parents[3].resolve()
        folders = map(Path, sys.path)
        path = [str(p.absolute()) for p in folders if p.is_absolute() or p.resolve() == home]
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-c", _MAIN, str(os.getpid()), str(niceness), *path],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL if quiet else None,
            env={**os.environ, **(env or {})},
        )
        self._requests = cast(IO[bytes], self._process.stdin)
        self._replies: SimpleQueue[tuple[str, Any]] = SimpleQueue()
        threading.Thread(target=self._receive, name="child", daemon=True).start()

    @property
    def exit_code(self) -> int | None:
        """None while it runs, and negative if a signal ended it."""
        return self._process.poll()

    def resident_bytes(self, *, children: bool = True) -> int:
        """The memory of the child, and of its own children, which take longer to find."""
        import psutil  # Late, so that a service that trains nothing starts sooner.

        total = 0
        with suppress(psutil.NoSuchProcess):
            own = psutil.Process(self._process.pid)
            for process in (own, *own.children()) if children else (own,):
                total += process.memory_info().rss
        return total

    def call(self, function: Callable[[], T], watch: Callable[[Any], None] = lambda _: None) -> T:
        """Run a picklable `function` in the child, or raise `ChildDiedError`.

        Meanwhile `watch` gets whatever the function passes to `tell_parent`, and None at short
        intervals. It may raise to stop waiting, after which the child can only be closed.
        """
        request = pickle.dumps(function, pickle.HIGHEST_PROTOCOL)
        with suppress(OSError):  # The child has died, which `_receive` reports.
            self._requests.write(request)
            self._requests.flush()
        del request
        while True:
            kind, value = "note", cast(Any, None)
            with suppress(Empty):
                kind, value = self._replies.get(timeout=child.POLL_SECONDS)
            if kind == "result":
                return cast(T, value)
            if kind == "error":
                raise value
            if kind == "closed":
                self._replies.put((kind, value))  # For any later call.
                code = self._process.wait()
                how = f"exited ({code})"
                if code < 0:
                    how = f"was killed by {signal.Signals(-code).name}"
                raise ChildDiedError(f"the process {how}")
            watch(value)

    def close(self) -> None:
        self._process.kill()
        self._process.wait()
        with suppress(OSError):
            self._requests.close()

    def _receive(self) -> None:
        with cast(IO[bytes], self._process.stdout) as stream:
            try:
                while True:
                    self._replies.put(pickle.load(stream))
            except EOFError:
                pass
            except Exception:  # A reply is cut short or unreadable, so no later one can be read.
                self._process.kill()
        self._replies.put(("closed", None))
