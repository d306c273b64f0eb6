"""When the data went wrong and why: the leading sentence, the ranked regions and the heat map."""

from html import escape

import numpy as np
import pandas as pd

from dqlab.common import display, errors
from dqlab.views import charts, controls, markup
from dqlab.views.gate import for_owner
from dqlab.views.windows import plots
from dqlab.views.windows.reading import WindowsFocus, WindowsViewModel

MOST_REGIONS = 100
MOST_COLUMNS = 20
_MOST_MOVES = 6


def lead(reading: WindowsViewModel, *, is_live: bool = True) -> str:
    """Only a live page can offer anything."""
    regions, notes = reading.regions, list(reading.regions.attrs["notes"])
    if len(regions):
        [when] = reading.axis.spelled(_spans(reading, regions.head(1)))
        opening = f"Of {len(regions):,} anomalous regions, the worst is {when}."
        if len(regions) == 1:
            opening = f"One region is anomalous: {when}."
        words = f"<b>{escape(opening)}</b> {escape(regions['message'].iloc[0])}"
    elif is_judged(reading) or not notes:
        words = (
            "<b>No window is anomalous.</b>" + " A higher sensitivity looks for smaller changes." * is_live
        )
    else:
        words = escape(notes.pop(0))
    stamps = markup.guarded(lambda: _stamps(reading)) if is_live else ""
    return f'<p class="dq-lead">{words}</p>{"".join(map(markup.note, notes))}{stamps}'


def is_judged(reading: WindowsViewModel) -> bool:
    return not reading.dq.baseline("rows").attrs.get("notes")


def _stamps(reading: WindowsViewModel) -> str:
    if not reading.axis.by_time:
        advice = for_owner(reading.dq, " Name one with dq.configure(time=...).")
        return markup.note(f"There is no time column, so windows are ranges of rows.{advice}")
    try:
        stamps = reading.dq.timestamps()
    except errors.RowsUnavailable:
        return ""
    html = ""
    if stamps.coverage < 1:
        gaps = display.count(len(stamps.gaps), "gap")
        html = markup.note(
            f"{display.percent(stamps.coverage)} of the expected timestamps are there ({gaps})."
        )
    if stamps.suggested_by is not None:
        name = display.cell(stamps.suggested_by)
        why = escape(f"Timestamps repeat because the table holds several series, one for each {name}.")
        html += f'<div class="dq-offer">{controls.row(why, controls.button("by", f"Group by {name}"))}</div>'
    return html


def _spans(reading: WindowsViewModel, regions: pd.DataFrame) -> list[range]:
    return list(map(reading.axis.span, regions["start"], regions["end"]))


def ranked(reading: WindowsViewModel, focus: WindowsFocus | None) -> str:
    """With no `focus`, as in a report, a region cannot be opened."""
    shown = reading.regions.head(MOST_REGIONS)
    if shown.empty:
        return ""
    spans, selection = _spans(reading, shown), focus and focus.selection(reading.axis)
    rows = "".join(
        f'<tr data-action="region" data-value="{span.start}" tabindex="0" '
        f'aria-current="{str(span == selection).lower()}"><td>{escape(when)}</td>'
        f'<td class="dq-figure">{_score(score)}</td><td>{escape(message)}</td></tr>'
        for span, when, score, message in zip(
            spans, reading.axis.spelled(spans), shown["score"], shown["message"], strict=True
        )
    )
    head = (
        '<th style="width:29%">When</th><th class="dq-figure" style="width:9%">Score</th>'
        "<th>What happened</th>"
    )
    html = markup.heading("Anomalous regions", "worst first" + "; click one to see why" * bool(focus)) + (
        f'<div class="dq-scroll dq-table dq-regions"><table><thead><tr>{head}</tr></thead>'
        f"<tbody>{rows}</tbody></table></div>"
    )
    if len(reading.regions) > len(shown):
        html += markup.note(
            f"The first {len(shown)} of {len(reading.regions):,}. dq.anomalies() has them all."
        )
    return html


def explanation(reading: WindowsViewModel, focus: WindowsFocus) -> str:
    span = focus.selection(reading.axis)
    if not span:
        return ""
    group = f", in group {display.quoted(focus.group[0])}" if focus.group else ""
    html = markup.heading("What moved", reading.axis.spelled([span])[0] + group)
    try:
        found = reading.dq.explain(*reading.axis.open_bounds(span), **focus.in_group)
    except errors.BadValue as error:
        return html + markup.empty(str(error))
    moves, segments, items = found.to_frame(), found.segments, []
    for move in moves.head(_MOST_MOVES).itertuples():
        own = "".join(
            f"<li>{escape(segment.message)}</li>"
            for segment in segments.itertuples()
            if (segment.group, segment.metric, segment.column) == (move.group, move.metric, move.column)
        )
        items.append(f"<li>{escape(move.message)}<ul>{own}</ul></li>")
    if items:
        html += f'<ul class="dq-moves">{"".join(items)}</ul>'
    elif is_judged(reading):
        html += markup.empty("Nothing stands out in this range.")
    notes = found.notes
    if len(moves) > len(items):
        notes = [
            f"The first {len(items)} of {len(moves)}. dq.explain(start, end) has all; it leaves the end out.",
            *notes,
        ]
    return html + "".join(map(markup.note, notes)) + _sample(found.rows, moves["column"].tolist())


def _sample(rows: pd.DataFrame, moved: list[object]) -> str:
    if rows.empty:
        return ""
    # The columns that moved are the last to be left out.
    kept = sorted(range(rows.shape[1]), key=lambda at: rows.columns[at] not in moved)[:MOST_COLUMNS]
    shown = rows.iloc[:, sorted(kept)]
    aside = f"{len(kept)} of {rows.shape[1]:,} columns" if len(kept) < rows.shape[1] else ""
    return markup.heading("Sample rows", aside) + markup.sample(shown)


def heat_map(reading: WindowsViewModel) -> tuple[str, list[charts.Spec]]:
    scores, axis = reading.dq.anomaly_map(), reading.axis
    if scores.empty or not is_judged(reading):
        return markup.empty("There is too little history to map."), []
    values, names = np.nan_to_num(scores.to_numpy(float)), list(reading.names.values())
    highest = values.max(axis=0)
    lefts = axis.starts.searchsorted(scores.index).tolist()
    spans = list(map(range, lefts, [*lefts[1:], len(axis.starts)]))
    times = axis.spelled(spans)
    cells = [
        {"left": span.start, "right": span.stop, "when": when, "score": round(score, 4)}
        | {"y": charts.key(rank, names[at]), "column": names[at]}
        for rank, at in enumerate(np.argsort(-highest, kind="stable")[:MOST_COLUMNS])
        for span, when, score in zip(spans, times, values[:, at].tolist(), strict=True)
    ]
    moved, total = int((highest > 1).sum()), display.count(len(names), "column")
    sentence = f"Anomalies show in {moved:,} of {total}." if moved else "No column has an anomaly."
    if len(names) > MOST_COLUMNS:
        sentence += f" The map shows the {MOST_COLUMNS} that moved most."
    if axis.by_time and any(column.label == reading.dq.options.time for column in reading.columns):
        sentence += f" Row counts show under {display.cell(reading.dq.options.time)}."
    return f"<p>{escape(sentence)}</p>", [plots.heat_map(cells, axis)]


def _score(score: float) -> str:
    """Short enough for its column.

    >>> [_score(score) for score in (21.84, 1234.5, 1089911.2)]
    ['21.8', '1,234', '&gt;9,999']
    """
    return "&gt;9,999" if score > 9999 else f"{score:,.{int(score < 1000)}f}"
