"""Cells that are outvoted by the rows which share another column's value."""

from functools import cached_property

import numpy as np
import pandas as pd

from dqlab.common import display
from dqlab.repair.proposing.context import CodedColumn, ProposalContext, label_of
from dqlab.repair.proposing.votes import AGREE, Votes
from dqlab.table.labels import ColumnKey

_SCREENED_ROWS, _SCREENED_PAIRS, _FEWEST_PAIRS = 50_000, 2000, 15
_MOST_CAUSES, _MOST_FIXES, _MOST_KEYS = 12, 3, 2000
_MOST_FILLED, _FEWEST_SLIPS = 0.2, 3
_FINDING = "broken_dependency"


def _screened(bench: ProposalContext) -> dict[ColumnKey, list[ColumnKey]]:
    """For each column, those within whose groups two rows picked at random mostly agree on it."""
    coded = {
        key: own
        for key in bench.keys
        if (own := bench.coded(key)) and 1 < len(own.counts) < 0.8 * own.counts.sum()
    }
    rows = np.random.default_rng(0).permutation(len(bench.slate.rows))[:_SCREENED_ROWS]
    # A row's codes lie side by side, so that taking rows is quick.
    keys, matrix = list(coded), np.array([own.codes[rows] for own in coded.values()], np.int32).T.copy()
    agreement = np.zeros((len(keys), len(keys)))
    for at, key in enumerate(keys):
        if not _can_be_a_key(coded[key]):
            continue
        order = np.argsort(codes := coded[key].codes[rows], kind="stable")
        pairs = np.flatnonzero((np.diff(codes[order]) == 0) & (codes[order][1:] >= 0))
        pairs = pairs[:: max(len(pairs) // _SCREENED_PAIRS, 1)]
        a, b = matrix[order[pairs]], matrix[order[pairs + 1]]
        both = ((a >= 0) & (b >= 0)).sum(axis=0)
        agreement[at] = ((a == b) & (a >= 0)).sum(axis=0) / np.maximum(both, 1) * (both >= _FEWEST_PAIRS)
        agreement[at, at] = 0
    return {
        key: [keys[at] for at in np.argsort(-own, kind="stable")[:_MOST_CAUSES] if own[at] >= AGREE]
        for key, own in zip(keys, agreement.T, strict=True)
    }


def _can_be_a_key(coded: CodedColumn) -> bool:
    return len(coded.counts) >= 3 and not _has_fractions(coded)


def _has_fractions(coded: CodedColumn) -> bool:
    return coded.values.dtype.kind == "f" and bool(np.any(coded.values.to_numpy(float) % 1))


class DependencySearch:
    def __init__(self, bench: ProposalContext) -> None:
        self._bench = bench
        self._votes: dict[tuple[ColumnKey, ColumnKey], Votes] = {}

    @cached_property
    def causes(self) -> dict[ColumnKey, list[ColumnKey]]:
        return _screened(self._bench)

    def votes(self, cause: ColumnKey, effect: ColumnKey) -> Votes:
        a, b, known = self._bench.coded(cause), self._bench.coded(effect), self._votes.get((cause, effect))
        assert a is not None
        assert b is not None
        if known is None or known.cause is not a or known.effect is not b:
            self._votes[cause, effect] = Votes(a, b)
        return self._votes[cause, effect]

    def suspects(self, cause: ColumnKey, effect: ColumnKey) -> np.ndarray:
        """A mask of rows."""
        votes = self.votes(cause, effect)
        if not votes.broken or votes.broken > 1 - AGREE or not votes.is_telling:
            return votes.of_rows(votes.count < 0)
        found = votes.of_rows(votes.is_misspelled)
        if votes.is_tight:
            is_stray = votes.is_stray & ~votes.is_uninformed[votes.group] & ~votes.is_on_a_border
            found |= votes.of_rows(is_stray) & ~self._are_strangers(cause)
        for other in (self.votes(other, effect) for other in self.causes[effect] if other != cause):
            if (
                other.broken <= votes.broken + 0.01 and other.is_telling
            ):  # A view that is as good backs the cell.
                found &= ~other.of_rows(~other.is_outvoted & other.is_clear[other.group])
        return self._bench.unexplained(found, [cause, effect])

    def _are_strangers(self, cause: ColumnKey) -> np.ndarray:
        """A row that differs in most of what the cause determines is another thing, or is misfiled."""
        effects = [self.votes(cause, effect) for effect, causes in self.causes.items() if cause in causes]
        unlike = [one.of_rows(one.is_outvoted & ~one.is_misspelled) for one in effects if one.is_telling]
        return np.sum(unlike, axis=0) >= max(2, len(unlike) / 2)

    def things_of_their_own(self, key: ColumnKey, mapping: dict[str, str]) -> list[str]:
        """Rare values that differ from their likes in what the column determines, as Cortland, NY does."""
        effects = [
            self.votes(key, effect) for effect, causes in self.causes.items() if key in causes and mapping
        ]
        if not (effects := [votes for votes in effects if votes.is_telling]):
            return []
        own, usual = (effects[0].cause.values.get_indexer(list(side)) for side in (mapping, mapping.values()))
        unlike = [
            (v.winner[own] >= 0) & v.is_clear[usual] & (v.winner[own] != v.winner[usual]) for v in effects
        ]
        return [
            word
            for word, count in zip(mapping, np.sum(unlike, axis=0), strict=True)
            if count >= len(effects) / 2
        ]

    def blanks(self, cause: ColumnKey, effect: ColumnKey) -> np.ndarray:
        votes = self.votes(cause, effect)
        is_missing = votes.effect.codes < 0
        is_usable = 0 < is_missing.mean() <= _MOST_FILLED and votes.is_telling and votes.is_tight
        return (
            is_missing
            & np.append(votes.is_clear & ~votes.is_uninformed, False)[votes.cause.codes]
            & is_usable
        )

    def propose(self, effect: ColumnKey) -> bool:
        """By the cause that settles the most cells."""
        found = [
            (cause, self.suspects(cause, effect), self.blanks(cause, effect)) for cause in self.causes[effect]
        ]
        found.sort(key=lambda one: (-self.votes(one[0], effect).is_tight, -(one[1] | one[2]).sum()))
        return any(self._propose(cause, effect, *rows) for cause, *rows in found if np.any(rows))

    def _propose(self, cause: ColumnKey, effect: ColumnKey, suspects: np.ndarray, blanks: np.ndarray) -> bool:
        votes, bench = self.votes(cause, effect), self._bench
        groups, values = votes.cause.codes, votes.effect.values
        reason = f"Each {cause} goes with one {effect} in {display.percent(1 - votes.broken)} of the rows"
        if not votes.is_tight:
            # A table would also overwrite the real exceptions, so only the spellings are mapped.
            pairs = pd.DataFrame(
                {"old": votes.effect.codes[suspects], "new": votes.winner[groups[suspects]]}
            ).value_counts()
            whole = [(old, new) for (old, new), count in pairs.items() if count == votes.effect.counts[old]]
            mapping = {values[old]: values[new] for old, new in whole}
            reason += ", and these are near spellings of that one."
            return bool(mapping) and bench.propose(
                "map", reason, 0.85, _FINDING, column=effect, mapping=mapping
            )
        is_needed = np.bincount(groups[suspects | blanks], minlength=len(votes.won)) > 0
        has_real_exception = (
            np.bincount(groups[votes.of_rows(votes.is_outvoted) & ~suspects], minlength=len(votes.won)) > 0
        )
        # Groups with no fault today are listed too, for the batches to come.
        is_first = not any(fix.kind == "correct" and fix.column == label_of(effect) for fix in bench.fixes)
        is_sound = (votes.won >= 3) & ~votes.is_uninformed
        is_listed = is_needed | is_sound & (is_first and np.sum(is_sound) <= _MOST_KEYS)
        listed = np.flatnonzero(is_listed & ~has_real_exception)
        table = dict(
            zip(votes.cause.values[listed].tolist(), values[votes.winner[listed]].tolist(), strict=True)
        )
        given = {"column": effect, "by": label_of(cause), "table": table, "fill_missing": bool(blanks.any())}
        reason += ", and these cells are outvoted" + " or missing" * bool(blanks.any()) + "."
        # A price or a measurement has real exceptions, such as a discount.
        question = f"Must each {cause} always have the same {effect}?" * _has_fractions(votes.effect)
        confidence = 0.6 if question else _confidence(votes, suspects)
        return bool(table) and bench.propose(
            "correct", reason, confidence, _FINDING, question, only_strays=True, **given
        )


def _confidence(votes: Votes, suspects: np.ndarray) -> float:
    """A valid value that is outvoted may be a real exception. Misspellings of the winner seldom are."""
    slips = votes.of_rows(votes.is_misspelled) & suspects
    if not slips.any() or slips.sum() < AGREE * suspects.sum():
        return 0.7
    return 0.95 if len(np.unique(votes.effect.codes[slips])) >= _FEWEST_SLIPS else 0.9


def outvoted(_bench: ProposalContext, search: DependencySearch) -> None:
    # Of two columns that determine each other, the later is more likely the one that describes.
    for effect in reversed(search.causes):
        for _ in range(_MOST_FIXES):
            if not search.propose(effect):
                break
