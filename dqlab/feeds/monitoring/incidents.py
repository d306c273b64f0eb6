"""Alarms across scales and neighbouring windows, gathered into incidents."""

import copy
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from dqlab.feeds.monitoring.judging import Answered
from dqlab.table.times import DAY, HOUR

OPEN, ENDED, RESOLVED = "open", "ended", "resolved"
MOST_KEPT = 10_000
_QUIET, _LONGEST_QUIET, _ONSET = 2 * HOUR, 3 * DAY, 2 * DAY
_AT_ONCE, _FEWEST_LINKED, _LINKED_SHARE = 3 * HOUR, 3, 0.03
# Of two alarms that are equally severe, the one on a plainer measure names the incident.
_PLAINNESS = {"count": 3, "mean": 2, "shape_distance": 2, "length": 1, "longest_gap": 1}


class Alarm(NamedTuple):
    """A window that is an outlier in every history."""

    judged_at: int
    group: int
    interval: int
    start: int
    measure: str
    end: int
    delay: int
    observed: float
    expected: float
    score: float
    severity: int
    code: float
    role: str
    topic: str

    @property
    def symptom(self) -> tuple[str, bool]:
        """Long waits and late events go with a count that is too low. A spread goes with any mean."""
        return self.topic, self.role == "count" and self.score > 0

    @property
    def onset(self) -> int:
        """A long wait is noticed hours after it began."""
        return self.end - int(self.observed * 1e6) if self.role == "longest_gap" else self.start

    @property
    def weight(self) -> tuple[int, int, bool, float]:
        return -self.severity, _PLAINNESS.get(self.role, 0), self.interval < DAY, abs(self.score)


@dataclass
class Incident:
    """`waiting` has the alarms that late data may still answer, and is None once one has stood for good."""

    id: int
    raised_at: int
    start: int
    end: int
    headline: Alarm
    finest: int
    quiet_at: int
    updated_at: int
    waiting: set[tuple[int, int, str]] | None = field(default_factory=set)
    symptoms: set[tuple[str, bool]] = field(default_factory=set)
    scales: set[tuple[int, int]] = field(default_factory=set)
    measures: set[str] = field(default_factory=set)
    state: str = OPEN
    feedback: str | None = None
    link: int | None = None
    revision: int = 0

    def takes(self, alarm: Alarm) -> bool:
        quiet = max(_QUIET, self.finest)
        if alarm.end + quiet < self.start or (self.state == RESOLVED and alarm.start > self.end):
            return False
        if alarm.symptom in self.symptoms:
            # A lasting fault shows only by day, or only on working days.
            lull = max(quiet, min(self.end - self.start, _LONGEST_QUIET))
            return alarm.start <= self.end + lull or alarm.onset <= self.end
        is_rebound = (alarm.topic, False) in self.symptoms
        return alarm.start <= self.end + quiet and (is_rebound or alarm.start <= self.start + _ONSET)

    def changed(self, moment: int) -> None:
        self.updated_at, self.revision = max(moment, self.updated_at), self.revision + 1


