"""A report as plain data, without its rows, for a saved state to hold."""

from collections.abc import Mapping
from typing import Any, NoReturn

import numpy as np
import pandas as pd

from dqlab.common import arguments, errors
from dqlab.validation import plain
from dqlab.validation.outcome import Outcome
from dqlab.validation.report import Report

_NO_MESSAGE = "The details were not saved."


def to_plain(report: Report, *, values: bool) -> dict[str, object]:
    """Messages, observed figures and the names of groups quote the data, so they go only with `values`."""
    return {"rows": int(report._rows), "outcomes": [_entry(one, values) for one in report._outcomes]}


def from_plain(held: Mapping[str, Any]) -> Report:
    """The report gives the same verdict and figures. Asked for rows, it says that they are gone."""
    return Report(list(map(_outcome, held["outcomes"])), held["rows"], _no_rows)


def _entry(outcome: Outcome, values: bool) -> dict[str, object]:
    entry = {
        "rule": plain.to_plain(outcome.rule, grounds=False),
        "status": outcome.status,
        "tested": outcome.tested,
        "failing": outcome.failing,
    }
    if not values:
        return entry
    segments = {name: list(map(_written, column)) for name, column in outcome.segments.items()}
    starts = outcome.segments.get("start", ())
    zones = (str(start.tz) for start in starts if isinstance(start, pd.Timestamp) and start.tz)
    details = {"message": outcome.message, "observed": _written(outcome.observed), "segments": segments}
    return entry | details | {"zone": next(zones, None)}


def _written(value: object) -> object:
    """A group may be named by any value, and a user's metric may give one."""
    if isinstance(value, tuple):
        return {"tuple": list(map(_written, value))}
    try:
        return plain.written(arguments.scalar(value, "A value"))
    except errors.Error:
        return str(value)


def _outcome(entry: Mapping[str, Any]) -> Outcome:
    segments = {name: plain.read(column) for name, column in entry.get("segments", {}).items()}
    if zone := entry.get("zone"):
        segments["start"] = pd.to_datetime(segments["start"], utc=True).tz_convert(zone).tolist()
    return Outcome(
        plain.from_plain(entry["rule"]),
        entry["status"],
        entry.get("message", _NO_MESSAGE),
        entry["tested"],
        entry["failing"],
        plain.read(entry.get("observed")),
        segments=segments,
    )


def _no_rows(_positions: np.ndarray) -> NoReturn:
    raise errors.RowsUnavailable(
        "This report was saved without its rows. To see them, check the batch again with validate(batch)."
    )
