"""Tracking with no code: a metric of a column, the accepted rules, or the usual metrics."""

from typing import TYPE_CHECKING

from dqlab.common import display
from dqlab.table.labels import ColumnKey
from dqlab.views import controls, markup, menu, wording

if TYPE_CHECKING:
    from dqlab.quality import DataQuality

MOST_USUAL_COLUMNS = 40
_USUAL = {"number": "mean", "duration": "mean", "boolean": "mean", "text": "distinct", "category": "distinct"}


class TrackForm:
    def __init__(self, dq: "DataQuality") -> None:
        self._dq = dq
        self._columns: tuple[ColumnKey, ...] | None = None
        self._chosen: tuple[ColumnKey, ...] = ()
        self._metric, self._pickers = "rows", ""

    def act(self, name: str, value: str) -> None:
        match name:
            case "column":
                self._chosen = self._at(value)
            case "partner":
                self._chosen = (*self._chosen[:1], *self._at(value))
            case "metric":
                self._metric = value
            case "track":
                self._dq.track(self._metric, *self._chosen)
            case "rules":
                self._dq.track(self._dq.constraints)
            case "usual":
                self._track_the_usual()
        self.forget()

    def forget(self) -> None:
        """Has the next draw look up the column's kind and the user's metrics again."""
        self._pickers = ""

    def _at(self, place: str) -> tuple[ColumnKey, ...]:
        return (self._columns[int(place)],) if self._columns and int(place) >= 0 else ()

    def _track_the_usual(self) -> None:
        dq = self._dq.track("rows")
        for column in dq.columns[:MOST_USUAL_COLUMNS]:
            dq.track("missing_rate", column)
            if metric := _USUAL.get(dq.metric("kind", column)):
                dq.track(metric, column)

    def invitation(self) -> str:
        columns = len(self._dq.columns)
        words = "A tracked metric is kept current as the data changes, within a time budget that you set."
        lead = f'<p class="dq-lead"><b>Nothing is tracked yet.</b> {words}</p>'
        if not columns:
            return lead + markup.empty("There are no columns yet. Add rows with dq.append or dq.follow.")
        each = "each column" if columns <= MOST_USUAL_COLUMNS else f"the first {MOST_USUAL_COLUMNS} columns"
        offer = f"The row count, and for {each} the missing rate and the mean or the distinct values."
        button = controls.button("usual", "Track the usual metrics", look="primary")
        return f'{lead}<div class="dq-offer">{controls.row(button, f"<span>{offer}</span>")}</div>'

    def html(self) -> str:
        columns = self._dq.columns
        if not columns:
            return ""
        if columns != self._columns or not self._pickers:
            self._columns, self._pickers = columns, self._drawn_pickers(columns)
        parts = [self._pickers, controls.button("track", "Track"), '<span class="dq-spacer"></span>']
        if rules := len(self._dq.constraints):
            parts.append(controls.button("rules", f"Track {display.count(rules, 'accepted rule')}"))
        return markup.heading("Track a metric") + controls.row(*parts)

    def _drawn_pickers(self, columns: tuple[ColumnKey, ...]) -> str:
        """Keeps as much of the choice as fits together, and is still there."""
        chosen = self._chosen if set(self._chosen) <= set(columns) else ()
        offered = menu.metrics_for(self._dq, chosen) + ["duplicate_rows"] * (not chosen)
        self._metric = self._metric if self._metric in offered else offered[0]
        self._chosen = (*chosen, *chosen)[:2] if self._metric == "correlation" else chosen[:1]
        names = list(enumerate(map(display.cell, wording.names(columns))))
        first, *partner = [columns.index(column) for column in self._chosen] or [-1]
        return (
            controls.picker("column", "Column", [(-1, "(whole table)"), *names], first)
            + controls.picker(
                "metric", "Metric", ((one, menu.title_of(one)) for one in offered), self._metric
            )
            + "".join(controls.picker("partner", "With", names, at) for at in partner)
        )
