"""The findings for a live view: the quick ones at once, and those of single cells once the data rests."""

import copy
import threading
import time
import weakref
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

from dqlab.views.jobs import Worker

if TYPE_CHECKING:
    from dqlab.detectors.finding import Findings
    from dqlab.quality import DataQuality

SHORTEST_REST = 1.0
# A search that the data overtook slowed the user's code for nothing, so the next one waits longer.
REST_PER_WASTE = 4
# These list no cells if their fix is of whole rows, or is a question.
_MENDABLE = ("duplicate_rows", "duplicate_keys", "duplicate_times", "numbers_as_text", "dates_as_text")


class Found(NamedTuple):
    """`mendable` are the rows of `findings.to_frame()` that have a fix. `aside` says what is left out."""

    findings: "Findings"
    aside: str = ""
    mendable: frozenset[int] = frozenset()


def quick(dq: "DataQuality", aside: str = "single cells are not checked here") -> Found:
    return Found(dq.findings(cells=False), aside)


class BackgroundSearch:
    """It searches only once it has a page's lock to draw under."""

    def __init__(self, dq: "DataQuality", on_end: Callable[[], None], is_shown: Callable[[], bool]) -> None:
        self._dq, self._on_end, self._is_shown = dq, on_end, is_shown
        self._worker = Worker(self._ended)
        self._is_live = False
        self._timer: threading.Timer | None = None
        self._rest = SHORTEST_REST
        self._awaited: int | None = None
        self._found: tuple[int, Found] | None = None

    def share(self, lock: threading.RLock) -> None:
        self._worker.lock, self._is_live = lock, True

    def close(self) -> None:
        self._is_live = False
        self._worker.close()
        if self._timer is not None:
            self._timer.cancel()

    def read(self) -> Found:
        revision = self._dq.revision
        if self._found is not None and self._found[0] == revision:
            return self._found[1]
        self._found = None
        if not self._is_live:
            return quick(self._dq)
        found = quick(self._dq, "single cells are checked once the data rests…")
        if revision != self._awaited:
            self._awaited = revision
            self._wait()
        return found

    def _wait(self) -> None:
        if self._timer is not None:
            self._timer.cancel()
        # Weakly, so that a timer which is winding down does not keep a closed view's data.
        ring = weakref.WeakMethod(self._ring)
        self._timer = threading.Timer(self._rest, lambda: (method := ring()) and method())
        self._timer.daemon = True
        self._timer.start()

    def _ring(self) -> None:
        with self._worker.lock:
            if not (self._is_live and self._is_shown()):
                self._awaited = None
                return
            if (revision := self._dq.revision) != self._awaited:
                return  # The next drawing waits anew.
            if self._worker.job is not None or any(one.status == "running" for one in self._dq.streams):
                return self._wait()
            snapshot, began = copy.copy(self._dq), time.monotonic()

            def keep(found: Found) -> None:
                is_wasted = revision != self._dq.revision
                self._rest = max(SHORTEST_REST, is_wasted * REST_PER_WASTE * (time.monotonic() - began))
                self._found = None if is_wasted else (revision, found)

            self._worker.start("", lambda **_pace: _searched(snapshot), keep)

    def _ended(self) -> None:
        if self._found is not None:
            self._on_end()


def _searched(dq: "DataQuality") -> Found:
    try:
        findings = dq.findings()
        kinds: Any = findings.to_frame()["kind"]
        mendable = {*findings.cells()["finding"].unique(), *kinds.index[kinds.isin(_MENDABLE)]}
    except Exception as error:
        return quick(dq, f"single cells could not be checked ({type(error).__name__}: {error})")
    return Found(findings, mendable=frozenset(map(int, mendable)))
