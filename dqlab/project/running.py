"""A run over a project's tables, from the plan to the notices."""

import datetime as dt
import os
from collections.abc import Hashable
from dataclasses import replace
from pathlib import Path

import pandas as pd

from dqlab.common import errors
from dqlab.common.types import TableLike, TimeLike
from dqlab.project.checking import TableCheck
from dqlab.project.clock import RunClock
from dqlab.project.config import ProjectConfig
from dqlab.project.notices import send_due
from dqlab.project.plan import TablePlan, planned
from dqlab.project.report import JudgedLoad, RunReport, TableReport
from dqlab.project.sources.base import Arrival, date_in
from dqlab.project.store import OPEN, ProjectRun, Store
from dqlab.state.batch_ids import check_batch_id
from dqlab.table import frames


def batch_name(batch_id: Hashable) -> str | None:
    """The store knows a load by text. A midnight is its date, so 2026-01-05 is one name in any type."""
    check_batch_id(batch_id)
    if isinstance(batch_id, dt.datetime) and batch_id.time() == dt.time():
        batch_id = batch_id.date()
    if batch_id == "":
        raise errors.BadValue("batch_id cannot be empty.")
    return None if batch_id is None else os.fspath(batch_id) if isinstance(batch_id, Path) else str(batch_id)


def arrival_of(data: TableLike, batch_id: Hashable) -> Arrival:
    batch, held = batch_name(batch_id) or "", frames.snapshot(data)
    return Arrival(batch, lambda _: held, named=date_in(batch), written=pd.Timestamp.now("UTC"))


def run(
    config: ProjectConfig,
    folder: Path,
    store: Store,
    table: str | None,
    given: Arrival | None,
    now: TimeLike | None,
) -> RunReport:
    """With a `table`, only that is checked, and only its failures count."""
    plans, clock = planned(config.tables, folder), RunClock.started(store, now)
    checks = {name: TableCheck(name, plans, folder, store, clock) for name in plans}
    chosen = list(plans) if table is None else [table]
    if given is not None and not given.batch:
        given = replace(given, batch=f"run {clock.run.id}")
    for parent in dict.fromkeys(plans[table].parents if table else ()):
        if parent in plans and parent != table:
            checks[parent].run()
    for name in chosen:
        checks[name].run(given)
    for at, name in enumerate(chosen):
        if set(plans[name].parents) & set(chosen[at + 1 :]):
            checks[name].revisit()
    tables = {name: _report(plans[name], store, clock.run) for name in config.tables if name in chosen}
    store.finish_run(clock.run, RunReport(clock.run, tables).exit_status)
    store.trim(min(clock.run.time, pd.Timestamp.now("UTC")) - config.keep.length)
    return RunReport(clock.run, tables, send_due(store, config.notify))


def _report(plan: TablePlan, store: Store, run: ProjectRun) -> TableReport:
    found = [*store.loads(plan.name, statuses=OPEN), *store.loads(plan.name, run=run.id)]
    # What was replaced within the run still shows if it had passed, as a backlog of snapshots does.
    loads = {one.id: one for one in found if one.status != "replaced" or one.verdict not in OPEN}
    judged = [JudgedLoad(loads[number], store.load_results(number)) for number in sorted(loads)]
    return TableReport(bool(plan.rules or plan.problem), judged)
