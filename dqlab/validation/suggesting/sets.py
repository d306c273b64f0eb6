"""Lists of allowed values, for the columns whose set of values is closed."""

import calendar
import difflib
import functools
import itertools
import re
from collections.abc import Hashable, Iterable, Iterator

import numpy as np
import pandas as pd

from dqlab.common import display
from dqlab.detectors.finding import INFO, Finding
from dqlab.meanings import names
from dqlab.meanings.sample import distinct_in
from dqlab.summaries import ragged
from dqlab.table import kinds, meanings
from dqlab.table.labels import ColumnKey
from dqlab.validation.data.comparing import stored_values
from dqlab.validation.rule import WARNING, Rule
from dqlab.validation.suggesting import tolerance
from dqlab.validation.suggesting.training_history import RuleCandidate, TrainingHistory

MOST_LISTED = 50
_FEWEST_ROWS, _RARE, _UNCOMMON = 5, 0.005, 0.02
_TYPO_RATIO, _TYPO_LIKENESS = 20, 0.75
# With no history, a longer list is one of things, such as countries, of which other data may have others.
_MOST_CATEGORIES = 15
# A list that must tolerate more than this share of new values is none.
_MOST_NEW = 0.045
# Padding in this share of the rows is the source's habit. To tolerate as many would let anything pass.
_HABIT = 0.1


def tallied(study: TrainingHistory, key: ColumnKey) -> pd.DataFrame | None:
    """The rows of each value (across) in each cell (down), if the values are few."""
    return study.context.shared(("tallied", key), lambda: _tallied(study, key))


def _tallied(study: TrainingHistory, key: ColumnKey) -> pd.DataFrame | None:
    if distinct_in(study.overall(key))[0] > 2 * MOST_LISTED:
        return None
    if len((windows := study.by_window(key)).lanes) != 1:
        return None
    [(values, counts)] = stored_values(windows, None)
    if counts.dropped.any():
        return None
    codes, _ = pd.factorize(counts.values)
    firsts = np.unique(codes, return_index=True)[1]
    found = values.data.take(firsts)
    labels = (
        found.to_pylist() if counts.labels is not None else [kinds.decode(values.family, v) for v in found]
    )
    table = np.zeros((len(windows.rows), len(labels)), dtype=np.int64)
    table[ragged.owners(counts.bounds), codes] = counts.counts
    return pd.DataFrame(table, columns=pd.Index(labels, dtype=object))


def damaged_values(found: Iterable[Finding]) -> list[Hashable]:
    """A remark, as on "Prefer not to answer", calls no value wrong. Padding may be a habit."""
    harmful = (one for one in found if one.severity != INFO and one.kind != "spellings")
    return [value for one in harmful for value in one.wrong_values]


def wrong_text(study: TrainingHistory, key: ColumnKey, rows: pd.Series) -> np.ndarray:
    """Marks stand-ins for a missing value, damaged and padded text, and the rarer spellings by case."""
    is_wrong = np.zeros(len(rows), dtype=bool)
    if not (found := study.findings(key)):
        return is_wrong
    text = pd.Series(rows.index, dtype=object)
    if placeholders := [value for one in found for value in one.placeholders]:
        is_wrong |= text.str.strip().isin(placeholders).to_numpy()
    is_wrong |= text.isin(damaged_values(found)).to_numpy()
    if any(one.kind == "spellings" for one in found):
        order = np.argsort(-rows.to_numpy(), kind="stable")
        folded = text.str.strip().str.lower().str.replace(" {2,}", " ", regex=True)
        is_wrong[order] |= folded.iloc[order].duplicated().to_numpy()
        is_padded = (text != text.str.strip()).to_numpy()
        is_wrong |= is_padded & (rows[is_padded].sum() < _HABIT * rows.sum())
    return is_wrong


