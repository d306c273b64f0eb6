"""Taking in one load: it is read, judged and saved in one transaction, with all that it would teach."""

import datetime as dt
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace

import numpy as np

from dqlab.common import errors
from dqlab.common.types import Json
from dqlab.project import checks, summaries
from dqlab.project.clock import Clock
from dqlab.project.history.measures import History, stamp_of
from dqlab.project.history.tuning import TUNING
from dqlab.project.judging import Judgement, as_warning, status_of
from dqlab.project.memory import Memory
from dqlab.project.plan import TablePlan, key_name
from dqlab.project.reading import ReadLoad
from dqlab.project.sources.base import Arrival, LoadSource, StillBeingWritten
from dqlab.project.store import ACCEPTED, OPEN, Load, NewLoad, Result, Store, TableWriter
from dqlab.validation.results.outcome import ERROR, FAILED, WARNED


def unreadable(message: str) -> Result:
    return checks.READABLE.result(message, fails=True)._replace(status=ERROR)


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
    clock: Clock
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

    def take(self, arrival: Arrival, *, is_retry: bool = False, reads_clock: bool = True) -> Load | None:
        """None if it is no new load after all. One that `is_retry` is judged again though it is unchanged."""
        try:
            return self._take(ReadLoad(arrival, self.plan, self.memory.history), is_retry, reads_clock)
        except StillBeingWritten:
            return None
        except Exception as cause:  # No load may stop the others, whatever a library makes of it.
            message = self.source.hide(errors.reason(cause))
        night = arrival.named or self.clock.wall(self.plan.config.tz)
        details = {"is_dated": arrival.named is not None, **arrival.details}
        new = replace(_record(arrival, night.date()), message=message, details=details)
        self.memory = replace(self.memory, cursor=self.source.cursor)
        state = self.memory.to_bytes()
        return self.writer.save(self.clock.run, new, [unreadable(message)], state=state, keys=arrival.keys)

    def _take(self, load: ReadLoad, is_retry: bool, reads_clock: bool) -> Load | None:
        arrival, table, is_snapshot = load.arrival, self.plan.name, self.source.is_snapshot
        earlier = predecessors(self.store, table, arrival.batch, is_snapshot=is_snapshot)
        still_open = self.store.loads(table, batch=arrival.batch, statuses=OPEN)
        if not is_retry and self._is_unchanged(load, earlier, still_open):
            return None
        history = self.memory.history if is_snapshot else self.memory.history.without(arrival.batch)
        replaced = [one.id for one in earlier]
        # Its freshness is that of when it came.
        now = still_open[0].details.get("now") if is_retry and still_open else None
        now = now if isinstance(now, str) else self.clock.for_rules(load.stamps.zone)
        judgement = Judgement(
            load, self.plan, self.plans, self.source, self.store, history, replaced, now, reads_clock
        )
        results = judgement.results()
        # The copy of an unguarded load cannot fail, and still must not count twice.
        is_copy = judgement.original is not None and not self.plan.rules
        summary = None if is_copy else self._summary(load, results)
        status, keys = status_of(results, is_guarded=bool(self.plan.rules)), load.hashes(self.keys)
        night, details = self._night(load, results)
        memory = replace(self.memory, cursor=self.source.cursor)
        # A correction is not the next night's load.
        if not is_retry and (is_snapshot or not any(one.content for one in (*earlier, *still_open))):
            memory = replace(memory, came=self.clock.arrival(load, memory.came), zone=load.stamps.zone)
        if status in ACCEPTED:
            memory = memory if is_copy else learned(memory, load.measures, is_snapshot=is_snapshot)
            replaced += self._corrected(load, keys, night if details["is_dated"] else None)
        else:
            replaced = [one.id for one in self.store.loads(table, statuses=OPEN) if is_snapshot and one.batch]
            details |= {"measures": load.measures.saved(), "awaited": judgement.awaited, "basis": self.basis}
            details |= {"is_snapshot": is_snapshot, "is_copy": judgement.original is not None, "now": now}
            details["reads_clock"] = reads_clock
        new = replace(
            _record(arrival, night), status=status, rows=load.rows, content=load.content, details=details
        )
        saved = self.writer.save(
            self.clock.run,
            new,
            results,
            state=memory.to_bytes(),
            summary=summary,
            keys={**keys, **arrival.keys},
            replaces=replaced,
        )
        self.memory = memory
        return saved

    def _is_unchanged(self, load: ReadLoad, accepted: list[Load], still_open: list[Load]) -> bool:
        """Whether it has the rows that it had. If those had passed, a failure since then is over."""
        arrival = load.arrival
        # A dated snapshot is a night's load, even if nothing has changed.
        if any(one.content == load.content and one.batch == arrival.batch for one in accepted):
            self.writer.close([one.id for one in still_open])
        elif not any(one.content == load.content and one.status == "failed" for one in still_open):
            return False
        if arrival.source:
            self.writer.remember({arrival.source: arrival.version})
        return True

    def _summary(self, load: ReadLoad, results: list[Result]) -> bytes | None:
        if not load.rows or load.time_problem:
            return None
        try:
            config, is_snapshot = self.plan.config, self.source.is_snapshot
            return summaries.summary_of(load.data, load.arrival.batch, config, is_snapshot=is_snapshot)
        except errors.Error as cause:
            results.append(as_warning(checks.SUMMARISED.result(str(cause), fails=True)))
            return None

    def _night(self, load: ReadLoad, results: list[Result]) -> tuple[dt.date, dict[str, Json]]:
        """The date in its name, or else of its stamps if they can be trusted, or else of the run."""
        extent, night = load.measures.extents[-1], load.arrival.named
        details: dict[str, Json] = dict(load.arrival.details)
        has_strays = any(
            one.kind == checks.USUAL_TIMES.kind and one.status in (FAILED, WARNED) for one in results
        )
        if not (extent.first is None or extent.last is None or has_strays or self.source.is_snapshot):
            details["dates"] = [stamp_of(day).date().isoformat() for day in (extent.first, extent.last)]
            night = night or stamp_of(extent.last if extent.span > 1 else extent.moment or extent.last)
        return (night or self.clock.wall(self.plan.config.tz)).date(), details | {
            "is_dated": night is not None
        }

    def _corrected(self, load: ReadLoad, keys: Mapping[str, np.ndarray], night: dt.date | None) -> list[int]:
        """The failed loads that this one stands in for: it has most of their keys, or their only night."""
        failed = [one for one in self.store.loads(self.plan.name, statuses=OPEN) if one.batch]
        if not failed or self.source.is_snapshot:
            return [one.id for one in failed]
        shared = np.zeros(0, dtype=np.int64)
        if name := next((name for name in map(key_name, self.plan.own_keys) if name in keys), None):
            shared = self.store.key_holders(self.plan.name, name, keys[name], statuses=OPEN)
        latest = self.store.loads(self.plan.name, statuses=ACCEPTED, last=TUNING.kept_profiles)
        nights = [one.night for one in latest]
        is_nightly = (
            len(latest) > 1 and len({*nights, night}) > len(nights) and not self.source.is_cut_by_runs
        )
        return [
            one.id
            for one in failed
            if 2 * np.count_nonzero(shared == one.id) > (one.rows or np.inf)
            or (is_nightly and one.night == night and one.details.get("is_dated"))
        ]


def learned(memory: Memory, load: History, *, is_snapshot: bool) -> Memory:
    """A corrected load takes the place of its old self. A snapshot's versions are all its history."""
    earlier = memory.history if is_snapshot else memory.history.without(load.extents[-1].batch)
    return replace(memory, history=earlier.followed_by(load))


def _record(arrival: Arrival, night: dt.date) -> NewLoad:
    signature, digest = arrival.version
    return NewLoad(
        batch=arrival.batch,
        status="error",
        night=night,
        source=arrival.source,
        signature=signature,
        digest=digest,
    )
