"""The explorer's charts on their own, as Altair charts."""

import json
from collections.abc import Hashable, Mapping
from typing import TYPE_CHECKING, TypeVar

import altair as alt

from dqlab.common import errors
from dqlab.quality.base import MetricLike
from dqlab.table.labels import as_key, find_column
from dqlab.views import charts
from dqlab.views.overview import details
from dqlab.views.windows import charts as over_time
from dqlab.views.windows.model import WindowsFocus, WindowsViewModel

if TYPE_CHECKING:
    from dqlab.quality import DataQuality

Chart = TypeVar("Chart", alt.HConcatChart, alt.VConcatChart)


def chart(
    dq: "DataQuality", subject: Hashable, labels: tuple[Hashable, ...], keywords: Mapping[str, object]
) -> alt.HConcatChart | alt.VConcatChart:
    """A column goes before the metric of the same name."""
    is_rows = subject == "rows" and as_key("rows") not in dq.columns
    if not (labels or keywords or is_rows or callable(subject)):
        return _of_column(dq, subject)
    return _of_metric(dq, subject if callable(subject) else str(subject), labels, keywords)


def _of_column(dq: "DataQuality", label: object) -> alt.HConcatChart:
    key = find_column(label, dq.columns)
    _, specs = details.column(dq, dq.columns.index(key))
    if not specs:
        why = dq.measure("top_values", key).reason or "It has no values."
        raise errors.BadValue(f"There is nothing to chart for {key}. {why}")
    return _in_altair(alt.HConcatChart, charts.side_by_side(specs) | {"title": str(key)}, "hconcat")


def _of_metric(
    dq: "DataQuality", metric: MetricLike, labels: tuple[Hashable, ...], keywords: Mapping[str, object]
) -> alt.VConcatChart:
    """`keywords` are those of `dq.baseline`."""
    band = dq.baseline(metric, *labels, **keywords)
    if band["observed"].isna().all():
        why = " ".join(band.attrs.get("notes", ()))
        raise errors.BadValue(f"No window has a value for this metric. {why}".strip())
    options = dict(keywords)
    focus = WindowsFocus(
        metric=metric if isinstance(metric, str) else getattr(metric, "__name__", "metric"),
        columns=tuple(find_column(label, dq.columns) for label in labels),
        group=(options.pop("group"),) if "group" in options else (),
        options=options,
    )
    return _in_altair(alt.VConcatChart, over_time.timeline(WindowsViewModel(dq), focus, band), "vconcat")


def _in_altair(kind: type[Chart], spec: charts.Spec, layout: str) -> Chart:
    """With each table as a list of rows, which Altair's users expect, and not as the one string of a view."""
    spec = json.loads(json.dumps(spec))
    # Altair would check every row against each class that it tries, so the rows come last.
    tables = [part.pop("data") for part in spec[layout]]
    whole = kind.from_dict(spec)
    for part, table in zip(whole[layout], tables, strict=True):
        part.data = alt.InlineData(values=json.loads(table["values"]))
    return whole
