"""Bounds on a metric that follow the hour, the weekday, the month and the growth of the table."""

from collections.abc import Callable
from itertools import product

import numpy as np

from dqlab.anomalies.signal import Signal
from dqlab.baselines.band import Band
from dqlab.baselines.calendar import MONTH_EDGES
from dqlab.baselines.pattern import Pattern, pattern_of
from dqlab.validation.suggesting.training_history import TrainingHistory

# From a season's low and high, and its windows, to the bounds as a rule states them.
Rounding = Callable[[float, float, np.ndarray], list[float | None]]


def pattern_in(study: TrainingHistory, values: np.ndarray, least: float, *, grows: bool) -> Pattern | None:
    """None for a series that is the same at all times, or has no times."""
    width = study.grid.layout.width
    if width is None or not study.is_long or np.nanmax(values) - np.nanmin(values) <= least:
        return None
    found = pattern_of(values, study.calendar, width.shortest, least, grows=grows)
    return None if found.is_flat else found


def bounds_by_season(
    one: Signal, pattern: Pattern, band: Band[np.ndarray], slack: float, rounded: Rounding
) -> dict[str, object]:
    """A rule's `low`, `high` and `seasons`. The first two are for the season with most rows."""
    low, high = (one.scale.back(end) for end in band.edges(slack))
    found, rows = {}, {}
    for (i, week), (j, year) in product(enumerate(pattern.week.names), enumerate(pattern.year.names)):
        name = f"{year} {week}".strip()
        windows = (pattern.week.of_window == i) & (pattern.year.of_window == j)
        found[name], rows[name] = (
            rounded(float(low[i, j]), float(high[i, j]), windows),
            one.sizes[windows].sum(),
        )
    usual = found[max(rows, key=rows.__getitem__)]
    # A month's edge lies within other seasons, whose bounds it would get if it were left out.
    others = {
        name: ends
        for name, ends in found.items()
        if ends != usual or any(edge in name for edge in MONTH_EDGES)
    }
    return {"low": usual[0], "high": usual[1], "seasons": others}
