"""Pulling one batch at a time from an iterable or an async iterable, with no caller blocked."""

import asyncio
import contextlib
import queue
import threading
from collections.abc import AsyncIterable, Iterable, Iterator, Mapping
from concurrent.futures import Future

from dqlab.common import errors

END = object()


def source_of(batches: object) -> "BatchSource | AsyncSource":
    if isinstance(batches, AsyncIterable):
        return AsyncSource(batches)
    if hasattr(batches, "shape") and hasattr(batches, "columns"):
        raise errors.BadType("follow takes batches, not one frame. For one, use append, or give [frame].")
    if isinstance(batches, str | bytes | Mapping) or not isinstance(batches, Iterable):
        hint = " Call it first." if callable(batches) else ""
        raise errors.BadType(f"follow takes an iterable of frames, not {type(batches).__name__}.{hint}")
    return BatchSource(batches)


class BatchSource:
    """Its thread is a daemon, as an iterator that blocks cannot be interrupted."""

    users_loop = None

    def __init__(self, batches: Iterable[object]) -> None:
        self._asked: queue.SimpleQueue[Future | None] = queue.SimpleQueue()
        threading.Thread(target=self._serve, args=[iter(batches)], name="dqlab-source", daemon=True).start()

    def _serve(self, batches: Iterator[object]) -> None:
        while (answer := self._asked.get()) is not None:
            try:
                answer.set_result(next(batches, END))
            except BaseException as cause:
                answer.set_exception(cause)

    def pull(self) -> Future:
        self._asked.put(answer := Future[object]())
        return answer

    def close(self) -> None:
        self._asked.put(None)


class AsyncSource:
    """It runs on the caller's event loop, to which its queues and sockets belong, or else on a new one."""

    def __init__(self, batches: AsyncIterable[object]) -> None:
        self._batches, self._task = aiter(batches), Future[None]()
        self.users_loop = running_loop()
        self._loop = self.users_loop or asyncio.new_event_loop()
        if self.users_loop is None:
            threading.Thread(target=self._serve, name="dqlab-source", daemon=True).start()

    def _serve(self) -> None:
        with asyncio.Runner(loop_factory=lambda: self._loop):
            self._loop.run_forever()

    def pull(self) -> Future:
        answer: Future = Future()

        async def fetch() -> None:
            try:
                answer.set_result(await anext(self._batches, END))
            except asyncio.CancelledError:
                answer.set_exception(
                    errors.BadValue("It was cancelled, as happens when its event loop ends.")
                )
            except BaseException as cause:
                answer.set_exception(cause)

        if self._loop.is_closed():
            raise errors.BadValue("The event loop that the batches came from was closed.")
        self._task = asyncio.run_coroutine_threadsafe(fetch(), self._loop)
        return answer

    def close(self) -> None:
        with contextlib.suppress(RuntimeError):  # The loop is closed already.
            self._task.cancel()
            if self.users_loop is None:
                self._loop.call_soon_threadsafe(self._loop.stop)


def running_loop() -> asyncio.AbstractEventLoop | None:
    try:
        return asyncio.get_running_loop()
    except RuntimeError:
        return None
