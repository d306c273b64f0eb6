"""What the ticked fixes do: the columns that they move, and the changed cells in their rows."""

from html import escape
from typing import Any

import pandas as pd

from dqlab.common import display
from dqlab.views import applied, controls, markup
from dqlab.views.gate import gate_of
from dqlab.views.repair import cells
from dqlab.views.repair.desk import RepairViewModel
from dqlab.views.repair.outcome import ALL, DROPPED, PAGE, CleaningPane

_WAY = "dq.explore().cleaning.data"
_MOST_NOTES, _MOST_COLUMNS, _MOST_MOVED = 5, 20, 200
_HEAD = (
    '<th>Column</th><th style="width:11%">Kind now</th>'
    '<th class="dq-figure" style="width:14%">Cells changed</th>'
    '<th class="dq-figure" style="width:13%">Missing</th>'
    '<th style="width:34%">Moved (Jensen-Shannon, 0 to 1)</th>'
)
_PROBLEM = markup.badge("problem", "warning")


def receipt(desk: RepairViewModel) -> str:
    if (made := desk.applied) is None:
        return ""
    where = f'It is <code class="dq-code">{_WAY}</code>. Your own data is unchanged.'
    if applied.CLEANED.get(desk.dq) is not made.result:
        where = "Another explorer has cleaned this data since."
    if gate_of(desk.dq):
        where = "It is for this visit only. Download the fixes to apply them to your own data."
    extent = _extent(made, "Changed", "dropped")
    words = f'<p class="dq-lead dq-spacer"><b>{extent} in a new frame.</b> {where}</p>'
    top = controls.row(words, controls.button("discard", "Discard", enabled=desk.worker.job is None))
    return f'<div class="dq-notice dq-cleaned">{top}{_stale(desk, made, "this frame was made")}</div>'


def verdict(desk: RepairViewModel, outcome: CleaningPane) -> str:
    score = f"The score {escape(outcome.scores)}." * bool(outcome.scores)
    aside = f"Its parts: {outcome.parts}. " * bool(outcome.parts) + "It does not see misspellings or spikes."
    first = f"<b>{_extent(outcome, 'This would change', 'drop')}.</b> " * (outcome is not desk.applied)
    more = [f"And {len(outcome.notes) - _MOST_NOTES:,} more, which the result's .problems lists."]
    notes = outcome.notes[:_MOST_NOTES] + more * (len(outcome.notes) > _MOST_NOTES)
    return (
        _stale(desk, outcome, "this preview") * (outcome is not desk.applied)
        + f'<p class="dq-lead">{first}{score}</p>'
        + f'<p class="dq-muted">{escape(aside)}</p>' * bool(score)
        + "".join(f'<p class="dq-trouble">{_PROBLEM} {escape(display.printable(note))}</p>' for note in notes)
    )


def _extent(outcome: CleaningPane, changed: str, dropped: str) -> str:
    rows = f" and {dropped} {display.count(len(outcome.dropped), 'row')}" * bool(len(outcome.dropped))
    return f"{changed} {display.count(outcome.cells, 'cell')}{rows}"


def _stale(desk: RepairViewModel, outcome: CleaningPane, since: str) -> str:
    why = desk.outdated(outcome)
    return f'<p class="dq-stale" role="status">{why} since {since}.</p>' * bool(why)


def moved(outcome: CleaningPane) -> str:
    if outcome.moved is None or not len(outcome.changes):
        return ""
    table = outcome.moved.reset_index(drop=True)
    table = table[(table["changed"] > 0) | (table["jensen_shannon"] > 0)]
    table = table.sort_values(["jensen_shannon", "changed"], ascending=False).head(_MOST_MOVED)
    lines = "".join(_column(outcome, at, figures) for at, figures in table.iterrows())
    html = (
        f'<div class="dq-scroll dq-table dq-moved"><table><thead><tr>{_HEAD}</tr></thead>'
        f"<tbody>{lines}</tbody></table></div>"
    )
    return (markup.heading("Columns", "click one for its changes") + html) * bool(lines)


def _column(outcome: CleaningPane, at: Any, figures: pd.Series) -> str:
    distance, change = figures["jensen_shannon"], figures["missing_change"]
    if pd.isna(distance):
        reason = escape(str(figures["reason"]))
        bar = f'<span class="dq-muted" title="{reason}">not comparable</span>'
    else:
        size = "<0.001" if 0 < distance < 0.001 else f"{distance:.3f}" if distance else "0"
        mark = display.APPROXIMATE * (figures["status"] == "approximate")
        filled = f'<span style="width:{distance:.0%}"></span>' * bool(distance)
        bar = f'<span class="dq-bar">{filled}</span>{mark}{escape(size)}'
    missing = f"{display.percent(abs(change))} {'more' if change > 0 else 'fewer'}" if abs(change) > 0 else ""
    is_shown = str(at == outcome.shown).lower()
    return (
        f'<tr data-action="show" data-value="{at}" tabindex="0" aria-current="{is_shown}">'
        f'<td>{escape(outcome.names[at])}</td><td class="dq-muted">{escape(str(figures["kind"]))}</td>'
        f'<td class="dq-figure">{figures["changed"]:,}</td><td class="dq-figure">{escape(missing)}</td>'
        f"<td>{bar}</td></tr>"
    )


def changes(outcome: CleaningPane) -> str:
    if not len(outcome.changes):
        return ""
    listed = outcome.listed()
    page, names = listed.iloc[outcome.page * PAGE :][:PAGE], outcome.names
    choices = [(ALL, "all columns")] + [
        (at, f"{'dropped rows' if at == DROPPED else names[at]} ({count:,})")
        for at, count in sorted(outcome.counts.items())
    ]
    head = "".join(
        f"<th>{escape(name)}</th>" for name in ["Row", "Column", "Before", "After", *names[:_MOST_COLUMNS]]
    )
    lines = "".join(
        _change(names, change, row) for change, row in zip(page.itertuples(), outcome.rows(page), strict=True)
    )
    aside = "each with its row as it is afterwards" + f", to column {_MOST_COLUMNS}" * (
        len(names) > _MOST_COLUMNS
    )
    picker = controls.picker("show", "Show", choices, outcome.shown)
    return (
        controls.row(markup.heading("Changed cells", aside), picker)
        + f'<div class="dq-scroll dq-table dq-sample" data-key="{outcome.shown}:{outcome.page}"><table>'
        + f"<thead><tr>{head}</tr></thead><tbody>{lines}</tbody></table></div>"
        + controls.pager("turn", outcome.page, PAGE, len(listed))
    )


def _change(names: list[str], change: Any, row: tuple[Any, ...]) -> str:
    if change.position == DROPPED:
        name, before, after = "", "<i>the row</i>", "<i>dropped</i>"
    else:
        name, (before, after) = names[change.position], cells.pair(change.old, change.new)
    rest = "".join(
        f'<td class="dq-{"changed" if at == change.position else "context"}">{cells.one(value)}</td>'
        for at, value in enumerate(row[:_MOST_COLUMNS])
    )
    return (
        f'<tr title="{escape(change.reason)}"><td class="dq-figure">{change.row:,}</td>'
        f'<td>{escape(name)}</td><td class="dq-old">{before}</td><td class="dq-new">{after}</td>{rest}</tr>'
    )
