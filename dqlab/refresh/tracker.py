"""The tracked metrics of one DataQuality, with their budget and policy."""

import collections
import dataclasses
import itertools
import math
import threading
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any

import pandas as pd

from dqlab.common import arguments, errors
from dqlab.metrics.definition import BUILT_IN
from dqlab.metrics.scope import ALL
from dqlab.refresh import policies
from dqlab.refresh.costs import Price, Pricing
from dqlab.refresh.entry import TrackedMetric
from dqlab.refresh.jobs import Function, Job, MetricJob, RuleJob
from dqlab.refresh.runs import Clock
from dqlab.refresh.scheduler import RefreshOutcome, RefreshScheduler
from dqlab.state import users
from dqlab.state.holder import StateRef
from dqlab.state.state import State
from dqlab.validation.rule import Rule
from dqlab.validation.suite import rules_in

Trackable = str | Function | Rule | Iterable[Rule | Iterable[Rule]]
PolicyOption = str | Callable[[pd.DataFrame], object]
_MOST_OUTCOMES, _MOST_UNTRACKED = 300, 50


class Tracker:
    """`entries` is replaced and never changed, so reading it takes no lock."""

    def __init__(self, holder: StateRef, clock: Clock | None = None) -> None:
        self.holder, self.scheduler = holder, RefreshScheduler(clock or Clock())
        self.entries: tuple[TrackedMetric, ...] = ()
        self.outcomes: collections.deque[RefreshOutcome] = collections.deque(maxlen=_MOST_OUTCOMES)
        # The latest first, so that `track` can take one back by its name.
        self._untracked: collections.deque[tuple[str, Job]] = collections.deque(maxlen=_MOST_UNTRACKED)
        self.streams: tuple[Any, ...] = ()
        # With a lock each, two streams whose subscribers pause the other would wait for ever.
        self.streams_turn = threading.RLock()
        self.budget = math.inf
        self.policy: PolicyOption = "value"
        self.rating: policies.Rating = policies.default_rating
        self.pricing, self._last_budget = Pricing(), math.inf
        self._editing, self._refreshing, self._is_refreshing = threading.RLock(), threading.RLock(), False

    def set_budget(self, seconds: float | None) -> None:
        if seconds is not None and not (arguments.is_number(seconds) and seconds >= 0):
            raise arguments.refusal(seconds, "budget", "a number of seconds, 0 or more, or None for no limit")
        self.budget = math.inf if seconds is None else float(seconds)

    def set_policy(self, policy: PolicyOption) -> None:
        policies.policy_for(policy, self.rating)
        self.policy = policy

    def set_rating(self, rating: policies.Rating | None) -> None:
        if rating is not None and not callable(rating):
            raise errors.BadType(f"rating is a function of overhead, change and importance, not {rating!r}.")
        self.rating = rating or policies.default_rating

    def track(
        self,
        given: Trackable,
        labels: Sequence[Hashable],
        options: dict[str, object],
        group: Hashable,
        importance: float | None,
    ) -> None:
        if importance is not None and not (arguments.is_number(importance) and 0 <= importance <= 1e6):
            raise arguments.refusal(importance, "importance", "a number from 0 to 1,000,000")
        state = self.holder.current()
        with self._editing:
            entries = list(self.entries)
            for job in self._jobs(given, labels, options, group, state):
                if (entry := _held(job, entries)) is None:
                    entries.append(entry := TrackedMetric(_free_name(job.label, entries), job))
                elif entry.job.function != job.function or isinstance(job, RuleJob):
                    entry.job = job
                    entry.is_outdated = entry.is_outdated_in(state)
                entry.importance = entry.importance if importance is None else float(importance)
            self.hold(entries)
        self.prices(state)  # The history is read now, and not on a refresh's time.

    def untrack(
        self, given: Trackable, labels: Sequence[Hashable], options: dict[str, object], group: Hashable
    ) -> None:
        with self._editing:
            jobs = self._jobs(given, labels, options, group, State())
            for job in jobs:
                if _held(job, self.entries) is None:
                    raise errors.unknown("tracked metric", job.label, [entry.name for entry in self.entries])
            gone = {_held(job, self.entries) for job in jobs}
            self._untracked.extendleft((entry.name, entry.job) for entry in self.entries if entry in gone)
            self.hold([entry for entry in self.entries if entry not in gone])

    def _jobs(
        self,
        given: Trackable,
        labels: Sequence[Hashable],
        options: dict[str, object],
        group: Hashable,
        state: State,
    ) -> list[Job]:
        is_bare = not labels and not options and group is ALL
        if isinstance(given, Rule | Iterable) and not isinstance(given, str):
            rules = rules_in(given)
            if not is_bare:
                raise errors.BadType("A rule names its own columns. Give it only importance=.")
            return [RuleJob(rule) for rule in rules]
        is_name = is_bare and isinstance(given, str) and given not in BUILT_IN and given not in users.DEFINED
        known = [*((entry.name, entry.job) for entry in self.entries), *self._untracked] if is_name else []
        if named := [job for name, job in known if name == given]:
            return named[:1]
        return [MetricJob.checked(given, labels, options, group, state)]

    def hold(self, entries: Sequence[TrackedMetric]) -> None:
        """The state learns which summaries must outlive the rows."""
        self.entries = tuple(entries)
        needs = tuple(entry.job.need for entry in entries if entry.job.need)
        self.holder.change(
            lambda state: state if state.tracked == needs else dataclasses.replace(state, tracked=needs)
        )

    def prices(self, state: State) -> dict[TrackedMetric, Price]:
        """During a refresh, those that it goes by."""
        if not _has_begun(state) or self._is_refreshing or not self._refreshing.acquire(blocking=False):
            return self.pricing.latest
        try:
            return self.pricing.prices(self.entries, state)
        finally:
            self._refreshing.release()

    @property
    def has_work(self) -> bool:
        state = self.holder.current(thorough=False)
        return _has_begun(state) and any(entry.is_due(state) for entry in self.entries)

    def refresh(self) -> RefreshOutcome:
        with self._refreshing:
            if self._is_refreshing:
                raise errors.BadValue("refresh cannot be called from a tracked function or a policy.")
            self._is_refreshing = True
            try:
                return self._refresh(self.holder.current())
            finally:
                self._is_refreshing = False

    def _refresh(self, state: State) -> RefreshOutcome:
        scheduler, clock, budget = self.scheduler, self.scheduler.clock, self.budget
        start, number = clock.timer(), self.outcomes[-1].number + 1 if self.outcomes else 1
        if budget != self._last_budget:  # A new budget counts at once, and in full.
            scheduler.balance, self._last_budget = 0.0, budget
        outcome = RefreshOutcome(number, clock.now(), budget)
        policy = policies.policy_for(self.policy, self.rating)
        try:
            if _has_begun(state):
                scheduler.refresh(self.pricing.prices(self.entries, state), state, policy, outcome, start)
        except KeyboardInterrupt:
            outcome.notes.append("It was interrupted.")
            raise
        finally:
            outcome.seconds = clock.timer() - start
            self.outcomes.append(outcome)
        return outcome


def _has_begun(state: State) -> bool:
    """Whether there is data, or ever was."""
    return bool(state.schema.keys or state.version)


def _held(job: Job, entries: Sequence[TrackedMetric]) -> TrackedMetric | None:
    return next((entry for entry in entries if entry.job is job or entry.job.is_version_of(job)), None)


def _free_name(label: str, entries: Sequence[TrackedMetric]) -> str:
    taken = {entry.name for entry in entries}
    names = itertools.chain([label], (f"{label} {number}" for number in itertools.count(2)))
    return next(name for name in names if name not in taken)
