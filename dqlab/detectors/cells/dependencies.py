"""Cells that are outvoted by the rows which share another column's value."""

import operator
from collections.abc import Iterator

import numpy as np
import pandas as pd

from dqlab.common import display
from dqlab.detectors import chances
from dqlab.detectors.defect import Claim, Defect
from dqlab.detectors.dependencies import AGREE, Votes
from dqlab.detectors.registry import Stage, cell_detector
from dqlab.detectors.search import CellSearch, label_of, seconds_of
from dqlab.meanings.names import hint_of
from dqlab.table import kinds
from dqlab.table.labels import ColumnKey
from dqlab.table.meanings import CODE, KEY

# The causes that correct one column in a round, and the sound groups that a table lists for later batches.
_MOST_FIXES, _MOST_KEYS = 3, 2000
# A column with more gaps has them for a reason. This many different misspellings show sloppy typing.
_MOST_FILLED, _FEWEST_SLIPS = 0.2, 3
# A dependency with real exceptions: the share of rows that break it, and of a group's that a slip may be.
_MOST_BROKEN, _MOST_STRAYS, _FEWEST_GROUPS = 0.2, 0.05, 5
_SHORTEST_WORD = 4
# A larger share of rows with a valid but outvoted value is real.
_MOST_VALID = 0.02
# A number that gives fewer values than this shows a dependency only in groups of this many rows.
_FEWEST_NAMES, _ROWS_OF_A_GROUP = 10, 10
# Wrong dates have one cause if this many of their groups, and this share, are off by the same time.
_FEWEST_SHIFTED, _MOSTLY_SHIFTED = 3, 0.6
_DAY = 86_400


@cell_detector("Dependencies", Stage.CONSISTENCY, right_to_left=True)
def outvoted(search: CellSearch, effect: ColumnKey) -> Iterator[Defect]:
    """Of two columns that determine each other, the later is more likely the one that describes."""
    # Sources agree once their vote is applied, which shows nothing more.
    if any(
        one.key == effect and one.claim and one.claim.kind == "conflicting_sources" for one in search.defects
    ):
        return
    for _ in range(_MOST_FIXES):
        found = [
            (cause, _suspects(search, cause, effect), _blanks(search.votes(cause, effect)))
            for cause in search.causes.get(effect, ())
        ]
        # The cause that settles the most cells goes first.
        found.sort(
            key=lambda one: (-search.votes(one[0], effect).is_tight, -np.count_nonzero(one[1] | one[2]))
        )
        defects = (_defect(search, cause, effect, *rows) for cause, *rows in found if any(map(np.any, rows)))
        if (defect := next((one for one in defects if one and len(one.old)), None)) is None:
            return
        yield defect


def _claim(cause: ColumnKey) -> Claim:
    return Claim("broken_dependency", f"has {{cells}} at odds with the rows that share their {cause}")


def _suspects(search: CellSearch, cause: ColumnKey, effect: ColumnKey) -> np.ndarray:
    """A mask of rows."""
    votes = search.votes(cause, effect)
    if not votes.broken or votes.broken > 1 - AGREE or not votes.is_telling:
        return votes.of_rows(votes.count < 0)
    found = votes.of_rows(votes.is_misspelled)
    if votes.is_tight:
        is_stray = votes.is_stray & ~votes.is_uninformed[votes.group] & ~votes.is_on_a_border
        if _has_real_exceptions(search, cause, effect):
            is_stray &= ~votes.wins[votes.value] & (search.meaning(effect).kind == kinds.TEXT)
        if is_stray.any():
            found |= votes.of_rows(is_stray) & ~_are_strangers(search, cause)
    if not found.any():
        return found
    for other in (search.votes(other, effect) for other in search.causes[effect] if other != cause):
        if other.broken <= votes.broken + 0.01 and other.is_telling:  # A view that is as good backs the cell.
            found &= ~other.of_rows(~other.is_outvoted & other.is_clear[other.group])
    return search.unexplained(found, [cause, effect])


