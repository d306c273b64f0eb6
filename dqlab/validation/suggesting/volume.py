"""Suggestions that a load is complete, and is there once: its row count, its end and its repeated rows."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from dqlab.anomalies import signal
from dqlab.baselines import limits
from dqlab.baselines.band import Band
from dqlab.baselines.calendar import in_season
from dqlab.baselines.pattern import Pattern
from dqlab.baselines.scales import Scale
from dqlab.baselines.spread import Noise
from dqlab.common import display
from dqlab.detectors.bounds import outwards
from dqlab.summaries.windows import Width
from dqlab.table import times
from dqlab.validation.checks.bands import repeated_rows
from dqlab.validation.checks.coverage import time_left
from dqlab.validation.rule import Rule
from dqlab.validation.suggesting import bands, seasonal
from dqlab.validation.suggesting.training_history import Fit, RuleCandidate, TrainingHistory


@dataclass(frozen=True)
class _VolumeTuning:
    # As shares of the count: the room beyond the statistical limit, and more while the history is short.
    room: float = 0.12
    room_of_few: float = 0.3
    # A count that is exact but in the windows of a clock change, which moves a day's by 4%.
    most_inexact: float = 0.012
    room_of_exact: float = 0.05
    # Until one has been seen, a day of the weekend may have so many times the most rows of a working day.
    busiest_weekend: int = 2
    # Seasons whose counts differ by less are one.
    least_season: float = 0.1
    # A dip of up to this much, on the log scale, is a holiday and no fault. The next may be twice as deep.
    deepest_holiday: float = 0.35
    next_holiday: float = 2
    # With more empty windows than this, and no season that explains them, loads come at no set times.
    most_empty: float = 0.1
    # The shares of a window's rows that its last stretch may hold, from the most telling to the safest.
    last_shares: tuple[float, ...] = (0.04, 0.1, 0.2, 0.33)
    # If nearly all windows have this much of the usual share in that stretch, rows come by a schedule.
    steady_last_share: float = 0.85
    # Rows may be equal by chance: so many of a batch, and this share.
    repeats: int = 2
    repeated_share: float = 0.01


_TUNING = _VolumeTuning()
_LOG = Scale(lambda count: np.log(count + 1.0), lambda value: np.exp(value) - 1)
_WEEKEND = "Sat-Sun"
_UNITS = (times.DAY, times.HOUR, times.MINUTE, 10**6)


def suggestions(study: TrainingHistory) -> Iterator[RuleCandidate]:
    if fit := _row_count(study) if study.are_batches else None:
        reason = "Far fewer rows than usual mean a partial load, and far more a repeated one."
        rows = study.rows.astype(float)
        yield from bands.fitted(study, fit, reason, lambda: f"Rows: {bands.seen_range(study, rows)}", 9)
    else:
        reason = "It is not known how large a batch will be, but it should not be empty."
        evidence = f"There are {display.count(study.state.schema.rows, 'row')}."
        yield RuleCandidate(study.rule("row_count", low=1), reason, evidence, worth=2)
    if study.are_batches and study.is_long:
        yield from _end(study)
        yield from _repeats(study)


def _row_count(study: TrainingHistory) -> Fit | None:
    rows, known = study.rows, study.trusted & study.whole
    usual = float(np.median(rows[study.usable]))
    noise = Noise(np.full(len(rows), 1 / np.sqrt(usual + 1)), 0, steady=study.is_long)
    counts = signal.Signal("rows", (), rows.astype(float), rows, _LOG, noise)
    values = np.where(known, counts.scaled, np.nan)
    pattern = seasonal.pattern_in(study, values, _TUNING.least_season, grows=True)
    is_shut = np.zeros(len(rows), dtype=bool)
    if pattern:
        is_shut = (pattern.week.medians(values) == 0)[pattern.week.of_window]
    if is_shut[known].all() or np.mean(rows[known & ~is_shut] == 0) > _TUNING.most_empty:
        return None
    if pattern:
        return _seasonal_count(study, counts, pattern, is_shut)
    is_exact = study.is_long and np.mean(rows[study.usable] != usual) <= _TUNING.most_inexact
    room = _TUNING.room + _TUNING.room_of_few / np.sqrt(study.usable.sum()) * (not study.is_long)

    def fit(seen: np.ndarray, slack: float) -> Rule | None:
        if is_exact:
            spare = max(_TUNING.room_of_exact * usual, 1) * slack
            return study.rule(
                "row_count", low=max(round(usual - spare), 1), high=round(usual + spare), per=study.per
            )
        if (ends := bands.limits_of(study, counts, room, seen, slack)) is None:
            return None
        low, high = _whole_numbers(*ends, usual)
        seasons = {_WEEKEND: [1, _TUNING.busiest_weekend * high]} if _awaits_a_weekend(study) else None
        return study.rule("row_count", low=max(low, 1), high=high, seasons=seasons, per=study.per)

    return fit


def _awaits_a_weekend(study: TrainingHistory) -> bool:
    """Whether the history is a few working days, which say little of a weekend's rows."""
    width = study.grid.layout.width
    if width is None or width.shortest != times.DAY or study.is_long:
        return False
    return not in_season(_WEEKEND, study.calendar)[study.usable].any()


def _whole_numbers(low: float, high: float, usual: float) -> tuple[float, float]:
    return max(outwards(low, -1, max(usual, 10)), 0), outwards(high, 1, max(usual, 10))


