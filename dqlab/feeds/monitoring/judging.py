"""Windows against their model: the outliers, their severity, and early alarms that late data has answered."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dqlab.baselines import band
from dqlab.baselines.online import records
from dqlab.baselines.online.arrays import count_of, places_of
from dqlab.baselines.online.records import Model
from dqlab.common import errors
from dqlab.feeds.monitoring.cycles import CycleRecord, WindowSpan
from dqlab.feeds.monitoring.events import ODD_CODE
from dqlab.feeds.monitoring.expectations import allowing_for_jitter, model_in

SEVERITIES = ("critical", "major", "warning", "status")
CRITICAL, MAJOR, WARNING, STATUS = range(4)
# An outlier's score is beyond 1, which is the edge of the band.
_LEAST_SCORES = (4.0, 2.0, 1.25)
_NEXT_TO_NOTHING, _UNDER_HALF = 0.1, 0.5
_MOSTLY_FILLED = 0.75
# A value that was always zero has a band of no width.
_LARGEST_SCORE = 1e6


def rank_of(severity: object) -> int:
    if not isinstance(severity, str) or severity not in SEVERITIES:
        raise errors.unknown("severity", severity, SEVERITIES)
    return SEVERITIES.index(severity)


def ranks(scores: np.ndarray, received: np.ndarray) -> np.ndarray:
    """`received` is the share of the expected events, or NaN. Lost data is grave whatever its score."""
    found = sum((np.abs(scores) < least).astype(np.int8) for least in _LEAST_SCORES)
    by_loss = np.select([received <= _NEXT_TO_NOTHING, received <= _UNDER_HALF], [CRITICAL, MAJOR], STATUS)
    return np.asarray(np.minimum(found, by_loss), np.int8)


Rows = dict[str, np.ndarray]


class Answered(NamedTuple):
    judged_at: int
    group: int
    interval: int
    start: int
    measure: str


@dataclass(frozen=True)
class JudgedWindows:
    """`alarms` are the sides on which all histories have an outlier."""

    reading: WindowSpan
    model: Model
    missed: np.ndarray
    sides: np.ndarray
    alarms: np.ndarray

    @classmethod
    def of(cls, reading: WindowSpan, model: Model) -> "JudgedWindows":
        model = allowing_for_jitter(reading, model)
        missed = records.residuals(reading.setting.plan, model.expected, model.size, reading.seen)
        sides = records.sides_of(reading.setting.plan, model, reading.seen, missed)
        return cls(reading, model, missed, sides, records.agreed(sides))

    def totals(self) -> np.ndarray:
        seen, is_ready = self.reading.seen, ~np.isnan(self.model.reach[-1, 1])
        is_known = ~np.isnan(seen.values)
        expected = np.where(is_known[0] & is_ready[0, :, None], self.model.expected[0, 0][:, seen.slots], 0)
        drops = places_of(self.alarms[0] < 0)
        lacking = np.bincount(drops[0], expected[drops] - seen.values[0][drops], len(expected))
        tests, alarms = (
            (count_of(is_known) * is_ready).sum(0),
            np.bincount(places_of(self.alarms)[1], minlength=len(expected)),
        )
        return np.array([tests, alarms, expected.sum(-1, np.float64), lacking])

    def rows(self, groups: np.ndarray, chosen: np.ndarray) -> Rows:
        """The tests that `chosen` marks, which is shaped [history, measure, these groups, window]."""
        reading, setting = self.reading, self.reading.setting
        places = history, measure, place, window = places_of(chosen)
        group = groups[place]
        expected, low, high = (values[places] for values in reading.bands(self.model, groups))
        observed = np.array([reading.observed(one)[groups] for one in setting.measures], np.float64)
        score = self._scores(groups)[places]
        return {
            "interval": np.full(len(group), setting.interval),
            "history": np.array(setting.schedule.histories)[history],
            "delay": np.full(len(group), setting.delay),
            "group": group,
            "measure": np.array([one.name for one in setting.measures], object)[measure],
            "start": reading.starts[window],
            "end": reading.ends[window],
            "judged_at": reading.ends[window] + setting.delay,
            "observed": observed[measure, place, window],
            "expected": expected,
            "low": low,
            "high": high,
            "score": score.astype(np.float64) + 0.0,
            "outlier": self.sides[history, measure, group, window] != 0,
            "alarm": self.alarms[measure, group, window] != 0,
        }

    def _scores(self, groups: np.ndarray) -> np.ndarray:
        """The distance from the expected value, where 1 is the edge of the band."""
        missed, model = (
            self.missed[:, :, groups],
            self.model.of_groups(lambda own, axis: own.take(groups, axis)),
        )
        scores = band.score(missed, model.reach[:, 0, ..., None], model.reach[:, 1, ..., None])
        is_novel = (self.sides[:, :, groups] != 0) & (np.abs(scores) <= 1)
        return np.asarray(
            np.where(is_novel, np.sign(scores) + scores / 4, scores.clip(-_LARGEST_SCORE, _LARGEST_SCORE))
        )

    def outliers(self) -> Rows | None:
        if not len(groups := np.flatnonzero(self.sides.any((0, 1, 3)))):
            return None
        rows = self.rows(groups, self.sides[:, :, groups] != 0)
        is_loss = (rows["measure"] == "count") & (rows["score"] < 0)
        rows["severity"] = ranks(
            rows["score"], np.where(is_loss, rows["observed"] / rows["expected"], np.nan)
        )
        rows["code"] = np.full(len(is_loss), np.nan)
        if self.reading.setting.options.status is not None:
            window = np.searchsorted(self.reading.starts, rows["start"])
            rows["code"] = self.reading.read(ODD_CODE)[rows["group"], window]
        return rows

    def answered(self, earlier: Sequence[tuple[CycleRecord, WindowSpan]]) -> list[Answered]:
        """Alarms at shorter delays whose figure has since come nearer to what was expected."""
        reading, found = self.reading, []
        names = [measure.name for measure in reading.setting.measures]
        for page, before in earlier:
            windows = page.alarms[:, 2] - reading.span.start
            is_here = (windows >= 0) & (windows < len(reading.starts))
            if not is_here.any():
                continue
            missed_before = None
            for place in np.unique(page.alarms[is_here, 0]):
                if (measure := before.setting.measures[place]).name not in names:
                    continue
                own = is_here & (page.alarms[:, 0] == place)
                cells = page.alarms[own, 1], windows[own]
                is_answered = before.observed(measure)[cells] != reading.observed(measure)[cells]
                at = names.index(measure.name)
                is_answered &= self.alarms[at][cells] == 0
                if not is_answered.any():
                    continue
                if missed_before is None:
                    model = model_in(before.setting, page.models[-1][1])
                    missed_before = JudgedWindows.of(before, model).missed[0]
                now, was = self.missed[0, at][cells], missed_before[place][cells]
                is_answered &= ~(np.abs(now) > _MOSTLY_FILLED * np.abs(was))
                found += [
                    Answered(
                        int(reading.ends[window]) + reading.setting.delay,
                        int(group),
                        reading.setting.interval,
                        int(reading.starts[window]),
                        measure.name,
                    )
                    for group, window in zip(cells[0][is_answered], cells[1][is_answered], strict=True)
                ]
        return found