def _has_real_exceptions(search: CellSearch, cause: ColumnKey, effect: ColumnKey) -> bool:
    """Whether the two only go together, so that an outvoted value which is valid elsewhere is no error."""
    votes = search.votes(cause, effect)
    valid = votes.count[votes.is_outvoted & votes.wins[votes.value]].sum()
    if valid > max(_MOST_VALID * votes.tested, _FEWEST_SLIPS):
        return True
    # Two short scales of numbers go together, but neither names the other.
    is_short = max(len(votes.cause.counts), len(votes.effect.counts)) <= _FEWEST_NAMES
    if is_short and all(search.meaning(key).kind == kinds.NUMBER for key in (cause, effect)):
        return hint_of(cause) not in (KEY, CODE)
    # Most tails tell the species, and most counts another count. An unnamed id has more to show.
    if search.meaning(cause).is_quantity:
        is_thin = len(votes.effect.counts) < _FEWEST_NAMES and np.median(votes.size) < _ROWS_OF_A_GROUP
        return bool(search.meaning(effect).is_quantity or is_thin)
    # The same thing at two times, such as a pupil's school in two years.
    groups = np.flatnonzero(votes.is_clear)[:100]
    sides = votes.cause.values[groups].tolist(), votes.effect.values[votes.winner[groups]].tolist()
    return sum(map(operator.eq, *sides)) > len(groups) / 2


def _are_strangers(search: CellSearch, cause: ColumnKey) -> np.ndarray:
    """A row that differs in most of what the cause determines is another thing, or is misfiled."""
    effects = [search.votes(cause, effect) for effect, causes in search.causes.items() if cause in causes]
    unlike = [one.of_rows(one.is_outvoted & ~one.is_misspelled) for one in effects if one.is_telling]
    return np.sum(unlike, axis=0) >= max(2, len(unlike) / 2)


def _blanks(votes: Votes) -> np.ndarray:
    is_missing = votes.effect.codes < 0
    if not (
        0 < np.count_nonzero(is_missing) <= _MOST_FILLED * len(is_missing)
        and votes.is_telling
        and votes.is_tight
    ):
        return np.zeros_like(is_missing)
    return is_missing & np.append(votes.is_clear & ~votes.is_uninformed, False)[votes.cause.codes]


def _defect(
    search: CellSearch, cause: ColumnKey, effect: ColumnKey, suspects: np.ndarray, blanks: np.ndarray
) -> Defect | None:
    votes, claim = search.votes(cause, effect), _claim(cause)
    groups, values = votes.cause.codes, votes.effect.values
    reason = f"Each {cause} goes with one {effect} in {display.percent(1 - votes.broken)} of the rows"
    if not votes.is_tight:
        # A table would also overwrite the real exceptions, so only the spellings are mapped.
        pairs = pd.DataFrame(
            {"old": votes.effect.codes[suspects], "new": votes.winner[groups[suspects]]}
        ).value_counts()
        whole = [(old, new) for (old, new), count in pairs.items() if count == votes.effect.counts[old]]
        # Short codes are all a letter apart.
        mapping = {values[old]: values[new] for old, new in whole if len(values[old]) >= _SHORTEST_WORD}
        reason += ", and these are near spellings of that one."
        return (
            search.defect(effect, claim, "map", reason, chances.OUTVOTED_SPELLING, mapping=mapping)
            if mapping
            else None
        )
    is_needed = np.bincount(groups[suspects | blanks], minlength=len(votes.won)) > 0
    has_real_exception = (
        np.bincount(groups[votes.of_rows(votes.is_outvoted) & ~suspects], minlength=len(votes.won)) > 0
    )
    # Groups with no fault today are listed too, for the batches to come.
    is_first = not any(one.remedy.kind == "correct" and one.key == effect for one in search.defects)
    is_sound = (votes.won >= 3) & ~votes.is_uninformed
    is_listed = is_needed | is_sound & (is_first and np.sum(is_sound) <= _MOST_KEYS)
    listed = np.flatnonzero(is_listed & ~has_real_exception)
    table = dict(zip(votes.cause.values[listed].tolist(), values[votes.winner[listed]].tolist(), strict=True))
    if not table:
        return None
    given = {"by": label_of(cause), "table": table, "fill_missing": bool(blanks.any()), "only_strays": True}
    if search.meaning(effect).kind == kinds.TIMESTAMP and (offset := _shared_offset(votes, suspects)):
        shifted = _shifted(votes, offset)
        given |= {"table": table | shifted, "always": list(shifted)}
        amount, unit = (offset / _DAY, "day") if offset % _DAY == 0 else (offset, "second")
        apart = f"{display.count(round(abs(amount)), unit)} {'before' if offset < 0 else 'after'}"
        claim = claim._replace(
            predicate=f"has {{cells}} exactly {apart} the other {effect} of the same {cause}"
        )
    reason += (
        ", and these cells are outvoted or missing." if blanks.any() else ", and these cells are outvoted."
    )
    # A price or a measurement has real exceptions, such as a discount.
    question = f"Must each {cause} always have the same {effect}?" if votes.effect.has_fractions else ""
    confidence = chances.DOUBTFUL_VOTE if question else _confidence(votes, suspects)
    # Filling a gap calls no value wrong, and neither does a measurement that is off in many groups.
    is_guess = bool(question) and len(np.unique(groups[suspects])) > _MOST_STRAYS * len(votes.won) + 1
    shown = claim if suspects.any() else None
    return search.defect(effect, shown, "correct", reason, confidence, question, is_guess=is_guess, **given)


