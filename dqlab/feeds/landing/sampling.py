"""Finding how small a sample of the files is enough."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special

from dqlab.common import arguments, display, errors
from dqlab.common.types import DurationLike, TableLike
from dqlab.feeds.landing.contents import draws
from dqlab.feeds.monitoring.monitor import Monitor
from dqlab.summaries.windows import Width
from dqlab.table import frames, times

RATES = (0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)
_REPEATS, _FEWEST = 5, 3
_PLACE = ["group", "measure", "start"]


@dataclass(frozen=True, repr=False, eq=False)
class SampleSize(display.Result):
    """The result of `smallest_sample`: `rate` is the smallest share of files that was enough."""

    rate: float
    _trials: pd.DataFrame

    def to_frame(self) -> pd.DataFrame:
        """A row for each rate that was tried, with the share of windows that stayed `within` the band."""
        return self._trials.copy()

    def _heading(self) -> str:
        if self.rate == 1:
            return "No sample that was tried is enough: read every file."
        return f"A sample of {display.percent(self.rate)} of the files is enough."

    def _table(self) -> pd.DataFrame:
        shares = {name: self._trials[name].map(display.percent) for name in ("rate", "within")}
        return self._trials.map(display.cell).assign(**shares)


def smallest_sample(
    records: TableLike,
    *,
    time: str,
    values: Sequence[str],
    file: str | Sequence[str],
    by: Sequence[str] = (),
    interval: DurationLike = "3h",
    history: DurationLike = "21D",
    rates: Sequence[float] = RATES,
    confidence: float = 0.95,
    seed: int = 0,
) -> SampleSize:
    """Find the smallest share of files whose models stay within the confidence band of those of all files.

    The method is that of Dasu and others, "FIT to Monitor Feed Quality" (2015), section 7.3.

    Parameters
    ----------
    records
        The records of all files, for a week or more.
    time
        The column of the records' times.
    values
        The columns to model.
    file
        The column that tells each record's file, or the fields of a panel.
    by
        The columns whose groups are modelled apart.
    interval, history
        The length of a window, and how far back a model looks.
    rates
        The shares to try, smallest first.
    confidence
        The level of the band, and the share of windows that must stay within it.
    seed
        Chooses the samples.

    Examples
    --------
    >>> stamps = pd.date_range("2024-01-01", "2024-01-09", freq="10min")
    >>> records = pd.DataFrame({"time": stamps, "file": range(len(stamps)), "amount": 5.0})
    >>> smallest_sample(records, time="time", values=["amount"], file="file", rates=[0.5]).rate
    0.5
    """
    held = frames.snapshot(records)
    frame = held if isinstance(held, pd.DataFrame) else held.to_pandas()
    keys, values, by = ([names] if isinstance(names, str) else list(names) for names in (file, values, by))
    if not keys or not values:
        raise errors.BadValue("file and values must each name a column at least.")
    for name in (time, *keys, *values, *by):
        if name not in frame.columns:
            raise errors.unknown("column", name, frame.columns)
    tried = sorted({arguments.share(r, "A rate", zero=False) for r in np.atleast_1d(rates).tolist()} - {1.0})
    confidence, seed = arguments.share(confidence, "confidence", zero=False, one=False), arguments.seed(seed)

    def models(rows: pd.DataFrame, until: pd.Timestamp | None) -> tuple[pd.DataFrame, pd.Timestamp | None]:
        monitor = Monitor(
            time=time, values=values, by=by, intervals=[interval], histories=[history], delays=["0s"]
        )
        monitor.observe(rows)
        if until is not None and monitor.now is not None:
            monitor.advance(until)
        found = monitor.models()
        found = found[found["measure"].isin(_centres(values, monitor.measures))]
        return found.assign(group=found["group"].map(repr)).set_index(_PLACE), monitor.now

    full, end = models(frame, None)
    band = _band(full, Width.parse(interval, "interval"), Width.parse(history, "history"), confidence)
    lots = [draws(frame[keys], seed * _REPEATS + repeat) for repeat in range(_REPEATS)]
    is_first, trials = ~frame.duplicated(keys).to_numpy(), []
    for rate in tried:
        inside = []
        for lot in lots:
            expected = models(frame[lot < rate], end)[0]["expected"].reindex(band.index)
            inside.append(expected.between(band["low"], band["high"]))
        # The worst group and column decides, so that easy ones cannot make up for it.
        within = pd.concat(inside).groupby(["group", "measure"]).mean().min()
        files = np.mean([(lot[is_first] < rate).sum() for lot in lots])
        trials.append((rate, round(files), within, within >= confidence))
        if within >= confidence:
            break
    else:
        trials.append((1.0, is_first.sum(), 1.0, True))
    return SampleSize(trials[-1][0], pd.DataFrame(trials, columns=["rate", "files", "within", "enough"]))


def _centres(values: list[str], measures: Sequence[str]) -> list[str]:
    """Counts and sums shrink with the sample, so only what is typical of a value can be compared."""
    choices = [[f"{name}.{kind}" for kind in ("trimmed_mean", "mean", "median", "length")] for name in values]
    return [found for names in choices for found in [name for name in names if name in measures][:1]]


def _band(full: pd.DataFrame, interval: Width, history: Width, confidence: float) -> pd.DataFrame:
    """Student's interval for each expected value, which rests on one window from each day of the history."""
    rows = full.dropna(subset=["expected", "observed"]).reset_index()
    if len(rows):
        day = pd.Timedelta(microseconds=max(interval.micros, times.DAY))
        first = full.reset_index().groupby("group")["start"].min()
        behind = (rows["start"] - first[rows["group"]].set_axis(rows.index)) // day
        rows["n"] = np.minimum(behind, pd.Timedelta(microseconds=history.micros) // day)
        slots = [rows["group"], rows["measure"], rows["start"].dt.time]
        rows["spread"] = (rows["observed"] - rows["expected"]).groupby(slots).transform("std")
        rows = rows[(rows["n"] >= _FEWEST) & rows["spread"].notna()]
    if not len(rows):
        raise errors.BadValue(
            "These records are too few for models with a band. Give a week of them or more, "
            f"and a history of {_FEWEST} days or more."
        )
    reach = special.stdtrit(rows["n"] - 1, (1 + confidence) / 2) * rows["spread"] / np.sqrt(rows["n"])
    reach += 1e-9 * rows["expected"].abs()  # Rounding must not fail a constant.
    return rows.assign(low=rows["expected"] - reach, high=rows["expected"] + reach).set_index(_PLACE)
