"""The tuned numbers of the checks against history. After a change, run benchmarks/nightly_shop.py."""

from dataclasses import dataclass


@dataclass(frozen=True)
class HistoryTuning:
    # The fewest and the most loads whose times and sizes are kept: nine weeks of nights, or 16 days of hours.
    kept_loads: tuple[int, int] = (63, 400)
    kept_days: int = 28
    # The loads whose columns are kept. Four weeks hold each weekday four times.
    kept_profiles: int = 28
    # A size is judged by the nearest eight weeks. Older ones tell more of the past than of the season.
    nearest_days: int = 56
    # No band is made of fewer loads. With no calendar, they must be enough to hold two weekends.
    fewest_loads: int = 5
    fewest_for_size: int = 7
    fewest_undated: int = 14
    # A whole table's size is judged from its fourth version, and may always shrink by this, on the log scale.
    fewest_versions: int = 3
    least_change: float = 0.25
    # Rows that were cut by the times of runs are compared if one stretch is this share of the other.
    like_span: float = 0.7
    # Loads that are more days apart than this have no weekdays.
    weekless_step: float = 4
    # From this step on, all kept loads count, since they hold each month of the year several times.
    monthly_step: float = 27
    # The chance that a band is made for. Its own margins and the room bring that to about 1 in 500.
    chance: float = 0.03
    chance_undated: float = 0.005
    # Under this share of its weekday's usual size, and beyond this chance, a load is short,
    # however wide the band. The share lies between a whole load and a third of one, on the log scale.
    least_share: float = 0.55
    chance_floor: float = 0.004
    # The scatter of a weekday's sizes until it is known, on the log scale, and how many loads that is worth.
    prior_scatter: tuple[float, int] = (0.15, 6)
    # A load that is further from its weekday's mean counts as this far, so one holiday hides no fault.
    widest_miss: float = 0.7
    # In the first week, a working day is judged once so many others have come.
    fewest_working_days: int = 2
    # On the log scale: the room beyond a band, and the least difference between two seasons. A busy day is
    # more often right than a thin one.
    room_below: float = 0.1
    room_above: float = 0.25
    least_season: float = 0.1
    # Until a weekday has come so often, a size near one of its own is usual, whatever the other days show.
    settled_season: int = 4
    # For so many loads after an approval, a size near that of the latest load is usual too.
    approved_for: int = 28
    # A mistaken unit is off by a factor of 10 or more, and prices seldom move by a factor of 4 overnight.
    least_factor: float = 4
    # From so many loads on, and until there are `fewest_loads`, only a far greater factor is a fault.
    fewest_for_scale: int = 2
    early_factor: float = 30
    # So many standard errors are no chance, even among many columns on many nights.
    clear: float = 5
    # The rise in a column's share of missing values, beyond the highest so far, that is a fault.
    least_missing: float = 0.3
    # A load's times are read between these quantiles, so that a few stray ones do not count.
    core: tuple[float, float] = (0.05, 0.95)
    # Rows may be so many days, or usual steps between loads, older than those of earlier loads were.
    late_days: int = 14
    late_steps: int = 3
    # A load for a time that has none may be up to so many days away. From there on, the year is wrong.
    far_days: int = 180


TUNING = HistoryTuning()
