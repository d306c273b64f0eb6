"""What the view says of one run: its state, the lanes of its graph, and its quarantined rows."""

import itertools
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import pandas as pd

from dqlab.validation.results import outcome
from dqlab.views.wording import plain

if TYPE_CHECKING:
    from dqlab.pipelines.job import Job

MOST_REASONS = 50
ROW_HEIGHT, _LANE, _MOST_WIDTH = 24, 14, 140
_FLOWS = ("filtered", "quarantined", "merged", "added")
_NOTES = ("_step", "_reasons", "_input", "_row")


def unrounded(value: object) -> str:
    """The last digit or a space may be what is wrong with a value."""
    if isinstance(value, str) and (not value or value != value.strip()):
        value = f'"{value}"'
    return plain(str(value).removesuffix(".0") if isinstance(value, float) else value, 80)


def moment(time: str | pd.Timestamp) -> str:
    """
    >>> moment("2025-03-01T10:30:05.2+01:00")
    '2025-03-01 09:30:05 UTC'
    """
    return pd.to_datetime(time, utc=True).strftime("%Y-%m-%d %H:%M:%S UTC")


def why_gone(job: "Job") -> str:
    """Empty while the folder holds this job's output, or some of it. The loss is a job's first note."""
    is_gone = job.output_status in ("missing", "replaced")
    return f"{plain(job.notes[0], 1000)} Only what the manifest holds is shown." if is_gone else ""


def why_failed(job: "Job") -> str:
    is_broken = job.checks()["status"].isin([outcome.FAILED, outcome.ERROR]).any()
    return "Not every rule held." if is_broken else "The job did not pass."


def flows(step: object) -> str:
    return ", ".join(f"{rows:,} {flow}" for flow in _FLOWS if (rows := getattr(step, flow)))


def quarantined_columns(job: "Job", step: str, rows: pd.DataFrame) -> list[str]:
    """The user's columns, first those that a reason names. A manifest keeps a reason as text alone."""
    reasons = job.reasons()
    why = " ".join(reasons["reason"][reasons["step"] == step].head(MOST_REASONS))

    def is_unnamed(name: str) -> bool:
        return not (name and name in why and re.search(rf"(?<!\w){re.escape(name)}(?!\w)", why))

    return sorted((name for name in rows if name not in _NOTES), key=is_unnamed)


class Drawing(NamedTuple):
    """A step's row of the graph: where its dot is, and the SVG paths of its solid and its dashed lines."""

    x: int
    lines: str
    look_ups: str


class NodeLanes(NamedTuple):
    """Lanes: the step's own, those of its inputs (the main one first), and those that go past it."""

    lane: int
    inputs: list[int]
    passing: list[int]
    is_read: bool


def places(wiring: Sequence[tuple[Sequence[str], str]]) -> list[NodeLanes]:
    """`wiring` has each step's inputs and output, in the order in which they ran.

    >>> [place.lane for place in places([((), "a"), (["a"], "b"), (["b"], "c"), (["a", "c"], "d")])]
    [0, 1, 1, 0]
    """
    last_reader = {name: at for at, (inputs, _) in enumerate(wiring) for name in inputs}
    lanes: dict[str, int] = {}
    found = []
    for at, (inputs, output) in enumerate(wiring):
        came = [lanes[name] for name in inputs]
        lanes = {name: lane for name, lane in lanes.items() if last_reader[name] > at}
        passing = list(lanes.values())
        lane = next(one for one in itertools.chain(came[:1], itertools.count()) if one not in passing)
        found.append(NodeLanes(lane, came, passing, output in last_reader))
        if output in last_reader:
            lanes[output] = lane
    return found


def lanes(steps: pd.DataFrame) -> tuple[int, list[Drawing]]:
    """The graph's width, and each step's drawing. A stream keeps its lane up to its last reader."""
    laid = places(list(zip(steps["inputs"], steps["output"], strict=True)))
    count = max(place.lane for place in laid) + 1
    gap, middle = min(_LANE, _MOST_WIDTH / count), ROW_HEIGHT // 2
    x = [round(14 + lane * gap) for lane in range(count)]
    drawings = []
    for place in laid:
        own = x[place.lane]
        lines = [f"M{x[lane]} 0V{ROW_HEIGHT}" for lane in place.passing]
        if place.is_read:
            lines.append(f"M{own} {middle}V{ROW_HEIGHT}")
        bends = [f"M{x[lane]} 0Q{x[lane]} {middle} {own} {middle}" for lane in place.inputs]
        drawings.append(Drawing(own, "".join(lines + bends[:1]), "".join(bends[1:])))
    return round(gap * (count - 1)) + 24, drawings
