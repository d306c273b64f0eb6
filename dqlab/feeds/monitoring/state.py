"""All that a monitor knows, as a value. Events, the clock and feedback each give a new one."""

import functools
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from dqlab.baselines.online.arrays import padded
from dqlab.baselines.online.records import ACCEPTED, REJECTED
from dqlab.baselines.online.widths import holding_accepted
from dqlab.common import arguments, display, errors, parallel
from dqlab.feeds.monitoring import scales
from dqlab.feeds.monitoring.cycles import ScaleSetting, WindowSpan
from dqlab.feeds.monitoring.events import Events, GroupRegistry
from dqlab.feeds.monitoring.expectations import model_in
from dqlab.feeds.monitoring.incidents import Alarm, Incident, IncidentLog
from dqlab.feeds.monitoring.intake import EventBatch, UsualValues, against_usual_values
from dqlab.feeds.monitoring.judging import Answered, JudgedWindows, Rows
from dqlab.feeds.monitoring.options import MonitorOptions, cycle_of
from dqlab.feeds.monitoring.scales import News, Pending, ScaleState
from dqlab.feeds.monitoring.schedule import Schedule, first_events, schedule_for
from dqlab.table import times

# A long replay goes in steps of so many cycles, which bounds its memory.
_CYCLES_A_STEP, MOST_CYCLES = 8, 20_000
_SMALL_CHUNK, _GROUPS_FOR_THREADS = 10_000, 30
Followed = list[tuple[ScaleSetting, ScaleState]]


@dataclass(frozen=True)
class MonitorState:
    """`tracks` are by interval, then delay. There are none until the `schedule` is settled."""

    options: MonitorOptions
    roster: GroupRegistry
    origin: int | None = None
    clock: int | None = None
    schedule: Schedule | None = None
    habits: UsualValues = field(default_factory=UsualValues)
    pending: Events = field(default_factory=Events)
    tracks: tuple[ScaleState, ...] = ()
    outliers: tuple[Rows, ...] = ()
    incidents: dict[int, Incident] = field(default_factory=dict)

    @classmethod
    def blank(cls, options: MonitorOptions) -> "MonitorState":
        kinds = tuple({None: None, "text": "text"}.get(own, "number") for own in options.transforms)
        groups = [prior.group for prior in options.priors if len(prior.group) == len(options.by)]
        state = cls(options, GroupRegistry(kinds, options.tz).with_groups(tuple(dict.fromkeys(groups))))
        if (first := first_events(options, Events(), 0, 0)) is not None:
            state = replace(state, schedule=schedule_for(options, first))
        return state

    @functools.cached_property
    def settings(self) -> list[ScaleSetting]:
        if (schedule := self.schedule) is None:
            return []
        pairs = [(interval, delay) for interval in schedule.intervals for delay in schedule.delays]
        return [ScaleSetting(self.options, self.roster, schedule, *pair) for pair in pairs]

    def each_track(self) -> Iterator[tuple[ScaleSetting, list[ScaleState]]]:
        """With the tracks of its interval up to its own delay."""
        for at, (setting, _) in enumerate(zip(self.settings, self.tracks, strict=False)):
            yield setting, list(self.tracks[at - setting.schedule.delays.index(setting.delay) : at + 1])


def observed(state: MonitorState, batch: EventBatch) -> MonitorState:
    events, expected = batch.events, len(state.roster.groups)
    state = replace(state, roster=batch.roster)
    if not len(events):
        return state
    state = _started(state, int(events.arrival[0]), expected)
    habits, events = against_usual_values(
        state.habits, events, batch.shapes, cycle_of(state.options.histories)
    )
    state = replace(state, habits=habits, roster=state.roster.having_seen(events))
    return _moved(state, events, int(events.arrival[-1]))


def advanced(state: MonitorState, now: int) -> MonitorState:
    if state.clock is not None and now <= state.clock:
        return state
    return _moved(_started(state, now, len(state.roster.groups)), Events(), now)


def _started(state: MonitorState, origin: int, expected: int) -> MonitorState:
    if state.origin is not None:
        return state
    return replace(state, origin=origin, clock=origin, roster=state.roster.expecting(expected, origin))