def _seasonal_count(
    study: TrainingHistory, counts: signal.Signal, pattern: Pattern, is_shut: np.ndarray
) -> Fit:
    """`is_shut` marks the windows of the seasons that usually have no rows."""
    values = np.where(study.usable & ~is_shut, counts.scaled, np.nan)
    weekly = np.nan_to_num(pattern.week.medians(values))
    noise = replace(counts.noise, sampling=np.exp(-weekly / 2)[pattern.week.of_window])
    is_empty, trend = study.trusted & study.whole & (study.rows == 0), None
    if pattern.trend:
        dates = pattern.trend.moments.astype(np.int64).astype("M8[D]").astype(str).tolist()
        trend = {
            day: float(f"{np.exp(level):.3g}") for day, level in zip(dates, pattern.trend.levels, strict=True)
        }

    def rounded(low: float, high: float, windows: np.ndarray) -> list[float | None]:
        if is_shut[windows].any():
            return [0, None]
        low, high = _whole_numbers(low, high, (low + high) / 2)
        # A season that is quiet enough to have had empty windows by chance will have more.
        return [low if is_empty[windows].any() else max(low, 1), high]

    def fit(seen: np.ndarray, slack: float) -> Rule | None:
        if np.isnan(values[seen]).all():
            return None
        band, residuals = limits.seasonal_bands(values, noise, pattern, seen, study.chance)
        dips = -residuals[(residuals >= -_TUNING.deepest_holiday) & (noise.sampling < _TUNING.room)]
        down = np.maximum(band.down + _TUNING.room, _TUNING.next_holiday * dips.max(initial=0))
        band = Band(band.expected, down, band.up + _TUNING.room)
        bounds = seasonal.bounds_by_season(counts, pattern, band, slack, rounded)
        return study.rule("row_count", **bounds, trend=trend, per=study.per)

    return fit


def _end(study: TrainingHistory) -> Iterator[RuleCandidate]:
    """Loads are taken to end where the history does: with a window or, if it also begins so, later."""
    grid, width, windows = study.grid, study.grid.layout.width, study.history.spans.of_row
    if width is None or windows is None:
        return
    instants, windows = (
        grid.layout.instants(study.context.table)[windows < len(grid)],
        windows[windows < len(grid)],
    )
    unit = next((unit for unit in _UNITS if width.shortest >= 7 * unit), 1)
    begins, ends = int(instants.min() - grid.starts[0]), int(instants.max() - grid.starts[-1])
    for offset in (0, (ends // unit + 1) * unit) if ends < begins else (0,):
        units = -(-time_left(instants - offset, width, grid.layout.zone) // unit)
        within = np.cumsum(np.bincount(units)) / len(units)
        found = dict.fromkeys(np.searchsorted(within, _TUNING.last_shares).tolist())
        lasts = [last for last in found if within[last] <= 0.5 and last * unit < width.shortest]
        for last in lasts:
            late = np.bincount(windows[units <= last], minlength=len(grid))
            shares = signal.of_rate("share", (), late, study.rows)
            stretch = {"last": str(Width(last * unit)), "offset": str(Width(offset)) if offset else None}
            fit = _last_share(study, shares, **stretch)
            rule = fitted = fit(study.trusted, 1)
            if rule is None and last == lasts[-1]:
                rule = _any_late_row(study, late, within[last], **stretch)
            if rule is None:
                continue
            if not late[-1] or shares.observed[-1] < rule.parameters["min_share"]:
                break
            evidence = f"That share: {bands.seen_range(study, shares.observed, display.percent)}"
            reason = "A load that lacks its last rows has stopped early."
            yield RuleCandidate(rule, reason, evidence, fit if fitted else None, 5)
            return


def _any_late_row(
    study: TrainingHistory, late: np.ndarray, share: float, **stretch: str | None
) -> Rule | None:
    """Where some windows are too small for a share, those that are large enough must still have a row."""
    enough = int(np.ceil(np.log(study.chance) / np.log1p(-share)))
    is_judged = study.usable & (study.rows >= enough)
    if is_judged.sum() < study.usable.sum() / 2 or not late[is_judged].all():
        return None
    return study.rule("reaches_end", min_rows=enough, **stretch, per=study.per)


def _last_share(study: TrainingHistory, shares: signal.Signal, **stretch: str | None) -> Fit:
    """The least suits the smaller windows. It is at most a third of the usual, as evenings vary."""
    from scipy import special

    known, few = shares.observed[study.usable], np.quantile(study.rows[study.usable], 0.05, method="lower")
    usual = float(np.median(known))
    is_exact = np.quantile(known, 0.05, method="lower") >= _TUNING.steady_last_share * usual > 0
    # Where rows come at random, Poisson's limit holds for few of them, as the band's normal one does not.
    by_chance = np.floor(special.pdtrik(study.chance / 2, usual * few)) / few
    most = usual / 3 if is_exact else min(usual / 3, by_chance)
    steady = replace(shares, noise=replace(shares.noise, floor=0, steady=is_exact))

    def fit(seen: np.ndarray, slack: float) -> Rule | None:
        ends = bands.limits_of(study, steady, 0, seen, slack) if most > 0 else None
        if ends is None or (least := min(ends[0], most / slack)) < usual / 20:
            return None
        return study.rule("reaches_end", min_share=outwards(least, -1, least), **stretch, per=study.per)

    return fit


def _repeats(study: TrainingHistory) -> Iterator[RuleCandidate]:
    if study.context.source is not None and not repeated_rows(study.history.parts).any():
        most = _TUNING.repeats + _TUNING.repeated_share * study.rows[study.usable].max()
        rule = study.rule(
            "metric", metric="duplicate_rows", high=outwards(most, 1, max(most, 10)), per=study.per
        )
        evidence = f"None of {display.count(study.state.schema.rows, 'row')} repeats another."
        yield RuleCandidate(rule, "Rows that repeat in every column were loaded twice.", evidence, worth=5)
