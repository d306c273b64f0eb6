"""A monitor as bytes. The names and fields of these classes are the saved format.

A new field needs a default; any other change, a migration.
"""

import dataclasses
from typing import Any

from dqlab.baselines.online.forecaster import Forecaster
from dqlab.baselines.online.records import Cycle, Model
from dqlab.feeds.monitoring import MARK
from dqlab.feeds.monitoring.aggregates import WindowAggregates
from dqlab.feeds.monitoring.cycles import CycleRecord
from dqlab.feeds.monitoring.events import Events, GroupRegistry
from dqlab.feeds.monitoring.incidents import Alarm, Incident
from dqlab.feeds.monitoring.intake import UsualValues
from dqlab.feeds.monitoring.options import MonitorOptions, Prior
from dqlab.feeds.monitoring.scales import ScaleState
from dqlab.feeds.monitoring.schedule import Schedule
from dqlab.feeds.monitoring.state import MonitorState
from dqlab.state import container

# A tag is part of the saved format and never changes, whatever its class comes to be called.
_RECORDS = {
    "State": MonitorState,
    "Options": MonitorOptions,
    "Prior": Prior,
    "Roster": GroupRegistry,
    "Schedule": Schedule,
    "Habits": UsualValues,
    "Events": Events,
    "Track": ScaleState,
    "Page": CycleRecord,
    "Sheet": WindowAggregates,
    "Cycle": Cycle,
    "Model": Model,
    "Incident": Incident,
    "Alarm": Alarm,
}
FORMAT = container.SavedFormat(
    mark=MARK,
    version=1,
    noun="monitor",
    hint="Monitor.load opens what monitor.save wrote.",
    records=_RECORDS,
)


def to_bytes(state: MonitorState) -> bytes:
    # A forecaster's plan follows from the options, so only its past is saved.
    tracks: Any = tuple(dataclasses.replace(own, forecaster=own.forecaster.past) for own in state.tracks)  # type: ignore[arg-type]
    return container.dumps({"state": dataclasses.replace(state, tracks=tracks)}, FORMAT)


def from_bytes(saved: bytes, name: str) -> MonitorState:
    state: MonitorState = container.loads(saved, name, FORMAT)["state"]
    tracks = [
        dataclasses.replace(track, forecaster=Forecaster(setting.plan, track.forecaster))  # type: ignore[arg-type]
        for setting, track in zip(state.settings, state.tracks, strict=False)
    ]
    return dataclasses.replace(state, tracks=tuple(tracks))
