"""The two heat maps: where values are missing, and which columns move together."""

from html import escape
from typing import TYPE_CHECKING

import pandas as pd

from dqlab.common import display
from dqlab.views import charts, markup, wording
from dqlab.views.gate import for_owner

if TYPE_CHECKING:
    from dqlab.quality import DataQuality

MOST_COLUMNS = 25
_WEAKEST_NAMED = 0.1


def missing(dq: "DataQuality", *, values: bool = True) -> tuple[str, list[charts.Spec]]:
    """Without `values`, stretches of time are numbered."""
    columns = dq.columns
    if not columns or not dq.metric("rows"):
        return markup.empty("There is nothing to map yet."), []
    profile = dq.profile(metrics=["missing_rate"])
    overall = pd.Series([profile.measure("missing_rate", column).value for column in columns], dtype=float)
    gappy = overall[overall > 0].sort_values(ascending=False, kind="stable").index
    if gappy.empty:
        return markup.empty("No value is missing."), []
    rates = dq.missing_map()
    by_time = rates.index.name == "start"
    starts = [label or "no time" for label in charts.ticks(rates.index.tolist())]
    if by_time and not values:
        starts = [f"stretch {at + 1}" for at in range(len(starts))]
    names, cells = wording.names(columns), []
    for rank, position in enumerate(gappy[:MOST_COLUMNS]):
        name = display.cell(names[position])
        for order, (start, rate) in enumerate(zip(starts, rates.iloc[:, position].tolist(), strict=True)):
            if pd.notna(rate):
                where = f"{name}, from {'' if by_time else 'row '}{start}"
                x, y = charts.key(order, start), charts.key(rank, name)
                cells.append(charts.Cell(x, y, rate, display.percent(rate), where))
    sentence = f"Values are missing in {len(gappy):,} of {display.count(len(columns), 'column')}."
    if len(gappy) > MOST_COLUMNS:
        sentence += f" The map shows the {MOST_COLUMNS} that lack the most."
    places = [charts.key(order, start) for order, start in enumerate(starts)]
    return f"<p>{sentence}</p>", [charts.missing_map(cells, places, "time" if by_time else "row")]


def correlations(dq: "DataQuality", *, values: bool = True) -> tuple[str, list[charts.Spec]]:
    pairs = dq.pairs(metrics=["correlation"])
    every = pairs.to_frame()
    table = every.dropna(subset="correlation")
    table = table.sort_values("correlation", key=abs, ascending=False, kind="stable")
    ranked = list(zip(table["a_position"], table["b_position"], table["correlation"], strict=True))
    cap = ""
    if pairs.capped:
        cap = markup.note(
            f"The cap was hit: only {len(pairs):,} of {pairs.possible:,} pairs were compared. "
            + for_owner(dq, "dq.configure(max_pairs=...) raises the cap.")
        )
    if not ranked:
        why = "It takes two columns of numbers that vary."
        if len(every) and values:
            a, b = (dq.columns[every[side].iloc[0]] for side in ("a_position", "b_position"))
            why = pairs.measure("correlation", a, b).reason
        return markup.empty(f"There is no correlation to show. {why}") + cap, []
    names = list(map(display.cell, wording.names(dq.columns)))
    involved = list(dict.fromkeys(position for a, b, _ in ranked for position in (a, b)))
    shown = set(involved[:MOST_COLUMNS])
    cells = [
        charts.Cell(
            charts.key(x, names[x]), charts.key(y, names[y]), r, f"{r:.3f}", f"{names[x]} and {names[y]}"
        )
        for a, b, r in ranked
        if a in shown and b in shown
        for x, y in [sorted((a, b))]
    ]
    strongest = [f"{names[a]} with {names[b]} ({r:.2f})" for a, b, r in ranked[:3] if abs(r) > _WEAKEST_NAMED]
    sentence = f"No two columns are correlated beyond ±{_WEAKEST_NAMED}."
    if strongest:
        sentence = f"Strongest: {display.listing(strongest)}."
    if len(involved) > MOST_COLUMNS:
        sentence += f" The map shows the {MOST_COLUMNS} columns with the strongest."
    return f"<p>{escape(sentence)}</p>{cap}", [charts.correlation_map(cells)]
