"""What a user's word on an incident does to the baselines."""

from dataclasses import replace

import numpy as np

from dqlab.baselines.online.arrays import padded
from dqlab.baselines.online.records import ACCEPTED, REJECTED
from dqlab.baselines.online.widths import holding_accepted
from dqlab.common import arguments, errors
from dqlab.feeds.monitoring.cycles import ScaleSetting, WindowSpan
from dqlab.feeds.monitoring.incidents import Incident, IncidentLog
from dqlab.feeds.monitoring.judging import JudgedWindows
from dqlab.feeds.monitoring.priors import model_in
from dqlab.feeds.monitoring.scales import ScaleState
from dqlab.feeds.monitoring.state import MonitorState

VERDICTS = {"expected": ACCEPTED, "real": REJECTED}


def with_feedback(state: MonitorState, alert_id: object, verdict: object) -> MonitorState:
    if not isinstance(verdict, str) or verdict not in VERDICTS:
        raise errors.unknown("verdict", verdict, VERDICTS)
    if not arguments.is_integer(alert_id) or alert_id not in state.incidents:
        raise errors.unknown("alert", alert_id, reversed(state.incidents))
    assert state.clock is not None
    book = IncidentLog(state.incidents, 0, state.clock)
    if (incident := book.editable(int(alert_id))).feedback == verdict:
        return state
    incident.feedback = verdict
    incident.changed(state.clock)
    tracks = tuple(_ruled(setting, own, incident, VERDICTS[verdict]) for setting, own in state.each_track())
    return replace(state, tracks=tracks, incidents=book.incidents)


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
