"""The graph as a table with a row for each step, so that it grows downwards and its figures line up.

On the left, each stream keeps a lane until the last step that reads it.
"""

import itertools
from base64 import b64encode
from collections.abc import Sequence
from html import escape
from typing import Any, NamedTuple

import pandas as pd

from dqlab.views import markup, theme, wording
from dqlab.views.job import cells

_HEIGHT, _LANE, _MOST_WIDTH = 24, 14, 140
_FLOWS = ("filtered", "quarantined", "merged", "added")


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


def html(steps: pd.DataFrame, *, is_live: bool = False, chosen: str | None = None) -> str:
    laid = places(list(zip(steps["inputs"], steps["output"], strict=True)))
    count = max(place.lane for place in laid) + 1
    gap = min(_LANE, _MOST_WIDTH / count)
    width = round(gap * (count - 1)) + 24
    most_rows, most_time = steps["rows_out"].max() or 1, steps["seconds"].max() or 1
    rows = []
    for step, place in zip(steps.itertuples(), laid, strict=True):
        live = f' data-action="timing" data-value="{escape(step.step)}" tabindex="0"' * is_live
        live += ' aria-current="true"' * (step.step == chosen)
        rows.append(
            f'<tr{live}><td class="dq-lanes">{_lanes(step, place, gap, width)}</td>{_name(step)}'
            f"{cells.figure(f'{step.rows_out:,}', step.rows_out / most_rows)}{_flows(step)}"
            f"{cells.figure(wording.duration(step.seconds), step.seconds / most_time)}</tr>"
        )
    head = (
        f'<th class="dq-lanes" style="width:{width}px"></th><th>Step</th><th class="dq-figure">Rows out</th>'
        '<th>Other rows</th><th class="dq-figure">Time</th>'
    )
    key = "Times are summed over all threads."
    key += " A dashed line is a look-up." * any(len(place.inputs) > 1 for place in laid)
    key += " Click a step for its batches." * is_live
    return (
        f'{markup.heading("Steps", key)}<div class="dq-scroll dq-grid dq-graph"><table>'
        f"<thead><tr>{head}</tr></thead><tbody>{''.join(rows)}</tbody></table></div>"
    )


def _name(step: Any) -> str:
    name = escape(cells.plain(step.step))
    kind = f' <span class="dq-muted dq-kind">{escape(cells.plain(step.kind))}</span>'
    kind *= step.step.rstrip("_0123456789") != step.kind
    written = f'<span class="dq-written">{markup.badge("written", "info")}</span>' * step.written
    return f'<td title="{name}">{written}{name}{kind}</td>'


def _flows(step: Any) -> str:
    said = ", ".join(f"{rows:,} {flow}" for flow in _FLOWS if (rows := getattr(step, flow)))
    look = "dq-set-aside" if step.quarantined else "dq-muted"
    return f'<td title="{said}"><span class="{look}">{said}</span></td>'


def _lanes(step: Any, place: NodeLanes, gap: float, width: int) -> str:
    """An image, because JupyterLab strips inline SVG from a notebook that is not trusted."""

    def x(lane: int) -> str:
        return f"{14 + lane * gap:.0f}"

    own, middle = x(place.lane), _HEIGHT // 2
    lines = "".join(f"M{x(lane)} 0V{_HEIGHT}" for lane in place.passing)
    lines += f"M{own} {middle}V{_HEIGHT}" * place.is_read
    bends = [f"M{x(lane)} 0Q{x(lane)} {middle} {own} {middle}" for lane in place.inputs]
    svg = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{_HEIGHT}">'
        f'<g fill="none" stroke="#909090" stroke-width="1.5"><path d="{lines}{"".join(bends[:1])}"/>'
        f'<path d="{"".join(bends[1:])}" stroke-dasharray="2"/></g>'
        f'<circle cx="{own}" cy="{middle}" r="4" fill="{theme.DATA}"/></svg>'
    )
    reads = escape(cells.plain(f"reads {' and '.join(step.inputs) or 'the input'}"))
    source = f"data:image/svg+xml;base64,{b64encode(svg.encode()).decode()}"
    return f'<img src="{source}" alt="{reads}" title="{reads}" width="{width}" height="{_HEIGHT}">'
