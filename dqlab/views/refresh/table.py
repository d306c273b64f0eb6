"""The live table. Each row ends in its timeline: the latest refreshes, and whether it ran in them."""

import math
import numbers
from html import escape
from typing import NamedTuple

from dqlab.common import display, errors
from dqlab.metrics.measurement import APPROXIMATE, ERROR, EXACT, NOT_EVALUATED, Measurement
from dqlab.views import controls, markup, wording
from dqlab.views.refresh.reading import CURRENT, MOST_LAPS, PENDING, RECENT, STALE, RefreshViewModel, Tracked

MOST_ROWS = 150
_MOST_REASONS = 3
_COLOURS = {CURRENT: "fresh", RECENT: "fresh", STALE: "warning", ERROR: "error"}
_COLOURS |= {"failed": "error", "warned": "warning"}
_SORTED = {
    "age": "Age",
    "stale_rows": "Stale rows",
    "cost": "Cost",
    "rating": "Rating",
    "importance": "Importance",
}
_MARKS = {"ran": "ran", "saved": "ran on saved-up time", "broke": "error"}


class TypedImportance(NamedTuple):
    """What was typed into a box. It stays for as long as the metric has this `importance`."""

    text: str
    importance: float
    problem: str = ""


class TrackedTable:
    def __init__(self, reading: RefreshViewModel) -> None:
        self._reading = reading
        self._drafts: dict[str, TypedImportance] = {}
        self._places: dict[str, int] = {}
        self.search = ""

    def sort(self, field: str) -> None:
        """Once, and largest first: rows that kept moving could not be edited. Without a field, as tracked."""
        self._places = {}
        if field in _SORTED:
            known = [one for one in self._reading.metrics if not math.isnan(getattr(one, field))]
            known.sort(key=lambda one: getattr(one, field), reverse=True)
            self._places = {one.name: at for at, one in enumerate(known)}

    def edit(self, one: Tracked, text: str) -> None:
        try:
            self._reading.dq.track(one.name, importance=float(text))
            self._drafts[one.name] = TypedImportance(text, float(text))
        except errors.Error as error:
            self._drafts[one.name] = TypedImportance(text, one.importance, str(error))
        except ValueError:
            self._drafts[one.name] = TypedImportance(
                text, one.importance, f"importance must be a number, not {text!r}."
            )

    def parts(self) -> dict[str, str]:
        metrics, places = self._reading.metrics, self._places
        held = {one.name: one.importance for one in metrics}
        self._drafts = {name: one for name, one in self._drafts.items() if held.get(name) == one.importance}
        found = [one for one in metrics if self.search.strip().casefold() in one.name.casefold()]
        shown = sorted(found, key=lambda one: places.get(one.name, len(places)))[:MOST_ROWS]
        aside = "a header sorts them"
        if len(shown) < len(metrics):
            aside = f"{len(shown):,} of {len(metrics):,}; {aside}"
        return {
            "toolbar": controls.row(
                markup.heading("Tracked metrics", aside),
                controls.text_box("search", "Find", self.search, "a metric or a column", "medium"),
            ),
            "table": self._table(shown) if shown else markup.empty("No tracked metric has that in its name."),
            "reasons": self._reasons(),
        }

    def _table(self, shown: list[Tracked]) -> str:
        figures = "".join(
            f'<th class="dq-figure">{controls.button("sort", title, field)}</th>'
            for field, title in _SORTED.items()
        )
        head = (
            f'<th>{controls.button("sort", "Metric")}</th><th class="dq-figure">Value</th><th>Status</th>'
            f'{figures}<th>Last {MOST_LAPS} refreshes</th><th aria-label="Untrack"></th>'
        )
        marks = self._marks()
        body = "".join(self._row(one, marks.get(one.name, {})) for one in shown)
        keys = "".join(f'<span><i class="dq-{mark}"></i>{words}</span>' for mark, words in _MARKS.items())
        return (
            f'<div class="dq-scroll dq-table dq-tracked"><table><thead><tr>{head}</tr></thead>'
            f"<tbody>{body}</tbody></table></div>"
            f'<p class="dq-keys"><span>Refreshes, oldest first:</span>{keys}</p>'
        )

    def _marks(self) -> dict[str, dict[str, list[int]]]:
        """For each metric and kind of mark, the places that have it."""
        marks: dict[str, dict[str, list[int]]] = {}
        laps = self._reading.laps
        for at, lap in enumerate(laps, MOST_LAPS - len(laps)):
            for name, run in lap.runs.items():
                mark = "broke" if run.status == ERROR else "saved" if run.saved_up else "ran"
                marks.setdefault(name, {}).setdefault(mark, []).append(at)
        return marks

    def _row(self, one: Tracked, marks: dict[str, list[int]]) -> str:
        name, standing = escape(one.name), self._reading.standing(one)
        draft = self._drafts.get(one.name) or TypedImportance(f"{one.importance:.10g}", one.importance)
        figures = (
            "" if math.isnan(one.age) else "<1 s" if one.age < 1 else wording.duration(int(one.age)),
            f"{one.stale_rows:,}",
            "" if math.isnan(one.cost) else wording.duration(one.cost),
            _rating(one.rating),
        )
        invalid = ' aria-invalid="true"' * bool(draft.problem)
        return (
            f'<tr data-key="{one.key}"><td title="{name}">{name}</td>{_value(one)}'
            f'<td title="{escape(one.reason)}">{_badge(standing)}</td>'
            + "".join(f'<td class="dq-figure">{escape(figure)}</td>' for figure in figures)
            + f'<td class="dq-figure"><input data-action="importance" aria-label="Importance of {name}" '
            f'inputmode="decimal" autocomplete="off" value="{escape(draft.text)}"{invalid}></td>'
            f"<td>{_timeline(marks)}</td>"
            f'<td><button data-action="untrack" title="Untrack" aria-label="Untrack {name}">×</button>'
            "</td></tr>"
        )

    def _reasons(self) -> str:
        edits = "".join(
            f'<p class="dq-empty dq-failure" role="alert">{escape(f"{name}: {draft.problem}")}</p>'
            for name, draft in self._drafts.items()
            if draft.problem
        )
        lacking = [one for one in self._reading.metrics if one.status in (ERROR, NOT_EVALUATED)]
        lacking.sort(key=lambda one: one.status != ERROR)
        lines = [
            f'<p class="dq-note">{_badge(one.status)} {escape(f"{one.name}: {one.reason}")}</p>'
            for one in lacking[:_MOST_REASONS]
        ]
        if len(lacking) > _MOST_REASONS:
            lines.append(
                markup.note(f"And {len(lacking) - _MOST_REASONS:,} more. Point at a status for its reason.")
            )
        return edits + "".join(lines)


