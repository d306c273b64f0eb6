"""Tracked metrics as part of a saved state, and in a copy. A function is saved by its name."""

import copy
import dataclasses
from typing import Any

import pandas as pd

from dqlab import errors
from dqlab.constraints import plain
from dqlab.metrics.definition import BUILT_IN
from dqlab.metrics.measurement import Measurement
from dqlab.metrics.scope import ALL
from dqlab.refresh.entry import Entry, Reading
from dqlab.refresh.jobs import Job, MetricJob, RuleJob
from dqlab.refresh.tracker import Tracker
from dqlab.state import codec


def saved(tracker: Tracker, *, values: bool) -> dict[str, Any]:
    entries, state = [], tracker.holder.current(thorough=False)
    for entry in tracker.entries:
        try:
            job = _saved_job(entry.job)
            codec.Writer().write(job)
        except (errors.Error, TypeError):
            errors.warn(
                f"The tracked {entry.name} is left out, as its function has no name of its own, or an option "
                "cannot be saved. Name a function with dqlab.define_metric or dqlab.define_rule."
            )
            continue
        readings = [kept for reading in entry.readings if values and (kept := _saved_reading(reading))]
        job |= {"outdated": True} if entry.is_outdated_in(state) else {}
        entries.append({"name": entry.name, "importance": entry.importance, "readings": readings, **job})
    policy = tracker.policy if isinstance(tracker.policy, str) else "value"
    return {"budget": tracker.budget, "policy": policy, "entries": entries}


def _saved_job(job: Job) -> dict[str, Any]:
    if isinstance(job, RuleJob):
        return {"rule": plain.to_plain(job.rule, grounds=False)}
    if not isinstance(job.given, str) and (job.metric in BUILT_IN or not job.metric.isidentifier()):
        raise TypeError
    group = {} if job.group is ALL else {"group": job.group}
    return {"metric": job.metric, "columns": job.columns, "options": job.options, **group}


def _saved_reading(reading: Reading) -> list[Any] | None:
    """None for a value that has no saved form."""
    found = reading.found
    is_table = isinstance(found.value, pd.DataFrame)
    value = found.value.to_dict("split") if is_table else found.value
    kept = [*reading[1:], found.status, found.reason, found.error, is_table, value]
    return kept if codec.digest(kept) else None


def restore(tracker: Tracker, content: dict[str, Any]) -> None:
    tracker.set_budget(content["budget"])
    tracker.set_policy(content["policy"])
    entries = []
    for held in content["entries"]:
        job: Job
        if "rule" in held:
            job = RuleJob(plain.from_plain(held["rule"]))
        else:
            job = MetricJob(held["metric"], held["columns"], held["options"], held.get("group", ALL))
        readings = [
            Reading(Measurement(pd.DataFrame(**value) if is_table else value, error, status, reason), *of)
            for *of, status, reason, error, is_table, value in held["readings"]
        ]
        entry = Entry(held["name"], job, held["importance"], readings, refreshes=len(readings))
        entry.basis = None if held.get("outdated") else job.basis(tracker.holder.current())
        entry.failures = int(bool(readings) and readings[-1].found.status == "error")
        entries.append(entry)
    tracker.hold(entries)


def inherit(tracker: Tracker, other: Tracker) -> None:
    tracker.budget, tracker.policy, tracker.rating = other.budget, other.policy, other.rating
    tracker.hold([dataclasses.replace(entry, change=copy.copy(entry.change)) for entry in other.entries])