def _shared_offset(votes: Votes, suspects: np.ndarray) -> float:
    """The seconds by which most of the outvoted times are off, as they are after a change of epoch; or 0."""
    seconds, pairs = (
        seconds_of(votes.effect.values.to_series()),
        np.unique(votes.pair_of_row[suspects[votes.rows]]),
    )
    counts = pd.Series(seconds[votes.value[pairs]] - seconds[votes.winner[votes.group[pairs]]]).value_counts()
    is_shared = len(counts) and counts.iloc[0] >= max(_FEWEST_SHIFTED, _MOSTLY_SHIFTED * len(pairs))
    return float(counts.index[0]) if is_shared else 0


def _shifted(votes: Votes, offset: float) -> dict[object, object]:
    """The right time of each group with two that are `offset` apart, whichever has more rows."""
    seconds = seconds_of(votes.effect.values.to_series())
    pairs = pd.DataFrame({"group": votes.group, "value": votes.value, "time": seconds[votes.value]})
    pairs = pairs[np.bincount(votes.group)[votes.group] == 2].dropna()
    right = pairs.merge(pairs[["group"]].assign(time=pairs["time"] - offset))
    keys, values = votes.cause.values[right["group"]], votes.effect.values[right["value"]]
    return dict(zip(keys.tolist(), values.tolist(), strict=True))


def _confidence(votes: Votes, suspects: np.ndarray) -> float:
    """A valid value that is outvoted may be a real exception. Misspellings of the winner seldom are."""
    slips = votes.of_rows(votes.is_misspelled) & suspects
    if not slips.any() or slips.sum() < AGREE * suspects.sum():
        return chances.OUTVOTED_VALUE
    return (
        chances.OUTVOTED_SLIPS
        if len(np.unique(votes.effect.codes[slips])) >= _FEWEST_SLIPS
        else chances.OUTVOTED_SLIP
    )


@cell_detector("Dependencies", Stage.EXCEPTIONS)
def loners(search: CellSearch, key: ColumnKey) -> Iterator[Defect]:
    """A model may have had two makers. Still, a stray maker in each of many other models looks like slips."""
    if not len(search.words(key)):
        return
    for cause in search.causes.get(key, ()):
        votes = search.votes(cause, key)
        if votes.broken > _MOST_BROKEN or not votes.is_telling or votes.is_tight:
            continue
        is_unanimous = (votes.won >= (1 - _MOST_STRAYS) * votes.size) & ~votes.is_uninformed
        strays = search.unexplained(
            votes.of_rows(votes.is_outvoted & is_unanimous[votes.group]), [cause, key]
        )
        groups = np.unique(votes.cause.codes[strays])
        if len(groups) >= max(_FEWEST_GROUPS, _MOST_STRAYS * len(votes.won)):
            sides = votes.cause.values[groups].tolist(), votes.effect.values[votes.winner[groups]].tolist()
            reason = f"Each {cause} goes with one {key} in {display.percent(1 - votes.broken)} of the rows."
            question = f"Some {cause} values really have several {key} values. Are these lone cells wrong?"
            given = {"by": label_of(cause), "table": dict(zip(*sides, strict=True)), "only_strays": True}
            yield search.defect(
                key,
                _claim(cause),
                "correct",
                reason,
                chances.LONE_EXCEPTION,
                question,
                is_guess=True,
                **given,
            )
            return
