"""The list of incidents, with the buttons that tell the monitor what each one was."""

from html import escape
from typing import Any

import pandas as pd

from dqlab.common import display
from dqlab.views import controls, markup
from dqlab.views.feeds import health, words
from dqlab.views.feeds.reading import SEVERITIES, FeedsViewModel

PAGE = 8
VERDICTS = {"expected": "Expected", "real": "Real"}
_FLOORS = dict(zip(SEVERITIES, ("critical", "major or worse", "warning or worse", "any"), strict=True))
_HINT = (
    '<small class="dq-spacer dq-muted">Expected: this is normal, so allow it from now on. '
    "Real: this is a fault, so do not learn from it.</small>"
)
_LOCKED = '<small class="dq-spacer dq-muted">This dashboard takes no feedback.</small>'
_STATES = {"open": "going on", "resolved": "filled by late data"}


class Incidents:
    def __init__(self, *, takes_feedback: bool = True) -> None:
        self._verdicts = VERDICTS if takes_feedback else {}
        self.page, self.floor, self.is_of_one_feed = 0, SEVERITIES[-1], False

    def html(self, reading: FeedsViewModel, feed: str, picked: int | None) -> str:
        every = alerts = reading.alerts
        if every.empty:
            return markup.heading("Incidents") + markup.empty("No incident has been raised.")
        alerts = alerts[alerts["severity"].isin(SEVERITIES[: SEVERITIES.index(self.floor) + 1])]
        if self.is_of_one_feed:
            alerts = alerts[alerts["key"] == feed]
        self.page = max(0, min(self.page, (len(alerts) - 1) // PAGE))
        only = f"Only {display.cell(reading.feeds['name'][feed])}"
        top = controls.row(
            _heading(every),
            controls.tick_box("only", only, self.is_of_one_feed) * (len(reading.feeds) > 1),
            controls.picker("floor", "Severity", reversed(_FLOORS.items()), self.floor),
        )
        if alerts.empty:
            return top + markup.empty("No incident fits these choices.")
        shown = alerts[self.page * PAGE :][:PAGE].itertuples()
        rows = (_live_row(one, every, picked, self._verdicts) for one in shown)
        foot = controls.row(
            _HINT if self._verdicts else _LOCKED, controls.pager("page", self.page, PAGE, len(alerts))
        )
        return top + _table("".join(rows)) + foot


def latest(reading: FeedsViewModel, most: int) -> str:
    """For a snapshot."""
    every = reading.alerts
    if every.empty:
        return ""
    rows = "".join(f"<tr>{_cells(one, every)}</tr>" for one in every.head(most).itertuples())
    rest = markup.note(f"The first {most} of {len(every):,} incidents. alerts() has them all.")
    return _heading(every) + _table(rows) + rest * (len(every) > most)


def _heading(every: pd.DataFrame) -> str:
    return markup.heading("Incidents", f"{every['is_pressing'].sum():,} open, {len(every):,} in all")


def _table(rows: str) -> str:
    return f'<div class="dq-scroll dq-incidents"><table><tbody>{rows}</tbody></table></div>'


def _cells(one: Any, every: pd.DataFrame) -> str:
    state = "<b>open</b>" if one.is_pressing else _STATES.get(one.state, escape(one.state))
    span = f"since {words.moment(one.start)}" if one.state == "open" else words.span(one.start, one.end)
    facts = [state, span, f"incident {one.id}"]
    if pd.notna(one.link) and (others := every["key"][every["link"] == one.link].nunique() - 1):
        facts.append(f"at once with {display.count(others, 'other feed')}")
    if pd.notna(one.feedback) and one.feedback:
        facts.append(f"marked {escape(one.feedback)}")
    message = escape(display.printable(one.message))
    aside = f'<small class="dq-muted">{" · ".join(facts)}</small>'
    look = ' class="dq-is-past"' * (not one.is_pressing)
    return f"<td{look}>{health.badge(one.severity)}</td><td>{message}{aside}</td>"


def _live_row(one: Any, every: pd.DataFrame, picked: int | None, verdicts: dict[str, str]) -> str:
    given = one.feedback if pd.notna(one.feedback) else None
    buttons = "".join(
        controls.button("feedback", text, verdict, look="current" * (verdict == given))
        for verdict, text in verdicts.items()
    )
    current = ' aria-current="true"' * (one.id == picked)
    return (
        f'<tr data-key="{one.id}" data-action="incident" tabindex="0"{current}>'
        f'{_cells(one, every)}<td class="dq-verdicts">{buttons}</td></tr>'
    )
