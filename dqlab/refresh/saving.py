"""Tracked metrics as part of a saved state, and in a copy. A function is saved by its name."""

import copy
import dataclasses
from typing import Any

from dqlab.common import display, errors
from dqlab.metrics.measurement import from_plain, to_plain
from dqlab.metrics.scope import ALL
from dqlab.refresh.entry import TrackedMetric, TrackedValue
from dqlab.refresh.jobs import Job, MetricJob, RuleJob
from dqlab.refresh.policies import default_rating
from dqlab.refresh.tracker import Tracker
from dqlab.state import codec
from dqlab.validation.rule_files import serialization


def saved(tracker: Tracker, *, values: bool) -> dict[str, object]:
    entries, state = [], tracker.holder.current(thorough=False)
    quoting = [] if values else [entry for entry in tracker.entries if entry.job.may_quote_cells(state)]
    if quoting:
        names = display.listing([entry.name for entry in quoting], 3)
        errors.warn(
            f"With values=False, these are not saved, as they may name values: {names}. Track them again."
        )
    for entry in tracker.entries:
        if entry in quoting:
            continue
        try:
            job = entry.job.saved()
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
    if callable(policy := tracker.policy):
        policy = "value"
        errors.warn('The policy is a function, so "value" is saved. Set dq.policy again after load.')
    elif policy in ("rank", "proportional") and tracker.rating is not default_rating:
        errors.warn("The rating is a function, which cannot be saved. Set dq.rating again after load.")
    return {"budget": tracker.budget, "policy": policy, "entries": entries}


def _saved_reading(reading: TrackedValue) -> list[object] | None:
    """None for a value that has no saved form."""
    kept = [*reading[1:], *to_plain(reading.found)]
    return kept if codec.digest(kept) else None


def restore(tracker: Tracker, content: dict[str, Any]) -> None:
    tracker.set_budget(content["budget"])
    tracker.set_policy(content["policy"])
    entries = []
    for held in content["entries"]:
        job: Job
        if "rule" in held:
            job = RuleJob(serialization.from_plain(held["rule"]))
        else:
            job = MetricJob(held["metric"], held["columns"], held["options"], held.get("group", ALL))
        readings = [TrackedValue(from_plain(kept[4:]), *kept[:4]) for kept in held["readings"]]
        entry = TrackedMetric(held["name"], job, held["importance"], readings, refreshes=len(readings))
        entry.basis = None if held.get("outdated") else job.basis(tracker.holder.current())
        entry.failures = int(bool(readings) and readings[-1].found.status == "error")
        entries.append(entry)
    tracker.hold(entries)


def inherit(tracker: Tracker, other: Tracker) -> None:
    tracker.budget, tracker.policy, tracker.rating = other.budget, other.policy, other.rating
    tracker.hold([dataclasses.replace(entry, change=copy.copy(entry.change)) for entry in other.entries])