def _wrong(study: TrainingHistory, key: ColumnKey, rows: pd.Series) -> np.ndarray:
    """Those that the findings call wrong, and rare near spellings of a common value."""
    if not isinstance(rows.index[0], str):
        values = np.array(rows.index.tolist())
        return np.any(
            [np.zeros(len(values), bool), *(one.marks(values) for one in study.findings(key))], axis=0
        )
    is_wrong = wrong_text(study, key, rows) | _strays(rows)
    counts = rows.to_numpy()
    for at, (value, count) in enumerate(rows.items()):
        if len(value) > 3 and count <= max(_RARE * counts.sum() * (4 if len(value) > 8 else 1), 1):
            common = rows.index[counts >= _TYPO_RATIO * count]
            near = difflib.get_close_matches(value, common, 1, _TYPO_LIKENESS)
            is_wrong[at] |= bool(near) and _is_a_slip(value, near[0])
    return is_wrong


def _strays(rows: pd.Series) -> np.ndarray:
    """Rare letters, signs or numbers, where all the other values are words."""
    is_word = np.array([bool(re.search(r"[^\W\d_]{3}|[^\x00-\u024f]", value)) for value in rows.index])
    return ~is_word & (rows.to_numpy()[~is_word].sum() <= _RARE * rows.sum())


def _trimmed_forms(study: TrainingHistory, key: ColumnKey, rows: pd.Series) -> list[str]:
    """The categories that came only with padding. A batch without it is as good, or better."""
    if not has_padding(rows.index):
        return []
    rows = rows[rows > 0]
    merged = rows.groupby(rows.index.str.strip()).sum()
    return [value for value in merged.index[~_wrong(study, key, merged)] if value and value not in rows.index]


def has_padding(values: Iterable[object]) -> bool:
    return any(isinstance(value, str) and value != value.strip() for value in values)


def padded_share(study: TrainingHistory, key: ColumnKey) -> float:
    """A rule that counts rows by value would fail once the padding is mended."""
    if (table := tallied(study, key)) is None:
        return 0
    rows = table.to_numpy().sum(axis=0)
    return float(rows[[has_padding([value]) for value in table.columns]].sum() / max(rows.sum(), 1))


def _is_a_slip(rare: str, common: str) -> bool:
    """Of two texts that are much alike. Another number, a prefix or another word is another meaning."""
    if (rare[-1].isdigit() and common[-1].isdigit()) or abs(len(rare) - len(common)) > 1:
        return False
    ours, theirs = (re.split(r"[\W_]+", text.lower()) for text in (rare, common))
    return len(ours) != len(theirs) or all(
        difflib.SequenceMatcher(None, a, b).ratio() >= 0.5 for a, b in zip(ours, theirs, strict=True)
    )


def _is_part_of_a_year(values: pd.Index) -> bool:
    """Whether they are the names of some months, so that the others are still to come."""
    months = {name.lower() for name in (*calendar.month_name[1:], *calendar.month_abbr[1:])}
    return len(values) < 12 and all(str(value).lower() in months for value in values)


def _is_succession(study: TrainingHistory, table: np.ndarray) -> bool:
    """Whether a common value has given way to another, as the months and a program's versions do."""
    table = table[:-1][study.usable]
    seen = table[:, table.sum(axis=0) >= max(_UNCOMMON * table.sum(), 4 * _FEWEST_ROWS)] > 0
    last_to_come = seen.argmax(axis=0).max(initial=0)
    first_to_go = len(seen) - 1 - seen[::-1].argmax(axis=0).max(initial=0)
    return bool(last_to_come > 0 and first_to_go <= min(last_to_come, len(seen) - 2))


def _chance_of_a_new_value(study: TrainingHistory, table: np.ndarray) -> float:
    """In the next batch, by Good and Turing: about the values that only one window had, per window."""
    table = table[:-1][study.usable]
    table = table[:, table.any(axis=0)]
    if len(table) > 1 and np.any((table > 0).argmax(axis=0) >= max(len(table) / 2, 1)):
        return 1.0
    return float(np.count_nonzero((table > 0).sum(axis=0) == 1) / len(table)) if study.is_long else 0.0


def _share_of_new_values(study: TrainingHistory, rows: pd.Series) -> float | None:
    """By Good and Turing, as many rows again have about as many new values as were seen only once.

    Where one value is rare, a rarer one may not have turned up yet. Where none is, the list is complete.
    """
    if rows.min() >= max(_FEWEST_ROWS, 2 * _UNCOMMON * rows.sum()):
        return tolerance.one_row(study)
    return tolerance.tolerated_share(int((rows == 1).sum()), int(rows.sum()))


