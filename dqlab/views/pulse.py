"""A polled view's threads: one that polls for as long as a browser answers, and one for each refresh."""

import logging
import threading
import time
from collections.abc import Callable

PAUSE = 1.0
# Drawing takes at most a twentieth of the interpreter's time, which the budget needs too.
REST_PER_DRAW = 20
# Nothing tells the kernel that a browser tab was closed, so it asks now and then.
ASK_EVERY, PATIENCE = 5.0, 10.0

log = logging.getLogger(__name__)


class Pulse:
    """Calls `beat` about once a second, and `ask` now and then. It stops when an `answer` fails to come.

    Both run with `lock` held, as must `start`, `answer` and `stop`.
    """

    def __init__(self, beat: Callable[[], None], ask: Callable[[], None]) -> None:
        self.lock = threading.RLock()
        self.is_unanswered = False
        self._beat, self._ask = beat, ask
        self._stopping: threading.Event | None = None
        self._heard_at = 0.0
        self._asked_at: float | None = None

    @property
    def is_going(self) -> bool:
        return self._stopping is not None

    def start(self) -> None:
        self.answer()
        if self._stopping is None:
            self._stopping = threading.Event()
            threading.Thread(target=self._run, args=[self._stopping], name="dqlab-poll", daemon=True).start()

    def answer(self) -> None:
        self._heard_at, self._asked_at, self.is_unanswered = time.monotonic(), None, False

    def stop(self) -> None:
        # No join: the thread may be waiting for the lock that the caller holds.
        if self._stopping is not None:
            self._stopping.set()
        self._stopping, self.is_unanswered = None, False

    def _run(self, stopping: threading.Event) -> None:
        took = 0.0
        while not stopping.wait(max(PAUSE, REST_PER_DRAW * took)):
            with self.lock:
                started = time.thread_time()
                try:
                    if not stopping.is_set():
                        self._listen()
                        self._beat()
                except Exception:
                    log.warning("The explorer could not be redrawn", exc_info=True)
                took = time.thread_time() - started

    def _listen(self) -> None:
        now = time.monotonic()
        if self._asked_at is None:
            if now - self._heard_at >= ASK_EVERY:
                self._asked_at = now
                self._ask()
        elif now - self._asked_at >= PATIENCE:
            self.stop()
            self.is_unanswered = True