def _moved(state: MonitorState, events: Events, now: int) -> MonitorState:
    assert state.origin is not None
    assert state.clock is not None
    clock = state.clock if state.tracks else state.origin
    if not state.tracks:
        events = state.pending + events
        first = first_events(state.options, events, state.origin, now)
        if first is None or not state.roster.groups:
            return replace(state, pending=events, clock=now)
        state = replace(state, schedule=schedule_for(state.options, first), pending=Events())
        state = replace(
            state, tracks=tuple(ScaleState.starting(setting, clock) for setting in state.settings)
        )
    assert state.schedule is not None
    state.roster.check_size(state.schedule.windows_kept)
    cycle = max(state.schedule.cycle, state.schedule.intervals[0])
    if (now - clock) // cycle > MOST_CYCLES:
        span = " to ".join(map(display.cell, times.as_index(np.array([clock, now]), state.roster.zone)))
        raise errors.BadValue(f"From {span} is too long for one call: the limit is {MOST_CYCLES:,} cycles.")
    state = replace(state, roster=state.roster.with_late(events.group[state.settings[0].is_too_late(events)]))
    taken = 0
    for stop in [*range(clock + _CYCLES_A_STEP * cycle, now, _CYCLES_A_STEP * cycle), now]:
        until = int(np.searchsorted(events.arrival, stop, side="right"))
        state, taken = _step(state, events.take(slice(taken, until)), stop), until
    return state


