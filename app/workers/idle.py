"""Child processes that wait a while for more work, since starting one takes half a second."""

import time
from contextlib import suppress
from queue import Empty, LifoQueue

from separatrix.models.parallel.processes import Child, ChildDiedError

IDLE_SECONDS = 60
ANSWER_SECONDS = 2


class IdleChildren:
    def __init__(self) -> None:
        self._children: LifoQueue[Child] = LifoQueue()
        self._last_used = 0.0

    def put(self, child: Child) -> None:
        self._last_used = time.monotonic()
        self._children.put(child)

    def take(self) -> Child | None:
        """One that still answers."""
        with suppress(Empty):
            while child := self._children.get_nowait():
                if _answers(child):
                    return child
                child.close()
        return None

    def close_if_unused(self) -> None:
        if time.monotonic() - self._last_used > IDLE_SECONDS:
            self.close()

    def close(self) -> None:
        with suppress(Empty):
            while True:
                self._children.get_nowait().close()


def _answers(child: Child) -> bool:
    deadline = time.monotonic() + ANSWER_SECONDS

    def watch(_note: object) -> None:
        if time.monotonic() > deadline:
            raise TimeoutError

    try:
        child.call(bool, watch)
    except (ChildDiedError, TimeoutError):
        return False
    return True
