"""A monitor as bytes. The names and fields of these classes are the saved format.

A new field needs a default; any other change, a migration.
"""

import dataclasses
from typing import Any

from dqlab.baselines.ahead.forecaster import Forecaster
from dqlab.baselines.ahead.records import Cycle, Model
from dqlab.feeds.monitoring.events import Events
from dqlab.feeds.monitoring.habits import Habits
from dqlab.feeds.monitoring.incidents import Alarm, Incident
from dqlab.feeds.monitoring.options import Options, Prior
from dqlab.feeds.monitoring.pages import Page
from dqlab.feeds.monitoring.roster import Roster
from dqlab.feeds.monitoring.schedule import Schedule
from dqlab.feeds.monitoring.sheets import Sheet
from dqlab.feeds.monitoring.state import State
from dqlab.feeds.monitoring.tracks import Track
from dqlab.state import envelope

# A tag is part of the saved format and never changes, whatever its class comes to be called.
_RECORDS = {
    "State": State,
    "Options": Options,
    "Prior": Prior,
    "Roster": Roster,
    "Schedule": Schedule,
    "Habits": Habits,
    "Events": Events,
    "Track": Track,
    "Page": Page,
    "Sheet": Sheet,
    "Cycle": Cycle,
    "Model": Model,
    "Incident": Incident,
    "Alarm": Alarm,
}
FORMAT = envelope.Format(
    mark=b"\x89dqmon\r\n",
    version=1,
    noun="monitor",
    hint="Monitor.load opens what monitor.save wrote.",
    records=_RECORDS,
)


def to_bytes(state: State) -> bytes:
    # A forecaster's plan follows from the options, so only its past is saved.
    tracks: Any = tuple(dataclasses.replace(own, forecaster=own.forecaster.past) for own in state.tracks)  # type: ignore[arg-type]
    return envelope.seal({"state": dataclasses.replace(state, tracks=tracks)}, FORMAT)


def from_bytes(saved: bytes, name: str) -> State:
    state: State = envelope.unseal(saved, name, FORMAT)["state"]
    tracks = [
        dataclasses.replace(track, forecaster=Forecaster(setting.plan, track.forecaster))  # type: ignore[arg-type]
        for setting, track in zip(state.settings, state.tracks, strict=False)
    ]
    return dataclasses.replace(state, tracks=tuple(tracks))
