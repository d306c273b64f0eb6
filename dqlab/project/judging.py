"""The verdict on one load: by its table's rules, by its history and by the other tables."""

from collections.abc import Collection, Hashable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from dqlab.common import display, errors
from dqlab.project import checks
from dqlab.project.history import columns, size, timing
from dqlab.project.history.measures import LoadHistory
from dqlab.project.memory import Memory
from dqlab.project.plan import TablePlan, key_name
from dqlab.project.reading import ReadLoad
from dqlab.project.sources.base import LoadSource
from dqlab.project.store import ACCEPTED, OPEN, CheckResult, Load, LoadStatus, Store, results_of
from dqlab.validation.checks.base import ForeignTable
from dqlab.validation.executor import in_memory, stored_keys
from dqlab.validation.results.outcome import ERROR, FAILED, NOTHING_JUDGED, PASSED, WARNED, Outcome, unjudged
from dqlab.validation.results.report import Report
from dqlab.validation.rule import WARNING, Rule

# So many of a foreign key's unknown values are kept, to tell without the rows when the parent has them.
_AWAITED = 20


def status_of(results: Collection[CheckResult], *, is_guarded: bool) -> LoadStatus:
    found = {one.status for one in results}
    if FAILED in found:
        return "failed"
    if ERROR in found:
        return "error"
    return "passed" if is_guarded else "unguarded"


