"""The latest check of the accepted rules: each thread's report, and the report as a saved state holds it."""

import threading
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field
from typing import Any, NoReturn
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from dqlab.common import arguments, errors
from dqlab.validation.results.outcome import Outcome
from dqlab.validation.results.report import Report
from dqlab.validation.rule_files import serialization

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


_NO_MESSAGE = "The details were not saved."


def report_to_plain(report: Report, *, values: bool) -> dict[str, object]:
    """Messages, observed figures and the names of groups quote the data, so they go only with `values`."""
    return {"rows": int(report._rows), "outcomes": [_entry(one, values) for one in report._outcomes]}


def report_from_plain(held: Mapping[str, Any]) -> Report:
    """The report gives the same verdict and figures. Asked for rows, it says that they are gone."""
    return Report(list(map(_outcome, held["outcomes"])), held["rows"], _no_rows)


def _entry(outcome: Outcome, values: bool) -> dict[str, object]:
    entry = {
        "rule": serialization.to_plain(outcome.rule, grounds=False),
        "status": outcome.status,
        "tested": outcome.tested,
        "failing": outcome.failing,
    }
    if not values:
        return entry
    segments = {name: list(map(_written, column)) for name, column in outcome.segments.items()}
    starts = outcome.segments.get("start", ())
    zones = (str(start.tz) for start in starts if isinstance(start, pd.Timestamp) and start.tz)
    details = {"message": outcome.message, "observed": _written(outcome.observed), "segments": segments}
    return entry | details | {"zone": next(zones, None)}


def _written(value: object) -> object:
    """A group may be named by any value, and a user's metric may give one."""
    if isinstance(value, tuple):
        return {"tuple": list(map(_written, value))}
    try:
        return serialization.written(arguments.scalar(value, "A value"))
    except errors.Error:
        return str(value)


def _outcome(entry: Mapping[str, Any]) -> Outcome:
    segments = {name: serialization.read(column) for name, column in entry.get("segments", {}).items()}
    if zone := entry.get("zone"):
        segments["start"] = pd.to_datetime(segments["start"], utc=True).tz_convert(zone).tolist()
    return Outcome(
        serialization.from_plain(entry["rule"]),
        entry["status"],
        entry.get("message", _NO_MESSAGE),
        entry["tested"],
        entry["failing"],
        serialization.read(entry.get("observed")),
        segments=segments,
    )


def _no_rows(_positions: np.ndarray) -> NoReturn:
    raise errors.RowsUnavailable(
        "This report was saved without its rows. To see them, check the batch again with validate(batch)."
    )
