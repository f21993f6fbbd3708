"""The places in the serving process where `infer` runs: the event loop, and threads."""

import asyncio
from collections.abc import Callable
from concurrent.futures import CancelledError, ThreadPoolExecutor
from typing import TypeVar, TypeVarTuple

from separatrix.app.inference.cache import model_cache
from separatrix.app.inference.infer import Answer, infer, scoring_key
from separatrix.app.inference.model import ServedModel, StoredVersion
from separatrix.app.inference.request import InferenceRequest
from separatrix.app.settings import Settings
from separatrix.models.progress import Progress

T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")

_ENOUGH_REQUESTS = 32

_Group = list[tuple[InferenceRequest, asyncio.Future[Answer]]]


class Executor:
    def __init__(self, settings: Settings) -> None:
        self._cache = model_cache(settings)
        self._groups: dict[tuple[ServedModel, object], _Group] = {}
        # Its own threads, so that slow scoring never queues ahead of a reload.
        self._threads = ThreadPoolExecutor(2, "scoring")
        self._explaining = ThreadPoolExecutor(1, "explaining")

    async def load(self, stored: StoredVersion) -> ServedModel:
        return self._cache.get(stored) or await self.in_thread(self._cache.load, stored)

    def in_thread(self, work: Callable[[*Arguments], T], *given: *Arguments) -> asyncio.Future[T]:
        return asyncio.wrap_future(self._threads.submit(work, *given))

    def infer_on_loop(
        self, model: ServedModel, request: InferenceRequest
    ) -> asyncio.Future[Answer]:
        """With the requests that arrive together. No timer is set, so a lone one does not wait."""
        key = model, scoring_key(request.options)
        answer: asyncio.Future[Answer] = asyncio.Future()
        if key not in self._groups:
            self._groups[key] = []
            answer.get_loop().call_soon(self._run_when_complete, key, 0)
        self._groups[key].append((request, answer))
        return answer

    async def infer_in_thread(self, model: ServedModel, request: InferenceRequest) -> Answer:
        """Explanations queue only behind each other, and stop when they are cancelled."""

        def stop_if_cancelled(*_: object) -> None:
            if cancelled:
                raise CancelledError

        threads, cancelled = self._explaining if request.explain else self._threads, False
        try:
            call = threads.submit(infer, model, [request], Progress(stop_if_cancelled))
            return (await asyncio.wrap_future(call))[0]
        finally:
            cancelled = True

    def close(self) -> None:
        self._threads.shutdown(cancel_futures=True)
        self._explaining.shutdown(cancel_futures=True)

    def _run_when_complete(self, key: tuple[ServedModel, object], size_before: int) -> None:
        """A group is complete once a turn of the event loop has added nothing to it."""
        size = len(self._groups[key])
        if size_before < size < _ENOUGH_REQUESTS:
            asyncio.get_running_loop().call_soon(self._run_when_complete, key, size)
        elif group := [each for each in self._groups.pop(key) if not each[1].cancelled()]:
            _run(key[0], group)


def _run(model: ServedModel, group: _Group) -> None:
    try:
        answers = infer(model, [request for request, _ in group])
    except Exception as error:
        if len(group) == 1:
            group[0][1].set_exception(error)
        else:  # An error belongs to one request, so each is tried alone.
            for each in group:
                _run(model, [each])
    else:
        for (_, future), answer in zip(group, answers, strict=True):
            future.set_result(answer)