def closed(study: TrainingHistory, key: ColumnKey) -> Iterator[RuleCandidate]:
    if (table := tallied(study, key)) is None:
        return
    counts, labels = table.to_numpy(), table.columns
    trusted = counts[study.cells(study.trusted)].sum(axis=0)
    is_wrong = _wrong(study, key, pd.Series(counts.sum(axis=0), labels))
    trimmed = _trimmed_forms(study, key, pd.Series(trusted, labels))
    counts, labels = counts[:, (is_kept := ~is_wrong & (trusted > 0))], labels[is_kept]
    rows = pd.Series(counts.sum(axis=0), labels)
    if len(rows) == 1 and not is_wrong.any() and not trimmed:
        yield from constant(study, key)
        return
    if not 0 < len(rows) <= MOST_LISTED or rows.sum() < _FEWEST_ROWS * len(rows):
        return
    if _is_part_of_a_year(rows.index):
        return
    is_in_order = study.are_batches or study.grid.by_time
    if is_in_order and _is_succession(study, counts):
        return
    if names.hints_at_a_step(key) and not (is_in_order and study.is_long):
        return
    share = None
    if tolerance.has_history(study):
        is_sure = _chance_of_a_new_value(study, counts) <= study.false_alarms / 2
    else:
        share = _share_of_new_values(study, rows)
        is_sure = len(rows) <= _MOST_CATEGORIES and (share or 0) <= _MOST_NEW
        # Names with numbers, such as those of servers, are replaced sooner than a short history shows.
        is_sure &= not all(isinstance(value, str) and re.search(r"\D\d", value) for value in rows.index)
        is_sure &= not study.are_batches or _chance_of_a_new_value(study, counts) < 1
    # With values that come and go, such as the names of months, the list is bound to grow.
    late = counts[:-1][study.usable]
    late = late[:, ~late[: max(len(late) // 2, 1)].any(axis=0)].sum() if study.are_batches else 0
    late += rows[rows < _FEWEST_ROWS].sum()
    if not is_sure and (late > _RARE * rows.sum() or len(rows) > MOST_LISTED / 2):
        return
    options = {"max_share": share} if is_sure else {"severity": WARNING}

    @functools.cache
    def listing(is_seen: tuple[bool, ...]) -> Rule | None:
        values = sorted([*itertools.compress(labels, is_seen), *trimmed])
        return study.rule("one_of", column=key, values=values, **options) if values else None

    def fit(seen: np.ndarray, _slack: float) -> Rule | None:
        return listing(tuple(counts[study.cells(seen)].any(axis=0)))

    if rule := fit(study.trusted, 1):
        reason = (
            "The same few values keep coming."
            if is_sure and not share
            else "The values are few, but a rare new one is likely."
        )
        evidence = f"{display.count(len(rows), 'value')}; the rarest, {display.quoted(rows.idxmin())}, has "
        evidence += display.count(int(rows.min()), "row")
        wrong = display.count(int(is_wrong.sum()), "value")
        evidence += f". Left out as wrong: {wrong}." if is_wrong.any() else "."
        yield RuleCandidate(rule, reason, evidence, fit, 5 if is_sure else 1, bool(is_wrong.any()))


def constant(study: TrainingHistory, key: ColumnKey) -> Iterator[RuleCandidate]:
    """A value that has never changed may yet be meant to, so it only warns."""
    table = tallied(study, key)
    if table is None or names.hints_at_a_step(key) or (study.are_batches and not study.is_long):
        return
    if study.meaning(key).name == meanings.TICK_BOX:
        return
    value = table.columns[0]
    if (rows := int(table.to_numpy().sum())) >= 4 * _FEWEST_ROWS:
        rule = study.rule("one_of", column=key, values=[value], severity=WARNING)
        yield RuleCandidate(
            rule, "It has never changed, though it may.", f"It is {display.quoted(value)} in {rows:,} rows."
        )
