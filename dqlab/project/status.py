"""How a project's tables stand, and how they fared night by night. It is all that the status page shows."""

import datetime as dt
from collections import Counter
from functools import cached_property
from itertools import pairwise

import pandas as pd

from dqlab.common import display
from dqlab.project.config import ProjectConfig
from dqlab.project.report import JudgedLoad
from dqlab.project.store import OPEN, Backlog, Load, ProjectRun, Store
from dqlab.validation.results.outcome import STATUSES

# A nightly run with two hours to spare, for a project whose runs have no rhythm yet.
_DAY_AND_SLACK = pd.Timedelta("26h")
# The usual pause is the 90th percentile of these, so a free weekend counts and one outage does not.
_RECENT_RUNS, _FEWEST_PAUSES, _USUAL_SHARE, _SLACK = 50, 4, 0.9, 1.25
# A longer stretch with no load at all is left out of the calendar, so one misdated file cannot fill it.
_LONGEST_GAP = 7
_WORST_FIRST = ("failed", "missing", "error")
_PREDICATES = {"failed": "failing", "missing": "overdue", "error": "in error"}


class ProjectStatus(display.Result):
    """What `Project.status` read in the store. The history is read when it is asked for.

    Attributes
    ----------
    tables
        Each table's status: "failed", "missing", "error", "passed", "unguarded" or "no loads". Those that
        are failing come first. A pipeline that records its jobs here is the table "job:NAME".
    failing
        For each table that has open loads: their number `loads`, their first night `since`, and the newest
        `load` of the worst with its worst `result`.
    last_run
        The newest run, or None. It has no `exit_status` if it is going on or was stopped.
    due
        The time by which another run should have ended, or None before the first run.

    Examples
    --------
    >>> from pathlib import Path
    >>> _ = Path("dqlab.yaml").write_text("{version: 1, tables: {orders: {}}}")
    >>> dqlab.Project.load().status().summary
    'No load has been checked yet.'
    """

    def __init__(self, config: ProjectConfig, store: Store) -> None:
        self._store = store
        verdicts, backlogs = store.latest_verdicts(), store.backlogs()
        names = [*config.tables, *(name for name in verdicts if name.startswith("job:"))]
        found = [backlogs[name] for name in dict.fromkeys(names) if name in backlogs]
        found.sort(key=lambda one: (_WORST_FIRST.index(one.load.status), -one.load.night.toordinal()))
        self.failing: dict[str, Backlog] = {one.load.table: one for one in found}
        self.tables: dict[str, str] = {name: one.load.status for name, one in self.failing.items()}
        for name in names:
            lacks_rules = name in config.tables and config.tables[name].rules is None
            is_unguarded = lacks_rules or verdicts.get(name) == "unguarded"
            sound = "no loads" if name not in verdicts else "unguarded" if is_unguarded else "passed"
            self.tables.setdefault(name, sound)
        runs = store.runs(_RECENT_RUNS, origin="check") or store.runs(_RECENT_RUNS)
        self.last_run: ProjectRun | None = runs[-1] if runs else None
        self.due: pd.Timestamp | None = _due(runs, config) if runs else None

    @property
    def summary(self) -> str:
        """What is failing now, in a sentence."""
        clauses = []
        for status, predicate in _PREDICATES.items():
            if names := [name for name, own in self.tables.items() if own == status]:
                subject = display.listing(names) if len(names) <= 4 else display.count(len(names), "table")
                clauses.append(f"{subject} {'is' if len(names) == 1 else 'are'} {predicate}")
        if clauses:
            return display.printable("; ".join(clauses) + ".")
        if set(self.tables.values()) == {"no loads"}:
            return "No load has been checked yet."
        return "Nothing is failing."

    @property
    def tally(self) -> str:
        """How many tables have each status, in words."""
        counts = Counter(self.tables.values()).items()
        words = {"no loads": "with no loads", "error": "in error"}
        tally = ", ".join(f"{count:,} {words.get(status, status)}" for status, count in counts)
        return f"{display.count(len(self.tables), 'table')}: {tally}."

    @property
    def is_old(self) -> bool:
        """Whether the time is past `due`."""
        return self.due is not None and pd.Timestamp.now("UTC") > self.due

    @cached_property
    def calendar(self) -> list[dt.date]:
        """The nights that have loads, with those between two that are at most a week apart."""
        known = self._store.dates()
        between = [
            earlier + dt.timedelta(days=ahead)
            for earlier, later in pairwise(known)
            if (later - earlier).days <= _LONGEST_GAP
            for ahead in range(1, (later - earlier).days)
        ]
        return sorted([*known, *between])

    def nights(self, since: dt.date | None = None, until: dt.date | None = None) -> pd.DataFrame:
        """A row for each table and night that has loads: `table`, `night`, `outcome` and `is_open`.

        The outcome is "failed", "missing", "error", "approved", "corrected", "warned", "unguarded" or
        "passed". One of the first three that is not open was discarded, or is over since a later night.

        Parameters
        ----------
        since
            The first night, if not the first of all.
        until
            The last night, if not the latest.

        Examples
        --------
        >>> from pathlib import Path
        >>> _ = Path("dqlab.yaml").write_text("{version: 1, tables: {orders: {}}}")
        >>> _ = dqlab.Project.load().check("orders", pd.DataFrame({"id": [1]}))
        >>> dqlab.Project.load().status().nights()["outcome"].tolist()
        ['unguarded']
        """
        found = self._store.nights(since=since, until=until)
        found = found[found["table"].isin(list(self.tables))].reset_index(drop=True)
        return found[["table", "night", "outcome"]].assign(is_open=found["status"].isin(OPEN))

    def loads(self, table: str, night: dt.date) -> list[Load]:
        """A night's loads: the open ones, then those that had failed, then the others, each newest first.

        Parameters
        ----------
        table
            The table's name.
        night
            A date of the `calendar`.

        Examples
        --------
        >>> from pathlib import Path
        >>> _ = Path("dqlab.yaml").write_text("{version: 1, tables: {orders: {}}}")
        >>> dqlab.Project.load().status().loads("orders", pd.Timestamp("2026-01-05").date())
        []
        """
        found = self._store.loads(table, night=night)
        return sorted(found, key=lambda one: (one.status not in OPEN, one.verdict not in OPEN, -one.id))

    def judged(self, load: Load) -> JudgedLoad:
        """A load with its results, worst first. One that failed has a `sample` of its rows.

        Parameters
        ----------
        load
            One from `loads` or `failing`.

        Examples
        --------
        >>> from pathlib import Path
        >>> _ = Path("dqlab.yaml").write_text("{version: 1, tables: {orders: {source: absent.csv}}}")
        >>> _ = dqlab.Project.load().check()
        >>> status = dqlab.Project.load().status()
        >>> status.judged(status.failing["orders"].load).results[0].rule
        'the table must be readable'
        """
        results = self._store.load_results(load.id)
        return JudgedLoad(load, sorted(results, key=lambda one: STATUSES.index(one.status)))

    def trend(
        self, table: str, fingerprint: str, since: dt.date | None = None, until: dt.date | None = None
    ) -> pd.DataFrame:
        """The rows of `Project.results` for one rule, with its band from `low` to `high`.

        Parameters
        ----------
        table
            The table's name.
        fingerprint
            The rule's, as each of its results has it.
        since
            The first night, if not the first of all.
        until
            The last night, if not the latest.

        Examples
        --------
        >>> from pathlib import Path
        >>> _ = Path("dqlab.yaml").write_text("{version: 1, tables: {orders: {}}}")
        >>> len(dqlab.Project.load().status().trend("orders", "usual_size"))
        0
        """
        return self._store.results(table, fingerprint=fingerprint, since=since, until=until)

    def _heading(self) -> str:
        return f"{self.summary} {self.tally}"

    def _table(self) -> pd.DataFrame:
        rows = [
            (name, load.status, load.batch, result.rule if result else load.message)
            for name, (_, _, load, result) in self.failing.items()
        ]
        return pd.DataFrame(rows, columns=["table", "status", "load", "rule"]).map(display.printable)

    def _notes(self) -> list[str]:
        if self.last_run is None:
            return []
        late = " The next one is overdue." if self.is_old else ""
        return [f"The last run was on {self.last_run.time:%Y-%m-%d at %H:%M} UTC.{late}"]


def _due(runs: list[ProjectRun], config: ProjectConfig) -> pd.Timestamp:
    """It counts from the last run that ended, so runs that keep being killed do not put it off."""
    ended = [run.time for run in runs if run.exit_status is not None] or [runs[0].time]
    ages = [table.max_age.length for table in config.tables.values() if table.max_age is not None]
    pauses = sorted(abs(later - earlier) for earlier, later in pairwise(ended))
    allowed = min([_DAY_AND_SLACK, *ages])
    if len(pauses) >= _FEWEST_PAUSES:
        allowed = max(allowed, _SLACK * pauses[int(_USUAL_SHARE * (len(pauses) - 1))])
    return ended[-1] + allowed