@dataclass
class Judgement:
    """`replaced` are the ids of the accepted loads whose place this one would take.

    With no time as `now`, the rules that read the clock are left out.

    After `results`, `awaited` has a parent's name, its key's and some hashes that it lacks, for each one.
    """

    load: ReadLoad
    plan: TablePlan
    plans: Mapping[str, TablePlan]
    source: LoadSource
    store: Store
    history: LoadHistory
    replaced: Collection[int]
    now: str | None

    def __post_init__(self) -> None:
        self.awaited: list[tuple[str, str, list[int]]] = []

    def results(self) -> list[CheckResult]:
        report = self._report()
        found = results_of(report, key=self.source.row_key)
        found += map(checks.unchecked, self.plan.unchecked)
        if self.plan.rules and report.judged_nothing and not self._may_be_empty:
            found.append(checks.HAS_ROWS.result(NOTHING_JUDGED, fails=True))
        if problem := self.load.time_problem:
            lacking = checks.HAS_TIMES.result(problem, fails=True)
            found.append(lacking if self.plan.rules else checks.as_warning(lacking))
        if self.plan.config.history == "ignore":
            return found
        is_soft = self.plan.config.history == WARNING or not self.plan.rules
        return found + [checks.as_warning(one) if is_soft else one for one in self._against_history()]

    @cached_property
    def original(self) -> Load | None:
        """An accepted load that had these very rows."""
        if self.source.is_snapshot or not self.load.rows:
            return None
        same = self.store.loads(self.plan.name, content=self.load.content, statuses=ACCEPTED)
        return next((one for one in same if one.id not in self.replaced), None)

    @property
    def _may_be_empty(self) -> bool:
        """A database has tables that are not in use yet. After an empty load, the history judges the next."""
        if self.load.rows:
            return False
        is_unused = self.plan.config.connection and not any(
            one.rows for one in self.store.loads(self.plan.name)
        )
        return bool(is_unused) or any(not one.rows for one in self.history.extents)

    def _report(self) -> Report:
        rules = [rule for rule in self.plan.rules if self.now or not rule.reads_clock]
        load, stored = self.load, dict[Rule, Outcome]()
        for rule in rules:
            if foreign := stored_keys.foreign_table_of(rule):
                stored[rule] = self._of_foreign_key(rule, foreign)
            elif key := stored_keys.key_of(rule):
                stored[rule] = self._of_key(rule, key)
        implied = [
            in_memory.outcome(one, load.context) for one in in_memory.implied_schema(rules, load.context)
        ]
        others = iter(load.outcomes([rule for rule in rules if rule not in stored], self.now))
        return Report([*implied, *(stored.get(rule) or next(others) for rule in rules)], load.rows, load.pick)

    def _of_key(self, rule: Rule, key: list[Hashable]) -> Outcome:
        def came_before(hashes: np.ndarray) -> np.ndarray:
            if self.source.is_snapshot:
                return np.zeros(len(hashes), dtype=bool)
            return self.store.key_holders(self.plan.name, key_name(key), hashes, ignoring=self.replaced) > 0

        return self.load.of_key(rule, came_before, self.now)

    def _of_foreign_key(self, rule: Rule, foreign: ForeignTable) -> Outcome:
        """A key that only a failed load of the parent has gives a warning: that fault is told once, there."""
        if foreign.name not in self.plans:
            return unjudged(rule, str(errors.unknown("table", foreign.name, self.plans)))
        theirs = [label for _, label in foreign.pairs]
        parent, name, is_own = foreign.name, key_name(theirs), foreign.name == self.plan.name
        memory = Memory.from_bytes(self.store.state(parent))
        known = (self.load.measures if is_own else memory.history).columns
        if known and (lacking := [label for label in theirs if str(label) not in known]):
            return unjudged(rule, str(errors.unknown(f"{parent} column", lacking[0], known)))
        families = [frozenset(known[str(label)].families if known else ()) for label in theirs]
        unknown: list[int] = []

        def outcome(statuses: Collection[LoadStatus]) -> Outcome:
            def has(hashes: np.ndarray) -> np.ndarray:
                found = (
                    self.store.key_holders(parent, name, hashes, statuses=statuses, ignoring=self.replaced)
                    > 0
                )
                if is_own:
                    found |= self.load.has_key(theirs, hashes)
                unknown[:] = sorted({*unknown, *np.unique(hashes[~found])[:_AWAITED].tolist()})[:_AWAITED]
                return found

            unknown.clear()
            other = stored_keys.ForeignKeys(has, families)
            return self.load.by_rows(
                rule, lambda rows: stored_keys.against_stored(rule, rows, other), self.now
            )

        if (found := outcome(ACCEPTED)).status != FAILED:
            return found
        if not is_own and (lenient := outcome(ACCEPTED + OPEN)).status in (PASSED, WARNED):
            rows = display.count(found.failing - lenient.failing, "row")
            return replace(
                found, status=WARNED, message=f"Only a failed load of {parent} has the key of {rows}."
            )
        self.awaited.append((parent, name, unknown))
        if not self.store.loads(parent, statuses=(*ACCEPTED, "failed"), last=1) and not is_own:
            return unjudged(rule, f"No load of {parent} has been read, so its keys are not known.")
        if gone := memory.keys.get(name):
            remark = (
                f"The keys of {display.count(gone, 'load')} of {parent} from before this rule are not known."
            )
            return replace(found, message=f"{found.message} {remark}")
        return found

    def _against_history(self) -> Iterator[CheckResult]:
        load, earlier = self.load, self.history.extents
        extent = load.measures.extents[-1]
        if self.source.is_snapshot:
            found = [size.of_snapshot(extent, earlier), timing.of_snapshot(extent, load.stamps, earlier)]
        else:
            said = f"It has the same rows as {self.original.batch}." if self.original else "Its rows are new."
            found = [
                checks.RESENT.result(said, fails=bool(self.original)) if load.rows else None,
                size.of_increment(extent, earlier, is_cut_by_runs=self.source.is_cut_by_runs),
                timing.of_increment(extent, load.stamps, earlier),
            ]
        yield from filter(None, found)
        foreign = filter(None, map(stored_keys.foreign_table_of, self.plan.rules))
        keys = [
            *self.plan.own_keys,
            *self.plan.referenced,
            *([ours for ours, _ in one.pairs] for one in foreign),
        ]
        for profile in load.measures.profiles:
            yield from columns.results(profile, self.history, {str(label) for key in keys for label in key})
