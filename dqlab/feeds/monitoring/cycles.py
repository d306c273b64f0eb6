"""One cycle of one interval and delay: its aggregates, the models that judged them, and how that went."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dqlab.baselines.online import records
from dqlab.baselines.online.records import ForecastPlan, Model, Observations
from dqlab.feeds.monitoring import aggregates
from dqlab.feeds.monitoring.aggregates import WindowAggregates
from dqlab.feeds.monitoring.events import Events, GroupRegistry
from dqlab.feeds.monitoring.measures import Measure, Reader, measures_of
from dqlab.feeds.monitoring.options import MonitorOptions
from dqlab.feeds.monitoring.schedule import CycleWindows, Schedule, windows_at
from dqlab.summaries.windows import Width
from dqlab.table.times import DAY

TESTS, ALARMS, EXPECTED, LACKING = range(4)


@dataclass(frozen=True)
class CycleRecord:
    """Each of the `models` comes with the first window that it judged: feedback starts a new one.

    `alarms` has rows of measure, group and window. `totals` has a row for each of TESTS, ALARMS and so on.
    """

    start: int
    sheet: WindowAggregates | None
    models: tuple[tuple[int, Model], ...]
    alarms: np.ndarray
    totals: np.ndarray

    @property
    def judged(self) -> int:
        return self.sheet.windows if self.sheet else 0


@dataclass(frozen=True)
class ScaleSetting:
    """What one interval and delay work with."""

    options: MonitorOptions
    roster: GroupRegistry
    schedule: Schedule
    interval: int
    delay: int

    @property
    def groups(self) -> int:
        return len(self.roster.groups)

    @property
    def cycle(self) -> int:
        return max(self.schedule.cycle, self.interval)

    @functools.cached_property
    def measures(self) -> tuple[Measure, ...]:
        is_shortest, is_earliest = (
            self.interval == self.schedule.intervals[0],
            self.delay == self.schedule.delays[0],
        )
        return measures_of(self.options, self.roster.kinds, self.interval, is_shortest, is_earliest)

    @functools.cached_property
    def plan(self) -> ForecastPlan:
        return ForecastPlan(
            traits=tuple(measure.traits for measure in self.measures),
            slots=self.cycle // self.interval,
            histories=tuple(-(-history // self.cycle) for history in self.schedule.histories),
            week=7 if self.cycle == DAY else 1,
            decayed=self.options.model == "decayed",
            sensitivity=self.options.sensitivity,
        )

    def windows(self, moment: int) -> CycleWindows:
        return windows_at(moment, self.cycle, self.interval, self.roster.zone)

    def is_too_late(self, events: Events) -> np.ndarray:
        """Whether each came after its window was judged for the last time."""
        longest, width, zone = self.schedule.delays[-1], Width(self.interval), self.roster.zone
        found = events.arrival - events.time > longest
        if found.any():
            ends = width.shifted(width.floor(events.time[found], zone), 1, zone)
            found[found] = events.arrival[found] >= ends + longest
        return np.asarray(found)


class WindowSpan:
    """Some windows of a page. `pages` are that cycle's at rising delays, up to this one."""

    def __init__(self, setting: ScaleSetting, pages: Sequence[CycleRecord], span: slice) -> None:
        self.setting, self.span, windows = setting, span, setting.windows(pages[0].start)
        self.starts, self.ends, self._slots = windows.starts[span], windows.ends[span], windows.slots[span]
        own = [page.sheet for page in pages if page.sheet]
        self.read: Reader = functools.cache(lambda name: aggregates.figure(own, name, setting.groups, span))

    @functools.cached_property
    def is_live(self) -> np.ndarray:
        """A group has windows from its first event on."""
        born, first = (self.setting.roster.tallies[name][:, None] for name in ("born", "first"))
        return np.asarray(
            ((born < self.ends + self.setting.delay) & (first < self.ends)) | (self.read("count") > 0)
        )

    def observed(self, measure: Measure) -> np.ndarray:
        return measure.observed(self.read)

    @functools.cached_property
    def seen(self) -> Observations:
        setting, tallies = self.setting, self.setting.roster.tallies
        # A group's first window is cut short, unless its first event is at the window's very start.
        is_whole = self.is_live & (tallies["first"][:, None] < self.starts + setting.schedule.intervals[0])
        is_whole &= tallies["born"][:, None] < self.ends + setting.delay
        values = np.empty((len(setting.measures), *is_whole.shape), np.float32)
        for at, measure in enumerate(setting.measures):
            values[at] = measure.scale.forward(self.observed(measure))
        if (self.ends - self.starts != setting.interval).any():
            values[0] *= setting.interval / (self.ends - self.starts)
        if not is_whole.all():
            values[:, ~is_whole] = np.nan
        sizes = [self.read(measure.size) if measure.size else None for measure in setting.measures]
        return Observations(self._slots, values, sizes)

    def standard_errors(self) -> dict[int, np.ndarray]:
        """Of the means, by their place among the measures, on their own scale."""
        found = {}
        for at, measure in enumerate(self.setting.measures):
            if measure.role == "mean" and measure.size:
                error = self.read(measure.figure.replace("mean", "std")) / np.sqrt(self.read(measure.size))
                found[at] = measure.scale.forward(self.observed(measure) + error) - self.seen.values[at]
        return found

    def bands(self, model: Model, groups: np.ndarray) -> list[np.ndarray]:
        """For these groups, in the measures' own units: the expected value, the lowest and the highest."""
        model = model.of_groups(lambda array, axis: array.take(groups, axis))
        expected = records.expected_of(model, self.seen.slots)
        found = np.empty((3, *expected.shape))
        for at, (measure, sizes) in enumerate(zip(self.setting.measures, self.seen.sizes, strict=True)):
            sizes = None if sizes is None else sizes[groups]
            edges = np.array(records.band_of(measure.traits, model, at, expected[:, at], sizes).edges())
            edges = records.unstabilized(edges) if measure.traits.counted else edges
            values = measure.scale.back(np.array([expected[:, at], *edges], np.float32).astype(np.float64))
            found[:, :, at] = values if measure.role == "mean" else np.maximum(values, 0)
        found[:, :, 0] *= (self.ends - self.starts) / self.setting.interval
        return list(found)
