"""One gap up close, with what some methods would put into it."""

import json

import numpy as np
import pandas as pd

from dqlab.common import display
from dqlab.views import controls, markup
from dqlab.views.axis import Axis
from dqlab.views.impute import plots
from dqlab.views.impute.trial import ComparisonModel

_LONGEST_LISTED, _OTHERS_LISTED = 20, 60
_ROWS_AROUND, _MOST_ROWS = 2, 60


def picker(trial: ComparisonModel) -> str:
    """Of very many gaps it lists the longest and a spread of the rest. The buttons reach every one."""
    if trial.gap is None:
        return ""
    gaps, at = trial.gaps, trial.gaps.index.get_loc(trial.gap)
    spread = np.linspace(0, len(gaps) - 1, _OTHERS_LISTED).round().astype(int).tolist()
    listed = gaps.iloc[sorted({at, *spread, *range(min(len(gaps), _LONGEST_LISTED))})]
    axis = Axis(pd.Index(listed["first"]), None)
    starts = axis.labels(list(axis.everything))
    choices = [
        (
            gap,
            f"{display.count(length, 'value')} from {'row ' * (not axis.by_time)}{start}"
            + f", {display.cell(group)}" * (group is not None),
        )
        for gap, length, group, start in zip(
            listed.index, listed["length"], listed["group"], starts, strict=True
        )
    ]
    steps = [
        controls.button("gap", title, gaps.index[to % len(gaps)], enabled=0 <= to < len(gaps))
        for title, to in (("Previous", at - 1), ("Next", at + 1))
    ]
    aside = "drawing…" if trial.is_preview_behind else f"{at + 1:,} of {len(gaps):,} to fill, longest first"
    return controls.row(
        markup.heading("One gap up close", aside), controls.picker("gap", "Gap", choices, trial.gap), *steps
    )


def drawn(trial: ComparisonModel, name: str) -> dict[str, str]:
    """A `zoom` chart for numbers, and `cells` for categories."""
    if trial.shown is None:
        return {}
    (gap, _), values = trial.shown
    if isinstance(values, Exception):
        return {"cells": markup.failure(values)}
    first, last = trial.gaps.loc[gap, ["first", "last"]]
    inside = np.flatnonzero((values.index >= first) & (values.index <= last))
    span = range(inside[0], inside[-1] + 1)
    if trial.is_categorical:
        return {"cells": _cells(values, span)}
    return {"zoom": json.dumps(plots.candidates(values, span, name))}


def _cells(values: pd.DataFrame, span: range) -> str:
    near = values.iloc[max(span.start - _ROWS_AROUND, 0) : span.stop + _ROWS_AROUND]
    rows, axis = near.head(_MOST_ROWS).astype(object), Axis(near.index, None)
    # Where a value was observed, a method has nothing to say.
    rows.iloc[rows.iloc[:, 0].notna().to_numpy(), 1:] = ""
    rows.insert(0, axis.title, axis.labels(list(range(len(rows)))), allow_duplicates=True)
    return markup.sample(rows) + markup.note(f"The first {_MOST_ROWS} rows.") * (len(near) > _MOST_ROWS)
