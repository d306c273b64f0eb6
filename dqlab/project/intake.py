"""Taking in one load: it is read, judged and saved in one transaction, with all that it would teach."""

import datetime as dt
from collections import Counter
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace

import numpy as np

from dqlab.common import errors
from dqlab.project import checks, summaries
from dqlab.project.clock import RunClock
from dqlab.project.details import Details
from dqlab.project.history.measures import LoadHistory, stamp_of
from dqlab.project.history.tuning import TUNING
from dqlab.project.judging import Judgement, status_of
from dqlab.project.memory import Memory
from dqlab.project.plan import TablePlan, key_name
from dqlab.project.reading import ReadLoad
from dqlab.project.sources.base import Arrival, LoadSource, StillBeingWritten
from dqlab.project.spool import Hashes, parts_of
from dqlab.project.store import ACCEPTED, OPEN, CheckResult, Load, NewLoad, Store, TableWriter
from dqlab.validation.results.outcome import FAILED, WARNED


def read_load(arrival: Arrival, plan: TablePlan, history: LoadHistory) -> ReadLoad:
    if arrival.table is None:
        return ReadLoad(arrival, plan, history)
    from dqlab.project.large import LargeLoad

    return LargeLoad(arrival, plan, history)


def predecessors(store: Store, table: str, batch: str, *, is_snapshot: bool) -> list[Load]:
    """The accepted loads whose place a load takes once it is accepted."""
    return store.loads(table, batch=None if is_snapshot else batch, statuses=ACCEPTED)


