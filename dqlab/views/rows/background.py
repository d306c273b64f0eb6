"""Work that the Rows tab does not wait for."""

from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

from dqlab.views.scheduler import Scheduler, Task, Worker

T = TypeVar("T")


class Background(Generic[T]):
    """The `result` for the subject that was last wanted. Work on an earlier one ends unseen."""

    def __init__(self, scheduler: Scheduler, on_end: Task) -> None:
        self._worker = Worker(scheduler, on_end)
        self._subject: Hashable = None
        self._found: dict[Hashable, T | Exception] = {}

    @property
    def result(self) -> T | None:
        return None if isinstance(found := self._found.get(self._subject), Exception) else found

    @property
    def failure(self) -> Exception | None:
        return found if isinstance(found := self._found.get(self._subject), Exception) else None

    def want(self, subject: Hashable, work: Callable[[], T]) -> None:
        """While it is busy this starts nothing, so `on_end` must ask again."""

        def attempt(**_pace: object) -> dict[Hashable, T | Exception]:
            try:
                return {subject: work()}
            except Exception as error:
                return {subject: error}

        self._subject = subject
        if subject not in self._found:
            self._found = {}
            self._worker.start("", attempt, self._found_anew)

    def forget(self) -> None:
        self._subject, self._found = None, {}

    def close(self) -> None:
        self._worker.close()

    def _found_anew(self, found: dict[Hashable, T | Exception]) -> None:
        self._found = found
