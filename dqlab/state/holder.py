"""The current state: it follows a frame, changes one step at a time, and tells who is listening."""

import logging
import threading
from collections.abc import Callable, Mapping

import pandas as pd

from dqlab.common.files import FileVersions
from dqlab.engines.sources import Source
from dqlab.state.state import State
from dqlab.table.watch import Watch

log = logging.getLogger("dqlab")


class StateRef:
    def __init__(self, state: State, followed: pd.DataFrame | None = None) -> None:
        self._state, self.revision = state, 0
        self._watch = None if followed is None else Watch(followed)
        self.source: Source | None = None
        self._lock, self.files = threading.RLock(), FileVersions()
        self._listeners: dict[object, Callable[[], None]] = {}

    def current(self, *, thorough: bool = True) -> State:
        """With any edit of the followed frame taken in."""
        if self._watch is not None:
            with self._lock:
                if self._watch and (frame := self._watch.edited_frame(thorough=thorough)) is not None:
                    self._watch, self._state = Watch(frame), self._state.edited(frame)
                    self.revision += 1
        return self._state

    def change(self, step: Callable[[State], State], *, new_base: object = None) -> None:
        """If the step raises, nothing has changed. Another frame as `new_base` ends the following."""
        with self._lock:
            # An edit that is not noticed here is at the next read.
            before = self.current(thorough=False) if new_base is None else self._state
            after, watch = step(before), self._watch
            if after is before:
                return
            if new_base is not None:
                watch = Watch(new_base) if watch and watch.is_of(new_base) else None
            self._state, self._watch = after, watch
            self.revision += 1
        for listener in list(self._listeners.values()):
            try:
                listener()
            except Exception:
                log.warning("A subscriber failed after a change", exc_info=True)

    def configure(self, given: Mapping[str, object]) -> None:
        self.change(lambda state: state.configured(given))

    def subscribe(self, listener: Callable[[], None]) -> Callable[[], None]:
        token = object()
        self._listeners[token] = listener

        def stop() -> None:
            self._listeners.pop(token, None)

        return stop
