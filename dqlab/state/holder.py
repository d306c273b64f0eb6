"""The current state: it follows the data, changes one step at a time, and tells who is listening."""

import functools
import logging
import threading
from collections.abc import Callable, Hashable, Mapping
from typing import Concatenate, ParamSpec, TypeVar

import pandas as pd

from dqlab.common.files import FileVersions
from dqlab.engines.sources import Source
from dqlab.engines.sql.connect import is_sql_engine
from dqlab.state import scanning
from dqlab.state.options import Options
from dqlab.state.state import State
from dqlab.table.watch import Watch

T = TypeVar("T")
P = ParamSpec("P")
Owner = TypeVar("Owner", bound="HasState")
log = logging.getLogger("dqlab")
# The options whose change needs the rows.
_NEED_ROWS = ("time", "window", "window_rows", "tz", "by", "key", "max_pairs", "summaries")
_NEVER = object()
_SLOT = "_dqlab_state"


class StateRef:
    """It may follow a pandas frame, or a `source`, which it scans when first asked and after each edit."""

    def __init__(self, state: State, followed: pd.DataFrame | Source | None = None) -> None:
        self._state, self.revision = state, 0
        self._watch = Watch(followed) if isinstance(followed, pd.DataFrame) else None
        self.source = None if isinstance(followed, pd.DataFrame) else followed
        self._scanned_version: Hashable = _NEVER
        self._lock, self.files = threading.RLock(), FileVersions()
        self._listeners: dict[object, Callable[[], None]] = {}

    def current(self, *, thorough: bool = True) -> State:
        """With any edit of what it follows taken in."""
        if self._watch or self.source:
            with self._lock:
                if self._watch and (frame := self._watch.edited_frame(thorough=thorough)) is not None:
                    self._watch, self._state = Watch(frame), self._state.edited(frame)
                    self.revision += 1
                elif self.source and (version := self.source.version) != self._scanned_version:
                    self._state = scanning.rescanned(self._state, self.source, self._state.options)
                    self._scanned_version, self.revision = version, self.revision + 1
        return self._state

    def change(self, step: Callable[[State], State], *, new_base: object = None) -> None:
        """If the step raises, nothing has changed. Other data as `new_base` ends the following."""
        with self._lock:
            # An edit that is not noticed here is at the next read.
            before = self.current(thorough=False) if new_base is None else self._state
            after, watch = step(before), self._watch
            if after is before:
                return
            if new_base is not None:
                watch, self.source = Watch(new_base) if watch and watch.is_of(new_base) else None, None
            self._state, self._watch = after, watch
            self.revision += 1
        for listener in list(self._listeners.values()):
            try:
                listener()
            except Exception:
                log.warning("A subscriber failed after a change", exc_info=True)

    def configure(self, given: Mapping[str, object]) -> None:
        """A source is scanned for new options unless the summaries at hand will do."""
        with self._lock:
            if source := self.source:
                before, options = self._state.options, self._state.options.changed(given)
                names = (*_NEED_ROWS, "keep_rows") if is_sql_engine(source) else _NEED_ROWS
                is_new = any(getattr(options, name) != getattr(before, name) for name in names)
                if is_new or self._scanned_version is _NEVER:
                    state = scanning.rescanned(self._state, source, options)
                    self._scanned_version = source.version
                    return self.change(lambda _: state)
        return self.change(lambda state: state.configured(given))

    def follow_anew(self, source: Source) -> None:
        """All the data makes way for that of a source."""
        with self._lock:
            blank = self._state.synced(pd.DataFrame())
            state = scanning.rescanned(blank, source, blank.options)
            self._watch, self.source, self._scanned_version = None, source, source.version
            self.change(lambda _: state)

    def consistently(self, work: Callable[[], T]) -> T:
        """With all its queries in one snapshot, if it follows a table in a database."""
        if not is_sql_engine(source := self.source):
            return work()
        with self._lock:
            return source.revising(work)

    def subscribe(self, listener: Callable[[], None]) -> Callable[[], None]:
        token = object()
        self._listeners[token] = listener

        def stop() -> None:
            self._listeners.pop(token, None)

        return stop

    def subscribe_with(self, other: "StateRef", listener: Callable[[], None]) -> Callable[[], None]:
        """To its own changes and to those of `other`, for one whose state is made from the other's."""
        stops = StateRef.subscribe(self, listener), other.subscribe(listener)

        def stop() -> None:
            for one in stops:
                one()

        return stop

    def follows(self, frame: pd.DataFrame) -> bool:
        return self._watch is not None and self._watch.is_of(frame)


class HasState:
    """A DataQuality, as the layers below it know it."""

    __slots__ = ("__weakref__", "_holder")
    _holder: StateRef

    @property
    def _state(self) -> State:
        return self._holder.current()


def consistent(method: Callable[Concatenate[Owner, P], T]) -> Callable[Concatenate[Owner, P], T]:
    """For a public call that may read from a database."""

    @functools.wraps(method)
    def call(owner: Owner, /, *args: P.args, **given: P.kwargs) -> T:
        return owner._holder.consistently(lambda: method(owner, *args, **given))

    return call


def state_of(owner: HasState) -> State:
    return owner._state


def of_frame(frame: pd.DataFrame) -> StateRef:
    """The state behind `frame.dq`. In the frame's own __dict__, it is freed with it and never copied."""
    if _SLOT not in frame.__dict__:
        frame.__dict__.setdefault(_SLOT, StateRef(State().synced(frame), frame))
    return frame.__dict__[_SLOT]


def options_of(data: object) -> Options:
    """Those that were given to the `.dq` of a pandas frame, and else the defaults."""
    has_state = isinstance(data, pd.DataFrame) and _SLOT in data.__dict__
    return of_frame(data).current().options if has_state else Options()
