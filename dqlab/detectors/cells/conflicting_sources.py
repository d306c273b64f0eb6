"""Sources that report on the same things and disagree, settled by a vote that weighs each source.

A source weighs by how often it wins, and sources that share their mistakes share one vote (after Dong,
Berti-Equille and Srivastava, "Integrating conflicting data: the role of source dependence", 2009).
"""

import re
from collections.abc import Iterator

import numpy as np

from dqlab.detectors import chances
from dqlab.detectors.defect import Claim, Defect
from dqlab.detectors.dependencies import Votes
from dqlab.detectors.registry import Stage, cell_detector
from dqlab.detectors.search import CellSearch, label_of
from dqlab.meanings import names
from dqlab.table import kinds
from dqlab.table.labels import ColumnKey

# Of two reports on one thing, the share that agree; and at most, of two on different things.
_LEAST_AGREEMENT, _MOST_AGREEMENT, _BY_CHANCE = 0.25, 0.97, 0.05
_FEWEST_THINGS, _MOST_SOURCES, _ROUNDS = 20, 200, 5
# Sources are copies of each other if they agree this often where either is outvoted.
_COPIED = 0.8
# What differs from one of these to the next has changed, and is no mistake.
_OCCASIONS = frozenset(
    {"wave", "round", "visit", "season", "term", "session", "time", "stage", "phase", "trial"}
)
_DATED = re.compile(r"(19|20)\d\d")


@cell_detector("Sources that disagree", Stage.UNITS)
def conflicting_sources(search: CellSearch, key: ColumnKey) -> Iterator[Defect]:
    for first, second, _ in search.pair_keys:
        if key in (first, second) or not _may_be_sources(search, second) or not search.coded(key):
            continue
        votes, sources = search.votes(first, key), search.coded(second)
        if sources is None or not _are_reports(votes):
            continue
        winners = _weighted_vote(votes, sources.codes[votes.rows] + 1)
        disputed = np.flatnonzero((np.bincount(votes.group, minlength=len(winners)) > 1) & (winners >= 0))
        sides = votes.cause.values[disputed].tolist(), votes.effect.values[winners[disputed]].tolist()
        claim = Claim(
            "conflicting_sources", f"has {{cells}} where one {second} contradicts the others on a {first}"
        )
        reason = f"Each {second} reports on the same {first}, and those that most often agree outvote these."
        if len(disputed):
            # Weights confirm themselves, so the lead is counted in rows. At half, nobody is shown right.
            backing = np.bincount(votes.group, votes.count * (votes.value == winners[votes.group]))
            lead = max(2 * float(backing[disputed].sum() / votes.size[disputed].sum()) - 1, 0.1)
            confidence = min(round(lead, 2), chances.OUTVOTED_SOURCE)
            table = dict(zip(*sides, strict=True))
            yield search.defect(key, claim, "correct", reason, confidence, by=label_of(first), table=table)
        return


def _may_be_sources(search: CellSearch, key: ColumnKey) -> bool:
    meaning, words = search.meaning(key), search.words(key)
    if meaning.kind != kinds.TEXT or not 3 <= len(words) <= _MOST_SOURCES or meaning.is_calendar:
        return False
    is_dated = all(_DATED.search(word) for word in words.index)
    return not (is_dated or names.hints_at_a_step(key) or _OCCASIONS.intersection(names.words_of(key)))


def _are_reports(votes: Votes) -> bool:
    """Whether the rows of one thing often agree, as others do not. If nearly all do, it is a dependency."""
    if np.sum(votes.size >= 3) < _FEWEST_THINGS:
        return False
    agreement = votes.count @ (votes.count - 1) / (votes.size @ (votes.size - 1))
    by_chance = np.sum((votes.effect.counts / votes.effect.counts.sum()) ** 2)
    is_dependency = agreement > _MOST_AGREEMENT or votes.is_tight
    return bool(agreement >= _LEAST_AGREEMENT and by_chance <= _BY_CHANCE and not is_dependency)


def _weighted_vote(votes: Votes, source: np.ndarray) -> np.ndarray:
    """For each thing, the value that wins, or -1 in a tie."""
    group, value = votes.group[votes.pair_of_row], votes.value[votes.pair_of_row]
    reports = np.full((source.max() + 1, len(votes.size)), -1)
    reports[source, group] = value
    weights = np.ones(len(reports))
    for _ in range(_ROUNDS):
        support = np.bincount(votes.pair_of_row, weights[source]).round(9)
        best = np.zeros(len(votes.size))
        np.maximum.at(best, votes.group, support)
        is_best, winners = support == best[votes.group], np.full(len(votes.size), -1)
        winners[votes.group[is_best]] = votes.value[is_best]
        winners[np.bincount(votes.group[is_best], minlength=len(winners)) > 1] = -1
        is_given = reports >= 0
        is_wrong = is_given & (reports != winners)
        accuracy = ((is_given & ~is_wrong).sum(axis=1) + 1) / (is_given.sum(axis=1) + 2)
        weights = -np.log(1 - accuracy) / _copies(reports, is_wrong)
    return winners


def _copies(reports: np.ndarray, is_wrong: np.ndarray) -> np.ndarray:
    """For each source, how many make the same mistakes, itself included."""
    found = np.ones(len(reports))
    for at, own in enumerate(reports):
        if (wrong := np.flatnonzero(is_wrong[at])).size >= 3:
            found[at] = np.sum(np.mean(reports[:, wrong] == own[wrong], axis=1) >= _COPIED)
    return found
