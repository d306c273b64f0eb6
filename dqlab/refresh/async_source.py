"""Pulling one batch at a time from an async iterable. It is imported only for one, as asyncio is slow to."""

import asyncio
import contextlib
import threading
from collections.abc import AsyncIterable
from concurrent.futures import Future

from dqlab.common import errors


class AsyncSource:
    """It runs on the caller's event loop, to which its queues and sockets belong, or else on a new one."""

    def __init__(self, batches: AsyncIterable[object], end: object) -> None:
        self._batches, self._end, self._task = aiter(batches), end, Future[None]()
        self._users_loop = _running_loop()
        self._loop = self._users_loop or asyncio.new_event_loop()
        if self._users_loop is None:
            threading.Thread(target=self._serve, name="dqlab-source", daemon=True).start()

    @property
    def runs_on_this_thread(self) -> bool:
        return self._users_loop is not None and self._users_loop is _running_loop()

    def _serve(self) -> None:
        with asyncio.Runner(loop_factory=lambda: self._loop):
            self._loop.run_forever()

    def pull(self) -> Future:
        answer: Future = Future()

        async def fetch() -> None:
            try:
                answer.set_result(await anext(self._batches, self._end))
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
            if self._users_loop is None:
                self._loop.call_soon_threadsafe(self._loop.stop)


def _running_loop() -> asyncio.AbstractEventLoop | None:
    try:
        return asyncio.get_running_loop()
    except RuntimeError:
        return None