class IncidentLog:
    """Changes a copy of the incidents, so that a call that fails leaves them as they were."""

    def __init__(self, incidents: dict[int, Incident], last_delay: int, clock: int) -> None:
        self.incidents, self._last_delay, self._own = dict(incidents), last_delay, set[int]()
        self._of_group: dict[int, list[int]] = {}
        self._recent = [one.id for one in incidents.values() if one.raised_at >= clock - _AT_ONCE]
        for incident in incidents.values():
            self._of_group.setdefault(incident.headline.group, []).append(incident.id)

    def editable(self, number: int) -> Incident:
        if number not in self._own:
            self._own.add(number)
            self.incidents[number] = own = copy.copy(self.incidents[number])
            for name in ("waiting", "symptoms", "scales", "measures"):
                setattr(own, name, copy.copy(getattr(own, name)))
        return self.incidents[number]

    def _latest(self, group: int) -> Iterable[Incident]:
        return (self.incidents[number] for number in self._of_group.get(group, [])[:-9:-1])

    def raise_alarm(self, alarm: Alarm, groups: int) -> int:
        known = next((one for one in self._latest(alarm.group) if one.takes(alarm)), None)
        incident = self.editable(known.id) if known else self._opened(alarm)
        self._end_if_quiet(incident, alarm.judged_at - 1)
        before = incident.state, incident.headline.severity
        # A long window that holds the trouble says nothing new about when it was.
        is_explained = (
            alarm.interval > incident.finest and alarm.start < incident.end and alarm.end > incident.start
        )
        if alarm.interval < incident.finest and incident.end - incident.start <= incident.finest:
            incident.start, incident.end = alarm.start, alarm.end
        if not is_explained or alarm.interval <= max(HOUR, (incident.end - incident.start) // 4):
            incident.start, incident.end = min(incident.start, alarm.start), max(incident.end, alarm.end)
        if incident.measures == {"longest_gap"} and alarm.role == "count" and not alarm.observed:
            # The empty window dates the silence better than the wait, which was noticed late.
            incident.start = min(incident.start, alarm.start)
        incident.finest = min(incident.finest, alarm.interval)
        if alarm.end == incident.end:
            lasts = max(_QUIET, alarm.interval)
            first = min(delay for _, delay in incident.scales | {(0, alarm.delay)})
            incident.quiet_at = max(incident.quiet_at, alarm.end + first + lasts)
        if incident.quiet_at >= alarm.judged_at:
            incident.state = OPEN
        elif incident.state == RESOLVED:
            incident.state = ENDED
        if alarm.weight > incident.headline.weight:
            incident.headline = alarm
        if alarm.delay == self._last_delay:
            incident.waiting = None
        elif incident.waiting is not None:
            incident.waiting.add((alarm.interval, alarm.start, alarm.measure))
        incident.symptoms.add(alarm.symptom)
        incident.scales.add((alarm.interval, alarm.delay))
        incident.measures.add(alarm.measure)
        if not known:
            self._link(incident, groups)
        elif before != (incident.state, incident.headline.severity):
            incident.changed(alarm.judged_at)
        return incident.id

    def _opened(self, alarm: Alarm) -> Incident:
        number, now = next(reversed(self.incidents), 0) + 1, alarm.judged_at
        self.incidents[number] = Incident(
            number, now, alarm.start, alarm.end, alarm, alarm.interval, now, now
        )
        self._own.add(number)
        self._of_group.setdefault(alarm.group, []).append(number)
        return self.incidents[number]

    def _link(self, incident: Incident, groups: int) -> None:
        """Incidents that begin together in several groups probably have one cause."""
        since = incident.raised_at - _AT_ONCE
        self._recent = [*(n for n in self._recent if self.incidents[n].raised_at >= since), incident.id]
        together = [
            other
            for other in map(self.incidents.__getitem__, self._recent)
            if other.start <= incident.end + _QUIET
            and incident.start <= other.end + _QUIET
            and other.symptoms & incident.symptoms
        ]
        # Two feeds of a landing folder are three groups, with the unmatched one.
        fewest = max(min(_FEWEST_LINKED, groups - 1), 2, _LINKED_SHARE * groups)
        if len({other.headline.group for other in together}) >= fewest:
            link = min(other.link or other.id for other in together)
            for other in (self.editable(one.id) for one in together if one.link is None):
                other.link = link
                if other is not incident:
                    other.changed(incident.raised_at)

    def answer(self, answered: Answered) -> None:
        key = answered.interval, answered.start, answered.measure
        for number in [one.id for one in self._latest(answered.group) if key in (one.waiting or ())]:
            incident = self.editable(number)
            assert incident.waiting is not None
            incident.waiting.discard(key)
            if not incident.waiting:
                self._end_if_quiet(incident, answered.judged_at - 1)
                incident.state = RESOLVED
                incident.changed(answered.judged_at)

    def _end_if_quiet(self, incident: Incident, now: int) -> None:
        if incident.state == OPEN and incident.quiet_at <= now:
            own = self.editable(incident.id)
            own.state = ENDED
            own.changed(own.quiet_at)

    def closed(self, clock: int) -> dict[int, Incident]:
        for incident in list(self.incidents.values()):
            self._end_if_quiet(incident, clock)
        return dict(list(self.incidents.items())[-MOST_KEPT:])
