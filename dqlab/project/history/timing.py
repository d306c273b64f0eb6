"""Whether a load's stamps follow those of earlier loads. It never reads the clock."""

from collections.abc import Sequence

import numpy as np

from dqlab.common import display
from dqlab.project.checks import USUAL_TIMES
from dqlab.project.history.measures import Extent, LoadStamps, stamp_of
from dqlab.project.history.size import usual_step
from dqlab.project.history.tuning import TUNING
from dqlab.project.store import CheckResult, StoredSample

_SHOWN = 5


def of_increment(load: Extent, stamps: LoadStamps, earlier: Sequence[Extent]) -> CheckResult | None:
    """A late load is in order if its name has its date, or if it fills a gap."""
    timed = [one for one in earlier if one.middle is not None and not one.is_part]
    if load.middle is None or not timed:
        return None
    firsts, middles, lasts = np.array([(one.first, one.middle, one.last) for one in timed], dtype=float).T
    # An approved load may have set the clock back, so the latest to come count, and not the newest of all.
    latest = slice(-TUNING.kept_profiles, None)
    step = usual_step(middles[latest], (lasts - firsts)[latest]) if len(timed) > 1 else 1
    slack = max(TUNING.late_days, TUNING.late_steps * step) + 2 * np.median((lasts - firsts)[latest])
    newest = [lasts[latest].max(), *([lasts[-1]] if timed[-1].is_approved else [])]
    lags = [one.middle - one.named for one in timed[latest] if one.named and one.middle]
    if load.named is not None and lags:
        due = load.named + np.median(lags)
        low, high = min(due - slack - np.ptp(lags), max(newest)), due + slack + np.ptp(lags)
        low = low if due - low < TUNING.far_days + slack else due - TUNING.far_days - slack
    else:
        low, high = min(newest) - slack, max(newest) + load.span + max(TUNING.far_days, slack)
        margin = min(step, 1) / 4
        is_free = not ((firsts - margin <= load.middle) & (load.middle <= lasts + margin)).any()
        is_near = load.middle >= min(firsts.min() - slack, max(newest) - TUNING.far_days)
        if is_free and is_near:
            low = min(low, load.middle - slack)
        if load.last is not None and abs(load.last - firsts.min()) <= slack and is_free:
            low = -np.inf  # The past, however long, is loaded up to where the table began.
    return _result(load, stamps, low, high)


def of_snapshot(load: Extent, stamps: LoadStamps, earlier: Sequence[Extent]) -> CheckResult | None:
    """A whole table's newest rows do not get much older, as they do when an old version comes back."""
    if load.last is None or not earlier or (last := earlier[-1].last) is None:
        return None
    low = last - max(TUNING.late_days, earlier[-1].span / 4)
    message = f"Its {stamps.label} reaches {_date(load.last)}, and the last version's {_date(last)}."
    return USUAL_TIMES.result(message, fails=load.last < low)


def _result(load: Extent, stamps: LoadStamps, low: float, high: float) -> CheckResult:
    assert load.first is not None
    assert load.last is not None
    if low <= load.first and load.last <= high:
        return USUAL_TIMES.result(f"Its {stamps.label} is from {_date(load.first)} on.", fails=False)
    is_old = load.first < low
    rows = np.flatnonzero(stamps.days < low if is_old else stamps.days > high)
    side = f"before {_date(low)}" if is_old else f"after {_date(high)}"
    values = [display.cell(stamp_of(day)) for day in stamps.days[rows[:_SHOWN]]]
    sample = StoredSample([str(stamps.label)], rows[:_SHOWN].tolist(), [[one] for one in values], values)
    failing = int(stamps.rows[rows].sum())
    message = f"In {failing:,} of {display.count(load.rows, 'row')}, {stamps.label} is {side}."
    return USUAL_TIMES.result(message, fails=True, sample=sample)._replace(tested=load.rows, failing=failing)


def _date(day: float) -> str:
    return str(np.datetime64(int(day // 1), "D"))