def _badge(word: str) -> str:
    return markup.badge(word, _COLOURS.get(word, "info"))


def _value(one: Tracked) -> str:
    if one.status in (PENDING, ERROR, NOT_EVALUATED):
        return '<td class="dq-figure dq-muted">–</td>'
    if one.status not in (EXACT, APPROXIMATE):  # A rule's verdict, with the share that fails.
        share = escape(display.percent(one.value)) if one.value else ""
        return f'<td class="dq-figure" title="{escape(one.reason)}">{share} {_badge(one.status)}</td>'
    # A user's metric may be called a rate, and return anything.
    is_number = isinstance(one.value, numbers.Real) and math.isfinite(one.value)
    text = escape(wording.figure(one.metric * is_number, Measurement(one.value, status=one.status)))
    return f'<td class="dq-figure" title="{text}">{text}</td>'


def _rating(rating: float) -> str:
    return "" if math.isnan(rating) else f"{rating:,.0f}" if 10 <= abs(rating) < 1e6 else f"{rating:.2g}"


def _timeline(marks: dict[str, list[int]]) -> str:
    """One path for each kind of mark, so that a hundred rows stay a small page."""
    paths = "".join(
        f'<path class="dq-{mark}" d="{"".join(f"M{at}.5 0v1" for at in places)}"/>'
        for mark, places in marks.items()
    )
    words = f"Ran {display.count(sum(map(len, marks.values())), 'time')}"
    if saved := len(marks.get("saved", ())):
        words += f", {saved} on saved-up time"
    return f'<svg viewBox="0 0 {MOST_LAPS} 1" preserveAspectRatio="none"><title>{words}</title>{paths}</svg>'
