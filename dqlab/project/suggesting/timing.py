"""Which of a table's columns tells when a row came."""

from collections.abc import Hashable

import numpy as np
import pandas as pd

from dqlab.meanings import names
from dqlab.project.history.measures import LoadStamps, day_of
from dqlab.project.suggesting.samples import TableSample, as_text
from dqlab.project.suggesting.tuning import TUNING
from dqlab.table import kinds

_OF_ARRIVAL = frozenset(
    {"created", "create", "inserted", "event", "order", "ordered", "purchase", "placed", "start", "timestamp"}
)
# These say nothing of when a row came.
_OF_ANOTHER_TIME = frozenset(
    {"birth", "born", "birthday", "birthdate", "dob", "death", "due", "expiry", "expires", "estimated"}
)
_OF_AN_EDIT = frozenset({"updated", "update", "modified", "changed", "edited", "last"})
_ISO_DATE = r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d.*)?"


def stamp_columns(sample: TableSample) -> list[Hashable]:
    """SQLite keeps its times as text."""

    def holds_stamps(label: Hashable) -> bool:
        if sample.kind(label) == kinds.TEXT:
            return bool(as_text(sample.frame[label].dropna().head(100)).str.fullmatch(_ISO_DATE).all())
        return sample.kind(label) == kinds.TIMESTAMP

    return list(filter(holds_stamps, sample.labels))


def time_column(sample: TableSample) -> str | None:
    """One that moves on with the loads comes first, then one that all rows have. Then the names tell."""
    ranks = {}
    for at, label in enumerate(stamp_columns(sample)):
        words, days = _words(sample, label), _days(sample, label)
        present = np.mean(~np.isnan(days))
        if words & _OF_ANOTHER_TIME or present < 0.9:
            continue
        is_edit, is_arrival = bool(words & _OF_AN_EDIT), bool(words & _OF_ARRIVAL)
        ranks[label] = not _moves_on(sample, label), present < 1, is_edit, not is_arrival, at
    best = min(ranks, key=ranks.__getitem__, default=None)
    # In a table that grows by loads, a time that stands still would make each of them look late.
    if best is None or (ranks[best][0] and len(sample.loads) > 1):
        return None
    return str(best)


def is_appended_to(sample: TableSample) -> bool:
    """Whether a whole table's rows came in the order of its time, which is not that of their last edit."""
    if sample.time is None or _words(sample, sample.time) & _OF_AN_EDIT:
        return False
    days = pd.Series(_days(sample, sample.time))
    if len(days) < TUNING.rows_to_be_unique or days.nunique() < 2 or days.isna().any():
        return False
    return bool(abs(np.corrcoef(days.rank(), np.arange(len(days)))[0, 1]) >= TUNING.in_order)


def is_of_the_night(sample: TableSample, night: pd.Timestamp) -> bool:
    """Whether its rows are mostly from about that date."""
    if sample.time is None:
        return False
    return bool(abs(np.nanmedian(_days(sample, sample.time)) - day_of(night)) <= TUNING.days_of_a_night)


def day_count(sample: TableSample) -> int:
    """On how many days its rows came."""
    return int(pd.Series(_days(sample, sample.time) // 1).nunique())


def _words(sample: TableSample, label: Hashable) -> set[str]:
    return set(names.words_of(sample.context.key(label)))


def _days(sample: TableSample, label: Hashable) -> np.ndarray:
    return LoadStamps.of(sample.context, label, None).days


def _moves_on(sample: TableSample, label: Hashable) -> bool:
    """Whether each load has a stretch of time of its own."""
    each = (LoadStamps.of(load, label, None).known for load in sample.contexts[-10:] if load.has(label))
    quartiles = sorted(np.quantile(days, [0.25, 0.5, 0.75]).tolist() for days in each if len(days))
    if len(quartiles) < 2:
        return False
    _, middles, highs = np.transpose(quartiles)
    return bool(np.mean(middles[1:] > highs[:-1]) >= 0.5)
