"""The latest check of the accepted rules, and each thread's report on the batch that it appended."""

import threading
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from weakref import WeakKeyDictionary

from dqlab.validation.report import Report

_Reports = WeakKeyDictionary[threading.Thread, Report]


@dataclass(frozen=True, eq=False)
class LastCheck:
    """`batch_id` is that of the batch which `report` is about, if it was appended with one."""

    report: Report | None = None
    batch_id: Hashable = None
    _by_thread: _Reports = field(default_factory=_Reports)

    def for_this_thread(self) -> Report | None:
        """The main thread gets its own report once. After that it watches what other threads append."""
        thread = threading.current_thread()
        look_up = self._by_thread.pop if thread is threading.main_thread() else self._by_thread.get
        return look_up(thread, self.report)

    def after_append(self, report: Report, batch_id: Hashable) -> "LastCheck":
        return LastCheck(
            report, batch_id, _Reports({**self._of_other_threads(), threading.current_thread(): report})
        )

    def after_validation(self, report: Report) -> "LastCheck":
        return LastCheck(report, None, _Reports(self._of_other_threads()))

    def note_retry(self, batch_id: Hashable, check_again: Callable[[], Report]) -> None:
        """A batch that comes again changes nothing, but its caller still asks for its verdict."""
        first = self.report if batch_id == self.batch_id else None
        self._by_thread[threading.current_thread()] = check_again() if first is None else first

    def _of_other_threads(self) -> dict[threading.Thread, Report]:
        # By keyrefs, which is a copy: the main thread may take its report out meanwhile.
        threads = (thread for reference in self._by_thread.keyrefs() if (thread := reference()))
        others = (one for one in threads if one.is_alive() and one is not threading.current_thread())
        return {one: report for one in others if (report := self._by_thread.get(one)) is not None}
