"""The tuned numbers of the retrospective, online and fixed baselines.

Unless a comment derives them, they were set with the data of benchmarks/ in view, so run anomaly_quality.py,
feed_alerts.py and learned_rules.py after a change.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class RetrospectiveTuning:
    # The share of ordinary windows that may be flagged, over all the series of a table.
    false_alarms: float = 0.002
    # The running median of the level spans about eight weeks of days.
    level_blocks: int = 57
    # A median of fewer changes is no trend.
    fewest_for_slope: int = 6
    # A steady series scatters at least this share of what sampling would give.
    steadiest: float = 0.1
    # An intermittent series has its own floor once it has left its resting value on 2% of the windows,
    # within these bounds. Its upper quartile of departures then lies so many standard deviations out.
    fewest_departures: tuple[int, int] = (2, 10)
    departure_in_spreads: float = 1.5
    # A tail's width is read at this share of the runs, or this rank, against the normal 95th percentile.
    tail_share: float = 0.06
    fewest_runs: int = 4
    tail_quantile: float = 1.645
    # Windows beyond `far` standard deviations are faults, and no tail, if `apart` times as far as the next.
    far: float = 3
    apart: float = 2.5
    # Holidays are at most this share of the days. With more far days, no date has an effect of its own.
    most_holidays: float = 0.12
    # A new level must hold for a week of days, and clear the highest score of pure noise by this margin.
    shortest_shift: int = 7
    shift_margin: float = 1.6
    # Smaller shifts, in standard deviations, the running level can follow by itself.
    shift_in_spreads: float = 3
    # From so many windows on, a fit to all of them is so like those that leave some out that it bounds their
    # scores, with a margin of a + b / sqrt(windows), and these quantiles for the spread's 0.5 and 0.85.
    fewest_for_ceiling: int = 100
    ceiling_margin: tuple[float, float] = (1.05, 2.5)
    ceiling_quantiles: tuple[float, float] = (0.45, 0.8)


@dataclass(frozen=True)
class OnlineTuning:
    # Tests begin after so many windows, or cycles for a measure of which only the peak counts.
    fewest_windows: int = 6
    fewest_peaks: int = 3
    # Bonferroni's allowance is for about this many measures in a group.
    series_of_a_group: int = 3
    # The quantile of the cycles' peaks that the band holds (of counts, of their drops, and of other
    # measures), and the confidence of the bootstrap's upper bound on it.
    peak_quantiles: tuple[float, float, float] = (0.85, 0.75, 1.0)
    confidence: float = 0.6
    # The next peak may be a record. So the band is a multiple of that quantile, with a share of its lead
    # over the median and, for a level, a share of the mean of both sides.
    peak_margin: float = 1.45
    tail_margin: float = 0.5
    both_sides_margin: float = 0.2
    # Up to two peaks were faults if so many times as high as the next. Levels have heavier tails than counts.
    most_apart: int = 2
    apart: float = 3.0
    apart_levels: float = 10.0
    # What a user called expected may come back a little larger.
    accepted_margin: float = 1.25
    # A mean that leaves its history's range by this share of it is an outlier at a share of the usual width,
    # unless its scatter is within `explained` standard errors.
    range_margin: float = 0.05
    novel_share: float = 0.45
    explained: float = 2.0
    # One large value carries a mean of n up by `few_values / n` more, and a spread by `skew` more.
    few_values: float = 1.2
    skew: float = 0.5
    # Residuals are rescaled if the standard error of the latest cycles is `grown` times what it was.
    latest_cycles: int = 7
    grown: float = 2.0
    # Counts get a wider band on the first weekend, or working day, that the model meets.
    first_weekend: float = 2.5
    # A weekday has an effect if it is so many standard errors from none, in so many weeks.
    clear_effect: float = 3.0
    fewest_weeks: int = 3
    # Neighbouring slots are alike, so chance explains more of a shape than among independent ones.
    shape_shrinkage: float = 1.3
    # In its first week a series may show a weekend for the first time. That is learned, outlier or not.
    young: int = 7
    # At these ages the first cycles are scored again. A model fits what it has seen better than what is to
    # come, so those residuals are enlarged.
    review_ages: tuple[int, ...] = (2, 4, 8, 15)
    in_sample_margin: float = 1.4
    # Fewer windows tell no scatter about a new level.
    fewest_to_recentre: int = 4
    # A departure is clipped at so many mean departures, so that a spike does not become a season.
    largest_departure: float = 4


@dataclass(frozen=True)
class FixedTuning:
    # Each side's spread is read at this share of the windows, and the band reaches `envelope` times as far.
    tail_share: float = 0.05
    envelope: float = 1.4
    # Student's t: fewer degrees would make a band useless, and more would trust normal tails.
    degrees: tuple[int, int] = (8, 60)
    # From this rank autocorrelation on, a level drifts.
    drifting: float = 0.5
    # Two seasons, or the ends of a trend, differ if they are so many standard errors of a mean apart.
    clear_season: float = 4
    # The days of history from which the hours, and the months, have bounds of their own.
    fewest_days_for_hours: int = 3
    nearly_a_year: int = 350
    # One year shows a season if that explains this share of its weeks' variance. A wave explains 81% of a
    # single shift. Around a short peak, so many months in a row are alike.
    explained: float = 0.85
    even_months: int = 10
    # A month's last or first day is a season once it has stood out so often, and in this share of the months.
    fewest_month_edges: int = 2
    most_month_edges: float = 0.75
    # A month's band takes in this share of the step to its neighbour, unless that is beyond its width.
    lean: float = 0.5
    # A trend is read from the medians of a few spans. Its net change is this share of all its steps.
    most_spans: int = 6
    fewest_in_span: int = 4
    one_way: float = 0.8
    # So many days must have a day one year before them to tell growth from a season.
    days_repeated: int = 56
    # Past the history, a trend may go on somewhat faster, or turn back at half its pace.
    trend_onwards: float = 1.5
    trend_back: float = 0.5


RETROSPECTIVE, ONLINE, FIXED = RetrospectiveTuning(), OnlineTuning(), FixedTuning()
