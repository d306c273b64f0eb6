"""The table of columns, as HTML that reads well with or without a stylesheet."""

import base64
import math
import numbers
from collections.abc import Sequence
from dataclasses import replace
from html import escape
from typing import TYPE_CHECKING

import pandas as pd

from dqlab.metrics.measurement import ERROR, Measurement, is_known
from dqlab.metrics.reports import Profile
from dqlab.table.labels import ColumnKey
from dqlab.views import markup, theme, wording
from dqlab.views.wording import mark

if TYPE_CHECKING:
    from dqlab.quality import DataQuality

BINNED_KINDS = ("number", "timestamp", "duration")
_FIGURES = {"distinct": "Distinct", "min": "Min", "mean": "Mean", "max": "Max"}
_SPARK_WIDTH, _SPARK_HEIGHT = 100, 20
_LONGEST_FIGURE = 11
_HEAD = (
    '<th tabindex="0">Column</th><th tabindex="0" style="width:10%">Kind</th>'
    '<th tabindex="0" style="width:14%">Missing</th><th style="width:14%">Distribution</th>'
)


def table(dq: "DataQuality", most: int | None = None, *, values: bool = True) -> str:
    """Without `values`, no figure or reason shows that could be a cell's."""
    columns = dq.columns
    if not columns:
        return markup.empty("There are no columns yet.")
    profile = dq.profile(metrics=["kind", "missing_rate", "histogram", "top_values", *_FIGURES])
    names = wording.names(columns)
    rows = "".join(_row(profile, at, key, escape(names[at]), values) for at, key in enumerate(columns[:most]))
    head = _HEAD + "".join(
        f'<th tabindex="0" class="dq-figure" style="width:11.5%">{_FIGURES[metric]}</th>'
        for metric in _shown(values)
    )
    parts = [
        f'<div class="dq-scroll dq-columns"><table><thead><tr>{head}</tr></thead>'
        f"<tbody>{rows}</tbody></table></div>"
    ]
    if most is not None and len(columns) > most:
        parts.append(markup.note(f"The first {most} of {len(columns):,} columns."))
    return "".join(parts)


def _shown(values: bool) -> list[str]:
    return list(_FIGURES) if values else ["distinct"]


def _row(profile: Profile, position: int, column: ColumnKey, name: str, values: bool) -> str:
    def figure(metric: str) -> Measurement:
        found = profile.measure(metric, column)
        return found if values else replace(found, reason="")

    kind = profile.measure("kind", column)
    distribution = profile.measure("histogram" if kind.value in BINNED_KINDS else "top_values", column)
    cells = [
        f'<td title="{name}">{name}</td>',
        f'<td class="dq-muted">{escape(str(kind))}</td>',
        _missing(figure("missing_rate")),
        f"<td>{_sparkline(distribution)}</td>",
        *(_figure(metric, figure(metric)) for metric in _shown(values)),
    ]
    return f'<tr data-position="{position}" tabindex="0">{"".join(cells)}</tr>'


def _missing(rate: Measurement) -> str:
    if not is_known(rate):
        return _figure("missing_rate", rate)
    filled = f'<span style="width:{rate.value:.0%}"></span>' if rate.value else ""
    text = escape(wording.figure("missing_rate", rate))
    return f'<td data-number="{rate.value}"><span class="dq-bar">{filled}</span>{text}</td>'


def _figure(metric: str, measurement: Measurement) -> str:
    if not is_known(measurement):
        text = "error" if measurement.status == ERROR else ""
        return f'<td class="dq-figure" data-number="" title="{escape(measurement.reason)}">{text}</td>'
    value, text = measurement.value, wording.figure(metric, measurement)
    # A cell has room for the date alone; the tooltip has the rest.
    short = mark(measurement) + str(value.date()) if isinstance(value, pd.Timestamp) else text
    order = value if isinstance(value, numbers.Real) and not isinstance(value, bool) else ""
    # Digits that do not fit wrap, because a number cut short reads as another number.
    long = " dq-long" if len(short) > _LONGEST_FIGURE else ""
    return f'<td class="dq-figure{long}" data-number="{order}" title="{escape(text)}">{escape(short)}</td>'


def _sparkline(distribution: Measurement) -> str:
    if not is_known(distribution) or not distribution.value["count"].any():
        return ""
    svg = _bars(distribution.value["count"].tolist(), mark(distribution))
    # An image, because JupyterLab and GitHub strip inline SVG from a saved output.
    source = "data:image/svg+xml;base64," + base64.b64encode(svg.encode()).decode()
    words = "approximate distribution" if mark(distribution) else "distribution"
    return f'<img src="{source}" alt="{words}" width="{_SPARK_WIDTH}" height="{_SPARK_HEIGHT}">'


def _bars(counts: Sequence[float], sign: str) -> str:
    step, tallest = min(10, (_SPARK_WIDTH - 10) / len(counts)), max(counts)
    # Heights round up, so that a lone extreme value shows.
    path = "".join(
        f"M{(index + 0.5) * step:.1f} {_SPARK_HEIGHT}v-{math.ceil(count / tallest * (_SPARK_HEIGHT - 1))}"
        for index, count in enumerate(counts)
        if count > 0
    )
    label = f'<text x="91" y="19" font-size="12" fill="{theme.DATA}">{sign}</text>' if sign else ""
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {_SPARK_WIDTH} {_SPARK_HEIGHT}">'
        f'<path d="{path}" stroke="{theme.DATA}" stroke-width="{step * 0.8:.1f}"/>{label}</svg>'
    )