def _step(state: MonitorState, events: Events, clock: int) -> MonitorState:
    assert state.schedule is not None
    events, pairs = state.pending + events, list(zip(state.settings, state.tracks, strict=True))
    news = News()
    if any(track.position + setting.interval // 2 + setting.delay <= clock for setting, track in pairs):
        pairs, news = _judged(pairs, Pending.of(events, state.roster.kinds), clock)
    kept = tuple(track.forgetting(setting, clock) for setting, track in pairs)
    oldest = min(track.position for track in kept)
    log = IncidentLog(state.incidents, state.schedule.delays[-1], state.clock or clock)
    outliers = _filed(state, news, log)
    return replace(
        state,
        clock=clock,
        pending=events.take(np.maximum(events.time, events.arrival) >= oldest),
        tracks=kept,
        outliers=_kept(state.outliers, outliers, clock - state.schedule.histories[-1]),
        incidents=log.closed(clock),
    )


def _judged(pairs: Followed, pending: Pending, clock: int) -> tuple[Followed, News]:
    """Intervals know nothing of each other, so a large step gives each a thread."""

    def of_interval(interval: int) -> tuple[Followed, News]:
        moved, news = Followed(), News()
        for setting, track in pairs:
            if setting.interval == interval:
                moved.append((setting, scales.advanced(track, setting, moved, pending, clock, news)))
        return moved, news

    setting, track = pairs[0]
    is_large = setting.groups >= _GROUPS_FOR_THREADS and clock - track.position > 2 * setting.cycle
    intervals = setting.schedule.intervals
    parts = parallel.mapped(of_interval, intervals, threads=is_large)
    outliers = [rows for _, news in parts for rows in news.outliers]
    answered = [one for _, news in parts for one in news.answered]
    return [pair for moved, _ in parts for pair in moved], News(outliers, answered)


def joined(chunks: list[Rows]) -> Rows:
    return {name: np.concatenate([chunk[name] for chunk in chunks]) for name in chunks[0]}


def _filed(state: MonitorState, news: News, log: IncidentLog) -> Rows | None:
    """Enters the news in order of time, and gives the outliers with their incidents."""
    assert state.schedule is not None
    rows = joined(news.outliers) if news.outliers else None
    alarms, numbers = [], {}
    if rows:
        measures = {measure.name: measure for measure in state.settings[0].measures}
        # The shortest history is the one that knows the present best.
        is_alarm = rows["alarm"] & (rows["history"] == state.schedule.histories[0])
        columns = [rows[name][is_alarm].tolist() for name in Alarm._fields[:-2]]
        own = [measures[name] for name in rows["measure"][is_alarm]]
        columns += [[measure.role for measure in own], [measure.topic for measure in own]]
        alarms = list(map(Alarm._make, zip(*columns, strict=True)))
    born = np.sort(state.roster.tallies["born"])
    items: list[Alarm | Answered] = [*alarms, *news.answered]
    for item in sorted(items, key=lambda item: (item.judged_at, isinstance(item, Answered), item[1:5])):
        if isinstance(item, Alarm):
            numbers[item[:5]] = log.raise_alarm(item, int(born.searchsorted(item.judged_at)))
        else:
            log.answer(item)
    if rows:
        keys = zip(*(rows[name][rows["alarm"]].tolist() for name in Alarm._fields[:5]), strict=True)
        rows["incident"] = np.zeros(len(rows["alarm"]), np.int64)
        rows["incident"][rows["alarm"]] = [numbers[key] for key in keys]
    return rows


def _kept(chunks: tuple[Rows, ...], new: Rows | None, oldest: int) -> tuple[Rows, ...]:
    if new and chunks and len(chunks[-1]["end"]) < _SMALL_CHUNK:
        chunks, new = chunks[:-1], joined([chunks[-1], new])
    kept = []
    for chunk in (*chunks, new) if new else chunks:
        is_kept = chunk["end"] > oldest
        if is_kept.any():
            kept.append(chunk if is_kept.all() else {name: values[is_kept] for name, values in chunk.items()})
    return tuple(kept)


VERDICTS = {"expected": ACCEPTED, "real": REJECTED}


def checked_verdict(verdict: object) -> str | None:
    """None clears an earlier one."""
    if verdict is None or (isinstance(verdict, str) and verdict in VERDICTS):
        return verdict
    raise errors.unknown("verdict", verdict, VERDICTS)


def with_feedback(state: MonitorState, alert_id: object, verdict: object) -> MonitorState:
    verdict = checked_verdict(verdict)
    if not arguments.is_integer(alert_id) or alert_id not in state.incidents:
        raise errors.unknown("alert", alert_id, reversed(state.incidents))
    assert state.clock is not None
    log = IncidentLog(state.incidents, 0, state.clock)
    if (incident := log.editable(int(alert_id))).feedback == verdict:
        return state
    incident.feedback = verdict
    incident.changed(state.clock)
    marked = [incident]
    if verdict is None:
        # A verdict covers whole cycles, which the group's other marked incidents may share.
        alike = (one for one in log.incidents.values() if one.headline.group == incident.headline.group)
        marked += sorted((one for one in alike if one.feedback), key=lambda one: one.updated_at)
    for one in marked:
        code = VERDICTS[one.feedback] if one.feedback else 0
        tracks = tuple(_ruled(setting, own, one, code) for setting, own in state.each_track())
        state = replace(state, tracks=tracks)
    return replace(state, incidents=log.incidents)


@np.errstate(all="ignore")
def _ruled(setting: ScaleSetting, tracks: list[ScaleState], incident: Incident, verdict: int) -> ScaleState:
    track, group = tracks[-1], incident.headline.group
    topics = {topic for topic, _ in incident.symptoms}
    measures = [at for at, measure in enumerate(setting.measures) if measure.topic in topics]
    first, last = (setting.windows(moment).number for moment in (incident.start, incident.end - 1))
    forecaster = replace(track.forecaster, plan=setting.plan)
    forecaster = forecaster.with_verdict(range(first, last + 1), measures, group, verdict)
    windows = setting.windows(track.position)
    ahead = dict(track.verdicts)
    for number in range(max(first, windows.number), last + 1):
        ahead[number] = padded(
            ahead.get(number, np.zeros((len(setting.measures), 0), np.int8)), setting.groups, 0
        ).copy()
        ahead[number][measures, group] = verdict
    track = replace(track, forecaster=forecaster, verdicts=ahead)
    if track.position == windows.starts[0]:
        return track

    # The rest of the cycle that is under way gets a new model.
    page, model = track.pages[-1], forecaster.model(windows.number, setting.groups)
    if windows.number in ahead:
        reading = WindowSpan(setting, [own.page(page.start) for own in tracks], slice(0, page.judged))
        missed = JudgedWindows.of(reading, model_in(setting, model)).missed
        peaks = np.stack([-np.fmin.reduce(missed, -1), np.fmax.reduce(missed, -1)], 1)
        is_accepted = padded(ahead[windows.number], setting.groups, 0) == ACCEPTED
        reach, least = (holding_accepted(own, peaks * is_accepted) for own in (model.reach, model.least))
        model = replace(model, reach=reach, least=least)
    models = (*(pair for pair in page.models if pair[0] < page.judged), (page.judged, model))
    return replace(track, pages=(*track.pages[:-1], replace(page, models=models)))
