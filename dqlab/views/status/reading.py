"""A project's status, cut to what one page shows: some weeks of nights, and a few loads of one of them."""

import bisect
import datetime as dt
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import pandas as pd

from dqlab.common import display
from dqlab.project import checks
from dqlab.project.report import JudgedLoad
from dqlab.project.store import CheckResult, Load
from dqlab.validation.results.outcome import ERROR, FAILED, PASSED, WARNED

if TYPE_CHECKING:
    from dqlab.project.project import Project

# Six weeks fit 900 pixels. A trend starts three weeks earlier, so that a page's first night has a past.
PAGE_NIGHTS, LEAD_IN = 42, 21
MOST_LOADS = 24
# Their messages and figures tell only of sizes and of the clock.
_FREE_OF_VALUES = (checks.USUAL_SIZE.kind, checks.MAX_AGE.kind, checks.HAS_ROWS.kind)


class Night(NamedTuple):
    """`loads` are the first of `total`."""

    table: str
    date: dt.date
    loads: list[JudgedLoad]
    total: int

    @property
    def results(self) -> dict[str, CheckResult]:
        return {rule_key(load.id, at): one for load, own in self.loads for at, one in enumerate(own)}

    @property
    def broken(self) -> list[str]:
        return [key for key, one in self.results.items() if one.status in (FAILED, ERROR, WARNED)]

    @property
    def first_rule(self) -> str:
        """The first that is broken, or else the size, which has a band to show."""
        passed = {key: one.low is None for key, one in self.results.items() if one.status == PASSED}
        return next(iter([*self.broken, *sorted(passed, key=passed.__getitem__), *self.results]), "")


def rule_key(load: int, place: int) -> str:
    return f"{load}-{place}"


class StatusViewModel:
    """Page 0 has the latest nights. Without `values`, nothing that it gives holds a cell's value."""

    def __init__(self, project: "Project", *, values: bool = True) -> None:
        self.project, self.status, self.values = project, project.status(), values
        self.name = display.printable(project.path.resolve().parent.name or "Project")
        self.pages = -(-len(self.status.calendar) // PAGE_NIGHTS)
        self.failing = {
            name: own._replace(load=self._load(own.load), result=own.result and self._result(own.result))
            for name, own in self.status.failing.items()
        }

    def dates(self, page: int, lead_in: int = 0) -> list[dt.date]:
        stop = max(len(self.status.calendar) - page * PAGE_NIGHTS, 0)
        return self.status.calendar[max(stop - PAGE_NIGHTS - lead_in, 0) : stop]

    def page_of(self, date: dt.date) -> int:
        calendar = self.status.calendar
        return (len(calendar) - bisect.bisect_right(calendar, date)) // PAGE_NIGHTS

    def outcomes(self, page: int) -> dict[tuple[str, dt.date], str]:
        """By table and night. A failure that is no longer open has "was" before it."""
        if not (dates := self.dates(page)):
            return {}
        found = self.status.nights(dates[0], dates[-1])
        is_over = found["outcome"].isin(["failed", "missing", "error"]) & ~found["is_open"]
        words = found["outcome"].mask(is_over, "was " + found["outcome"])
        places = zip(found["table"].tolist(), found["night"].dt.date.tolist(), strict=True)
        return dict(zip(places, words.tolist(), strict=True))

    def night(self, table: str, date: dt.date, most: int = MOST_LOADS) -> Night:
        loads = self.status.loads(table, date)
        shown = [
            JudgedLoad(self._load(load), list(map(self._result, results)))
            for load, results in map(self.status.judged, loads[:most])
        ]
        return Night(table, date, shown, len(loads))

    def trend(self, table: str, result: CheckResult, page: int) -> pd.DataFrame:
        dates = self.dates(page, LEAD_IN)
        found = self.status.trend(table, result.fingerprint, dates[0], dates[-1])
        if self.values or result.kind in _FREE_OF_VALUES:
            return found
        return found.assign(observed=None, low=None, high=None)

    def _load(self, load: Load) -> Load:
        # A load of a database is named by its newest time, and an error may quote a row.
        return load if self.values else replace(load, batch=load.batch and f"load {load.id}", message="")

    def _result(self, result: CheckResult) -> CheckResult:
        return result if self.values or result.kind in _FREE_OF_VALUES else _without_values(result)


def _without_values(result: CheckResult) -> CheckResult:
    is_own_check = result.fingerprint.partition(":")[0] == result.kind
    labels = display.listing([display.cell(str(label)) for label in result.columns])
    rule = result.rule if is_own_check else f"{labels or 'the table'}: {result.kind.replace('_', ' ')}"
    tally = f"{result.failing:,} of {result.tested:,} failed." if result.tested > 1 else ""
    message = tally or (f"Columns: {labels}." if is_own_check and labels else "")
    return result._replace(rule=rule, message=message, observed=None, low=None, high=None, sample=None)
