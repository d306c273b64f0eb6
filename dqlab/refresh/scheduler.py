"""One refresh: run what fits, in the policy's order, and keep account of the time."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from dqlab.metrics.measurement import failed
from dqlab.refresh import policies
from dqlab.refresh.costs import Price
from dqlab.refresh.entry import TrackedMetric, stale_rows
from dqlab.refresh.history import recorder
from dqlab.refresh.policies import Policy, RefreshCandidate
from dqlab.refresh.runs import GAVE_UP, Clock, MetricRun, bytes_in
from dqlab.state.state import State

# As shares of the budget: the most that a refresh gives up to repay or to save, and is charged for planning.
_MOST_WITHHELD, _MOST_PLANNING = 0.5, 0.5
# Many refreshes that each give up a little cost less error than a few that give up much.
_LEAST_REPAID, _REFRESHES_TO_REPAY = 0.1, 25


class Turn(NamedTuple):
    name: str
    run: MetricRun


@dataclass
class RefreshOutcome:
    number: int
    time: float
    budget: float
    seconds: float = 0.0
    waiting: int = 0
    policy_failed: bool = False
    turns: list[Turn] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def candidates_in(prices: dict[TrackedMetric, Price], state: State) -> list[RefreshCandidate]:
    """A value that is lacking counts as wholly wrong."""
    found, rows, turnover = [], state.schema.rows, state.turnover
    for entry, price in prices.items():
        latest = entry.latest
        stale = stale_rows(latest, rows, turnover, entry.is_outdated)
        is_lacking = latest is None or entry.failures or entry.is_outdated
        change = 1.0 if is_lacking else entry.change.expected(1 if entry.job.ages else stale / (rows or 1))
        found.append(RefreshCandidate(entry, price, change, stale))
    return found


class RefreshScheduler:
    """`balance` is the time that was saved up or, below 0, overspent."""

    def __init__(self, clock: Clock) -> None:
        self.clock, self.balance, self._planning = clock, 0.0, math.inf

    def refresh(
        self,
        prices: dict[TrackedMetric, Price],
        state: State,
        policy: Policy,
        outcome: RefreshOutcome,
        start: float,
    ) -> None:
        timer, budget = self.clock.timer, outcome.budget
        due = [
            one
            for one in candidates_in(prices, state)
            if (one.stale_rows or one.change) and not one.entry.rest
        ]
        for entry in prices:
            if entry.rest:
                entry.rest -= 1
        try:
            order = policy.ordered(due, budget) if due else []
        except Exception as cause:  # A user's policy or rating must not stop the refresh.
            outcome.notes.append(f"The policy failed, so 'value' stood in. {type(cause).__name__}: {cause}")
            outcome.policy_failed = True
            order = (policy := policies.Value()).ordered(due, budget)
        # Under a budget that planning alone always uses up, metrics must still get their turn.
        usual, self._planning = min(self._planning, timer() - start), timer() - start
        start += max(usual - _MOST_PLANNING * budget, 0)
        outcome.waiting = len(due)
        try:
            ran = self._work(_overdue_first(order, budget), state, outcome, start) if budget else []
        finally:
            outcome.waiting -= len(outcome.turns)
            if budget < math.inf:
                # Time is saved only for a metric that needs it, and whose cost may still grow.
                costliest = max((price.seconds for price in prices.values()), default=0)
                most = 2 * costliest if costliest > budget else 0
                self.balance = min(self.balance + budget - (timer() - start), most)
        policy.settle(due, ran)
        for entry in {one.entry for one in due}.difference(ran):
            entry.waited += 1

    def _work(
        self, order: Sequence[RefreshCandidate], state: State, outcome: RefreshOutcome, start: float
    ) -> list[TrackedMetric]:
        timer, budget, saved = self.clock.timer, outcome.budget, self.balance
        ran: list[TrackedMetric] = []
        due = max(-saved / _REFRESHES_TO_REPAY, _LEAST_REPAID * budget)
        end, is_saving = start + budget - min(max(-saved, 0), due, _MOST_WITHHELD * budget), False
        for entry, price, _, _ in order:
            seconds = price.seconds
            if seconds <= budget:
                # Planning takes time too, which must not shut out a metric that just fits.
                # Nor may a large debt, for all the refreshes that it takes to repay.
                is_held = saved < -_LEAST_REPAID * budget and entry.waited < policies.LEAST_PATIENCE
                if seconds <= end - timer() or not (ran or is_saving or is_held):
                    outcome.turns.append(Turn(entry.name, self._run(entry, price, state, saved_up=False)))
                    ran.append(entry)
            elif is_saving:
                continue
            elif seconds <= saved:
                outcome.turns.append(Turn(entry.name, run := self._run(entry, price, state, saved_up=True)))
                ran.append(entry)
                end, saved = end + min(run.wall_seconds, saved), saved - run.wall_seconds
            else:
                end, is_saving = min(end, start + (1 - _MOST_WITHHELD) * budget), True
                outcome.notes.append(
                    f"{entry.name} takes about {seconds:.2g} s, over the budget. Time is saved for it."
                )
        return ran

    def _run(self, entry: TrackedMetric, price: Price, state: State, *, saved_up: bool) -> MetricRun:
        clock, store, scan, predicted = self.clock, state.store, price.scan, price.seconds
        job = entry.job  # Another thread may put a new version in its place.
        basis, cpu, start, found = job.basis(state), clock.cpu(), clock.timer(), None
        scanned: tuple[int, int, float | None] = (0, 0, None)
        try:
            if scan and scan.seconds:
                summary = store.summaries([scan.need])[scan.need]
                scanned = scan.rows, scan.batches, clock.timer() - start
                if isinstance(summary, Exception):
                    found = failed(job.metric, summary)
                else:
                    scan.seconds = 0.0
            found = found or job.read(state)
        except (Exception, SystemExit) as cause:
            found = failed(job.metric, cause)  # type: ignore[arg-type]
        seconds, cpu, now, schema = clock.timer() - start, clock.cpu() - cpu, clock.now(), state.schema
        size = schema.rows, len(schema.keys), len(store.appended.kept)
        read = bytes_in(
            store, job.columns, schema.rows if price.reads_rows and store.has_rows else scanned[0]
        )
        moved = entry.note(found, basis, state, now)
        if entry.job is not job:
            entry.is_outdated = entry.is_outdated_in(state)
        run = MetricRun(
            now, "refresh", found.status, *size, seconds, cpu, read, *scanned, predicted, moved, saved_up
        )
        # What gave up at once says nothing of a whole run.
        if found.status not in GAVE_UP or seconds > predicted or entry.refreshes > 2:
            price.learn(run)
        recorder().record(price.subject, run)
        return run


def _overdue_first(order: list[RefreshCandidate], budget: float) -> list[RefreshCandidate]:
    """Under any policy, time gets saved for a metric that is too costly and has waited too long."""
    costly = [one for one in order if one.price.seconds > budget]
    return policies.overdue_first(order, costly, budget)
