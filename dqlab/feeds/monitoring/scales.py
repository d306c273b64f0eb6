"""One interval at one delay, followed through time."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from dqlab.baselines.online import learning
from dqlab.baselines.online.arrays import padded, places_of
from dqlab.baselines.online.forecaster import Forecaster
from dqlab.feeds.monitoring import aggregates
from dqlab.feeds.monitoring.aggregates import WindowAggregates
from dqlab.feeds.monitoring.cycles import CycleRecord, ScaleSetting, WindowSpan
from dqlab.feeds.monitoring.events import Events, rank_key, value_key
from dqlab.feeds.monitoring.expectations import model_in
from dqlab.feeds.monitoring.judging import Answered, JudgedWindows, Rows
from dqlab.metrics.robust import RankedValues
from dqlab.table.times import NO_TIME

WINDOWS_WITH_MODELS = 4096


@dataclass(frozen=True)
class Pending:
    """Events that a window still waits for: as they came, and by time less those from the future."""

    arrived: Events
    timed: Events
    rankings: dict[str, RankedValues]

    @classmethod
    def of(cls, events: Events, kinds: Sequence[str | None]) -> "Pending":
        rows = np.flatnonzero(~events.is_from_future)
        timed = events.take(rows[np.argsort(events.time[rows], kind="stable")])
        keys = [value_key(place) for place, kind in enumerate(kinds) if kind != "text"]
        rankings = {key: RankedValues.of(timed.column(key)) for key in keys}
        ranks = {rank_key(key): ranking.ranks for key, ranking in rankings.items()}
        return cls(events, replace(timed, columns=timed.columns | ranks), rankings)


@dataclass
class News:
    outliers: list[Rows] = field(default_factory=list)
    answered: list[Answered] = field(default_factory=list)


@dataclass(frozen=True)
class ScaleState:
    """`position` is the start of the next window to judge, and `latest` each group's last event before it.

    `verdicts` are the users' on cycles that are not over yet, by measure and group.
    """

    position: int
    forecaster: Forecaster
    latest: np.ndarray
    pages: tuple[CycleRecord, ...] = ()
    verdicts: dict[int, np.ndarray] = field(default_factory=dict)

    @classmethod
    def starting(cls, setting: ScaleSetting, origin: int) -> "ScaleState":
        position = setting.windows(origin - setting.schedule.delays[-1]).starts[0]
        return cls(int(position), Forecaster(setting.plan), np.zeros(0, np.int64))

    def page(self, start: int) -> CycleRecord:
        return next(page for page in reversed(self.pages) if page.start == start)

    def forgetting(self, setting: ScaleSetting, clock: int) -> "ScaleState":
        """Without the pages that the longest history has left, and with the models of the latest only."""
        oldest = clock - setting.schedule.histories[-1] - setting.schedule.delays[-1] - setting.cycle
        modelled = self.position - WINDOWS_WITH_MODELS * setting.interval - setting.cycle
        pages = (page for page in self.pages if page.start >= oldest)
        kept = (replace(page, models=()) if page.start < modelled and page.models else page for page in pages)
        return replace(self, pages=tuple(kept))


Shorter = Sequence[tuple[ScaleSetting, ScaleState]]


@np.errstate(all="ignore")
def advanced(
    track: ScaleState, setting: ScaleSetting, shorter: Shorter, pending: Pending, clock: int, news: News
) -> ScaleState:
    """Judges the windows that are due. `shorter` has this interval's shorter delays, which went ahead."""
    while True:
        windows = setting.windows(track.position)
        first = int(np.searchsorted(windows.starts, track.position))
        due = int(np.searchsorted(windows.ends, clock - setting.delay, side="right"))
        if due <= first:
            return track
        track = replace(track, forecaster=replace(track.forecaster, plan=setting.plan))
        track = _judged(track, setting, shorter, pending, slice(first, due), news)


