"""The incidents, and the health of each group."""

import numpy as np
import pandas as pd

from dqlab.baselines.online.arrays import padded
from dqlab.feeds.monitoring.cycles import ALARMS, EXPECTED, LACKING, TESTS
from dqlab.feeds.monitoring.frames import ResultFilter, framed
from dqlab.feeds.monitoring.incidents import ENDED, OPEN, Incident
from dqlab.feeds.monitoring.options import spelled
from dqlab.feeds.monitoring.sentences import sentence
from dqlab.feeds.monitoring.severity import SEVERITIES
from dqlab.feeds.monitoring.state import MonitorState

SILENT = "silent"


def alerts(state: MonitorState, choice: ResultFilter) -> pd.DataFrame:
    chosen = [incident for incident in state.incidents.values() if _is_chosen(incident, choice)]
    histories = tuple(map(spelled, state.schedule.histories)) if state.schedule else ()

    def own(name: str, dtype: type = np.int64) -> np.ndarray:
        return np.array([getattr(incident, name) for incident in chosen], dtype)

    def headline(name: str, dtype: type = np.int64) -> np.ndarray:
        return np.array([getattr(incident.headline, name) for incident in chosen], dtype)

    def scales(at: int) -> pd.Series:
        found = [tuple(map(spelled, sorted({scale[at] for scale in one.scales}))) for one in chosen]
        return pd.Series(found, dtype=object)

    rows = {name: own(name) for name in ("id", "raised_at", "start", "end")}
    rows |= {
        "severity": headline("severity"),
        "group": headline("group"),
        "measure": headline("measure", object),
    }
    rows |= {name: headline(name, float) for name in ("observed", "expected")}
    rows["message"] = np.array(
        [sentence(one.headline, state.options, state.roster) for one in chosen], object
    )
    rows |= {"interval": headline("interval"), "state": own("state", object)}
    rows["feedback"] = pd.Series(own("feedback", object), dtype=object)
    rows["link"] = pd.array([incident.link for incident in chosen], "Int64")
    rows |= {name: own(name) for name in ("updated_at", "revision")}
    rows |= {"intervals": scales(0), "histories": pd.Series([histories] * len(chosen), dtype=object)}
    return framed(state, rows | {"delays": scales(1)})


def _is_chosen(incident: Incident, choice: ResultFilter) -> bool:
    wanted = choice.exact
    return (
        incident.headline.severity <= choice.severity
        and wanted.get("group", incident.headline.group) == incident.headline.group
        and any((wanted.get("interval", a), wanted.get("delay", b)) == (a, b) for a, b in incident.scales)
    )


@np.errstate(all="ignore")
def quality(state: MonitorState) -> pd.DataFrame:
    groups, tallies = len(state.roster.groups), state.roster.tallies
    totals, lost = np.zeros((4, groups)), np.full(groups, np.nan)
    for setting, tracks in state.each_track():
        own = sum((padded(page.totals, groups, 0) for page in tracks[-1].pages), np.zeros((4, groups)))
        totals += own
        if setting.delay == setting.schedule.delays[-1]:
            # Each interval sees another part of a loss.
            lost = np.fmax(lost, own[LACKING] / own[EXPECTED])
    counts, worst = np.zeros((len(SEVERITIES), groups), np.int64), np.full(groups, len(SEVERITIES))
    oldest = state.clock - state.schedule.histories[-1] if state.schedule and state.clock else 0
    for incident in state.incidents.values():
        group, severity = incident.headline.group, incident.headline.severity
        counts[severity, group] += incident.end > oldest
        if incident.state == OPEN and incident.feedback != "expected":
            worst[group] = min(worst[group], severity)
    health = np.array([*SEVERITIES, "ok"], object)[worst]
    # An outage raises no alarms at hours when nothing is due, but it is not over until something comes.
    for incident in state.incidents.values():
        alarm = incident.headline
        is_loss = alarm.role == "longest_gap" or (alarm.role == "count" and alarm.score < 0)
        is_unanswered = incident.feedback != "expected" and tallies["last"][alarm.group] < incident.end
        if is_loss and is_unanswered and incident.state == ENDED and health[alarm.group] == "ok":
            health[alarm.group] = SILENT
    rows = {"group": np.arange(groups), "health": np.where(totals[TESTS] > 0, health, "learning")}
    rows |= {"events": tallies["events"], "late": tallies["late"], "last_arrival": tallies["last"]}
    rows |= {"tests": totals[TESTS].astype(np.int64), "alerted": totals[ALARMS].astype(np.int64)}
    rows |= {"alert_share": totals[ALARMS] / totals[TESTS], **dict(zip(SEVERITIES, counts, strict=True))}
    return framed(state, rows | {"completeness": 1 - lost})


def set_aside(state: MonitorState) -> pd.DataFrame:
    rows = [(reason, count, example) for reason, (count, example) in sorted(state.roster.set_aside.items())]
    return pd.DataFrame(rows, columns=["reason", "count", "example"]).astype({"count": np.int64})
