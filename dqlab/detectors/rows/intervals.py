"""An end that does not follow its start, and a distance that cannot be covered in the time between them."""

import itertools
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from dqlab.common import display
from dqlab.detectors.defect import Claim
from dqlab.detectors.finding import Expectation, Finding
from dqlab.detectors.registry import row_detector
from dqlab.detectors.search import CellSearch, label_of
from dqlab.meanings.names import words_of
from dqlab.table import meanings
from dqlab.table.labels import ColumnKey

_FEWEST_ROWS, _SAMPLED_ROWS, _MOST_TIMES = 50, 30_000, 8
# The share of rows that may be out of order, and how many times as many would be by chance.
_MOST_BROKEN, _BEYOND_CHANCE = 0.02, 10
# No time at all is wrong where the usual one is this many steps of the clock, and under this share take none.
_LONG, _RARELY_ZERO = 300, 0.005
# So many rows that are out of order by just one year show a convention.
_RUNNING_AHEAD = 20
# A speed is too high at this many times the 99th percentile, if that is within this many times the median.
_TOO_FAST, _STEADY = 2.25, 5
ENDS = {"min": "max", "minimum": "maximum", "low": "high", "lower": "upper", "start": "end", "begin": "end"}
# What happens may rightly come before what was planned.
_PLANS = frozenset(
    {"scheduled", "sched", "planned", "estimated", "expected", "due", "promised", "target", "eta"}
)
_DISTANCES = frozenset({"distance", "dist", "miles", "mileage", "km", "kilometers", "kilometres", "meters"})
_DURATIONS = frozenset({"duration", "elapsed", "time", "seconds", "minutes", "hours"})


def _pairs(search: CellSearch) -> Iterator[tuple[ColumnKey, ColumnKey]]:
    """Times and years either way round, and numbers whose names make them the ends of a range."""
    columns = search.quantities
    times = [key for key in columns if columns[key].is_time and _PLANS.isdisjoint(words_of(key))]
    years = [key for key in columns if search.meaning(key).name == meanings.YEAR and not columns[key].is_time]
    yield from itertools.permutations(times[:_MOST_TIMES], 2)
    others = {tuple(words_of(key)): key for key in columns if not columns[key].is_time}
    for words, key in others.items():
        end = others.get(tuple(ENDS.get(word, word) for word in words), key)
        if end != key and key not in years:
            yield key, end
    yield from itertools.permutations(years[:_MOST_TIMES], 2)


def _intervals(search: CellSearch) -> Iterator[tuple[ColumnKey, ColumnKey, np.ndarray]]:
    """The starts and ends that nearly all rows keep in order, each with the lengths."""
    for start, end in _pairs(search):
        a, b = search.quantities[start].values, search.quantities[end].values
        lengths = b - a
        is_known, broken = np.isfinite(lengths), np.sum(lengths < 0)
        if (rows := is_known.sum()) < _FEWEST_ROWS or broken > max(_MOST_BROKEN * rows, 1):
            continue
        by_chance = np.sum(np.random.default_rng(0).permutation(b[is_known]) < a[is_known])
        if np.sum(lengths > 0) >= rows / 2 and by_chance >= _BEYOND_CHANCE * (broken + 1):
            yield start, end, lengths


@row_detector("Starts and ends")
def ends_before_starts(search: CellSearch) -> Iterator[Finding]:
    told = np.zeros(len(search.frame.rows), dtype=bool)
    for start, end, lengths in _intervals(search):
        is_time, known = search.quantities[end].is_time, lengths[np.isfinite(lengths)]
        tick = next((step for step in (86_400, 3600, 60) if not np.any(known % step)), 1)
        is_strict = is_time and np.median(known) >= _LONG * tick and np.mean(known == 0) < _RARELY_ZERO
        is_wrong = (lengths <= 0) if is_strict else (lengths < 0)
        is_year = search.meaning(end).name == meanings.YEAR
        # A model's year or a fiscal one runs ahead of the calendar's.
        runs_ahead = is_year and known.min() == -1 and is_wrong.sum() >= _RUNNING_AHEAD
        if runs_ahead or not (is_wrong & ~told).any():
            continue
        told |= is_wrong
        verbs = ["is before" if is_time or is_year else "is below"] if np.any(known < 0) else []
        verbs += ["equals"] if is_strict and np.any(known == 0) else []
        given = {"left": label_of(start), "operator": "<" if is_strict else "<=", "right": label_of(end)}
        claim = Claim(
            "end_before_start", f"{' or '.join(verbs)} {start} in {display.count(int(is_wrong.sum()), 'row')}"
        )
        yield search.finding(
            claim, [end, start], pd.Series(is_wrong), expectation=Expectation("compare", given)
        )


@row_detector("Speeds")
def implausible_speeds(search: CellSearch) -> Iterator[Finding]:
    columns = search.quantities
    amounts = [key for key in columns if not columns[key].is_time and search.meaning(key).is_quantity]
    if (distance := next((key for key in amounts if _DISTANCES.intersection(words_of(key))), None)) is None:
        return
    spans = itertools.chain(
        (
            ([a, b], f"time from {a} to {b}", own / 3600)
            for a, b, own in _intervals(search)
            if columns[a].is_time
        ),
        (([key], str(key), columns[key].values) for key in amounts if _DURATIONS.intersection(words_of(key))),
    )
    for keys, name, lengths in itertools.islice(spans, _MOST_TIMES):
        is_moving = (lengths > 0) & (columns[distance].values > 0)
        if distance in keys or is_moving.sum() < 4 * _FEWEST_ROWS:
            continue
        rows = np.flatnonzero(is_moving)[:: max(len(lengths) // _SAMPLED_ROWS, 1)]
        far, long = columns[distance].values[rows], lengths[rows]
        usual, high = np.quantile(far / long, [0.5, 0.99])
        # Unless the longer way takes longer, the two make no speed.
        if (
            high > _STEADY * usual
            or np.cov(np.log(far), np.log(long))[0, 1] <= 0.5 * np.log(far).std() * np.log(long).std()
        ):
            continue
        is_wrong = is_moving & (columns[distance].values > _TOO_FAST * high * lengths)
        found = search.finding(
            Claim("implausible_rate", "has {cells}"), [distance, *keys], pd.Series(is_wrong)
        )
        unit = "an hour" if len(keys) == 2 else f"for each unit of {name}"
        limit, middle = (display.number(float(f"{speed:.2g}")) for speed in (_TOO_FAST * high, usual))
        said = f"{distance} is too long for the {name} in {display.count(found.rows, 'row')}"
        yield replace(found, message=f"{said}: a speed of over {limit} {unit}, where {middle} is usual.")
        return
