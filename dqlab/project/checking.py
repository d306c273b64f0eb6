"""One table's part of a run: its new loads, its failed ones where they may pass now, and its `max_age`."""

import contextlib
import importlib.util
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from dqlab.common import errors
from dqlab.project import summaries
from dqlab.project.checks import unreadable
from dqlab.project.clock import RunClock
from dqlab.project.details import Details
from dqlab.project.intake import Intake, read_load
from dqlab.project.memory import Memory
from dqlab.project.plan import TablePlan
from dqlab.project.sources.base import Arrival, LoadSource, StillBeingWritten
from dqlab.project.sources.files import FileSource
from dqlab.project.store import (
    ACCEPTED,
    OPEN,
    CheckResult,
    Load,
    LoadStatus,
    NewLoad,
    SourceVersion,
    Store,
    TableWriter,
)
from dqlab.validation.results.outcome import FAILED


def source_of(plan: TablePlan, folder: Path, store: Store, writer: TableWriter) -> LoadSource:
    config = plan.config
    if config.source is not None:
        return FileSource(config, folder, store, writer)
    if config.connection is None:
        return LoadSource(config)
    if importlib.util.find_spec("sqlglot") is None:
        raise errors.MissingExtra("A table in a database needs SQLGlot: pip install 'dqlab[sql]'.")
    from dqlab.project.sources.database import DatabaseSource

    return DatabaseSource(plan, folder, store, writer)


class TableCheck:
    """Whatever goes wrong is saved as an error of this table, under the batch ""."""

    def __init__(
        self, name: str, plans: Mapping[str, TablePlan], folder: Path, store: Store, clock: RunClock
    ) -> None:
        self._plan, self._plans, self._folder = plans[name], plans, folder
        self._store, self._clock = store, clock

    def run(self, given: Arrival | None = None) -> None:
        """A `given` load is judged in place of those of the source."""
        with self._intake() as intake:
            if intake is None:
                return
            if given is not None:
                # A frame cannot be read again, so one that failed is judged whenever it is given.
                failed = self._store.loads(self._plan.name, batch=given.batch, statuses=OPEN)
                intake.take(given, next(iter(failed), None))
            else:
                self._take_new(intake)
            self._retry(intake)
            summaries.compact(self._store, intake.writer)
            self._check_age(intake, has_looked=given is None)

    def revisit(self) -> None:
        """For a child whose parent came after it, as in a circle of foreign keys."""
        with self._intake() as intake:
            if intake is not None:
                self._retry(intake)

    @contextlib.contextmanager
    def _intake(self) -> Iterator[Intake | None]:
        with self._store.writing(self._plan.name) as writer:
            memory, source = Memory.from_bytes(self._store.state(writer.table)), None
            try:
                if self._plan.problem:
                    raise errors.BadValue(self._plan.problem)
                source = source_of(self._plan, self._folder, self._store, writer)
                source.cursor = memory.cursor
                intake = Intake(self._plan, self._plans, source, self._store, writer, self._clock, memory)
                self._store_new_keys(intake)
            except Exception as cause:  # One table must not stop the others.
                self._fail(writer, source, cause)
                intake = None
            try:
                yield intake
            except Exception as cause:
                self._fail(writer, source, cause)
            finally:
                if source is not None:
                    source.close()

    def _fail(self, writer: TableWriter, source: LoadSource | None, cause: Exception) -> None:
        message = source.hide(errors.reason(cause)) if source else errors.reason(cause)
        self._open(writer, "error", unreadable(message))

    def _open(self, writer: TableWriter, status: LoadStatus, result: CheckResult) -> None:
        """It is saved once a night, however often the project is checked."""
        night = self._clock.wall(self._plan.config.tz).date()
        known = self._store.loads(writer.table, batch="", statuses=OPEN)
        if status == "error" or not any((one.status, one.night) == (status, night) for one in known):
            load = NewLoad(batch="", status=status, night=night, message=result.message)
            writer.save(self._clock.run, load, [result])

    def _take_new(self, intake: Intake) -> None:
        for arrival in intake.source.arrivals():
            intake.take(arrival)
        if intake.source.cursor != intake.memory.cursor:
            intake.memory = replace(intake.memory, cursor=intake.source.cursor)
            intake.writer.learn(state=intake.memory.to_bytes())
        for load in self._store.loads(self._plan.name, statuses=OPEN):
            # Taking a file away corrects a copy, or an upload that broke off. Any other night stays failed.
            is_void = Details.of(load).is_copy or not load.content or intake.source.is_cut_by_runs
            if is_void and intake.source.is_withdrawn(load):
                intake.writer.remember({load.source: SourceVersion("", "")} if load.source else {})
                intake.writer.close([load.id])

    def _retry(self, intake: Intake) -> None:
        for load in self._store.loads(self._plan.name, statuses=OPEN):
            if not load.batch or not self._may_pass_now(load, intake):
                continue
            # An earlier one of these may have corrected it.
            if self._store.load(load.id).status in OPEN and (arrival := intake.source.again(load)):
                intake.take(arrival, load)

    def _may_pass_now(self, load: Load, intake: Intake) -> bool:
        """It tells without the load's rows. What could not be judged is tried in every run."""
        if load.run != self._clock.run.id and (
            load.status == "error" or Details.of(load).basis != intake.basis
        ):
            return True
        return any(
            self._store.key_holders(parent, key, np.array(hashes, np.uint64), statuses=ACCEPTED + OPEN).all()
            for parent, key, hashes in Details.of(load).awaited
            if parent != self._plan.name or load.run != self._clock.run.id
        )

    def _store_new_keys(self, intake: Intake) -> None:
        """After a rule with a new key, the earlier loads are read once more for it."""
        memory, wanted = intake.memory, intake.keys
        if memory.keys.keys() == wanted.keys():
            return
        new, unread = {name: key for name, key in wanted.items() if name not in memory.keys}, 0
        for load in self._store.loads(self._plan.name, statuses=(*ACCEPTED, "failed")) if new else ():
            try:
                again = (arrival := intake.source.again(load)) and read_load(
                    arrival, self._plan, memory.history
                )
            except (errors.Error, StillBeingWritten):
                again = None
            if again and (again.content == load.content or intake.source.is_cut_by_runs):
                intake.writer.learn(keys={load.id: again.hashes(new)})
            else:
                unread += not intake.source.is_snapshot
        intake.memory = replace(memory, keys={name: memory.keys.get(name, unread) for name in wanted})
        intake.writer.learn(state=intake.memory.to_bytes())

    def _check_age(self, intake: Intake, *, has_looked: bool) -> None:
        """If the run `has_looked` at the source, an earlier error of the table is over too."""
        config, writer = self._plan.config, intake.writer
        if config.max_age is not None:
            if (came := intake.memory.came) is None:
                came = self._clock.now(config.tz).isoformat()
                writer.learn(state=replace(intake.memory, came=came).to_bytes())
            zone = config.tz or intake.memory.zone
            if (result := self._clock.overdue(came, config.max_age, config.days_off, zone)).status == FAILED:
                self._open(writer, "missing", result)
                return
        is_readable = has_looked or (config.source is None and config.connection is None)
        if over := self._store.loads(writer.table, batch="", statuses=OPEN if is_readable else ["missing"]):
            writer.close([one.id for one in over])