def _judged(
    track: ScaleState, setting: ScaleSetting, shorter: Shorter, pending: Pending, span: slice, news: News
) -> ScaleState:
    windows, groups = setting.windows(track.position), setting.groups
    start = int(windows.starts[0])
    earlier = [other.page(start) for _, other in shorter]
    page = track.pages[-1] if span.start else _blank_record(track, setting, start)
    latest = padded(track.latest, groups, NO_TIME)
    sheet, latest = _aggregated(setting, pending, start, span, earlier, latest)
    page = replace(page, sheet=page.sheet + sheet if page.sheet else sheet)

    model = model_in(setting, page.models[-1][1])
    judged = JudgedWindows.of(WindowSpan(setting, [*earlier, page], span), model)
    alarms = np.transpose(places_of(judged.alarms)) + np.array([0, 0, span.start])
    totals = padded(page.totals, groups, 0) + judged.totals()
    page = replace(page, alarms=np.vstack([page.alarms, alarms]), totals=totals)
    if outliers := judged.outliers():
        news.outliers.append(outliers)
    news.answered += judged.answered(
        [
            (earlier[at], WindowSpan(other, earlier[: at + 1], span))
            for at, (other, _) in enumerate(shorter)
            if len(earlier[at].alarms)
        ]
    )

    forecaster, verdicts = track.forecaster, dict(track.verdicts)
    if span.stop == len(windows.starts):
        if span.start:
            judged = JudgedWindows.of(WindowSpan(setting, [*earlier, page], slice(0, span.stop)), model)
        cycle = learning.remembered(
            setting.plan,
            windows.number,
            judged.reading.seen,
            judged.model,
            (judged.missed, judged.sides),
            forecaster.past[-1] if forecaster.past else None,
            padded(verdicts.pop(windows.number, np.zeros((len(setting.measures), 0), np.int8)), groups, 0),
            judged.reading.standard_errors(),
        )
        forecaster = forecaster.after(cycle)
    pages = (*(track.pages[:-1] if span.start else track.pages), page)
    return ScaleState(int(windows.ends[span.stop - 1]), forecaster, latest, pages, verdicts)


def _blank_record(track: ScaleState, setting: ScaleSetting, start: int) -> CycleRecord:
    model = track.forecaster.model(setting.windows(start).number, setting.groups)
    return CycleRecord(start, None, ((0, model),), np.zeros((0, 3), np.int64), np.zeros((4, 0)))


def _aggregated(
    setting: ScaleSetting,
    pending: Pending,
    start: int,
    span: slice,
    earlier: Sequence[CycleRecord],
    latest: np.ndarray,
) -> tuple[WindowAggregates, np.ndarray]:
    windows = setting.windows(start)
    starts, ends = windows.starts[span], windows.ends[span]
    shape, bounds = (setting.groups, len(starts)), np.append(starts, ends[-1])

    cuts = np.searchsorted(pending.timed.time, bounds)
    events, sizes = pending.timed.take(slice(cuts[0], cuts[-1])), np.diff(cuts)
    places = np.repeat(np.arange(len(starts)), sizes)
    places += events.group * len(starts)
    if not (is_in_time := events.arrival < np.repeat(ends + setting.delay, sizes)).all():
        events, places = events.take(is_in_time), places[is_in_time]
    count = aggregates.tally(places, shape)
    grids, latest = aggregates.gaps(events, count, ends, latest)
    if earlier:
        is_new = count != aggregates.figure(
            [page.sheet for page in earlier if page.sheet], "count", shape[0], span
        )
    else:
        is_new = count > 0
        arrived = pending.arrived.take(slice(*np.searchsorted(pending.arrived.arrival, bounds[[0, -1]])))
        for name, chosen in (("late", setting.is_too_late(arrived)), ("future", arrived.is_from_future)):
            when = np.searchsorted(ends, arrived.arrival[chosen], side="right")
            grids[name] = aggregates.tally(arrived.group[chosen] * len(starts) + when, shape)
    texts = [place for place, kind in enumerate(setting.roster.kinds) if kind == "text"]
    cells, figures = aggregates.summarised(events, places, is_new, texts, pending.rankings)
    return WindowAggregates(grids | {"count": count}, cells, figures), latest
