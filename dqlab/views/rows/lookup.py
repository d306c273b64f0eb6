"""The search for the rows of a finding, a rule, a fix or a database. It may take long, so has a thread."""

from dqlab.browsing.source import Query, RowSource
from dqlab.views.component import Component
from dqlab.views.scheduler import Task


class RowLookup:
    """The source keeps what is found, so that a query with these filters is quick afterwards."""

    def __init__(self, owner: Component, on_end: Task, on_progress: Task) -> None:
        self._worker = owner.worker(on_end, on_progress)
        self._started: tuple[object, ...] = ()

    @property
    def share(self) -> float:
        return self._worker.job.share if self._worker.job else 0.0

    def cancel(self) -> None:
        self._worker.abandon()
        self._started = ()

    def is_pending(self, source: RowSource, query: Query) -> bool:
        """Starts it if need be, or raises its error. As it waits for an earlier one, `on_end` asks again."""
        if not query.is_filtered:
            return False
        if self._worker.job is None and (wanted := (source.version, query)) != self._started:
            self._started = wanted
            self._worker.follow("Finding the rows…", lambda: source.count(query), lambda _count: None)
        if self._worker.failure is not None:
            raise self._worker.failure
        return self._worker.job is not None