@dataclass
class Intake:
    """Of one table, in one run. `memory` follows what is saved."""

    plan: TablePlan
    plans: Mapping[str, TablePlan]
    source: LoadSource
    store: Store
    writer: TableWriter
    clock: RunClock
    memory: Memory

    @property
    def keys(self) -> dict[str, list[Hashable]]:
        """Those that later loads look up. A snapshot's own keys hold within it alone."""
        own = [] if self.source.is_snapshot else self.plan.own_keys
        return {key_name(labels): labels for labels in (*own, *self.plan.referenced)}

    @property
    def basis(self) -> str:
        """A failed load is judged again when this has changed."""
        return f"{self.plan.digest} {self.memory.approvals}"

    def take(self, arrival: Arrival, again: Load | None = None) -> None:
        """A failed load that is judged `again` need not have changed."""
        try:
            load = read_load(arrival, self.plan, self.memory.history)
            earlier = predecessors(
                self.store, self.plan.name, arrival.batch, is_snapshot=self.source.is_snapshot
            )
            still_open = self.store.loads(self.plan.name, batch=arrival.batch, statuses=OPEN)
            if again is None and self._is_unchanged(load, earlier, still_open):
                return
            memory = replace(self.memory, cursor=self.source.cursor)
            # A correction is not the next night's load.
            was_read = any(one.content for one in (*earlier, *still_open))
            if not was_read or (self.source.is_snapshot and again is None):
                memory = replace(memory, came=self.clock.arrival(load, memory.came), zone=load.stamps.zone)
            now = None if arrival.is_followed else self.clock.for_rules(load.stamps.zone)
            self._judge(load, memory, earlier, Details.of(again).now if again and again.content else now)
        except StillBeingWritten:
            return
        except Exception as cause:  # No load may stop the others, whatever a library makes of it.
            self._refuse(arrival, self.source.hide(errors.reason(cause)))

    def _judge(self, load: ReadLoad, memory: Memory, earlier: list[Load], now: str | None) -> None:
        arrival, is_snapshot, replaced = load.arrival, self.source.is_snapshot, [one.id for one in earlier]
        history = memory.history if is_snapshot else memory.history.without(arrival.batch)
        judgement = Judgement(load, self.plan, self.plans, self.source, self.store, history, replaced, now)
        results, is_copy = judgement.results(), judgement.original is not None
        # The copy of an unguarded load cannot fail, and still must not count twice.
        counts = bool(self.plan.rules) or not is_copy
        summary = self._summary(load, results) if counts else None
        status, keys = status_of(results, is_guarded=bool(self.plan.rules)), load.hashes(self.keys)
        night, details = self._night(load, results)
        if status in ACCEPTED:
            memory = learned(memory, load.measures, is_snapshot=is_snapshot) if counts else memory
            replaced += self._corrected(load, keys, night if details.is_dated else None)
        else:
            replaced = [one.id for one in self._failed()] if is_snapshot else []
            details = replace(details, measures=load.measures, is_snapshot=is_snapshot, is_copy=is_copy)
            details = replace(details, basis=self.basis, awaited=judgement.awaited, now=now)
        self.writer.save(
            self.clock.run,
            replace(_record(arrival, night, details), status=status, rows=load.rows, content=load.content),
            results,
            state=memory.to_bytes(),
            summary=summary,
            keys={**keys, **arrival.keys},
            replaces=replaced,
        )
        self.memory = memory

    def _refuse(self, arrival: Arrival, message: str) -> None:
        night = arrival.named or self.clock.wall(self.plan.config.tz)
        new = _record(arrival, night.date(), Details(arrival.where, is_dated=arrival.named is not None))
        self.memory = replace(self.memory, cursor=self.source.cursor)
        results, state = [checks.unreadable(message)], self.memory.to_bytes()
        self.writer.save(
            self.clock.run, replace(new, message=message), results, state=state, keys=arrival.keys
        )

    def _failed(self) -> list[Load]:
        return [one for one in self.store.loads(self.plan.name, statuses=OPEN) if one.batch]

    def _is_unchanged(self, load: ReadLoad, accepted: list[Load], still_open: list[Load]) -> bool:
        """Whether it has the rows that it had. If those had passed, a failure since then is over."""
        arrival = load.arrival
        if any(one.content == load.content and one.batch == arrival.batch for one in accepted):
            self.writer.close([one.id for one in still_open])
        elif not any(one.content == load.content and one.status == "failed" for one in still_open):
            return False
        if arrival.source:
            self.writer.remember({arrival.source: arrival.version})
        return True

    def _summary(self, load: ReadLoad, results: list[CheckResult]) -> bytes | None:
        if not load.rows or load.time_problem:
            return None
        try:
            return summaries.summary_of(load, self.plan.config, is_snapshot=self.source.is_snapshot)
        except errors.DatabaseProblem:
            raise
        except errors.Error as cause:
            results.append(checks.as_warning(checks.SUMMARISED.result(str(cause), fails=True)))
            return None

    def _night(self, load: ReadLoad, results: list[CheckResult]) -> tuple[dt.date, Details]:
        """The date in its name, or else of its stamps if they can be trusted, or else of the run."""
        extent, night = load.measures.extents[-1], load.arrival.named
        dates: list[str] = []
        has_strays = any(
            one.kind == checks.USUAL_TIMES.kind and one.status in (FAILED, WARNED) for one in results
        )
        if not (extent.first is None or extent.last is None or has_strays or self.source.is_snapshot):
            dates = [stamp_of(day).date().isoformat() for day in (extent.first, extent.last)]
            night = night or stamp_of(extent.last if extent.span > 1 else extent.moment or extent.last)
        details = Details(load.arrival.where, is_dated=night is not None, dates=dates)
        return (night or self.clock.wall(self.plan.config.tz)).date(), details

    def _corrected(self, load: ReadLoad, keys: Mapping[str, Hashes], night: dt.date | None) -> list[int]:
        """The failed loads that this one stands in for: it has most of their keys, or their only night."""
        failed = self._failed()
        if not failed or self.source.is_snapshot:
            return [one.id for one in failed]
        shared = Counter[int]()
        if name := next((name for name in map(key_name, self.plan.own_keys) if name in keys), None):
            for part in parts_of(keys[name]):
                shared.update(self.store.key_holders(self.plan.name, name, part, statuses=OPEN).tolist())
        latest = self.store.loads(self.plan.name, statuses=ACCEPTED, last=TUNING.kept_profiles)
        nights = [one.night for one in latest]
        is_nightly = (
            len(latest) > 1 and len({*nights, night}) > len(nights) and not self.source.is_cut_by_runs
        )
        return [
            one.id
            for one in failed
            if 2 * shared[one.id] > (one.rows or np.inf)
            or (is_nightly and one.night == night and Details.of(one).is_dated)
        ]


def learned(memory: Memory, load: LoadHistory, *, is_snapshot: bool) -> Memory:
    """A corrected load takes the place of its old self. A snapshot's versions are all its history."""
    earlier = memory.history if is_snapshot else memory.history.without(load.extents[-1].batch)
    return replace(memory, history=earlier.followed_by(load))


def _record(arrival: Arrival, night: dt.date, details: Details) -> NewLoad:
    signature, digest = arrival.version
    return NewLoad(
        batch=arrival.batch,
        status="error",
        night=night,
        source=arrival.source,
        signature=signature,
        digest=digest,
        details=details.saved(),
    )
