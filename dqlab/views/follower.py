"""Redraws a view when its data changes, without slowing a stream of appends."""

import logging
import threading
import time
from collections.abc import Callable
from typing import TYPE_CHECKING

from IPython import get_ipython

if TYPE_CHECKING:
    from dqlab.quality import DataQuality

SHORTEST_REST = 0.4
# Resting four times as long as a redraw took leaves the user's code four fifths of the time.
REST_PER_REDRAW = 4
# The timer comes late, so that a loop which is still appending redraws on its own thread.
TIMER_DELAY = 0.25

log = logging.getLogger(__name__)


class Follower:
    """Calls `redraw`, holding `lock`, after changes to `dq`: at once if rested, and always after the last."""

    def __init__(self, dq: "DataQuality", redraw: Callable[[], None], lock: threading.RLock) -> None:
        self._dq = dq
        self._redraw = redraw
        self._lock = lock
        self._drawn: int | None = None
        self._rested_at = 0.0
        self._timer: threading.Timer | None = None
        self._drawing = False
        self._stopped = False
        self._unsubscribe = dq.subscribe(self._changed)
        self._shell = get_ipython()
        if self._shell is not None:
            # Nothing announces an edit of the followed frame, so look after every cell.
            self._shell.events.register("post_run_cell", self.catch_up)

    def catch_up(self, _cell_result: object = None) -> None:
        """Redraw now, if the view is behind. Never raises: the caller may be the user's `append`."""
        with self._lock:
            if self._stopped or self._drawing:
                return
            self._drawing = True  # Reading the data may itself announce a change.
            try:
                self._redraw_if_behind()
            except Exception:
                log.warning("The explorer could not be redrawn", exc_info=True)
            finally:
                self._drawing = False

    def stop(self) -> None:
        self._stopped = True
        self._unsubscribe()
        if (timer := self._timer) is not None:
            timer.cancel()
        if self._shell is not None:
            self._shell.events.unregister("post_run_cell", self.catch_up)

    def _redraw_if_behind(self) -> None:
        started = time.monotonic()
        revision = self._dq.revision
        if revision == self._drawn:
            return
        try:
            self._redraw()
            self._drawn = revision
        finally:
            now = time.monotonic()
            self._rested_at = now + max(SHORTEST_REST, REST_PER_REDRAW * (now - started))

    def _changed(self) -> None:
        # An append never waits for a redraw on another thread.
        if time.monotonic() >= self._rested_at and self._lock.acquire(blocking=False):
            try:
                self.catch_up()
            finally:
                self._lock.release()
        elif self._timer is None and not self._stopped:
            rest = max(0, self._rested_at - time.monotonic())
            timer = self._timer = threading.Timer(rest + TIMER_DELAY, self._ring)
            timer.daemon = True
            timer.start()

    def _ring(self) -> None:
        self._timer = None
        self._changed()
