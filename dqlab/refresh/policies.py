"""The order in which stale metrics get their turn."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pandas as pd

from dqlab.common import errors
from dqlab.refresh.costs import Price, Scan
from dqlab.refresh.entry import TrackedMetric

Rating = Callable[[float, float, float], float]
_SPREAD, _MOST_CREDIT, _LARGE, _TURNS = 10, 3.0, 0.25, 3
# A metric is overdue after this many times the refreshes that it takes to run everything once.
_PATIENCE, LEAST_PATIENCE = 10, 20


class RefreshCandidate(NamedTuple):
    """`change` is how far its value is expected to have moved."""

    entry: TrackedMetric
    price: Price
    change: float
    stale_rows: int


def default_rating(overhead: float, change: float, importance: float) -> float:
    return -overhead + change + importance


def patience(candidates: Sequence[RefreshCandidate], budget: float) -> float:
    scans = {one.price.scan for one in candidates}
    everything = sum(one.price.own for one in candidates) + sum(scan.seconds for scan in scans if scan)
    return max(_PATIENCE * everything / budget, LEAST_PATIENCE) if budget else math.inf


def overdue_first(
    order: list[RefreshCandidate], among: Sequence[RefreshCandidate], budget: float
) -> list[RefreshCandidate]:
    """One at a time, and not in every refresh: many that fall due together would hold up all the others."""
    oldest = max(among, key=lambda one: one.entry.waited, default=None)
    if oldest is None or oldest.entry.waited % _TURNS or oldest.entry.waited <= patience(order, budget):
        return order
    return [oldest, *(one for one in order if one is not oldest)]


@dataclass(frozen=True)
class Policy:
    rating: Rating = default_rating

    def ratings(self, candidates: Sequence[RefreshCandidate]) -> list[float]:
        raise NotImplementedError

    def ordered(self, candidates: Sequence[RefreshCandidate], budget: float) -> list[RefreshCandidate]:
        return _highest_first(candidates, self.ratings(candidates))

    def settle(self, candidates: Sequence[RefreshCandidate], ran: Sequence[TrackedMetric]) -> None:
        """After a refresh."""


def _highest_first(
    candidates: Sequence[RefreshCandidate], keys: Sequence[float] | Sequence[tuple[float, ...]]
) -> list[RefreshCandidate]:
    return [candidates[at] for at in sorted(range(len(keys)), key=keys.__getitem__, reverse=True)]


class Value(Policy):
    """The most error removed per second.

    A refresh removes the present error for about as long as the metric has waited. Counting that time makes
    intervals go with the square root of cost over importance and rate, which gives the least mean error.
    """

    def ratings(self, candidates: Sequence[RefreshCandidate]) -> list[float]:
        gains = list(map(_gain, candidates))
        found = [gain / one.price.own for gain, one in zip(gains, candidates, strict=True)]
        sharing: dict[Scan, list[int]] = defaultdict(list)
        for at, one in enumerate(candidates):
            if (scan := one.price.scan) and scan.seconds:
                sharing[scan].append(at)
        # The metrics that together make a scan most worthwhile share its cost, and get one rating.
        for scan, members in sharing.items():
            members.sort(key=found.__getitem__, reverse=True)
            gain, seconds, count = 0.0, scan.avoidable, 0
            while count < len(members) and found[members[count]] >= gain / seconds:
                gain, seconds = gain + gains[members[count]], seconds + candidates[members[count]].price.own
                count += 1
            for at in members[:count]:
                found[at] = gain / seconds
        return found

    def ordered(self, candidates: Sequence[RefreshCandidate], budget: float) -> list[RefreshCandidate]:
        are_new = [not one.entry.refreshes for one in candidates]
        order = _highest_first(candidates, list(zip(are_new, self.ratings(candidates), strict=True)))
        fitting = [one for one in order if one.price.seconds <= budget]
        if fitting and not fitting[0].entry.refreshes:
            return order
        if (turned := overdue_first(order, fitting, budget)) is not order:
            return turned
        # Small metrics that go first can shut out a large one that is worth more than all of them.
        gain, shut_out = _packed(order, budget)
        if shut_out is None:
            return order
        other = [shut_out, *(one for one in order if one is not shut_out)]
        return other if _packed(other, budget)[0] > gain else order


def _gain(one: RefreshCandidate) -> float:
    return one.entry.importance * one.change * (one.entry.waited + 1)


def _packed(order: Sequence[RefreshCandidate], budget: float) -> tuple[float, RefreshCandidate | None]:
    """The gain of what fits in this order, and the first large one that does not."""
    gain, left, scanned, shut_out = 0.0, budget, set(), None
    for one in order:
        price = one.price
        seconds = price.own if price.scan in scanned else price.seconds
        if seconds <= left:
            gain, left = gain + _gain(one), left - seconds
            scanned.add(price.scan)
        elif shut_out is None and _LARGE * budget < seconds <= budget:
            shut_out = one
    return gain, shut_out


class Rank(Policy):
    """In order of rating. Overhead and rate of change are given as shares of the largest."""

    def ratings(self, candidates: Sequence[RefreshCandidate]) -> list[float]:
        costliest = max((one.price.seconds for one in candidates), default=1)
        fastest = max((one.entry.change.rate for one in candidates), default=1)
        found = [
            self.rating(one.price.seconds / costliest, one.entry.change.rate / fastest, one.entry.importance)
            for one in candidates
        ]
        return _checked(found, len(candidates))


@dataclass(frozen=True)
class Proportional(Rank):
    """As often as its rating says. Ratings are made positive, and none is below a tenth of the highest."""

    _ordered_by: list[float] = field(default_factory=list)

    def ratings(self, candidates: Sequence[RefreshCandidate]) -> list[float]:
        found = super().ratings(candidates)
        low, high = min(found, default=1), max(found, default=1)
        shift = 0 if low > 0 else ((high - low) / (_SPREAD - 1) or 1) - low
        return [max(rating + shift, (high + shift) / _SPREAD) for rating in found]

    def ordered(self, candidates: Sequence[RefreshCandidate], budget: float) -> list[RefreshCandidate]:
        self._ordered_by[:] = self.ratings(candidates)
        keys = zip((one.entry.credit for one in candidates), self._ordered_by, strict=True)
        return _highest_first(candidates, list(keys))

    def settle(self, candidates: Sequence[RefreshCandidate], ran: Sequence[TrackedMetric]) -> None:
        """The turns that were taken are shared out as credit, and each costs one."""
        ratings, taken = self._ordered_by, set(ran)
        total = sum(ratings)
        for one, rating in zip(candidates, ratings, strict=True):
            credit = one.entry.credit + len(ran) * rating / total - (one.entry in taken)
            one.entry.credit = min(max(credit, -_MOST_CREDIT), _MOST_CREDIT * (1 + one.entry.waited))


class RoundRobin(Policy):
    def ratings(self, candidates: Sequence[RefreshCandidate]) -> list[float]:
        return [float(one.entry.waited) for one in candidates]


@dataclass(frozen=True)
class UserPolicy(Policy):
    function: Callable[[pd.DataFrame], object] = field(kw_only=True)

    def ratings(self, candidates: Sequence[RefreshCandidate]) -> list[float]:
        rows = [
            (e.name, e.job.metric, e.importance, price.seconds, change, stale_rows, e.waited, e.refreshes)
            for e, price, change, stale_rows in candidates
        ]
        names = ["name", "metric", "importance", "cost", "change", "stale_rows", "waited", "refreshes"]
        found = self.function(pd.DataFrame(rows, columns=names))
        if isinstance(found, pd.Series | dict):
            found = pd.Series(found)
            keys = [row[0] for row in rows] if found.index.inferred_type == "string" else range(len(rows))
            if set(found.index) != set(keys):
                raise errors.BadValue("Its ratings must be indexed as the frame is, or by name.")
            found = found.loc[list(keys)]
        return _checked(found, len(rows))


def _checked(ratings: object, count: int) -> list[float]:
    found = np.asarray(ratings, dtype=float)
    if found.shape != (count,) or not np.isfinite(found).all():
        raise errors.BadValue("It must give a finite number for each metric.")
    return list(found.tolist())


NAMED = {"value": Value, "rank": Rank, "proportional": Proportional, "round_robin": RoundRobin}


def policy_for(given: object, rating: Rating) -> Policy:
    if callable(given):
        return UserPolicy(rating, function=given)
    if not isinstance(given, str) or given not in NAMED:
        raise errors.unknown("policy", given, NAMED)
    return NAMED[given](rating)
